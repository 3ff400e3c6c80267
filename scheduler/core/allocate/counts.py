"""Finds whole numbers of calls for the cells that pass the audit, with a small integer program.

A cell holds the mothers who share a group in every attribute. The KL limit is convex in the counts, so it is
approximated by chords of the logarithm. Chords are added until the solution violates none.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from scheduler.core.allocate.integer_program import IntegerProgram, SolverFailed, Terms, Variables
from scheduler.core.allocate.routes import Flows, Routes
from scheduler.records.arrays import Array, Floats, Integers
from scheduler.records.week import Balance

_SCALE = 1e4  # lifts KL well above the solver's feasibility tolerance
_IMBALANCE_COST = 20  # the cost of each call by which an average group is out of balance. Moving a call costs 2
_NODES = 100  # the search limit for the nearest counts. Proving that none is nearer can take minutes
_TIE_BREAK = 0.4  # the most by which a cell's worth changes the cost of a call
# A cell's distance is the largest of slope · |calls - wanted| - discount · wanted. A large move costs more per call,
# since it reaches the cell's best mothers. So a move that the balance needs is shared among the cells.
_CONVEX_DISTANCE = ((1, 0), (1.25, 0.0125), (1.5, 0.05), (1.75, 0.125))


@dataclass(frozen=True)
class Steering:
    """One attribute's balance over recent weeks, and which cells belong to each of its units."""

    member: Floats  # [cell, unit]
    balance: Balance


@dataclass(frozen=True)
class Quotas:
    """What the audit requires of a list. The groups of all attributes lie along one axis."""

    member: Floats  # [cell, group]: 1 where the cell belongs to the group
    supply: Integers  # [cell]: eligible mothers
    budget: int
    shares: Floats  # [attribute, group]: the target, 0 outside the attribute
    floors: Integers  # [group]: the fewest calls allowed
    thresholds: Floats  # [attribute]: the KL limit
    steering: list[Steering]  # for each attribute. It guides the choice among the lists that pass
    routes: Routes | None = None  # where there is a team, or some mothers are on the list in any case
    every_group: bool = True  # whether each group that is owed calls must get one, as a finite KL needs

    def without_floors(self) -> Self:
        """Return these quotas with no least number of calls for any group."""
        return replace(self, floors=np.zeros_like(self.floors), every_group=False)

    def kl(self, counts: Array) -> Floats:
        """Return each attribute's KL(target ‖ shares of the calls), from the whole or expected `counts[cell]`."""
        calls = np.maximum(counts @ self.member, 1e-300)
        return (self.shares * np.log(np.where(self.shares > 0, self.shares * self.budget / calls, 1))).sum(1)

    def passes(self, counts: Integers) -> bool:
        """Return whether a list with `counts[cell]` calls meets every KL limit and every floor."""
        return bool((self.kl(counts) <= self.thresholds + 1e-12).all() and (counts @ self.member >= self.floors).all())


