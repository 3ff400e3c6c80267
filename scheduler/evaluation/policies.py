"""The policies that an evaluation compares, learnt from some mothers and applied to any."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from scheduler.config import Settings
from scheduler.core import tuning
from scheduler.core.allocate.search import least_weight
from scheduler.core.allocate.soft import LIST_SOFTNESS, NEGLIGIBLE
from scheduler.core.allocate.topk import fair_soft_topk
from scheduler.core.model.effect import Effect
from scheduler.core.model.gains import Gains
from scheduler.core.model.listening import View
from scheduler.core.offpolicy import baselines
from scheduler.evaluation.weekly_policy import WeeklyPolicy
from scheduler.fairness.audit import kl
from scheduler.forecast.learning import FittedParts, goal_for, income_groups, learn
from scheduler.records import bits
from scheduler.records.arrays import Array, Flags, Floats, Integers
from scheduler.records.week import Cohort, Draws, Standard

Policy = str | float  # a name in TITLES, or a weight in WEIGHTS

WEIGHTS = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # the sweep of λ
SHIPPED = "shipped"
LOGGED = "logged"
TITLES = {
    SHIPPED: "Faircall, as it is set up here",
    LOGGED: "The calls that were really made",
    "no_calls": "No calls",
    "random": "Random",
    "round_robin": "Round robin",
    "two_stage": "Whittle top-k, two-stage",
    "decision_focused": "Whittle top-k, decision-focused",
    "fair_decision_focused": "Whittle top-k, fair decision-focused",
    "fa_ir": "FA*IR re-ranking of two-stage",
    "fair_soft_topk": "Fair soft top-k within the KL limit",
}
_LADDER = (0, *np.geomspace(0.01, 100, 17))  # the λ tried for the policy that keeps within the KL limit
_WITHIN_REACH = 4  # a soft policy picks among this many times its calls, in each group


class PastWeeks:
    """Rows of some past weeks, each of which has a budget of its own."""

    def __init__(self, draws: Draws, groups: Integers, standard: Standard, call_rates: Floats) -> None:
        """Group the draws by week. `call_rates[ago]` is the share of the eligible who are called in that week."""
        self.mass = draws.mass
        self.groups = groups
        self.standard = standard
        weeks, self.week = np.unique(draws.ago, return_inverse=True)
        self.random = call_rates[draws.ago]
        self.calls = call_rates[weeks] * np.bincount(self.week, self.mass)  # [week]

    def top(self, scores: Array) -> Floats:
        """Return each row's chance if each week's calls go to its highest scores."""
        return baselines.top(scores, self.mass, self.week, self.calls)

    def fa_ir(self, scores: Floats) -> Floats:
        """Return each row's chance under FA*IR re-ranking within each week."""
        chances = np.zeros(len(scores))
        for week, calls in enumerate(self.calls):
            rows = self.week == week
            chances[rows] = baselines.fa_ir(
                scores[rows], self.mass[rows], self.groups[rows], self.standard.target, calls
            )
        return chances

    def above_cut(self, scores: Floats) -> Floats:
        """Return the scores less their week's cut-off.

        One top-k over all weeks then gives each week about its own number of calls.
        """
        cut = np.full(len(self.calls), np.inf)
        listed = self.top(scores) > 0
        np.minimum.at(cut, self.week[listed], scores[listed])
        return scores - cut[self.week]

    def soft(self, scores: Floats, weights: tuple[float, ...]) -> Floats:
        """Return each row's chance under the fair soft top-k.

        The fairness weight is the first of `weights` that meets the KL limit, or the last if none does.
        """
        target = self.standard.target
        budget = self.calls.sum()
        scale = float(np.average(np.abs(scores), weights=self.mass * self.top(scores)))
        margins = self.above_cut(scores)
        most_calls = _WITHIN_REACH * np.maximum(budget * target, np.bincount(self.groups, self.mass * (margins >= 0)))
        rows = baselines.top(margins, self.mass, self.groups, most_calls) > 0

        @cache
        def chances(weight: float) -> Floats:
            soft = fair_soft_topk(
                torch.from_numpy(margins[rows]),
                torch.from_numpy(self.groups[rows]),
                min(budget, self.mass[rows].sum()),
                target=torch.from_numpy(target),
                temperature=LIST_SOFTNESS * (scale if scale > NEGLIGIBLE else 1.0),
                fairness=weight,
                mass=torch.from_numpy(self.mass[rows]),
                tolerance=1e-6,
            )
            by_row = np.zeros(len(rows))
            by_row[rows] = soft.probabilities.numpy()
            return by_row

        def meets(weight: float) -> bool:
            gap = kl(target, np.bincount(self.groups, self.mass * chances(weight), len(target)))
            return gap is not None and gap <= self.standard.threshold

        return chances(least_weight(meets, weights))


