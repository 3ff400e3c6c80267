"""A week's verdict: whether there is a list, and what is wrong with it. Every page and command prints this one."""

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Self

from scheduler.fairness.audit import ROUNDING
from scheduler.records.summary import Summary
from scheduler.report import evidence
from scheduler.report.figures import exact, gap, percent, plural, signed
from scheduler.report.funnels import Funnel, calls_made
from scheduler.report.groups import Groups, groups_of

DOUBTED = 0.5  # the verdict warns if the chance that calls have any effect is below this


class Tone(Enum):
    """How good a verdict is, from best to worst. The values are the pages' CSS classes."""

    GOOD = "ready"
    DOUBTFUL = "note"
    BAD = "bad"


@dataclass(frozen=True)
class Verdict:
    """A week's heading and tone, with the problems behind them."""

    tone: Tone
    heading: str
    failures: list[str] = field(default_factory=list)  # why the audit fails
    concerns: list[str] = field(default_factory=list)  # what is wrong, though the audit may pass

    @property
    def mark(self) -> str:
        """Return the symbol that is shown before the heading."""
        return {Tone.GOOD: "✓", Tone.DOUBTFUL: "!", Tone.BAD: "✕"}[self.tone]

    def but(self, news: str, tone: Tone) -> Self:
        """Return the verdict with `news` of a later problem added to its heading, and the worse of the two tones."""
        return replace(self, heading=f"{self.heading}; {news}", tone=max(self.tone, tone, key=list(Tone).index))


def _attribute_name(groups: Groups) -> str:
    return "income" if groups.audit.attribute == "income_bracket" else groups.audit.attribute


def _failures(groups: Groups) -> list[str]:
    """Return a sentence for each way in which one attribute fails the audit.

    It reads the figures and not `passed`, because the first attribute's `passed` covers all the attributes.
    """
    audit = groups.audit
    attribute = _attribute_name(groups)
    failures = []
    if audit.kl is None:
        failures.append(f"By {attribute}, a group that is owed calls gets none.")
    elif audit.kl > audit.threshold + ROUNDING:
        scored = gap(audit.kl, audit.threshold)
        failures.append(
            f"By {attribute}, the gap from the targets is {scored}, and the limit is {exact(audit.threshold)}."
        )
    shown = {tuple(row.members): row.title for row in groups.rows}
    for group in audit.groups:
        if group.calls >= group.floor:
            continue
        if title := shown.get(tuple(group.members)):
            failures.append(
                f"By {attribute}, {title} gets {plural(group.calls, 'call')}, under its minimum of {group.floor:,}."
            )
        else:
            failures.append(f"By {attribute}, a group that is not shown on its own is under its minimum.")
    return list(dict.fromkeys(failures))


def _groups_left_out(groups: Groups) -> list[str]:
    attribute = _attribute_name(groups)
    if len(groups.audit.groups) < 2:
        return [f"Nothing was audited on {attribute}, because only one group is large enough to be owed a call."]
    concerns = []
    for row in groups.rows:
        if not row.eligible:
            concerns.append(f"By {attribute}, {row.title} gets no calls: nobody in it is eligible.")
        elif not row.calls:
            concerns.append(f"By {attribute}, {row.title} gets no calls.")
    return concerns


def _poorest_left_out(summary: Summary, income: Groups) -> list[str]:
    """Return a concern if the poorest label gets no calls, although the pooled group that it is in gets some."""
    if not income.rising or not summary.by_label:
        return []
    poorest = income.rising[0]
    pool = next(row for row in income.rows if poorest in row.members)
    share = summary.by_label.get(poorest)
    if poorest in income.unnamed or not pool.calls or not share or share.calls:
        return []
    return [f"None of the {plural(pool.calls, 'call')} for {pool.title} goes to its poorest bracket, {poorest}."]


