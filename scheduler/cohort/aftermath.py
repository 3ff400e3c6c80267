"""What came of each earlier week, by income label, for the flat tables."""

from datetime import date, timedelta

import numpy as np

from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.findings import Aftermath, WeekAfterwards
from scheduler.records.tables import Labels
from scheduler.records.week import Log

REVISED_FOR = 13  # weeks, in which a sheet that comes back late still changes the tables


def of(week: date, income: Labels, log: Log) -> Aftermath:
    def by_label(mask: Array) -> Array:
        """[ago, label]."""
        rows = np.flatnonzero(mask & bits.recent(REVISED_FOR))
        own = [mask[rows[income.codes[rows] == label]] for label in range(len(income.names))]
        return np.array([bits.per_week(masks) for masks in own]).T

    dialled = by_label(log.on_list & log.called)
    reached = by_label(log.on_list & log.reached)
    engaged = by_label(log.active & log.engaged)
    with_a_row = bits.anyone(bits.without(log.on_list, log.awaited))
    with_an_outcome = bits.anyone(log.on_list & (log.reached | log.missed))
    observed = bits.anyone(log.observed)

    def if_known(counts: Array, ago: int, weeks: int) -> list[int] | None:
        return counts[ago].tolist() if weeks >> ago & 1 else None

    found = {
        week - timedelta(weeks=ago + 1): WeekAfterwards(
            dialled=if_known(dialled, ago, with_a_row),
            reached=if_known(reached, ago, with_an_outcome),
            engaged=if_known(engaged, ago, observed),
        )
        for ago in range(REVISED_FOR)
    }
    return Aftermath(labels=income.names, weeks=found)
