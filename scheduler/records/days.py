"""Days are numbered from 1 January 1970, and a week runs from Monday to Sunday."""

from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

NEVER = 10**6  # as a day number: no such date


def no_days(count: int) -> NDArray[np.int32]:
    """A blank column of day numbers."""
    return np.full(count, NEVER, np.int32)


def monday(day: date) -> date:
    return day - timedelta(day.weekday())


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def sunday_number(week: date) -> int:
    return day_number(week) + 6


def weeks_ago(earlier: date, week: date) -> int:
    """The position of an earlier Monday in a week's masks, where 0 is the week just ended."""
    return (week - earlier).days // 7 - 1


def date_of(number: int) -> date:
    return date(1970, 1, 1) + timedelta(int(number))


def monday_number(days: Any) -> Any:
    """The Monday of each day number's week. Day 0 was a Thursday."""
    return days - (days + 3) % 7


def mother_weeks(mothers: Any, days: Any) -> Any:
    """Return one number for each pair of a mother and the week of a day."""
    return mothers * (2 * NEVER) + monday_number(days)


def week_rng(week: date, seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, week.toordinal(), *purpose.encode()])
