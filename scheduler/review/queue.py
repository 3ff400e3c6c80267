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
from scheduler.records.arrays import RosterRows
from scheduler.records.summary import ReviewQueue, Waiting
from scheduler.records.tables import Roster
from scheduler.sources import FEW
from scheduler.sources.roles import COMMENTS

COLUMNS = ("user_id", "name", "phone", "date", "caller", "why", "text", "decision", "days_waiting", "source", "item")
OVERDUE_DAYS = 14
MOST_KEPT_FROM_CALLS = 0.1  # share of the budget. If notes keep more mothers from calls, the review is a backlog
_CALLERS_TEXTS = (Cause.CLINICIAN, Cause.NOTE, Cause.ADDED_COLUMN, Cause.NEW_PHONE)


class Urgency(IntEnum):
    """How urgent a row of the review sheet is. The sheet is sorted in this order."""

    CLINICIAN = auto()
    WORD_FOR_DEATH = auto()
    OTHER_ALARMING_WORD = auto()
    TO_CONFIRM = auto()
    OTHER_NOTE = auto()
    HAS_LEFT = auto()


@dataclass(frozen=True)
class Queue:
    """The two tabs of the review sheet, each with COLUMNS, and their counts."""

    undecided: pd.DataFrame
    decided: pd.DataFrame  # the holds that a reviewer has placed or confirmed
    counts: ReviewQueue


def _urgency(entry: InForce, has_left: bool) -> Urgency:
    if entry.cause is Cause.CLINICIAN:
        return Urgency.CLINICIAN
    if has_left:
        return Urgency.HAS_LEFT
    if not entry.awaits_review:
        return Urgency.TO_CONFIRM
    if entry.alarm:
        return Urgency.WORD_FOR_DEATH if entry.alarm.death else Urgency.OTHER_ALARMING_WORD
    return Urgency.OTHER_NOTE


def _why(entry: InForce, has_left: bool) -> str:
    """Return the text of the column `why` for this hold."""
    why = str(entry.cause) if entry.awaits_review else f"on hold: {entry.cause}"
    if entry.cause is Cause.ADDED_COLUMN:
        why = "a caller's comment on a cell" if entry.hold.column == COMMENTS else f"{why}: {entry.hold.column}"
    if not entry.hold.user_id:
        return f"{why}, which names no mother"
    if entry.row < 0:
        return f"{why} (her user_id is not on the roster)"
    return f"{why} (she is no longer enrolled)" if has_left else why


def _contacts(holds: list[InForce], roster: Roster) -> dict[str, list[str]]:
    """Return each mother's name and phone from the roster or, if she is not on it, from her row of the sheet."""
    rows = [entry.row for entry in holds]
    on_sheet = {
        "name": [entry.hold.name for entry in holds],
        "phone": [str(entry.hold.number_on_row or "") for entry in holds],
    }
    for name in on_sheet.keys() & roster.contacts.keys():
        cells = zip(rows, roster.contacts[name].iloc[rows].tolist(), on_sheet[name], strict=True)
        on_sheet[name] = [on_roster if row >= 0 else typed for row, on_roster, typed in cells]
    return on_sheet


def _table(holds: list[InForce], eligibility: Eligibility, today: date) -> pd.DataFrame:
    """Return the sheet's rows for these holds, most urgent first, with the extra columns `row` and `urgency`."""
    has_left = [entry.row >= 0 and not eligibility.has_not_left[entry.row] for entry in holds]
    # A hold that comes from no cell has no event date, so show the day on which it was seen.
    days = [entry.hold.seen if entry.cause in NOT_FROM_A_CELL else entry.hold.when for entry in holds]
    table = pd.DataFrame(
        {
            "user_id": [entry.hold.user_id for entry in holds],
            **_contacts(holds, eligibility.roster),
            "date": list(map(str, days)),
            "caller": [entry.hold.caller for entry in holds],
            "why": list(map(_why, holds, has_left)),
            "text": [entry.hold.text if entry.hold.source else "" for entry in holds],
            "decision": "",
            "days_waiting": [max(0, (today - day).days) for day in days],
            "source": [entry.place for entry in holds],
            "item": [entry.hold.item for entry in holds],
            "row": np.array([entry.row for entry in holds], np.int64),
            "urgency": np.array(list(map(_urgency, holds, has_left)), np.int8),
        }
    )
    # A mother's rows stay together, at the position of her most urgent row.
    mother = table["user_id"].mask(table["user_id"] == "", table["item"])
    by_mother = table.groupby(mother).agg(first=("urgency", "min"), longest=("days_waiting", "max")).reindex(mother)
    keys = (table["item"], table["urgency"], mother, -by_mother["longest"].to_numpy(), by_mother["first"])
    return table.iloc[np.lexsort([np.asarray(key) for key in keys])]


def _kept_from_calls(people: People, eligibility: Eligibility) -> RosterRows:
    """Return the mothers who would be eligible if no note about them were waiting for review."""
    rows = np.flatnonzero(eligibility.reason == Reason.AWAITS_REVIEW)
    otherwise = eligibility.reasons.first(
        rows, eligibility.must_call[rows], lambda rule: rule is Reason.AWAITS_REVIEW.rule
    )
    rows = rows[otherwise == Reason.NONE]
    return rows[~people.listed_or_phoned(eligibility.week)[rows]] if len(rows) else rows


def _counts(undecided: pd.DataFrame, people: People, eligibility: Eligibility) -> ReviewQueue:
    """Return the report's counts of the undecided rows, in all and by income label."""
    if undecided.empty:
        return ReviewQueue()
    kept = _kept_from_calls(people, eligibility)
    income = people.roster.income

    def waiting(table: pd.DataFrame, mothers: RosterRows) -> Waiting:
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
    """Return the week's review sheet.

    It has every caller's text that nobody has decided on, and the other holds that the roster does not yet show.
    """
    eligibility = people.eligibility(week)
    undecided: list[InForce] = []
    decided: list[InForce] = []
    for entry in eligibility.on_hold.current:
        if entry.row < 0 or eligibility.has_not_left[entry.row] or entry.cause in _CALLERS_TEXTS:
            may_be_mistyped = entry.row < 0 and entry.hold.decided_on == ADDED_ROW
            (decided if entry.hold.decided_on and not may_be_mistyped else undecided).append(entry)
    undecided_rows, decided_rows = (_table(holds, eligibility, people.ledger.today) for holds in (undecided, decided))
    return Queue(
        undecided_rows[list(COLUMNS)], decided_rows[list(COLUMNS)], _counts(undecided_rows, people, eligibility)
    )
