"""Settles whether a column's dates are written day first or month first.

A day past the 12th settles a file's column. Failing that, the same column in the table's other files does, and then
`date_order`. A chunk waits until its order is known.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from scheduler.config import Settings
from scheduler.records.bits import Array
from scheduler.records.days import NEVER
from scheduler.sources.cells.date_formats import BAD, Order, Readings
from scheduler.sources.cells.dates import readings_of
from scheduler.sources.chunk import Chunk

ASK_FOR_ORDER = 'could be day first or month first; set date_order to "day_first" or "month_first"'


class _DateColumn:
    """What a table's files have shown so far about one column."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.settings = settings
        self.proven: dict[str, set[Order]] = defaultdict(set)  # by file

    def learn(self, chunk: Chunk) -> Readings:
        """Reads the chunk both ways, and notes the order that any of its dates prove."""
        readings = readings_of(chunk.get(self.name), self.settings.timezone)
        if readings.is_typed:
            return readings
        proven = self.proven[chunk.origin]
        for order in Order:
            proof = readings.only_under(order)
            if not proof.any():
                continue
            if order.other in proven:
                chunk.refuse(self.name, proof, "mixes day-first with month-first dates; date_order cannot mend that")
            proven.add(order)
        return readings

    def is_open(self, chunk: Chunk, readings: Readings) -> bool:
        """Whether the order matters to this chunk, and its own file has not shown it."""
        return not readings.is_typed and not self.proven[chunk.origin] and bool(readings.ambiguous.any())

    def days(self, chunk: Chunk, readings: Readings) -> Array:
        if readings.is_typed:
            return readings.day_first
        days = readings.under(self._order(chunk, readings))
        chunk.refuse(self.name, readings.unreadable, "is not a date; write it like 2026-06-21")
        return np.where(days == BAD, NEVER, days)

    def _order(self, chunk: Chunk, readings: Readings) -> Order:
        if not self.is_open(chunk, readings):
            return Order.MONTH_FIRST if self.proven[chunk.origin] == {Order.MONTH_FIRST} else Order.DAY_FIRST
        elsewhere = {order for orders in self.proven.values() for order in orders}
        if len(elsewhere) == 1:
            return elsewhere.pop()
        if self.settings.date_order:
            return Order(self.settings.date_order)
        chunk.refuse(self.name, readings.ambiguous, ASK_FOR_ORDER)
        return Order.DAY_FIRST  # only so that the search for other faults can go on


def dated(chunks: Iterable[Chunk], names: list[str], settings: Settings) -> Iterator[tuple[Chunk, dict[str, Array]]]:
    """Each chunk with the named columns as day numbers, NEVER where blank. Chunks that had to wait come last."""
    columns = [_DateColumn(name, settings) for name in names]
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
