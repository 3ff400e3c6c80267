"""Off-policy estimates of a policy's value: the engaged weeks that one call on its list adds over a horizon.

Each row is one mother in one past week. Later weeks are taken to run as they did in the log.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from scheduler.records.bits import Array
from scheduler.records.columns import Columns

DEFAULT = "shrunk_doubly_robust"
MISFIT = 0.18  # as a share of the forecast
LEAST_CALLS = 10  # the effective sample size under which no number is given
RARE = 0.05  # an estimated chance under this part of the usual one means that staff never call such mothers
CERTAIN = 0.99
UNSUPPORTED = 0.1  # the share of a policy's calls that may lie outside the log's reach


@dataclass(frozen=True)
class Decisions(Columns):
    mothers: Array
    ago: Array
    acted: Array  # listed, where Faircall made the list; called, where staff did
    chance: Array  # of that action
    stored: Array  # False where the chance is estimated
    mass: Array  # the rows that this one stands for
    outcome: Array  # her engaged weeks over the horizon
    baseline: Array  # predicted with no call
    effect: Array  # predicted

    @property
    def propensity(self) -> Array:
        """The chance of what happened."""
        return np.where(self.acted, self.chance, 1 - self.chance).clip(1e-9)

    @property
    def gains(self) -> Array:
        """Each row's doubly robust gain: the predicted effect, corrected by her weighted residual."""
        residual = self.outcome - self.baseline - self.acted * self.effect
        return self.effect + np.where(self.acted, residual, -residual) / self.propensity


@dataclass(frozen=True)
class Estimate:
    ess: float  # the effective number of calls behind it
    value: float | None = None
    low: float | None = None
    high: float | None = None
    note: str = ""  # why there is no number, or what it rests on


Terms = tuple[float, Array, float]  # a value, each row's influence on it, and the variance of any bias


def _variance(data: Decisions, influence: Array) -> float:
    """A mother's weeks overlap, so her rows are summed first."""
    return float(np.square(np.bincount(data.mothers, influence)).sum())


def _interval(data: Decisions, terms: Terms, ess: float, level: float, note: str = "") -> Estimate:
    value, influence, bias = terms
    margin = ndtri((1 + level) / 2) * np.sqrt(_variance(data, influence) * ess / (ess - 1) + bias)
    return Estimate(ess, float(value), float(value - margin), float(value + margin), note)


def _ratio(data: Decisions, policy: Array) -> Array:
    return np.where(data.acted, policy, 1 - policy) / data.propensity


def _doubly_robust(data: Decisions, policy: Array) -> Terms:
    share = data.mass * policy / (data.mass @ policy)
    return share @ data.gains, share * (data.gains - share @ data.gains), 0.0


def _shrunk(data: Decisions, policy: Array) -> Terms:
    """The doubly robust value, drawn toward a calibrated forecast by as much as it is noisy.

    Only the calls that a policy shares with the log speak in the doubly robust value: about 1% of them.
    All calls speak in a line fitted from predicted effects to doubly robust gains. That line is taken to miss
    by about MISFIT, and has less weight the more shared calls there are, so the limit is doubly robust.
    """
    x = np.column_stack([np.ones(len(policy)), data.effect])
    weighted = x.T * data.mass * data.chance * (1 - data.chance)
    inverse = np.linalg.pinv(weighted @ x)
    line, point = inverse @ (weighted @ data.gains), np.average(x, axis=0, weights=data.mass * policy)
    forecast, of_forecast = point @ line, point @ inverse @ weighted * (data.gains - x @ line)
    robust, of_robust, _ = _doubly_robust(data, policy)
    misfit = MISFIT**2 * (forecast**2 + _variance(data, of_forecast))
    trust = misfit / (misfit + _variance(data, of_robust - of_forecast) + 1e-300)
    value, influence = (b + trust * (a - b) for a, b in ((robust, forecast), (of_robust, of_forecast)))
    return value, influence, (1 - trust) ** 2 * misfit


