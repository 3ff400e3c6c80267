"""The weekly policy: the least fairness weight that meets the audit, whole counts, and a draw."""

from dataclasses import dataclass

import numpy as np

from scheduler.core.allocate.counts import Quotas, fairest, nearest
from scheduler.core.allocate.draw import draw, in_blocks
from scheduler.core.allocate.dual import Problem, solve
from scheduler.core.allocate.topk import cross
from scheduler.records.bits import Array
from scheduler.records.week import Standard

SOFTNESS = 0.02  # the temperature, as a share of the mean index of the best `budget` mothers
TOLERANCE = 1e-10


@dataclass(frozen=True)
class Plan:
    chances: Array  # [mother]: exact chances of being listed
    order: Array  # the listed rows, first to call first
    fairness: list[float]  # λ for each attribute
    temperature: float
    unconstrained: Array  # [group]: expected calls with no fairness limit
    unconstrained_value: float  # Σ chance · score
    curve: list[tuple[float, float, float]]  # λ, the first attribute's KL, value; with no floors


def top_mean(scores: Array, budget: int) -> float:
    return float(np.abs(np.partition(scores, -budget)[-budget:]).mean()) or 1.0


def quotas_for(standards: list[Standard], eligible: Array) -> tuple[Quotas, Array]:
    """The audit's demands, and each eligible mother's cell."""
    sizes = [len(s.labels) for s in standards]
    cells, member = cross(np.column_stack([s.groups[eligible] for s in standards]), sizes)
    shares = np.repeat(np.eye(len(sizes)), sizes, axis=1) * np.concatenate([s.target for s in standards])
    floors, thresholds = np.concatenate([s.floors for s in standards]), np.array([s.threshold for s in standards])
    return Quotas(member, np.bincount(cells), standards[0].budget, shares, floors, thresholds), cells


class _Soft:
    """The soft top-k beside an even share of exploration.

    Scores are rounded to a 64th of the temperature and counted, so a solve costs the same for any roster.
    """

    def __init__(self, scores: Array, cells: Array, quotas: Quotas, exploration: float) -> None:
        self.quotas, self.even = quotas, exploration * quotas.budget / len(scores)
        self.temperature = SOFTNESS * top_mean(scores, quotas.budget)
        steps = np.round(scores / self.temperature * 64).astype(np.int64)
        keys, self.point, self.mass = np.unique(
            steps * len(quotas.member) + cells, return_inverse=True, return_counts=True
        )
        steps, self.cells = np.divmod(keys, len(quotas.member))
        self.scores = steps * self.temperature / 64

    def chances(self, fairness: Array, floors: bool) -> Array:
        q = self.quotas
        given = self.even * q.supply
        if given.sum() >= q.budget - 1e-9 or q.budget == q.supply.sum():
            return np.full(len(self.mass), q.budget / q.supply.sum())
        pull, least = q.budget * fairness @ q.shares, q.floors * floors * (1 - 1e-6)
        on = (pull + least > 0) & q.member.any(0)
        problem = Problem(
            self.scores, self.cells, self.mass * (1 - self.even), q.member[:, on], q.budget - given.sum(),
            self.temperature, pull[on], least[on], (given @ q.member)[on],
        )  # fmt: skip
        # Floors may be out of reach beside exploration. The whole counts meet them regardless.
        return self.even + (1 - self.even) * solve(problem, 1e-6).probabilities

    def calls(self, chances: Array) -> Array:
        return np.bincount(self.cells, chances * self.mass)

    def value(self, chances: Array) -> float:
        return float((chances * self.mass * self.scores).sum())

    def least_fairness(self) -> Array:
        """Bisect each attribute's weight in turn, to 1%."""
        fairness = np.zeros(len(self.quotas.thresholds))

        def meets(attribute: int, weight: float) -> bool:
            fairness[attribute] = weight
            kl = self.quotas.kl(self.calls(self.chances(fairness, floors=True)))
            return bool(kl[attribute] <= self.quotas.thresholds[attribute])

        for attribute in list(range(len(fairness))) * (1 if len(fairness) == 1 else 3):
            if meets(attribute, 0.0):
                continue
            low, high = 1e-2 * self.temperature, 1e5 * self.temperature
            while high > 1.01 * low:
                middle = (low * high) ** 0.5
                low, high = (low, middle) if meets(attribute, middle) else (middle, high)
            fairness[attribute] = high
        return fairness

    def within(self, counts: Array) -> Array:
        """Each mother's chance once every cell's count is fixed."""
        chances, none = np.empty(len(self.mass)), np.empty(0)
        for cell, (count, supply) in enumerate(zip(counts, self.quotas.supply, strict=True)):
            rows, rest = self.cells == cell, count - self.even * supply
            if rest <= 1e-9 or count == supply:
                chances[rows] = count / supply
                continue
            mass = self.mass[rows] * (1 - self.even)
            problem = Problem(
                self.scores[rows],
                0 * self.cells[rows],
                mass,
                np.empty((1, 0)),
                rest,
                self.temperature,
                none,
                none,
                none,
            )
            solution = solve(problem, TOLERANCE)
            if not solution.converged:
                raise ArithmeticError(f"the soft top-k stopped {solution.error:.1e} short")
            chances[rows] = self.even + (1 - self.even) * solution.probabilities
        return chances[self.point]


def plan(scores: Array, cells: Array, quotas: Quotas, exploration: float, rng: np.random.Generator) -> Plan:
    """Draw a list that passes the audit if any can, and otherwise the fairest list there is."""
    soft = _Soft(scores, cells, quotas, exploration)
    free = soft.chances(np.zeros(len(quotas.thresholds)), floors=False)
    fairness, counts = np.zeros(len(quotas.thresholds)), fairest(quotas)
    if counts is None:
        wanted = soft.calls(free)
        counts = np.diff(np.round(np.cumsum(wanted)), prepend=0).astype(np.int64).clip(0, quotas.supply)
    elif quotas.passes(counts):
        fairness = soft.least_fairness()
        close = nearest(quotas, soft.calls(soft.chances(fairness, floors=True)), soft.even * quotas.supply)
        counts = counts if close is None else close
    chances = soft.within(counts)
    by_cell = np.split(np.argsort(cells.astype(np.int16), kind="stable"), np.cumsum(quotas.supply)[:-1])
    listed = np.concatenate([rows[draw(chances[rows], n, rng)] for rows, n in zip(by_cell, counts, strict=True)])
    curve = []
    for weight in (0, *soft.temperature * np.geomspace(0.3, 1000, 9)):
        swept = soft.chances(np.full(len(fairness), weight), floors=False)
        curve.append((float(weight), float(quotas.kl(soft.calls(swept))[0]), soft.value(swept)))
    return Plan(
        chances=chances,
        order=listed[in_blocks(scores[listed], cells[listed], quotas.member, rng)],
        fairness=fairness.tolist(),
        temperature=soft.temperature,
        unconstrained=soft.calls(free) @ quotas.member,
        unconstrained_value=soft.value(free),
        curve=curve,
    )
