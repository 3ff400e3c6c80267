"""The policies that an evaluation compares, learnt from some mothers and applied to any."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from scheduler.config import Settings
from scheduler.core import tuning
from scheduler.core.allocate.search import least_weight
from scheduler.core.allocate.soft import list_temperature
from scheduler.core.allocate.topk import fair_soft_topk
from scheduler.core.model.gains import Gains
from scheduler.core.model.listening import View
from scheduler.core.offpolicy import baselines
from scheduler.fairness.audit import kl
from scheduler.forecast.learning import Learnt, goal_for, income_groups, learn
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Cohort, Standard

Policy = str | float  # a name in TITLES, or a weight in WEIGHTS

WEIGHTS = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # the sweep of λ
LADDER = (0, *np.geomspace(0.01, 100, 17))  # the λ tried for the policy that keeps within the KL limit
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
        self.cohort = cohort
        self.standard = standard
        self.groups = income_groups(cohort, standard)
        learnt = learn(cohort, among, rng)
        self.listening = learnt.listening
        self.annotate = learnt.annotate
        untuned = Gains(learnt.effect)
        self.gains: dict[Policy, Gains] = dict.fromkeys(["two_stage", "fair_decision_focused", *WEIGHTS], untuned)
        if learnt.can_tune:
            self.gains |= self._tuned(learnt, untuned(learnt.view), settings.kl_threshold)

    def _tuned(self, learnt: Learnt, scores: Array, threshold: float) -> dict[Policy, Gains]:
        goal = goal_for(self.cohort, self.standard, learnt.decisions, scores)
        goals: dict[Policy, tuning.Objective] = {weight: replace(goal, fairness=weight) for weight in WEIGHTS}
        goals["fair_decision_focused"] = goal.within(threshold, torch.from_numpy(scores))
        rows = np.ones(len(scores), bool)
        return {name: Gains(tuning.tune(learnt.effect, learnt.view, aim, rows)) for name, aim in goals.items()}

    def _soft(self, scores: Array, groups: Array, budget: int, fairness: float) -> Array:
        soft = fair_soft_topk(
            torch.from_numpy(scores),
            torch.from_numpy(groups),
            budget,
            target=torch.from_numpy(self.standard.target),
            temperature=list_temperature(scores, budget),
            fairness=fairness,
            tolerance=1e-6,
        )
        return soft.probabilities.numpy()

    def _soft_within_limit(self, scores: Array, groups: Array, budget: int) -> Array:
        target = self.standard.target

        @cache
        def chances(weight: float) -> Array:
            return self._soft(scores, groups, budget, weight)

        def meets(weight: float) -> bool:
            gap = kl(target, np.bincount(groups, chances(weight), len(target)))
            return gap is not None and gap <= self.standard.threshold

        return chances(least_weight(meets, LADDER))

    def chances(self, mothers: Array, weeks_back: int, view: View, budget: int) -> dict[Policy, Array]:
        """Each policy's chance of calling each of these eligible mothers."""
        groups = self.groups[mothers]
        scores = {name: gains(view) for name, gains in self.gains.items()}
        # Her turn comes when nobody has waited longer, since her last call or since she joined.
        since_call = bits.weeks_since(self.cohort.log.rewind(mothers, weeks_back).called)
        waited = np.minimum(since_call, self.cohort.tenure[mothers] - weeks_back)
        return {
            "no_calls": np.zeros(len(mothers)),
            "random": np.full(len(mothers), budget / len(mothers)),
            "round_robin": baselines.top(waited, budget),
            "two_stage": baselines.top(scores["two_stage"], budget),
            "decision_focused": baselines.top(scores[0.0], budget),
            "fair_decision_focused": baselines.top(scores["fair_decision_focused"], budget),
            "fa_ir": baselines.fa_ir(scores["two_stage"], groups, self.standard.target, budget),
            "fair_soft_topk": self._soft_within_limit(scores["fair_decision_focused"], groups, budget),
            **{weight: self._soft(scores[weight], groups, budget, weight) for weight in WEIGHTS},
        }
