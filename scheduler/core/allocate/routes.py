"""How a list's calls get from the audit's cells to callers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scheduler.core.allocate.assign_callers import CallerAssignment
from scheduler.core.allocate.integer_program import IntegerProgram, Variables, incidence
from scheduler.core.allocate.rounding import rounded_flow
from scheduler.records.arrays import Array
from scheduler.records.team import Team


@dataclass(frozen=True)
class Routes:
    """A route holds the free mothers who share a cell and a kind."""

    team: Team  # with the capacity that is left beside the kept calls
    free: Array  # the rows of the eligible mothers who may be drawn
    of_mother: Array  # [free mother]: her route
    cells: Array  # [route]
    kinds: Array  # [route]
    fixed: Array  # [cell]: mothers who are on the list in any case
    must_by_kind: Array  # those of them who still need a caller

    @classmethod
    def for_team(cls, team: Team, cells: Array, kinds: Array, must: Array, kept: Array) -> Self:
        """The arrays have one row for each eligible mother. The kept have callers already."""
        free = np.flatnonzero(~(must | kept))
        keys, of_mother = np.unique((cells * len(team.serves) + kinds)[free], return_inverse=True)
        own_cells, own_kinds = np.divmod(keys, len(team.serves))
        return cls(
            team=team,
            free=free,
            of_mother=of_mother,
            cells=own_cells,
            kinds=own_kinds,
            fixed=np.bincount(cells, must | kept),
            must_by_kind=np.bincount(kinds[must & ~kept], minlength=len(team.serves)),
        )

    @property
    def supply(self) -> Array:
        return np.bincount(self.of_mother, minlength=len(self.cells))


class Flows:
    """Adds to a programme the demand that every one of its `counts[cell]` calls has a caller."""

    def __init__(self, programme: IntegerProgram, routes: Routes, counts: Variables) -> None:
        self.routes = routes
        self.calls = programme.unknowns(len(routes.cells), high=routes.supply)
        self.assignment = assignment = CallerAssignment(programme, routes.team)
        by_cell = incidence(routes.cells, counts.size)
        by_kind = incidence(routes.kinds, len(routes.team.serves))
        programme.require({counts: 1, self.calls: -by_cell}, routes.fixed, routes.fixed)
        must = routes.must_by_kind
        programme.require({assignment.calls: assignment.by_kind, self.calls: -by_kind}, must, must)

    def rounded(self, solution: Array, rng: np.random.Generator) -> Array:
        """[route]: whole calls that keep each cell's count and each caller's capacity, and are right on average."""
        routes = self.routes
        assignment = self.assignment
        first_kind = len(routes.fixed)
        first_caller = first_kind + len(routes.team.serves)
        callers = first_caller + np.arange(len(routes.team.capacity))
        end = np.full(len(callers), first_caller + len(callers))
        dealt = assignment.calls.values_in(solution)
        tails = np.concatenate([routes.cells, first_kind + assignment.kinds, callers])
        heads = np.concatenate([first_kind + routes.kinds, first_caller + assignment.callers, end])
        flow = np.concatenate([self.calls.values_in(solution), dealt, assignment.by_caller @ dealt])
        return rounded_flow(tails, heads, flow, rng)[: len(routes.cells)]
