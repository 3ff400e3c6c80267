"""The report's first chart, which compares the poorest with all other mothers at each step from list to benefit."""

from dataclasses import dataclass

import numpy as np

from scheduler.records.arrays import Floats, Integers
from scheduler.records.summary import Summary
from scheduler.report import figures, funnels
from scheduler.report.figures import Count
from scheduler.report.groups import Groups, added_by_group

PER = 100  # rates are for this many mothers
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
    """One bar of the chart: a group's rate at one step."""

    group: str
    rate: float | None  # for every PER mothers; None where it is not known
    partial: bool = False  # some outcomes are not known, so the rate is a lower bound

    @property
    def text(self) -> str:
        """Return the bar's label: its rate, with a + if that is a lower bound."""
        if self.rate is None:
            return figures.NOT_KNOWN
        return figures.tenths(self.rate) + ("+" if self.partial else "")


@dataclass(frozen=True)
class Pair:
    """The two bars of one step, such as "dialled": the group in focus, and all other mothers together."""

    step: str
    focus: Bar
    others: Bar

    @property
    def title(self) -> str:
        """Return the step's heading."""
        return _TITLES[self.step]

    @property
    def ratio(self) -> float | None:
        """Return the focus group's rate divided by the others', or None if that is unknown or has no meaning."""
        if self.focus.rate is None or self.others.rate is None or self.focus.rate < 0 or self.others.rate <= 0:
            return None
        return self.focus.rate / self.others.rate


@dataclass(frozen=True)
class PoorestComparison:
    """The chart's data, which compares one income group, the `focus`, with all other mothers."""

    focus: str
    is_poorest: bool  # if not, the focus is the group that was listed least
    pairs: list[Pair]
    earlier_lists: int  # how many lists the chart covers. If 0, it shows this week's list
    forecast_lists: int  # how many have a forecast by group, which older releases did not store
    unknown: int  # places on earlier lists with no outcome
    words: str  # the ratios, as part of a sentence

    def width(self, bar: Bar) -> float:
        """Return a bar's length, as a percentage of the longest bar's."""
        longest = max(other.rate or 0 for pair in self.pairs for other in (pair.focus, pair.others))
        return round(_LONGEST_BAR * max(0, bar.rate or 0) / (longest or 1), 1)


def _pair(step: str, counts: list[Count], mothers: Floats | Integers, income: Groups, focus: int) -> Pair:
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


def compare(summary: Summary, income: Groups) -> PoorestComparison | None:
    """Compare the poorest group with all other mothers, or return None if there is too little to compare.

    Every step covers the same lists: those of the last quarter or, if there are none, this week's. A rate is relative
    to the group's mean enrolment.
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
        counts[_ADDED] = [Count(added) for added in income.merge(np.sum(forecasts, axis=0)).tolist()]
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
