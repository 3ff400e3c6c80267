"""Linear and logistic regression with normal priors."""

import numpy as np
from scipy.special import expit

from scheduler.records.arrays import Flags, Floats, Integers

POOL = 0.15  # the weight of the common variance in each block's variance, as a number of columns
SHRINKING_ROUNDS = 12
NEWTON_STEPS = 25
LONGEST_STEP = 3  # the most by which one Newton step may move a row's logit
SETTLED = 0.1  # the fit stops below this. It is about twice the nats that one more step would gain


def shrinkage(hessian: Floats, pull: Floats, blocks: Integers, typical: float) -> tuple[Floats, Floats]:
    """Return the weights and their prior variances, for the log-likelihood `pull·w - w·hessian·w / 2`.

    `blocks[column]` numbers the groups of columns that share a variance. Each block's variance maximises the marginal
    likelihood (MacKay's update). It is shrunk a little toward the variance of all blocks, and that toward `typical`, so
    that scarce data cannot make a variance large or zero.
    """
    values, vectors = np.linalg.eigh(hessian)
    hessian = (vectors * values.clip(0)) @ vectors.T  # rounding can leave a flat direction slightly negative
    variances = np.full(len(blocks), typical)
    weights = np.zeros(len(blocks))
    for _ in range(SHRINKING_ROUNDS):
        covariance = np.linalg.inv(hessian + np.diag(1 / variances))
        weights = covariance @ pull
        learnt = (1 - np.diag(covariance) / variances).clip(0, 1)  # rounding can take it outside
        common = (weights @ weights + typical) / (learnt.sum() + 1)
        variances = ((np.bincount(blocks, weights**2) + POOL * common) / (np.bincount(blocks, learnt) + POOL))[blocks]
    return weights, variances


def ridge(x: Floats, y: Floats, penalty: float) -> Floats:
    """Return the weights w that minimise |y - x·w|² + penalty · |w|²."""
    return np.linalg.solve((x.T @ x).astype(float) + penalty * np.eye(x.shape[1]), x.T @ y.astype(x.dtype))


def logistic(x: Floats, y: Flags, offset: Floats) -> Floats:
    """Return the most probable weights w for P(y) = sigmoid(offset + x·w), under a unit normal prior."""
    weights = np.zeros(x.shape[1])
    for _ in range(NEWTON_STEPS):
        p = expit(offset + x @ weights.astype(x.dtype))
        hessian = (x.T * (p * (1 - p)).astype(x.dtype)) @ x + np.eye(len(weights))
        gradient = x.T @ (y - p).astype(x.dtype) - weights
        step = np.linalg.solve(hessian, gradient)
        weights += step / max(1.0, np.abs(x @ step.astype(x.dtype)).max(initial=0) / LONGEST_STEP)
        if gradient @ step < SETTLED:
            break
    return weights
