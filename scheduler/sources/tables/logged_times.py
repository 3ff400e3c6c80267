"""Turns the weekly query's masks for times of day and days of the week into counts."""

from collections.abc import Callable
from functools import reduce
from operator import or_

import numpy as np

from scheduler.records import bits
from scheduler.records.arrays import WeekMasks
from scheduler.records.times import HOURS, WEEKS, LoggedTimes, PickUps
from scheduler.sources.tables.calls import ANSWERED_DAYS, HOURS_MASK, SLOT_MASKS


def count(mask: Callable[[str], WeekMasks], rows_by_day: list[WeekMasks]) -> LoggedTimes | None:
    """Count the weeks in which each mother answered or missed a call, by slot of the day and by weekday.

    `mask` returns a named column of the weekly query, for each mother. `rows_by_day` has, for each weekday, the weeks
    in which she was called on that day. Return None if the log's last four weeks have fewer than two different hours.
    """
    mothers_by_hour = bits.per_week(mask(HOURS_MASK))
    if np.count_nonzero(mothers_by_hour[:HOURS] + mothers_by_hour[HOURS : 2 * HOURS]) < 2:
        return None
    answered_days = list(map(mask, ANSWERED_DAYS))
    answered_weeks = reduce(or_, answered_days)
    # Misses after her last answer say nothing about times, because her phone may have been off at every hour.
    informative_weeks = bits.without(bits.recent(WEEKS), bits.since(answered_weeks))

    by_slot = [(bits.count(both >> WEEKS), bits.count(both & informative_weeks)) for both in map(mask, SLOT_MASKS)]
    by_day = [
        (bits.count(answered), bits.count(bits.without(rows, answered) & informative_weeks))
        for rows, answered in zip(rows_by_day, answered_days, strict=True)
    ]
    return LoggedTimes(
        by_slot=PickUps(*map(np.column_stack, zip(*by_slot, strict=True))),
        by_weekday=PickUps(*map(np.column_stack, zip(*by_day, strict=True))),
        weeks_answered=bits.count(answered_weeks),
        mothers_missed=mothers_by_hour[:HOURS],
        mothers_answered=mothers_by_hour[HOURS : 2 * HOURS],
    )
