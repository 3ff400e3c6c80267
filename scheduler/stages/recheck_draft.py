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
from scheduler.eligibility.withdrawal import Withdrawals, barred
from scheduler.fairness.audit import reaudit
from scheduler.fairness.refill import RefillGroups, refill
from scheduler.records.arrays import Array
from scheduler.records.channel import Channel
from scheduler.records.days import week_rng
from scheduler.records.findings import TeamFindings
from scheduler.records.ids import find
from scheduler.records.labels import key
from scheduler.records.phones import phone_digits
from scheduler.records.team import NOBODY, Team
from scheduler.remedies import Line
from scheduler.review import for_callers, workbook
from scheduler.stages.draft import Draft, with_undrawn
from scheduler.stages.result import Changes
from scheduler.store.formats import Change, LabelShare, ReviewQueue, Summary
from scheduler.trial import entrants

MOST_MISSING = 0.02  # of the week's mothers; a roster that drops those who finish loses about 1.5% a week
REASON_TEXTS = pd.Index([reason.text for reason in Reason])


@dataclass(frozen=True)
class Revision:
    draft: Draft
    changes: Changes


def faults(old: Draft, people: People) -> list[Line]:
    """Return the signs that the inputs are broken. They are then trusted only for whom they mark."""
    found = list(people.faults)
    if "caller" in old.call_list and not people.callers:
        table = "callers" if people.channel is Channel.CALL else "visitors"
        found.append(f"{table}: the list was made for a team, and that table cannot be read. Mend it, or put it back")
    if people.settings.accept_roster_change:
        return found
    missing = int((find(people.roster.ids, old.scores["user_id"]) < 0).sum())
    changes = drift.compare(people.roster, len(old.scores) - missing, old.summary.roster, people.settings).faults
    if people.faults and not missing:  # a column that is not yet mapped has not disappeared
        return found
    if missing > max(sources.FEW, MOST_MISSING * len(old.scores)):
        changes.append(f"{missing:,} of the week's {len(old.scores):,} ids are no longer on it")
    return found + [drift.with_advice(f"roster: {change}") for change in changes]


def corrected(before: pd.DataFrame, after: pd.DataFrame) -> int:
    """Return how many mothers on both lists have other contact details. Another spelling of the same is no change."""
    both = after["user_id"][after["user_id"].isin(before["user_id"])]
    then = before.set_index("user_id").loc[both]
    now = after.set_index("user_id").loc[both]
    differs = np.zeros(len(both), bool)
    for name in now.columns.drop(["rank", "caller", *HINTS], errors="ignore"):
        cells = [then.get(name, pd.Series("", both, dtype="str")), now[name]]
        was, has = (phone_digits(column) if name == "phone" else column.map(key) for column in cells)
        differs |= was.to_numpy() != has.to_numpy()
    return int(differs.sum())


def with_week_so_far(
    scores: pd.DataFrame, people: People, week: date, trusted: bool, mothers: Array | None = None
) -> pd.DataFrame:
    """Return the scores with `dialled` up to date, and with those who can no longer be listed marked so."""
    mothers = people.history.numbering.find(scores["user_id"]) if mothers is None else mothers
    made = people.calls_made(week)
    dialled = np.isin(mothers, made.mothers[made.from_list])
    reasons = barred(mothers, scores["must_call"].to_numpy(), people.eligibility(week), trusted)
    reasons[dialled & (reasons == Reason.NONE)] = Reason.TAKEN
    is_out = (scores["eligible"] & ~scores["selected"]).to_numpy() & (reasons != Reason.NONE)
    texts = scores["reason"].cat.set_categories(REASON_TEXTS.union(scores["reason"].cat.categories, sort=False))
    was_held = texts.isin([Reason.ON_HOLD.text, Reason.AWAITS_REVIEW.text]).to_numpy() & trusted
    reasons[was_held & (reasons == Reason.NONE)] = Reason.WAS_ON_HOLD
    has_changed = is_out | was_held
    texts[has_changed] = REASON_TEXTS[reasons[has_changed]]
    return scores.assign(dialled=dialled, eligible=scores["eligible"] & ~is_out, reason=texts)


