"""Connects the calls in each of the audit's cells to the callers who can make them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scheduler.core.allocate.assign_callers import CallerAssignment
from scheduler.core.allocate.integer_program import IntegerProgram, Variables, incidence
from scheduler.core.allocate.rounding import rounded_flow
from scheduler.records.arrays import Flags, Floats, Integers, Positions
from scheduler.records.team import Team


@dataclass(frozen=True)
class Routes:
    """The mothers who may be drawn, grouped into routes.

    A route holds those who share a cell and a kind. Mothers are of one kind if the same callers can serve them.
    """

    team: Team  # with the capacity that is left beside the kept calls
    free: Positions  # among the eligible mothers, those who may be drawn
    of_mother: Integers  # [free mother]: her route
    cells: Integers  # [route]
    kinds: Integers  # [route]
    fixed: Floats  # [cell]: mothers who are on the list in any case
    must_by_kind: Integers  # [kind]: the fixed mothers who still need a caller

    @classmethod
    def for_team(cls, team: Team, cells: Integers, kinds: Integers, must: Flags, kept: Flags) -> Self:
        """Group the eligible mothers into routes. Each array has one item for each eligible mother.

        Those flagged in `must` or `kept` are on the list in any case. The `kept` have callers already.
        """
        free = np.flatnonzero(~(must | kept))
        keys, of_mother = np.unique((cells * len(team.serves) + kinds)[free], return_inverse=True)
        route_cells, route_kinds = np.divmod(keys, len(team.serves))
        return cls(
            team=team,
            free=free,
            of_mother=of_mother,
            cells=route_cells,
            kinds=route_kinds,
            fixed=np.bincount(cells, must | kept).astype(float),
            must_by_kind=np.bincount(kinds[must & ~kept], minlength=len(team.serves)),
        )

    @property
    def supply(self) -> Integers:
        """Return the number of mothers on each route."""
        return np.bincount(self.of_mother, minlength=len(self.cells))


class Flows:
    """The part of an integer program that requires a caller for each of the `counts[cell]` calls."""

    def __init__(self, program: IntegerProgram, routes: Routes, counts: Variables) -> None:
        self.routes = routes
        self.calls = program.unknowns(len(routes.cells), high=routes.supply)
        self.assignment = assignment = CallerAssignment(program, routes.team)
        by_cell = incidence(routes.cells, counts.size)
        by_kind = incidence(routes.kinds, len(routes.team.serves))
        program.require({counts: 1, self.calls: -by_cell}, routes.fixed, routes.fixed)
        must = routes.must_by_kind
        program.require({assignment.calls: assignment.by_kind, self.calls: -by_kind}, must, must)

    def rounded(self, solution: Floats, rng: np.random.Generator) -> Integers:
        """Return whole calls for each route, by rounding the program's `solution` at random.

        The rounding keeps each cell's count and each caller's capacity, and each route is right on average.
        """
        routes = self.routes
        assignment = self.assignment
        first_kind = len(routes.fixed)
        first_caller = first_kind + len(routes.team.serves)
        callers = first_caller + np.arange(len(routes.team.capacity))
        end = np.full(len(callers), first_caller + len(callers))
        assigned = assignment.calls.values_in(solution)
        tails = np.concatenate([routes.cells, first_kind + assignment.kinds, callers])
        heads = np.concatenate([first_kind + routes.kinds, first_caller + assignment.callers, end])
        flow = np.concatenate([self.calls.values_in(solution), assigned, assignment.by_caller @ assigned])
        return rounded_flow(tails, heads, flow, rng)[: len(routes.cells)]
