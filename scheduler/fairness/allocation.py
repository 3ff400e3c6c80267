"""Applies the policy to a cohort and, where no list can pass, finds the settings under which one would."""

import math
from dataclasses import replace

import numpy as np

from scheduler.config import Settings
from scheduler.core.allocate.counts import Quotas, can_pass, fairest
from scheduler.core.allocate.dealing import deal
from scheduler.core.allocate.draw import in_sheets
from scheduler.core.allocate.policy import plan
from scheduler.core.allocate.shadow import shadow_chances
from scheduler.core.model.interval import interval
from scheduler.fairness.bottleneck import bottleneck
from scheduler.fairness.sizing import Demands, Size
from scheduler.fairness.standard import standards
from scheduler.records.bits import Array
from scheduler.records.findings import AllocationFindings, TeamFindings
from scheduler.records.team import NOBODY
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


def _budget_needed(demands: Demands, tried: int) -> str | None:
    most = demands.most()
    budget = tried
    while budget < most:  # a list of everyone eligible always passes
        budget = min(most, budget + 1 + (budget - tried) // _BUDGET_STEP)
        if demands.can_pass(budget):
            return f"budget = {budget}"
    return None


def _remedy(demands: Demands, quotas: Quotas) -> str:
    cannot = f"No list of {quotas.budget} {'call' if quotas.budget == 1 else 'calls'} can pass the audit."
    if demands.cohort.team and can_pass(replace(quotas, routes=None)):
        return f"{cannot} It would pass with more callers for the groups that are short."
    options = [_thresholds_needed(quotas), _budget_needed(demands, quotas.budget)]
    either = ", or with ".join(filter(None, options))
    return f"{cannot} It would pass with {either}." if either else f"{cannot} It needs more callers and more calls."


def _in_order(
    demands: Demands, drawn: Array, scores: Array, cells: Array, quotas: Quotas, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The listed among the eligible, and their callers: the kept, then those who must be called, then the drawn."""
    kept = demands.cohort.kept
    is_asked = demands.cohort.must_call[demands.rows]
    must = np.flatnonzero(demands.must & is_asked)
    compared = np.flatnonzero(demands.must & ~is_asked)  # they go among the drawn, so that callers cannot tell the arms
    drawn = np.append(drawn, compared)
    new = np.append(must, drawn[np.lexsort((-scores[drawn], cells[drawn]))] if demands.cohort.team else drawn)
    callers = np.full(len(new), NOBODY)
    if demands.cohort.team:
        callers = deal(demands.team, demands.rows[new], kept.callers)
        assert (callers != NOBODY).all()  # the draw kept to what the team can do
    free = np.arange(len(must), len(new))
    by_sheet = in_sheets(scores[new[free]], cells[new[free]], callers[free], quotas.member, rng)
    order = np.append(np.arange(len(must)), free[by_sheet])
    return np.append(np.searchsorted(demands.rows, kept.mothers), new[order]), np.append(kept.callers, callers[order])


def _team_findings(demands: Demands, size: Size, chances: Array) -> TeamFindings | None:
    cohort = demands.cohort
    team = cohort.team
    if not team:
        return None
    income, *_others = standards(demands.settings, cohort, demands.forecast, size.calls)
    unserved = np.bincount(income.groups[~team.can_serve[cohort.enrolled]], minlength=len(income.labels))
    return TeamFindings(
        callers=int((team.capacity > 0).sum()),
        capacity=int(team.capacity.sum()),
        unserved=unserved.tolist(),
        short=size.short,
        bottleneck=bottleneck(team, cohort, demands.forecast.index, chances, demands.budget),
    )


def _shadow(demands: Demands, size: Size, chances: Array) -> Array:
    """Rows of the enrolled."""
    cohort = demands.cohort
    if not cohort.arms:
        return np.empty(0, np.int64)
    strata = demands.team.kinds[cohort.enrolled]
    for standard in standards(demands.settings, cohort, demands.forecast, size.calls):
        strata = strata * len(standard.labels) + standard.groups
    free = np.flatnonzero((cohort.eligible & ~cohort.undrawn)[cohort.enrolled])
    held = np.flatnonzero(cohort.arms.candidates[cohort.enrolled])
    hers = shadow_chances(demands.forecast.index, strata, chances, free, held)
    return held[cohort.rng(demands.settings.seed, "shadow").random(len(held)) < hers]


def allocate(settings: Settings, cohort: Cohort, forecast: Forecast) -> Allocation:
    eligible = cohort.eligible[cohort.enrolled]
    rows = np.flatnonzero(eligible)
    scores = forecast.index[rows]
    exploration = settings.exploration_after(forecast.findings.past_calls)
    demands = Demands(settings, cohort, forecast)
    size = demands.size()
    quotas, cells = demands.quotas(size.calls)
    rng = cohort.rng(settings.seed, "draw")
    drawn = plan(scores, cells, quotas, exploration, rng)
    order, callers = _in_order(demands, drawn.drawn, scores, cells, quotas, rng)
    chances = np.zeros(len(eligible))
    chances[rows] = drawn.chances
    passes = quotas.passes(np.bincount(cells[order], minlength=len(quotas.supply)))
    excused = not passes and demands.fixed > 0 and demands.can_pass(size.calls, with_fixed=False)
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
        remedy=None if passes or excused else _remedy(demands, quotas),
        team=_team_findings(demands, size, chances),
        must_call=int(cohort.must_call.sum()),
        kept=len(cohort.kept.mothers),
        excused=excused,
    )
    return Allocation(
        chances=chances, order=rows[order], callers=callers, shadow=_shadow(demands, size, chances), findings=findings
    )
