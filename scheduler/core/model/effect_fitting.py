"""Fits the effect of a call: its most probable weights, and how much to shrink the weights of each column."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from scheduler.core.model import effect_weights
from scheduler.core.model.effect import Effect, Scores
from scheduler.core.model.effect_weights import Normal, Weights
from scheduler.core.model.features import EffectColumns
from scheduler.core.model.past_calls import Calls
from scheduler.core.regression import shrinkage
from scheduler.records.arrays import Floats, Integers

FIRST_ITERATIONS = 8  # of L-BFGS, with the columns' weights fixed at their prior means
LATER_ITERATIONS = (8, 12)  # after each round of shrinkage
CALLS_A_PART = 12_000  # larger samples are split into parts, one for each thread
MOST_PARTS = 4
TYPICAL_VARIANCE = 0.08  # of a column's weight


def before_any_call(chains: Tensor, columns: EffectColumns) -> Effect:
    """Return the effect at its prior means. `chains[habit, state]` are the logits of engaging with no call."""
    means = (torch.tensor(normal.mean, dtype=torch.float32) for normal in effect_weights.prior(len(chains), columns))
    return Effect(chains=chains, weights=Weights(*means), precision=torch.eye(len(columns.blocks)))


def _initial_effect(chains: Tensor, calls: Calls, columns: EffectColumns) -> Effect:
    """Return the effect at its prior means, but with the odds of answering that the known outcomes show.

    Those odds can be far from the prior, for example if every call reached the mother.
    """
    effect = before_any_call(chains, columns)
    reached = calls.weight @ (1 - calls.maybe_missed)
    missed = calls.weight @ (1 - calls.maybe_reached)
    answers = effect.weights.answers + ((reached + 1) / (missed + 1)).log()
    return replace(effect, weights=effect.weights._replace(answers=answers))


def fit(chains: Tensor, calls: Calls, columns: EffectColumns) -> Effect:
    """Return the most probable effect, given past calls. `chains[habit, state]` are the logits with no call."""
    prior = effect_weights.prior(len(chains), columns)
    effect = _maximise(_initial_effect(chains, calls, columns), calls, prior, FIRST_ITERATIONS)
    for iterations in LATER_ITERATIONS:
        slopes = _slopes(effect, calls)
        weights = effect.weights
        response = _shrink(weights.response_weights, prior.response_weights, slopes.responding, calls, columns.blocks)
        answer = _shrink(weights.answer_weights, prior.answer_weights, slopes.answering, calls, columns.blocks)
        prior = prior._replace(response_weights=response.prior, answer_weights=answer.prior)
        weights = weights._replace(response_weights=response.weights, answer_weights=answer.weights)
        effect = _maximise(replace(effect, weights=weights, precision=response.precision), calls, prior, iterations)
    return effect


def _slopes(effect: Effect, calls: Calls) -> Scores:
    """Return the derivatives of each call's log-likelihood with respect to its two scores."""
    both = torch.cat(effect.scores(calls.x), 1).requires_grad_()
    (slopes,) = torch.autograd.grad(effect.log_likelihood(calls, Scores(*both.split(1, dim=1))).sum(), both)
    return Scores(*slopes.split(1, dim=1))


@dataclass(frozen=True)
class _Shrunk:
    weights: Tensor
    prior: Normal
    precision: Tensor


def _shrink(weights: Tensor, prior: Normal, slope: Tensor, calls: Calls, blocks: Integers) -> _Shrunk:
    """Refit the weights of one score, and their prior variances.

    The outer product of the slopes approximates the curvature. Columns in one of the `blocks` share a variance.
    """
    slope = slope.squeeze(1)
    # Where every call reached her, or moved her, the slopes are tiny and of one sign. Their squares would then allow a
    # step of any size, but a logistic's curvature there is the slope itself.
    one_sided = (calls.weight @ slope / (calls.weight @ slope.abs() + 1e-30)) ** 2
    curvature = calls.weight * (slope**2 + one_sided * slope.abs())
    x = calls.x - curvature @ calls.x / (curvature.sum() + 1e-9)  # the intercept is free
    hessian = ((x.T * curvature) @ x).double().numpy()
    pull = (x.T @ (calls.weight * slope)).numpy() + hessian @ (weights.numpy() - prior.mean)
    change, variances = shrinkage(hessian, pull, blocks, typical=TYPICAL_VARIANCE)
    return _Shrunk(
        weights=torch.from_numpy(prior.mean + change).float(),
        prior=replace(prior, deviation=variances**0.5),
        precision=torch.from_numpy(hessian + np.diag(1 / variances)).float(),
    )


def _maximise(start: Effect, calls: Calls, prior: Weights[Normal], iterations: int) -> Effect:
    """Return the effect after some iterations of L-BFGS from `start`, which minimise

    Σ ((weight - mean) / deviation)² / 2 - Σ the calls' weighted log-likelihoods
    """

    def per_weight(values: Iterable[Floats | float]) -> Tensor:
        pairs = zip(values, start.weights, strict=True)
        return parameters_to_vector(torch.tensor(np.full(like.shape, value)) for value, like in pairs).float()

    mean = per_weight(normal.mean for normal in prior)
    deviation = per_weight(normal.deviation for normal in prior)
    information = per_weight(normal.information for normal in prior)
    # Steps are measured in rough posterior deviations, which L-BFGS would be slow to learn.
    unit = (deviation**-2 + calls.weight.sum() * information) ** -0.5
    origin = parameters_to_vector(start.weights)

    def effect_at(vector: Tensor) -> Effect:
        # Not torch's vector_to_parameters, through which no gradient passes.
        parts = vector.split([like.numel() for like in start.weights])
        shaped = (part.view_as(like) for part, like in zip(parts, start.weights, strict=True))
        return replace(start, weights=Weights(*shaped))

    def misfit(point: Floats, part_of_calls: Calls) -> Tensor:
        """Return one vector: these calls' part of the loss, followed by its gradient."""
        step = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        effect = effect_at(origin + unit * step)
        log_likelihood = effect.log_likelihood(part_of_calls, effect.scores(part_of_calls.x))
        total = -(log_likelihood * part_of_calls.weight).sum(dtype=torch.float64)
        (gradient,) = torch.autograd.grad(total, step)
        return torch.cat([total.detach()[None], gradient])

    def loss(point: Floats) -> tuple[float, Floats]:
        of_calls = torch.stack(list(pool.map(partial(misfit, point), parts))).sum(0)
        z_scores = (origin + unit * torch.from_numpy(point) - mean) / deviation
        return float(of_calls[0] + z_scores.square().sum() / 2), (of_calls[1:] + z_scores * unit / deviation).numpy()

    # The parts do not depend on the machine, so neither does the rounding.
    count = min(MOST_PARTS, 1 + len(calls.x) // CALLS_A_PART)
    parts = [calls.part(number, count) for number in range(count)]
    options = {"maxiter": iterations, "maxfun": 2 * iterations, "gtol": 0.2, "ftol": 0, "maxcor": 20}
    with ThreadPoolExecutor(count, initializer=torch.set_flush_denormal, initargs=(True,)) as pool:
        best = minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B", options=options).x
    return effect_at(origin + unit * torch.from_numpy(best).float())
