"""What passes between stages. Mothers are rows, sorted by id; masks are described in bits.py."""

from dataclasses import dataclass, field, fields
from datetime import date, timedelta
from typing import Any, Self

import numpy as np
import pandas as pd

from scheduler.bits import Array

UNKNOWN = "unknown"
NEVER = 10**6  # as a day number: no such date


def monday(day: date) -> date:
    return day - timedelta(day.weekday())


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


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
    contacts: pd.DataFrame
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
class Past:
    """What the lists published before a week mean for it."""

    listed: Array  # [mother]: a mask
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
    reason: Array  # why she is not eligible: a position in eligibility.REASONS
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
