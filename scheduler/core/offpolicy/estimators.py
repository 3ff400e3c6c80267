"""Off-policy estimates of a policy's value: the engaged weeks that one call on its list adds over a horizon.

Each row is one mother in one past week. Later weeks are taken to run as they did in the log.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from scheduler.core.offpolicy.decisions import Decisions
from scheduler.records.arrays import Floats
from scheduler.records.findings import Estimate

DEFAULT = "shrunk_doubly_robust"
MISFIT = 0.18  # how far the calibrated forecast may miss, as a share of itself
LEAST_CALLS = 10  # the effective sample size under which no number is given
RARE = 0.05  # an estimated chance under this part of the usual one means that staff never call such mothers
CERTAIN = 0.99
UNSUPPORTED = 0.1  # the share of a policy's calls that may go to mothers who were never, or always, called


class PointEstimate(NamedTuple):
    """An estimator's value, with what is needed for its interval."""

    value: float
    influence: Floats  # of each row on the value
    bias_variance: float = 0.0


def _variance(data: Decisions, influence: Floats) -> float:
    """Return the variance of an estimate from its rows' influence.

    A mother's weeks overlap, so her rows are summed first.
    """
    return float(np.square(np.bincount(data.mothers, influence)).sum())


def _interval(data: Decisions, point: PointEstimate, ess: float, level: float, note: str = "") -> Estimate:
    value, influence, bias = point
    margin = ndtri((1 + level) / 2) * np.sqrt(_variance(data, influence) * ess / (ess - 1) + bias)
    return Estimate(ess=ess, value=float(value), low=float(value - margin), high=float(value + margin), note=note)


def _importance_ratio(data: Decisions, policy: Floats) -> Floats:
    """Return the chance of each logged decision under `policy`, divided by its chance in the log."""
    return np.where(data.acted, policy, 1 - policy) / data.propensity


def _doubly_robust(data: Decisions, policy: Floats) -> PointEstimate:
    """Return the mean of the rows' doubly robust gains, over the policy's calls."""
    share = data.mass * policy / (data.mass @ policy)
    value = float(share @ data.gains)
    return PointEstimate(value=value, influence=share * (data.gains - value))


def _shrunk(data: Decisions, policy: Floats) -> PointEstimate:
    """Return the doubly robust value, shrunk toward a calibrated forecast: the noisier it is, the further.

    The doubly robust value uses only the calls that the policy shares with the log, which are about 1% of them. The
    forecast uses all calls, through a line fitted from predicted effects to doubly robust gains. That line is assumed
    to miss by about MISFIT. Its weight falls as the shared calls grow, so the limit is doubly robust.
    """
    x = np.column_stack([np.ones(len(policy)), data.effect])
    weighted = x.T * data.mass * data.chance * (1 - data.chance)
    inverse = np.linalg.pinv(weighted @ x)
    line = inverse @ (weighted @ data.gains)
    point = np.average(x, axis=0, weights=data.mass * policy)
    forecast = PointEstimate(value=point @ line, influence=point @ inverse @ weighted * (data.gains - x @ line))
    robust = _doubly_robust(data, policy)
    misfit = MISFIT**2 * (forecast.value**2 + _variance(data, forecast.influence))
    trust = misfit / (misfit + _variance(data, robust.influence - forecast.influence) + 1e-300)
    return PointEstimate(
        value=forecast.value + trust * (robust.value - forecast.value),
        influence=forecast.influence + trust * (robust.influence - forecast.influence),
        bias_variance=(1 - trust) ** 2 * misfit,
    )


def _shrink_toward_model(data: Decisions, policy: Floats, point: PointEstimate, doubt: float) -> PointEstimate:
    """Return the estimate, shrunk toward the model's own forecast, which may miss by the share `doubt` of itself.

    This helps because the slope of the fitted line is noisy. The more the log contradicts the forecast, the less weight
    the forecast gets. The interval keeps its width, since the model was learnt from the same calls.
    """
    forecast = float(np.average(data.effect, weights=data.mass * policy))
    noise = _variance(data, point.influence) + point.bias_variance
    miss = max((doubt * forecast) ** 2, (point.value - forecast) ** 2 - noise, doubt**2 * noise)
    trust = miss / (miss + noise + 1e-300)
    return point._replace(value=forecast + trust * (point.value - forecast))


