"""Whole-number calls per cell that pass the audit, as a small integer programme.

The KL limit is convex in the counts, so it enters as chords of the logarithm, added until none is violated.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from scheduler.core.allocate.integer_program import IntegerProgram, SolverFailed, Terms, Variables
from scheduler.core.allocate.routes import Flows, Routes
from scheduler.records.arrays import Array
from scheduler.records.week import Balance

_SCALE = 1e4  # lifts KL well above the solver's feasibility tolerance
_IMBALANCE_COST = 20  # of a call by which an average group is out of balance, where moving a call costs 2
_NODES = 100  # searched for the nearest counts. Proving that none is nearer can take minutes
_TIE_BREAK = 0.4  # the most by which a cell's worth changes the cost of a call
# A cell's distance is the largest of slope · |calls - wanted| - discount · wanted. Large moves cost more a call, since
# they reach its best mothers, so a move that balance needs is shared among the cells.
_CONVEX_DISTANCE = ((1, 0), (1.25, 0.0125), (1.5, 0.05), (1.75, 0.125))


@dataclass(frozen=True)
class Steering:
    member: Array  # [cell, unit]
    balance: Balance


@dataclass(frozen=True)
class Quotas:
    """The audit's demands, with the groups of all attributes side by side."""

    member: Array  # [cell, group]
    supply: Array  # [cell]
    budget: int
    shares: Array  # [attribute, group]: the target, 0 outside the attribute
    floors: Array  # [group]
    thresholds: Array  # [attribute]
    steering: list[Steering]  # for each attribute. It guides the choice among the lists that pass
    routes: Routes | None = None  # where there is a team, or some mothers are on the list in any case
    every_group: bool = True  # whether each group that is owed calls must get one, as a finite KL needs

    def without_floors(self) -> Self:
        return replace(self, floors=np.zeros_like(self.floors), every_group=False)

    def kl(self, counts: Array) -> Array:
        calls = np.maximum(counts @ self.member, 1e-300)
        return (self.shares * np.log(np.where(self.shares > 0, self.shares * self.budget / calls, 1))).sum(1)

    def passes(self, counts: Array) -> bool:
        return bool((self.kl(counts) <= self.thresholds + 1e-12).all() and (counts @ self.member >= self.floors).all())


class Counts:
    """The programme's common part: counts that fill the budget and meet the floors, and their excess KL."""

    def __init__(
        self, quotas: Quotas, must_pass: bool, least: ArrayLike = 0, cost: ArrayLike = 0, whole: bool = True
    ) -> None:
        self.quotas = quotas
        self.fair = quotas.shares.sum(0) * quotas.budget  # [group]
        self.programme = programme = IntegerProgram()
        self.counts = programme.unknowns(len(quotas.supply), low=least, high=quotas.supply, cost=cost, whole=whole)
        self.flows = Flows(programme, quotas.routes, self.counts) if quotas.routes else None
        floors = np.maximum(quotas.floors, (self.fair > 0) & quotas.every_group)
        self.calls = programme.unknowns(len(self.fair), low=floors, whole=whole)  # [group]
        self.logs = programme.unknowns(len(self.fair), low=-np.inf)  # of each group's calls over its fair number
        excess = programme.unknowns(1, low=-np.inf, high=0 if must_pass else np.inf, cost=0 if must_pass else 1)
        programme.require({self.counts: np.ones((1, len(quotas.supply)))}, quotas.budget, quotas.budget)
        programme.require({self.counts: quotas.member.T, self.calls: -1}, 0, 0)
        attributes = np.ones((len(quotas.thresholds), 1))
        programme.require({self.logs: quotas.shares, excess: attributes}, low=-_SCALE * quotas.thresholds)
        self.must_pass = must_pass
        self._chords: set[tuple[int, int]] = set()  # (g, j): group g has the one from j calls to j + 1
        self.add_chords(self.fair)

    def add_chords(self, calls: Array) -> bool:
        """Around these calls by group. False if it had them all."""
        audited = np.flatnonzero(self.fair > 0).tolist()
        fresh = {(g, max(1, int(calls[g]) + step)) for g in audited for step in (-1, 0, 1)} - self._chords
        if not fresh:
            return False
        self._chords |= fresh
        g, j = np.array(sorted(fresh)).T
        slope = _SCALE * np.log1p(1 / j)
        own = np.eye(len(self.fair))[g]
        terms: Terms = {self.logs: own, self.calls: -slope[:, None] * own}
        self.programme.require(terms, high=_SCALE * np.log(j / self.fair[g]) - slope * j)
        return True

    def solve(self, nodes: int | None = None) -> Array | None:
        while (solution := self.programme.solve(nodes=nodes)) is not None:
            counts = np.round(self.counts.values_in(solution)).astype(np.int64)
            if (self.must_pass and self.quotas.passes(counts)) or not self.add_chords(counts @ self.quotas.member):
                return counts
        return None


def _steer(programme: IntegerProgram, counts: Variables, steering: Steering) -> None:
    """For some rate, ratio · rate ≤ calls / owed ≤ rate for every unit, as nearly as the audit allows."""
    balance = steering.balance
    steered = balance.owed > 0
    if not balance.ratio or steered.sum() < 2:
        return
    member = steering.member.T[steered]
    owed = balance.owed[steered]
    calls = balance.calls[steered]
    rate = programme.unknowns(1)
    miss = programme.unknowns(len(owed), cost=_IMBALANCE_COST * np.sqrt(owed.mean() / owed))
    programme.require({counts: member, miss: 1, rate: -balance.ratio * owed[:, None]}, low=-calls)
    most = np.where(balance.may_exceed[steered], np.inf, -calls)
    programme.require({counts: member, miss: -1, rate: -owed[:, None]}, high=most)


def fairest(quotas: Quotas) -> Array | None:
    """The counts with the most room under the KL limits, or None if none meet the floors with a finite KL."""
    return Counts(quotas, must_pass=False).solve()


def can_pass(quotas: Quotas) -> bool:
    counts = fairest(quotas)
    return counts is not None and quotas.passes(counts)


def nearest(quotas: Quotas, wanted: Array, explored: Array, worth: Array) -> Array | None:
    """The passing counts that keep the groups in balance, and of those the nearest to `wanted`.

    Where the audit allows, each cell has room for the calls that are `explored`. Ties go to the cells whose next
    call has more `worth`.
    """
    tie_break = -_TIE_BREAK * (worth - worth.min()) / (np.ptp(worth) or 1)
    # Room for exploration would mean a call every week, which is too many for a unit that is owed less.
    for one in quotas.steering:
        explored = np.where(one.member @ one.balance.owed_now >= 1, explored, 0)
    for least in (np.ceil(explored - 1e-9), np.floor(explored), np.zeros(len(wanted))):
        problem = Counts(quotas, must_pass=True, least=least, cost=tie_break)
        problem.add_chords(wanted @ quotas.member)
        distance = problem.programme.unknowns(len(wanted), cost=1)
        for slope, discount in _CONVEX_DISTANCE:
            for side in (slope, -slope):
                problem.programme.require({distance: 1, problem.counts: -side}, low=-(side + discount) * wanted)
        for steering in quotas.steering:
            _steer(problem.programme, problem.counts, steering)
        with suppress(SolverFailed):  # the caller has counts that pass
            counts = problem.solve(_NODES)
            if counts is not None and quotas.passes(counts):
                return counts
    return None
