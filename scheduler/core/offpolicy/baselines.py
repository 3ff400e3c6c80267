"""The policies that `faircall evaluate` sets beside Faircall's. Each gives every mother's chance of a call."""

import numpy as np
from scipy.special import bdtr

from scheduler.records.bits import Array


def top(scores: Array, budget: int) -> Array:
    """The highest scores. Those tied at the cut share what is left."""
    cut = np.partition(scores, -budget)[-budget]
    above = scores > cut
    tied = scores == cut
    return np.where(tied, (budget - above.sum()) / tied.sum(), above)


def fa_ir(scores: Array, groups: Array, target: Array, budget: int, significance: float = 0.1) -> Array:
    """FA*IR-style re-ranking: best first, unless a group has fewer in the prefix than a fair draw plausibly gives."""
    queues = [list(np.flatnonzero(groups == g)[np.argsort(scores[groups == g])][-budget:]) for g in range(len(target))]
    chosen = np.zeros(len(scores))
    counts = np.zeros(len(target), int)
    for size in range(1, budget + 1):
        tail = bdtr(counts, size, target)
        waiting = [g for g, queue in enumerate(queues) if queue]
        behind = [g for g in waiting if tail[g] < significance]
        g = min(behind, key=lambda g: tail[g]) if behind else max(waiting, key=lambda g: scores[queues[g][-1]])
        chosen[queues[g].pop()] = 1
        counts[g] += 1
    return chosen
