"""What a published list should now be: who leaves it, who takes her place, and whose contacts have changed."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from scheduler.cohort.people import People
from scheduler.cohort.published import callers_on, names_of
from scheduler.fairness.refill import Groups, refill
from scheduler.records.bits import Array
from scheduler.records.findings import Audit
from scheduler.records.labels import key
from scheduler.records.phones import phone_digits
from scheduler.records.reasons import NEVER_PHONED, Reason
from scheduler.records.team import NOBODY, Team
from scheduler.stages.handing_over import handed_over
from scheduler.store import sheet

OFF_ROSTER = "no longer on the roster"
SHARES_PHONE = "now shares a phone with another mother on the list"


@dataclass(frozen=True)
class Listing:
    """A published list, lined up with today's roster. Mothers are the rows of its scores."""

    week: date
    scores: pd.DataFrame
    call_list: pd.DataFrame
    audit: Audit
    rows: Array  # [mother]: her row of the roster, or -1


@dataclass(frozen=True)
class Revision:
    rank: Array  # 0 for those who are not on the list
    withdrawn: dict[int, str]  # with the reason
    added: list[int]
    call_list: pd.DataFrame
    corrected: int  # mothers who stay, and whose contact details changed
    calls: list[Array]  # by group, for each attribute
    reassigned: int = 0  # mothers who stay, with another caller

    @property
    def changes_the_list(self) -> bool:
        return bool(self.withdrawn or self.corrected or self.reassigned)


def _leaving(old: Listing, people: People, trusted: bool) -> dict[int, str]:
    """Inputs that look broken still withdraw those whom they mark, but nobody for what they lack."""
    reasons = people.standing(old.week).reason
    leaving = {}
    staying = []
    for mother in old.scores.query("selected").sort_values("rank").index:
        reason = Reason(reasons[old.rows[mother]]) if old.rows[mother] >= 0 else None
        if reason in (None, Reason.NO_NUMBER) and not trusted:
            continue
        was_asked_for = old.scores["must_call"].iat[mother] and reason not in (None, *NEVER_PHONED)
        if reason in (Reason.NONE, Reason.NO_CALLER) or was_asked_for:
            staying.append(mother)
        else:
            leaving[mother] = OFF_ROSTER if reason is None else reason.text
    if trusted:
        doubled = people.roster.phones.take(old.rows[staying]).repeated() & ~old.scores["must_call"].to_numpy()[staying]
        leaving |= dict.fromkeys(np.array(staying, int)[doubled].tolist(), SHARES_PHONE)
    return leaving


def _candidates(old: Listing, people: People) -> Array:
    """Who may take a place: eligible then and now, and neither listed nor phoned in this week or a later one."""
    free = (people.standing(old.week).reason == Reason.NONE) & ~people.taken(old.week)
    return old.scores["eligible"].to_numpy() & (old.rows >= 0) & free[old.rows]


def corrected(before: pd.DataFrame, after: pd.DataFrame) -> int:
    """How many mothers on both lists have other contact details. Another spelling of the same is no change."""
    both = after["user_id"][after["user_id"].isin(before["user_id"])]
    then = before.set_index("user_id").loc[both]
    now = after.set_index("user_id").loc[both]
    differs = np.zeros(len(both), bool)
    for name in now.columns.drop(["rank", "caller"], errors="ignore"):
        cells = [then.get(name, pd.Series("", both, dtype="str")), now[name]]
        was, has = (phone_digits(column) if name == "phone" else column.map(key) for column in cells)
        differs |= was.to_numpy() != has.to_numpy()
    return int(differs.sum())


def _ranked(rank: Array) -> Array:
    return np.flatnonzero(rank)[np.argsort(rank[rank > 0])]


def _withdrawals_only(old: Listing, groups: Groups, leaving: dict[int, str]) -> Revision:
    gone = np.array(list(leaving), int)
    rank = old.scores["rank"].to_numpy().copy()
    rank[gone] = 0
    return Revision(
        rank=rank,
        withdrawn=leaving,
        added=[],
        call_list=old.call_list[old.call_list["rank"].isin(rank[rank > 0])],
        corrected=0,
        calls=[(before - lost).clip(0) for before, lost in zip(groups.published, groups.count(gone), strict=True)],
    )


def revise(old: Listing, people: People, trusted: bool) -> Revision:
    """Inputs that are not `trusted` add nobody, correct nothing, and move nobody to another caller."""
    groups = Groups(people.roster, old.rows, old.audit)
    leaving = _leaving(old, people, trusted)
    if not trusted:
        return _withdrawals_only(old, groups, leaving)

    published = old.scores["rank"].to_numpy()
    before = np.full(len(published), NOBODY)
    before[_ranked(published)] = callers_on(old.call_list, people.tables.callers)
    rank = published.copy()
    rank[list(leaving)] = 0
    callers = np.where(rank > 0, before, NOBODY)
    team = Team.anyone(len(rank))
    if people.tables.team:
        team = replace(people.tables.team, kinds=people.tables.team.kinds[old.rows])
        staying = _ranked(rank)
        dialled = people.dialled_since(old.week)[old.rows[staying]]
        callers[staying] = handed_over(
            team, staying, callers[staying], dialled, old.scores["must_call"].to_numpy()[staying]
        )
        leaving |= dict.fromkeys(staying[(callers[staying] == NOBODY) & ~dialled].tolist(), Reason.NO_CALLER.text)
        rank[list(leaving)] = 0
    reassigned = int((callers != before)[rank > 0].sum())

    vacated = {mother: int(published[mother]) for mother in leaving}
    merit = np.where(_candidates(old, people), old.scores["index"], -np.inf)
    added = refill(rank, callers, vacated, groups, merit, people.roster.phones.take(old.rows), team)
    order = _ranked(rank)
    ids = old.scores["user_id"].iloc[order]
    names = names_of(callers[order], ids, people.tables.callers, old.call_list)
    call_list = sheet.call_list(people.roster, old.rows[order], names)
    call_list = call_list.assign(rank=rank[order], user_id=ids.array)
    return Revision(
        rank=rank,
        withdrawn=leaving,
        added=added,
        call_list=call_list,
        corrected=corrected(old.call_list, call_list),
        calls=groups.count(order) if leaving else groups.published,
        reassigned=reassigned,
    )
