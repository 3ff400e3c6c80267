"""Applies the policy to a cohort and, where no list can pass, finds the settings under which one would."""

import math

import numpy as np

from scheduler.config import Settings
from scheduler.core.allocate.counts import fairest
from scheduler.core.allocate.policy import plan, quotas_for
from scheduler.fairness.standard import standards
from scheduler.records.bits import Array
from scheduler.records.week import Allocation, Cohort, Forecast

COLD_CALLS, COLD_EXPLORATION = 500, 0.1  # until it has that many calls to learn from, the default explores more


def _remedy(settings: Settings, cohort: Cohort, index: Array) -> str:
    eligible, options = cohort.eligible[cohort.enrolled], []
    quotas, _ = quotas_for(standards(settings, cohort, index), eligible)
    if (best := fairest(quotas)) is not None:
        names = ("kl_threshold", "second_attribute.kl_threshold")
        needed = [
            f"{name} = {np.format_float_positional(math.ceil(kl * 1e6) / 1e6, trim='0')}"
            for name, kl, limit in zip(names, quotas.kl(best), quotas.thresholds, strict=False)
            if kl > limit
        ]
        options.append(" and ".join(needed))
    budget = quotas.budget
    while budget < eligible.sum():  # a list of everyone eligible always passes
        budget = min(int(eligible.sum()), budget + 1 + (budget - quotas.budget) // 20)
        larger, _ = quotas_for(standards(settings, cohort, index, budget), eligible)
        if (best := fairest(larger)) is not None and larger.passes(best):
            options.append(f"budget = {budget}")
            break
    return f"No list of {quotas.budget} calls can pass the audit. It would pass with {', or with '.join(options)}."


def allocate(settings: Settings, cohort: Cohort, forecast: Forecast) -> Allocation:
    eligible, index = cohort.eligible[cohort.enrolled], forecast.index
    cold = forecast.findings.past_calls < COLD_CALLS and "exploration" not in settings.model_fields_set
    exploration = COLD_EXPLORATION if cold else settings.exploration
    rows = np.flatnonzero(eligible)
    quotas, cells = quotas_for(standards(settings, cohort, index), eligible)
    result = plan(index[rows], cells, quotas, exploration, cohort.rng(settings.seed, "draw"))
    chances = np.zeros(len(eligible))
    chances[rows] = result.chances
    passes = quotas.passes(np.bincount(cells[result.order], minlength=len(quotas.supply)))
    facts = {
        "exploration": exploration,
        "fairness": result.fairness,
        "temperature": result.temperature,
        "value": float((chances * index).sum()),
        "unconstrained_value": result.unconstrained_value,
        "unconstrained_calls": result.unconstrained.tolist(),
        "curve": result.curve,
        "remedy": None if passes else _remedy(settings, cohort, index),
    }
    return Allocation(chances, rows[result.order], facts)