class _Reviser:
    """Works on the rows of a draft's scores."""

    def __init__(self, old: Draft, people: People, trusted: bool) -> None:
        self.old = old
        self.people = people
        self.trusted = trusted
        self.week = old.provenance.week
        self.mothers = people.history.numbering.find(old.scores["user_id"])
        self.rows = np.where(self.mothers < len(people.roster.ids), self.mothers, -1)  # of the roster
        self.groups = RefillGroups(people.roster, self.rows, old.scores["income"], old.summary.audit)
        self.rank = old.scores["rank"].to_numpy().copy()
        self.callers = np.full(len(self.rank), NOBODY)  # of the undialled

    def ranked(self) -> Array:
        return np.flatnonzero(self.rank)[np.argsort(self.rank[self.rank > 0])]

    def refill(self, vacated: dict[int, int], undialled: int) -> list[int]:
        """Fill these ranks as far as the budget allows, with mothers who were eligible at the draw and still are."""
        people = self.people
        made = people.calls_made(self.week)
        room = self.old.budget - len(made.mothers) - undialled
        if not (self.trusted and vacated and room > 0):
            return []
        as_ordinary = barred(self.rows, np.zeros(len(self.rows), bool), people.eligibility(self.week), trusted=True)
        is_free = self.old.scores["eligible"] & (as_ordinary == Reason.NONE) & ~people.taken(self.week)[self.rows]
        merit = np.where(is_free, self.old.scores["index"], -np.inf)
        team = Team.anyone(len(self.rank))
        if people.team:
            team = replace(people.team.after(made.callers), kinds=people.team.kinds[self.rows])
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

    def recounted(self, summary: Summary, scores: pd.DataFrame, counted: Array, was_counted: Array) -> Summary:
        """Return the summary with the audit of the mothers who now count as listed."""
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
        changes = {
            "audit": reaudit(summary.audit, calls),
            "as_drawn": summary.as_drawn or (None if summary.withdrawn else summary.audit),
            "by_label": None if "" in by_label else by_label,
        }
        return summary.model_copy(update=changes)

    def team(self, then: TeamFindings) -> TeamFindings:
        """Return what the summary says of the team, as it is now. The rest held only for the team of the draw."""
        team = self.people.team
        if not (team and self.trusted):
            return then
        groups = self.groups.of[0][(self.rows >= 0) & ~team.can_serve[self.rows]]
        now = {"callers": int((team.capacity > 0).sum()), "capacity": int(team.capacity.sum())}
        unserved = np.bincount(groups[groups >= 0], minlength=len(then.unserved)).tolist()
        is_the_same = now.items() <= dict(then).items()
        return (
            then
            if is_the_same and unserved == then.unserved
            else TeamFindings(**now, unserved=unserved, short=None, bottleneck=None)
        )

    def entrants(self, added: list[int]) -> pd.DataFrame | None:
        old = self.old
        stated = old.provenance.settings.get("trial")
        trial = Trial.model_validate(stated) if stated else None
        if old.entrants is None or not (added and trial and trial.covers(self.week)):
            return old.entrants
        rng = week_rng(self.week, int(self.rank[added].sum()), "counterparts")
        new = entrants.of_refill(old.scores, self.rows, added, self.people.roster, trial, rng)
        return entrants.joined(old.entrants, new)


def _withdrawals(old: Draft, leaving: Withdrawals) -> pd.DataFrame:
    """Return this recheck's withdrawals, after those of earlier ones."""
    gone = old.call_list[["rank", "user_id"]][~leaving.stays]
    return pd.concat([old.withdrawn, gone.assign(reason=REASON_TEXTS[leaving.reasons[~leaving.stays]].array)])


def revise(old: Draft, people: People, trusted: bool, is_over: bool = False) -> Revision:
    """Return the list as it should be now. Inputs that are not `trusted` add nobody, and correct nothing.

    If a later week is published, this one `is_over`. A caller may still be finishing its sheet, so mothers are
    withdrawn, but nobody is added, and its counts stand.
    """
    reviser = _Reviser(old, people, trusted)
    listed = reviser.ranked()
    leaving = old.must_leave(people, trusted)
    to_dial = leaving.stays & ~leaving.dialled
    reassigned = int((leaving.callers != old.listed(people).callers)[to_dial].sum())
    # The place of a mother who was dialled is used, even if she now leaves.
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
    news: dict[str, object] = {"dialled_earlier": int((counted & (reviser.rank == 0)).sum())}
    if (team := summary.allocation.team) and not is_over and (now_team := reviser.team(team)) != team:
        news["allocation"] = summary.allocation.model_copy(update={"team": now_team})
        changes = replace(changes, team=(now_team.callers, now_team.capacity) != (team.callers, team.capacity))
    if changes.to_the_list:
        change = Change(
            by="recheck",
            dropped=changes.withdrawn,
            added=changes.added,
            corrected=changes.corrected,
            reassigned=changes.reassigned,
        )
        news |= {"change": change, "withdrawn": len(withdrawn), "corrected": summary.corrected + changes.corrected}
        news["as_drawn"] = summary.as_drawn or (summary.audit if changes.withdrawn and not summary.withdrawn else None)
    new = replace(
        old,
        summary=summary.model_copy(update=news),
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
    then, now = (draft.summary.review or ReviewQueue() for draft in (old, new))
    has_new_review = (now.need_a_clinician, now.is_a_backlog) != (then.need_a_clinician, then.is_a_backlog)
    has_new_review |= new.review is not None and not workbook.has_the_rows_of(old.published_review, new.review)
    is_urgent = now.need_a_clinician > then.need_a_clinician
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
    """Return the list of visits as it should be now beside these `calls`, and what that changes in the week."""
    revised = revise(old, calls.people_for_visits(people), trusted, is_over)
    own = revised.changes
    changes = Changes(
        visits_withdrawn=own.withdrawn,
        to_the_visits=own.to_the_list or own.erased,
        recounted=own.recounted,
        team=own.team,
    )
    return revised.draft, changes
