"""Decision-focused training: it raises the policy's estimated value, by gradients through the index and top-k."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from scheduler.core.allocate.search import least_weight
from scheduler.core.allocate.topk import fair_soft_topk
from scheduler.core.model.effect import Effect
from scheduler.core.model.gains import Gains
from scheduler.core.model.listening import View
from scheduler.core.model.past_calls import Calls
from scheduler.core.offpolicy.decisions import Decisions
from scheduler.records.arrays import Array, Flags, Floats, Integers
from scheduler.records.findings import Tuning

# The temperature, as a share of the listed mothers' mean index. A sharper policy would learn from too few logged calls.
TUNING_SOFTNESS = 0.25
RADIUS = 1.5  # posterior standard deviations that the weights may move
STEPS = 4
MOST_SHARE = 0.5  # the largest share of the rows that the policy may call
LADDER = 4.0 ** np.arange(5)  # the fairness weights that are tried, in temperatures
VALUE_MARGIN = 0.05  # the loss in engaged weeks per call that a tuning may have on the validation set
LIKELIHOOD_MARGIN = 0.002  # the same for the log-likelihood, in nats per call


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
        """Return each row's share of the calls, under the fair soft top-k of `scores`."""
        budget = self.share * float(self.mass.sum())
        soft = fair_soft_topk(
            scores.double(),
            self.groups,
            budget,
            target=self.target,
            temperature=self.temperature,
            fairness=self.fairness,
            mass=self.mass,
            tolerance=1e-6,
        )
        return soft.probabilities * self.mass / budget

    def __call__(self, scores: Tensor) -> Tensor:
        return self.policy(scores) @ self.gains

    def take(self, rows: Array) -> "Objective":
        """Return the objective for the flagged rows only."""
        return replace(self, gains=self.gains[rows], mass=self.mass[rows], groups=self.groups[rows])

    def with_least_fairness(self, threshold: float, scores: Tensor) -> "Objective":
        """Return the objective with the least fairness weight in LADDER at which the policy meets a KL `threshold`."""

        def meets(fairness: float) -> bool:
            shares = torch.bincount(self.groups, replace(self, fairness=fairness).policy(scores), len(self.target))
            return bool(torch.xlogy(self.target, self.target / shares.clamp(min=1e-12)).sum() <= threshold)

        return replace(self, fairness=least_weight(meets, self.temperature * LADDER))


def objective(data: Decisions, scores: Floats, groups: Integers, target: Floats, share: float) -> Objective:
    """Return the objective for these past decisions, with a temperature that suits `scores` and no fairness term.

    `groups[row]` is each row's audit group, `target[group]` is the group's fair share of the calls, and `share` is the
    share of the rows that the policy calls.
    """
    order = np.argsort(-scores)
    top = order[: 1 + np.searchsorted(np.cumsum(data.mass[order]), share * data.mass.sum())]
    temperature = TUNING_SOFTNESS * float(np.average(np.abs(scores[top]), weights=data.mass[top])) + 1e-6
    return Objective(
        gains=torch.from_numpy(data.gains),
        mass=torch.from_numpy(data.mass),
        groups=torch.from_numpy(groups.astype(np.int64)),
        target=torch.from_numpy(target),
        share=min(share, MOST_SHARE),
        temperature=temperature,
        fairness=0.0,
    )


def ascend(value: Callable[[Tensor], Tensor], start: Tensor, precision: Tensor, radius: float, steps: int) -> Tensor:
    """Return weights that raise `value`, found by Frank-Wolfe steps from `start`.

    The steps stay inside the ellipsoid (w - start)·precision·(w - start) ≤ radius², where the likelihood is about as
    good as at `start`.
    """
    weights = start
    for step in range(steps):
        point = weights.clone().requires_grad_()
        (gradient,) = torch.autograd.grad(value(point), point)
        direction = torch.linalg.solve(precision, gradient)
        edge = start + radius * direction / (gradient @ direction + 1e-30).sqrt()
        weights = torch.lerp(weights, edge, 2 / (step + 2))
    return weights


def tune(effect: Effect, by_response: Tensor, x: Tensor, goal: Objective) -> Effect:
    """Return the effect with its response weights moved so as to raise `goal`.

    For each of the goal's rows, `by_response` has the gain from each kind of response, and `x` has the columns that the
    effect reads.
    """

    def value(weights: Tensor) -> Tensor:
        moved = effect.with_response_weights(weights)
        return goal(moved.mean(by_response, moved.scores(x)))

    return effect.with_response_weights(ascend(value, effect.weights.response_weights, effect.precision, RADIUS, STEPS))


def verdict(
    before: Effect, after: Effect, view: View, goal: Objective, rows: Flags, calls: Calls, in_validation: Flags
) -> Tuning:
    """Compare the effect `before` and `after` tuning on the validation set, and say whether to keep the tuning.

    `in_validation[mother]` flags the validation set, and `rows` flags its decisions among those of `view` and `goal`.
    """
    weight = torch.where(torch.from_numpy(in_validation[calls.mothers]), calls.weight, 0)

    def value(effect: Effect) -> float:
        return goal.take(rows)(torch.from_numpy(Gains(effect)(view)[rows])).item()

    def likelihood(effect: Effect) -> float:
        return (effect.log_likelihood(calls, effect.scores(calls.x)) @ weight / (weight.sum() + 1e-9)).item()

    value_change = value(after) - value(before)
    likelihood_change = likelihood(after) - likelihood(before)
    return Tuning(
        value_change=value_change,
        likelihood_change=likelihood_change,
        kept=value_change >= -VALUE_MARGIN and likelihood_change >= -LIKELIHOOD_MARGIN,
    )
