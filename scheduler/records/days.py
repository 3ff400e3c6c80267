"""Days are numbered from 1 January 1970, and a week runs from Monday to Sunday."""

from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

NEVER = 10**6  # the day number of a missing date. It is later than any real day


def no_days(count: int) -> NDArray[np.int32]:
    """Return a column of `count` day numbers that are all NEVER."""
    return np.full(count, NEVER, np.int32)


def monday(day: date) -> date:
    """Return the Monday of this day's week."""
    return day - timedelta(day.weekday())


def day_number(day: date) -> int:
    """Return the number of days since 1 January 1970."""
    return (day - date(1970, 1, 1)).days


def sunday_number(week: date) -> int:
    """Return the day number of the Sunday of the week that starts on the Monday `week`."""
    return day_number(week) + 6


def weeks_ago(earlier: date, week: date) -> int:
    """Return the position of the Monday `earlier` in the week masks of `week`, where 0 is the week just ended."""
    return (week - earlier).days // 7 - 1


def date_of(number: int) -> date:
    """Return the date of a day number."""
    return date(1970, 1, 1) + timedelta(int(number))


def monday_number(days: Any) -> Any:
    """Return the day number of the Monday of each day's week, for one day number or an array of them."""
    return days - (days + 3) % 7  # day 0 was a Thursday


def mother_weeks(mothers: Any, days: Any) -> Any:
    """Return an integer key for each (mother, day), which is equal only for the same mother in the same week."""
    return mothers * (2 * NEVER) + monday_number(days)


def week_rng(week: date, seed: int, purpose: str) -> np.random.Generator:
    """Return a random generator that depends only on the week, the seed and the name of its purpose."""
    return np.random.default_rng([seed, week.toordinal(), *purpose.encode()])
