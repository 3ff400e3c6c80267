"""The figures of the weekly report's sections. Each has a record, and a function that fills it from the summary."""

import math
from dataclasses import dataclass

import numpy as np

from scheduler.records.arrays import Array
from scheduler.records.labels import key
from scheduler.report.groups import SMALL, Groups
from scheduler.store.formats import Summary, Waiting

TREND_WEEKS = 26
USUAL_WEEKS = 4  # before last week
NOTABLE_CHANGE = 0.05  # in a rate, which must also be beyond this many standard errors
NOTABLE_ERRORS = 3


@dataclass(frozen=True)
class CoverageSection:
    """Enrolled mothers, by how often they have been called."""

    title: str
    never: int
    once: int
    repeatedly: int
    unknown: int

    @property
    def mothers(self) -> int:
        return self.never + self.once + self.repeatedly + self.unknown


def coverage(summary: Summary, income: Groups) -> list[CoverageSection]:
    """A row for each group, and a last one for all."""
    if not summary.coverage or not income.rows:
        return []
    counts = {name: income.merge(by_group).tolist() for name, by_group in summary.coverage}
    rows = [
        CoverageSection(row.title, **{name: counts[name][k] for name in counts}) for k, row in enumerate(income.rows)
    ]
    return [*rows, CoverageSection("All", **{name: sum(counts[name]) for name in counts})]


@dataclass(frozen=True)
class Cost:
    """Engaged weeks, rounded first so that the three figures agree."""

    value: int
    free: int  # with no fairness limit

    @property
    def lost(self) -> int:
        return self.free - self.value


def cost(summary: Summary) -> Cost:
    return Cost(round(summary.allocation.value), round(summary.allocation.unconstrained_value))


@dataclass(frozen=True)
class Trend:
    title: str
    rates: list[float | None]  # oldest first; None where too few were observed


def trends(summary: Summary, income: Groups) -> list[Trend]:
    observed = np.array(summary.weeks.observed)
    engaged = np.array(summary.weeks.engaged)
    span = min(TREND_WEEKS, 1 + int(np.flatnonzero(observed.sum(0)).max(initial=0)))
    found = []
    for group, parts, wholes in zip(income.rows, income.merge(engaged), income.merge(observed), strict=True):
        rates = [part / whole if whole > SMALL else None for part, whole in zip(parts, wholes, strict=True)]
        found.append(Trend(group.title, rates[:span][::-1]))
    return found


@dataclass(frozen=True)
class Drift:
    title: str
    now: float
    usual: float
    unusual: bool


def drift(summary: Summary) -> list[Drift]:
    enrolled = np.sum(summary.weeks.enrolled, axis=0)
    observed = np.sum(summary.weeks.observed, axis=0)
    engaged = np.sum(summary.weeks.engaged, axis=0)
    before = [ago for ago in range(1, USUAL_WEEKS + 1) if observed[ago] > SMALL]
    if not before or observed[0] <= SMALL:
        return []

    def measure(title: str, part: Array, whole: Array) -> Drift:
        now = part[0] / whole[0]
        usual = part[before].sum() / whole[before].sum()
        noise = NOTABLE_ERRORS * math.sqrt(usual * (1 - usual) / whole[0])
        return Drift(title, now, usual, unusual=abs(now - usual) > max(NOTABLE_CHANGE, noise))

    return [
        measure("Engaged, of those observed", engaged, observed),
        measure("Observed, of those enrolled", observed, enrolled),
    ]


@dataclass(frozen=True)
class Calibrated:
    """Sums over a group's held-out weeks."""

    title: str
    weeks: float
    predicted: float
    observed: float


def calibration(summary: Summary, income: Groups) -> list[Calibrated]:
    sums = summary.model.calibration
    titles = [group.title for group in income.rows]
    rows = map(Calibrated, titles, income.merge(sums.weeks), income.merge(sums.predicted), income.merge(sums.observed))
    return [row for row in rows if row.weeks > SMALL]


def waiting(summary: Summary, income: Groups) -> dict[str, Waiting]:
    """Return the review sheet's counts, by the title of each income group."""
    by_label = {key(name): counts for name, counts in summary.review.by_label.items()} if summary.review else {}
    found = {}
    for group in income.rows:
        parts = [by_label.get(key(name), Waiting()) for name in group.members]
        found[group.title] = Waiting(
            rows=sum(part.rows for part in parts),
            kept_from_calls=sum(part.kept_from_calls for part in parts),
            longest_wait=max(part.longest_wait for part in parts),
        )
    return found
