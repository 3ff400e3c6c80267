"""What a published list should now be: who leaves it, who takes her place, and whose contacts have changed."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from scheduler.cohort.people import People
from scheduler.fairness.refill import Groups, refill
from scheduler.records.bits import Array
from scheduler.records.days import day_number
from scheduler.records.findings import Audit
from scheduler.records.labels import key
from scheduler.records.phones import phone_digits
from scheduler.records.reasons import Reason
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

    @property
    def changes_the_list(self) -> bool:
        return bool(self.withdrawn or self.corrected)


def _leaving(old: Listing, people: People, trusted: bool) -> dict[int, str]:
    """Inputs that look broken still withdraw those whom they mark, but nobody for what they lack."""
    reasons = people.standing(old.week).reason
    leaving = {}
    staying = []
    for mother in old.scores.query("selected").sort_values("rank").index:
        reason = Reason(reasons[old.rows[mother]]) if old.rows[mother] >= 0 else None
        if reason in (None, Reason.NO_NUMBER) and not trusted:
            continue
        if reason is Reason.NONE:
            staying.append(mother)
        else:
            leaving[mother] = OFF_ROSTER if reason is None else reason.text
    if trusted:
        doubled = people.roster.phones.take(old.rows[staying]).repeated()
        leaving |= dict.fromkeys(np.array(staying, int)[doubled].tolist(), SHARES_PHONE)
    return leaving


def _candidates(old: Listing, people: People) -> Array:
    """Who may take a place: eligible then and now, and neither listed nor phoned in this week or a later one."""
    attempts = people.calls.attempts
    taken = np.zeros(len(people.roster.ids), bool)
    taken[attempts.mothers[attempts.dialled & (attempts.days >= day_number(old.week))]] = True
    taken[people.history.listed_since(old.week)] = True
    taken |= people.roster.phones.sharing_with(np.flatnonzero(taken))
    free = (people.standing(old.week).reason == Reason.NONE) & ~taken
    return old.scores["eligible"].to_numpy() & (old.rows >= 0) & free[old.rows]


def _corrected(before: pd.DataFrame, after: pd.DataFrame) -> int:
    """How many mothers on both lists have other contact details. Another spelling of the same is no change."""
    both = after["user_id"][after["user_id"].isin(before["user_id"])]
    then = before.set_index("user_id").loc[both]
    now = after.set_index("user_id").loc[both]
    differs = np.zeros(len(both), bool)
    for name in now.columns.drop("rank"):
        cells = [then.get(name, pd.Series("", both, dtype="str")), now[name]]
        was, has = (phone_digits(column) if name == "phone" else column.map(key) for column in cells)
        differs |= was.to_numpy() != has.to_numpy()
    return int(differs.sum())


def revise(old: Listing, people: People, trusted: bool) -> Revision:
    """Inputs that are not `trusted` add nobody, and correct nothing."""
    groups = Groups(people.roster, old.rows, old.audit)
    leaving = _leaving(old, people, trusted)
    gone = np.array(list(leaving), int)
    rank = old.scores["rank"].to_numpy().copy()
    vacated = {mother: int(rank[mother]) for mother in leaving}
    rank[gone] = 0
    if not trusted:
        return Revision(
            rank=rank,
            withdrawn=leaving,
            added=[],
            call_list=old.call_list[old.call_list["rank"].isin(rank[rank > 0])],
            corrected=0,
            calls=[(before - lost).clip(0) for before, lost in zip(groups.published, groups.count(gone), strict=True)],
        )

    merit = np.where(_candidates(old, people), old.scores["index"], -np.inf)
    added = refill(rank, vacated, groups, merit, people.roster.phones.take(old.rows))
    order = np.flatnonzero(rank)[np.argsort(rank[rank > 0])]
    call_list = sheet.call_list(people.roster, old.rows[order])
    call_list = call_list.assign(rank=rank[order], user_id=old.scores["user_id"].array[order])
    return Revision(
        rank=rank,
        withdrawn=leaving,
        added=added,
        call_list=call_list,
        corrected=_corrected(old.call_list, call_list),
        calls=groups.count(order) if leaving else groups.published,
    )
