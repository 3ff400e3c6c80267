"""Which promises to call back a week can keep, within its budget, its callers' capacities and the audit."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np
import pandas as pd

from scheduler.core.allocate.dealing import deal
from scheduler.eligibility.callers import without_room
from scheduler.fairness.sizing import Demands
from scheduler.records.bits import Array


def with_only(demands: Demands, mothers: Array) -> Demands:
    """Return the demands with a promise kept to these mothers alone."""
    call_back = np.zeros(len(demands.cohort.call_back), bool)
    call_back[mothers] = True
    return Demands(demands.settings, replace(demands.cohort, call_back=call_back), demands.forecast)


def _in_turn(plain: Demands, mothers: Array, calls: int) -> Array:
    """Return the mothers in an order in which every first part is spread over the audit's cells as the list is."""
    cohort = plain.cohort
    quotas, cells = plain.quotas(calls)
    index = plain.forecast.index[np.searchsorted(np.flatnonzero(cohort.enrolled), mothers)]
    mothers = mothers[np.argsort(-index, kind="stable")]
    own = pd.Series(cells[np.searchsorted(plain.rows, mothers)])
    return mothers[np.argsort((own.groupby(own).cumcount() + 0.5) / quotas.supply[own], kind="stable")]


def kept(plain: Demands, promised: Array, calls: int) -> Demands:
    """Return the `plain` demands with as many of the `promised` as a list of this many calls can take.

    The others stay in the draw, and are promised next week too.
    """
    cohort = plain.cohort
    promised = promised & ~cohort.undrawn
    if not promised.any():
        return plain
    if cohort.team:
        given = np.append(cohort.kept.callers, deal(cohort.team, plain.rows[plain.must], cohort.kept.callers))
        promised &= ~without_room(cohort.team, promised, given)
    mothers = _in_turn(plain, np.flatnonzero(promised), calls)[: max(0, calls - plain.fixed)]
    everyone = with_only(plain, mothers)
    if everyone.can_pass(calls):
        return everyone

    def fails(count: int) -> bool:
        return not with_only(plain, mothers[:count]).can_pass(calls)

    first_failure = bisect_left(range(len(mothers)), True, key=fails)
    return with_only(plain, mothers[: max(0, first_failure - 1)])
