"""Whole-number calls per cell that pass the audit, as a small integer programme.

The KL limit is convex in the counts, so it enters as chords of the logarithm, added until none is violated.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from scheduler.records.bits import Array

_SCALE = 1e4  # lifts KL well above the solver's feasibility tolerance


@dataclass(frozen=True)
class Quotas:
    """The audit's demands, with the groups of all attributes side by side."""

    member: Array  # [cell, group]
    supply: Array  # [cell]
    budget: int
    shares: Array  # [attribute, group]: the target, 0 outside the attribute
    floors: Array  # [group]
    thresholds: Array  # [attribute]

    def kl(self, counts: Array) -> Array:
        calls = np.maximum(counts @ self.member, 1e-300)
        return (self.shares * np.log(np.where(self.shares > 0, self.shares * self.budget / calls, 1))).sum(1)

    def passes(self, counts: Array) -> bool:
        return bool((self.kl(counts) <= self.thresholds + 1e-12).all() and (counts @ self.member >= self.floors).all())


def _solve(quotas: Quotas, wanted: Array | None, least: Array) -> Array | None:
    """The passing counts nearest to `wanted` or, with none, those that exceed the KL limits least."""
    cells, groups = quotas.member.shape
    fair = quotas.shares.sum(0) * quotas.budget
    # Unknowns: counts, their distances from those wanted, each group's log(calls / fair), the excess KL.
    counts, distance, logs, excess = np.split(np.eye(2 * cells + groups + 1), np.cumsum([cells, cells, groups]))
    calls = quotas.member.T @ counts
    limits = [
        LinearConstraint(counts.sum(0), quotas.budget, quotas.budget),
        LinearConstraint(calls, np.maximum(quotas.floors, fair > 0)),
        LinearConstraint(quotas.shares @ logs + excess, -_SCALE * quotas.thresholds),
    ]
    low = np.full(len(counts.T), -np.inf)
    high = np.full(len(counts.T), np.inf)
    low[:cells] = least
    high[:cells] = quotas.supply
    if wanted is None:
        cost = excess.sum(0)
    else:
        cost = distance.sum(0)
        high[excess.any(0)] = 0
        limits += [LinearConstraint(distance - counts, -wanted), LinearConstraint(distance + counts, wanted)]

    audited = np.flatnonzero(fair > 0).tolist()
    cut: set[tuple[int, int]] = set()  # (g, j): group g has the chord of the logarithm from j calls to j + 1
    near = [fair] if wanted is None else [fair, wanted @ quotas.member]
    found = None
    while fresh := {(g, max(1, int(n[g]) + step)) for n in near for g in audited for step in (-1, 0, 1)} - cut:
        cut |= fresh
        g, j = np.array(sorted(fresh)).T
        slope = _SCALE * np.log1p(1 / j)
        limits.append(
            LinearConstraint(logs[g] - slope[:, None] * calls[g], ub=_SCALE * np.log(j / fair[g]) - slope * j)
        )
        result = milp(cost, constraints=limits, integrality=counts.sum(0), bounds=Bounds(low, high))
        if result.x is None:
            return None
        found = np.round(result.x[:cells]).astype(np.int64)
        if wanted is not None and quotas.passes(found):
            break
        near = [found @ quotas.member]
    return found


def fairest(quotas: Quotas) -> Array | None:
    """The counts with the most room under the KL limits, or None if none meet the floors with a finite KL."""
    return _solve(quotas, None, np.zeros(len(quotas.supply)))


def nearest(quotas: Quotas, wanted: Array, explored: Array) -> Array | None:
    """The passing counts nearest to `wanted`; where the audit allows, with room for each cell's exploration."""
    for least in (np.ceil(explored - 1e-9), np.floor(explored), np.zeros(len(wanted))):
        counts = _solve(quotas, wanted, least)
        if counts is not None and quotas.passes(counts):
            return counts
    return None