def _per_decision(data: Decisions, policy: Floats) -> PointEstimate:
    """Return the policy's value less that of no calls, by consistent weighted per-decision importance sampling.

    The weights are normalised within each week.
    """
    value = 0.0
    influence = np.zeros(len(policy))
    scale = np.bincount(data.ago, data.mass) / (data.mass @ policy)
    for sign, chances in ((1, policy), (-1, np.zeros_like(policy))):
        weight = data.mass * _importance_ratio(data, chances)
        weight /= np.maximum(np.bincount(data.ago, weight), 1e-12)[data.ago]
        means = np.bincount(data.ago, weight * data.outcome)
        value += float(sign * scale @ means)
        influence += sign * scale[data.ago] * weight * (data.outcome - means[data.ago])
    return PointEstimate(value=value, influence=influence)


def _single_trajectory(data: Decisions, policy: Floats) -> PointEstimate:
    """Return the value by Wang et al.'s estimator, in which each mother's ratios are normalised over her own weeks."""
    terms = np.zeros(len(policy))
    weeks = np.maximum(np.bincount(data.mothers, data.mass), 1)
    for sign, chances in ((1, policy), (-1, np.zeros_like(policy))):
        ratio = _importance_ratio(data, chances)
        mean = np.maximum(np.bincount(data.mothers, data.mass * ratio) / weeks, 1e-12)
        terms += sign * data.mass * data.outcome * ratio / mean[data.mothers]
    calls = data.mass @ policy
    value = terms.sum() / calls
    return PointEstimate(value=value, influence=(terms - value * data.mass * policy) / calls)


ESTIMATORS: dict[str, Callable[[Decisions, Floats], PointEstimate]] = {
    DEFAULT: _shrunk,
    "doubly_robust": _doubly_robust,
    "per_decision": _per_decision,
    "single_trajectory": _single_trajectory,
}
BIASED = ("single_trajectory",)  # estimators that are so biased that their intervals seldom cover the truth


def _effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def estimate(data: Decisions, policy: Floats, estimator: str = DEFAULT, doubt: float | None = None) -> Estimate:
    """Estimate the value of calling each row with the chance `policy[row]`, with a 95% interval.

    `doubt` is the share by which the predicted effects may be wrong, where that is known. If the log cannot support an
    estimate, the result has no value, and its note says why.
    """
    calls = data.mass * policy
    if not calls.any():
        return Estimate(ess=0.0, value=0.0, low=0.0, high=0.0, note="Zero by definition.")
    if not data.acted.any():
        return Estimate(ess=0.0, note="The log has no service calls with enough weeks after them.")
    ess = _effective_size((calls / data.propensity)[data.acted])
    usual = np.average(data.acted, weights=data.mass)
    never = np.average(data.chance <= np.where(data.stored, 0, RARE * usual), weights=calls)
    always = float(np.average(data.chance >= CERTAIN, weights=calls))
    if never > UNSUPPORTED:
        return Estimate(
            ess=ess, note=f"{never:.0%} of its calls go to kinds of mother who had no chance of one in the log."
        )
    if always > UNSUPPORTED and not (estimator.endswith("doubly_robust") and data.stored.any()):
        return Estimate(
            ess=ess, note=f"{always:.0%} of its calls go to kinds of mother who were always called in the log."
        )
    if ess < LEAST_CALLS:
        return Estimate(ess=ess, note=f"Too few of its calls, under {LEAST_CALLS}, were also made in the log.")
    note = ""
    if always > UNSUPPORTED:
        note = f"{always:.0%} of its calls were certain, so the model says what no call would have done."
    point = ESTIMATORS[estimator](data, policy)
    if estimator == DEFAULT and doubt:
        point = _shrink_toward_model(data, policy, point, doubt)
    return _interval(data, point, ess, level=0.95, note=note)
