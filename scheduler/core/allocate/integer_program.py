"""A mixed-integer linear programme, built up from named blocks of unknowns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from scheduler.errors import FaircallError
from scheduler.records.arrays import Array

TIME_LIMIT = 600  # seconds, for one solve. Reaching it stops the run
MOST_NODES = 10_000  # of a search
# milp gives status 2 for a faulty model too, so only its message tells.
_INFEASIBLE = "The problem is infeasible"
_OUT_OF_TIME = "Time limit reached"


class SolverFailed(FaircallError):
    """The solver neither found a solution nor proved that there is none."""


@dataclass(frozen=True, eq=False)
class Variables:
    start: int
    size: int

    def values_in(self, solution: Array) -> Array:
        return solution[self.start : self.start + self.size]


# Each block's matrix [row, unknown]. A number stands for that times the identity.
Terms = dict[Variables, ArrayLike | sparse.sparray]


def incidence(owners: Array, size: int) -> sparse.csr_array:
    """[owner, item]: sums the items of each owner."""
    return sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))), (size, len(owners)))


class IntegerProgram:
    """Minimises the unknowns' costs."""

    def __init__(self) -> None:
        self._low = np.empty(0)
        self._high = np.empty(0)
        self._cost = np.empty(0)
        self._whole = np.empty(0)
        self._rows: list[tuple[Terms, ArrayLike, ArrayLike]] = []

    def unknowns(
        self, size: int, low: ArrayLike = 0, high: ArrayLike = np.inf, cost: ArrayLike = 0, whole: bool = False
    ) -> Variables:
        block = Variables(len(self._cost), size)
        self._low = np.append(self._low, np.broadcast_to(low, size))
        self._high = np.append(self._high, np.broadcast_to(high, size))
        self._cost = np.append(self._cost, np.broadcast_to(cost, size))
        self._whole = np.append(self._whole, np.full(size, whole))
        return block

    def require(self, terms: Terms, low: ArrayLike = -np.inf, high: ArrayLike = np.inf) -> None:
        """low ≤ Σ matrix · block ≤ high."""
        self._rows.append((terms, low, high))

    def _matrix(self, terms: Terms) -> sparse.csr_array:
        placed = []
        for block, matrix in terms.items():
            own = sparse.coo_array(matrix * sparse.eye_array(block.size) if np.isscalar(matrix) else matrix)
            shape = (own.shape[0], len(self._cost))
            placed.append(sparse.csr_array((own.data, (own.row, own.col + block.start)), shape))
        return sum(placed[1:], placed[0])

    def solve(self, gap: float = 1e-4, nodes: int | None = None) -> Array | None:
        """Return the solution, or None if it is proven that there is none.

        At the limit on the search's `nodes`, the best so far will do. It is the same on a fast and a slow machine.
        """
        constraints = [LinearConstraint(self._matrix(terms), low, high) for terms, low, high in self._rows]
        for presolve in (True, False):  # HiGHS's presolve sometimes fails on a programme that it can solve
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
