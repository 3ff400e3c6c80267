"""What a service call does, learnt from the weeks after each one.

A call reaches her with a chance that depends on her columns and her habit. If it does, she responds not at
all, moderately or strongly, with chances that depend on her columns. The response shifts her logits for
several weeks, by a profile that all mothers share. Habit, response and any unrecorded outcome are summed out.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from scheduler.core.model.features import ANSWERS
from scheduler.core.model.habits import Habits, log_chances
from scheduler.core.regression import shrinkage
from scheduler.core.whittle import whittle_index
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Log

DISCOUNT = 0.96  # mMitra's 0.99 a week, and 0.97 because habits and phone numbers do not last
HALF_LIFE = 80  # weeks, of a past call's weight
LAGS = 8
LONGEST = 80  # weeks left, past which the index no longer grows
PRIOR_PROFILE = (0.8, 0.2, 0.1, 0.0, 0.0, 0.0, 0.0, 0.0)  # logits that a call which reaches her adds, week by week
_STRENGTHS = torch.tensor([0.0, 1.0, 2.0])
_BLOCK = 64
# Roughly what one call says about a weight. It only scales the optimiser's steps.
_INFORMATION = {"by_habit": 0.002, "by_logit": 0.1, "response_weights": 0.01, "answer_weights": 0.08}
_INFORMATION |= {"answers": 0.2, "answers_by_logit": 0.2, "answers_by_habit": 0.005}


def _prior(habits: int, width: int) -> dict[str, tuple[Array, Array]]:
    """Means and standard deviations."""

    def normal(mean: object, deviation: object, size: int | tuple[int, int] = 1) -> tuple[Array, Array]:
        return np.zeros(size) + np.array(mean), np.zeros(size) + np.array(deviation)

    return {
        "profile": normal(PRIOR_PROFILE, (0.6, 0.5, 0.35, 0.25, 0.2, 0.15, 0.1, 0.1), LAGS),
        "by_state": normal(-0.2, 0.4),  # these three scale the shift, on a log scale
        "by_logit": normal(0, 0.12),
        "by_habit": normal(0, 0.1, (habits, 2)),
        "unanswered": normal(0, 0.1),  # the share of the shift that a missed call has
        "responds": normal(0, 0.7),
        "answers": normal(0.3, 1.5),
        "answers_by_logit": normal(0.1, 0.2),
        "answers_by_habit": normal([0] * (habits - 1) + [-2], [0.45] * (habits - 1) + [1.5], habits),
        "response_weights": normal(0, 1e-3, width),
        "answer_weights": normal(np.append(np.zeros(width), ANSWERS)[-width:], 1e-3, width),
    }


@dataclass(frozen=True)
class Calls:
    """Past calls in blocks that share a week, so that a block's likelihood is one product of matrices."""

    mothers: Array
    x: Tensor  # [call, column]
    habits: Tensor  # [call, habit]: chances, from before the call
    steps: Tensor  # [block, call, LAGS · 4]: the transition seen in each week from the call on
    shocks: Tensor  # [week, LAGS]
    weeks: Tensor  # [block]
    possible: Tensor  # [call, 2]: 1 if she may have been missed; if she may have been reached
    weight: Tensor  # [call]: 0 for padding

    @classmethod
    def gather(cls, log: Log, mothers: Array, ago: Array, x: Tensor, habits: Tensor, shocks: Tensor) -> Self:
        weeks, sizes = np.unique(ago, return_counts=True)
        padded = -(-sizes // _BLOCK) * _BLOCK
        place = np.arange(padded.sum()) - np.repeat(np.cumsum(padded) - padded, padded)
        real = place < np.repeat(sizes, padded)
        rows = np.argsort(ago, kind="stable")[np.repeat(np.cumsum(sizes) - sizes, padded) + place * real]
        own, ago = log.rewind(mothers[rows], 0), ago[rows]
        # A later call ends the weeks that speak of this one.
        later = bits.lasting((own.called | own.awaited) & bits.recent(ago), LAGS)
        week = ago[:, None] - np.arange(LAGS)
        seen = bits.at((own.observed & ~later)[:, None], week.clip(0)) & (week >= 0)
        after = bits.at(own.engaged[:, None], week.clip(0))
        before = np.column_stack([log.rewind(mothers[rows], ago + 1).state, after[:, :-1]])
        seen[:, 1:] &= bits.at(own.observed[:, None], week[:, :-1].clip(0))
        steps = ((2 * before + after)[..., None] == np.arange(4)) & seen[..., None]
        return cls(
            mothers=mothers[rows],
            x=x[rows],
            habits=habits[rows],
            steps=torch.from_numpy(steps).float().view(-1, _BLOCK, LAGS * 4),
            shocks=shocks[torch.from_numpy((weeks[:, None] - np.arange(LAGS)).clip(0))],
            weeks=torch.from_numpy(np.repeat(np.arange(len(weeks)), padded // _BLOCK)),
            possible=torch.from_numpy(~np.column_stack([bits.at(own.reached, ago), bits.at(own.missed, ago)])).float(),
            weight=torch.from_numpy(real * 0.5 ** (ago / HALF_LIFE)).float(),
        )


@dataclass(frozen=True)
class Effect:
    logits: Tensor  # [habit, state], with no call
    weights: dict[str, Tensor]
    precision: Tensor  # of the response weights: how firmly the fit holds them

    def shifts(self) -> Tensor:
        """[lag, habit, kind, state]. The kinds are a missed call, then each strength of response."""
        w = self.weights
        scale = (w["by_state"] * torch.arange(2) + w["by_logit"] * self.logits.clamp(-3, 3) + w["by_habit"]).exp()
        return w["profile"][:, None, None, None] * scale[:, None] * torch.cat([w["unanswered"], _STRENGTHS])[:, None]

    def scores(self, x: Tensor) -> Tensor:
        """[row, 2]: the parts of the logits of responding and of answering that her columns give."""
        return x @ torch.stack([self.weights["response_weights"], self.weights["answer_weights"]], 1)

    def chances(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Of each strength [row, strength], and of answering [row, habit]."""
        w = self.weights
        q = (scores[:, :1] + w["responds"]).sigmoid()
        by_habit = w["answers"] + w["answers_by_logit"] * self.logits.mean(1).clamp(-3, 3) + w["answers_by_habit"]
        return torch.cat([(1 - q) ** 2, 2 * q * (1 - q), q**2], 1), (scores[:, 1:] + by_habit).sigmoid()

    def log_likelihood(self, calls: Calls, scores: Tensor) -> Tensor:
        logits = self.logits[:, None] + self.shifts() + calls.shocks[:, :, None, None, None]
        table = log_chances(logits).permute(0, 1, 4, 3, 2).reshape(len(logits), LAGS * 4, -1)
        paths = torch.bmm(calls.steps, table[calls.weeks]).exp().view(len(scores), 1 + len(_STRENGTHS), -1)
        strengths, answers = self.chances(scores)
        reached = (paths[:, 1:] * strengths[..., None]).sum(1) * answers * calls.possible[:, 1:]
        missed = paths[:, 0] * (1 - answers) * calls.possible[:, :1]
        return (((reached + missed) * calls.habits).sum(1) + 1e-30).log()

    def lifts(self) -> Tensor:
        """[lag, her state now, habit, kind]: the chance of engaging that the call adds directly in that week."""
        plain, engaged = self.logits.sigmoid()[:, None], torch.arange(2.0)[:, None, None]
        found = []
        for boosted in (self.logits[:, None] + self.shifts()).sigmoid():
            lift = boosted - plain
            found.append(torch.lerp(lift[..., 0], lift[..., 1], engaged))
            engaged = torch.lerp(boosted[..., 0], boosted[..., 1], engaged)
        return torch.stack(found)

    def indices(self, discount: float = DISCOUNT) -> Tensor:
        """[weeks left, state, habit, kind]: Whittle indices of each week's lift, summed."""
        plain, lifts = self.logits.sigmoid()[:, None, :, None], self.lifts()
        engage = plain + lifts[..., None, None] * torch.tensor([[0.0, 1.0]] * 2)
        lags = torch.arange(LAGS).view(-1, 1, 1, 1)
        left = torch.arange(LONGEST + 1).view(-1, 1, 1, 1, 1) - lags
        return (discount**lags * whittle_index(engage, discount, left)[..., 0]).sum(1)

    def parts(self, table: Tensor, habits: Tensor, scores: Tensor) -> Tensor:
        """[row, strength]: the mean of table[row, habit, kind] over habit and answering, for each strength."""
        answers = self.chances(scores)[1]
        missed = (habits * (1 - answers) * table[..., 0]).sum(1, keepdim=True)
        return missed + ((habits * answers)[..., None] * table[..., 1:]).sum(1)

    def mean(self, parts: Tensor, scores: Tensor) -> Tensor:
        return (parts * self.chances(scores)[0]).sum(1)


def fit(habits: Habits, calls: Calls | None, blocks: Array) -> Effect:
    """The most probable effect. With no calls, that is the prior."""
    prior = _prior(len(habits.logits), len(blocks))
    weights = {name: torch.tensor(mean, dtype=torch.float32) for name, (mean, _) in prior.items()}
    effect = Effect(habits.logits, weights, torch.eye(len(blocks)))
    if calls is None:
        return effect
    effect = _maximise(effect, calls, prior, 8)
    for iterations in (8, 12):
        # The outer product of the slopes stands in for the curvature in each linear part.
        scores = effect.scores(calls.x).requires_grad_()
        (slopes,) = torch.autograd.grad(effect.log_likelihood(calls, scores).sum(), scores)
        weights, precisions = dict(effect.weights), []
        for name, slope in zip(("response_weights", "answer_weights"), slopes.T, strict=True):
            curvature = calls.weight * slope**2
            x = calls.x - curvature @ calls.x / (curvature.sum() + 1e-9)  # the intercept is free
            hessian = ((x.T * curvature) @ x).double().numpy()
            pull = (x.T @ (calls.weight * slope)).numpy() + hessian @ (weights[name].numpy() - prior[name][0])
            found, variances = shrinkage(hessian, pull, blocks, typical=0.02)
            weights[name], prior[name] = (
                torch.from_numpy(prior[name][0] + found).float(),
                (prior[name][0], variances**0.5),
            )
            precisions.append(torch.from_numpy(hessian + np.diag(1 / variances)).float())
        effect = _maximise(Effect(effect.logits, weights, precisions[0]), calls, prior, iterations)
    return effect


def _maximise(start: Effect, calls: Calls, prior: dict[str, tuple[Array, Array]], iterations: int) -> Effect:
    mean, deviation = (torch.from_numpy(np.concatenate([p[k].ravel() for p in prior.values()])).float() for k in (0, 1))
    # Steps are measured in rough posterior deviations, which L-BFGS would be slow to learn.
    informed = [np.full(p[0].size, _INFORMATION.get(name, 0.03)) for name, p in prior.items()]
    unit = (deviation**-2 + calls.weight.sum() * torch.from_numpy(np.concatenate(informed)).float()) ** -0.5
    origin = torch.cat([start.weights[name].flatten() for name in prior])

    def at(vector: Tensor) -> Effect:
        parts = zip(prior.items(), vector.split([p[0].size for p in prior.values()]), strict=True)
        return replace(start, weights={name: part.view(p[0].shape) for (name, p), part in parts})

    def loss(point: Array) -> tuple[float, Array]:
        step = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        vector = origin + unit * step
        effect = at(vector)
        fitted = (effect.log_likelihood(calls, effect.scores(calls.x)) * calls.weight).sum(dtype=torch.float64)
        total = ((vector - mean) / deviation).square().sum() / 2 - fitted
        return total.item(), torch.autograd.grad(total, step)[0].double().numpy()

    options = {"maxiter": iterations, "maxfun": 2 * iterations, "gtol": 0.2, "ftol": 0, "maxcor": 20}
    best = minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B", options=options).x
    return at(origin + unit * torch.from_numpy(best).float())
