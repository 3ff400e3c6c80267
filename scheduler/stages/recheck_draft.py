"""The draft of a recheck: who leaves a published list, who takes her place, and whose contacts have changed."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from scheduler import sources
from scheduler.cohort import drift
from scheduler.cohort.people import People
from scheduler.config import Trial
from scheduler.config.tables import HINTS
from scheduler.eligibility.reasons import Reason
from scheduler.eligibility.withdrawal import Withdrawals, barring_reasons
from scheduler.fairness.audit import reaudit
from scheduler.fairness.refill import RefillGroups, refill
from scheduler.records.arrays import Flags, Integers, Positions
from scheduler.records.channel import Channel
from scheduler.records.days import week_rng
from scheduler.records.findings import TeamFindings
from scheduler.records.ids import find
from scheduler.records.labels import key
from scheduler.records.phones import phone_digits
from scheduler.records.summary import Change, LabelShare, ReviewQueue, Summary
from scheduler.records.team import NOBODY, Team
from scheduler.remedies import Line
from scheduler.review import for_callers, workbook
from scheduler.stages.draft import Draft, with_undrawn
from scheduler.stages.result import Changes
from scheduler.trial import entrants

MOST_MISSING = 0.02  # share of the week's mothers. A roster that drops those who finish loses about 1.5% a week
REASON_TEXTS = pd.Index([reason.text for reason in Reason])


@dataclass(frozen=True)
class Revision:
    """A rechecked draft, and how it differs from the published version."""

    draft: Draft
    changes: Changes


def faults(old: Draft, people: People) -> list[Line]:
    """Return the signs that the inputs are broken, judged against the published draft `old`.

    If there are any, a recheck withdraws a mother only for what the inputs explicitly say about her.
    """
    lines = list(people.faults)
    if "caller" in old.call_list and not people.callers:
        table = "callers" if people.channel is Channel.CALL else "visitors"
        lines.append(f"{table}: the list was made for a team, and that table cannot be read. Mend it, or put it back")
    if people.settings.accept_roster_change:
        return lines
    missing = int((find(people.roster.ids, old.scores["user_id"]) < 0).sum())
    changes = drift.compare(people.roster, len(old.scores) - missing, old.summary.roster, people.settings).faults
    if people.faults and not missing:  # a column that is not yet mapped has not disappeared
        return lines
    if missing > max(sources.FEW, MOST_MISSING * len(old.scores)):
        changes.append(f"{missing:,} of the week's {len(old.scores):,} ids are no longer on it")
    return lines + [drift.with_advice(f"roster: {change}") for change in changes]


def corrected(before: pd.DataFrame, after: pd.DataFrame) -> int:
    """Return how many mothers on both lists have changed contact details. A change of spelling alone does not count."""
    both = after["user_id"][after["user_id"].isin(before["user_id"])]
    old_rows = before.set_index("user_id").loc[both]
    new_rows = after.set_index("user_id").loc[both]
    differs = np.zeros(len(both), bool)
    for name in new_rows.columns.drop(["rank", "caller", *HINTS], errors="ignore"):
        cells = [old_rows.get(name, pd.Series("", both, dtype="str")), new_rows[name]]
        old_values, new_values = (phone_digits(column) if name == "phone" else column.map(key) for column in cells)
        differs |= old_values.to_numpy() != new_values.to_numpy()
    return int(differs.sum())


def with_week_so_far(
    scores: pd.DataFrame, people: People, week: date, trusted: bool, mothers: Integers | None = None
) -> pd.DataFrame:
    """Return the scores with `dialled` up to date, and with the mothers who can no longer be listed made ineligible.

    `trusted` is False if the inputs look broken. `mothers` are the numbers of the scores' ids, if already known.
    """
    mothers = people.history.numbering.find(scores["user_id"]) if mothers is None else mothers
    made = people.calls_made(week)
    dialled = np.isin(mothers, made.mothers[made.from_list])
    reasons = barring_reasons(mothers, scores["must_call"].to_numpy(), people.eligibility(week), trusted)
    reasons[dialled & (reasons == Reason.NONE)] = Reason.TAKEN
    is_out = (scores["eligible"] & ~scores["selected"]).to_numpy() & (reasons != Reason.NONE)
    texts = scores["reason"].cat.set_categories(REASON_TEXTS.union(scores["reason"].cat.categories, sort=False))
    was_on_hold = texts.isin([Reason.ON_HOLD.text, Reason.AWAITS_REVIEW.text]).to_numpy() & trusted
    reasons[was_on_hold & (reasons == Reason.NONE)] = Reason.WAS_ON_HOLD
    has_changed = is_out | was_on_hold
    texts[has_changed] = REASON_TEXTS[reasons[has_changed]]
    return scores.assign(dialled=dialled, eligible=scores["eligible"] & ~is_out, reason=texts)


class _Reviser:
    """The state of a list while it is rechecked. Each array has an entry for each row of the draft's scores."""

    def __init__(self, old: Draft, people: People, trusted: bool) -> None:
        self.old = old
        self.people = people
        self.trusted = trusted
        self.week = old.provenance.week
        self.mothers = people.history.numbering.find(old.scores["user_id"])
        self.rows = np.where(self.mothers < len(people.roster.ids), self.mothers, -1)  # of the roster
        self.groups = RefillGroups(people.roster, self.rows, old.scores["income"], old.summary.audit)
        self.rank = old.scores["rank"].to_numpy().copy()
        self.callers = np.full(len(self.rank), NOBODY)  # set only for the mothers who are still to be dialled

    def ranked(self) -> Positions:
        """Return the listed mothers' rows of the scores, in rank order."""
        return np.flatnonzero(self.rank)[np.argsort(self.rank[self.rank > 0])]

    def refill(self, vacated: dict[int, int], undialled: int) -> list[int]:
        """Fill vacated ranks as far as the budget allows, and return the added mothers' rows of the scores.

        `vacated` maps each withdrawn mother to her rank, and `undialled` counts those still to be dialled. Only mothers
        who were eligible at the draw, and still are, can be added.
        """
        people = self.people
        made = people.calls_made(self.week)
        room = self.old.budget - len(made.mothers) - undialled
        if not (self.trusted and vacated and room > 0):
            return []
        as_ordinary = barring_reasons(
            self.rows, np.zeros(len(self.rows), bool), people.eligibility(self.week), trusted=True
        )
        is_free = (
            self.old.scores["eligible"] & (as_ordinary == Reason.NONE) & ~people.listed_or_phoned(self.week)[self.rows]
        )
        merit = np.where(is_free, self.old.scores["index"], -np.inf)
        team = Team.unrestricted(len(self.rank))
        if people.team:
            team = replace(people.team.with_capacity_left(made.callers), kinds=people.team.kinds[self.rows])
        phones = people.roster.phones.take(self.rows)
        return refill(self.rank, self.callers, vacated, room, self.groups, merit, phones, team)

    def call_list(self) -> pd.DataFrame:
        """Return the list with today's contacts. A mother who was dialled keeps the name of her caller."""
        old = self.old.call_list
        if not self.trusted:
            return old[old["rank"].isin(self.rank[self.rank > 0])]
        order = self.ranked()
        ids = self.old.scores["user_id"].iloc[order]
        names = None
        if team := self.people.callers:
            earlier = dict(old.set_index("user_id").get("caller", {}))
            pairs = zip(self.callers[order], ids, strict=True)
            names = [earlier.get(user_id, "") if caller == NOBODY else team.names[caller] for caller, user_id in pairs]
        call_list = for_callers.call_list(self.people, self.week, self.rows[order], self.old.scores.iloc[order], names)
        return call_list.assign(rank=self.rank[order], user_id=ids.array)

    def recounted(self, summary: Summary, scores: pd.DataFrame, counted: Flags, was_counted: Flags) -> Summary:
        """Return the summary with a new audit of the `counted` mothers: those now listed, or dialled from a list."""
        calls = self.groups.count(np.flatnonzero(counted))
        if not self.trusted:  # a broken roster may lack some who stay, and then their groups are not known
            earlier = self.groups.count(np.flatnonzero(was_counted))
            calls = [(a + b - c).clip(0) for a, b, c in zip(self.groups.published, calls, earlier, strict=True)]
        income = self.people.roster.income
        rows = self.rows[counted]
        today = np.where(rows >= 0, np.array(income.names)[income.codes[rows]], "")
        labels = np.where(scores["income"][counted] == "", today, scores["income"][counted].astype("str"))
        index = scores["index"].to_numpy()[counted]
        by_label = {
            name: LabelShare(calls=int((labels == name).sum()), added=float(index[labels == name].sum()))
            for name in dict.fromkeys([*income.names, *labels.tolist()])
        }
        updates = {
            "audit": reaudit(summary.audit, calls),
            "as_drawn": summary.as_drawn or (None if summary.withdrawn else summary.audit),
            "by_label": None if "" in by_label else by_label,
        }
        return summary.model_copy(update=updates)

    def team(self, stored: TeamFindings) -> TeamFindings:
        """Return the summary's findings on the team, updated to today.

        If the team has changed, `short` and `bottleneck` are cleared, since they were about the team at the draw.
        """
        team = self.people.team
        if not (team and self.trusted):
            return stored
        groups = self.groups.of[0][(self.rows >= 0) & ~team.can_serve[self.rows]]
        callers = int((team.capacity > 0).sum())
        capacity = int(team.capacity.sum())
        unserved = np.bincount(groups[groups >= 0], minlength=len(stored.unserved)).tolist()
        if (callers, capacity, unserved) == (stored.callers, stored.capacity, stored.unserved):
            return stored
        return TeamFindings(callers=callers, capacity=capacity, unserved=unserved, short=None, bottleneck=None)

    def entrants(self, added: list[int]) -> pd.DataFrame | None:
        """Return the trial's entrants, with entries for the mothers whom the recheck has `added`."""
        old = self.old
        stated = old.provenance.settings.get("trial")
        trial = Trial.model_validate(stated) if stated else None
        if old.entrants is None or not (added and trial and trial.covers(self.week)):
            return old.entrants
        rng = week_rng(self.week, int(self.rank[added].sum()), "counterparts")
        new = entrants.of_refill(old.scores, self.rows, added, self.people.roster, trial, rng)
        return entrants.joined(old.entrants, new)


