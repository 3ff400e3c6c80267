"""What came of earlier lists, step by step. Calls that were not from a list are kept apart."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from scheduler.fairness.audit import kl
from scheduler.records import bits
from scheduler.records.arrays import Array
from scheduler.records.days import weeks_ago
from scheduler.report import figures
from scheduler.report.figures import Count
from scheduler.report.groups import SMALL, Groups
from scheduler.store.formats import Summary

QUARTER = 13  # weeks


@dataclass(frozen=True)
class Step:
    """How many mothers were listed, dialled or reached."""

    by_group: list[Count]
    total: Count
    kl: float | None  # against the shares of the enrolled

    def gap(self, limit: float) -> str:
        return figures.gap(self.kl, limit) if self.total.known else "–"


@dataclass(frozen=True)
class Funnel:
    week: date  # the first that it covers
    steps: dict[str, Step]

    @property
    def answered(self) -> list[str]:
        """For each group, the share of the dialled who were reached."""
        shares = []
        for dialled, reached in zip(self.steps["dialled"].by_group, self.steps["reached"].by_group, strict=True):
            has_blanks = reached.unknown > dialled.unknown
            if reached.is_blank or has_blanks:
                shares.append(figures.NOT_KNOWN)
            else:
                shares.append(figures.percent(reached.known / dialled.known if dialled.known > SMALL else None))
        return shares


def _step(income: Groups, enrolled: Array, known: Array, unknown: Array | None = None) -> Step:
    unknown = np.zeros_like(known) if unknown is None else unknown
    return Step(
        by_group=list(map(Count, income.merge(known).tolist(), income.merge(unknown).tolist())),
        total=Count(int(known.sum()), int(unknown.sum())),
        kl=kl(enrolled.tolist(), known.tolist()),
    )


def summed(counts: list[list[int]], ago: list[int]) -> Array:
    """[group]: over these weeks."""
    return np.array(counts)[:, ago].sum(1)


def _monday(summary: Summary, ago: int) -> date:
    return summary.week - timedelta(weeks=ago + 1)


def list_weeks(summary: Summary) -> list[int]:
    """The earlier weeks that have a list whose outcomes were counted, newest first."""
    found = sorted(weeks_ago(day, summary.week) for day in summary.earlier_lists)
    return [ago for ago in found if ago < bits.WEEKS] if summary.weeks.of_list else []


def last_quarter(summary: Summary) -> list[int]:
    return [ago for ago in list_weeks(summary) if ago < QUARTER]


def not_back(summary: Summary) -> int:
    """Return how many rows of last week's list had no outcome when this week's was drawn."""
    lists = summary.weeks.of_list
    return int(summed(lists.awaited, [0]).sum()) if lists and not summary.backfill else 0


def of_lists(summary: Summary, income: Groups, ago: list[int]) -> Funnel:
    weeks = summary.weeks
    assert weeks.of_list  # or there would be no list weeks
    enrolled = summed(weeks.enrolled, ago)
    dialled = summed(weeks.of_list.dialled, ago)
    reached = summed(weeks.of_list.reached, ago)
    awaited = summed(weeks.of_list.awaited, ago)
    blank = dialled - reached - summed(weeks.of_list.missed, ago)
    steps = {
        "listed": _step(income, enrolled, summed(weeks.listed, ago)),
        "dialled": _step(income, enrolled, dialled, awaited),
        "reached": _step(income, enrolled, reached, awaited + blank),
    }
    return Funnel(_monday(summary, max(ago)), steps)


def _unlisted(summary: Summary, income: Groups, ago: list[int]) -> Funnel | None:
    weeks = summary.weeks
    if not weeks.of_list or not weeks.missed or not ago:
        return None
    dialled = np.subtract(weeks.attempted, weeks.of_list.dialled)
    busy = [week for week in ago if dialled[:, week].any()]
    if not busy:
        return None
    enrolled = summed(weeks.enrolled, busy)
    calls = dialled[:, busy].sum(1)
    reached = summed(weeks.reached, busy) - summed(weeks.of_list.reached, busy)
    missed = summed(weeks.missed, busy) - summed(weeks.of_list.missed, busy)
    steps = {
        "dialled": _step(income, enrolled, calls),
        "reached": _step(income, enrolled, reached, calls - reached - missed),
    }
    return Funnel(_monday(summary, max(busy)), steps)


@dataclass(frozen=True)
class Earlier:
    weeks: list[Funnel]  # newest first
    all: Funnel | None
    unlisted: Funnel | None  # calls since the first list, to mothers who were not on that week's
    before: Funnel | None  # calls before the first list


def earlier(summary: Summary, income: Groups) -> Earlier:
    lists = list_weeks(summary)
    first = min(summary.earlier_lists, default=summary.week)
    running = min(bits.WEEKS, (summary.week - first).days // 7)
    return Earlier(
        weeks=[of_lists(summary, income, [ago]) for ago in lists[:QUARTER]],
        all=of_lists(summary, income, lists) if lists else None,
        unlisted=_unlisted(summary, income, list(range(running))),
        before=_unlisted(summary, income, list(range(running, bits.WEEKS))),
    )


def calls_made(summary: Summary, income: Groups) -> Funnel | None:
    """In a replayed week. None if the log has no service call in it."""
    if not summary.calls_made or not any(summary.calls_made[0]):
        return None
    dialled, reached = map(np.array, summary.calls_made)
    enrolled = np.array([group.enrolled for group in summary.audit.groups])
    blank = None if reached.any() else dialled
    steps = {"dialled": _step(income, enrolled, dialled), "reached": _step(income, enrolled, reached, blank)}
    return Funnel(summary.week, steps)
