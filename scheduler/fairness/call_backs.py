"""Decides which promises to call back a week can keep, within the budget, the callers' capacities and the audit."""

from bisect import bisect_left

import numpy as np
import pandas as pd

from scheduler.core.allocate.assign_callers import assign
from scheduler.eligibility.callers import without_room
from scheduler.fairness.sizing import Demands
from scheduler.records.arrays import RosterRows


def _in_fair_order(plain: Demands, mothers: RosterRows, calls: int) -> RosterRows:
    """Order the mothers so that the first n, for any n, are spread over the audit's cells as the eligible are."""
    cohort = plain.cohort
    quotas, cells = plain.quotas(calls)
    index = plain.forecast.index[np.searchsorted(np.flatnonzero(cohort.enrolled), mothers)]
    mothers = mothers[np.argsort(-index, kind="stable")]
    cell = pd.Series(cells[np.searchsorted(plain.rows, mothers)])
    return mothers[np.argsort((cell.groupby(cell).cumcount() + 0.5) / quotas.supply[cell], kind="stable")]


def with_promises(plain: Demands, calls: int) -> Demands:
    """Return the `plain` demands with as many promised mothers fixed as a list of this many calls can take.

    The other promised mothers stay in the draw, and their promise still stands next week.
    """
    cohort = plain.cohort
    promised = cohort.call_back & ~cohort.fixed
    if not promised.any():
        return plain
    if cohort.team:
        given = np.append(cohort.kept.callers, assign(cohort.team, plain.rows[plain.must], cohort.kept.callers))
        promised &= ~without_room(cohort.team, promised, given)
    mothers = _in_fair_order(plain, np.flatnonzero(promised), calls)[: max(0, calls - plain.fixed)]

    def with_first(count: int) -> Demands:
        return Demands(plain.settings, cohort, plain.forecast, mothers[:count])

    if (everyone := with_first(len(mothers))).can_pass(calls):
        return everyone
    first_failure = bisect_left(range(len(mothers)), True, key=lambda count: not with_first(count).can_pass(calls))
    return with_first(max(0, first_failure - 1))
