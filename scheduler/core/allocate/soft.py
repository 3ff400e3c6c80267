"""The soft top-k over a whole roster, beside an even share of exploration."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from scheduler.core.allocate.counts import Quotas
from scheduler.core.allocate.dual import Problem, solve
from scheduler.core.allocate.search import least_weight
from scheduler.records.arrays import Array

LIST_SOFTNESS = 0.02  # the temperature, as a share of the mean index of the best `budget` mothers
LONG_LIST = 300  # calls. A shorter list is softer, so that enough of it is left to chance to show what calls do
MOST_SOFTNESS = 0.04
LEAST_SCALE = 1e-3  # of the largest index of either sign, for when the best are near zero
NEGLIGIBLE = 1e-12
RESOLUTION = 64  # steps in one temperature, to which scores are rounded
SEARCH_TOLERANCE = 1e-6
HALVINGS = 60  # of the range of a cut-off, which leaves the stored chances exact to rounding
SURE = 40  # temperatures from the cut-off, at which a chance is 0 or 1
LEAST_WEIGHT = 1e-2  # the range searched for λ, in temperatures
MOST_WEIGHT = 1e5
ROUNDS = 3  # of the search, where one attribute's weight moves another's KL


def list_temperature(scores: Array, budget: int) -> float:
    best = np.partition(scores, -budget)[-budget:]
    scale = max(float(np.abs(best).mean()), LEAST_SCALE * float(np.abs(scores).max()))
    softness = np.clip(LIST_SOFTNESS * (LONG_LIST / budget) ** 0.5, LIST_SOFTNESS, MOST_SOFTNESS)
    return float(softness) * (scale if scale > NEGLIGIBLE else 1.0)


def chances_within(scores: Array, mass: Array, cells: Array, calls: Array, even: float, temperature: float) -> Array:
    """[point]: the plain soft top-k in each cell, for its `calls`, beside the `even` chance where there is room."""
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
    chances: Array
    converged: bool


class SoftPolicy:
    """Mothers with one cell and one rounded score are one point, so a solve costs the same for any roster."""

    def __init__(self, scores: Array, cells: Array, quotas: Quotas, exploration: float) -> None:
        self.quotas = quotas
        self.even = exploration * quotas.budget / len(scores)  # each mother's chance from exploration
        self.temperature = list_temperature(scores, quotas.budget)
        steps = np.round(scores / self.temperature * RESOLUTION).astype(np.int64)
        keys = steps * len(quotas.member) + cells
        points, self.point_of_mother, self.mass = np.unique(keys, return_inverse=True, return_counts=True)
        steps, self.cells = np.divmod(points, len(quotas.member))
        self.scores = steps * self.temperature / RESOLUTION

    @property
    def explored(self) -> Array:
        """[cell]: the calls that exploration gives it."""
        return self.even * self.quotas.supply

    def chances(self, fairness: Array, floors: bool) -> Array:
        """[point], at the weights `fairness[attribute]`: as near as the solver came, which whole counts then mend."""
        return self._solve(fairness, floors).chances

    def _solve(self, fairness: Array, floors: bool) -> _Solved:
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
        if floors and not solution.converged:  # they may be out of reach beside exploration
            return self._solve(fairness, floors=False)
        return _Solved(self.even + (1 - self.even) * solution.probabilities, solution.converged)

    def calls(self, chances: Array) -> Array:
        """[cell]: expected."""
        return np.bincount(self.cells, chances * self.mass)

    def cut_offs(self, chances: Array) -> Array:
        """[cell]: about the score of its next call. It is that of the best point that is more out than in."""
        found = np.full(len(self.quotas.supply), self.scores.min())
        out = chances < (1 + self.even) / 2
        np.maximum.at(found, self.cells[out], self.scores[out])
        return found

    def value(self, chances: Array) -> float:
        return float((chances * self.mass * self.scores).sum())

    def least_fairness(self) -> Array:
        """[attribute]: each weight is searched for in turn, with the others held."""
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

    def within(self, counts: Array) -> Array:
        """Each mother's chance once every cell's count is fixed."""
        chances = chances_within(self.scores, self.mass, self.cells, counts, self.even, self.temperature)
        return chances[self.point_of_mother]
