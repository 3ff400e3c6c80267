"""Recomputes fairness from the final list. It shares no code with the allocator."""

import math
from collections.abc import Iterable

import numpy as np

from scheduler.records.arrays import EnrolledRows, Flags, Integers
from scheduler.records.findings import AttributeAudit, Audit, GroupAudit
from scheduler.records.week import Standard

ROUNDING = 1e-12


def kl(target: Iterable[float], calls: Iterable[float]) -> float | None:
    """Return KL(target ‖ calls) in nats, from shares or counts, or None if it is infinite."""
    pairs = list(zip(target, calls, strict=True))
    whole = math.fsum(share for share, _ in pairs)
    total = math.fsum(count for _, count in pairs)
    owed = [(share / whole, count) for share, count in pairs if share > 0]
    if not owed or any(count == 0 for _, count in owed):
        return None
    return max(0.0, math.fsum(share * math.log(share * total / count) for share, count in owed))


def _judge(attribute: str, threshold: float, groups: list[GroupAudit]) -> AttributeAudit:
    """Return one attribute's verdict: it passes if its KL is within the threshold and every group meets its floor."""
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


def _combine(results: list[AttributeAudit]) -> Audit:
    """Return one audit from the attributes' verdicts, of which the first is that of income."""
    income, *others = results
    passed = all(result.passed for result in results)
    return Audit.model_validate(dict(income) | {"passed": passed, "other_attributes": others})


def _count_groups(standard: Standard, eligible: Flags, listed: EnrolledRows) -> list[GroupAudit]:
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


def audit(standards: list[Standard], eligible: Flags, listed: EnrolledRows) -> Audit:
    """Check the `listed` mothers against each standard. `eligible` has a flag for each enrolled mother."""
    if len(set(listed.tolist())) != len(listed) or not eligible[listed].all():
        raise RuntimeError("the list repeats a mother or holds one who is not eligible")
    results = []
    for standard in standards:
        groups = _count_groups(standard, eligible, listed)
        results.append(_judge(standard.attribute, standard.threshold, groups))
    return _combine(results)


def reaudit(before: Audit, calls: list[Integers]) -> Audit:
    """Repeat an audit with other numbers of calls. `calls` has an array for each attribute, by group."""
    results = []
    for result, counts in zip(before.attributes, calls, strict=True):
        groups = [group.model_copy(update={"calls": int(n)}) for group, n in zip(result.groups, counts, strict=True)]
        results.append(_judge(result.attribute, result.threshold, groups))
    return _combine(results)
