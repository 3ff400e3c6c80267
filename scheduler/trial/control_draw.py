"""Whom the policy would have listed among mothers who are held out of it."""

import numpy as np

from scheduler.config import Settings
from scheduler.fairness.standard import standards
from scheduler.records.arrays import Array
from scheduler.records.week import Allocation, Cohort, Forecast


def matched_chances(scores: Array, strata: Array, chances: Array, free: Array, held: Array) -> Array:
    """Return for each held-out mother the chance that the draw gave a free mother with her stratum and her score.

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


def would_be_listed(settings: Settings, cohort: Cohort, forecast: Forecast, allocation: Allocation) -> Array:
    """Return the rows, among the enrolled, of the held-out mothers who are drawn with those chances."""
    assert cohort.arms
    strata = cohort.team.kinds[cohort.enrolled] if cohort.team else np.zeros(len(forecast.index), np.int64)
    for standard in standards(settings, cohort, forecast, len(allocation.order)):
        strata = strata * len(standard.labels) + standard.groups
    free = np.flatnonzero((cohort.eligible & ~cohort.undrawn)[cohort.enrolled])
    held = np.flatnonzero(cohort.arms.candidates[cohort.enrolled])
    chances = matched_chances(forecast.index, strata, allocation.chances, free, held)
    return held[cohort.rng(settings.seed, "shadow").random(len(held)) < chances]
