"""The report's section on home visits."""

from dataclasses import dataclass

import numpy as np

from scheduler.records.arrays import Floats, Integers
from scheduler.records.labels import key
from scheduler.records.summary import Summary
from scheduler.report.comparison import PER
from scheduler.report.groups import Groups, added_by_group


@dataclass(frozen=True)
class VisitRow:
    """What this week's two lists give one income group, for every PER mothers."""

    group: str
    calls: float
    visits: float
    by_calls: float  # engaged weeks, as forecast
    by_both: float


@dataclass(frozen=True)
class CallsAndVisits:
    """What this week's calls and visits give each income group."""

    rows: list[VisitRow]
    poorest_over_others: tuple[float, float] | None  # ratios of engaged weeks: by calls, and by both lists


def _by_row(summary: Summary, income: Groups) -> tuple[Integers, Floats]:
    """Return a list's places and its forecast for each row of `income`, whose audit may be of the other list."""
    by_label = summary.by_label or {}
    places = {key(name): share.calls for name, share in by_label.items()}
    by_group = [sum(places.get(key(name), 0) for name in group.members) for group in income.audit.groups]
    return income.merge(by_group), income.merge(added_by_group(by_label, income.audit))


def together(summary: Summary, income: Groups) -> CallsAndVisits | None:
    """Return what both lists give each income group, or None unless the week has both lists."""
    if not (summary.visits and summary.visits.has_list and summary.has_list and income.rows):
        return None
    calls, by_calls = _by_row(summary, income)
    visits, by_visits = _by_row(summary.visits, income)
    rates = PER * np.array([calls, visits, by_calls, by_calls + by_visits]) / [row.enrolled for row in income.rows]
    rows = [
        VisitRow(group.title, *group_rates) for group, group_rates in zip(income.rows, rates.T.tolist(), strict=True)
    ]
    if not income.poor:
        return CallsAndVisits(rows, None)
    added = rates[2:]
    sizes = [0 if k == income.poor[0] else row.enrolled for k, row in enumerate(income.rows)]
    others = np.average(added, axis=1, weights=sizes)
    ratio_by_calls, ratio_by_both = (added[:, income.poor[0]] / others.clip(1e-9)).tolist()
    return CallsAndVisits(rows, (ratio_by_calls, ratio_by_both) if (others > 0).all() else None)
