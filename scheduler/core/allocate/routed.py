"""The weekly policy where calls need callers, some mothers are on the list in any case, or the cells are many.

A linear program shares each cell's whole count among its routes. Those shares are fractions, so a small route keeps
its chance. They are rounded at random, and mothers are drawn within each route.
"""

import numpy as np

from scheduler.core.allocate.counts import Counts, Quotas, fairest_counts, nearest_passing_counts
from scheduler.core.allocate.draw import draw
from scheduler.core.allocate.integer_program import IntegerProgram, SolverFailed, incidence
from scheduler.core.allocate.routes import Flows, Routes
from scheduler.core.allocate.soft import chances_within
from scheduler.records.arrays import Array, Floats, Integers, Positions
from scheduler.remedies import Advice, AnotherSeed

GROWTH = 1.4  # the factor from one step of a route's calls to the next
FIRST_STEP = 0.25  # the first step, as a part of the route's even share of the calls
CHORDS_AT = np.geomspace(0.5, 2, 15)  # where the KL gets chords, as multiples of each group's fair calls


class _RouteValues:
    """The value of more calls on each route, as a step function: first its exploration, then its best mothers."""

    def __init__(self, scores: Floats, routes: Routes, calls: int, even: float, temperature: float) -> None:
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

    def add_to(self, program: IntegerProgram, flows: Flows) -> None:
        """Make the program maximise the value of the calls in `flows`."""
        routes, steps = self.width.shape
        parts = program.unknowns(routes * steps, high=self.width.ravel(), cost=-self.value.ravel())
        by_route = incidence(np.repeat(np.arange(routes), steps), routes)
        program.require({flows.calls: -1, parts: by_route}, 0, 0)


def _cell_counts(quotas: Quotas, values: _RouteValues, explored: Floats) -> Integers:
    """Return whole calls per cell that pass the audit and are near the best, or the fairest if none pass."""
    counts = fairest_counts(quotas)
    if counts is None:
        counts = fairest_counts(quotas.without_floors())
        assert counts is not None  # the budget is one that the team can fill
    if not quotas.passes(counts):
        return counts
    relaxed = Counts(quotas, must_pass=True, whole=False)
    for share in CHORDS_AT:
        relaxed.add_chords(share * relaxed.fair)
    assert relaxed.flows
    values.add_to(relaxed.program, relaxed.flows)
    solution = relaxed.program.solve()
    wanted: Array = counts if solution is None else relaxed.counts.values_in(solution)
    close = nearest_passing_counts(quotas, wanted, explored, worth=np.zeros(len(wanted)))
    return counts if close is None else close


def choose(
    scores: Floats, quotas: Quotas, exploration: float, temperature: float, rng: np.random.Generator
) -> tuple[Floats, Positions]:
    """Draw among the mothers of `quotas.routes`. Return their exact chances, and the positions of those drawn.

    `scores` has one item for each of those mothers. `exploration` is the share of the calls that is spread evenly.
    """
    routes = quotas.routes
    assert routes
    calls = quotas.budget - int(routes.fixed.sum())
    if not calls:
        return np.zeros(len(scores)), np.empty(0, np.int64)
    even = exploration * calls / len(scores)
    values = _RouteValues(scores, routes, calls, even, temperature)
    counts = _cell_counts(quotas, values, explored=routes.fixed + even * (quotas.supply - routes.fixed))

    program = IntegerProgram()
    flows = Flows(program, routes, program.unknowns(len(counts), low=counts, high=counts))
    values.add_to(program, flows)
    solution = program.solve()
    if solution is None:
        raise SolverFailed(Advice("the solver lost a list that it had found;", AnotherSeed()))
    expected = flows.calls.values_in(solution).clip(0, routes.supply)
    chances = chances_within(scores, np.ones(len(scores)), routes.of_mother, expected, even, temperature)
    by_route = np.split(np.argsort(routes.of_mother, kind="stable"), np.cumsum(routes.supply)[:-1])
    whole = flows.rounded(solution, rng)
    drawn = [rows[draw(chances[rows], count, rng)] for rows, count in zip(by_route, whole, strict=True) if count]
    return chances, np.concatenate(drawn)
