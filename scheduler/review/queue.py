"""The rows of a week's review sheet, and the counts of them that the report gives."""

from dataclasses import dataclass
from datetime import date
from enum import IntEnum, auto

import numpy as np
import pandas as pd

from scheduler.cohort.people import People
from scheduler.eligibility.assessment import Eligibility
from scheduler.eligibility.reasons import Reason
from scheduler.holds.causes import ADDED_ROW, NOT_FROM_A_CELL, Cause
from scheduler.holds.in_force import InForce
from scheduler.records.arrays import Array
from scheduler.records.tables import Roster
from scheduler.sources import FEW
from scheduler.sources.roles import COMMENTS
from scheduler.store.formats import ReviewQueue, Waiting

COLUMNS = ("user_id", "name", "phone", "date", "caller", "why", "text", "decision", "days_waiting", "source", "item")
OVERDUE_DAYS = 14
MOST_KEPT_FROM_CALLS = 0.1  # of the budget
_CALLERS_TEXTS = (Cause.CLINICIAN, Cause.NOTE, Cause.ADDED_COLUMN, Cause.NEW_PHONE)


class Urgency(IntEnum):
    """The order of the sheet."""

    CLINICIAN = auto()
    WORD_FOR_DEATH = auto()
    OTHER_ALARMING_WORD = auto()
    TO_CONFIRM = auto()
    OTHER_NOTE = auto()
    HAS_LEFT = auto()


@dataclass(frozen=True)
class Queue:
    """Both tables have COLUMNS."""

    undecided: pd.DataFrame
    decided: pd.DataFrame  # the holds that a reviewer has placed or confirmed
    counts: ReviewQueue


def _urgency(found: InForce, has_left: bool) -> Urgency:
    if found.cause is Cause.CLINICIAN:
        return Urgency.CLINICIAN
    if has_left:
        return Urgency.HAS_LEFT
    if not found.awaits_review:
        return Urgency.TO_CONFIRM
    if found.alarm:
        return Urgency.WORD_FOR_DEATH if found.alarm.death else Urgency.OTHER_ALARMING_WORD
    return Urgency.OTHER_NOTE


def _why(found: InForce, has_left: bool) -> str:
    why = str(found.cause) if found.awaits_review else f"on hold: {found.cause}"
    if found.cause is Cause.ADDED_COLUMN:
        why = "a caller's comment on a cell" if found.hold.column == COMMENTS else f"{why}: {found.hold.column}"
    if not found.hold.user_id:
        return f"{why}, which names no mother"
    if found.row < 0:
        return f"{why} (her user_id is not on the roster)"
    return f"{why} (she is no longer enrolled)" if has_left else why


def _contacts(holds: list[InForce], roster: Roster) -> dict[str, list[str]]:
    """Return her name and phone from the roster or, if it lacks her, from her row of the sheet."""
    rows = [found.row for found in holds]
    on_sheet = {
        "name": [found.hold.name for found in holds],
        "phone": [str(found.hold.number_on_row or "") for found in holds],
    }
    for name in on_sheet.keys() & roster.contacts.keys():
        cells = zip(rows, roster.contacts[name].iloc[rows].tolist(), on_sheet[name], strict=True)
        on_sheet[name] = [on_roster if row >= 0 else typed for row, on_roster, typed in cells]
    return on_sheet


def _table(holds: list[InForce], eligibility: Eligibility, today: date) -> pd.DataFrame:
    """Return the sheet's columns, with her `row` of the roster and each hold's `urgency`."""
    has_left = [found.row >= 0 and not eligibility.has_not_left[found.row] for found in holds]
    # The date of a hold that no cell calls for is not that of any event.
    days = [found.hold.seen if found.cause in NOT_FROM_A_CELL else found.hold.when for found in holds]
    table = pd.DataFrame(
        {
            "user_id": [found.hold.user_id for found in holds],
            **_contacts(holds, eligibility.roster),
            "date": list(map(str, days)),
            "caller": [found.hold.caller for found in holds],
            "why": list(map(_why, holds, has_left)),
            "text": [found.hold.text if found.hold.source else "" for found in holds],
            "decision": "",
            "days_waiting": [max(0, (today - day).days) for day in days],
            "source": [found.place for found in holds],
            "item": [found.hold.item for found in holds],
            "row": np.array([found.row for found in holds], np.int64),
            "urgency": np.array(list(map(_urgency, holds, has_left)), np.int8),
        }
    )
    # A mother's rows stay together, at the place of her most urgent.
    mother = table["user_id"].mask(table["user_id"] == "", table["item"])
    hers = table.groupby(mother).agg(first=("urgency", "min"), longest=("days_waiting", "max")).reindex(mother)
    keys = (table["item"], table["urgency"], mother, -hers["longest"].to_numpy(), hers["first"])
    return table.iloc[np.lexsort([np.asarray(key) for key in keys])]


def _kept_from_calls(people: People, eligibility: Eligibility) -> Array:
    """Return the rows of the mothers who would be eligible, but for a note."""
    rows = np.flatnonzero(eligibility.reason == Reason.AWAITS_REVIEW)
    otherwise = eligibility.reasons.first(
        rows, eligibility.must_call[rows], lambda rule: rule is Reason.AWAITS_REVIEW.rule
    )
    rows = rows[otherwise == Reason.NONE]
    return rows[~people.taken(eligibility.week)[rows]] if len(rows) else rows


def _counts(undecided: pd.DataFrame, people: People, eligibility: Eligibility) -> ReviewQueue:
    if undecided.empty:
        return ReviewQueue()
    kept = _kept_from_calls(people, eligibility)
    income = people.roster.income

    def waiting(table: pd.DataFrame, mothers: Array) -> Waiting:
        longest = table["days_waiting"].to_numpy().max(initial=0)
        return Waiting(rows=len(table), kept_from_calls=len(mothers), longest_wait=int(longest))

    codes = np.where(undecided["row"] >= 0, income.codes[undecided["row"]], -1)
    is_overdue = waiting(undecided[undecided["row"].isin(kept)], kept).longest_wait >= OVERDUE_DAYS
    return ReviewQueue(
        **dict(waiting(undecided, kept)),
        need_a_clinician=undecided["user_id"][undecided["urgency"] == Urgency.CLINICIAN].nunique(),
        is_a_backlog=is_overdue or len(kept) > max(FEW, MOST_KEPT_FROM_CALLS * people.settings.budget),
        by_label={
            name: waiting(undecided[codes == code], kept[income.codes[kept] == code])
            for code, name in enumerate(income.names)
        },
    )


def queue(people: People, week: date) -> Queue:
    """Return every caller's text that nobody has decided on, and the other holds that the roster does not yet show."""
    eligibility = people.eligibility(week)
    undecided: list[InForce] = []
    decided: list[InForce] = []
    for found in eligibility.on_hold.current:
        if found.row < 0 or eligibility.has_not_left[found.row] or found.cause in _CALLERS_TEXTS:
            may_be_mistyped = found.row < 0 and found.hold.decided_on == ADDED_ROW
            (decided if found.hold.decided_on and not may_be_mistyped else undecided).append(found)
    first, second = (_table(holds, eligibility, people.ledger.today) for holds in (undecided, decided))
    return Queue(first[list(COLUMNS)], second[list(COLUMNS)], _counts(first, people, eligibility))
