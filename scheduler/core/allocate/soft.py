"""The soft top-k over a whole roster, with a share of the calls spread evenly for exploration."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from scheduler.core.allocate.counts import Quotas
from scheduler.core.allocate.dual import Problem, solve
from scheduler.core.allocate.search import least_weight
from scheduler.records.arrays import Array, Floats, Integers

LIST_SOFTNESS = 0.02  # the temperature, as a share of the mean index of the best `budget` mothers
LONG_LIST = 300  # calls. A shorter list is softer, so that enough of it is left to chance to show what calls do
MOST_SOFTNESS = 0.04
LEAST_SCALE = 1e-3  # the least scale for the temperature, as a share of the largest absolute index
NEGLIGIBLE = 1e-12
RESOLUTION = 64  # steps in one temperature, to which scores are rounded
SEARCH_TOLERANCE = 1e-6
HALVINGS = 60  # bisection steps for a cut-off. This many make the stored chances exact to rounding
SURE = 40  # temperatures from the cut-off, at which a chance is 0 or 1
LEAST_WEIGHT = 1e-2  # the range searched for λ, in temperatures
MOST_WEIGHT = 1e5
ROUNDS = 3  # passes over the attributes in that search, since one attribute's weight moves another's KL


def list_temperature(scores: Floats, budget: int) -> float:
    """Return the temperature of the soft top-k, for a list of `budget` calls from mothers with these scores."""
    best = np.partition(scores, -budget)[-budget:]
    scale = max(float(np.abs(best).mean()), LEAST_SCALE * float(np.abs(scores).max()))
    softness = np.clip(LIST_SOFTNESS * (LONG_LIST / budget) ** 0.5, LIST_SOFTNESS, MOST_SOFTNESS)
    return float(softness) * (scale if scale > NEGLIGIBLE else 1.0)


def chances_within(
    scores: Floats, mass: Array, cells: Integers, calls: Array, even: float, temperature: float
) -> Floats:
    """Return each point's chance of a call, such that the chances in each cell add up to `calls[cell]`.

    A point stands for `mass` mothers with one score and one cell. Each mother gets the chance `even` for exploration,
    and a plain soft top-k shares out the rest. In a cell with too few calls for that, all get the same chance.
    """
    supply = np.bincount(cells, mass)
    unexplored = calls - even * supply
    logits = scores / temperature
    low = np.full(len(supply), logits.min() - SURE)
    high = np.full(len(supply), logits.max() + SURE)
    for _ in range(HALVINGS):
        cut_off = (low + high) / 2
        soft = (1 - even) * expit(logits - cut_off[cells])
        too_many = np.bincount(cells, mass * soft) > unexplored
        low = np.where(too_many, cut_off, low)
        high = np.where(too_many, high, cut_off)
    is_flat = (unexplored <= 1e-9) | (calls >= supply - 1e-9)
    return np.where(is_flat[cells], (calls / supply)[cells], even + soft)


class _Solved(NamedTuple):
    chances: Floats
    converged: bool


class SoftPolicy:
    """The fair soft top-k for one week, at any fairness weights.

    Mothers with the same cell and the same rounded score are merged into one point, so that a solve takes the same time
    for a roster of any size.
    """

    def __init__(self, scores: Floats, cells: Integers, quotas: Quotas, exploration: float) -> None:
        self.quotas = quotas
        self.even = exploration * quotas.budget / len(scores)  # each mother's chance from exploration
        self.temperature = list_temperature(scores, quotas.budget)
        steps = np.round(scores / self.temperature * RESOLUTION).astype(np.int64)
        keys = steps * len(quotas.member) + cells
        points, self.point_of_mother, self.mass = np.unique(keys, return_inverse=True, return_counts=True)
        steps, self.cells = np.divmod(points, len(quotas.member))
        self.scores = steps * self.temperature / RESOLUTION

    @property
    def explored(self) -> Floats:
        """Return the expected calls that exploration gives to each cell."""
        return self.even * self.quotas.supply

    def chances(self, fairness: Floats, floors: bool) -> Floats:
        """Return each point's chance at the weights `fairness[attribute]`, with or without the groups' `floors`.

        If the solver does not converge, its last chances are returned. The step to whole counts enforces the audit.
        """
        return self._solve(fairness, floors).chances

    def _solve(self, fairness: Floats, floors: bool) -> _Solved:
        quotas = self.quotas
        if self.explored.sum() >= quotas.budget - 1e-9 or quotas.budget == quotas.supply.sum():
            return _Solved(np.full(len(self.mass), quotas.budget / quotas.supply.sum()), converged=True)
        pull = quotas.budget * fairness @ quotas.shares
        least = quotas.floors * (1 - 1e-6) if floors else np.zeros(len(pull))
        acting = (pull + least > 0) & quotas.member.any(0)
        problem = Problem(
            scores=self.scores,
            cells=self.cells,
            mass=self.mass * (1 - self.even),
            member=quotas.member[:, acting],
            budget=quotas.budget - self.explored.sum(),
            temperature=self.temperature,
            pull=pull[acting],
            floors=least[acting],
            given=(self.explored @ quotas.member)[acting],
        )
        solution = solve(problem, SEARCH_TOLERANCE)
        if floors and not solution.converged:  # the floors may be impossible to meet together with exploration
            return self._solve(fairness, floors=False)
        return _Solved(self.even + (1 - self.even) * solution.probabilities, solution.converged)

    def calls(self, chances: Floats) -> Floats:
        """Return each cell's expected calls, from the points' chances."""
        return np.bincount(self.cells, chances * self.mass).astype(float)

    def cut_offs(self, chances: Floats) -> Floats:
        """Return for each cell about the score of its next call.

        That is the score of its best point that is unlikely to be listed.
        """
        cut_offs = np.full(len(self.quotas.supply), self.scores.min())
        is_unlikely = chances < (1 + self.even) / 2
        np.maximum.at(cut_offs, self.cells[is_unlikely], self.scores[is_unlikely])
        return cut_offs

    def value(self, chances: Floats) -> float:
        """Return Σ chance · score over all mothers, from the points' chances."""
        return float((chances * self.mass * self.scores).sum())

    def least_fairness(self) -> Floats:
        """Return the least fairness weight for each attribute that meets its KL limit.

        The weights are searched for one at a time, while the others stay fixed.
        """
        attributes = len(self.quotas.thresholds)
        fairness = np.zeros(attributes)

        def meets(attribute: int, weight: float) -> bool:
            trial = fairness.copy()
            trial[attribute] = weight
            chances, converged = self._solve(trial, floors=True)
            kl = self.quotas.kl(self.calls(chances))
            return converged and bool(kl[attribute] <= self.quotas.thresholds[attribute])

        for _ in range(1 if attributes == 1 else ROUNDS):
            for attribute in range(attributes):
                fairness[attribute] = least_weight(
                    partial(meets, attribute),
                    ladder=(0, MOST_WEIGHT * self.temperature),
                    bisect_from=LEAST_WEIGHT * self.temperature,
                )
        return fairness

    def within(self, counts: Integers) -> Floats:
        """Return each mother's chance, given that each cell gets exactly `counts[cell]` calls."""
        chances = chances_within(self.scores, self.mass, self.cells, counts, self.even, self.temperature)
        return chances[self.point_of_mother]
