"""Draws the mothers of the control arm whom Faircall would have listed."""

import numpy as np

from scheduler.config import Settings
from scheduler.fairness.standard import standards
from scheduler.records.arrays import EnrolledRows, Floats, Integers, Positions
from scheduler.records.week import Allocation, Cohort, Forecast


def matched_chances(scores: Floats, strata: Integers, chances: Floats, free: Positions, control: Positions) -> Floats:
    """Return for each `control` mother the chance that the draw gave a `free` mother of the same stratum and score.

    `free` and `control` are positions in the other arrays. Using the real draw's chances keeps the arms alike. A second
    draw with its own budget would not, since only the real one has mothers who rest.
    """
    free = free[np.lexsort((scores[free], strata[free]))]
    free_strata = strata[free]
    control_strata = strata[control]
    matched = np.zeros(len(control))
    for stratum in np.unique(control_strata):
        start, end = np.searchsorted(free_strata, [stratum, stratum + 1])
        if end > start:
            alike = free[start:end]
            in_stratum = control_strata == stratum
            matched[in_stratum] = np.interp(scores[control[in_stratum]], scores[alike], chances[alike])
    return matched


def would_be_listed(settings: Settings, cohort: Cohort, forecast: Forecast, allocation: Allocation) -> EnrolledRows:
    """Draw mothers of the control arm, each with the chance that a similar mother had in the real draw."""
    assert cohort.arms
    strata = cohort.team.kinds[cohort.enrolled] if cohort.team else np.zeros(len(forecast.index), np.int64)
    for standard in standards(settings, cohort, forecast, len(allocation.order)):
        strata = strata * len(standard.labels) + standard.groups
    free = np.flatnonzero((cohort.eligible & ~cohort.placed_before_draw)[cohort.enrolled])
    control = np.flatnonzero(cohort.arms.candidates[cohort.enrolled])
    chances = matched_chances(forecast.index, strata, allocation.chances, free, control)
    return control[cohort.rng(settings.seed, "shadow").random(len(control)) < chances]