def _benefit_concerns(summary: Summary) -> list[str]:
    concerns = []
    answer, *_others = evidence.answers(summary)
    if answer.sign < 0:
        concerns.append(f"{answer.heading} {answer.figures}")
    elif summary.model.belief < DOUBTED and not (answer.sign > 0 and answer.is_randomised):
        concerns.append(
            f"Calls may do nothing: the chance that they have any effect is {percent(summary.model.belief)}."
        )
    if round(summary.allocation.value) <= 0:
        concerns.append(
            f"The list is forecast not to help: its change in engaged weeks is {signed(summary.allocation.value)}."
        )
    return concerns


def _team_concerns(summary: Summary) -> list[str]:
    team = summary.allocation.team
    concerns = []
    if team and team.short:
        concerns.append(f"The list is shorter than the budget of {summary.budget:,}. {team.short}")
    elif team and summary.as_drawn and summary.audit.calls < summary.as_drawn.calls and team.capacity < summary.budget:
        concerns.append(
            f"The list is shorter than the budget of {summary.budget:,}. The callers' capacity is {team.capacity:,}."
        )
    if team and any(team.unserved):
        concerns.append(f"No caller can serve {plural(sum(team.unserved), 'enrolled mother')}.")
    return concerns


def _review_concerns(summary: Summary) -> list[str]:
    review = summary.review
    concerns = []
    if review and review.need_a_clinician:
        concerns.append(f"Callers have asked for a clinician for {plural(review.need_a_clinician, 'mother')}.")
    if review and review.is_a_backlog:
        concerns.append(f"Notes that nobody has reviewed keep {plural(review.kept_from_calls, 'mother')} from calls.")
    return concerns


def _visit_concerns(summary: Summary) -> list[str]:
    visits = summary.visits
    if not visits:
        return []
    if not visits.has_list:
        return [f"There is no list of visits. {visits.allocation.remedy} A top-up then adds it."]
    concerns = [] if visits.audit.passed else ["The list of visits no longer passes the audit."]
    team = visits.allocation.team
    if team and team.short:
        concerns.append(f"The visitors cannot fairly fill the budget of {plural(visits.budget, 'visit')}.")
    if team and any(team.unserved):
        concerns.append(f"No visitor can serve {plural(sum(team.unserved), 'enrolled mother')}.")
    return concerns


def _judge_replay(summary: Summary, made: Funnel | None, concerns: list[str]) -> Verdict:
    if not made:
        return Verdict(Tone.DOUBTFUL, "Replay: no real calls to judge", [], concerns)
    real = made.steps["dialled"].kl
    if real is None or real > summary.audit.threshold + ROUNDING:
        return Verdict(Tone.DOUBTFUL, "The real calls were uneven", [], concerns)
    if concerns:
        return Verdict(Tone.DOUBTFUL, "Replay, with concerns", [], concerns)
    return Verdict(Tone.GOOD, "The real calls were even", [], [])


def judge(summary: Summary) -> Verdict:
    """Return the verdict on a week, from its summary."""
    attributes = groups_of(summary)
    failures = [failure for groups in attributes for failure in _failures(groups)]
    if not summary.has_list:
        heading = (
            "Blocked by the audit: the old list stands" if summary.list_stands else "Blocked by the audit: no list"
        )
        return Verdict(Tone.BAD, heading, failures, [])
    concerns = [concern for groups in attributes for concern in _groups_left_out(groups)]
    concerns += _poorest_left_out(summary, attributes[0])
    concerns += _benefit_concerns(summary)
    concerns += _team_concerns(summary)
    concerns += _review_concerns(summary)
    concerns += _visit_concerns(summary)
    if not summary.audit.passed and summary.allocation.excused:
        return Verdict(
            Tone.DOUBTFUL, "Ready, but mothers who must be called, or were already, break the audit", failures, concerns
        )
    if not summary.audit.passed:
        return Verdict(Tone.BAD, "Changed, and no longer passes", failures, concerns)
    if summary.backfill:
        return _judge_replay(summary, calls_made(summary, attributes[0]), concerns)
    if concerns:
        return Verdict(Tone.DOUBTFUL, "Ready, with concerns", [], concerns)
    return Verdict(Tone.GOOD, "Ready: a changed list" if summary.change else "Ready", [], [])
