"""Who phones each mother of a published list, once the callers table has changed."""

import numpy as np
import pandas as pd

from scheduler.records.bits import Array
from scheduler.records.team import NOBODY, Team


def _make_room(team: Team, mothers: Array, callers: Array, must: Array, movable: Array) -> None:
    """Each who `must` be called, and has no caller, takes the place of the last ordinary mother that she can."""
    for her in np.flatnonzero(must & movable & (callers == NOBODY)):
        can_yield = movable & ~must & (callers != NOBODY) & team.serves[team.kinds[mothers[her]], callers]
        if can_yield.any():
            last = np.flatnonzero(can_yield)[-1]
            callers[her], callers[last] = callers[last], NOBODY


def handed_over(team: Team, mothers: Array, callers: Array, dialled: Array, must: Array) -> Array:
    """The callers of `mothers`, who come in rank order. NOBODY for one whom no caller can now take.

    She keeps her caller unless she is not yet dialled, and that caller has gone, cannot serve her, or is over capacity.
    """
    first = np.lexsort((~must, ~dialled))  # and then by rank
    mothers, callers, dialled, must = mothers[first], callers[first], dialled[first], must[first]
    suits = (callers != NOBODY) & team.serves[team.kinds[mothers], callers]
    queue = pd.Series(np.where(suits | dialled, callers, NOBODY))
    moves = ~dialled & ~(suits & (queue.groupby(queue).cumcount().to_numpy() < team.capacity[callers]))
    now = np.where(moves, NOBODY, callers)
    if moves.any():
        from scheduler.core.allocate.dealing import deal  # the solver is slow to import

        now[moves] = deal(team, mothers[moves], given=now)
        _make_room(team, mothers, now, must, movable=~dialled)
        left = ~dialled & (now == NOBODY)
        now[left] = deal(team, mothers[left], given=now)
    return now[np.argsort(first)]
