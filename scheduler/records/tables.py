"""The roster and the service calls, once they are clean. Mothers are rows, sorted by id."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from scheduler.records.arrays import Array
from scheduler.records.columns import Columns
from scheduler.records.outcomes import Outcome
from scheduler.records.phones import Phones

UNKNOWN = "unknown"
OUTCOMES = ("", *map(str, Outcome))  # the blank stands for none, and for one that is not understood
UNDATED_EXIT = 26 * 7  # days from her registration within which an exit that has no date is taken to lie


@dataclass(frozen=True)
class Labels:
    """A column of categories, in their natural order with `unknown` last."""

    codes: Array
    names: list[str]
    values: Array  # [name]: the number that it spells, or NaN


@dataclass(frozen=True)
class Mothers:
    """What the model and the allocator may know of the roster. It has no names or phones."""

    ids: pd.Series
    registered: Array  # day numbers, NEVER where blank
    ends: Array
    attributes: dict[str, Labels]  # the audited columns
    features: dict[str, Labels]

    @property
    def income(self) -> Labels:
        return self.attributes["income_bracket"]


@dataclass(frozen=True)
class Roster(Mothers):
    own_registration: Array  # NEVER where it is blank or an import's date, which shows no new pregnancy
    exits: Array
    do_not_call: Array
    ruled_out: Array  # by callable_when
    ruled_out_by_value: Array  # and not merely by a blank
    refused: Array  # ruled out by a column or a value that speaks of consent
    unclear_opt_out: Array
    impossible_date: Array  # one of her dates cannot be true of her
    shares_opt_out: Array  # her number is that of a mother who opted out
    twin_exits: Array  # the day on which a mother with her number and name left
    names: pd.Series | None
    contacts: pd.DataFrame  # what callers see, with the sheet_columns
    remarks: pd.Series  # the cells of note_columns that are not blank, with her row as the index
    matched: dict[str, Labels]  # the columns that callers must match
    numbers: Array  # her first phone number as an integer, or NO_NUMBER
    phones: Phones  # all of her numbers
    filled: dict[str, int]  # cells that are not blank, in the columns whose loss would do harm

    @property
    def has_phones(self) -> bool:
        return len(self.phones.numbers) > 0

    def without_contacts(self) -> Mothers:
        return Mothers(**{field.name: getattr(self, field.name) for field in fields(Mothers)})


@dataclass(frozen=True)
class Attempts(Columns):
    """Rows of a log of service calls or of call sheets: one for each attempt, and for each blank row of a sheet."""

    mothers: Array  # her row of the roster or, after the last row, her place in ServiceCalls.strangers
    days: Array
    hour: Array  # of the day, or NO_HOUR
    sheets: Array  # the Monday of the call sheet that the row is on, or NEVER
    source: Array  # a position in ServiceCalls.sources
    caller: Array  # a position in ServiceCalls.callers
    number: Array  # 1 for the first attempt on its row, 2 for the second, and so on
    outcome: Array  # a position in OUTCOMES
    is_visit: Array
    dialled: Array

    @classmethod
    def none(cls) -> Self:
        numbers = dict.fromkeys(("mothers", "days", "sheets", "source", "caller"), np.empty(0, np.int64))
        codes = dict.fromkeys(("hour", "number", "outcome"), np.empty(0, np.int8))
        return cls(**numbers, **codes, is_visit=np.empty(0, bool), dialled=np.empty(0, bool))

    def _says(self, *outcomes: Outcome) -> Array:
        return np.isin(OUTCOMES, outcomes)[self.outcome]

    @property
    def undialled(self) -> Array:
        """The row says so. A blank row is neither dialled nor undialled."""
        return self._says(Outcome.NOT_DIALLED)

    @property
    def reached(self) -> Array:
        return self._says(Outcome.REACHED, Outcome.OPTED_OUT, Outcome.LOSS, Outcome.NEEDS_CLINICIAN)

    @property
    def missed(self) -> Array:
        return self._says(Outcome.NOT_REACHED, Outcome.CALL_BACK, Outcome.WRONG_NUMBER, Outcome.MOVED_AWAY)

    @property
    def unanswered(self) -> Array:
        return self._says(Outcome.NOT_REACHED)

    @property
    def call_back(self) -> Array:
        return self._says(Outcome.CALL_BACK)


@dataclass(frozen=True)
class ServiceCalls:
    """The interventions table."""

    attempts: Attempts
    roster_size: int
    strangers: pd.Series  # ids that the roster lacks
    sources: list[str]
    callers: list[str]  # as the rows name them; blank where they do not
    mothers_by_week: dict[int, int]  # by Monday: how many its rows speak of, on the roster or not

    @classmethod
    def none(cls) -> Self:
        return cls(Attempts.none(), 0, pd.Series(dtype="str"), sources=[], callers=[], mothers_by_week={})

    def joined_with(self, other: Self) -> Self:
        """Return the rows of both. `mothers_by_week` stays this table's."""
        attempts = other.attempts
        is_stranger = attempts.mothers >= other.roster_size
        moved = replace(
            attempts,
            mothers=attempts.mothers + is_stranger * len(self.strangers),
            source=attempts.source + len(self.sources),
            caller=attempts.caller + len(self.callers),
        )
        return replace(
            self,
            attempts=Attempts.join([self.attempts, moved]),
            roster_size=max(self.roster_size, other.roster_size),
            strangers=pd.concat([self.strangers, other.strangers], ignore_index=True),
            sources=self.sources + other.sources,
            callers=self.callers + other.callers,
        )
