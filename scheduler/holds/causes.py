"""The causes for which a mother is put on hold, and the record of one hold."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from scheduler.records.channel import Channel
from scheduler.records.days import monday
from scheduler.records.outcomes import Outcome, plain
from scheduler.store.formats import sha256

ADDED_ROW = "a row that the reviewer added"


class Cause(StrEnum):
    """Why a mother is on hold. The text is stored, so it never changes."""

    LOSS = "loss"
    OPTED_OUT = "opted out"
    WRONG_NUMBER = "wrong number"
    CLINICIAN = "needs a clinician"
    NOTE = "a caller's note"
    ADDED_COLUMN = "a cell in a column that a caller added"
    REMARK = "a remark on the roster with a word for a loss, a refusal or a wrong number"
    MOVED_AWAY = "moved away"
    NEW_PHONE = "a new phone number, to put on the roster"
    KEPT = "kept on hold after review"
    PASSED_ON = "the phone number of a mother who was erased, and had a hold or had left"
    OPT_OUT_REMOVED = "the roster showed that she had opted out, and no longer does"
    EXIT_REMOVED = "the roster showed that she had left, and no longer does"
    EXCLUSION_REMOVED = "a value on the roster excluded her through callable_when, and no longer does"
    FORMER_NUMBER = "her phone number was that of a mother who opted out or left"
    # Only storage formats 1 and 2 placed holds with the causes below.
    UNCLEAR_OUTCOME = "an outcome that is not understood"
    NOTE_WITHOUT_OUTCOME = "a note beside a blank outcome"
    DEATH_WORD = "a word for death or loss"
    REFUSAL_WORD = "a word for refusal"
    WRONG_NUMBER_WORD = "a word for a wrong number"
    DO_NOT_CALL = "a cell that says not to call"
    LOSS_COLUMN = "a cell that marks a loss"
    WRONG_NUMBER_COLUMN = "a cell that marks a wrong number"


CAUSE_OF = {
    Outcome.LOSS: Cause.LOSS,
    Outcome.OPTED_OUT: Cause.OPTED_OUT,
    Outcome.WRONG_NUMBER: Cause.WRONG_NUMBER,
    Outcome.NEEDS_CLINICIAN: Cause.CLINICIAN,
    Outcome.MOVED_AWAY: Cause.MOVED_AWAY,
}

# Text that only a person can judge. She waits for the review, unless a clinician asks for a call.
AWAIT_REVIEW = (Cause.CLINICIAN, Cause.NOTE, Cause.ADDED_COLUMN, Cause.REMARK, Cause.NEW_PHONE)
OLD_WORDS = (Cause.DEATH_WORD, Cause.REFUSAL_WORD, Cause.WRONG_NUMBER_WORD)
FREE_TEXT = (*AWAIT_REVIEW, *OLD_WORDS, Cause.UNCLEAR_OUTCOME, Cause.NOTE_WITHOUT_OUTCOME)
OLD_COLUMNS = (Cause.DO_NOT_CALL, Cause.LOSS_COLUMN, Cause.WRONG_NUMBER_COLUMN)
ABOUT_HER_NUMBER = (Cause.WRONG_NUMBER, Cause.WRONG_NUMBER_COLUMN)
DOES_NOT_BLOCK = {Channel.CALL: (Cause.MOVED_AWAY,), Channel.VISIT: ABOUT_HER_NUMBER}
REFUSALS = (Cause.OPTED_OUT, Cause.DO_NOT_CALL, Cause.OPT_OUT_REMOVED)
END_WITH_THE_PREGNANCY = (Cause.LOSS, Cause.LOSS_COLUMN, Cause.EXIT_REMOVED, Cause.EXCLUSION_REMOVED)
FROM_ANOTHER_MOTHER = (Cause.PASSED_ON, Cause.FORMER_NUMBER)
NOT_FROM_A_CELL = (*FROM_ANOTHER_MOTHER, Cause.OPT_OUT_REMOVED, Cause.EXIT_REMOVED, Cause.EXCLUSION_REMOVED)


class Statement(NamedTuple):
    """What a cell says about a mother, regardless of the file or row that it is in."""

    user_id: str
    cause: Cause
    day: date | None
    text: str
    number: int | None
    decided_on: str


@dataclass(frozen=True)
class Hold:
    """One reason to keep a mother off every list."""

    user_id: str  # blank for a text that names no mother
    cause: Cause
    day: date | None  # of the call, where the row has one
    text: str  # the cell
    seen: date  # when a run first read it
    source: str = ""
    row: int = 0
    column: str = ""
    number_on_row: int | None = None
    numbers: tuple[int, ...] = ()  # her phone numbers when the hold was placed
    name: str = ""
    caller: str = ""
    on_sheet: bool = False  # it was read from a returned sheet, and not from a table that the programme exports
    notes_hash: str = ""  # of the notes on its row
    sheet_hash: str = ""  # the same for every copy of a filled-in sheet; blank where a copy cannot be recognised
    occurrence: int = 1  # 2 for the second cell that makes the same statement, and so on
    decided_on: str = ""  # if a reviewer placed it: the `item` that she decided on, or ADDED_ROW

    @property
    def when(self) -> date:
        """Return the day of the call or, if the row has none, the day on which a run first read it."""
        return self.day or self.seen

    @property
    def is_remark(self) -> bool:
        """Return whether the hold comes from a remark on the roster."""
        return self.cause is Cause.REMARK or (self.cause in OLD_WORDS and self.day is None)

    @property
    def key(self) -> tuple[Statement, int]:
        """Return the statement and its occurrence, which together identify the hold."""
        words = plain(self.text)
        if self.cause not in FREE_TEXT:
            # A corrected number may prove wrong too, in the same week.
            number = self.number_on_row if self.cause in ABOUT_HER_NUMBER else None
            return Statement(self.user_id, self.cause, self.day, words, number, self.decided_on), self.occurrence
        # A text is reviewed once, however many copies of its sheet come back.
        # A single word, such as "yes", has no meaning without its column's header.
        words = words if " " in words else f"{plain(self.column)}: {words}"
        return Statement(self.user_id, Cause.NOTE, self.day and monday(self.day), words, None, ""), 1

    @property
    def statement(self) -> Statement:
        """Return what the hold's cell says, without its occurrence."""
        return self.key[0]

    @property
    def item(self) -> str:
        """Return the hold's id on the review sheet. It starts with a letter, so that it is not read as a number."""
        statement, occurrence = self.key
        return "q" + sha256("\n".join(map(str, (*statement, occurrence))).encode())[:15]


@dataclass(frozen=True)
class FollowUp:
    """A row of follow_up.csv."""

    user_id: str
    reason: str
