"""The effect of a policy in a trial, from the mothers whom it listed or would have listed (Boehmer et al. 2024).

Each is followed from her first listing. Until then neither arm has been treated, so the two are alike.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from scheduler.records.arrays import Array, Flags, Floats, Integers
from scheduler.records.columns import Columns

# Brownian motion leaves ±2.24 before time 1 with chance 0.05. So an interval of that many standard errors, widened by
# 1/√(share of the trial that has passed), may be read every week. This is O'Brien and Fleming's boundary.
BOUNDARY = 2.24
FEWEST = 20  # mothers in each arm, for an estimate


@dataclass(frozen=True)
class Followed(Columns):
    """The mothers who have entered a trial, with their totals so far."""

    held_out: Flags  # she is in the control arm
    household: Array  # mothers who were randomised together share one
    weeks: Integers  # for which she has been followed
    calls: Integers  # lists that she was on in that time
    engaged: Integers  # weeks of that time
    expected: Floats  # her chance of engaging with no call, as she entered
    habit: Floats  # her share of engaged weeks before that


@dataclass(frozen=True)
class Interval:
    """An estimate of the trial's effect, with its confidence interval."""

    value: float  # engaged weeks a call
    low: float
    high: float


def residuals(mothers: Followed) -> Floats:
    """Return each mother's engaged weeks, less what her week of entry and her past predict.

    The difference between the arms is not subtracted.
    """
    _, entry = np.unique(mothers.weeks, return_inverse=True)
    predictors = np.column_stack(
        [np.eye(entry.max() + 1)[entry], mothers.weeks * mothers.expected, mothers.weeks * mothers.habit]
    )
    treated = ~mothers.held_out
    arm = (treated - treated.mean()) * mothers.weeks
    weights, *_ = np.linalg.lstsq(np.column_stack([predictors, arm]), mothers.engaged)
    return mothers.engaged - predictors @ weights[:-1]


def estimate(mothers: Followed, passed: float) -> Interval | None:
    """Estimate the engaged weeks that one call adds, or return None while there are too few mothers.

    `passed` is the share of the trial's planned weeks that are over.
    """
    mothers = mothers.take(mothers.weeks > 0)
    is_control = mothers.held_out
    fewest = min(len(np.unique(mothers.household[arm])) for arm in (is_control, ~is_control))
    if fewest < FEWEST or not mothers.calls[~is_control].any():
        return None
    residual = residuals(mothers)
    calls = mothers.calls[~is_control].mean()
    value = (residual[~is_control].mean() - residual[is_control].mean()) / calls
    surprise = np.where(is_control, residual, residual - value * mothers.calls)
    influence = np.empty(len(residual))
    for arm, sign in ((~is_control, 1), (is_control, -1)):
        influence[arm] = sign * (surprise[arm] - surprise[arm].mean()) / (arm.sum() * calls)
    _, household = np.unique(mothers.household, return_inverse=True)
    error = np.linalg.norm(np.bincount(household, influence))
    margin = error * stdtrit(fewest - 1, ndtr(BOUNDARY)) / np.sqrt(passed)
    return Interval(value=float(value), low=float(value - margin), high=float(value + margin))
