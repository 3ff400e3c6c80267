"""Replays the log under other policies, each half of the mothers judged by a model of the other half."""

import logging
from collections import defaultdict
from datetime import date

import numpy as np

from scheduler.cohort import Reading
from scheduler.config import Settings
from scheduler.core.model.fitting import log_loss
from scheduler.core.model.gains import Gains, this_week
from scheduler.core.model.listening import View
from scheduler.core.offpolicy import decisions, estimators
from scheduler.core.offpolicy.decisions import Decisions
from scheduler.errors import InputError
from scheduler.evaluation.choices import Choice, choices
from scheduler.evaluation.policies import TITLES, WEIGHTS, Policies, Policy
from scheduler.evaluation.rows import Figures, PolicyRow, TradeoffRow, to_csv
from scheduler.fairness.audit import kl
from scheduler.fairness.standard import standards
from scheduler.forecast.learning import income_groups
from scheduler.forecast.prediction import predict
from scheduler.forecast.scoring import one_thread
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Cohort, Draws
from scheduler.report import index
from scheduler.report.pages import page
from scheduler.store.versions import Kind, Week

logger = logging.getLogger(__name__)

MOTHERS = 100_000  # a larger programme is judged on a sample of this many
WEEKS_WITHOUT_CALLS = 8  # replayed where the log has no usable calls, as there is still a KL to sweep
PER_CALLS = 100  # values are given for this many calls


def _logged(cohort: Cohort, stored: Draws, among: Array, ago: int) -> Draws:
    """One week's decisions, for every eligible mother among these."""
    if (stored.ago == ago).any():
        return stored.take((stored.ago == ago) & among[stored.mothers])
    mothers = np.flatnonzero(bits.at(cohort.log.eligible, ago) & among)
    acted = bits.at(cohort.log.called[mothers] & decisions.staff_weeks(cohort.log), ago)
    return Draws(
        mothers=mothers,
        ago=np.full(len(mothers), ago),
        listed=acted,
        chance=np.full(len(mothers), np.nan),
        mass=np.ones(len(mothers)),
    )


class Replay:
    """Every policy's chances, beside what was done and what followed."""

    def __init__(self, settings: Settings, cohort: Cohort, stored: Draws, sample: Array) -> None:
        self.cohort = cohort
        self.budget = settings.budget
        self.standard, *_others = standards(settings, cohort, None)
        self.groups = income_groups(cohort, self.standard)
        self.horizon = decisions.horizon(cohort.log)
        self.weeks = bits.positions(decisions.listed_weeks(cohort.log) | decisions.staff_weeks(cohort.log))
        if not len(self.weeks):
            self.weeks = np.arange(WEEKS_WITHOUT_CALLS)
            stored = stored.take(np.zeros(len(stored.ago), bool))

        # Each list gains an entry for each week of each half.
        self._decisions: list[Decisions] = []
        self._chances: dict[Policy, list[Array]] = defaultdict(list)
        self._losses: dict[float, list[float]] = defaultdict(list)
        self._observed: list[int] = []  # the mothers behind each loss
        rng = cohort.rng(settings.seed, "evaluate")
        half = rng.random(len(sample)) < 0.5
        for number, held in enumerate((half, ~half), 1):
            logger.info("Fitting the learners for half %d of 2", number)
            self._replay(Policies(settings, cohort, self.standard, ~held, rng), stored, among=held & sample)
        if not self._observed:
            raise InputError(
                f"no mother was eligible and observed before the week of {cohort.week}; nothing to evaluate"
            )
        self.data = Decisions.join(self._decisions)
        self.chances = {name: np.concatenate(found) for name, found in self._chances.items()}
        self._decisions.clear()
        self._chances.clear()

    def _replay(self, policies: Policies, stored: Draws, among: Array) -> None:
        first_week = {weight: Gains(policies.gains[weight].effect, horizon=1) for weight in WEIGHTS}
        for done, ago in enumerate(self.weeks.tolist()):
            if done % 10 == 0:
                logger.info("  replaying week %d of %d", done + 1, len(self.weeks))
            draws = _logged(self.cohort, stored, among, ago)
            if len(draws.ago):
                view = policies.listening.view(draws.mothers, ago + 1)
                self._record_choices(policies, draws, view, ago)
                self._record_losses(policies, first_week, draws, view, ago)

    def _record_choices(self, policies: Policies, draws: Draws, view: View, ago: int) -> None:
        """These mothers get their share of the week's budget."""
        share = min(1.0, self.budget / max(1, bits.at(self.cohort.log.eligible, ago).sum()))
        budget = max(1, round(share * len(draws.ago)))
        self._decisions.append(policies.annotate(draws, view))
        for name, chances in policies.chances(draws.mothers, ago + 1, view, budget).items():
            self._chances[name].append(chances.astype(np.float32))

    def _record_losses(
        self, policies: Policies, first_week: dict[float, Gains], draws: Draws, view: View, ago: int
    ) -> None:
        seen = bits.at(self.cohort.log.observed[draws.mothers], ago)
        if not seen.any():
            return
        engaged = bits.at(self.cohort.log.engaged[draws.mothers], ago)
        self._observed.append(int(seen.sum()))
        for weight, gains in first_week.items():
            engaging = this_week(view, gains, policies.listening.habits.shocks[ago])
            predicted = np.where(draws.listed, engaging.call, engaging.no_call)
            self._losses[weight].append(log_loss(predicted[seen], engaged[seen]))

    def predictive_loss(self, weight: float) -> float:
        """The log-loss on a week's engagement, of the model that was tuned at this weight."""
        return float(np.average(self._losses[weight], weights=self._observed))

    def figures(self, policy: Policy, estimator: str = estimators.DEFAULT) -> Figures:
        chances = self.chances[policy].astype(float)
        target = self.standard.target
        found = estimators.estimate(self.data, chances, estimator)
        calls = np.bincount(self.groups[self.data.mothers], chances, len(target))
        if estimator in estimators.BIASED:
            found = found.model_copy(update={"low": None, "high": None})
        return Figures(
            value=_scaled(found.value),
            low=_scaled(found.low),
            high=_scaled(found.high),
            ess=found.ess,
            model_value=float(PER_CALLS * chances @ self.data.effect / (chances.sum() or 1)),
            kl=kl(target, calls) if chances.any() else None,
            note=found.note,
        )


