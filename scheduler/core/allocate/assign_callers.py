"""Gives mothers to callers. These are flows in a network, so a whole-number optimum costs no more than any other."""

import numpy as np

from scheduler.core.allocate.integer_program import IntegerProgram, incidence
from scheduler.records.arrays import Array
from scheduler.records.team import NOBODY, Team


class CallerAssignment:
    """Adds to a programme the calls that each caller makes to each kind of mother, within her capacity."""

    def __init__(self, programme: IntegerProgram, team: Team, whole: bool = False) -> None:
        self.kinds, self.callers = np.nonzero(team.serves)  # [link]
        self.calls = programme.unknowns(len(self.kinds), whole=whole)
        self.by_kind = incidence(self.kinds, len(team.serves))
        self.by_caller = incidence(self.callers, len(team.capacity))
        programme.require({self.calls: self.by_caller}, high=team.capacity)


def _solved(programme: IntegerProgram) -> Array:
    solution = programme.solve(gap=0)
    assert solution is not None  # nobody need be called
    return np.round(solution).astype(np.int64)


def most_calls(team: Team, mothers: Array) -> int:
    """How many of these the team could phone."""
    programme = IntegerProgram()
    assignment = CallerAssignment(programme, team)
    kinds = len(team.serves)
    served = programme.unknowns(kinds, high=np.bincount(team.kinds[mothers], minlength=kinds), cost=-1)
    programme.require({assignment.calls: assignment.by_kind, served: -1}, 0, 0)
    return int(served.values_in(_solved(programme)).sum())


def _interleaved(callers: Array, calls: Array) -> Array:
    """Each caller as often as her `calls`, at even intervals."""
    places = [(np.arange(count) + 0.5) / count for count in calls if count]
    return np.repeat(callers, calls)[np.argsort(np.concatenate([[], *places]), kind="stable")]


def deal(team: Team, mothers: Array, given: Array) -> Array:
    """A caller for each of `mothers`, beside the calls already `given` out. Where not all fit, the last get NOBODY.

    Loads are as even as can be, for the callers' capacities. Neighbours in `mothers` go to different callers.
    """
    callers = np.full(len(mothers), NOBODY)
    spare = team.after(given)
    kinds = team.kinds[mothers]
    if not spare.can_serve[mothers].any():
        return callers
    programme = IntegerProgram()
    assignment = CallerAssignment(programme, spare, whole=True)
    # A call costs the share of her capacity that is then in use, which is less than any mother's worth.
    served = programme.unknowns(len(mothers), high=1, cost=-np.arange(len(mothers), 0, -1) - 1, whole=True)
    room = np.minimum(spare.capacity, team.serves[kinds].sum(0))
    caller = np.repeat(np.arange(len(room)), room)
    nth = np.concatenate([np.arange(count) for count in room]) + team.load(given)[caller]
    places = programme.unknowns(len(caller), high=1, cost=(nth + 0.5) / team.capacity[caller])
    programme.require({assignment.calls: assignment.by_kind, served: -incidence(kinds, len(team.serves))}, 0, 0)
    programme.require({assignment.calls: assignment.by_caller, places: -incidence(caller, len(room))}, 0, 0)
    solution = _solved(programme)
    calls = assignment.calls.values_in(solution)
    for kind in np.unique(kinds):
        links = assignment.kinds == kind
        callers[(kinds == kind) & (served.values_in(solution) > 0)] = _interleaved(
            assignment.callers[links], calls[links]
        )
    return callers
