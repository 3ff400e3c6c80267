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

TUNING_VALIDATION_SHARE = 0.25  # the share of mothers who are left out of the tuning, to check it


def predict(settings: Settings, cohort: Cohort) -> Forecast:
    """Fit and tune the model on the cohort's past, and return the forecast for every enrolled mother."""
    with one_thread():
        rng = cohort.rng(settings.seed, "model")
        everyone = np.ones(len(cohort.state), bool)
        fitted = learn(cohort, everyone, rng)
        effect, verdict = _tune(settings, cohort, fitted, rng)
        no_call, call, index, reach = score(fitted.listening, effect, cohort)
        return Forecast(
            no_call=no_call,
            call=call,
            index=index,
            reach=reach,
            findings=_findings(settings, cohort, fitted, effect, verdict),
            model=stored.to_bytes(fitted.listening, effect),
        )


def _tune(
    settings: Settings, cohort: Cohort, fitted: FittedParts, rng: np.random.Generator
) -> tuple[Effect, Tuning | None]:
    """Return the effect to use and, if tuning was tried, how it did on the validation set."""
    in_validation = rng.random(len(cohort.state)) < TUNING_VALIDATION_SHARE
    validation_rows = in_validation[fitted.decisions.mothers]
    has_both_sets = validation_rows.any() and not validation_rows.all()
    if settings.learner == "two_stage" or fitted.calls is None or not fitted.can_tune or not has_both_sets:
        return fitted.effect, None
    gains = Gains(fitted.effect)
    scores = gains(fitted.view)
    income, *_others = standards(settings, cohort, None)
    goal = goal_for(cohort, income, fitted.decisions, scores)
    if settings.learner == "fair_decision_focused":
        goal = goal.with_least_fairness(income.threshold, torch.from_numpy(scores))
    training_rows = torch.from_numpy(~validation_rows)
    tuned = tuning.tune(
        fitted.effect,
        gains.by_response(fitted.view)[training_rows],
        fitted.view.x[training_rows],
        goal.take(~validation_rows),
    )
    verdict = tuning.verdict(
        fitted.effect, tuned, fitted.view, goal, rows=validation_rows, calls=fitted.calls, in_validation=in_validation
    )
    return (tuned if verdict.kept else fitted.effect), verdict


def _findings(
    settings: Settings, cohort: Cohort, fitted: FittedParts, effect: Effect, verdict: Tuning | None
) -> ModelFindings:
    return ModelFindings(
        learner=settings.learner if verdict and verdict.kept else "two_stage",
        tuning=verdict,
        check=fitted.check,
        calibration=_calibration(cohort, fitted),
        past_calls=cohort.past_calls,
        profile=effect.weights.profile.tolist(),
        belief=effect.belief,
        error=effect.error,
        features=list(cohort.roster.features),
        horizon=past_effects.WEEKS,
        effect=fitted.past_effects,
    )


def _calibration(cohort: Cohort, fitted: FittedParts) -> Calibration:
    """Return the predicted and observed engaged weeks of the validation set, summed for each income label."""
    income = cohort.roster.attributes["income_bracket"]
    validation = fitted.validation
    logit = fitted.listening.see(validation.rows).logit + fitted.listening.habits.shocks[validation.ago]

    def by_income(values: Array) -> list[float]:
        return np.bincount(income.codes[validation.mothers], values, len(income.names)).astype(float).tolist()

    return Calibration(
        weeks=by_income(np.ones(len(validation.mothers))),
        predicted=by_income(logit.sigmoid().numpy()),
        observed=by_income(validation.engaged),
    )
