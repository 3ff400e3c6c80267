"""The allocate stage: draws the week's list, assigns its callers, and puts it in order."""

import numpy as np

from scheduler.config import Settings
from scheduler.core.allocate.assign_callers import assign
from scheduler.core.allocate.counts import Quotas
from scheduler.core.allocate.draw import in_sheets
from scheduler.core.allocate.policy import plan
from scheduler.core.model.interval import interval
from scheduler.fairness import call_backs, remedy
from scheduler.fairness.bottleneck import bottleneck
from scheduler.fairness.sizing import Demands, Size
from scheduler.fairness.standard import standards
from scheduler.records.arrays import Floats, Integers, Positions
from scheduler.records.channel import Channel
from scheduler.records.findings import AllocationFindings, TeamFindings
from scheduler.records.team import NOBODY
from scheduler.records.week import Allocation, Cohort, Forecast


def _order_and_assign(
    demands: Demands,
    drawn: Positions,
    scores: Floats,
    cells: Integers,
    quotas: Quotas,
    rng: np.random.Generator,
) -> tuple[Positions, Integers]:
    """Return the listed mothers in order, as positions among the eligible, and the callers of those not kept.

    The kept mothers come first, then those in must_call, then the promises to call back, and then the `drawn`.
    """
    kept = demands.cohort.kept
    is_asked = demands.cohort.must_call[demands.rows]
    is_promised = demands.cohort.call_back[demands.rows] & ~is_asked
    must = np.append(np.flatnonzero(demands.must & is_asked), np.flatnonzero(demands.must & is_promised))
    # Mothers of a trial's control arm are mixed with the drawn, so that callers cannot tell the arms apart.
    compared = np.flatnonzero(demands.must & ~is_asked & ~is_promised)
    drawn = np.append(drawn, compared)
    new = np.append(must, drawn[np.lexsort((-scores[drawn], cells[drawn]))] if demands.cohort.team else drawn)
    callers = np.full(len(new), NOBODY)
    if demands.cohort.team:
        callers = assign(demands.team, demands.rows[new], kept.callers)
        assert (callers != NOBODY).all()  # the draw kept to what the team can do
    free = np.arange(len(must), len(new))
    by_sheet = in_sheets(scores[new[free]], cells[new[free]], callers[free], quotas.member, rng)
    order = np.append(np.arange(len(must)), free[by_sheet])
    return np.append(np.searchsorted(demands.rows, kept.mothers), new[order]), callers[order]


def _team_findings(demands: Demands, size: Size, chances: Floats) -> TeamFindings | None:
    """Return what the report says about the team, or None if there is no callers table."""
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


def allocate(settings: Settings, cohort: Cohort, forecast: Forecast, channel: Channel = Channel.CALL) -> Allocation:
    """Draw the week's list from the forecast.

    If the list cannot pass the audit and is not excused, the findings say what would let it pass.
    """
    eligible = cohort.eligible[cohort.enrolled]
    rows = np.flatnonzero(eligible)
    scores = forecast.index[rows]
    exploration = settings.exploration_after(forecast.findings.past_calls)
    plain = Demands(settings, cohort, forecast)
    size = plain.size()
    demands = call_backs.with_promises(plain, size.calls)
    quotas, cells = demands.quotas(size.calls)
    rng = cohort.rng(settings.seed, "draw")
    result = plan(scores, cells, quotas, exploration, rng)
    order, callers = _order_and_assign(demands, result.drawn, scores, cells, quotas, rng)
    chances = np.zeros(len(eligible))
    chances[rows] = result.chances
    passes = quotas.passes(np.bincount(cells[order], minlength=len(quotas.supply)))
    excused = not passes and demands.excuses_failure(size.calls)
    advice, would_pass = (None, []) if passes or excused else remedy.find(plain, size.calls, channel)
    low, high = interval(chances, forecast.index, forecast.findings)
    findings = AllocationFindings(
        exploration=exploration,
        fairness=result.fairness,
        temperature=result.temperature,
        value=float((chances * forecast.index).sum()),
        low=low,
        high=high,
        unconstrained_value=result.unconstrained_value,
        unconstrained_calls=result.unconstrained.tolist(),
        curve=result.curve,
        remedy=advice,
        would_pass=would_pass,
        team=_team_findings(demands, size, chances),
        must_call=int(cohort.must_call.sum()),
        call_back=int(cohort.call_back[rows[order[len(cohort.kept.mothers) :]]].sum()),
        kept=len(cohort.kept.mothers),
        excused=excused,
    )
    return Allocation(chances=chances, order=rows[order], callers=callers, findings=findings)
