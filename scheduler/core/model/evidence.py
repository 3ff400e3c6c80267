"""Sets the weeks after calls beside the weeks after no call, so that the habits' misfit is not read as an effect."""

import math
from dataclasses import replace

import torch
from scipy.special import expit
from torch import Tensor

from scheduler.core.model.effect import Effect
from scheduler.core.model.past_calls import LAGS, Calls
from scheduler.core.model.transitions import log_chances

MISFIT_DEVIATION = 0.2  # the prior on each correction, in logits
MISFIT_ROUNDS = 3
PRIOR_LOG_ODDS = 2.0  # that calls do something
LEAST_BELIEF = 0.01  # so that the index still ranks mothers, and the job goes on learning
MOST_ERROR = 0.5


def misfit(chains: Tensor, controls: Calls) -> Tensor:
    """[lag, habit, state]: the logits by which uncalled mothers depart from their habits, found by EM.

    It is 0 in the first week, for which the network's own logit serves.
    """
    found = torch.zeros(LAGS, *chains.shape)
    for _ in range(MISFIT_ROUNDS):
        logits = chains + found + controls.shocks[:, :, None, None]  # [week, lag, habit, state]
        table = log_chances(logits).transpose(2, 3).flatten(1, 2)[controls.weeks]
        prior = controls.habits.view(len(table), -1, len(chains))
        habits = (torch.bmm(controls.steps, table) + prior.clamp(min=1e-30).log()).softmax(2)
        counts = torch.bmm(controls.steps.transpose(1, 2), habits * controls.weight.view(len(table), -1, 1))
        # [block, lag, habit, state], for those who did not engage and for those who did
        silent, engaged = counts.view(len(table), LAGS, 2, 2, -1).transpose(2, 4).unbind(3)
        chance = logits[controls.weeks].sigmoid()
        slope = (engaged - (silent + engaged) * chance).sum(0)
        curvature = ((silent + engaged) * chance * (1 - chance)).sum(0)
        found[1:] = ((curvature * found + slope) / (curvature + MISFIT_DEVIATION**-2))[1:]
    return found


def _support(effect: Effect, rows: Calls) -> tuple[float, float, float]:
    """The weight of the rows, and the mean and variance of log P(their weeks | effect) / P(their weeks | none).

    Outcomes are hidden, since an uncalled mother has none, and who answers says nothing of what a call does.
    """
    rows = replace(rows, maybe_missed=torch.ones(1), maybe_reached=torch.ones(1))
    scores = effect.scores(rows.x)
    ratios = (effect.log_likelihood(rows, scores) - effect.without_shifts().log_likelihood(rows, scores)).double()
    shares = rows.weight.double() / rows.weight.sum()
    mean = shares @ ratios
    return float(rows.weight.sum()), float(mean), float(shares @ (ratios - mean).square())


def weighed(effect: Effect, calls: Calls, controls: Calls, complexity: float) -> Effect:
    """Adds the chance that the effect is real, and its error. `complexity` is what its freedom cost, in nats.

    A real effect is supported by called mothers and contradicted by the controls. Misfit is supported by both alike.
    """
    called, for_it, spread = _support(effect, calls)
    uncalled, against, control_spread = _support(effect, controls)
    contrast = for_it - against
    z = contrast / math.sqrt(spread / called + control_spread / uncalled + 1e-30)
    # For a small effect, both of these are the calls' log-likelihood ratio. Misfit inflates only the first.
    gain = min(called * for_it, z * abs(z) * (1 + called / uncalled) / 2)
    belief = float(expit(PRIOR_LOG_ODDS + gain - complexity))
    return replace(effect, belief=max(belief, LEAST_BELIEF), error=1 / max(z, 1 / MOST_ERROR))
