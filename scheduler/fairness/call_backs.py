"""Which promises to call back a week can keep, within its budget, its callers' capacities and the audit."""

from bisect import bisect_left

import numpy as np
import pandas as pd

from scheduler.core.allocate.assign_callers import deal
from scheduler.eligibility.callers import without_room
from scheduler.fairness.sizing import Demands
from scheduler.records.arrays import Array


def _in_turn(plain: Demands, mothers: Array, calls: int) -> Array:
    """Return the mothers in an order in which every first part is spread over the audit's cells as the list is."""
    cohort = plain.cohort
    quotas, cells = plain.quotas(calls)
    index = plain.forecast.index[np.searchsorted(np.flatnonzero(cohort.enrolled), mothers)]
    mothers = mothers[np.argsort(-index, kind="stable")]
    own = pd.Series(cells[np.searchsorted(plain.rows, mothers)])
    return mothers[np.argsort((own.groupby(own).cumcount() + 0.5) / quotas.supply[own], kind="stable")]


def kept(plain: Demands, calls: int) -> Demands:
    """Return the `plain` demands with as many promises as a list of this many calls can take.

    The others stay in the draw, and are promised next week too.
    """
    cohort = plain.cohort
    promised = cohort.call_back & ~cohort.fixed
    if not promised.any():
        return plain
    if cohort.team:
        given = np.append(cohort.kept.callers, deal(cohort.team, plain.rows[plain.must], cohort.kept.callers))
        promised &= ~without_room(cohort.team, promised, given)
    mothers = _in_turn(plain, np.flatnonzero(promised), calls)[: max(0, calls - plain.fixed)]

    def with_first(count: int) -> Demands:
        return Demands(plain.settings, cohort, plain.forecast, mothers[:count])

    if (everyone := with_first(len(mothers))).can_pass(calls):
        return everyone
    first_failure = bisect_left(range(len(mothers)), True, key=lambda count: not with_first(count).can_pass(calls))
    return with_first(max(0, first_failure - 1))
