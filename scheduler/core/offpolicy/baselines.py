"""Policies to compare with Faircall's. Each gives every row's chance of a call. A row stands for `mass` mothers."""

import numpy as np
from scipy.special import bdtr

from scheduler.records.arrays import Array, Floats, Integers


def top(scores: Array, mass: Floats, strata: Integers, calls: Floats) -> Floats:
    """Return each row's chance when the `calls[stratum]` go to the highest scores of each stratum.

    Rows that are tied at the cut-off share the calls that are left.
    """
    by_score = np.argsort(-scores)
    # NumPy sorts small integers in linear time, so this is several times faster than np.lexsort.
    small_strata = strata.astype(np.min_scalar_type(len(calls)))
    order = by_score[np.argsort(small_strata[by_score], kind="stable")]
    strata = strata[order]
    starts_a_tie = np.append(True, (np.diff(scores[order]) != 0) | (np.diff(strata) != 0))
    tie = np.cumsum(starts_a_tie) - 1
    tied = np.bincount(tie, mass[order])
    supply = np.bincount(strata, mass[order])
    ahead = (np.cumsum(tied) - tied)[tie] - (np.cumsum(supply) - supply)[strata]
    chances = np.empty(len(order))
    chances[order] = ((calls[strata] - ahead) / tied[tie]).clip(0, 1)
    return chances


def fa_ir(
    scores: Floats, mass: Floats, groups: Integers, target: Floats, budget: float, significance: float = 0.1
) -> Floats:
    """Return each row's chance under FA*IR-style re-ranking.

    Rows are taken best first. But a group goes next if it has so few rows so far that a random draw by the `target`
    shares would give it as few with a chance under `significance`.
    """
    rising = np.argsort(scores)
    queues = [rising[groups[rising] == group].tolist() for group in range(len(target))]
    chances = np.zeros(len(scores))
    counts = np.zeros(len(target))
    while (left := budget - counts.sum()) > 1e-9 and any(queues):
        tail = bdtr(counts.astype(int), int(counts.sum()) + 1, target)
        waiting = [g for g, queue in enumerate(queues) if queue]
        behind = [g for g in waiting if tail[g] < significance]
        group = min(behind, key=lambda g: tail[g]) if behind else max(waiting, key=lambda g: scores[queues[g][-1]])
        row = queues[group].pop()
        chances[row] = min(1, left / mass[row])
        counts[group] += chances[row] * mass[row]
    return chances