def _per_decision(data: Decisions, policy: Array) -> Terms:
    """Consistent weighted per-decision importance sampling, normalised within each week, less that of no calls."""
    value, influence = 0.0, np.zeros(len(policy))
    scale = np.bincount(data.ago, data.mass) / (data.mass @ policy)
    for sign, chances in ((1, policy), (-1, 0 * policy)):
        weight = data.mass * _ratio(data, chances)
        weight /= np.maximum(np.bincount(data.ago, weight), 1e-12)[data.ago]
        means = np.bincount(data.ago, weight * data.outcome)
        value += sign * scale @ means
        influence += sign * scale[data.ago] * weight * (data.outcome - means[data.ago])
    return value, influence, 0.0


def _single_trajectory(data: Decisions, policy: Array) -> Terms:
    """Wang et al.'s form: each mother's ratios are normalised over her own weeks. Needs all of her rows."""
    terms, weeks = np.zeros(len(policy)), np.maximum(np.bincount(data.mothers), 1)
    for sign, chances in ((1, policy), (-1, 0 * policy)):
        ratio = _ratio(data, chances)
        mean = np.maximum(np.bincount(data.mothers, ratio) / weeks, 1e-12)
        terms += sign * data.mass * data.outcome * ratio / mean[data.mothers]
    calls = data.mass @ policy
    return terms.sum() / calls, (terms - terms.sum() / calls * data.mass * policy) / calls, 0.0


ESTIMATORS: dict[str, Callable[[Decisions, Array], Terms]] = {
    DEFAULT: _shrunk,
    "doubly_robust": _doubly_robust,
    "per_decision": _per_decision,
    "single_trajectory": _single_trajectory,
}


def _effective(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def estimate(data: Decisions, policy: Array, estimator: str = DEFAULT) -> Estimate:
    """The value of calling each row with the chance `policy[row]`, with a 95% interval."""
    calls = data.mass * policy
    if not calls.any():
        return Estimate(0.0, 0.0, 0.0, 0.0, "Zero by definition.")
    if not data.acted.any():
        return Estimate(0.0, note="The log has no service calls with enough weeks after them.")
    ess = _effective((calls / data.propensity)[data.acted])
    usual = np.average(data.acted, weights=data.mass)
    never = np.average(data.chance <= RARE * usual * ~data.stored, weights=calls)
    always = float(np.average(data.chance >= CERTAIN, weights=calls))
    if never > UNSUPPORTED:
        return Estimate(
            ess, note=f"{never:.0%} of its calls go to kinds of mother who had no chance of one in the log."
        )
    if always > UNSUPPORTED and not (estimator.endswith("doubly_robust") and data.stored.any()):
        return Estimate(ess, note=f"{always:.0%} of its calls go to kinds of mother who were always called in the log.")
    if ess < LEAST_CALLS:
        return Estimate(ess, note="Too few of its calls were also made in the log.")
    note = f"{always:.0%} of its calls were certain, so the model says what no call would have done." * (
        always > UNSUPPORTED
    )
    return _interval(data, ESTIMATORS[estimator](data, policy), ess, 0.95, note)


def overlap_effect(data: Decisions) -> Estimate:
    """What the logged calls added, among mothers who might have gone either way, with a 99% interval.

    It uses no predicted effect, so the model's prior cannot make it positive.
    """
    spread = data.mass * data.chance * (1 - data.chance)
    ess = _effective(np.abs(1 - data.chance)[data.acted])
    if min(ess, spread.sum()) < 3 * LEAST_CALLS:
        return Estimate(ess, note="Too few calls so far were left to chance and have enough weeks after them.")
    if not data.stored.any() and spread.sum() < 0.5 * data.mass @ data.acted:
        return Estimate(ess, note="Staff chose by a rule, so there are no similar mothers who were not called.")
    terms = data.mass * (data.acted - data.chance) * (data.outcome - data.baseline)
    weights = data.mass * (data.acted - data.chance) * data.acted
    value = terms.sum() / weights.sum()
    return _interval(data, (value, (terms - value * weights) / weights.sum(), 0.0), ess, 0.99)
