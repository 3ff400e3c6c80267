"""The predict stage: refit the model, tune it for the decision, and score every enrolled mother."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from threadpoolctl import threadpool_limits

from scheduler.config import Settings
from scheduler.core import tuning
from scheduler.core.model import fitting
from scheduler.core.model.effect import Effect
from scheduler.core.model.features import Features
from scheduler.core.model.fitting import Gains, Listening
from scheduler.core.model.habits import Examples
from scheduler.core.offpolicy import decisions, estimators
from scheduler.fairness.standard import standards
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.findings import ModelFindings
from scheduler.records.week import Cohort, Forecast, Standard

DECISIONS = 10_000  # of each kind, for tuning and for the estimate of what calls did
TUNING_CALLS = 200  # fewer cannot say anything about a policy
CHUNK = 16_384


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


def _score(listening: Listening, effect: Effect, mothers: Array) -> Array:
    """[no call, call, index][mother]."""
    index, first_week, shock = Gains(effect), Gains(effect, 1), listening.shock

    def chunk(rows: Array) -> Array:
        torch.set_flush_denormal(True)  # a setting of each thread
        view = listening.view(rows, 0)
        return np.array([*fitting.this_week(view, first_week, shock), index(view)])

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return np.hstack(list(pool.map(chunk, np.split(mothers, range(CHUNK, len(mothers), CHUNK)))))


def _calibration(listening: Listening, test: Examples, cohort: Cohort) -> dict[str, list[float]]:
    """Held-out sums for each income label."""
    income = cohort.roster.attributes["income_bracket"]
    predicted = (listening.see(test.rows).logit + listening.habits.shocks[test.ago]).sigmoid().numpy()
    columns = {"weeks": None, "predicted": predicted, "observed": test.engaged}
    return {name: np.bincount(income.codes[test.mothers], x, len(income.names)).tolist() for name, x in columns.items()}


def goal_for(cohort: Cohort, standard: Standard, data: estimators.Decisions, scores: Array) -> tuning.Objective:
    groups = standard.of_label[cohort.roster.attributes["income_bracket"].codes[data.mothers]]
    return tuning.objective(data, scores, groups, standard.target, standard.budget / cohort.eligible.sum())


def predict(settings: Settings, cohort: Cohort) -> Forecast:
    with one_thread():
        rng, everyone, log = cohort.rng(settings.seed, "model"), np.ones(len(cohort.state), bool), cohort.log
        listening, test, check = fitting.fit_listening(Features(cohort), everyone, rng)
        effect, calls = fitting.fit_effect(listening, everyone, rng)
        draws = decisions.sample(log, cohort.draws, everyone, DECISIONS, rng)
        view = listening.view(draws.mothers, draws.ago + 1)
        data = decisions.Annotator(listening, effect, draws, view)(draws, view)

        verdict: dict[str, Any] | None = None
        held = rng.random(len(everyone)) < 0.25
        checking = held[data.mothers]
        enough = data.acted.sum() >= TUNING_CALLS and checking.any() and not checking.all()
        if settings.learner != "two_stage" and calls and enough:
            scores, standard = Gains(effect)(view), standards(settings, cohort, None)[0]
            goal = goal_for(cohort, standard, data, scores)
            if settings.learner == "fair_decision_focused":
                goal = goal.within(standard.threshold, torch.from_numpy(scores))
            tuned = tuning.tune(effect, view, goal, ~checking)
            verdict = tuning.verdict(effect, tuned, view, goal, checking, calls, held)
            effect = tuned if verdict["kept"] else effect

        no_call, call, index = _score(listening, effect, np.flatnonzero(cohort.enrolled))
        index *= fitting.still_sent(log)[cohort.enrolled]
        facts = {
            "learner": settings.learner if verdict and verdict["kept"] else "two_stage",
            "tuning": verdict,
            "check": check,
            "calibration": _calibration(listening, test, cohort),
            "past_calls": int(bits.count(log.called & log.active).sum()),
            "profile": effect.weights["profile"].tolist(),
            "features": list(cohort.roster.features),
            "horizon": decisions.horizon(log),
            "effect": {
                name: asdict(estimators.overlap_effect(data.take(rows))) if rows.any() else None
                for name, rows in {"randomised": data.stored, "staff": ~data.stored}.items()
            },
        }
    parts = {"habits": listening.habits.weights, "effect": effect.weights}
    tensors = {f"{part}.{name}": w.numpy().copy() for part, weights in parts.items() for name, w in weights.items()}
    if listening.fallback is not None:
        tensors["fallback"] = listening.fallback
    return Forecast(no_call, call, index, ModelFindings.model_validate(facts), safetensors.numpy.save(tensors))
