"""Counts how many mothers on earlier lists were listed, dialled and reached.

Calls that were not from a list are counted separately. `ago` numbers past weeks, with 0 for the week just ended.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from scheduler.fairness.audit import kl
from scheduler.records import bits
from scheduler.records.arrays import Integers
from scheduler.records.days import weeks_ago
from scheduler.records.summary import Summary
from scheduler.report import figures
from scheduler.report.figures import Count
from scheduler.report.groups import SMALL, Groups

QUARTER = 13  # weeks


@dataclass(frozen=True)
class Step:
    """How many mothers were listed, dialled or reached."""

    by_group: list[Count]
    total: Count
    kl: float | None  # against the shares of the enrolled

    def gap(self, limit: float) -> str:
        """Format the step's KL divergence for comparison with `limit`, or return a dash if nothing is recorded."""
        return figures.gap(self.kl, limit) if self.total.known else "–"


@dataclass(frozen=True)
class Funnel:
    """The counts at each step, such as "dialled" and "reached", over one or more weeks."""

    week: date  # the first week that it covers
    steps: dict[str, Step]

    @property
    def answered(self) -> list[str]:
        """Return for each group the share of dialled mothers who were reached, as text."""
        shares = []
        for dialled, reached in zip(self.steps["dialled"].by_group, self.steps["reached"].by_group, strict=True):
            has_blanks = reached.unknown > dialled.unknown
            if reached.is_blank or has_blanks:
                shares.append(figures.NOT_KNOWN)
            else:
                shares.append(figures.percent(reached.known / dialled.known if dialled.known > SMALL else None))
        return shares


def _step(income: Groups, enrolled: Integers, known: Integers, unknown: Integers | None = None) -> Step:
    unknown = np.zeros_like(known) if unknown is None else unknown
    return Step(
        by_group=list(map(Count, income.merge(known).tolist(), income.merge(unknown).tolist())),
        total=Count(int(known.sum()), int(unknown.sum())),
        kl=kl(enrolled.tolist(), known.tolist()),
    )


def summed(counts: list[list[int]], ago: list[int]) -> Integers:
    """Return each group's total over the weeks in `ago`. `counts` is [group, ago]."""
    return np.array(counts)[:, ago].sum(1)


def _monday(summary: Summary, ago: int) -> date:
    return summary.week - timedelta(weeks=ago + 1)


def list_weeks(summary: Summary) -> list[int]:
    """Return the earlier weeks, as `ago`, that have a list whose outcomes were counted, newest first."""
    weeks = sorted(weeks_ago(day, summary.week) for day in summary.earlier_lists)
    return [ago for ago in weeks if ago < bits.WEEKS] if summary.weeks.of_list else []


def last_quarter(summary: Summary) -> list[int]:
    """Return the weeks of `list_weeks` that are in the last quarter."""
    return [ago for ago in list_weeks(summary) if ago < QUARTER]


def not_back(summary: Summary) -> int:
    """Return how many rows of last week's list had no outcome when this week's was drawn."""
    lists = summary.weeks.of_list
    return int(summed(lists.awaited, [0]).sum()) if lists and not summary.backfill else 0


def of_lists(summary: Summary, income: Groups, ago: list[int]) -> Funnel:
    """Return the funnel of the lists of the weeks in `ago`, added together."""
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
    """Return the funnel of calls in these weeks to mothers who were not on the list, or None if there were none."""
    weeks = summary.weeks
    if not weeks.of_list or not weeks.missed or not ago:
        return None
    dialled = np.subtract(weeks.attempted, weeks.of_list.dialled)
    weeks_with_calls = [week for week in ago if dialled[:, week].any()]
    if not weeks_with_calls:
        return None
    enrolled = summed(weeks.enrolled, weeks_with_calls)
    calls = dialled[:, weeks_with_calls].sum(1)
    reached = summed(weeks.reached, weeks_with_calls) - summed(weeks.of_list.reached, weeks_with_calls)
    missed = summed(weeks.missed, weeks_with_calls) - summed(weeks.of_list.missed, weeks_with_calls)
    steps = {
        "dialled": _step(income, enrolled, calls),
        "reached": _step(income, enrolled, reached, calls - reached - missed),
    }
    return Funnel(_monday(summary, max(weeks_with_calls)), steps)


@dataclass(frozen=True)
class EarlierFunnels:
    """The funnels of the weeks before this one."""

    weeks: list[Funnel]  # one for each of the latest lists, newest first
    all: Funnel | None  # all the lists together
    unlisted: Funnel | None  # calls since the first list, to mothers who were not on that week's
    before: Funnel | None  # calls before the first list


def earlier(summary: Summary, income: Groups) -> EarlierFunnels:
    """Return the funnels of the earlier lists, and of the calls that were not from a list."""
    lists = list_weeks(summary)
    first = min(summary.earlier_lists, default=summary.week)
    weeks_running = min(bits.WEEKS, (summary.week - first).days // 7)
    return EarlierFunnels(
        weeks=[of_lists(summary, income, [ago]) for ago in lists[:QUARTER]],
        all=of_lists(summary, income, lists) if lists else None,
        unlisted=_unlisted(summary, income, list(range(weeks_running))),
        before=_unlisted(summary, income, list(range(weeks_running, bits.WEEKS))),
    )


def calls_made(summary: Summary, income: Groups) -> Funnel | None:
    """Return the funnel of the calls that were really made in a replayed week, or None if there were none."""
    if not summary.calls_made or not any(summary.calls_made[0]):
        return None
    dialled, reached = map(np.array, summary.calls_made)
    enrolled = np.array([group.enrolled for group in summary.audit.groups])
    blank = None if reached.any() else dialled
    steps = {"dialled": _step(income, enrolled, dialled), "reached": _step(income, enrolled, reached, blank)}
    return Funnel(summary.week, steps)
