"""How likely a trial is to show a gain, from lists that were only rehearsed. Arrays [week, mother] start oldest."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr, ndtri

from scheduler.records.arrays import Array
from scheduler.trial.effect import BOUNDARY

_QUANTILES = ndtri(np.linspace(0, 1, 41)[1::2])  # of the forecast's error, equally likely
_LEAST_FOLLOWED = 30  # mothers, to measure a variance


def entering(listed: Array, weeks: int) -> Array:
    """[week]: mothers who are listed for the first time. Past the rehearsal, as many as in its last third."""
    new = np.diff(np.logical_or.accumulate(listed).sum(1), prepend=0)
    later = np.full(max(0, weeks - len(new)), new[2 * len(new) // 3 :].mean())
    return np.append(new, later)[:weeks]


def unforetold(listed: Array, engaged: Array, cues: list[Array], weeks: int) -> Array:
    """[w - 1]: the variance of an entrant's engaged weeks, over w weeks, that her week and her cues do not explain.

    It is a·w + b·w²: each week's luck adds up, and so does any lasting difference between her and her cues.
    """
    mothers = np.flatnonzero(listed.any(0))
    entry = listed.argmax(0)[mothers]
    so_far = np.vstack([np.zeros(len(mothers)), np.cumsum(engaged[:, mothers], axis=0)])
    foretelling = np.column_stack([np.eye(len(listed))[entry], *(cue[entry, mothers] for cue in cues)])
    lengths = np.arange(1, len(listed) + 1)
    measured = []
    for length in lengths:
        rows = np.flatnonzero(entry + length <= len(listed))
        if len(rows) < _LEAST_FOLLOWED:
            break
        total = so_far[entry[rows] + length, rows] - so_far[entry[rows], rows]
        weights, _, rank, _ = np.linalg.lstsq(foretelling[rows], total)
        measured.append(np.square(total - foretelling[rows] @ weights).sum() / (len(rows) - rank))
    lengths = lengths[: len(measured)]
    if len(measured) < 2:
        return np.full(weeks, np.inf)
    (luck, lasting), _ = nnls(np.column_stack([np.ones(len(lengths)), lengths]), np.array(measured) / lengths)
    w = np.arange(1, weeks + 1)
    return luck * w + lasting * w**2


def power(added: Array, compared: Array, variance: Array, holdout: float, doubt: float) -> Array:
    """[weeks - 1]: the chance that the last interval lies above zero.

    The first three are of the entrants' total engaged weeks, were all in one arm: what Faircall's calls add, what
    the comparison's add, and the variance with no calls. Added weeks are counts, so they add as much variance. The
    truth is taken to be `added` times a lognormal whose logarithm has the spread `doubt`.
    """
    error = np.sqrt((variance + np.abs(added)) / (1 - holdout) + (variance + np.abs(compared)) / holdout + 1e-12)
    difference = added[:, None] * np.exp(doubt * _QUANTILES) - compared[:, None]
    return ndtr(difference / error[:, None] - BOUNDARY).mean(1)