def _withdrawals(old: Draft, leaving: Withdrawals) -> pd.DataFrame:
    """Return the table of withdrawals: those of earlier rechecks, and then those of this one."""
    gone = old.call_list[["rank", "user_id"]][~leaving.stays]
    return pd.concat([old.withdrawn, gone.assign(reason=REASON_TEXTS[leaving.reasons[~leaving.stays]].array)])


def revise(old: Draft, people: People, trusted: bool, is_over: bool = False) -> Revision:
    """Return the published draft `old` as it should be now, and what has changed.

    If the inputs look broken, they are not `trusted`: then nobody is added, and no contact is corrected.

    The week `is_over` if a later one is published. A caller may still be finishing its sheet, so mothers are withdrawn,
    but nobody is added, and its counts stay as they are.
    """
    reviser = _Reviser(old, people, trusted)
    listed = reviser.ranked()
    leaving = old.must_leave(people, trusted)
    to_dial = leaving.stays & ~leaving.dialled
    reassigned = int((leaving.callers != old.listed(people).callers)[to_dial].sum())
    # A mother who was dialled has used her place, so it is not refilled if she now leaves.
    vacated = {int(mother): int(reviser.rank[mother]) for mother in listed[~leaving.stays & ~leaving.dialled]}
    reviser.rank[listed[~leaving.stays]] = 0
    reviser.callers[listed[to_dial]] = leaving.callers[to_dial]
    added = [] if is_over else reviser.refill(vacated, undialled=int(to_dial.sum()))

    call_list = reviser.call_list()
    scores = old.scores.assign(rank=reviser.rank, selected=reviser.rank > 0)
    scores = with_week_so_far(scores, people, reviser.week, trusted, reviser.mothers)
    counted, was_counted = ((table["selected"] | table["dialled"]).to_numpy() for table in (scores, old.scores))
    changes = Changes(
        withdrawn=int((~leaving.stays).sum()),
        added=len(added),
        corrected=corrected(old.call_list, call_list),
        reassigned=reassigned,
        erased=len(old.call_list) < (old.summary.rows or 0),
        recounted=not is_over and bool((counted != was_counted).any()),
    )
    withdrawn = _withdrawals(old, leaving)
    summary = reviser.recounted(old.summary, scores, counted, was_counted) if changes.recounted else old.summary
    updates: dict[str, object] = {"dialled_earlier": int((counted & (reviser.rank == 0)).sum())}
    if (team := summary.allocation.team) and not is_over and (current_team := reviser.team(team)) != team:
        updates["allocation"] = summary.allocation.model_copy(update={"team": current_team})
        changes = replace(changes, team=(current_team.callers, current_team.capacity) != (team.callers, team.capacity))
    if changes.to_the_list:
        change = Change(
            by="recheck",
            dropped=changes.withdrawn,
            added=changes.added,
            corrected=changes.corrected,
            reassigned=changes.reassigned,
        )
        updates |= {"change": change, "withdrawn": len(withdrawn), "corrected": summary.corrected + changes.corrected}
        updates["as_drawn"] = summary.as_drawn or (
            summary.audit if changes.withdrawn and not summary.withdrawn else None
        )
    new = replace(
        old,
        summary=summary.model_copy(update=updates),
        call_list=call_list if changes.to_the_list else old.call_list,
        same_list_as=None if changes.to_the_list else old.same_list_as,
        scores=scores,
        draw=with_undrawn(old.draw, scores[counted]),
        withdrawn=withdrawn,
        entrants=reviser.entrants(added),
    ).with_side_lists(people, trusted)

    if people.channel is Channel.VISIT:
        return Revision(new, changes)

    has_new_follow_up = new.follow_up.to_numpy().tolist() != old.follow_up.to_numpy().tolist()
    old_review, new_review = (draft.summary.review or ReviewQueue() for draft in (old, new))
    has_new_review = (new_review.need_a_clinician, new_review.is_a_backlog) != (
        old_review.need_a_clinician,
        old_review.is_a_backlog,
    )
    has_new_review |= new.review is not None and not workbook.has_same_items(old.published_review, new.review)
    is_urgent = new_review.need_a_clinician > old_review.need_a_clinician
    changes = replace(
        changes,
        review=has_new_review and (trusted or changes.to_the_list or is_urgent),
        follow_up=has_new_follow_up and (trusted or changes.to_the_list),
        for_staff=new.for_staff is not None and old.for_staff is not None and len(new.for_staff) < len(old.for_staff),
    )
    return Revision(new, changes)


def revise_visits(
    old: Draft, calls: Draft, people: People, trusted: bool, is_over: bool = False
) -> tuple[Draft, Changes]:
    """Return the list of visits `old` as it should be now, given the draft of the `calls`, and what has changed."""
    revised = revise(old, calls.people_for_visits(people), trusted, is_over)
    visit_changes = revised.changes
    changes = Changes(
        visits_withdrawn=visit_changes.withdrawn,
        to_the_visits=visit_changes.to_the_list or visit_changes.erased,
        recounted=visit_changes.recounted,
        team=visit_changes.team,
    )
    return revised.draft, changes
