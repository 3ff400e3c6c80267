"""Whom the policy would have listed among mothers who are held out of it."""

import numpy as np

from scheduler.records.bits import Array


def shadow_chances(scores: Array, strata: Array, chances: Array, free: Array, held: Array) -> Array:
    """[held mother]: the chance that the draw gave a free mother with her stratum and her score.

    `free` and `held` are rows of the other arrays. Using the real draw's chances keeps the arms alike, which a second
    draw with its own budget would not, since only the real one has mothers who rest.
    """
    free = free[np.lexsort((scores[free], strata[free]))]
    free_strata = strata[free]
    held_strata = strata[held]
    found = np.zeros(len(held))
    for stratum in np.unique(held_strata):
        start, end = np.searchsorted(free_strata, [stratum, stratum + 1])
        if end > start:
            alike = free[start:end]
            hers = held_strata == stratum
            found[hers] = np.interp(scores[held[hers]], scores[alike], chances[alike])
    return found
