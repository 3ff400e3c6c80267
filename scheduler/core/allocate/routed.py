"""The weekly policy where calls need callers, some mothers are on the list in any case, or the cells are many.

A linear programme shares each cell's whole count among its routes. Those shares are fractions, so a small route keeps
its chance. They are rounded at random, and mothers are drawn within each route.
"""

import numpy as np

from scheduler.core.allocate.counts import Counts, Quotas, fairest, nearest
from scheduler.core.allocate.draw import draw
from scheduler.core.allocate.integer_program import IntegerProgram, SolverFailed, incidence
from scheduler.core.allocate.routes import Flows, Routes
from scheduler.core.allocate.soft import chances_within
from scheduler.records.arrays import Array
from scheduler.remedies import Advice, AnotherSeed

GROWTH = 1.4  # from one step of a route's calls to the next
FIRST_STEP = 0.25  # of an even share of the calls
CHORDS_AT = np.geomspace(0.5, 2, 15)  # of each group's fair calls


class _Worth:
    """What further calls add on each route, in steps: first its exploration, then its best mothers."""

    def __init__(self, scores: Array, routes: Routes, calls: int, even: float, temperature: float) -> None:
        supply = routes.supply[:, None]
        first = FIRST_STEP * calls / len(scores)
        shares = np.append(0, np.geomspace(first, 1, 1 + int(np.ceil(-np.log(first) / np.log(GROWTH)))))
        ends = supply * shares  # [route, step]
        totals = np.append(0, np.cumsum(scores[np.lexsort((-scores, routes.of_mother))] / temperature))
        gained = np.interp(np.cumsum(supply)[:, None] - supply + ends, np.arange(len(totals)), totals)
        # The entropy term of the soft top-k. It spreads the calls over routes whose scores are alike.
        softness = -np.log(shares[1:])
        best = np.diff(gained) / np.diff(ends) + softness
        explored = np.full(supply.shape, best.max() + np.ptp(best) + 1)
        self.value = np.hstack([explored, best]) - best.max()
        self.width = np.hstack([even * supply, (1 - even) * np.diff(ends)])

    def add_to(self, programme: IntegerProgram, flows: Flows) -> None:
        routes, steps = self.width.shape
        parts = programme.unknowns(routes * steps, high=self.width.ravel(), cost=-self.value.ravel())
        by_route = incidence(np.repeat(np.arange(routes), steps), routes)
        programme.require({flows.calls: -1, parts: by_route}, 0, 0)


def _counts(quotas: Quotas, worth: _Worth, explored: Array) -> Array:
    """[cell]: whole calls that pass and are near the best, or the fairest if none pass."""
    counts = fairest(quotas)
    if counts is None:
        counts = fairest(quotas.without_floors())
        assert counts is not None  # the budget is one that the team can fill
    if not quotas.passes(counts):
        return counts
    relaxed = Counts(quotas, must_pass=True, whole=False)
    for share in CHORDS_AT:
        relaxed.add_chords(share * relaxed.fair)
    assert relaxed.flows
    worth.add_to(relaxed.programme, relaxed.flows)
    solution = relaxed.programme.solve()
    wanted = counts if solution is None else relaxed.counts.values_in(solution)
    close = nearest(quotas, wanted, explored, worth=np.zeros(len(wanted)))
    return counts if close is None else close


def choose(
    scores: Array, quotas: Quotas, exploration: float, temperature: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The free mothers' exact chances, and those of them who are drawn."""
    routes = quotas.routes
    assert routes
    calls = quotas.budget - int(routes.fixed.sum())
    if not calls:
        return np.zeros(len(scores)), np.empty(0, np.int64)
    even = exploration * calls / len(scores)
    worth = _Worth(scores, routes, calls, even, temperature)
    counts = _counts(quotas, worth, explored=routes.fixed + even * (quotas.supply - routes.fixed))

    programme = IntegerProgram()
    flows = Flows(programme, routes, programme.unknowns(len(counts), low=counts, high=counts))
    worth.add_to(programme, flows)
    solution = programme.solve()
    if solution is None:
        raise SolverFailed(Advice("the solver lost a list that it had found;", AnotherSeed()))
    expected = flows.calls.values_in(solution).clip(0, routes.supply)
    chances = chances_within(scores, np.ones(len(scores)), routes.of_mother, expected, even, temperature)
    by_route = np.split(np.argsort(routes.of_mother, kind="stable"), np.cumsum(routes.supply)[:-1])
    whole = flows.rounded(solution, rng)
    drawn = [rows[draw(chances[rows], count, rng)] for rows, count in zip(by_route, whole, strict=True) if count]
    return chances, np.concatenate(drawn)
