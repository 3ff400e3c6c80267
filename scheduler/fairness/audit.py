"""Recomputes fairness from the final list. It shares no code with the allocator."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from scheduler.records.bits import Array
from scheduler.records.week import Standard

ROUNDING = 1e-12


def kl(target: Iterable[float], calls: Iterable[float]) -> float | None:
    """KL(target ‖ calls) in nats, from shares or counts. None where it is infinite."""
    pairs = list(zip(target, calls, strict=True))
    whole, total = math.fsum(u for u, _ in pairs), math.fsum(n for _, n in pairs)
    if not whole or any(u > 0 and n == 0 for u, n in pairs):
        return None
    return max(0.0, math.fsum(u / whole * math.log(u / whole * total / n) for u, n in pairs if u > 0))


def _judge(result: dict[str, Any], calls: Array) -> dict[str, Any]:
    groups = [group | {"calls": int(n)} for group, n in zip(result["groups"], calls, strict=True)]
    divergence = kl([group["target"] for group in groups], calls.tolist())
    within = divergence is not None and divergence <= result["threshold"] + ROUNDING
    return result | {
        "passed": within and all(group["calls"] >= group["floor"] for group in groups),
        "kl": divergence,
        "kl_population": kl([group["enrolled"] for group in groups], calls.tolist()),
        "calls": int(calls.sum()),
        "groups": groups,
    }


def reaudit(before: dict[str, Any], calls: list[Array]) -> dict[str, Any]:
    """An audit's verdict for these calls by group, one array an attribute."""
    results = [_judge(result, n) for result, n in zip([before, *before["other_attributes"]], calls, strict=True)]
    return results[0] | {"passed": all(result["passed"] for result in results), "other_attributes": results[1:]}


def _demands(standard: Standard, eligible: Array) -> dict[str, Any]:
    enrolled, supply = (
        np.bincount(g, minlength=len(standard.labels)) for g in (standard.groups, standard.groups[eligible])
    )
    groups = [
        {
            "group": label,
            "members": standard.members[g],
            "enrolled": int(enrolled[g]),
            "eligible": int(supply[g]),
            "target": float(standard.target[g]),
            "floor": int(standard.floors[g]),
            "shortfall": max(0, round(standard.aim[g] * standard.budget) - int(supply[g])),
        }
        for g, label in enumerate(standard.labels)
    ]
    return {
        "attribute": standard.attribute,
        "passed": None,
        "kl": None,
        "threshold": standard.threshold,
        "groups": groups,
    }


def audit(standards: list[Standard], eligible: Array, listed: Array) -> dict[str, Any]:
    """The content of audit.json. `listed` holds row numbers among the enrolled."""
    if len(set(listed.tolist())) != len(listed) or not eligible[listed].all():
        raise RuntimeError("the list repeats a mother or holds one who is not eligible")
    income, *others = (_demands(standard, eligible) for standard in standards)
    calls = [np.bincount(standard.groups[listed], minlength=len(standard.labels)) for standard in standards]
    return reaudit(income | {"other_attributes": others}, calls)
