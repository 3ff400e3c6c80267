"""A mixed-integer linear program, built up from named blocks of unknowns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from scheduler.errors import FaircallError
from scheduler.records.arrays import Array, Floats, Integers

TIME_LIMIT = 600  # seconds, for one solve. Reaching it stops the run
MOST_NODES = 10_000  # the default limit on the nodes of a branch-and-bound search
# milp gives status 2 for a faulty model too, so only its message tells.
_INFEASIBLE = "The problem is infeasible"
_OUT_OF_TIME = "Time limit reached"


class SolverFailed(FaircallError):
    """The solver neither found a solution nor proved that there is none."""


@dataclass(frozen=True, eq=False)
class Variables:
    """A block of consecutive unknowns in an IntegerProgram."""

    start: int
    size: int

    def values_in(self, solution: Array) -> Array:
        """Return this block's part of a solution."""
        return solution[self.start : self.start + self.size]


# The coefficients of some constraints: a matrix [row, unknown] for each block. A number means that number times the
# identity.
Terms = dict[Variables, ArrayLike | sparse.sparray]


def incidence(owners: Integers, size: int) -> sparse.csr_array:
    """Return the 0-1 matrix [owner, item] that sums each owner's items, given `owners[item]` and `size` owners."""
    return sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))), (size, len(owners)))


class IntegerProgram:
    """A mixed-integer linear program that minimises the total cost of its unknowns."""

    def __init__(self) -> None:
        self._low = np.empty(0)
        self._high = np.empty(0)
        self._cost = np.empty(0)
        self._whole = np.empty(0)
        self._rows: list[tuple[Terms, ArrayLike, ArrayLike]] = []

    def unknowns(
        self, size: int, low: ArrayLike = 0, high: ArrayLike = np.inf, cost: ArrayLike = 0, whole: bool = False
    ) -> Variables:
        """Add and return a block of `size` unknowns between `low` and `high`. With `whole`, they must be integers."""
        block = Variables(len(self._cost), size)
        self._low = np.append(self._low, np.broadcast_to(low, size))
        self._high = np.append(self._high, np.broadcast_to(high, size))
        self._cost = np.append(self._cost, np.broadcast_to(cost, size))
        self._whole = np.append(self._whole, np.full(size, whole))
        return block

    def require(self, terms: Terms, low: ArrayLike = -np.inf, high: ArrayLike = np.inf) -> None:
        """Add the constraints low ≤ Σ matrix · block ≤ high, where the sum is over `terms`."""
        self._rows.append((terms, low, high))

    def _matrix(self, terms: Terms) -> sparse.csr_array:
        placed = []
        for block, matrix in terms.items():
            entries = sparse.coo_array(matrix * sparse.eye_array(block.size) if np.isscalar(matrix) else matrix)
            shape = (entries.shape[0], len(self._cost))
            placed.append(sparse.csr_array((entries.data, (entries.row, entries.col + block.start)), shape))
        return sum(placed[1:], placed[0])

    def solve(self, gap: float = 1e-4, nodes: int | None = None) -> Floats | None:
        """Return the solution, or None if it is proven that there is none.

        `gap` is the relative distance from the optimum that is accepted. After `nodes` nodes of search, the best
        solution so far is returned. Unlike a time limit, this gives the same result on fast and slow machines.
        """
        constraints = [LinearConstraint(self._matrix(terms), low, high) for terms, low, high in self._rows]
        for presolve in (True, False):  # HiGHS's presolve sometimes fails on a program that it can solve
            options = {
                "time_limit": TIME_LIMIT,
                "mip_rel_gap": gap,
                "presolve": presolve,
                "node_limit": nodes or MOST_NODES,
            }
            bounds = Bounds(self._low, self._high)
            result = milp(self._cost, constraints=constraints, integrality=self._whole, bounds=bounds, options=options)
            if result.message.startswith(_OUT_OF_TIME):  # the best so far would depend on the machine's speed
                raise FaircallError(
                    "the solver ran out of time. Run again on a less busy machine, or with fewer groups"
                )
            if result.x is not None or result.message.startswith(_INFEASIBLE):
                return result.x
        raise SolverFailed(
            "the solver gave up before it found a list, so it is not known whether one can pass the audit. "
            "Run again with fewer groups"
        )
