"""The weekly policy: the least fairness weight that meets the audit, whole counts, and a draw."""

from dataclasses import dataclass

import numpy as np

from scheduler.core.allocate import routed
from scheduler.core.allocate.counts import Quotas, Steering, fairest_counts, nearest_passing_counts
from scheduler.core.allocate.draw import draw
from scheduler.core.allocate.soft import SoftPolicy
from scheduler.core.allocate.topk import cells_of
from scheduler.records.arrays import Flags, Floats, Integers, Positions
from scheduler.records.week import Standard

CURVE_WEIGHTS = (0, *np.geomspace(0.3, 1000, 9))  # λ along the report's curve, in temperatures


@dataclass(frozen=True)
class PolicyResult:
    """A drawn list, and the figures that the report gives about the draw."""

    chances: Floats  # [mother]: exact chances of being listed
    drawn: Positions  # the listed among the eligible mothers, without those who were fixed
    fairness: list[float]  # λ for each attribute, or none where there are routes
    temperature: float
    unconstrained: Floats  # [group]: expected calls with no fairness limit
    unconstrained_value: float  # Σ chance · score
    curve: list[tuple[float, float, float]]  # λ, the first attribute's KL, value; with no floors


def quotas_for(standards: list[Standard], eligible: Flags) -> tuple[Quotas, Integers]:
    """Return the quotas that the standards set, and each eligible mother's cell. `eligible` is by enrolled mother."""
    sizes = [len(s.labels) for s in standards]
    units = [len(s.balance.group) for s in standards]
    cells, in_unit = cells_of(np.column_stack([s.balance.units[eligible] for s in standards]), units)
    steering = list(map(Steering, np.split(in_unit, np.cumsum(units)[:-1], axis=1), (s.balance for s in standards)))
    member = np.hstack(
        [
            attribute.member @ np.eye(size)[attribute.balance.group]
            for attribute, size in zip(steering, sizes, strict=True)
        ]
    )
    own_groups = np.repeat(np.eye(len(sizes)), sizes, axis=1)  # [attribute, group]
    quotas = Quotas(
        member=member,
        supply=np.bincount(cells),
        budget=standards[0].budget,
        shares=own_groups * np.concatenate([s.target for s in standards]),
        floors=np.concatenate([s.floors for s in standards]),
        thresholds=np.array([s.threshold for s in standards]),
        steering=steering,
    )
    return quotas, cells


def _choose(soft: SoftPolicy, cells: Integers, rng: np.random.Generator) -> tuple[Floats, Positions, Floats]:
    """Draw a list without routes. Return each mother's chance, the listed mothers, and the fairness weights."""
    quotas = soft.quotas
    fairness: Floats = np.zeros(len(quotas.thresholds))
    counts = fairest_counts(quotas)
    if counts is None:  # no list can meet the floors
        counts = _rounded(soft.calls(soft.chances(fairness, floors=False))).clip(0, quotas.supply)
    elif quotas.passes(counts):
        fairness = soft.least_fairness()
        fair = soft.chances(fairness, floors=True)
        close = nearest_passing_counts(quotas, soft.calls(fair), soft.explored, soft.cut_offs(fair))
        if close is not None:
            counts = close
    chances = soft.within(counts)
    by_cell = np.split(np.argsort(cells.astype(np.int16), kind="stable"), np.cumsum(quotas.supply)[:-1])
    listed = np.concatenate([rows[draw(chances[rows], n, rng)] for rows, n in zip(by_cell, counts, strict=True)])
    return chances, listed, fairness


def plan(scores: Floats, cells: Integers, quotas: Quotas, exploration: float, rng: np.random.Generator) -> PolicyResult:
    """Draw a list that passes the audit if any can, and otherwise the fairest list there is.

    `scores` and `cells` have one item for each eligible mother. `exploration` is the share of the calls that is spread
    evenly over them.
    """
    soft = SoftPolicy(scores, cells, quotas, exploration)
    no_weight = np.zeros(len(quotas.thresholds))
    if quotas.routes:
        free = quotas.routes.free
        chances: Floats = np.ones(len(scores))
        chances[free], drawn = routed.choose(scores[free], quotas, exploration, soft.temperature, rng)
        listed = free[drawn]
        fairness: Floats = np.empty(0)
    else:
        chances, listed, fairness = _choose(soft, cells, rng)
    unconstrained = soft.chances(no_weight, floors=False)
    return PolicyResult(
        chances=chances,
        drawn=listed,
        fairness=fairness.tolist(),
        temperature=soft.temperature,
        unconstrained=soft.calls(unconstrained) @ quotas.member,
        unconstrained_value=soft.value(unconstrained),
        curve=_curve(soft),
    )


def _rounded(calls: Floats) -> Integers:
    """Round the calls to whole numbers with the same sum."""
    return np.diff(np.round(np.cumsum(calls)), prepend=0).astype(np.int64)


def _curve(soft: SoftPolicy) -> list[tuple[float, float, float]]:
    """Return (λ, income's KL, value) at each of CURVE_WEIGHTS, for the report."""
    curve = []
    for weight in soft.temperature * np.array(CURVE_WEIGHTS):
        chances = soft.chances(np.full(len(soft.quotas.thresholds), weight), floors=False)
        income_kl, *_others = soft.quotas.kl(soft.calls(chances))
        curve.append((float(weight), float(income_kl), soft.value(chances)))
    return curve
