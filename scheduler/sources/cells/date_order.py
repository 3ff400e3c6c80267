"""Decides whether a column's dates are written day first, month first or year first.

The setting date_order decides if it is given. Otherwise, an order is ruled out by any cell that is not a date under it,
first within each file and then across the table's files. If the remaining orders disagree, the run stops and asks for
the setting.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from scheduler.config import Settings
from scheduler.records.arrays import Days, Flags, Integers
from scheduler.records.days import NEVER, day_number
from scheduler.sources.cells.dates import BAD, ORDERS, YEAR_FIRST, readings_with_hours, span_of
from scheduler.sources.chunk import Chunk

ASK_FOR_ORDER = 'has several readings as a date; set date_order to "day_first", "month_first" or "year_first"'
_NOT_A_DATE = "is not a date; write it like 2026-06-21, or set date_format"
# In a date such as 26-05-19, either end could be the year. The likely one gives this range of days from today.
_SHORT_YEARS = (-10 * 365, 3 * 365)


def _with_likely_years(days: Days, today: int) -> Days:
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
        self.by_file: dict[str, Flags] = {}

    def narrow(self, chunk: Chunk, days: Days) -> Days:
        """Return the chunk's readings that are still possible, and record the orders that its cells rule out.

        `days` is [order, cell].
        """
        if len(days) == 1:
            return days
        if order := self.settings.date_order_of(chunk.report.table):
            stated = days[[ORDERS.index(order)]]
            cause = f"is not a date under date_order. If this table has another, set date_order.{chunk.report.table}"
            chunk.refuse(self.name, (stated[0] == BAD) & (days != BAD).any(axis=0), cause)
            return np.where((days != BAD).any(axis=0) & (stated == BAD), NEVER, stated)
        days = _with_likely_years(days, day_number(self.settings.today()))
        possible = (days != BAD) | (days == BAD).all(axis=0)  # a cell that is no date at all rules out no order
        allowed = np.array(
            [np.bincount(chunk.files[~under_order], minlength=len(chunk.origins)) == 0 for under_order in possible]
        )
        for origin, orders in zip(chunk.origins, allowed.T, strict=True):
            self.by_file[origin] = self.by_file.get(origin, True) & orders
        is_mixed = ~np.array([self.by_file[origin].any() for origin in chunk.origins])[chunk.files]
        misfits = is_mixed & ~possible[possible.sum(axis=1).argmax()]
        chunk.refuse(self.name, misfits if misfits.any() else is_mixed, "mixes day-first dates with others; mend them")
        return days

    @property
    def in_all_files(self) -> Flags:
        """Flag the orders that every file read so far allows."""
        return np.all([np.ones(len(ORDERS), bool), *self.by_file.values()], axis=0)

    def settle(self, chunk: Chunk, days: Days, hints: Iterable[Flags] = ()) -> tuple[Days, Flags]:
        """Return each cell's day, and whether the remaining orders disagree about it.

        Each of `hints` flags some orders. A file is limited to those, unless that would leave it with none.
        """
        if len(days) == 1:
            return days[0], np.zeros(days.shape[1], bool)
        orders = np.array([self.by_file[origin] for origin in chunk.origins])  # [file, order]
        for hint in hints:
            orders = np.where((orders & hint).any(axis=1, keepdims=True), orders & hint, orders)
        allowed = orders[chunk.files].T
        chosen = np.take_along_axis(days, allowed.argmax(axis=0)[None], axis=0)[0]
        chosen = np.where(chosen == BAD, days.max(axis=0), chosen)  # in a mixed file, which is refused already
        return chosen, (allowed & (days != chosen)).any(axis=0)

    def validate(self, chunk: Chunk, days: Days) -> Days:
        """Refuse the cells that are not dates, and return the days with NEVER in their place."""
        chunk.refuse(self.name, days == BAD, _NOT_A_DATE)
        days = np.where(days == BAD, NEVER, days) if days.min(initial=0) == BAD else days
        if self.name in chunk.columns:
            span = span_of(days)
            chunk.report.understood(self.name, chunk.headers[self.name], "dates", span)
        return days


def hour_of(name: str) -> str:
    """Return the key under which `with_dates` gives a column's hours of the day."""
    return f"{name} hour"


def with_dates(
    chunks: Iterable[Chunk], names: list[str], settings: Settings
) -> Iterator[tuple[Chunk, dict[str, Integers]]]:
    """Yield each chunk with a dict of its columns `names` as day numbers, which are NEVER where blank.

    The dict also has each column's hours of the day, under the key `hour_of(name)`. A chunk whose date order depends on
    later chunks is yielded last.
    """
    columns = [_DateColumn(name, settings) for name in names]
    waiting = []
    for chunk in chunks:
        readings_of = {name: readings_with_hours(chunk.get(name), settings) for name in names}
        hours = {hour_of(name): readings.hours for name, readings in readings_of.items()}
        candidates = {column: column.narrow(chunk, readings_of[column.name].days) for column in columns}
        settled = {column: column.settle(chunk, days) for column, days in candidates.items()}
        if any(is_ambiguous.any() for _, is_ambiguous in settled.values()):
            waiting.append((chunk, candidates, hours))
        else:
            yield chunk, hours | {column.name: column.validate(chunk, days) for column, (days, _) in settled.items()}

    # One program wrote the whole table, so if one column cannot have its year first, the others do not either.
    year_last = np.ones(len(ORDERS), bool)
    year_last[YEAR_FIRST] = all(column.in_all_files[YEAR_FIRST] for column in columns)
    for chunk, candidates, hours in waiting:
        parsed = dict(hours)
        for column in columns:
            days, is_ambiguous = column.settle(chunk, candidates[column], hints=(column.in_all_files, year_last))
            chunk.refuse(column.name, is_ambiguous, ASK_FOR_ORDER)
            parsed[column.name] = column.validate(chunk, days)
        yield chunk, parsed
