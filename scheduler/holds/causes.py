"""Why a mother is kept off every list."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from scheduler.records.outcomes import Alarm, Outcome, plain


class Cause(StrEnum):
    """Why a mother is on hold. The text is stored, so it never changes."""

    LOSS = "loss"
    OPTED_OUT = "opted out"
    WRONG_NUMBER = "wrong number"
    UNCLEAR_OUTCOME = "an outcome that is not understood"
    NOTE_WITHOUT_OUTCOME = "a note beside a blank outcome"
    DO_NOT_CALL = "a cell that says not to call"
    LOSS_COLUMN = "a cell that marks a loss"
    DEATH_WORD = "a word for death or loss"
    REFUSAL_WORD = "a word for refusal"
    WRONG_NUMBER_WORD = "a word for a wrong number"
    WRONG_NUMBER_COLUMN = "a cell that marks a wrong number"
    ADDED_COLUMN = "a cell in a column that a caller added"
    PASSED_ON = "the phone number of a mother who was erased, and had a hold or had left"
    OPT_OUT_REMOVED = "the roster showed that she had opted out, and no longer does"
    EXIT_REMOVED = "the roster showed that she had left, and no longer does"
    EXCLUSION_REMOVED = "a value on the roster excluded her through callable_when, and no longer does"
    FORMER_NUMBER = "her phone number was that of a mother who opted out or left"


CAUSE_OF = {Outcome.LOSS: Cause.LOSS, Outcome.OPTED_OUT: Cause.OPTED_OUT, Outcome.WRONG_NUMBER: Cause.WRONG_NUMBER}

ABOUT_HER_NUMBER = (Cause.WRONG_NUMBER, Cause.WRONG_NUMBER_WORD, Cause.WRONG_NUMBER_COLUMN)
REFUSALS = (Cause.OPTED_OUT, Cause.REFUSAL_WORD, Cause.DO_NOT_CALL, Cause.OPT_OUT_REMOVED)
END_WITH_THE_PREGNANCY = (Cause.LOSS, Cause.DEATH_WORD, Cause.LOSS_COLUMN, Cause.EXIT_REMOVED, Cause.EXCLUSION_REMOVED)
ON_ANOTHERS_ACCOUNT = (Cause.PASSED_ON, Cause.FORMER_NUMBER)
NOT_FROM_A_CELL = (*ON_ANOTHERS_ACCOUNT, Cause.OPT_OUT_REMOVED, Cause.EXIT_REMOVED, Cause.EXCLUSION_REMOVED)


def causes_of(alarm: Alarm) -> list[Cause]:
    """Return the causes of the holds that an alarming text calls for."""
    raised = {
        Cause.DEATH_WORD: alarm.death,
        Cause.REFUSAL_WORD: alarm.refusal,
        Cause.WRONG_NUMBER_WORD: alarm.wrong_number,
    }
    return [cause for cause in raised if raised[cause]]


class Statement(NamedTuple):
    """What a cell says about a mother, wherever it is saved."""

    user_id: str
    cause: Cause
    day: date | None
    text: str
    number: int | None


@dataclass(frozen=True)
class Hold:
    """One reason to keep a mother off every list."""

    user_id: str
    cause: Cause
    day: date | None  # of the call, where the row has one
    text: str  # the cell, so that a word which is mapped later can be read again
    seen: date  # when a run first read it
    source: str = ""
    row: int = 0
    column: str = ""
    number_on_row: int | None = None
    numbers: tuple[int, ...] = ()  # her phone at the time
    name: str = ""
    on_sheet: bool = False  # and not in a table that the programme exports
    notes_hash: str = ""  # of the notes on its row
    sheet_hash: str = ""  # the same for every copy of a filled-in sheet; blank where a copy cannot be recognised
    occurrence: int = 1  # 2 for the second cell that says the same, and so on

    @property
    def when(self) -> date:
        return self.day or self.seen

    @property
    def statement(self) -> Statement:
        # A corrected number may prove wrong too, in the same week.
        number = self.number_on_row if self.cause in ABOUT_HER_NUMBER else None
        return Statement(self.user_id, self.cause, self.day, plain(self.text), number)

    @property
    def key(self) -> tuple[Statement, int]:
        return self.statement, self.occurrence


@dataclass(frozen=True)
class FollowUp:
    """A row of follow_up.csv."""

    user_id: str
    reason: str
