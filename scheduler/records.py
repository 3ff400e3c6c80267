"""What passes between stages. Mothers are rows, sorted by id; masks are described in bits.py."""

from dataclasses import dataclass, field, fields
from datetime import date, timedelta
from enum import StrEnum
from typing import Any, Self

import numpy as np
import pandas as pd

from scheduler.bits import Array
from scheduler.outcomes import Outcome, plain

UNKNOWN = "unknown"
NEVER = 10**6  # as a day number: no such date


def monday(day: date) -> date:
    return day - timedelta(day.weekday())


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def date_of(number: int) -> date:
    return date(1970, 1, 1) + timedelta(int(number))


def monday_number(days: Any) -> Any:
    """The Monday of each day number's week. Day 0 was a Thursday."""
    return days - (days + 3) % 7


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


@dataclass(frozen=True)
class Labels:
    """A column of categories, in their natural order with `unknown` last."""

    codes: Array
    names: list[str]
    values: Array  # [name]: the number that it spells, or NaN


@dataclass(frozen=True)
class Roster:
    ids: pd.Series
    registered: Array  # day numbers, NEVER where blank
    ends: Array
    exits: Array
    do_not_call: Array
    ruled_out: Array  # by callable_when
    unclear_opt_out: Array
    doubtful_exit: Array  # before her registration, unless its day and month were swapped
    shares_opt_out: Array  # her number is that of a mother who opted out
    twin_exits: Array  # the day on which a mother with her number and name left
    contacts: pd.DataFrame
    numbers: Array  # her phone as an integer, or NO_NUMBER
    attributes: dict[str, Labels]
    features: dict[str, Labels]
    filled: dict[str, int]  # cells that are not blank, in the columns whose loss would do harm


@dataclass(frozen=True)
class Log:
    """One mask a mother for each thing known about her weeks."""

    active: Array  # in the programme
    observed: Array
    engaged: Array
    brief: Array  # picked up, but not for long enough
    long: Array  # listened for three times as long as is needed
    two_days: Array  # rows on at least two days
    four_days: Array
    weekend: Array
    called: Array  # a service call was attempted
    reached: Array
    missed: Array  # attempted and known not to have reached her
    listed: Array  # on a published list
    pending: Array  # listed, and her outcome has not come back
    eligible: Array

    @property
    def state(self) -> Array:
        """Engaged in her last observed week."""
        return self.engaged & self.observed & -self.observed != 0

    def rewind(self, mothers: Array | slice, weeks: Array | int) -> Self:
        """These mothers' logs as they stood `weeks` weeks earlier."""
        return type(self)(*(getattr(self, f.name)[mothers] >> weeks for f in fields(self)))


@dataclass(frozen=True)
class Columns:
    """Arrays of one length."""

    def take(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))


@dataclass(frozen=True)
class Draws(Columns):
    """Rows of past lists' draws, with their stored chances."""

    mothers: Array
    ago: Array
    listed: Array
    chance: Array  # NaN where staff chose
    mass: Array  # the rows that this one stands for


@dataclass(frozen=True)
class Attempts(Columns):
    """Rows of a log of service calls or of call sheets: one for each attempt, and for each blank row of a sheet."""

    mothers: Array
    days: Array
    sheets: Array  # the Monday of the call sheet that the row is on, or NEVER
    source: Array  # a position in ServiceCalls.sources
    dialled: Array
    undialled: Array  # the row says so; a blank row is neither
    reached: Array
    missed: Array
    call_back: Array

    @classmethod
    def none(cls) -> Self:
        numbers, flags = np.empty(0, np.int64), np.empty(0, bool)
        return cls(numbers, numbers, numbers, numbers, flags, flags, flags, flags, flags)


@dataclass(frozen=True)
class ServiceCalls:
    """The interventions table."""

    attempts: Attempts
    sources: list[str]
    mothers_by_week: dict[int, int]  # by Monday: how many its rows speak of, on the roster or not


@dataclass(frozen=True)
class Past:
    """What the lists published before a week mean for it."""

    listed: Array  # [mother]: a mask
    called: Array  # [mother]: the recent weeks in which the last run knew of a service call to her
    draws: Draws
    roster: dict[str, Any] | None  # the newest list's profile of the roster
    versions: dict[str, int]  # by week


@dataclass(frozen=True)
class Cohort:
    """Everything known on a week's Monday."""

    week: date
    roster: Roster
    log: Log
    draws: Draws
    state: Array  # engaged in her last observed week
    enrolled: Array
    eligible: Array
    reason: Array  # why she is not eligible: an eligibility.Reason
    follow_up: list[FollowUp]
    rests_after_call: Array  # [mother]: a mask
    facts: dict[str, Any] = field(default_factory=dict)  # counts, warnings and fingerprints, as JSON
    calls_made: Array | None = None  # in a backfill, [attempted, reached][mother] in the week itself

    @property
    def tenure(self) -> Array:
        """Whole weeks since she registered."""
        return (day_number(self.week) - self.roster.registered) // 7

    @property
    def weeks_left(self) -> Array:
        """Weeks, this one included, until her planned end."""
        return (self.roster.ends - day_number(self.week)) // 7 + 1

    def rng(self, seed: int, purpose: str) -> np.random.Generator:
        return week_rng(self.week, seed, purpose)


def week_rng(week: date, seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, week.toordinal(), *purpose.encode()])


@dataclass(frozen=True)
class Forecast:
    """The model's view of each enrolled mother."""

    no_call: Array
    call: Array
    index: Array
    facts: dict[str, Any]
    model: bytes


@dataclass(frozen=True)
class Standard:
    """What a fair list of `budget` calls is, for one attribute."""

    attribute: str
    threshold: float
    budget: int
    groups: Array  # [enrolled mother], after pooling
    of_label: Array  # [the roster's label]: its group
    labels: list[str]
    members: list[list[str]]  # the roster's labels in each group
    aim: Array  # [group]: the shares asked for
    target: Array  # [group]: those shares, capped at the supply of eligible mothers
    floors: Array


@dataclass(frozen=True)
class Allocation:
    chances: Array  # [enrolled mother]
    order: Array  # the listed among the enrolled, first to call first
    facts: dict[str, Any]
