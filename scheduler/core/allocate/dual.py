"""Newton's method on the dual of the fair soft top-k.

Mothers who share a group in every attribute form a cell. The unknowns are a cut-off τ and a bonus b for
each group, and p = sigmoid((score - τ + her groups' bonuses) / ε). At the optimum Σp is the budget, and
each group holds max(floor, pull / b) calls, where pull = λ · budget · target.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scheduler.records.bits import Array


@dataclass(frozen=True)
class Problem:
    scores: Array  # [point]
    cells: Array  # [point]
    mass: Array  # [point]: the mothers that a point stands for
    member: Array  # [cell, group], 0 or 1
    budget: float
    temperature: float
    pull: Array  # [group]
    floors: Array  # [group]
    given: Array  # [group]: calls that it holds already, outside this budget

    @cached_property
    def design(self) -> Array:
        """Maps (τ, b) to each cell's shift in score."""
        return np.column_stack([-np.ones(len(self.member)), self.member])


@dataclass(frozen=True)
class Solution:
    probabilities: Array
    duals: Array  # τ, then b
    hessian: Array
    pull: Array  # as solved: zeros are raised to a negligible barrier that keeps b positive
    error: float  # the largest miss in calls, over the budget
    converged: bool


def _state(problem: Problem, duals: Array, temperature: float, pull: Array) -> tuple[Array, Array, Array]:
    """Probabilities, and the dual's gradient and Hessian. The solver spends its time here, hence the work in place."""
    design, bonus = problem.design, duals[1:]
    odds = (design @ duals).take(problem.cells)
    odds += problem.scores
    odds *= -1 / temperature
    np.exp(odds.clip(-200, 200, out=odds), out=odds)  # against a call
    p = 1 / (1 + odds)
    taken = p * problem.mass
    odds *= p
    odds *= taken
    calls, slope = (np.bincount(problem.cells, x, len(design)) for x in (taken, odds))
    wanted = pull / bonus
    gradient, hessian = design.T @ calls, (design.T * (slope / temperature)) @ design
    gradient[0] += problem.budget
    gradient[1:] += problem.given - np.maximum(wanted, problem.floors)
    diagonal = hessian.reshape(-1)[:: len(duals) + 1]
    diagonal[1:] += (wanted > problem.floors) * wanted / bonus
    diagonal += 1e-14 * (diagonal + problem.budget / temperature)  # for cells with nobody near the cut-off
    return p, gradient, hessian


def _newton(problem: Problem, duals: Array, temperature: float, pull: Array, tolerance: float) -> Solution:
    p, gradient, hessian = _state(problem, duals, temperature, pull)
    reach = np.ptp(problem.scores) + np.abs(problem.scores.max() + problem.design @ duals).max() + 40 * temperature
    for _ in range(100):
        if np.abs(gradient).max() <= tolerance * problem.budget:
            break
        step = -np.linalg.solve(hessian, gradient)
        shrink = (-step[1:] / duals[1:]).max(initial=0)
        size = 1 / max(1, shrink / 0.95, np.abs(problem.design @ step).max() / reach)
        # The slope alone decides: near the optimum the dual's value changes by less than its rounding.
        for _ in range(50):
            trial = _state(problem, duals + size * step, temperature, pull)
            if trial[1] @ step <= -0.3 * (gradient @ step):
                break
            size /= 2
        duals, (p, gradient, hessian) = duals + size * step, trial
    error = float(np.abs(gradient).max() / problem.budget)
    return Solution(p, duals, hessian, pull, error, error <= tolerance)


def solve(problem: Problem, tolerance: float) -> Solution:
    """Follow the optimum down from a temperature at which the problem is smooth."""
    share = problem.budget / problem.mass.sum()
    fair = problem.member.T @ np.bincount(problem.cells, problem.mass, len(problem.member)) * share
    temperature = max(problem.temperature, max(np.ptp(problem.scores), problem.pull.sum() / problem.budget) / 16)

    def pull(level: float) -> Array:
        return np.maximum(problem.pull, level * np.maximum(fair, 1e-3))

    bonus = np.full(len(fair), pull(temperature).sum() / (fair.sum() or 1))
    lifted = problem.scores + (problem.member @ bonus)[problem.cells]
    duals = np.append(np.quantile(lifted[:: 1 + len(lifted) // 5000], 1 - share), bonus)
    while temperature > problem.temperature:
        duals = _newton(problem, duals, temperature, pull(temperature), 1e-2).duals
        temperature /= 8
    # Relax the barrier only where it is what keeps a bonus positive.
    level = problem.temperature
    while level > 1e-9 * problem.temperature and (pull(level) > problem.pull).any():
        duals = _newton(problem, duals, problem.temperature, pull(level), 1e-2).duals
        level /= 100
    return _newton(problem, duals, problem.temperature, pull(level), tolerance)