class Policies:
    """The policies to compare, with models fitted on the mothers flagged in `among`.

    A policy is known by its name in TITLES, or by its fairness weight in WEIGHTS.
    """

    def __init__(
        self, settings: Settings, cohort: Cohort, standard: Standard, among: Flags, rng: np.random.Generator
    ) -> None:
        self.settings = settings
        self.cohort = cohort
        self.standard = standard
        fitted = learn(cohort, among, rng)
        self.listening = fitted.listening
        self.annotate = fitted.annotate
        self.untuned = Gains(fitted.effect)
        names: list[Policy] = ["two_stage", "fair_decision_focused", *WEIGHTS]
        self.effects = dict.fromkeys(names, fitted.effect) | (self._tuned(fitted) if fitted.can_tune else {})
        self.effects["decision_focused"] = self.effects[0.0]

    def _tuned(self, fitted: FittedParts) -> dict[Policy, Effect]:
        """Return the effect after tuning, for each policy that has its own objective."""
        scores = self.untuned(fitted.view)
        goal = goal_for(self.cohort, self.standard, fitted.decisions, scores)
        goals: dict[Policy, tuning.Objective] = {weight: replace(goal, fairness=weight) for weight in WEIGHTS}
        goals["fair_decision_focused"] = goal.with_least_fairness(self.standard.threshold, torch.from_numpy(scores))
        by_response = self.untuned.by_response(fitted.view)
        return {name: tuning.tune(fitted.effect, by_response, fitted.view.x, aim) for name, aim in goals.items()}

    def scores(self, view: View, untuned: Gains) -> dict[Policy, Floats]:
        """Return each policy's predicted gain for each row of the view.

        Tuning changes only the chance of each response, so the gain from each response is computed once, by `untuned`.
        """
        by_response = untuned.by_response(view)
        return {
            name: effect.mean(by_response, effect.scores(view.x)).double().numpy()
            for name, effect in self.effects.items()
        }

    def chances(self, draws: Draws, scores: dict[Policy, Floats], weekly: WeeklyPolicy) -> dict[Policy, Floats]:
        """Return each policy's chance of calling each row, for all policies except LOGGED."""
        cohort = self.cohort
        call_rates = np.minimum(1, self.settings.budget / np.maximum(1, bits.per_week(cohort.log.eligible)))
        weeks = PastWeeks(draws, income_groups(cohort, self.standard)[draws.mothers], self.standard, call_rates)
        # Round robin calls those who have waited longest, since their last call or since they joined.
        since_call = bits.weeks_since(cohort.log.called[draws.mothers] >> (draws.ago + 1))
        waited = np.minimum(since_call, cohort.tenure[draws.mothers] - draws.ago - 1)
        own_scores = weeks.above_cut(scores[self.settings.learner])
        return {
            SHIPPED: weekly.chances(draws.mothers, own_scores, draws.mass, weeks.calls.sum()),
            "no_calls": np.zeros(len(draws.ago)),
            "random": weeks.random,
            "round_robin": weeks.top(waited),
            "two_stage": weeks.top(scores["two_stage"]),
            "decision_focused": weeks.top(scores["decision_focused"]),
            "fair_decision_focused": weeks.top(scores["fair_decision_focused"]),
            "fa_ir": weeks.fa_ir(scores["two_stage"]),
            "fair_soft_topk": weeks.soft(scores["fair_decision_focused"], _LADDER),
            **{weight: weeks.soft(scores[weight], (weight,)) for weight in WEIGHTS},
        }
