"""The roster and the service calls, after cleaning. Each mother is a row of the roster, which is sorted by id."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from scheduler.records.arrays import Days, Flags, Floats, Integers, Positions, RosterRows
from scheduler.records.columns import Columns
from scheduler.records.outcomes import Outcome
from scheduler.records.phones import Phones

UNKNOWN = "unknown"
OUTCOMES = ("", *map(str, Outcome))  # blank means no outcome, or one that is not understood
UNDATED_EXIT = 26 * 7  # an exit with no date is assumed to be within this many days of her registration


@dataclass(frozen=True)
class Labels:
    """A column of categories, in their natural order with `unknown` last."""

    codes: Integers  # [mother]: a position in `names`
    names: list[str]
    values: Floats  # [name]: the name as a number, or NaN


@dataclass(frozen=True)
class Mothers:
    """The part of the roster that the model and the allocator may see. It has no names or phones."""

    ids: pd.Series
    registered: Days  # NEVER where blank
    ends: Days  # her planned last day in the programme
    attributes: dict[str, Labels]  # the audited columns
    features: dict[str, Labels]

    @property
    def income(self) -> Labels:
        """Return each mother's income bracket."""
        return self.attributes["income_bracket"]


@dataclass(frozen=True)
class Roster(Mothers):
    """The whole roster, with contact details and the reasons not to phone a mother."""

    own_registration: Days  # NEVER if blank or the date of a bulk import, which is no sign of a new pregnancy
    exits: Days
    do_not_call: Flags
    ruled_out: Flags  # by callable_when
    ruled_out_by_value: Flags  # by a value of such a column, and not just by a blank
    refused: Flags  # ruled out by a column or a value that is about consent
    unclear_opt_out: Flags
    impossible_date: Flags  # one of her dates cannot be right
    shares_opt_out: Flags  # her number is that of a mother who opted out
    other_id_exits: Days  # the day on which a mother with her number and name left
    names: pd.Series | None
    contacts: pd.DataFrame  # what callers see, with the sheet_columns
    remarks: pd.Series  # the cells of note_columns that are not blank, with her row as the index
    matched: dict[str, Labels]  # the columns that callers must match
    numbers: Integers  # her first phone number as an integer, or NO_NUMBER
    phones: Phones  # all of her numbers
    filled: dict[str, int]  # cells that are not blank, in the columns whose loss would do harm

    @property
    def has_phones(self) -> bool:
        """Return whether any mother has a usable phone number."""
        return len(self.phones.numbers) > 0

    def without_contacts(self) -> Mothers:
        """Return only the part that the model and the allocator may see."""
        return Mothers(**{field.name: getattr(self, field.name) for field in fields(Mothers)})


@dataclass(frozen=True)
class Attempts(Columns):
    """Rows of a log of service calls or of call sheets: one for each attempt, and for each blank row of a sheet."""

    mothers: RosterRows  # a number past the roster's last row refers to ServiceCalls.unknown_ids
    days: Days
    hour: Integers  # of the day, or NO_HOUR
    sheets: Days  # the Monday of the call sheet that the row is on, or NEVER
    source: Positions  # a position in ServiceCalls.sources
    caller: Positions  # a position in ServiceCalls.callers
    number: Integers  # 1 for the first attempt on its row, 2 for the second, and so on
    outcome: Positions  # a position in OUTCOMES
    is_visit: Flags
    dialled: Flags

    @classmethod
    def none(cls) -> Self:
        """Return a table with no rows."""
        numbers = dict.fromkeys(("mothers", "days", "sheets", "source", "caller"), np.empty(0, np.int64))
        codes = dict.fromkeys(("hour", "number", "outcome"), np.empty(0, np.int8))
        return cls(**numbers, **codes, is_visit=np.empty(0, bool), dialled=np.empty(0, bool))

    def _has_outcome(self, *outcomes: Outcome) -> Flags:
        return np.isin(OUTCOMES, outcomes)[self.outcome]

    @property
    def undialled(self) -> Flags:
        """Return whether each row says "not dialled". A blank row is neither dialled nor undialled."""
        return self._has_outcome(Outcome.NOT_DIALLED)

    @property
    def reached(self) -> Flags:
        """Return whether each attempt reached the mother. An opt-out, a loss or a need for a clinician counts."""
        return self._has_outcome(Outcome.REACHED, Outcome.OPTED_OUT, Outcome.LOSS, Outcome.NEEDS_CLINICIAN)

    @property
    def missed(self) -> Flags:
        """Return whether each attempt is known to have missed the mother. A request to call back counts."""
        return self._has_outcome(Outcome.NOT_REACHED, Outcome.CALL_BACK, Outcome.WRONG_NUMBER, Outcome.MOVED_AWAY)

    @property
    def unanswered(self) -> Flags:
        """Return whether each attempt has the outcome "not reached"."""
        return self._has_outcome(Outcome.NOT_REACHED)

    @property
    def call_back(self) -> Flags:
        """Return whether each attempt has the outcome "call back"."""
        return self._has_outcome(Outcome.CALL_BACK)


@dataclass(frozen=True)
class ServiceCalls:
    """The table `interventions`: the calls and visits that staff made."""

    attempts: Attempts
    roster_size: int
    unknown_ids: pd.Series  # ids that the roster lacks
    sources: list[str]
    callers: list[str]  # as the rows name them; blank where they do not
    mothers_by_week: dict[int, int]  # by Monday: how many mothers have a row, on the roster or not

    @classmethod
    def none(cls) -> Self:
        """Return a table with no rows."""
        return cls(Attempts.none(), 0, pd.Series(dtype="str"), sources=[], callers=[], mothers_by_week={})

    def joined_with(self, other: Self) -> Self:
        """Return a table with the rows of both. `mothers_by_week` is taken from this table alone."""
        attempts = other.attempts
        is_stranger = attempts.mothers >= other.roster_size
        moved = replace(
            attempts,
            mothers=attempts.mothers + is_stranger * len(self.unknown_ids),
            source=attempts.source + len(self.sources),
            caller=attempts.caller + len(self.callers),
        )
        return replace(
            self,
            attempts=Attempts.join([self.attempts, moved]),
            roster_size=max(self.roster_size, other.roster_size),
            unknown_ids=pd.concat([self.unknown_ids, other.unknown_ids], ignore_index=True),
            sources=self.sources + other.sources,
            callers=self.callers + other.callers,
        )
