"""The policies that an evaluation compares, learnt from some mothers and applied to any."""

from dataclasses import replace

import numpy as np
import torch

from scheduler.config import Settings
from scheduler.core import tuning
from scheduler.core.allocate.policy import SOFTNESS, top_mean
from scheduler.core.allocate.topk import fair_soft_topk
from scheduler.core.model import fitting
from scheduler.core.model.features import Features
from scheduler.core.model.fitting import Gains, View
from scheduler.core.offpolicy import baselines, decisions
from scheduler.fairness.audit import kl
from scheduler.forecast.prediction import DECISIONS, TUNING_CALLS, goal_for
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Cohort, Standard

WEIGHTS = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
TITLES = {
    "no_calls": "No calls",
    "random": "Random",
    "round_robin": "Round robin",
    "two_stage": "Whittle top-k, two-stage",
    "decision_focused": "Whittle top-k, decision-focused",
    "fair_decision_focused": "Whittle top-k, fair decision-focused",
    "fa_ir": "FA*IR re-ranking of two-stage",
    "fair_soft_topk": "Fair soft top-k within the KL limit",
}


class Policies:
    """Named as in TITLES, and by their weight in the sweep."""

    def __init__(
        self, settings: Settings, cohort: Cohort, standard: Standard, among: Array, rng: np.random.Generator
    ) -> None:
        self.cohort, self.standard = cohort, standard
        self.groups = standard.of_label[cohort.roster.attributes["income_bracket"].codes]
        self.listening, _, _ = fitting.fit_listening(Features(cohort), among, rng)
        fitted, calls = fitting.fit_effect(self.listening, among, rng)
        draws = decisions.sample(cohort.log, cohort.draws, among, DECISIONS, rng)
        view = self.listening.view(draws.mothers, draws.ago + 1)
        self.annotate = decisions.Annotator(self.listening, fitted, draws, view)
        self.gains: dict[str | float, Gains] = dict.fromkeys(
            ["two_stage", "fair_decision_focused", *WEIGHTS], Gains(fitted)
        )
        if calls and draws.listed.sum() >= TUNING_CALLS:
            scores = self.gains["two_stage"](view)
            goal = goal_for(cohort, standard, self.annotate(draws, view), scores)
            goals: dict[str | float, tuning.Objective] = {weight: replace(goal, fairness=weight) for weight in WEIGHTS}
            goals["fair_decision_focused"] = goal.within(settings.kl_threshold, torch.from_numpy(scores))
            rows = np.ones(len(scores), bool)
            self.gains |= {name: Gains(tuning.tune(fitted, view, aim, rows)) for name, aim in goals.items()}

    def _soft(self, scores: Array, groups: Array, budget: int, fairness: float) -> Array:
        return fair_soft_topk(
            torch.from_numpy(scores), torch.from_numpy(groups), budget, target=torch.from_numpy(self.standard.target),
            temperature=SOFTNESS * top_mean(scores, budget), fairness=fairness, tolerance=1e-6,
        ).probabilities.numpy()  # fmt: skip

    def chances(self, mothers: Array, weeks_back: int, view: View, budget: int) -> dict[str | float, Array]:
        """Each policy's chance of calling each of these eligible mothers."""
        groups, target = self.groups[mothers], self.standard.target
        scores = {name: gains(view) for name, gains in self.gains.items()}
        # Her turn comes when nobody has waited longer, since her last call or since she joined.
        waited = np.minimum(
            bits.weeks_since(self.cohort.log.called[mothers] >> weeks_back), self.cohort.tenure[mothers] - weeks_back
        )
        for weight in (0, *np.geomspace(0.01, 100, 17)):
            fair = self._soft(scores["fair_decision_focused"], groups, budget, float(weight))
            gap = kl(target, np.bincount(groups, fair, len(target)))
            if gap is not None and gap <= self.standard.threshold:
                break
        return {
            "no_calls": np.zeros(len(mothers)),
            "random": np.full(len(mothers), budget / len(mothers)),
            "round_robin": baselines.top(waited, budget),
            "two_stage": baselines.top(scores["two_stage"], budget),
            "decision_focused": baselines.top(scores[0.0], budget),
            "fair_decision_focused": baselines.top(scores["fair_decision_focused"], budget),
            "fa_ir": baselines.fa_ir(scores["two_stage"], groups, target, budget),
            "fair_soft_topk": fair,
            **{weight: self._soft(scores[weight], groups, budget, weight) for weight in WEIGHTS},
        }
