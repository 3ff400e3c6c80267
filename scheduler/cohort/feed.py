"""Tells a feed that failed from a week in which few mothers listened."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scheduler.records import bits
from scheduler.records.bits import Array

NEARBY = 8  # weeks on either side
SLICES = 10  # of the roster, in id order: a load that broke off loses a run of ids
EVIDENCE = 20  # mothers who must be missing before a gap is believed


@dataclass(frozen=True)
class Health:
    faults: dict[int, str]  # by weeks ago
    unusable: int  # the mask of weeks in which even the rows that came cannot be trusted


def _stopped(days: Array, usual: Array, scheduled: bool) -> bool:
    """Whether days that usually have rows have none, and the rows did not just move to other days."""
    pace = min(1.0, (days / np.maximum(usual, 1e-9))[usual > usual.max() / 4].max())
    dead = days < (0.6 if scheduled else 0.1) * pace * usual
    trailing = np.logical_and.accumulate((dead | (usual < usual.sum() / 100))[::-1])[::-1]
    lost = max(
        (usual - days)[dead & trailing].sum() * (usual[dead & trailing].sum() > 0.05 * usual.sum()),
        (usual - days)[dead].sum() * (usual[dead].sum() > 0.3 * usual.sum()),
    )
    return bool(lost >= EVIDENCE and days.sum() < usual.sum() - lost / 2)


def inspect(active: Array, days: list[Array], engaged: Array, scheduled: bool) -> Health:
    """Compares each week with those around it. In a `scheduled` log every mother should have rows every week."""
    seen = np.bitwise_or.reduce(days) & active
    edges = np.linspace(0, len(active), SLICES + 1).astype(int)
    expected_by, seen_by = (np.array([bits.per_week(mask[a:b]) for a, b in pairwise(edges)]) for mask in (active, seen))
    expected, present = np.maximum(expected_by.sum(0), 1), seen_by.sum(0)
    coverage, coverage_by = present / expected, seen_by / np.maximum(expected_by, 1)
    engagement = bits.per_week(engaged & active) / (np.maximum(present, 1) if scheduled else expected)
    by_day = np.array([bits.per_week(day & active) for day in days]) / expected

    faults, unusable, logged = {}, 0, np.flatnonzero(present)
    for ago in range(logged.max(initial=0) + 1):
        others = logged[logged != ago]
        near = others[np.argsort(np.abs(others - ago), kind="stable")[: 2 * NEARBY if ago else NEARBY]]
        near = near if len(near) else np.array([ago])
        usual, usual_engaged = np.quantile(coverage[near], 0.75), np.quantile(engagement[near], 0.75)
        usual_by = np.median(coverage_by[:, near], axis=1)
        absent = (usual_by * expected_by[:, ago] * coverage[ago] / (usual or 1) >= EVIDENCE) & (
            coverage_by[:, ago] < 0.1 * usual_by * coverage[ago] / (usual or 1)
        )
        # Rows of an activity log thin out in a holiday, so only a collapse counts there.
        thin = coverage[ago] < (0.75 if scheduled else 0.4) * usual and (usual - coverage[ago]) * expected[ago] > 5
        silent = engagement[ago] < 0.2 * usual_engaged and usual_engaged * present[ago] > 5
        partial = False
        if not present[ago]:
            faults[ago] = "has no rows"
        elif _stopped(by_day[:, ago] * expected[ago], np.median(by_day[:, near], axis=1) * expected[ago], scheduled):
            faults[ago] = "stops midweek or lacks days that usually have rows"
        elif scheduled and (silent or (engagement[ago] < 0.01 and present[ago] >= EVIDENCE)):
            faults[ago] = (
                f"shows that almost no call connected ({engagement[ago]:.0%} engaged, usually {usual_engaged:.0%})"
            )
        elif thin or absent.any():
            faults[ago] = f"covers only part of the roster ({coverage[ago]:.0%} have rows, usually {usual:.0%})"
            partial = scheduled
        elif silent:
            faults[ago] = f"shows that almost nobody engaged ({engagement[ago]:.0%}, usually {usual_engaged:.0%})"
        if ago in faults and not partial:
            unusable |= 1 << ago
    before_log = bits.ALL & ~int(bits.recent(int(logged.max(initial=-1)) + 1))
    return Health(faults, unusable | before_log)
