"""Recomputes fairness from the final list. It shares no code with the allocator."""

import math
from collections.abc import Iterable

import numpy as np

from scheduler.records.arrays import Array
from scheduler.records.findings import AttributeAudit, Audit, GroupAudit
from scheduler.records.week import Standard

ROUNDING = 1e-12


def kl(target: Iterable[float], calls: Iterable[float]) -> float | None:
    """KL(target ‖ calls) in nats, from shares or counts. None where it is infinite."""
    pairs = list(zip(target, calls, strict=True))
    whole = math.fsum(share for share, _ in pairs)
    total = math.fsum(count for _, count in pairs)
    owed = [(share / whole, count) for share, count in pairs if share > 0]
    if not owed or any(count == 0 for _, count in owed):
        return None
    return max(0.0, math.fsum(share * math.log(share * total / count) for share, count in owed))


def _judge(attribute: str, threshold: float, groups: list[GroupAudit]) -> AttributeAudit:
    calls = [group.calls for group in groups]
    divergence = kl([group.target for group in groups], calls)
    within_threshold = divergence is not None and divergence <= threshold + ROUNDING
    above_floors = all(group.calls >= group.floor for group in groups)
    return AttributeAudit(
        attribute=attribute,
        passed=within_threshold and above_floors,
        kl=divergence,
        threshold=threshold,
        groups=groups,
        kl_population=kl([group.enrolled for group in groups], calls),
        calls=sum(calls),
    )


def _together(results: list[AttributeAudit]) -> Audit:
    income, *others = results
    passed = all(result.passed for result in results)
    return Audit.model_validate(dict(income) | {"passed": passed, "other_attributes": others})


def _count(standard: Standard, eligible: Array, listed: Array) -> list[GroupAudit]:
    size = len(standard.labels)
    enrolled = np.bincount(standard.groups, minlength=size)
    supply = np.bincount(standard.groups[eligible], minlength=size)
    calls = np.bincount(standard.groups[listed], minlength=size)
    return [
        GroupAudit(
            group=label,
            members=standard.members[group],
            enrolled=int(enrolled[group]),
            eligible=int(supply[group]),
            target=float(standard.target[group]),
            floor=int(standard.floors[group]),
            shortfall=max(0, round(standard.aim[group] * standard.budget) - int(supply[group])),
            calls=int(calls[group]),
        )
        for group, label in enumerate(standard.labels)
    ]


def audit(standards: list[Standard], eligible: Array, listed: Array) -> Audit:
    """`listed` holds row numbers among the enrolled."""
    if len(set(listed.tolist())) != len(listed) or not eligible[listed].all():
        raise RuntimeError("the list repeats a mother or holds one who is not eligible")
    return _together([_judge(one.attribute, one.threshold, _count(one, eligible, listed)) for one in standards])


def reaudit(before: Audit, calls: list[Array]) -> Audit:
    """The same audit's verdict on other calls by group, one array an attribute."""
    results = []
    for result, counts in zip(before.attributes, calls, strict=True):
        groups = [group.model_copy(update={"calls": int(n)}) for group, n in zip(result.groups, counts, strict=True)]
        results.append(_judge(result.attribute, result.threshold, groups))
    return _together(results)
