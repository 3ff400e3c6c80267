"""What passes between the stages of a week. Masks are described in bits.py."""

from dataclasses import dataclass, fields
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from scheduler.records import bits
from scheduler.records.arrays import Array
from scheduler.records.columns import Columns
from scheduler.records.days import day_number, week_rng
from scheduler.records.findings import AllocationFindings, Audit, InputFindings, ModelFindings, RosterProfile
from scheduler.records.tables import Mothers
from scheduler.records.team import Kept, Team
from scheduler.records.times import Texts
from scheduler.records.trial import Arms

BALANCE_WEEKS = 13  # published lists, this week's included
HABIT_WEEKS = 12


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
    listed: Array  # on any version of a published list
    on_list: Array  # on its newest version, or dialled from any
    awaited: Array  # listed, and her outcome has not come back
    eligible: Array
    other_contact: Array  # a visit was made or is awaited or, in the log of visits, a call

    @property
    def contacted(self) -> Array:
        """The weeks in which staff contacted her in any way, or may have."""
        return self.called | self.awaited | self.other_contact

    @property
    def state(self) -> Array:
        """Engaged in her last observed week."""
        return self.engaged & bits.newest(self.observed) != 0

    @property
    def habit(self) -> Array:
        """The share of her last HABIT_WEEKS in which she was engaged."""
        return bits.count(self.engaged & bits.recent(HABIT_WEEKS)) / HABIT_WEEKS

    def rewind(self, mothers: Array | slice, weeks: Array | int) -> Self:
        """These mothers' logs as they stood `weeks` weeks earlier."""
        return type(self)(*(getattr(self, f.name)[mothers] >> weeks for f in fields(self)))


@dataclass(frozen=True)
class Draws(Columns):
    """Rows of past lists' draws, with their stored chances."""

    mothers: Array
    ago: Array
    listed: Array
    chance: Array  # NaN where staff chose
    mass: Array  # the rows that this one stands for

    @classmethod
    def none(cls) -> Self:
        rows = np.empty(0, np.int64)
        return cls(mothers=rows, ago=rows, listed=np.empty(0, bool), chance=np.empty(0), mass=np.empty(0))


@dataclass(frozen=True)
class Places(Columns):
    """One row for each mother who was on any version of a past list."""

    mothers: Array
    ago: Array
    income: Array  # her label then; blank in formats 1 and 2


@dataclass(frozen=True)
class Past:
    """What the lists published before a week mean for it. Mothers are numbered as in ids.Numbering."""

    listed: Array  # [mother]: a mask
    on_list: Array  # the same, for each list's newest version alone
    places: Places
    draws: Draws
    audits: dict[int, Audit]  # of the lists that count toward this week's balance, by weeks ago
    roster: RosterProfile | None  # the newest list's profile of the roster
    versions: dict[date, int]  # by week


@dataclass(frozen=True)
class Recent:
    """[label] of one attribute, over the lists that count toward this week's balance."""

    calls: Array
    owed: Array  # by their targets
    last_shares: Array  # the newest one's target, or 0


@dataclass(frozen=True)
class RealCalls:
    """The contacts that were really made: a flag or a mask for each mother."""

    attempted: Array
    reached: Array


@dataclass(frozen=True)
class Cohort:
    """Everything known on a week's Monday."""

    week: date
    roster: Mothers
    log: Log
    draws: Draws
    state: Array  # engaged in her last observed week
    enrolled: Array
    eligible: Array
    reason: Array  # a Reason
    findings: InputFindings
    recent: dict[str, Recent]  # by attribute
    must_call: Array  # asked for, and eligible
    call_back: Array  # promised one, and eligible
    kept: Kept
    team: Team | None
    hints: dict[str, Texts]  # for callers, from the call log: by column of the sheet
    arms: Arms | None  # in a week of a trial
    calls_made: RealCalls | None = None  # in a backfill
    other_contacts: RealCalls | None = None  # masks of the visits, in a programme that has any
    has_no_phone: Array | None = None  # for visits: her number is blank or wrong

    @property
    def enrolled_ids(self) -> pd.Series:
        return self.roster.ids[self.enrolled].reset_index(drop=True)

    @property
    def fixed(self) -> Array:
        """[mother]: listed in any case, since she is kept, or for a clinician or for a trial's comparison."""
        fixed = self.must_call | self.arms.compared if self.arms else self.must_call.copy()
        fixed[self.kept.mothers] = True
        return fixed

    @property
    def undrawn(self) -> Array:
        """[mother]: she comes before the draw. A promise to call back does so as far as the list can take it."""
        return self.fixed | self.call_back

    @property
    def past_calls(self) -> int:
        return int(bits.count(self.log.called & self.log.active).sum())

    @property
    def calls_with_outcomes(self) -> int:
        return int(bits.count((self.log.reached | self.log.missed) & self.log.active).sum())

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


@dataclass(frozen=True)
class Forecast:
    """The model's view of each enrolled mother."""

    no_call: Array
    call: Array
    index: Array
    reach: Array  # the chance that a call reaches her
    findings: ModelFindings
    model: bytes


@dataclass(frozen=True)
class Balance:
    """What keeps one attribute's groups level over BALANCE_WEEKS.

    Its units are the groups or, since even a label that is owed under one call a week is owed some in that time,
    the labels of a pooled group.
    """

    units: Array  # [enrolled mother]
    group: Array  # [unit]
    calls: Array  # [unit]: on the earlier lists
    owed: Array  # [unit]: by the targets of those lists and of this one
    owed_now: Array  # [unit]: by this one's alone
    may_exceed: Array  # [unit]
    ratio: float  # the least of one unit's calls over owed, as a share of another's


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
    balance: Balance  # it steers the list, and the audit does not read it


@dataclass(frozen=True)
class Allocation:
    chances: Array  # [enrolled mother]
    order: Array  # the listed among the enrolled, first to call first. The kept lead
    callers: Array  # of each of those after the kept, or NOBODY
    findings: AllocationFindings
