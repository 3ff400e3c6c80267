"""The policy that `faircall run` follows, in a form that is quick enough to play over many past weeks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scheduler.config import Settings
from scheduler.core.offpolicy.baselines import top
from scheduler.fairness.standard import standards
from scheduler.records.arrays import Floats, Integers, RosterRows
from scheduler.records.week import Allocation, Cohort, Forecast


@dataclass(frozen=True)
class WeeklyPolicy:
    """An approximate policy in which each cell gets the same share of the calls as on this week's real list.

    Those shares already reflect the floors, `may_exceed` and both attributes.
    """

    cells: Integers  # [mother]
    shares: Floats  # [cell]
    exploration: float

    @classmethod
    def from_run(cls, settings: Settings, cohort: Cohort, forecast: Forecast, allocation: Allocation) -> Self:
        """Return the policy with the shares and the exploration of this week's allocation."""
        cells = np.zeros(len(cohort.state), np.int64)
        for standard in standards(settings, cohort, forecast):
            cells = cells * len(standard.labels) + standard.of_label[cohort.roster.attributes[standard.attribute].codes]
        calls = np.bincount(cells[cohort.enrolled], allocation.chances, cells.max() + 1)
        return cls(cells=cells, shares=calls / calls.sum(), exploration=allocation.findings.exploration)

    def chances(self, mothers: RosterRows, scores: Floats, mass: Floats, budget: float) -> Floats:
        """Return each row's chance of one of `budget` calls. A row stands for `mass` mothers like its own."""
        cells = self.cells[mothers]
        even = min(1.0, self.exploration * budget / mass.sum())
        supply = np.bincount(cells, mass, len(self.shares))
        unexplored = budget * self.shares - even * supply
        best = top(scores, mass, cells, unexplored / ((1 - even) or 1))
        return np.where(unexplored[cells] > 0, even + (1 - even) * best, budget * self.shares[cells] / supply[cells])
