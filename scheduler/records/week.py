"""The records that pass between the stages of a week. Week masks are described in bits.py."""

from dataclasses import dataclass, fields
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from scheduler.records import bits
from scheduler.records.arrays import Array, EnrolledRows, Flags, Floats, Integers, Positions, RosterRows, WeekMasks
from scheduler.records.columns import Columns
from scheduler.records.days import day_number, week_rng
from scheduler.records.findings import AllocationFindings, Audit, InputFindings, ModelFindings, RosterProfile
from scheduler.records.tables import Mothers
from scheduler.records.team import Kept, Team
from scheduler.records.times import Texts
from scheduler.records.trial import Arms

BALANCE_WEEKS = 13  # groups are kept in balance over this many weeks of lists, including this week's
HABIT_WEEKS = 12


@dataclass(frozen=True)
class Log:
    """Each mother's history, as one week mask for each thing that is known about her weeks."""

    active: WeekMasks  # in the programme
    observed: WeekMasks
    engaged: WeekMasks
    brief: WeekMasks  # picked up, but not for long enough
    long: WeekMasks  # listened for three times as long as is needed
    two_days: WeekMasks  # rows on at least two days
    four_days: WeekMasks
    weekend: WeekMasks
    called: WeekMasks  # a service call was attempted
    reached: WeekMasks
    missed: WeekMasks  # attempted and known not to have reached her
    listed: WeekMasks  # on any version of a published list
    on_list: WeekMasks  # on its newest version, or dialled from any
    awaited: WeekMasks  # listed, and her outcome has not come back
    eligible: WeekMasks
    other_contact: WeekMasks  # a visit was made or is awaited. In the Log for visits, a call was

    @property
    def contacted(self) -> WeekMasks:
        """Return the weeks in which staff contacted each mother in any way, or may have."""
        return self.called | self.awaited | self.other_contact

    @property
    def state(self) -> Flags:
        """Return whether each mother was engaged in her last observed week."""
        return self.engaged & bits.newest(self.observed) != 0

    @property
    def habit(self) -> Floats:
        """Return the share of the last HABIT_WEEKS weeks in which each mother was engaged."""
        return bits.count(self.engaged & bits.recent(HABIT_WEEKS)) / HABIT_WEEKS

    def rewind(self, mothers: RosterRows | slice, weeks: Integers | int) -> Self:
        """Return these mothers' logs as they were `weeks` weeks earlier."""
        return type(self)(*(getattr(self, f.name)[mothers] >> weeks for f in fields(self)))


@dataclass(frozen=True)
class Draws(Columns):
    """The stored rows of past weeks' draws, each with the chance that the mother had of being listed."""

    mothers: RosterRows
    ago: Integers
    listed: Flags
    chance: Floats  # NaN where staff chose
    mass: Floats  # how many mothers this sampled row represents

    @classmethod
    def none(cls) -> Self:
        """Return a table with no rows."""
        rows = np.empty(0, np.int64)
        return cls(mothers=rows, ago=rows, listed=np.empty(0, bool), chance=np.empty(0), mass=np.empty(0))


@dataclass(frozen=True)
class Places(Columns):
    """The places on past lists: one row for each mother who was on any version of a week's list."""

    mothers: RosterRows
    ago: Integers
    income: Array  # text: her income label in that week; blank in formats 1 and 2


@dataclass(frozen=True)
class Past:
    """The history of the lists that were published before a week. Mothers are numbered as in ids.Numbering."""

    listed: WeekMasks  # on any version of a week's list
    on_list: WeekMasks  # on its newest version
    places: Places
    draws: Draws
    audits: dict[int, Audit]  # of the lists that count toward this week's balance, by weeks ago
    roster: RosterProfile | None  # the newest list's profile of the roster
    versions: dict[date, int]  # by week


@dataclass(frozen=True)
class RecentCalls:
    """The calls that each label of one attribute got and was owed, on the lists that count toward the balance."""

    calls: Floats
    owed: Floats  # by those lists' targets
    last_shares: Floats  # the newest list's target, or 0


@dataclass(frozen=True)
class RealCalls:
    """The contacts that were really made: a flag or a week mask for each mother."""

    attempted: Array
    reached: Array


