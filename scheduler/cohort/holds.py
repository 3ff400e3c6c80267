"""Whom the holds keep off the list: those that are stored, and those that the inputs call for now."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.records import twins
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number, monday, monday_number, sunday_number
from scheduler.records.holds import ABOUT_HER_NUMBER, CAUSE_OF, Cause, FollowUp, Hold
from scheduler.records.ids import find
from scheduler.records.outcomes import Outcome, Vocabulary
from scheduler.records.tables import Roster, ServiceCalls
from scheduler.sources import causes_of, same_header
from scheduler.store.ledger import Ledger

STRANGER_WEEKS = 8  # for which a hold on an id that the roster lacks is followed up, in case the id was mistyped

_CERTAIN = (*CAUSE_OF.values(), Cause.PASSED_ON)
_COVER_HER_NUMBER = (Cause.OPTED_OUT, Cause.REFUSAL_WORD, Cause.DO_NOT_CALL)
_END_WITH_THE_PREGNANCY = (Cause.LOSS, Cause.DEATH_WORD, Cause.LOSS_COLUMN)
_LIFTED_BY_A_CORRECTION = (Cause.UNCLEAR_OUTCOME, Cause.NOTE_WITHOUT_OUTCOME)

SHARES_OPT_OUT = "her phone number is that of a mother who opted out, or may have"
SAME_MOTHER = "she has the phone number and name of a mother who has left, or is on hold"
UNCLEAR_OPT_OUT = "do_not_call on the roster is neither yes, no nor a date"
DOUBTFUL_EXIT = "her exit_date is before her registration, but is not if its day and month are swapped"
NO_PHONE = "her phone number is blank or a placeholder"

Dialled = Callable[[str, date], list[set[int]]]  # the numbers that each of a week's lists gave for a user_id


@dataclass(frozen=True)
class InForce:
    hold: Hold
    cause: Cause  # what it stands for under today's settings
    row: int  # of the roster, or -1

    def __str__(self) -> str:
        if self.cause is Cause.PASSED_ON:
            return str(self.cause)
        return f"{self.cause} ({self.hold.source}, row {self.hold.row}, column {self.hold.column or 'with no header'})"

    @property
    def until(self) -> int:
        """The last day on which she can have registered for the hold to be about this enrolment."""
        if self.cause not in _END_WITH_THE_PREGNANCY:
            return NEVER
        return sunday_number(self.hold.when)  # an undated row counts for its sheet's Monday

    def applies(self, roster: Roster) -> bool:
        """False once her number has changed, or she has registered again, if that is what ends it."""
        if self.cause in ABOUT_HER_NUMBER:
            return not self.hold.numbers or not roster.phones.of(self.row).isdisjoint(self.hold.numbers)
        registered = roster.registered[self.row]
        return bool(registered <= self.until or registered == NEVER)

    def numbers(self, roster: Roster) -> set[int]:
        """Hers then, and now."""
        now = roster.phones.of(self.row) if self.row >= 0 else set()
        return {*self.hold.numbers, *now}


def _rows_of(holds: list[Hold], roster: Roster) -> list[int]:
    return find(roster.ids, pd.Series([hold.user_id for hold in holds], dtype="str")).tolist()


def unrecorded(sighted: list[Hold], ledger: Ledger, roster: Roster, dialled: Dialled) -> list[Hold]:
    """The holds in the inputs that the ledger lacks, with what identifies her if her row changes or goes."""
    known = {hold.key for hold in (*ledger.placed, *ledger.lifted)}
    found = {}
    for hold, row in zip(sighted, _rows_of(sighted, roster), strict=True):
        if row >= 0:
            hold = replace(hold, user_id=roster.ids.iat[row])
        if hold.key in known:
            continue
        if row >= 0:
            # With no phones on the roster, a column that is added later must not pass for a change of her number.
            numbers = roster.phones.of(row) if roster.has_phones else set()
            if hold.day:
                # The roster may have been corrected since. The sheet tells which version of the list was dialled.
                listed = dialled(hold.user_id, monday(hold.day))
                on_sheet = [cell for cell in listed if hold.number_on_row in cell]
                numbers = set().union(*(on_sheet or listed)) or numbers
            name = "" if roster.names is None else roster.names.iat[row]
            hold = replace(hold, numbers=tuple(sorted(numbers)), name=name)
        elif hold.number_on_row:
            hold = replace(hold, numbers=(hold.number_on_row,))
        found[hold.key] = hold
    return list(found.values())


def _is_corrected(hold: Hold, row: int, calls: ServiceCalls) -> bool:
    """Whether the same file now gives her an outcome that is understood, for the same week."""
    if hold.day is None:
        return False
    hers = calls.attempts.take(calls.attempts.mothers == row)
    week = monday_number(day_number(hold.day))
    same_week = (monday_number(hers.days) == week) | (hers.sheets == week)
    same_file = np.array([calls.sources[source] == hold.source for source in hers.source], bool)
    return bool((same_week & same_file & (hers.reached | hers.missed | hers.undialled)).any())


def _cause_now(hold: Hold, vocabulary: Vocabulary, settings: Settings) -> Cause | None:
    """What the hold stands for under today's settings. None if they show that there was nothing to doubt."""
    if hold.cause in _CERTAIN:
        return hold.cause
    if same_header(hold.column) in map(same_header, settings.ignore_columns):
        return None
    if hold.cause in (Cause.DO_NOT_CALL, Cause.LOSS_COLUMN, Cause.WRONG_NUMBER_COLUMN):
        return hold.cause
    meaning = vocabulary.own_meaning(hold.text)
    if hold.cause is Cause.UNCLEAR_OUTCOME:
        meaning = vocabulary.outcome(hold.text)
    if meaning in CAUSE_OF:
        return CAUSE_OF[Outcome(meaning)]
    if hold.cause in _LIFTED_BY_A_CORRECTION:
        return None if meaning else hold.cause
    return hold.cause if hold.cause in causes_of(vocabulary.alarm(hold.text)) else None


