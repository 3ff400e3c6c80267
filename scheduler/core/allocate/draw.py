"""Draws a list from the mothers' chances, and puts it in order."""

import numpy as np

from scheduler.records.arrays import Floats, Integers, Positions

BLOCK = 20


def draw(chances: Floats, count: int, rng: np.random.Generator) -> Positions:
    """Return exactly `count` positions in `chances`, each with its chance, by systematic sampling in a random order.

    `count` is Σchances or, where that is not whole, its floor or its ceiling, drawn so as to be right on average.
    """
    certain = chances >= 1 - 1e-9  # set aside, so that rounding cannot pick one of them twice
    order = rng.permutation(np.flatnonzero(~certain))
    edges = np.cumsum(chances[order])
    left = count - int(certain.sum())
    if not left:
        return np.flatnonzero(certain)
    # The start is even over those that give this many points.
    surplus = edges[-1] - left
    points = rng.uniform(max(0, surplus), min(1, 1 + surplus)) + np.arange(left)
    return np.append(np.flatnonzero(certain), order[np.searchsorted(edges[:-1], points)])


def in_blocks(scores: Floats, cells: Integers, member: Floats, rng: np.random.Generator) -> Positions:
    """Return an order for the listed mothers, in which every block of BLOCK has its share of each group.

    Within a cell, the best `scores` come first. Each block is then shuffled. `member[cell, group]` is 1 where the cell
    belongs to the group.
    """
    used, cells = np.unique(cells, return_inverse=True)
    member = member[used]
    left = np.bincount(cells)
    queue = np.lexsort((rng.random(len(cells)), -scores, cells))  # by cell, best first, ties at random
    position = np.cumsum(left) - left  # [cell]: where its next mother is in the queue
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


def in_sheets(
    scores: Floats, cells: Integers, callers: Integers, member: Floats, rng: np.random.Generator
) -> Positions:
    """Return an order for the listed mothers, in which each caller's own mothers are ordered by `in_blocks`."""
    depth = np.empty(len(cells))
    for caller in np.unique(callers):
        rows = np.flatnonzero(callers == caller)
        depth[rows[in_blocks(scores[rows], cells[rows], member, rng)]] = (np.arange(len(rows)) + 0.5) / len(rows)
    return np.argsort(depth, kind="stable")
