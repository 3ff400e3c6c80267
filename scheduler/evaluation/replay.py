"""Replays the log under other policies. Each half of the mothers is scored by a model fitted on the other half."""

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
from scheduler.records.arrays import Flags, Floats
from scheduler.records.week import Cohort, Draws

ROWS = 80_000  # for each half: at most about this many past calls, and as many weeks without one
WEEKS_WITHOUT_CALLS = 8  # replayed where the log has no usable calls, as there is still a KL to sweep
PER_CALLS = 100  # values are given for this many calls
_MOST_MULTIPLE = 2  # the cap in ForecastCheck, since a forecast near zero can be exceeded any number of times


@dataclass(frozen=True)
class ReplayRows:
    """Past decisions, with a column for each policy or model."""

    data: Decisions
    by_policy: dict[Policy, Floats]
    losses: dict[Policy, Floats]  # on that week's engagement, or NaN where it was not observed


@dataclass(frozen=True)
class ForecastCheck:
    """What the replay finds that calls add, as a multiple of what the model forecasts."""

    listed: float
    at_random: float


def _join(parts: list[ReplayRows]) -> ReplayRows:
    def join(tables: list[dict[Policy, Floats]]) -> dict[Policy, Floats]:
        return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    return ReplayRows(
        data=Decisions.join([part.data for part in parts]),
        by_policy=join([part.by_policy for part in parts]),
        losses=join([part.losses for part in parts]),
    )


def _sample_draws(cohort: Cohort, among: Flags, rng: np.random.Generator) -> Draws:
    """Sample the past decisions about the flagged mothers or, if the log has none, their recent eligible weeks."""
    log = cohort.log
    if decisions.listed_weeks(log) | decisions.staff_weeks(log):
        return decisions.sample(log, cohort.draws, among, ROWS, rng)
    recent = bits.only_for(log.eligible & bits.recent(WEEKS_WITHOUT_CALLS), among)
    return decisions.unplanned(recent, called=False, most=ROWS, rng=rng)


def _losses(policies: Policies, first_week: Gains, draws: Draws, view: View) -> dict[Policy, Floats]:
    """Return each row's log-loss on its week's engagement, for the model that was tuned at each of WEIGHTS."""
    log = policies.cohort.log
    engaged = bits.at(log.engaged[draws.mothers], draws.ago)
    seen = bits.at(log.observed[draws.mothers], draws.ago)
    lifts = policies.scores(view, first_week)
    by_weight: dict[Policy, Floats] = {}
    for weight in WEIGHTS:
        engaging = this_week(view, lifts[weight], policies.listening.habits.shocks[draws.ago])
        predicted = np.where(draws.listed, engaging.call, engaging.no_call)
        by_weight[weight] = np.where(seen, losses(predicted, engaged), np.nan)
    return by_weight


class Fold:
    """Some mothers' past decisions, scored by models that were learnt from the others."""

    def __init__(self, policies: Policies, draws: Draws) -> None:
        self.policies = policies
        self.draws = draws
        first_week = Gains(policies.untuned.effect, horizon=1)
        parts = []
        for start in range(0, len(draws.ago), CHUNK):
            chunk = draws.take(np.arange(start, min(start + CHUNK, len(draws.ago))))
            view = policies.listening.view(chunk.mothers, chunk.ago + 1)
            scores = policies.scores(view, policies.untuned)
            parts.append(ReplayRows(policies.annotate(chunk, view), scores, _losses(policies, first_week, chunk, view)))
        self._scored = _join(parts)

    def replayed(self, weekly: WeeklyPolicy) -> ReplayRows:
        """Return the rows with each policy's chance of calling them in `by_policy`."""
        chances = self.policies.chances(self.draws, self._scored.by_policy, weekly)
        return replace(self._scored, by_policy=chances | {LOGGED: self._scored.data.chance})


def fit_fold(settings: Settings, cohort: Cohort, is_first: bool) -> Fold | None:
    """Return the fold for the first or second random half of the mothers, with models fitted on the other half.

    Return None if none of its mothers was eligible and observed.
    """
    in_half = (cohort.rng(settings.seed, "halves").random(len(cohort.state)) < 1 / 2) == is_first
    rng = cohort.rng(settings.seed, "first half" if is_first else "second half")
    draws = _sample_draws(cohort, in_half, rng)
    if not bits.at(cohort.log.observed[draws.mothers], draws.ago).any():
        return None
    income, *_others = standards(settings, cohort, None)
    with one_thread():
        return Fold(Policies(settings, cohort, income, ~in_half, rng), draws)


class LogReplay:
    """Every policy's chances, beside what was done and what followed."""

    def __init__(self, cohort: Cohort, halves: Iterable[Fold | None], weekly: WeeklyPolicy) -> None:
        folds = [fold for fold in halves if fold]
        if not folds:
            raise InputError(
                f"no mother was eligible and observed before the week of {cohort.week}; nothing to evaluate"
            )
        self.standard = folds[0].policies.standard
        self.groups = income_groups(cohort, self.standard)
        self.horizon = decisions.horizon(cohort.log)
        self.doubt = max(spread(fold.policies.untuned.effect.error) for fold in folds)
        with threads() as pool:
            rows = _join(list(pool.map(lambda fold: fold.replayed(weekly), folds)))
        self.data = rows.data
        self.chances = rows.by_policy
        self._losses = rows.losses

    def predictive_loss(self, weight: float) -> float:
        """Return the mean log-loss on a week's engagement, for the model that was tuned at this fairness weight."""
        seen = ~np.isnan(self._losses[weight])
        return float(np.average(self._losses[weight][seen], weights=self.data.mass[seen]))

    def check_forecast(self) -> ForecastCheck:
        """Return how the replay's values compare with the model's, for Faircall's lists and for random calls."""

        def multiple(figures: Figures) -> float:
            if figures.value is None or figures.model_value <= 0:
                return 1.0
            return float(np.clip(figures.value / figures.model_value, 0, _MOST_MULTIPLE))

        return ForecastCheck(listed=multiple(self.figures(SHIPPED)), at_random=multiple(self.figures("random")))

    def figures(self, policy: Policy, estimator: str = estimators.DEFAULT) -> Figures:
        """Return a policy's estimated value per PER_CALLS calls, and its KL."""
        chances = self.chances[policy]
        calls = self.data.mass * (self.data.acted if policy == LOGGED else chances)
        target = self.standard.target
        estimate = estimators.estimate(self.data, chances, estimator, self.doubt)
        if estimator in estimators.BIASED:
            estimate = estimate.model_copy(update={"low": None, "high": None})
        return Figures(
            value=_scaled(estimate.value),
            low=_scaled(estimate.low),
            high=_scaled(estimate.high),
            ess=estimate.ess,
            model_value=float(PER_CALLS * calls @ self.data.effect / (calls.sum() or 1)),
            kl=kl(target, np.bincount(self.groups[self.data.mothers], calls, len(target))) if calls.any() else None,
            note=estimate.note,
        )


def _scaled(per_call: float | None) -> float | None:
    return None if per_call is None else PER_CALLS * per_call
