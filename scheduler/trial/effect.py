"""The effect of a policy in a trial, from the mothers whom it listed or would have listed (Boehmer et al. 2024).

Each is followed from her first listing. Until then neither arm has been treated, so the two are alike.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from scheduler.records.arrays import Array
from scheduler.records.columns import Columns

# Brownian motion leaves ±2.24 before time 1 with chance 0.05. So an interval of that many standard errors, widened by
# 1/√(share of the trial that has passed), may be read every week. This is O'Brien and Fleming's boundary.
BOUNDARY = 2.24
FEWEST = 20  # mothers in each arm, for an estimate


@dataclass(frozen=True)
class Followed(Columns):
    held_out: Array
    household: Array  # mothers who were randomised together share one
    weeks: Array  # for which she has been followed
    calls: Array  # lists that she was on in that time
    engaged: Array  # weeks of that time
    expected: Array  # her chance of engaging with no call, as she entered
    habit: Array  # her share of engaged weeks before that


@dataclass(frozen=True)
class Interval:
    value: float  # engaged weeks a call
    low: float
    high: float


def residuals(mothers: Followed) -> Array:
    """Her engaged weeks, less what her week of entry and her past foretold. The arms' difference stays in."""
    _, entry = np.unique(mothers.weeks, return_inverse=True)
    foretold = np.column_stack(
        [np.eye(entry.max() + 1)[entry], mothers.weeks * mothers.expected, mothers.weeks * mothers.habit]
    )
    treated = ~mothers.held_out
    arm = (treated - treated.mean()) * mothers.weeks
    weights, *_ = np.linalg.lstsq(np.column_stack([foretold, arm]), mothers.engaged)
    return mothers.engaged - foretold @ weights[:-1]


def estimate(mothers: Followed, passed: float) -> Interval | None:
    """`passed` is the share of the trial's planned weeks that are over. None while there are too few mothers."""
    mothers = mothers.take(mothers.weeks > 0)
    held = mothers.held_out
    fewest = min(len(np.unique(mothers.household[arm])) for arm in (held, ~held))
    if fewest < FEWEST or not mothers.calls[~held].any():
        return None
    left = residuals(mothers)
    calls = mothers.calls[~held].mean()
    value = (left[~held].mean() - left[held].mean()) / calls
    surprise = np.where(held, left, left - value * mothers.calls)
    influence = np.empty(len(left))
    for arm, sign in ((~held, 1), (held, -1)):
        influence[arm] = sign * (surprise[arm] - surprise[arm].mean()) / (arm.sum() * calls)
    _, household = np.unique(mothers.household, return_inverse=True)
    error = np.linalg.norm(np.bincount(household, influence))
    reach = error * stdtrit(fewest - 1, ndtr(BOUNDARY)) / np.sqrt(passed)
    return Interval(value=float(value), low=float(value - reach), high=float(value + reach))
