"""Replays the log under other policies, each half of the mothers judged by a model of the other half."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from scheduler.config import Settings
from scheduler.core.model.fitting import losses
from scheduler.core.model.gains import Gains, this_week
from scheduler.core.model.interval import spread
from scheduler.core.model.listening import View
from scheduler.core.offpolicy import decisions, estimators
from scheduler.core.offpolicy.decisions import Decisions
from scheduler.errors import InputError
from scheduler.evaluation.policies import LOGGED, SHIPPED, WEIGHTS, Policies, Policy
from scheduler.evaluation.rows import Figures
from scheduler.evaluation.weekly_policy import WeeklyPolicy
from scheduler.fairness.audit import kl
from scheduler.fairness.standard import standards
from scheduler.forecast.learning import income_groups
from scheduler.forecast.scoring import CHUNK, one_thread, threads
from scheduler.records import bits
from scheduler.records.arrays import Array
from scheduler.records.week import Cohort, Draws

ROWS = 80_000  # for each half: at most about this many past calls, and as many weeks without one
WEEKS_WITHOUT_CALLS = 8  # replayed where the log has no usable calls, as there is still a KL to sweep
PER_CALLS = 100  # values are given for this many calls
_MOST_BORNE_OUT = 2  # a forecast near zero can be exceeded any number of times


@dataclass(frozen=True)
class ReplayRows:
    """Past decisions, with a column for each policy or model."""

    data: Decisions
    by_policy: dict[Policy, Array]
    losses: dict[Policy, Array]  # on that week's engagement, or NaN where it was not observed


@dataclass(frozen=True)
class ForecastCheck:
    """What the replay finds that calls add, as a multiple of what the model forecasts."""

    listed: float
    at_random: float


def _joined(parts: list[ReplayRows]) -> ReplayRows:
    def join(tables: list[dict[Policy, Array]]) -> dict[Policy, Array]:
        return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    return ReplayRows(
        data=Decisions.join([part.data for part in parts]),
        by_policy=join([part.by_policy for part in parts]),
        losses=join([part.losses for part in parts]),
    )


def _logged(cohort: Cohort, among: Array, rng: np.random.Generator) -> Draws:
    log = cohort.log
    if decisions.listed_weeks(log) | decisions.staff_weeks(log):
        return decisions.sample(log, cohort.draws, among, ROWS, rng)
    recent = bits.only_for(log.eligible & bits.recent(WEEKS_WITHOUT_CALLS), among)
    return decisions.unplanned(recent, called=False, most=ROWS, rng=rng)


def _losses(policies: Policies, first_week: Gains, draws: Draws, view: View) -> dict[Policy, Array]:
    log = policies.cohort.log
    engaged = bits.at(log.engaged[draws.mothers], draws.ago)
    seen = bits.at(log.observed[draws.mothers], draws.ago)
    lifts = policies.scores(view, first_week)
    found: dict[Policy, Array] = {}
    for weight in WEIGHTS:
        engaging = this_week(view, lifts[weight], policies.listening.habits.shocks[draws.ago])
        found[weight] = np.where(seen, losses(np.where(draws.listed, engaging.call, engaging.no_call), engaged), np.nan)
    return found


class Fold:
    """Some mothers' past decisions, scored by models that were learnt from the others."""

    def __init__(self, policies: Policies, draws: Draws) -> None:
        self.policies = policies
        self.draws = draws
        first_week = Gains(policies.untuned.effect, horizon=1)
        parts = []
        for start in range(0, len(draws.ago), CHUNK):
            some = draws.take(np.arange(start, min(start + CHUNK, len(draws.ago))))
            view = policies.listening.view(some.mothers, some.ago + 1)
            scores = policies.scores(view, policies.untuned)
            parts.append(ReplayRows(policies.annotate(some, view), scores, _losses(policies, first_week, some, view)))
        self._scored = _joined(parts)

    def replayed(self, weekly: WeeklyPolicy) -> ReplayRows:
        """With each policy's chances in place of the scores."""
        chances = self.policies.chances(self.draws, self._scored.by_policy, weekly)
        return replace(self._scored, by_policy=chances | {LOGGED: self._scored.data.chance})


def half(settings: Settings, cohort: Cohort, is_first: bool) -> Fold | None:
    """None if none of its mothers was eligible and observed."""
    held = (cohort.rng(settings.seed, "halves").random(len(cohort.state)) < 1 / 2) == is_first
    rng = cohort.rng(settings.seed, "first half" if is_first else "second half")
    draws = _logged(cohort, held, rng)
    if not bits.at(cohort.log.observed[draws.mothers], draws.ago).any():
        return None
    income, *_others = standards(settings, cohort, None)
    with one_thread():
        return Fold(Policies(settings, cohort, income, ~held, rng), draws)


class LogReplay:
    """Every policy's chances, beside what was done and what followed."""

    def __init__(self, cohort: Cohort, halves: Iterable[Fold | None], weekly: WeeklyPolicy) -> None:
        found = [one for one in halves if one]
        if not found:
            raise InputError(
                f"no mother was eligible and observed before the week of {cohort.week}; nothing to evaluate"
            )
        self.standard = found[0].policies.standard
        self.groups = income_groups(cohort, self.standard)
        self.horizon = decisions.horizon(cohort.log)
        self.doubt = max(spread(one.policies.untuned.effect.error) for one in found)
        with threads() as pool:
            rows = _joined(list(pool.map(lambda one: one.replayed(weekly), found)))
        self.data = rows.data
        self.chances = rows.by_policy
        self._losses = rows.losses

    def predictive_loss(self, weight: float) -> float:
        """The log-loss on a week's engagement, of the model that was tuned at this weight."""
        seen = ~np.isnan(self._losses[weight])
        return float(np.average(self._losses[weight][seen], weights=self.data.mass[seen]))

    def borne_out(self) -> ForecastCheck:
        def multiple(found: Figures) -> float:
            if found.value is None or found.model_value <= 0:
                return 1.0
            return float(np.clip(found.value / found.model_value, 0, _MOST_BORNE_OUT))

        return ForecastCheck(listed=multiple(self.figures(SHIPPED)), at_random=multiple(self.figures("random")))

    def figures(self, policy: Policy, estimator: str = estimators.DEFAULT) -> Figures:
        chances = self.chances[policy]
        calls = self.data.mass * (self.data.acted if policy == LOGGED else chances)
        target = self.standard.target
        found = estimators.estimate(self.data, chances, estimator, self.doubt)
        if estimator in estimators.BIASED:
            found = found.model_copy(update={"low": None, "high": None})
        return Figures(
            value=_scaled(found.value),
            low=_scaled(found.low),
            high=_scaled(found.high),
            ess=found.ess,
            model_value=float(PER_CALLS * calls @ self.data.effect / (calls.sum() or 1)),
            kl=kl(target, np.bincount(self.groups[self.data.mothers], calls, len(target))) if calls.any() else None,
            note=found.note,
        )


def _scaled(per_call: float | None) -> float | None:
    return None if per_call is None else PER_CALLS * per_call
