"""Replays the log under other policies, each half of the mothers judged by a model of the other half."""

import logging
from collections import defaultdict
from dataclasses import asdict
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from scheduler import stages
from scheduler.cohort import extraction
from scheduler.config import Settings
from scheduler.core.model import fitting
from scheduler.core.model.fitting import Gains
from scheduler.core.offpolicy import decisions, estimators
from scheduler.core.offpolicy.estimators import Decisions
from scheduler.errors import InputError
from scheduler.evaluation.policies import TITLES, WEIGHTS, Policies
from scheduler.fairness.audit import kl
from scheduler.fairness.standard import standards
from scheduler.forecast.prediction import one_thread
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Cohort, Draws
from scheduler.report import index
from scheduler.report.pages import page
from scheduler.store.versions import EVALUATION, Week

logger = logging.getLogger(__name__)

MOTHERS = 100_000  # a larger programme is judged on a sample of this many


def _logged(cohort: Cohort, stored: Draws, among: Array, ago: int) -> Draws:
    """One week's decisions, for every eligible mother among these."""
    if (stored.ago == ago).any():
        return stored.take((stored.ago == ago) & among[stored.mothers])
    mothers = np.flatnonzero(bits.at(cohort.log.eligible, ago) & among)
    acted = bits.at(cohort.log.called[mothers] & decisions.staff_weeks(cohort.log), ago)
    return Draws(mothers, np.full(len(mothers), ago), acted, np.full(len(mothers), np.nan), np.ones(len(mothers)))


class Replay:
    """Every policy's chances, beside what was done and what followed."""

    def __init__(self, settings: Settings, cohort: Cohort, stored: Draws, sample: Array) -> None:
        self.standard, self.horizon = standards(settings, cohort, None)[0], decisions.horizon(cohort.log)
        listed = bits.anyone(cohort.log.listed) & ~int(bits.recent(self.horizon - 1))
        usable = bits.positions(listed | decisions.staff_weeks(cohort.log))
        if not len(usable):
            stored = stored.take(stored.ago < 0)
        self.weeks = usable if len(usable) else np.arange(8)  # there is still a KL to sweep
        rng, parts = cohort.rng(settings.seed, "evaluate"), []
        half = rng.random(len(sample)) < 0.5
        chances, self.losses = defaultdict(list), defaultdict(list)
        for number, held in enumerate((half, ~half), 1):
            logger.info("Fitting the learners for half %d of 2", number)
            policies = Policies(settings, cohort, self.standard, ~held, rng)
            first_week = {weight: Gains(policies.gains[weight].effect, 1) for weight in WEIGHTS}
            for done, ago in enumerate(self.weeks.tolist()):
                if done % 10 == 0:
                    logger.info("  replaying week %d of %d", done + 1, len(self.weeks))
                draws = _logged(cohort, stored, held & sample, ago)
                if not len(draws.ago):
                    continue
                share = min(1.0, settings.budget / max(1, bits.at(cohort.log.eligible, ago).sum()))
                view = policies.listening.view(draws.mothers, ago + 1)
                parts.append(policies.annotate(draws, view))
                for name, found in policies.chances(
                    draws.mothers, ago + 1, view, max(1, round(share * len(draws.ago)))
                ).items():
                    chances[name].append(found.astype(np.float32))
                seen, engaged = (
                    bits.at(mask[draws.mothers], ago) for mask in (cohort.log.observed, cohort.log.engaged)
                )
                for weight, gains in first_week.items() if seen.any() else ():
                    no_call, call = fitting.this_week(view, gains, policies.listening.habits.shocks[ago])
                    loss = fitting.log_loss(np.where(draws.listed, call, no_call)[seen], engaged[seen])
                    self.losses[weight].append((loss, seen.sum()))
        if not self.losses:
            raise InputError(
                f"no mother was eligible and observed before the week of {cohort.week}; nothing to evaluate"
            )
        self.data, self.groups = Decisions.join(parts), policies.groups
        self.chances: dict[str | float, Array] = {name: np.concatenate(found) for name, found in chances.items()}

    def row(self, policy: str | float, estimator: str = estimators.DEFAULT) -> dict[str, Any]:
        """Values are engaged weeks per 100 calls. KL is that of all the replayed weeks together."""
        chances, target = self.chances[policy].astype(float), self.standard.target
        found = asdict(estimators.estimate(self.data, chances, estimator))
        calls = np.bincount(self.groups[self.data.mothers], chances, len(target))
        return {
            **{name: found[name] and 100 * found[name] for name in ("value", "low", "high")},
            "ess": found["ess"],
            "model_value": 100 * chances @ self.data.effect / (chances.sum() or 1),
            "kl": kl(target, calls) if chances.any() else None,
            "note": found["note"],
        }


def evaluate(settings: Settings, week: date) -> str:
    inputs, people = stages.read(settings, week, week)
    cohort = extraction.cohort(inputs, people, week, live=False)
    sample = cohort.rng(settings.seed, "sample").random(len(cohort.state)) < MOTHERS / cohort.enrolled.sum()
    with one_thread():
        replay = Replay(settings, cohort, people.history.every_draw(sample), sample)
    kinds = np.unique(np.where(replay.data.stored[replay.data.acted], "stored", "estimated"))
    chances = " and ".join(kinds) or "none"
    policies = [
        {"policy": policy, "estimator": estimator, **replay.row(policy, estimator), "chances": chances}
        for policy in TITLES
        for estimator in estimators.ESTIMATORS
    ]
    tradeoff = []
    for weight in WEIGHTS:
        losses, sizes = zip(*replay.losses[weight], strict=True)
        row, loss = replay.row(weight), float(np.average(losses, weights=sizes))
        tradeoff.append({"fairness": weight, "value": row["value"], "predictive_loss": loss, "kl": row["kl"]} | row)
    report = page(
        "evaluation.html", week=week, weeks=len(replay.weeks), horizon=replay.horizon, chances=chances, titles=TITLES,
        policies=policies, tradeoff=tradeoff, threshold=settings.kl_threshold, estimator=estimators.DEFAULT,
        ticks=[(k, f"{weight:g}") for k, weight in enumerate(WEIGHTS)][::2],
    )  # fmt: skip
    folder = Week.at(settings, EVALUATION, week).folder
    for name, rows in {"policies.csv": policies, "tradeoff.csv": tradeoff}.items():
        folder.write(name, pd.DataFrame(rows).to_csv(index=False).encode())
    folder.write("report.html", report)
    index.refresh(settings)
    return f"Report: {folder}/report.html"
