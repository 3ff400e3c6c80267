"""From chances to an ordered list."""

import numpy as np

from scheduler.records.bits import Array

BLOCK = 20


def draw(chances: Array, count: int, rng: np.random.Generator) -> Array:
    """Exactly `count` rows, each with its chance, by systematic sampling in a random order. Σchances is `count`."""
    certain = chances >= 1 - 1e-9  # set aside, so that rounding cannot pick one of them twice
    order = rng.permutation(np.flatnonzero(~certain))
    edges = np.cumsum(chances[order])
    left = count - int(certain.sum())
    points = (rng.random() + np.arange(left)) * (edges[-1] / left if left else 0)
    return np.append(np.flatnonzero(certain), order[np.searchsorted(edges, points)])


def in_blocks(scores: Array, cells: Array, member: Array, rng: np.random.Generator) -> Array:
    """An order for the listed: best first within a cell, every block in proportion, shuffled inside a block."""
    left = np.bincount(cells, minlength=len(member))
    queue = np.lexsort((rng.random(len(cells)), -scores, cells))  # by cell, best first, ties at random
    position = np.cumsum(left) - left  # [cell]: its next in the queue
    pace = left @ member / len(cells)  # [group]: its share of the list
    behind = np.zeros(member.shape[1])  # [group]: places that it is owed so far
    order = np.empty(len(cells), np.int64)
    for k in range(len(cells)):
        behind += pace
        cell = np.argmax(np.where(left > 0, member @ behind, -np.inf))
        order[k] = queue[position[cell]]
        position[cell] += 1
        left[cell] -= 1
        behind -= member[cell]
    # Without the shuffle, a mother's rank would give away her income group. So would a short last block.
    last_block = max(0, len(order) // BLOCK - 1)
    blocks = np.minimum(np.arange(len(order)) // BLOCK, last_block)
    return order[np.lexsort((rng.random(len(order)), blocks))]