class Counts:
    """An integer program for calls per cell that fill the budget and meet the floors."""

    def __init__(
        self, quotas: Quotas, must_pass: bool, least: ArrayLike = 0, cost: ArrayLike = 0, whole: bool = True
    ) -> None:
        """With `must_pass`, require the KL limits. Without it, minimise the largest excess over them.

        `least` and `cost` are each cell's fewest calls and its cost per call. `whole=False` allows fractions of calls.
        """
        self.quotas = quotas
        self.fair = quotas.shares.sum(0) * quotas.budget  # [group]
        self.program = program = IntegerProgram()
        self.counts = program.unknowns(len(quotas.supply), low=least, high=quotas.supply, cost=cost, whole=whole)
        self.flows = Flows(program, quotas.routes, self.counts) if quotas.routes else None
        floors = np.maximum(quotas.floors, (self.fair > 0) & quotas.every_group)
        self.calls = program.unknowns(len(self.fair), low=floors, whole=whole)  # [group]
        self.logs = program.unknowns(len(self.fair), low=-np.inf)  # [group]: log(calls / fair calls)
        excess = program.unknowns(1, low=-np.inf, high=0 if must_pass else np.inf, cost=0 if must_pass else 1)
        program.require({self.counts: np.ones((1, len(quotas.supply)))}, quotas.budget, quotas.budget)
        program.require({self.counts: quotas.member.T, self.calls: -1}, 0, 0)
        attributes = np.ones((len(quotas.thresholds), 1))
        program.require({self.logs: quotas.shares, excess: attributes}, low=-_SCALE * quotas.thresholds)
        self.must_pass = must_pass
        self._chords: set[tuple[int, int]] = set()  # (g, j): group g has the chord from j calls to j + 1
        self.add_chords(self.fair)

    def add_chords(self, calls: Floats) -> bool:
        """Add the chords of the logarithm around `calls[group]`. Return False if the program had them all already."""
        audited = np.flatnonzero(self.fair > 0).tolist()
        fresh = {(g, max(1, int(calls[g]) + step)) for g in audited for step in (-1, 0, 1)} - self._chords
        if not fresh:
            return False
        self._chords |= fresh
        g, j = np.array(sorted(fresh)).T
        slope = _SCALE * np.log1p(1 / j)
        of_group = np.eye(len(self.fair))[g]
        terms: Terms = {self.logs: of_group, self.calls: -slope[:, None] * of_group}
        self.program.require(terms, high=_SCALE * np.log(j / self.fair[g]) - slope * j)
        return True

    def solve(self, nodes: int | None = None) -> Integers | None:
        """Return the best calls per cell, or None if there are none. `nodes` limits each search."""
        while (solution := self.program.solve(nodes=nodes)) is not None:
            counts = np.round(self.counts.values_in(solution)).astype(np.int64)
            if (self.must_pass and self.quotas.passes(counts)) or not self.add_chords(counts @ self.quotas.member):
                return counts
        return None


def _steer(program: IntegerProgram, counts: Variables, steering: Steering) -> None:
    """Add a cost for imbalance: each unit should have ratio · rate ≤ calls / owed ≤ rate, for one common rate."""
    balance = steering.balance
    steered = balance.owed > 0
    if not balance.ratio or steered.sum() < 2:
        return
    member = steering.member.T[steered]
    owed = balance.owed[steered]
    calls = balance.calls[steered]
    rate = program.unknowns(1)
    miss = program.unknowns(len(owed), cost=_IMBALANCE_COST * np.sqrt(owed.mean() / owed))
    program.require({counts: member, miss: 1, rate: -balance.ratio * owed[:, None]}, low=-calls)
    most = np.where(balance.may_exceed[steered], np.inf, -calls)
    program.require({counts: member, miss: -1, rate: -owed[:, None]}, high=most)


def fairest_counts(quotas: Quotas) -> Integers | None:
    """Return the calls per cell that are furthest under the KL limits, or least over them.

    Return None if no counts meet the floors with a finite KL.
    """
    return Counts(quotas, must_pass=False).solve()


def can_pass(quotas: Quotas) -> bool:
    """Return whether any list can meet these quotas."""
    counts = fairest_counts(quotas)
    return counts is not None and quotas.passes(counts)


def nearest_passing_counts(quotas: Quotas, wanted: Floats, explored: Floats, worth: Floats) -> Integers | None:
    """Return calls per cell that pass the audit, keep the groups in balance, and are nearest to `wanted[cell]`.

    Where the audit allows, each cell gets at least the calls that exploration gives it, `explored[cell]`. Ties go to
    the cells whose next call has more `worth`. Return None if the search finds no such counts.
    """
    tie_break = -_TIE_BREAK * (worth - worth.min()) / (np.ptp(worth) or 1)
    # Room for exploration would mean a call every week, which is too many for a unit that is owed less.
    for steering in quotas.steering:
        explored = np.where(steering.member @ steering.balance.owed_now >= 1, explored, 0)
    for least in (np.ceil(explored - 1e-9), np.floor(explored), np.zeros(len(wanted))):
        problem = Counts(quotas, must_pass=True, least=least, cost=tie_break)
        problem.add_chords(wanted @ quotas.member)
        distance = problem.program.unknowns(len(wanted), cost=1)
        for slope, discount in _CONVEX_DISTANCE:
            for side in (slope, -slope):
                problem.program.require({distance: 1, problem.counts: -side}, low=-(side + discount) * wanted)
        for steering in quotas.steering:
            _steer(problem.program, problem.counts, steering)
        with suppress(SolverFailed):  # whoever asked has other counts that pass, and can use those
            counts = problem.solve(_NODES)
            if counts is not None and quotas.passes(counts):
                return counts
    return None
