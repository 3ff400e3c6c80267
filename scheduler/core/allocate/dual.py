"""Newton's method on the dual of the fair soft top-k.

Mothers who share a group in every attribute form a cell. The unknowns are a cut-off τ and a bonus b for
each group, and p = sigmoid((score - τ + her groups' bonuses) / ε). At the optimum Σp is the budget, and
each group holds max(floor, pull / b) calls, where pull = λ · budget · target.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scheduler.records.arrays import Floats, Integers

BONUSES = slice(1, None)  # where the bonuses are in the duals, after the cut-off
CUT_OFF = 0
NEWTON_STEPS = 100
HALVINGS = 50  # the most times that the line search halves a step
ROUGH = 1e-2  # the tolerance for the smoother problems that are solved first
COOLING = 8  # the factor by which the temperature falls from one of those to the next
RELAXING = 100  # the same for the barrier that keeps the bonuses positive


@dataclass(frozen=True)
class Problem:
    """One fair soft top-k to solve. A point is one or more mothers with the same score and cell."""

    scores: Floats  # [point]
    cells: Integers  # [point]
    mass: Floats  # [point]: the mothers that a point stands for
    member: Floats  # [cell, group], 0 or 1
    budget: float
    temperature: float
    pull: Floats  # [group]: λ · budget · target
    floors: Floats  # [group]
    given: Floats  # [group]: calls that it holds already, outside this budget

    @cached_property
    def design(self) -> Floats:
        """Return the matrix that maps (τ, b) to each cell's shift in score."""
        return np.column_stack([-np.ones(len(self.member)), self.member])


@dataclass(frozen=True)
class Solution:
    """Where the solver stopped: each point's probability, the duals, and the dual's Hessian there."""

    probabilities: Floats
    duals: Floats  # τ, then b
    hessian: Floats
    pull: Floats  # as solved: zeros are raised to a negligible barrier that keeps b positive
    error: float  # the largest miss in calls, over the budget
    converged: bool


class _Derivatives(NamedTuple):
    probabilities: Floats
    gradient: Floats  # of the dual
    hessian: Floats


def _derivatives(problem: Problem, duals: Floats, temperature: float, pull: Floats) -> _Derivatives:
    """Return the probabilities, and the dual's gradient and Hessian, at `duals`.

    The solver spends most of its time here, so the arrays are changed in place.
    """
    design = problem.design
    bonus = duals[BONUSES]
    odds = (design @ duals).take(problem.cells)
    odds += problem.scores
    odds *= -1 / temperature
    np.exp(odds.clip(-200, 200, out=odds), out=odds)  # the odds against a call
    p = 1 / (1 + odds)
    taken = p * problem.mass
    odds *= p
    odds *= taken
    calls = np.bincount(problem.cells, taken, len(design))
    slope = np.bincount(problem.cells, odds, len(design))  # Σ mass · p · (1 - p)
    wanted = pull / bonus
    gradient = design.T @ calls
    hessian = (design.T * (slope / temperature)) @ design
    gradient[CUT_OFF] += problem.budget
    gradient[BONUSES] += problem.given - np.maximum(wanted, problem.floors)
    diagonal = hessian.reshape(-1)[:: len(duals) + 1]
    diagonal[BONUSES] += np.where(wanted > problem.floors, wanted / bonus, 0)
    diagonal += 1e-14 * (diagonal + problem.budget / temperature)  # for cells with nobody near the cut-off
    return _Derivatives(probabilities=p, gradient=gradient, hessian=hessian)


def _newton(problem: Problem, duals: Floats, temperature: float, pull: Floats, tolerance: float) -> Solution:
    """Run Newton's method from `duals`, with this `temperature` and `pull` in place of the problem's own."""
    p, gradient, hessian = _derivatives(problem, duals, temperature, pull)
    reach = np.ptp(problem.scores) + np.abs(problem.scores.max() + problem.design @ duals).max() + 40 * temperature
    for _ in range(NEWTON_STEPS):
        if np.abs(gradient).max() <= tolerance * problem.budget:
            break
        step = -np.linalg.solve(hessian, gradient)
        # A step keeps every bonus positive, and moves no cell past the whole range of scores.
        shrink = (-step[BONUSES] / duals[BONUSES]).max(initial=0)
        size = 1 / max(1, shrink / 0.95, np.abs(problem.design @ step).max() / reach)
        # The line search tests only the slope, because near the optimum the dual's value changes by less than its
        # rounding error.
        for _ in range(HALVINGS):
            trial = _derivatives(problem, duals + size * step, temperature, pull)
            if trial.gradient @ step <= -0.3 * (gradient @ step):
                break
            size /= 2
        duals = duals + size * step
        p, gradient, hessian = trial
    error = float(np.abs(gradient).max() / problem.budget)
    return Solution(probabilities=p, duals=duals, hessian=hessian, pull=pull, error=error, converged=error <= tolerance)


def solve(problem: Problem, tolerance: float) -> Solution:
    """Solve the problem, to within `tolerance` as a share of the budget.

    It starts at a high temperature, where the problem is smooth, and follows the optimum as the temperature falls.
    """
    share = problem.budget / problem.mass.sum()
    fair = problem.member.T @ np.bincount(problem.cells, problem.mass, len(problem.member)) * share
    scale = float(max(np.ptp(problem.scores), problem.pull.sum() / problem.budget))
    temperature = max(problem.temperature, scale / 16)

    def pull(level: float) -> Floats:
        return np.maximum(problem.pull, level * np.maximum(fair, 1e-3))

    bonus = np.full(len(fair), pull(temperature).sum() / (fair.sum() or 1))
    lifted = problem.scores + (problem.member @ bonus)[problem.cells]
    duals = np.append(np.quantile(lifted[:: 1 + len(lifted) // 5000], 1 - share), bonus)
    while temperature > problem.temperature:
        duals = _newton(problem, duals, temperature, pull(temperature), ROUGH).duals
        temperature /= COOLING
    # Relax the barrier only where it is what keeps a bonus positive.
    level = problem.temperature
    while level > 1e-9 * problem.temperature and (pull(level) > problem.pull).any():
        duals = _newton(problem, duals, problem.temperature, pull(level), ROUGH).duals
        level /= RELAXING
    return _newton(problem, duals, problem.temperature, pull(level), tolerance)
