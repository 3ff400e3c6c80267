"""Why a mother is kept off every list."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from scheduler.records.outcomes import Outcome, plain


class Cause(StrEnum):
    """Why a mother is on hold."""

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
    PASSED_ON = "the phone number of a mother who was erased, and had a hold or had left"


ABOUT_HER_NUMBER = (Cause.WRONG_NUMBER, Cause.WRONG_NUMBER_WORD, Cause.WRONG_NUMBER_COLUMN)


CAUSE_OF = {Outcome.LOSS: Cause.LOSS, Outcome.OPTED_OUT: Cause.OPTED_OUT, Outcome.WRONG_NUMBER: Cause.WRONG_NUMBER}


@dataclass(frozen=True)
class Hold:
    """One cell's reason to keep a mother off every list."""

    user_id: str
    cause: Cause
    day: date | None  # of the call, where the row has one
    text: str  # the cell, so that a word which is mapped later can be read again
    source: str
    row: int
    column: str
    seen: date  # when a run first read it
    number_on_row: int | None = None
    numbers: tuple[int, ...] = ()  # her phone at the time
    name: str = ""

    @property
    def when(self) -> date:
        return self.day or self.seen

    @property
    def key(self) -> tuple[str, Cause, date | None, str, int | None]:
        """The same for every copy of the cell, wherever it is saved."""
        # A corrected number may prove wrong too, in the same week.
        number = self.number_on_row if self.cause in ABOUT_HER_NUMBER else None
        return self.user_id, self.cause, self.day, plain(self.text), number


@dataclass(frozen=True)
class FollowUp:
    """A row of follow_up.csv."""

    user_id: str
    reason: str