def _scaled(per_call: float | None) -> float | None:
    return None if per_call is None else PER_CALLS * per_call


def evaluate(settings: Settings, week: date) -> str:
    reading = Reading(settings, week, week)
    cohort = reading.cohort(week, live=False)
    sample = cohort.rng(settings.seed, "sample").random(len(cohort.state)) < MOTHERS / cohort.enrolled.sum()
    with one_thread():
        replay = Replay(settings, cohort, reading.people.history.every_draw(sample), sample)
    logger.info("Drawing this week's list under other settings")
    return _write(settings, week, replay, list(choices(settings, cohort, predict(settings, cohort))))


def _write(settings: Settings, week: date, replay: Replay, options: list[Choice]) -> str:
    kinds = np.unique(np.where(replay.data.stored[replay.data.acted], "stored", "estimated"))
    chances = " and ".join(kinds) or "none"
    policies = [
        PolicyRow(policy=policy, estimator=estimator, chances=chances, **vars(replay.figures(policy, estimator)))
        for policy in TITLES
        for estimator in estimators.ESTIMATORS
    ]
    tradeoff = [
        TradeoffRow(fairness=weight, predictive_loss=replay.predictive_loss(weight), **vars(replay.figures(weight)))
        for weight in WEIGHTS
    ]
    report = page(
        "evaluation.html",
        week=week,
        weeks=len(replay.weeks),
        horizon=replay.horizon,
        chances=chances,
        choices=options,
        titles=TITLES,
        policies=policies,
        tradeoff=tradeoff,
        estimator=estimators.DEFAULT,
        ticks=[(k, f"{weight:g}") for k, weight in enumerate(WEIGHTS)][::2],
    )
    folder = Week.at(settings, Kind.EVALUATION, week).folder
    folder.write("choices.csv", to_csv(options, Choice.COLUMNS))
    folder.write("policies.csv", to_csv(policies, PolicyRow.COLUMNS))
    folder.write("tradeoff.csv", to_csv(tradeoff, TradeoffRow.COLUMNS))
    folder.write("report.html", report)
    index.refresh(settings)
    return f"Report: {folder}/report.html"