@dataclass(frozen=True)
class Cohort:
    """Everything that is known on a week's Monday. It is the result of the extract stage."""

    week: date
    roster: Mothers
    log: Log
    draws: Draws
    state: Flags  # engaged in her last observed week
    enrolled: Flags
    eligible: Flags
    reason: Integers  # the code of a Reason, which says why she is not eligible
    findings: InputFindings
    recent: dict[str, RecentCalls]  # by attribute
    must_call: Flags  # eligible, and a clinician asked for a call
    call_back: Flags  # eligible, and promised a call back
    kept: Kept
    team: Team | None
    hints: dict[str, Texts]  # for callers, from the call log: by column of the sheet
    arms: Arms | None  # in a week of a trial
    calls_made: RealCalls | None = None  # in a backfill
    other_contacts: RealCalls | None = None  # masks of the visits, in a programme that has any
    has_no_phone: Flags | None = None  # for visits: her number is blank or wrong

    @property
    def enrolled_ids(self) -> pd.Series:
        """Return the ids of the enrolled mothers, in the order of the roster."""
        return self.roster.ids[self.enrolled].reset_index(drop=True)

    @property
    def fixed(self) -> Flags:
        """Return whether each mother must be listed: she is kept, or a clinician or a trial's comparison chose her."""
        fixed = self.must_call | self.arms.compared if self.arms else self.must_call.copy()
        fixed[self.kept.mothers] = True
        return fixed

    @property
    def placed_before_draw(self) -> Flags:
        """Return whether each mother is placed before the random draw: she is fixed, or was promised a call back.

        A promised call back is listed only if the list has room for it.
        """
        return self.fixed | self.call_back

    @property
    def past_calls(self) -> int:
        """Return the number of mother-weeks in the log with a service call to a mother who was in the programme."""
        return int(bits.count(self.log.called & self.log.active).sum())

    @property
    def calls_with_outcomes(self) -> int:
        """Return how many of the past calls are known to have reached or missed the mother."""
        return int(bits.count((self.log.reached | self.log.missed) & self.log.active).sum())

    @property
    def tenure(self) -> Integers:
        """Return the whole weeks since each mother registered."""
        return (day_number(self.week) - self.roster.registered) // 7

    @property
    def weeks_left(self) -> Integers:
        """Return the weeks until each mother's planned end, including this week."""
        return (self.roster.ends - day_number(self.week)) // 7 + 1

    def rng(self, seed: int, purpose: str) -> np.random.Generator:
        """Return this week's random generator for the named purpose."""
        return week_rng(self.week, seed, purpose)


@dataclass(frozen=True)
class Forecast:
    """The model's predictions for each enrolled mother. It is the result of the predict stage."""

    no_call: Floats  # the chance that she engages this week with no call
    call: Floats  # the same, with a call
    index: Floats  # Whittle's index: the discounted engaged weeks that a call is expected to add
    reach: Floats  # the chance that a call reaches her
    findings: ModelFindings
    model: bytes  # the contents of model.safetensors


@dataclass(frozen=True)
class Balance:
    """The calls given and owed that keep one attribute's groups in balance over BALANCE_WEEKS.

    A unit is a group, or one label of a pooled group. A label that is owed less than one call a week is pooled, but
    over that many weeks it is still owed some calls.
    """

    units: Integers  # [enrolled mother]
    group: Integers  # [unit]
    calls: Floats  # [unit]: on the earlier lists
    owed: Floats  # [unit]: by the targets of those lists and of this one
    owed_now: Floats  # [unit]: by this list's target alone
    may_exceed: Flags  # [unit]
    ratio: float  # each unit's calls / owed must be at least this share of any other unit's


@dataclass(frozen=True)
class Standard:
    """The groups, targets and floors that a fair list of `budget` calls must meet, for one attribute."""

    attribute: str
    threshold: float
    budget: int
    groups: Integers  # [enrolled mother], after pooling
    of_label: Integers  # [the roster's label]: its group
    labels: list[str]
    members: list[list[str]]  # the roster's labels in each group
    aim: Floats  # [group]: the shares asked for
    target: Floats  # [group]: those shares, capped at the supply of eligible mothers
    floors: Integers  # [group]: the fewest calls allowed
    balance: Balance  # it steers the list, and the audit does not read it


@dataclass(frozen=True)
class Allocation:
    """Each mother's chance of being drawn, and the list. It is the result of the allocate stage."""

    chances: Floats  # [enrolled mother]
    order: EnrolledRows  # the listed mothers, in calling order. Kept mothers come first
    callers: Positions  # the caller, or NOBODY, of each mother in `order` after the kept ones
    findings: AllocationFindings
