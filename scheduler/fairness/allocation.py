"""Applies the policy to a cohort and, where no list can pass, finds the settings under which one would."""

import math

import numpy as np

from scheduler.config import Settings
from scheduler.core.allocate.counts import Quotas, fairest
from scheduler.core.allocate.policy import plan, quotas_for
from scheduler.core.model.interval import interval
from scheduler.fairness.standard import standards
from scheduler.records.findings import AllocationFindings
from scheduler.records.week import Allocation, Cohort, Forecast

_THRESHOLD_SETTINGS = ("kl_threshold", "second_attribute.kl_threshold")
_BUDGET_STEP = 20  # the search for a budget that passes takes steps of one part in this many of the rise so far


def _thresholds_needed(quotas: Quotas) -> str | None:
    counts = fairest(quotas)
    if counts is None:
        return None
    needed = []
    for name, kl, limit in zip(_THRESHOLD_SETTINGS, quotas.kl(counts), quotas.thresholds, strict=False):
        if kl > limit:
            rounded_up = math.ceil(kl * 1e6) / 1e6
            needed.append(f"{name} = {np.format_float_positional(rounded_up, trim='0')}")
    return " and ".join(needed)


def _budget_needed(settings: Settings, cohort: Cohort, forecast: Forecast, tried: int) -> str | None:
    eligible = cohort.eligible[cohort.enrolled]
    budget = tried
    while budget < eligible.sum():  # a list of everyone eligible always passes
        budget = min(int(eligible.sum()), budget + 1 + (budget - tried) // _BUDGET_STEP)
        quotas, _ = quotas_for(standards(settings, cohort, forecast, budget), eligible)
        counts = fairest(quotas)
        if counts is not None and quotas.passes(counts):
            return f"budget = {budget}"
    return None


def _remedy(settings: Settings, cohort: Cohort, forecast: Forecast, quotas: Quotas) -> str:
    options = [_thresholds_needed(quotas), _budget_needed(settings, cohort, forecast, quotas.budget)]
    either = ", or with ".join(filter(None, options))
    return f"No list of {quotas.budget} calls can pass the audit. It would pass with {either}."


def allocate(settings: Settings, cohort: Cohort, forecast: Forecast) -> Allocation:
    eligible = cohort.eligible[cohort.enrolled]
    rows = np.flatnonzero(eligible)
    exploration = settings.exploration_after(forecast.findings.past_calls)
    quotas, cells = quotas_for(standards(settings, cohort, forecast), eligible)
    drawn = plan(forecast.index[rows], cells, quotas, exploration, cohort.rng(settings.seed, "draw"))
    chances = np.zeros(len(eligible))
    chances[rows] = drawn.chances
    passes = quotas.passes(np.bincount(cells[drawn.order], minlength=len(quotas.supply)))
    low, high = interval(chances, forecast.index, forecast.findings.belief, forecast.findings.error)
    findings = AllocationFindings(
        exploration=exploration,
        fairness=drawn.fairness,
        temperature=drawn.temperature,
        value=float((chances * forecast.index).sum()),
        low=low,
        high=high,
        unconstrained_value=drawn.unconstrained_value,
        unconstrained_calls=drawn.unconstrained.tolist(),
        curve=drawn.curve,
        remedy=None if passes else _remedy(settings, cohort, forecast, quotas),
    )
    return Allocation(chances=chances, order=rows[drawn.order], findings=findings)
