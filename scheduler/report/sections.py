"""The figures of the weekly report's sections. Each has a record, and a function that fills it from the summary."""

import math
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from scheduler.fairness.audit import kl
from scheduler.records.bits import Array
from scheduler.records.labels import rank
from scheduler.report.groups import SMALL, Group, Groups
from scheduler.store.formats import Summary

SHOWN_WEEKS = 12
TREND_WEEKS = 26
POOREST = 0.25  # of mothers, from the lowest bracket up
NOTABLE_CALLS = 1.5  # a group must lose this many calls, and this share of them, for the report to say so
NOTABLE_SHARE = 0.03
USUAL_WEEKS = 4  # before last week
NOTABLE_CHANGE = 0.05  # in a rate, which must also be beyond this many standard errors
NOTABLE_ERRORS = 3


@dataclass(frozen=True)
class Shift:
    """What fairness did to a group."""

    group: Group
    free: float  # its calls with no limit


def shifts(summary: Summary, income: Groups) -> list[Shift]:
    free = income.merge(summary.allocation.unconstrained_calls[: len(summary.audit.groups)])
    return [Shift(group, calls) for group, calls in zip(income.rows, free.tolist(), strict=True)]


def has_amount(group: Group) -> bool:
    return math.isfinite(rank(group.members[0]).amount)


def poorest_lost(found: list[Shift]) -> list[Shift]:
    """Of the lowest brackets, those that fairness took calls from."""
    lost = []
    covered = 0.0
    for shift in [shift for shift in found if has_amount(shift.group)][:-1]:
        if covered < POOREST and shift.free - shift.group.calls >= max(NOTABLE_CALLS, NOTABLE_SHARE * shift.free):
            lost.append(shift)
        covered += shift.group.population
    return lost


@dataclass(frozen=True)
class Step:
    """How many mothers were listed, attempted or reached."""

    by_group: list[int]
    count: int
    kl: float | None  # against the shares of the enrolled


@dataclass(frozen=True)
class Funnel:
    week: date  # the first that it covers
    steps: dict[str, Step]


def _funnel(week: date, enrolled: Array, counts: dict[str, Array], income: Groups) -> Funnel:
    steps = {
        name: Step(income.merge(mothers).tolist(), int(mothers.sum()), kl(enrolled.tolist(), mothers.tolist()))
        for name, mothers in counts.items()
    }
    return Funnel(week, steps)


def calls_made(summary: Summary, income: Groups) -> Funnel | None:
    if not summary.calls_made:
        return None
    attempted, reached = map(np.array, summary.calls_made)
    enrolled = np.array([group.enrolled for group in summary.audit.groups])
    return _funnel(summary.week, enrolled, {"attempted": attempted, "reached": reached}, income)


@dataclass(frozen=True)
class Earlier:
    weeks: list[Funnel]  # newest first
    all: Funnel


def earlier(summary: Summary, income: Groups) -> Earlier | None:
    weeks = {name: np.array(counts) for name, counts in summary.weeks}
    busy = np.flatnonzero((weeks["listed"] + weeks["attempted"]).sum(0)).tolist()
    if not busy:
        return None

    def over(ago: list[int]) -> Funnel:
        counts = {step: weeks[step][:, ago].sum(1) for step in ("listed", "attempted", "reached")}
        first = summary.week - timedelta(weeks=max(ago) + 1)
        return _funnel(first, weeks["enrolled"][:, ago].sum(1), counts, income)

    return Earlier(weeks=[over([ago]) for ago in busy[:SHOWN_WEEKS]], all=over(busy))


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
