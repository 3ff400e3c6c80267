"""The predict stage: refit the model, tune it for the decision, and score every enrolled mother."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import safetensors.numpy
import torch
from threadpoolctl import threadpool_limits

from scheduler.config import Settings
from scheduler.core import tuning
from scheduler.core.model.effect import Effect
from scheduler.core.model.gains import Gains, still_sent, this_week
from scheduler.core.model.listening import Listening
from scheduler.core.offpolicy import decisions, estimators
from scheduler.core.offpolicy.decisions import Decisions
from scheduler.fairness.standard import standards
from scheduler.forecast.learning import Learnt, goal_for, learn
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.findings import Calibration, Estimate, ModelFindings, PastEffects, Tuning
from scheduler.records.week import Cohort, Forecast

JUDGES = 0.25  # the share of mothers who are held out from the tuning, to judge it
CHUNK = 16_384  # mothers scored at once
MOST_THREADS = 8


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums then round alike whatever the number of cores, and these small tensors are faster so."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def predict(settings: Settings, cohort: Cohort) -> Forecast:
    with one_thread():
        rng = cohort.rng(settings.seed, "model")
        everyone = np.ones(len(cohort.state), bool)
        learnt = learn(cohort, everyone, rng)
        effect, verdict = _tune(settings, cohort, learnt, rng)
        no_call, call, index = _score(learnt.listening, effect, np.flatnonzero(cohort.enrolled))
        return Forecast(
            no_call=no_call,
            call=call,
            index=index * still_sent(cohort.log)[cohort.enrolled],
            findings=_findings(settings, cohort, learnt, effect, verdict),
            model=_serialise(learnt.listening, effect),
        )


def _tune(settings: Settings, cohort: Cohort, learnt: Learnt, rng: np.random.Generator) -> tuple[Effect, Tuning | None]:
    """The effect to use and, if a tuning was tried, how it was judged."""
    held = rng.random(len(cohort.state)) < JUDGES
    judging = held[learnt.decisions.mothers]
    both_sides = judging.any() and not judging.all()
    if settings.learner == "two_stage" or learnt.calls is None or not learnt.can_tune or not both_sides:
        return learnt.effect, None
    scores = Gains(learnt.effect)(learnt.view)
    income, *_others = standards(settings, cohort, None)
    goal = goal_for(cohort, income, learnt.decisions, scores)
    if settings.learner == "fair_decision_focused":
        goal = goal.within(income.threshold, torch.from_numpy(scores))
    tuned = tuning.tune(learnt.effect, learnt.view, goal, rows=~judging)
    verdict = tuning.verdict(learnt.effect, tuned, learnt.view, goal, rows=judging, calls=learnt.calls, held=held)
    return (tuned if verdict.kept else learnt.effect), verdict


def _score(listening: Listening, effect: Effect, mothers: Array) -> Array:
    """Three rows: each mother's chance of engaging with no call, her chance with one, and her index."""
    index = Gains(effect)
    first_week = Gains(effect, horizon=1)
    shock = listening.shock

    def chunk(rows: Array) -> Array:
        torch.set_flush_denormal(True)  # a setting of each thread
        view = listening.view(rows, 0)
        engaging = this_week(view, first_week, shock)
        return np.array([engaging.no_call, engaging.call, index(view)])

    with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as pool:
        return np.hstack(list(pool.map(chunk, np.split(mothers, range(CHUNK, len(mothers), CHUNK)))))


def _findings(
    settings: Settings, cohort: Cohort, learnt: Learnt, effect: Effect, verdict: Tuning | None
) -> ModelFindings:
    return ModelFindings(
        learner=settings.learner if verdict and verdict.kept else "two_stage",
        tuning=verdict,
        check=learnt.check,
        calibration=_calibration(cohort, learnt),
        past_calls=int(bits.count(cohort.log.called & cohort.log.active).sum()),
        profile=effect.weights.profile.tolist(),
        features=list(cohort.roster.features),
        horizon=decisions.horizon(cohort.log),
        effect=_past_effects(learnt.decisions),
    )


def _calibration(cohort: Cohort, learnt: Learnt) -> Calibration:
    """Held-out sums for each income label."""
    income = cohort.roster.attributes["income_bracket"]
    test = learnt.held_out
    logit = learnt.listening.see(test.rows).logit + learnt.listening.habits.shocks[test.ago]

    def by_income(values: Array) -> list[float]:
        return np.bincount(income.codes[test.mothers], values, len(income.names)).astype(float).tolist()

    return Calibration(
        weeks=by_income(np.ones(len(test.mothers))),
        predicted=by_income(logit.sigmoid().numpy()),
        observed=by_income(test.engaged),
    )


def _past_effects(data: Decisions) -> PastEffects:
    def among(rows: Array) -> Estimate | None:
        return estimators.overlap_effect(data.take(rows)) if rows.any() else None

    return PastEffects(randomised=among(data.stored), staff=among(~data.stored))


def _serialise(listening: Listening, effect: Effect) -> bytes:
    """The contents of model.safetensors."""
    parts = {"habits": listening.habits.state_dict(), "effect": effect.weights._asdict()}
    tensors = {f"{part}.{name}": w.numpy().copy() for part, weights in parts.items() for name, w in weights.items()}
    if listening.fallback is not None:
        tensors["fallback"] = listening.fallback
    return safetensors.numpy.save(tensors)
