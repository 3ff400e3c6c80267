"""The policy that `faircall run` follows, in a form that is quick enough to play over many past weeks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scheduler.config import Settings
from scheduler.core.offpolicy.baselines import top
from scheduler.fairness.standard import standards
from scheduler.records.arrays import Array
from scheduler.records.week import Allocation, Cohort, Forecast


@dataclass(frozen=True)
class WeeklyPolicy:
    """Each cell keeps its share of this week's real list, which has the floors, may_exceed and both attributes."""

    cells: Array  # [mother]
    shares: Array  # [cell]
    exploration: float

    @classmethod
    def from_run(cls, settings: Settings, cohort: Cohort, forecast: Forecast, allocation: Allocation) -> Self:
        cells = np.zeros(len(cohort.state), np.int64)
        for standard in standards(settings, cohort, forecast):
            cells = cells * len(standard.labels) + standard.of_label[cohort.roster.attributes[standard.attribute].codes]
        calls = np.bincount(cells[cohort.enrolled], allocation.chances, cells.max() + 1)
        return cls(cells=cells, shares=calls / calls.sum(), exploration=allocation.findings.exploration)

    def chances(self, mothers: Array, scores: Array, mass: Array, budget: float) -> Array:
        cells = self.cells[mothers]
        even = min(1.0, self.exploration * budget / mass.sum())
        supply = np.bincount(cells, mass, len(self.shares))
        unexplored = budget * self.shares - even * supply
        best = top(scores, mass, cells, unexplored / ((1 - even) or 1))
        return np.where(unexplored[cells] > 0, even + (1 - even) * best, budget * self.shares[cells] / supply[cells])
