"""The first screen: how the poorest fare against the best-served, at each step from the list to its benefit."""

from dataclasses import dataclass

import numpy as np

from scheduler.records.bits import Array
from scheduler.report import figures, funnels
from scheduler.report.figures import Count
from scheduler.report.groups import Groups, added_by_group
from scheduler.store.formats import Summary

WEEKS = 13  # this one included
PER = 100  # mothers
_LONGEST_BAR = 100  # per cent of the chart's width
_ADDED = "added"
_TITLES = {"listed": "Listed", "dialled": "Dialled", "reached": "Reached", _ADDED: "Engaged weeks added"}
_VERBS = {
    "listed": "were listed {} times as often",
    "dialled": "dialled {} times as often",
    "reached": "reached {} times as often",
    _ADDED: "are forecast to gain {} times as many engaged weeks",
}
_REPLAY_VERBS = _VERBS | {
    "dialled": "were really dialled {} times as often",
    "listed": "in the replay are listed {} times as often",
}


@dataclass(frozen=True)
class Bar:
    group: str
    rate: float | None  # for every PER mothers; None where it is not known
    partial: bool = False  # some outcomes are not known, so it is the least that it can be

    @property
    def text(self) -> str:
        if self.rate is None:
            return figures.NOT_KNOWN
        return figures.tenths(self.rate) + ("+" if self.partial else "")


@dataclass(frozen=True)
class Pair:
    """One step: the group in focus, and the best-served of the others."""

    step: str
    focus: Bar
    best: Bar

    @property
    def title(self) -> str:
        return _TITLES[self.step]

    @property
    def ratio(self) -> float | None:
        if self.focus.rate is None or self.best.rate is None or self.focus.rate < 0 or self.best.rate <= 0:
            return None
        return self.focus.rate / self.best.rate


@dataclass(frozen=True)
class Comparison:
    focus: str
    is_poorest: bool  # or else it is the group that was listed least
    pairs: list[Pair]
    lists: int
    forecast_lists: int  # older releases stored no forecast by group
    includes_this: bool
    unknown: int  # places on earlier lists with no outcome
    words: str

    def width(self, bar: Bar) -> float:
        longest = max(one.rate or 0 for pair in self.pairs for one in (pair.focus, pair.best))
        return round(_LONGEST_BAR * max(0, bar.rate or 0) / (longest or 1), 1)


def _pair(step: str, counts: list[Count] | None, mothers: Array, income: Groups, focus: int) -> Pair:
    if counts is None:
        return Pair(step, Bar(income.rows[focus].title, None), Bar("", None))
    bars = [
        Bar(row.title, None if count.is_blank else PER * count.known / size, partial=count.unknown > 0)
        for row, count, size in zip(income.rows, counts, mothers.tolist(), strict=True)
    ]
    others = [bar for row, bar in enumerate(bars) if row != focus and bar.rate is not None]
    return Pair(step, bars[focus], max(others, key=lambda bar: bar.rate or 0, default=Bar("", None)))


def _words(pairs: list[Pair], verbs: dict[str, str]) -> str:
    clauses = [verbs[pair.step].format(f"{pair.ratio:.2f}") for pair in pairs if pair.ratio is not None]
    if len(clauses) > 1:
        clauses[-1] = f"and {clauses[-1]}"
    return ", ".join(clauses)


def _counts(by_row: Array) -> list[Count]:
    return [Count(value) for value in by_row.tolist()]


def compare(summary: Summary, income: Groups, has_list: bool) -> Comparison | None:
    """Rates are over the group's mean enrolment in the weeks that had a list."""
    ago = [] if summary.backfill else [week for week in funnels.list_weeks(summary) if week < WEEKS - 1]
    lists = len(ago) + has_list
    if not lists or len(income.rows) < 2:
        return None
    enrolled = income.merge(funnels.summed(summary.weeks.enrolled, ago))
    listed = income.merge(funnels.summed(summary.weeks.listed, ago))
    forecasts = list(summary.added_earlier.values())
    if has_list:
        enrolled += [row.enrolled for row in income.rows]
        listed += [row.calls for row in income.rows]
        if summary.by_label:
            forecasts.append(added_by_group(summary.by_label, summary.audit))
    if not enrolled.all():  # a held week, with a group that no earlier list could have served
        return None
    mothers = enrolled / lists

    outcomes = funnels.of_lists(summary, income, ago) if ago else funnels.calls_made(summary, income)
    counts = {
        "listed": _counts(listed),
        "dialled": outcomes.steps["dialled"].by_group if outcomes else None,
        "reached": outcomes.steps["reached"].by_group if outcomes else None,
        _ADDED: _counts(income.merge(np.sum(forecasts, axis=0))) if forecasts else None,
    }
    order = ("dialled", "reached", "listed", _ADDED) if summary.backfill else tuple(counts)
    focus = income.poor[0] if income.poor else int(np.argmin(listed / mothers))
    pairs = [_pair(step, counts[step], mothers, income, focus) for step in order]
    return Comparison(
        focus=income.rows[focus].title,
        is_poorest=bool(income.poor),
        pairs=pairs,
        lists=lists,
        forecast_lists=len(forecasts),
        includes_this=has_list,
        unknown=outcomes.steps["reached"].total.unknown if outcomes else 0,
        words=_words(pairs, _REPLAY_VERBS if summary.backfill else _VERBS),
    )
