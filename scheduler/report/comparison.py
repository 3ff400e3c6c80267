"""The first screen: how the poorest fare against all other mothers, at each step from the list to its benefit."""

from dataclasses import dataclass

import numpy as np

from scheduler.records.arrays import Array
from scheduler.report import figures, funnels
from scheduler.report.figures import Count
from scheduler.report.groups import Groups, added_by_group
from scheduler.store.formats import Summary

PER = 100  # mothers
OTHERS = "all others"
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
    """One step: the group in focus, and all other mothers together."""

    step: str
    focus: Bar
    others: Bar

    @property
    def title(self) -> str:
        return _TITLES[self.step]

    @property
    def ratio(self) -> float | None:
        if self.focus.rate is None or self.others.rate is None or self.focus.rate < 0 or self.others.rate <= 0:
            return None
        return self.focus.rate / self.others.rate


@dataclass(frozen=True)
class PoorestComparison:
    focus: str
    is_poorest: bool  # or else it is the group that was listed least
    pairs: list[Pair]
    earlier_lists: int  # that it covers. With none, it is of this week's list
    forecast_lists: int  # older releases stored no forecast by group
    unknown: int  # places on earlier lists with no outcome
    words: str

    def width(self, bar: Bar) -> float:
        longest = max(one.rate or 0 for pair in self.pairs for one in (pair.focus, pair.others))
        return round(_LONGEST_BAR * max(0, bar.rate or 0) / (longest or 1), 1)


def _pair(step: str, counts: list[Count], mothers: Array, income: Groups, focus: int) -> Pair:
    def bar(title: str, rows: list[int]) -> Bar:
        count = Count(sum(counts[row].known for row in rows), sum(counts[row].unknown for row in rows))
        return Bar(title, None if count.is_blank else PER * count.known / mothers[rows].sum(), count.unknown > 0)

    others = [row for row in range(len(counts)) if row != focus]
    return Pair(step, bar(income.rows[focus].title, [focus]), bar(OTHERS, others))


def _words(pairs: list[Pair], verbs: dict[str, str]) -> str:
    clauses = [verbs[pair.step].format(f"{pair.ratio:.2f}") for pair in pairs if pair.ratio is not None]
    if len(clauses) > 1:
        clauses[-1] = f"and {clauses[-1]}"
    return ", ".join(clauses)


def _counts(by_row: Array) -> list[Count]:
    return [Count(value) for value in by_row.tolist()]


def compare(summary: Summary, income: Groups) -> PoorestComparison | None:
    """Return the rates over the last quarter's lists, so that every step is about the same lists.

    With no earlier list, they are those of this week's. Rates are over the group's mean enrolment.
    """
    ago = [] if summary.backfill else funnels.last_quarter(summary)
    if not (ago or summary.has_list) or len(income.rows) < 2:
        return None
    if ago:
        mothers = income.merge(funnels.summed(summary.weeks.enrolled, ago)) / len(ago)
        steps = funnels.of_lists(summary, income, ago).steps
        counts = {name: step.by_group for name, step in steps.items()}
        forecasts = list(summary.added_earlier.values())
    else:
        mothers = np.array([row.enrolled for row in income.rows])
        made = funnels.calls_made(summary, income)
        counts = {name: step.by_group for name, step in made.steps.items()} if made else {}
        counts["listed"] = [Count(row.calls) for row in income.rows]
        forecasts = [added_by_group(summary.by_label, summary.audit)] if summary.by_label else []
    if not mothers.all():  # a group that no earlier list could have served
        return None
    if forecasts:
        counts[_ADDED] = _counts(income.merge(np.sum(forecasts, axis=0)))
    listed = np.array([count.known for count in counts["listed"]])
    focus = income.poor[0] if income.poor else int(np.argmin(listed / mothers))
    pairs = [_pair(step, by_row, mothers, income, focus) for step, by_row in counts.items()]
    return PoorestComparison(
        focus=income.rows[focus].title,
        is_poorest=bool(income.poor),
        pairs=pairs,
        earlier_lists=len(ago),
        forecast_lists=len(forecasts),
        unknown=sum(count.unknown for count in counts.get("reached", [])),
        words=_words(pairs, _REPLAY_VERBS if summary.backfill else _VERBS),
    )
