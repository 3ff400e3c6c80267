"""Which caller phones each mother, as far as the callers have capacity."""

import numpy as np
import pandas as pd

from scheduler.records.arrays import Array
from scheduler.records.team import NOBODY, Team


def _deal(team: Team, mothers: Array, given: Array) -> Array:
    if not len(mothers):
        return np.empty(0, np.int64)
    from scheduler.core.allocate.assign_callers import deal  # the solver is slow to import

    return deal(team, mothers, given)


def without_room(team: Team, wanted: Array, given: Array) -> Array:
    """Return flags for those of the `wanted` mothers whom no caller can take, beside the calls already `given`."""
    found = np.zeros(len(wanted), bool)
    found[wanted] = _deal(team, np.flatnonzero(wanted), given) == NOBODY
    return found


def _make_room(team: Team, mothers: Array, callers: Array, must: Array) -> None:
    """Give each who `must` be called, and has no caller, the place of the last ordinary mother that she can take."""
    for her in np.flatnonzero(must & (callers == NOBODY)):
        can_yield = ~must & (callers != NOBODY) & team.serves[team.kinds[mothers[her]], callers]
        if can_yield.any():
            last = np.flatnonzero(can_yield)[-1]
            callers[her], callers[last] = callers[last], NOBODY


def handed_over(team: Team, mothers: Array, callers: Array, must: Array) -> Array:
    """Return the callers of undialled `mothers`, who come in rank order. NOBODY for one whom no caller can now take.

    She keeps her caller unless that caller has gone, cannot serve her, or is over capacity.
    """
    first = np.argsort(~must, kind="stable")
    mothers, callers, must = mothers[first], callers[first], must[first]
    suits = (callers != NOBODY) & team.serves[team.kinds[mothers], callers]
    queue = pd.Series(np.where(suits, callers, NOBODY))
    stays = suits & (queue.groupby(queue).cumcount().to_numpy() < team.capacity[callers])
    now = np.where(stays, callers, NOBODY)
    now[~stays] = _deal(team, mothers[~stays], given=now)
    _make_room(team, mothers, now, must)
    left = now == NOBODY
    now[left] = _deal(team, mothers[left], given=now)
    return now[np.argsort(first)]
