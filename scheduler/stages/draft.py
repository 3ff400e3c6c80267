"""A version of a week before it is written. A first list, a replacement, a top-up and a recheck each make one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from scheduler.cohort.people import People
from scheduler.eligibility import withdrawal
from scheduler.eligibility.reasons import Reason
from scheduler.eligibility.withdrawal import Budget, Listed, Withdrawals
from scheduler.holds.causes import FollowUp
from scheduler.records.channel import Channel
from scheduler.records.days import NEVER
from scheduler.records.summary import Summary
from scheduler.records.team import NOBODY, CallsMade
from scheduler.review.queue import Queue, queue
from scheduler.store import formats
from scheduler.store.formats import Files, Provenance, StoredFile
from scheduler.store.versions import Version, VisitVersion


@dataclass(frozen=True)
class Draft:
    """The tables and records of one version of a week. store/formats.py describes each table."""

    provenance: Provenance
    summary: Summary
    call_list: pd.DataFrame
    scores: pd.DataFrame
    draw: pd.DataFrame
    withdrawn: pd.DataFrame
    follow_up: pd.DataFrame
    entrants: pd.DataFrame | None  # in a trial
    for_staff: pd.DataFrame | None
    model: Files
    review: Queue | None = None  # None until with_side_lists is called, and in a replay
    published_review: bytes | None = None
    same_list_as: Version | None = None  # its workbooks are reused, since callers may be typing into them
    visits: "Draft | None" = None  # the list of visits, whose own call_list has the mothers to visit

    @classmethod
    def stored(cls, version: Version) -> Self:
        """Return a published version as a draft."""

        def if_there(file: StoredFile[pd.DataFrame]) -> pd.DataFrame | None:
            return version.get(file) if version.has(file.name) else None

        withdrawn = if_there(formats.WITHDRAWN)
        follow_up = if_there(formats.FOLLOW_UP)
        summary = version.get(formats.SUMMARY)
        provenance = version.manifest
        if isinstance(version, VisitVersion):
            provenance = provenance.model_copy(update={"settings": summary.settings})
        return cls(
            provenance=provenance,
            summary=summary,
            call_list=version.get(formats.CALL_LIST),
            scores=version.get(formats.SCORES),
            draw=version.get(formats.DRAW),
            withdrawn=formats.WITHDRAWN.empty() if withdrawn is None else withdrawn,
            follow_up=formats.FOLLOW_UP.empty() if follow_up is None else follow_up,
            entrants=if_there(formats.ENTRANTS),
            for_staff=if_there(formats.FOR_STAFF),
            model={formats.MODEL: version.read(formats.MODEL)},
            published_review=version.read(formats.REVIEW) if version.has(formats.REVIEW) else None,
            same_list_as=version,
        )

    @property
    def budget(self) -> int:
        """Return the budget in the draft's settings."""
        return budget_of(self.provenance)

    def with_budget(self, budget: int) -> Self:
        """Return a copy with another budget in its settings."""
        settings = self.provenance.settings | {"budget": budget}
        return replace(self, provenance=self.provenance.model_copy(update={"settings": settings}))

    def counted(self) -> Summary:
        """Return the summary with its counts recomputed from the draft's tables, so that they are never out of date."""
        listed = self.scores[self.scores["selected"]]
        priority_counts = {"must_call": int(listed["must_call"].sum()), "call_back": int(listed["call_back"].sum())}
        counts = {
            "rows": len(self.call_list),
            "withdrawn_for": self.withdrawn["reason"].astype("str").value_counts().to_dict(),
            "allocation": self.summary.allocation.model_copy(update=priority_counts),
        }
        return self.summary.model_copy(update=counts)

    def calls_made(self, people: People) -> CallsMade:
        """Return the calls that count toward the draft's budget. A replay is drawn as if none had been made."""
        return CallsMade.none() if self.provenance.backfill else people.calls_made(self.provenance.week)

    def listed(self, people: People) -> Listed:
        """Return the list's mothers and callers, as positions in today's roster and callers table."""
        ids = self.call_list["user_id"]
        callers = np.full(len(ids), NOBODY)
        if people.callers and "caller" in self.call_list:
            callers = people.callers.positions(self.call_list["caller"])
        asked_for = self.scores["user_id"][self.scores["must_call"]]
        return Listed(people.history.numbering.find(ids), ids.isin(asked_for).to_numpy(), callers)

    def people_for_visits(self, people: People) -> People:
        """Return the view of `people` for visits, in which the mothers on this call list get no visit."""
        return people.for_visits(self.listed(people).mothers)

    def must_leave(self, people: People, trusted: bool) -> Withdrawals:
        """Return who must leave the list, and why. `trusted` is False if the inputs look broken."""
        asked_for = people.history.numbering.find(self.scores["user_id"][self.scores["must_call"]])
        budget = Budget(self.budget, exceeded_by=self.summary.over_budget, must_call=asked_for)
        eligibility = people.eligibility(self.provenance.week)
        return withdrawal.must_leave(self.listed(people), eligibility, self.calls_made(people), budget, trusted)

    def may_be_written(self, people: People, trusted: bool) -> bool:
        """Return whether every mother may stay on the list, with the caller that the list gives her."""
        withdrawals = self.must_leave(people, trusted)
        return bool(withdrawals.stays.all() and (withdrawals.callers == self.listed(people).callers).all())

    def with_side_lists(self, people: People, trusted: bool) -> Self:
        """Return a copy whose review sheet, follow_up.csv and for_staff.csv are up to date.

        A list of visits has none.
        """
        if people.channel is Channel.VISIT:
            return self
        eligibility = people.eligibility(self.provenance.week)
        listed = people.on_roster(self.listed(people).mothers)
        follow_up = follow_up_table(eligibility.follow_up(listed, self.calls_made(people)))
        for_staff = self.for_staff
        if for_staff is not None:
            mothers = people.history.numbering.find(for_staff["user_id"])
            for_staff = for_staff[
                withdrawal.barring_reasons(mothers, np.zeros(len(mothers), bool), eligibility, trusted) == Reason.NONE
            ]
        review = None if self.provenance.backfill else queue(people, self.provenance.week)
        summary = self.summary.model_copy(update={"follow_up": len(follow_up), "review": review and review.counts})
        return replace(self, follow_up=follow_up, for_staff=for_staff, review=review, summary=summary)


def budget_of(provenance: Provenance) -> int:
    """Return the budget in a version's stored settings."""
    budget = provenance.settings["budget"]
    assert isinstance(budget, int)
    return budget


def follow_up_table(follow_up: list[FollowUp]) -> pd.DataFrame:
    """Return these rows as the table of follow_up.csv."""
    rows = [(entry.user_id, entry.reason) for entry in follow_up]
    return pd.DataFrame(rows, columns=formats.FOLLOW_UP.columns, dtype="str")


def with_undrawn(draw: pd.DataFrame, mothers: pd.DataFrame) -> pd.DataFrame:
    """Return the table `draw` with those `mothers` added whom it does not show as listed.

    They get a chance and a mass of 0, so they rest after the list, but no estimate counts them.
    """
    others = mothers[~mothers["user_id"].isin(draw["user_id"][draw["listed"]])][["user_id", "income"]]
    undrawn = others.assign(listed=True, chance=0.0, mass=0.0, registered=NEVER)
    both = [draw[~draw["user_id"].isin(others["user_id"])], undrawn]
    return pd.concat([rows.astype({"income": "str"}) for rows in both])
