"""Settles whether a column's dates are written day first, month first or year first.

A date that only one order allows settles a file's column, and so do years that make sense at only one end of a date
such as 26-05-25. Failing that, the table's other files do, and then `date_order`. A chunk waits until its order is
known.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from scheduler.config import Settings
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number
from scheduler.sources.cells.date_formats import BAD, YEAR_LAST, Order, Readings
from scheduler.sources.cells.dates import readings_of, span_of
from scheduler.sources.cells.short_years import ShortYears
from scheduler.sources.chunk import Chunk

ASK_FOR_ORDER = 'could be day first or month first; set date_order to "day_first" or "month_first"'
ASK_FOR_YEAR = 'could have its year first or last; set date_order to "year_first", "day_first" or "month_first"'
_MAY_LIE_AHEAD = ("end_date", "exit_date")


@dataclass
class _File:
    """What one file has shown so far about one column."""

    orders: set[Order] = field(default_factory=lambda: set(Order))  # that are still possible
    years: ShortYears = field(default_factory=ShortYears)


class _DateColumn:
    """What a table's files have shown so far about one column."""

    def __init__(self, name: str, settings: Settings, year_is_first: set[bool]) -> None:
        self.name = name
        self.settings = settings
        self.files: dict[str, _File] = defaultdict(_File)
        self.year_is_first = year_is_first  # what short years have shown in any of the table's columns

    def learn(self, chunk: Chunk) -> Readings:
        """Reads the chunk every way, and notes the orders that its dates rule out."""
        readings = readings_of(chunk.get(self.name), self.settings.timezone)
        if readings.is_typed:
            return readings
        file = self.files[chunk.origin]
        if Order.YEAR_FIRST in file.orders and file.orders & YEAR_LAST:
            file.years.add(readings)
            is_first = file.years.are_first(day_number(self.settings.today()), self.name in _MAY_LIE_AHEAD)
            if is_first is not None:
                file.orders &= {Order.YEAR_FIRST} if is_first else YEAR_LAST
                self.year_is_first.add(is_first)

        misfits = {order: readings.fail_under(order) for order in Order if order in file.orders}
        fitting = {order for order, rows in misfits.items() if not rows.any()}
        if not fitting:
            likeliest = min(misfits, key=lambda order: misfits[order].sum())
            self._refuse_misfits(chunk, readings, likeliest)
            fitting = {likeliest}
        file.orders = fitting
        return readings

    def _refuse_misfits(self, chunk: Chunk, readings: Readings, order: Order) -> None:
        if order is Order.YEAR_FIRST:
            rows = readings.fail_under(order)
            chunk.refuse(self.name, rows, "mixes year-first with other dates; date_order cannot mend that")
        else:
            rows = readings.fail_under(order) & (readings.year_last != BAD)
            chunk.refuse(self.name, rows, "mixes day-first with month-first dates; date_order cannot mend that")

    def is_open(self, chunk: Chunk, readings: Readings) -> bool:
        """Whether the order matters to this chunk, and its own file has not shown it."""
        return not readings.is_typed and bool(readings.differ(self.files[chunk.origin].orders).any())

    def days(self, chunk: Chunk, readings: Readings) -> Array:
        days = readings.day_first
        way = "dates"
        if not readings.is_typed:
            order = self._order(chunk, readings)
            days = readings.under(order)
            chunk.refuse(self.name, self._no_dates(readings, order), "is not a date; write it like 2026-06-21")
            days = np.where(days == BAD, NEVER, days)
            if readings.differ(set(Order)).any():
                way = f"dates, {order.replace('_', ' ')}"
        if self.name in chunk.columns:
            span = span_of(days)
            chunk.tally.understood(self.name, chunk.headers.get(self.name, ""), way if span else "blank", span)
        return days

    @staticmethod
    def _no_dates(readings: Readings, order: Order) -> Array:
        return readings.unreadable if order is Order.YEAR_FIRST else readings.year_last == BAD

    def _hints(self, own: set[Order]) -> Iterator[set[Order]]:
        """The orders that evidence from outside a file allows, the strongest first."""
        if len(self.year_is_first) == 1:
            yield {Order.YEAR_FIRST} if True in self.year_is_first else set(YEAR_LAST)
        proven = {order for file in self.files.values() if len(file.orders) == 1 for order in file.orders}
        if len(proven & YEAR_LAST) == 1 and proven & own & YEAR_LAST:
            yield proven | {Order.YEAR_FIRST}  # 25/05/2026 says nothing of where a short year stands
        if self.settings.date_order:
            yield {Order(self.settings.date_order)}

    def _order(self, chunk: Chunk, readings: Readings) -> Order:
        orders = self.files[chunk.origin].orders
        for hint in self._hints(orders):
            orders = (orders & hint) or orders
        if (doubtful := readings.differ(orders)).any():
            chunk.refuse(self.name, doubtful, ASK_FOR_ORDER if orders >= YEAR_LAST else ASK_FOR_YEAR)
        return next(order for order in Order if order in orders)  # after a refusal, only so that reading can go on


def dated(chunks: Iterable[Chunk], names: list[str], settings: Settings) -> Iterator[tuple[Chunk, dict[str, Array]]]:
    """Each chunk with the named columns as day numbers, NEVER where blank. Chunks that had to wait come last."""
    year_is_first: set[bool] = set()
    columns = [_DateColumn(name, settings, year_is_first) for name in names]
    waiting = []
    for chunk in chunks:
        readings = {column: column.learn(chunk) for column in columns}
        settled = [column for column in columns if not column.is_open(chunk, readings[column])]
        days = {column.name: column.days(chunk, readings[column]) for column in settled}
        if settled == columns:
            yield chunk, days
        else:
            waiting.append((chunk, readings))
    for chunk, readings in waiting:
        yield chunk, {column.name: column.days(chunk, readings[column]) for column in columns}
