"""Who phones each mother of a published list, once the callers table has changed."""

import numpy as np
import pandas as pd

from scheduler.records.bits import Array
from scheduler.records.team import NOBODY, Team


def handed_over(team: Team, mothers: Array, callers: Array, dialled: Array) -> Array:
    """The callers of `mothers`, who come in rank order. NOBODY for one whom no caller can now take.

    She keeps her caller unless she is not yet dialled, and that caller has gone, cannot serve her, or is over capacity.
    """
    suits = (callers != NOBODY) & team.serves[team.kinds[mothers], callers]
    queue = pd.Series(np.where(suits | dialled, callers, NOBODY)).iloc[np.argsort(~dialled, kind="stable")]
    place = queue.groupby(queue).cumcount().sort_index().to_numpy()
    moves = ~dialled & ~(suits & (place < team.capacity[callers]))
    now = np.where(moves, NOBODY, callers)
    if moves.any():
        from scheduler.core.allocate.dealing import deal  # the solver is slow to import

        now[moves] = deal(team, mothers[moves], given=now)
    return now
