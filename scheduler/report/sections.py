"""The figures of the weekly report's sections. Each has a record, and a function that fills it from the summary."""

import math
from dataclasses import dataclass

import numpy as np

from scheduler.records.arrays import Integers
from scheduler.records.labels import key
from scheduler.records.summary import Summary, Waiting
from scheduler.report.groups import SMALL, Groups

TREND_WEEKS = 26
USUAL_WEEKS = 4  # last week is compared with this many weeks before it
NOTABLE_CHANGE = 0.05  # a rate is unusual if it changes by more than this,
NOTABLE_ERRORS = 3  # and by more than this many standard errors


@dataclass(frozen=True)
class CoverageRow:
    """One group's enrolled mothers, by how often they have been called."""

    title: str
    never: int
    once: int
    repeatedly: int
    unknown: int

    @property
    def mothers(self) -> int:
        """Return the number of enrolled mothers in the group."""
        return self.never + self.once + self.repeatedly + self.unknown


def coverage(summary: Summary, income: Groups) -> list[CoverageRow]:
    """Return how often mothers have been called: a row for each income group, and a last row for all."""
    if not summary.coverage or not income.rows:
        return []
    counts = {name: income.merge(by_group).tolist() for name, by_group in summary.coverage}
    rows = [CoverageRow(row.title, **{name: counts[name][k] for name in counts}) for k, row in enumerate(income.rows)]
    return [*rows, CoverageRow("All", **{name: sum(counts[name]) for name in counts})]


@dataclass(frozen=True)
class Cost:
    """The engaged weeks that the list adds, with and without the fairness limit.

    Both are rounded, so that the difference that is shown agrees with them.
    """

    value: int
    unconstrained: int  # with no fairness limit

    @property
    def lost(self) -> int:
        """Return the engaged weeks that the fairness limit costs."""
        return self.unconstrained - self.value


def cost(summary: Summary) -> Cost:
    """Return what the fairness limit costs this week's list."""
    return Cost(round(summary.allocation.value), round(summary.allocation.unconstrained_value))


@dataclass(frozen=True)
class Trend:
    """The share of a group's observed mothers who were engaged, week by week."""

    title: str
    rates: list[float | None]  # oldest first; None where too few were observed


def trends(summary: Summary, income: Groups) -> list[Trend]:
    """Return each income group's engagement over at most the last TREND_WEEKS weeks."""
    observed = np.array(summary.weeks.observed)
    engaged = np.array(summary.weeks.engaged)
    span = min(TREND_WEEKS, 1 + int(np.flatnonzero(observed.sum(0)).max(initial=0)))
    lines = []
    for group, parts, wholes in zip(income.rows, income.merge(engaged), income.merge(observed), strict=True):
        rates = [part / whole if whole > SMALL else None for part, whole in zip(parts, wholes, strict=True)]
        lines.append(Trend(group.title, rates[:span][::-1]))
    return lines


@dataclass(frozen=True)
class Drift:
    """One rate in last week, beside its usual value in the weeks before."""

    title: str
    last_week: float
    usual: float
    unusual: bool


def drift(summary: Summary) -> list[Drift]:
    """Compare last week's rates of engagement and observation with the weeks before, if there are enough data."""
    enrolled = np.sum(summary.weeks.enrolled, axis=0)
    observed = np.sum(summary.weeks.observed, axis=0)
    engaged = np.sum(summary.weeks.engaged, axis=0)
    before = [ago for ago in range(1, USUAL_WEEKS + 1) if observed[ago] > SMALL]
    if not before or observed[0] <= SMALL:
        return []

    def measure(title: str, part: Integers, whole: Integers) -> Drift:
        last_week = part[0] / whole[0]
        usual = part[before].sum() / whole[before].sum()
        noise = NOTABLE_ERRORS * math.sqrt(usual * (1 - usual) / whole[0])
        return Drift(title, last_week, usual, unusual=abs(last_week - usual) > max(NOTABLE_CHANGE, noise))

    return [
        measure("Engaged, of those observed", engaged, observed),
        measure("Observed, of those enrolled", observed, enrolled),
    ]


@dataclass(frozen=True)
class CalibrationRow:
    """A group's predicted and observed engagement, summed over its weeks in the validation set."""

    title: str
    weeks: float
    predicted: float
    observed: float


def calibration(summary: Summary, income: Groups) -> list[CalibrationRow]:
    """Return the model's calibration for each income group that has enough weeks to show."""
    sums = summary.model.calibration
    titles = [group.title for group in income.rows]
    rows = map(
        CalibrationRow, titles, income.merge(sums.weeks), income.merge(sums.predicted), income.merge(sums.observed)
    )
    return [row for row in rows if row.weeks > SMALL]


def waiting(summary: Summary, income: Groups) -> dict[str, Waiting]:
    """Return the review sheet's counts, by the title of each income group."""
    by_label = {key(name): counts for name, counts in summary.review.by_label.items()} if summary.review else {}
    by_title = {}
    for group in income.rows:
        parts = [by_label.get(key(name), Waiting()) for name in group.members]
        by_title[group.title] = Waiting(
            rows=sum(part.rows for part in parts),
            kept_from_calls=sum(part.kept_from_calls for part in parts),
            longest_wait=max(part.longest_wait for part in parts),
        )
    return by_title
