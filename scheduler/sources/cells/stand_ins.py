"""The dates that systems write when they have none."""

from datetime import date

import numpy as np

from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number

_ZEROS = (
    date(1, 1, 1),  # .NET and Go
    date(1601, 1, 1),  # Windows
    date(1753, 1, 1),  # SQL Server
    date(1899, 12, 30),  # Excel, Sheets and Access
    date(1900, 1, 1),
    date(1904, 1, 1),  # Excel for the Mac
    date(1970, 1, 1),  # Unix
    date(2070, 1, 1),  # the same, with a year of two digits
    date(9999, 12, 31),
)
_DAYS = [day_number(zero) + shift for zero in _ZEROS for shift in (-1, 0, 1)]  # a time zone may move it a day
_ORDINARY = (day_number(date(1971, 1, 1)), day_number(date(2069, 1, 1)))


def is_listed(days: Array) -> Array:
    return np.isin(days, _DAYS)


def is_stand_in(days: Array) -> Array:
    """A date thousands of years ahead is one too."""
    return is_listed(days) | (days >= NEVER)


def blanked(days: Array) -> Array:
    """Typed days, with NEVER for each stand-in, and for a database's infinities."""
    low, high = _ORDINARY
    if not len(days) or (low < days.min() and days.max() < high):
        return days
    return np.where(is_stand_in(days) | (days < min(_DAYS)), NEVER, days)
