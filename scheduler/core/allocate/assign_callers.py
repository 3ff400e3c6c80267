"""Assigns mothers to callers. This is a network flow, so requiring whole numbers does not make the optimum worse."""

import numpy as np

from scheduler.core.allocate.integer_program import IntegerProgram, incidence
from scheduler.records.arrays import Integers, RosterRows
from scheduler.records.team import NOBODY, Team


class CallerAssignment:
    """The part of an integer program that holds each caller's calls to each kind of mother, within her capacity."""

    def __init__(self, program: IntegerProgram, team: Team, whole: bool = False) -> None:
        # These two arrays have one item for each pair of a kind and a caller who serves it.
        self.kinds, self.callers = np.nonzero(team.serves)
        self.calls = program.unknowns(len(self.kinds), whole=whole)
        self.by_kind = incidence(self.kinds, len(team.serves))
        self.by_caller = incidence(self.callers, len(team.capacity))
        program.require({self.calls: self.by_caller}, high=team.capacity)


def _solve(program: IntegerProgram) -> Integers:
    solution = program.solve(gap=0)
    assert solution is not None  # calling nobody is always a solution
    return np.round(solution).astype(np.int64)


def most_calls(team: Team, mothers: RosterRows) -> int:
    """Return the largest number of these mothers that the team could phone."""
    program = IntegerProgram()
    assignment = CallerAssignment(program, team)
    kinds = len(team.serves)
    served = program.unknowns(kinds, high=np.bincount(team.kinds[mothers], minlength=kinds), cost=-1)
    program.require({assignment.calls: assignment.by_kind, served: -1}, 0, 0)
    return int(served.values_in(_solve(program)).sum())


def _interleaved(callers: Integers, calls: Integers) -> Integers:
    """Return a sequence in which each caller appears as many times as her `calls`, at even intervals."""
    places = [(np.arange(count) + 0.5) / count for count in calls if count]
    return np.repeat(callers, calls)[np.argsort(np.concatenate([[], *places]), kind="stable")]


def assign(team: Team, mothers: RosterRows, given: Integers) -> Integers:
    """Return a caller for each of `mothers`. If the team cannot phone them all, the last ones get NOBODY.

    `given` has the caller of each call that is already assigned. Loads are as even as possible, relative to the
    callers' capacities. Neighbours in `mothers` go to different callers.
    """
    callers = np.full(len(mothers), NOBODY)
    spare = team.with_capacity_left(given)
    kinds = team.kinds[mothers]
    if not spare.can_serve[mothers].any():
        return callers
    program = IntegerProgram()
    assignment = CallerAssignment(program, spare, whole=True)
    # A call costs the share of the caller's capacity that is then in use. Serving a mother always gains more than that.
    served = program.unknowns(len(mothers), high=1, cost=-np.arange(len(mothers), 0, -1) - 1, whole=True)
    room = np.minimum(spare.capacity, team.serves[kinds].sum(0))
    caller = np.repeat(np.arange(len(room)), room)
    nth = np.concatenate([np.arange(count) for count in room]) + team.load(given)[caller]
    places = program.unknowns(len(caller), high=1, cost=(nth + 0.5) / team.capacity[caller])
    program.require({assignment.calls: assignment.by_kind, served: -incidence(kinds, len(team.serves))}, 0, 0)
    program.require({assignment.calls: assignment.by_caller, places: -incidence(caller, len(room))}, 0, 0)
    solution = _solve(program)
    calls = assignment.calls.values_in(solution)
    for kind in np.unique(kinds):
        links = assignment.kinds == kind
        callers[(kinds == kind) & (served.values_in(solution) > 0)] = _interleaved(
            assignment.callers[links], calls[links]
        )
    return callers
