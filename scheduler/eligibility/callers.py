"""Assigns mothers to callers, within each caller's capacity."""

import numpy as np
import pandas as pd

from scheduler.records.arrays import Flags, Positions, RosterRows
from scheduler.records.team import NOBODY, Team


def _assign(team: Team, mothers: RosterRows, given: Positions) -> Positions:
    """Return a caller, or NOBODY, for each mother. `given` has the caller of each call that is already assigned."""
    if not len(mothers):
        return np.empty(0, np.int64)
    from scheduler.core.allocate.assign_callers import assign  # the solver is slow to import

    return assign(team, mothers, given)


def without_room(team: Team, wanted: Flags, given: Positions) -> Flags:
    """Flag the `wanted` mothers whom no caller can take. `given` has the caller of each call already assigned."""
    has_no_caller = np.zeros(len(wanted), bool)
    has_no_caller[wanted] = _assign(team, np.flatnonzero(wanted), given) == NOBODY
    return has_no_caller


def _make_room(team: Team, mothers: RosterRows, callers: Positions, must_call: Flags) -> None:
    """Give each `must_call` mother who has no caller the place of the last ordinary mother whose caller suits her.

    It changes `callers` in place.
    """
    for position in np.flatnonzero(must_call & (callers == NOBODY)):
        can_yield = ~must_call & (callers != NOBODY) & team.serves[team.kinds[mothers[position]], callers]
        if can_yield.any():
            last = np.flatnonzero(can_yield)[-1]
            callers[position], callers[last] = callers[last], NOBODY


def reassign_callers(team: Team, mothers: RosterRows, callers: Positions, must_call: Flags) -> Positions:
    """Return the caller of each undialled mother, or NOBODY if no caller can now take her.

    `mothers` are in rank order, and `callers` are those that they had. A mother keeps her caller unless that caller has
    left, cannot serve her, or is over capacity. Those flagged in `must_call` are served first.
    """
    order = np.argsort(~must_call, kind="stable")
    mothers, callers, must_call = mothers[order], callers[order], must_call[order]
    suits = (callers != NOBODY) & team.serves[team.kinds[mothers], callers]
    queue = pd.Series(np.where(suits, callers, NOBODY))
    stays = suits & (queue.groupby(queue).cumcount().to_numpy() < team.capacity[callers])
    assigned = np.where(stays, callers, NOBODY)
    assigned[~stays] = _assign(team, mothers[~stays], given=assigned)
    _make_room(team, mothers, assigned, must_call)
    unassigned = assigned == NOBODY
    assigned[unassigned] = _assign(team, mothers[unassigned], given=assigned)
    return assigned[np.argsort(order)]
