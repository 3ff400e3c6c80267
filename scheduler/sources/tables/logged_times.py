"""Turns the weekly query's masks for times of day and days of the week into counts."""

from collections.abc import Callable
from functools import reduce
from operator import or_

import numpy as np

from scheduler.records import bits
from scheduler.records.arrays import Array
from scheduler.records.times import HOURS, WEEKS, LoggedTimes, PickUps
from scheduler.sources.tables.calls import ANSWERED_DAYS, HOURS_MASK, SLOT_MASKS


def count(mask: Callable[[str], Array], rows_by_day: list[Array]) -> LoggedTimes | None:
    """Return the counts, or None if the log has no times. `mask` gives a column of the query for each mother."""
    mothers_by_hour = bits.per_week(mask(HOURS_MASK))
    if np.count_nonzero(mothers_by_hour[:HOURS] + mothers_by_hour[HOURS : 2 * HOURS]) < 2:
        return None
    answered_days = list(map(mask, ANSWERED_DAYS))
    answered_weeks = reduce(or_, answered_days)
    # Since she last picked up, her phone may have been off at every hour.
    telling = bits.without(bits.recent(WEEKS), bits.since(answered_weeks))

    by_slot = [(bits.count(both >> WEEKS), bits.count(both & telling)) for both in map(mask, SLOT_MASKS)]
    by_day = [
        (bits.count(answered), bits.count(bits.without(rows, answered) & telling))
        for rows, answered in zip(rows_by_day, answered_days, strict=True)
    ]
    return LoggedTimes(
        by_slot=PickUps(*map(np.column_stack, zip(*by_slot, strict=True))),
        by_weekday=PickUps(*map(np.column_stack, zip(*by_day, strict=True))),
        weeks_answered=bits.count(answered_weeks),
        mothers_missed=mothers_by_hour[:HOURS],
        mothers_answered=mothers_by_hour[HOURS : 2 * HOURS],
    )
