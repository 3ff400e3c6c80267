"""Decision-focused training: through the index and the fair soft top-k, up an off-policy estimate of value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scheduler.core.allocate.topk import fair_soft_topk
from scheduler.core.model.effect import Calls, Effect
from scheduler.core.model.fitting import Gains, View
from scheduler.core.offpolicy.estimators import Decisions
from scheduler.records.bits import Array

SOFTNESS = 0.25  # of the listed mothers' mean index. A sharper policy would learn from too few logged calls
RADIUS = 1.5  # posterior standard deviations that the weights may move
STEPS = 4
VALUE_MARGIN = 0.05  # engaged weeks a call
LIKELIHOOD_MARGIN = 0.002  # nats a call


@dataclass(frozen=True)
class Objective:
    """The doubly robust value of the soft policy that calls `share` of these rows."""

    gains: Tensor
    mass: Tensor
    groups: Tensor
    target: Tensor
    share: float
    temperature: float
    fairness: float

    def policy(self, scores: Tensor) -> Tensor:
        """Each row's share of the calls."""
        budget = self.share * float(self.mass.sum())
        settings: dict[str, Any] = {"target": self.target, "temperature": self.temperature, "fairness": self.fairness}
        soft = fair_soft_topk(scores.double(), self.groups, budget, mass=self.mass, tolerance=1e-6, **settings)
        return soft.probabilities * self.mass / budget

    def __call__(self, scores: Tensor) -> Tensor:
        return self.policy(scores) @ self.gains

    def take(self, rows: Array) -> "Objective":
        return replace(self, gains=self.gains[rows], mass=self.mass[rows], groups=self.groups[rows])

    def within(self, threshold: float, scores: Tensor) -> "Objective":
        """With the least weight, to a factor of four, at which the policy meets a KL threshold."""
        for fairness in self.temperature * 4.0 ** np.arange(5):
            found = replace(self, fairness=float(fairness))
            shares = torch.bincount(self.groups, found.policy(scores), len(self.target))
            if torch.xlogy(self.target, self.target / shares.clamp(min=1e-12)).sum() <= threshold:
                break
        return found


def objective(data: Decisions, scores: Array, groups: Array, target: Array, share: float) -> Objective:
    order = np.argsort(-scores)
    top = order[: 1 + np.searchsorted(np.cumsum(data.mass[order]), share * data.mass.sum())]
    temperature = SOFTNESS * float(np.average(np.abs(scores[top]), weights=data.mass[top])) + 1e-6
    gains, mass, codes, shares = map(torch.from_numpy, (data.gains, data.mass, groups.astype(np.int64), target))
    return Objective(gains, mass, codes, shares, min(share, 0.5), temperature, 0.0)


def ascend(value: Callable[[Tensor], Tensor], start: Tensor, precision: Tensor, radius: float, steps: int) -> Tensor:
    """Frank-Wolfe steps inside the ellipsoid of weights that the likelihood finds about as good as `start`."""
    weights = start
    for step in range(steps):
        (gradient,) = torch.autograd.grad(value(point := weights.clone().requires_grad_()), point)
        direction = torch.linalg.solve(precision, gradient)
        edge = start + radius * direction / (gradient @ direction + 1e-30).sqrt()
        weights = torch.lerp(weights, edge, 2 / (step + 2))
    return weights


def _with(effect: Effect, weights: Tensor) -> Effect:
    return replace(effect, weights=effect.weights | {"response_weights": weights})


def tune(effect: Effect, view: View, goal: Objective, rows: Array) -> Effect:
    """Moves the weights that say who responds to a call, judging by these rows alone."""
    parts, x, goal = Gains(effect).parts(view)[rows], view.x[rows], goal.take(rows)

    def value(weights: Tensor) -> Tensor:
        moved = _with(effect, weights)
        return goal(moved.mean(parts, moved.scores(x)))

    return _with(effect, ascend(value, effect.weights["response_weights"], effect.precision, RADIUS, STEPS))


def verdict(
    before: Effect, after: Effect, view: View, goal: Objective, rows: Array, calls: Calls, held: Array
) -> dict[str, Any]:
    """How held-out mothers judge a tuning: `rows` are their decisions, and `held` marks them."""
    weight = calls.weight * torch.from_numpy(held[calls.mothers])
    value, fit = (
        [goal.take(rows)(torch.from_numpy(Gains(effect)(view)[rows])).item() for effect in (before, after)],
        [(e.log_likelihood(calls, e.scores(calls.x)) @ weight / (weight.sum() + 1e-9)).item() for e in (before, after)],
    )
    changes = {"value_change": value[1] - value[0], "likelihood_change": fit[1] - fit[0]}
    return changes | {
        "kept": changes["value_change"] >= -VALUE_MARGIN and changes["likelihood_change"] >= -LIKELIHOOD_MARGIN
    }