def in_force(
    ledger: Ledger, new: list[Hold], sighted: list[Hold], roster: Roster, calls: ServiceCalls, settings: Settings
) -> list[InForce]:
    """The holds that nobody has lifted, mapped or corrected."""
    vocabulary = Vocabulary(settings.outcomes)
    lifted = {hold.key for hold in ledger.lifted}
    holds = list({hold.key: hold for hold in (*ledger.placed, *new) if hold.key not in lifted}.values())
    still_there = {(row, hold.cause) for row, hold in zip(_rows_of(sighted, roster), sighted, strict=True)}
    found = []
    for hold, row in zip(holds, _rows_of(holds, roster), strict=True):
        may_be_corrected = hold.cause in _LIFTED_BY_A_CORRECTION and (row, hold.cause) not in still_there
        if may_be_corrected and _is_corrected(hold, row, calls):
            continue
        if cause := _cause_now(hold, vocabulary, settings):
            found.append(InForce(hold, cause, row))
    return found


@dataclass(frozen=True)
class Held:
    """Who is held back, and what to tell the person who looks into it."""

    reasons: dict[int, list[str]]  # by the roster's row
    strangers: list[FollowUp]  # whose id is not on the roster

    def flags(self, mothers: int) -> Array:
        found = np.zeros(mothers, bool)
        found[list(self.reasons)] = True
        return found


def _shares_a_refused_number(holds: list[InForce], roster: Roster) -> Array:
    numbers = [number for found in holds if found.cause in _COVER_HER_NUMBER for number in found.numbers(roster)]
    return roster.phones.on(np.array(numbers, np.int64))


def _is_held_under_another_id(holds: list[InForce], roster: Roster) -> Array:
    about_her = [
        found for found in holds if found.cause not in (*_COVER_HER_NUMBER, *ABOUT_HER_NUMBER, Cause.PASSED_ON)
    ]
    pairs = [(found, number) for found in about_her for number in found.numbers(roster)]
    gone = twins.Departures(
        numbers=np.array([number for _, number in pairs], np.int64),
        names=np.array([found.hold.name for found, _ in pairs], object),
        since=np.full(len(pairs), -NEVER),
        until=np.array([found.until for found, _ in pairs]),
    )
    return twins.first_departure(gone, roster.phones, roster.names, roster.registered) != NEVER


def held(holds: list[InForce], roster: Roster, among: Array, week: date, today: date) -> Held:
    """Those `among` the roster's mothers who are held in this week."""
    reasons: dict[int, list[str]] = {}
    strangers = []
    for found in holds:
        if found.row < 0:
            if found.hold.when > min(week, today) - timedelta(weeks=STRANGER_WEEKS):
                strangers.append(FollowUp(found.hold.user_id, f"not on the roster, but has: {found}"))
        elif among[found.row] and found.applies(roster):
            reasons.setdefault(found.row, []).append(str(found))
    indirect = [
        (UNCLEAR_OPT_OUT, roster.unclear_opt_out),
        (DOUBTFUL_EXIT, roster.doubtful_exit),
        (SHARES_OPT_OUT, roster.shares_opt_out),
        (SAME_MOTHER, roster.twin_exits <= sunday_number(week)),
        (SHARES_OPT_OUT, _shares_a_refused_number(holds, roster)),
        (SAME_MOTHER, _is_held_under_another_id(holds, roster)),
    ]
    for reason, flags in indirect:
        for row in np.flatnonzero(flags & among).tolist():
            reasons.setdefault(row, [reason])
    return Held(reasons, sorted(strangers, key=astuple))
