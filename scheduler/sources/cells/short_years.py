"""Which end of a date such as 26-05-25 is its year."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from scheduler.records.days import date_of
from scheduler.sources.cells.date_formats import BAD, Readings

_NEAR = 3 * 365  # days from today within which a programme's dates are expected
_SCATTERED = 3  # different years


def _years(days: set[int]) -> int:
    return len({date_of(day).year for day in days})


@dataclass
class ShortYears:
    """The days that a column's dates would be with the year first, and with it last."""

    if_first: set[int] = field(default_factory=set)
    if_last: set[int] = field(default_factory=set)

    def add(self, readings: Readings) -> None:
        short = (readings.year_first != BAD) & (readings.year_first != readings.day_first)
        if short.any():
            self.if_first.update(pd.unique(readings.year_first[short]).tolist())
            self.if_last.update(np.setdiff1d(pd.unique(readings.year_last[short]), [BAD]).tolist())

    def are_first(self, today: int, may_lie_ahead: bool) -> bool | None:
        """None while both ends make sense."""
        if not self.if_first:
            return None
        earliest = today - _NEAR
        latest = today + _NEAR if may_lie_ahead else today
        first_fits = all(earliest <= day <= latest for day in self.if_first)
        last_fits = all(earliest <= day <= latest for day in self.if_last)
        first_is_recent = max(self.if_first) >= earliest

        # Days of the month, read as years, scatter.
        years_if_first = _years(self.if_first)
        years_if_last = _years(self.if_last)
        if years_if_first > years_if_last and (years_if_first >= _SCATTERED or not first_fits):
            return False
        if years_if_last > years_if_first and first_is_recent:
            if years_if_last >= _SCATTERED and not last_fits:
                return True
            if not first_fits:
                return None

        if first_fits:
            last_lies_ahead = any(day > latest for day in self.if_last)
            return True if last_lies_ahead else None  # old dates may be an archive's, and prove nothing
        last_is_recent = max(self.if_last) >= earliest
        return False if last_fits or (last_is_recent and not first_is_recent) else None
