"""The differentiable fair soft top-k."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scheduler.core.allocate.dual import Problem, solve
from scheduler.records.arrays import Floats, Integers


@dataclass(frozen=True)
class SoftTopK:
    """The result of `fair_soft_topk`: each mother's chance of a call, and how exact the solution is."""

    probabilities: Tensor
    error: float  # the largest miss of an optimality condition, as a share of the budget


def cells_of(groups: Integers, sizes: list[int]) -> tuple[Integers, Floats]:
    """Return each mother's cell, and `member[cell, group]`, from `groups[mother, attribute]`.

    A cell is a combination of one group of each attribute. Only cells with mothers are numbered. `sizes` has the number
    of groups in each attribute, and `member` is 1 where the cell belongs to the group.
    """
    flat = np.ravel_multi_index(tuple(groups.T), sizes)
    occupied = np.bincount(flat) > 0
    codes = np.unravel_index(np.flatnonzero(occupied), sizes)
    return (np.cumsum(occupied) - 1)[flat], np.hstack([np.eye(n)[c] for n, c in zip(sizes, codes, strict=True)])


def fair_soft_topk(
    scores: Tensor,
    groups: Tensor,
    budget: float,
    *,
    target: Tensor | list[Tensor],
    temperature: float,
    fairness: float | list[float],
    mass: Tensor | None = None,
    tolerance: float = 1e-9,
) -> SoftTopK:
    """Return each mother's chance p of a call. With K the budget, ε the temperature and λ the fairness, p maximises

        (1/K) Σ score·p + (ε/K) Σ H(p) - λ · KL(target ‖ the groups' shares of Σp)    with Σp = K.

    For several attributes, pass `groups[mother, attribute]` and a list of targets (and of weights).
    `mass[mother]` makes a row stand for that many mothers. Gradients reach `scores` by the implicit function
    theorem, in linear time and memory. Raises ArithmeticError if `tolerance` is not met.
    """
    targets = [target] if groups.ndim == 1 else list(target)
    shares = [torch.as_tensor(t).detach().double().numpy() for t in targets]
    weights = np.broadcast_to(fairness, len(shares))
    codes = groups.reshape(len(scores), -1).numpy()
    values = scores.detach().double().numpy()
    counts = np.ones(len(values)) if mass is None else mass.double().numpy()
    if not np.isfinite(values).all() or temperature <= 0 or weights.min() < 0:
        raise ValueError("scores must be finite, temperature positive and fairness not negative")
    if not 0 < budget <= counts.sum():
        raise ValueError("budget must be positive and at most the number of mothers")
    if codes.min() < 0 or any(c.max() >= len(s) or s.min() < 0 for c, s in zip(codes.T, shares, strict=True)):
        raise ValueError("target needs a share, not negative, for every group")
    if budget == counts.sum():
        return SoftTopK(scores * 0 + 1, 0.0)

    cells, member = cells_of(codes, [len(s) for s in shares])
    pull = budget * np.concatenate([w * s for w, s in zip(weights, shares, strict=True)])
    acting = (pull > 0) & member.any(0)  # an empty group adds only a constant to the KL
    problem = Problem(
        scores=values - values.max(),
        cells=cells,
        mass=counts,
        member=member[:, acting],
        budget=budget,
        temperature=temperature,
        pull=pull[acting],
        floors=np.zeros(acting.sum()),
        given=np.zeros(acting.sum()),
    )
    # A bonus of the size of λ is known to about 1e-16 of itself, and the temperature magnifies that.
    solution = solve(problem, max(tolerance, 1e-14 * weights.sum() / temperature))
    if not solution.converged:
        raise ArithmeticError(f"the soft top-k stopped {solution.error:.1e} short; raise temperature or tolerance")

    p = torch.from_numpy(solution.probabilities)
    if scores.requires_grad:
        # The optimum's first-order response to the scores, written as a term whose value is zero.
        design = torch.from_numpy(problem.design)
        cell = torch.from_numpy(cells)
        slope = p * (1 - p) / temperature
        change = (scores - scores.detach()).double()
        push = torch.zeros(len(design), dtype=p.dtype).index_add(0, cell, slope * change * torch.from_numpy(counts))
        shift = design @ torch.linalg.solve(torch.from_numpy(solution.hessian), design.T @ push)
        p = p + slope * (change - shift[cell])
    return SoftTopK(p.to(scores.dtype) if scores.is_floating_point() else p, solution.error)
