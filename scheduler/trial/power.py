"""Estimates a planned trial's chance of showing a gain, from the lists of a dry run.

Arrays [week, mother] have the oldest week first.
"""

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr, ndtri

from scheduler.records.arrays import Flags, Floats
from scheduler.trial.effect import BOUNDARY

_QUANTILES = ndtri(np.linspace(0, 1, 41)[1::2])  # of the forecast's error, equally likely
_LEAST_FOLLOWED = 30  # mothers, to measure a variance


def entering(listed: Flags, weeks: int) -> Floats:
    """Return how many mothers are listed for the first time in each of `weeks` weeks.

    Weeks after the end of the dry run get the mean of its last third.
    """
    new = np.diff(np.logical_or.accumulate(listed).sum(1), prepend=0)
    later = np.full(max(0, weeks - len(new)), new[2 * len(new) // 3 :].mean())
    return np.append(new, later)[:weeks]


def unexplained_variance(listed: Flags, engaged: Flags, cues: list[Floats], weeks: int) -> Floats:
    """Return the unexplained variance of an entrant's engaged weeks, over w = 1, 2, … `weeks` weeks.

    It is what remains after a regression on her week of entry and on `cues`, which are predictors [week, mother]. It is
    fitted as a·w + b·w²: each week's noise adds up, and so does any lasting error of the predictors.
    """
    mothers = np.flatnonzero(listed.any(0))
    entry = listed.argmax(0)[mothers]
    so_far = np.vstack([np.zeros(len(mothers)), np.cumsum(engaged[:, mothers], axis=0)])
    predictors = np.column_stack([np.eye(len(listed))[entry], *(cue[entry, mothers] for cue in cues)])
    lengths = np.arange(1, len(listed) + 1)
    measured = []
    for length in lengths:
        rows = np.flatnonzero(entry + length <= len(listed))
        if len(rows) < _LEAST_FOLLOWED:
            break
        total = so_far[entry[rows] + length, rows] - so_far[entry[rows], rows]
        weights, _, rank, _ = np.linalg.lstsq(predictors[rows], total)
        measured.append(np.square(total - predictors[rows] @ weights).sum() / (len(rows) - rank))
    lengths = lengths[: len(measured)]
    if len(measured) < 2:
        return np.full(weeks, np.inf)
    (luck, lasting), _ = nnls(np.column_stack([np.ones(len(lengths)), lengths]), np.array(measured) / lengths)
    w = np.arange(1, weeks + 1)
    return luck * w + lasting * w**2


def power(added: Floats, compared: Floats, variance: Floats, holdout: float, doubt: float) -> Floats:
    """Return for each length of trial, from 1 week up, the chance that its last interval lies above zero.

    The three arrays are by length too, and describe the entrants' total engaged weeks as if all were in one arm: what
    Faircall's calls add, what the comparison's calls add, and the variance with no calls. Added weeks are counts, so
    they add as much variance. `holdout` is the control arm's share of the mothers. The truth is taken to be `added`
    times a lognormal whose logarithm has the standard deviation `doubt`.
    """
    error = np.sqrt((variance + np.abs(added)) / (1 - holdout) + (variance + np.abs(compared)) / holdout + 1e-12)
    difference = added[:, None] * np.exp(doubt * _QUANTILES) - compared[:, None]
    return ndtr(difference / error[:, None] - BOUNDARY).mean(1)
