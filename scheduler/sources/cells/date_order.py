"""Settles whether a column's dates are written day first, month first or year first.

The setting date_order decides. Without it, an order is ruled out by any cell that is no date under it, first within
each file and then across the table's files. If the orders that remain disagree, the run asks.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from scheduler.config import Settings
from scheduler.records.arrays import Array
from scheduler.records.days import NEVER, day_number
from scheduler.sources.cells.dates import BAD, ORDERS, YEAR_FIRST, readings_with_hours, span_of
from scheduler.sources.chunk import Chunk

ASK_FOR_ORDER = 'has several readings as a date; set date_order to "day_first", "month_first" or "year_first"'
_NOT_A_DATE = "is not a date; write it like 2026-06-21, or set date_format"
_SHORT_YEARS = (-10 * 365, 3 * 365)  # days from today. In 26-05-19, an end that falls outside them is not the year


def _with_likely_years(days: Array, today: int) -> Array:
    """Return the readings with BAD where a year of two digits is taken from the wrong end."""
    is_near = (days >= today + _SHORT_YEARS[0]) & (days <= today + _SHORT_YEARS[1])
    has_short_year = (days[YEAR_FIRST] != BAD) & (days[YEAR_FIRST] != days[:YEAR_FIRST]).any(axis=0)
    is_wrong = has_short_year & ~is_near
    is_wrong[:YEAR_FIRST] &= is_near[YEAR_FIRST]
    return np.where(is_wrong, BAD, days)


class _DateColumn:
    """The orders that each of a table's files still allows for one column."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.settings = settings
        self.by_file: dict[str, Array] = {}

    def read(self, chunk: Chunk, days: Array) -> Array:
        """Return those of the chunk's readings that may hold, and record the orders that they rule out."""
        if len(days) == 1:
            return days
        if order := self.settings.date_order_of(chunk.report.table):
            stated = days[[ORDERS.index(order)]]
            cause = f"is not a date under date_order. If this table has another, set date_order.{chunk.report.table}"
            chunk.refuse(self.name, (stated[0] == BAD) & (days != BAD).any(axis=0), cause)
            return np.where((days != BAD).any(axis=0) & (stated == BAD), NEVER, stated)
        days = _with_likely_years(days, day_number(self.settings.today()))
        possible = (days != BAD) | (days == BAD).all(axis=0)  # a cell that is no date at all rules out no order
        allowed = np.array([np.bincount(chunk.files[~one], minlength=len(chunk.origins)) == 0 for one in possible])
        for origin, orders in zip(chunk.origins, allowed.T, strict=True):
            self.by_file[origin] = self.by_file.get(origin, True) & orders
        is_mixed = ~np.array([self.by_file[origin].any() for origin in chunk.origins])[chunk.files]
        misfits = is_mixed & ~possible[possible.sum(axis=1).argmax()]
        chunk.refuse(self.name, misfits if misfits.any() else is_mixed, "mixes day-first dates with others; mend them")
        return days

    @property
    def in_all_files(self) -> Array:
        return np.all([np.ones(len(ORDERS), bool), *self.by_file.values()], axis=0)

    def settle(self, chunk: Chunk, days: Array, hints: Iterable[Array] = ()) -> tuple[Array, Array]:
        """Return each cell's day, and whether the orders that remain disagree on it."""
        if len(days) == 1:
            return days[0], np.zeros(days.shape[1], bool)
        orders = np.array([self.by_file[origin] for origin in chunk.origins])  # [file, order]
        for hint in hints:
            orders = np.where((orders & hint).any(axis=1, keepdims=True), orders & hint, orders)
        allowed = orders[chunk.files].T
        chosen = np.take_along_axis(days, allowed.argmax(axis=0)[None], axis=0)[0]
        chosen = np.where(chosen == BAD, days.max(axis=0), chosen)  # in a mixed file, which is refused already
        return chosen, (allowed & (days != chosen)).any(axis=0)

    def checked(self, chunk: Chunk, days: Array) -> Array:
        chunk.refuse(self.name, days == BAD, _NOT_A_DATE)
        days = np.where(days == BAD, NEVER, days) if days.min(initial=0) == BAD else days
        if self.name in chunk.columns:
            span = span_of(days)
            chunk.report.understood(self.name, chunk.headers[self.name], "dates", span)
        return days


def hour_of(name: str) -> str:
    """Return the key under which `dated` gives a column's hours of the day."""
    return f"{name} hour"


def dated(chunks: Iterable[Chunk], names: list[str], settings: Settings) -> Iterator[tuple[Chunk, dict[str, Array]]]:
    """Yield each chunk with the named columns as day numbers, NEVER where blank. Chunks that had to wait come last."""
    columns = [_DateColumn(name, settings) for name in names]
    waiting = []
    for chunk in chunks:
        timed = {name: readings_with_hours(chunk.get(name), settings) for name in names}
        hours = {hour_of(name): found.hours for name, found in timed.items()}
        read = {column: column.read(chunk, timed[column.name].days) for column in columns}
        settled = {column: column.settle(chunk, days) for column, days in read.items()}
        if any(is_open.any() for _, is_open in settled.values()):
            waiting.append((chunk, read, hours))
        else:
            yield chunk, hours | {column.name: column.checked(chunk, days) for column, (days, _) in settled.items()}

    # One program wrote the table, so a column that shows its year to be last speaks for the others.
    year_last = np.ones(len(ORDERS), bool)
    year_last[YEAR_FIRST] = all(column.in_all_files[YEAR_FIRST] for column in columns)
    for chunk, read, hours in waiting:
        found = dict(hours)
        for column in columns:
            days, is_open = column.settle(chunk, read[column], hints=(column.in_all_files, year_last))
            chunk.refuse(column.name, is_open, ASK_FOR_ORDER)
            found[column.name] = column.checked(chunk, days)
        yield chunk, found
