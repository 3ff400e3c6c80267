"""The predict stage: refit the model, tune it for the decision, and score every enrolled mother."""

import numpy as np
import torch

from scheduler.config import Settings
from scheduler.core import tuning
from scheduler.core.model.effect import Effect
from scheduler.core.model.gains import Gains
from scheduler.core.offpolicy import past_effects
from scheduler.fairness.standard import standards
from scheduler.forecast import stored
from scheduler.forecast.learning import FittedParts, goal_for, learn
from scheduler.forecast.scoring import one_thread, score
from scheduler.records.arrays import Array
from scheduler.records.findings import Calibration, ModelFindings, Tuning
from scheduler.records.week import Cohort, Forecast

JUDGES = 0.25  # the share of mothers who are held out from the tuning, to judge it


def predict(settings: Settings, cohort: Cohort) -> Forecast:
    with one_thread():
        rng = cohort.rng(settings.seed, "model")
        everyone = np.ones(len(cohort.state), bool)
        learnt = learn(cohort, everyone, rng)
        effect, verdict = _tune(settings, cohort, learnt, rng)
        no_call, call, index, reach = score(learnt.listening, effect, cohort)
        return Forecast(
            no_call=no_call,
            call=call,
            index=index,
            reach=reach,
            findings=_findings(settings, cohort, learnt, effect, verdict),
            model=stored.to_bytes(learnt.listening, effect),
        )


def _tune(
    settings: Settings, cohort: Cohort, learnt: FittedParts, rng: np.random.Generator
) -> tuple[Effect, Tuning | None]:
    """The effect to use and, if a tuning was tried, how it was judged."""
    held = rng.random(len(cohort.state)) < JUDGES
    judging = held[learnt.decisions.mothers]
    both_sides = judging.any() and not judging.all()
    if settings.learner == "two_stage" or learnt.calls is None or not learnt.can_tune or not both_sides:
        return learnt.effect, None
    gains = Gains(learnt.effect)
    scores = gains(learnt.view)
    income, *_others = standards(settings, cohort, None)
    goal = goal_for(cohort, income, learnt.decisions, scores)
    if settings.learner == "fair_decision_focused":
        goal = goal.within(income.threshold, torch.from_numpy(scores))
    rows = torch.from_numpy(~judging)
    tuned = tuning.tune(learnt.effect, gains.by_response(learnt.view)[rows], learnt.view.x[rows], goal.take(~judging))
    verdict = tuning.verdict(learnt.effect, tuned, learnt.view, goal, rows=judging, calls=learnt.calls, held=held)
    return (tuned if verdict.kept else learnt.effect), verdict


def _findings(
    settings: Settings, cohort: Cohort, learnt: FittedParts, effect: Effect, verdict: Tuning | None
) -> ModelFindings:
    return ModelFindings(
        learner=settings.learner if verdict and verdict.kept else "two_stage",
        tuning=verdict,
        check=learnt.check,
        calibration=_calibration(cohort, learnt),
        past_calls=cohort.past_calls,
        profile=effect.weights.profile.tolist(),
        belief=effect.belief,
        error=effect.error,
        features=list(cohort.roster.features),
        horizon=past_effects.WEEKS,
        effect=learnt.past_effects,
    )


def _calibration(cohort: Cohort, learnt: FittedParts) -> Calibration:
    """Held-out sums for each income label."""
    income = cohort.roster.attributes["income_bracket"]
    test = learnt.validation
    logit = learnt.listening.see(test.rows).logit + learnt.listening.habits.shocks[test.ago]

    def by_income(values: Array) -> list[float]:
        return np.bincount(income.codes[test.mothers], values, len(income.names)).astype(float).tolist()

    return Calibration(
        weeks=by_income(np.ones(len(test.mothers))),
        predicted=by_income(logit.sigmoid().numpy()),
        observed=by_income(test.engaged),
    )
