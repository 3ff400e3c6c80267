"""The last quarter's figures, which the index shows to a funder. They come from the newest week's summary."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from scheduler.records.summary import Served, Summary
from scheduler.report import evidence, funnels, sections
from scheduler.report.comparison import PER
from scheduler.report.figures import Count
from scheduler.report.funnels import Funnel
from scheduler.report.groups import groups_of


@dataclass(frozen=True)
class QuarterRow:
    """One income group's counts over the quarter."""

    title: str
    enrolled: int  # now
    listed: Count
    dialled: Count
    reached: Count

    @property
    def reached_rate(self) -> float:
        """Return how many listed mothers were reached, for every PER who are enrolled."""
        return PER * self.reached.known / self.enrolled


@dataclass(frozen=True)
class Quarter:
    """The figures that the index shows for the last quarter."""

    until: date  # the Monday after its last week
    enrolled: int
    calls: Funnel | None  # None if the quarter had no list
    lists: int
    served: Served | None  # older releases did not count them
    rows: list[QuarterRow]
    forecast: float | None  # the engaged weeks that its calls add
    answer: evidence.EvidenceSummary
    trial: evidence.EvidenceSummary | None  # the trial's result, unless it is `answer`
    trends: list[sections.Trend]


def last_quarter(summary: Summary) -> Quarter:
    """Return the figures of the quarter before the summary's week."""
    income = groups_of(summary)[0]
    ago = funnels.last_quarter(summary)
    calls = funnels.of_lists(summary, income, ago) if ago else None
    steps = zip(*(step.by_group for step in calls.steps.values()), strict=True) if calls else ()
    answer, trial = evidence.headline(summary)
    return Quarter(
        until=summary.week,
        enrolled=sum(group.enrolled for group in summary.audit.groups),
        calls=calls,
        lists=len(ago),
        served=summary.served,
        rows=[
            QuarterRow(group.title, group.enrolled, *counts) for group, counts in zip(income.rows, steps, strict=False)
        ],
        forecast=float(np.sum(list(summary.added_earlier.values()))) if summary.added_earlier else None,
        answer=answer,
        trial=trial,
        trends=sections.trends(summary, income),
    )
