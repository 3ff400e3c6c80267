"""The call team, and the mothers whom a clinician wants phoned."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scheduler.records.arrays import Days, Flags, Integers, Positions, RosterRows
from scheduler.records.labels import key
from scheduler.records.tables import Labels

NOBODY = -1  # the caller of a mother who has none


@dataclass(frozen=True)
class Team:
    """The callers' capacities and whom each can serve, without their names.

    Mothers whom the same callers can serve are of one "kind".
    """

    capacity: Integers  # [caller]
    serves: Flags  # [kind, caller]
    kinds: Integers  # [mother]
    columns: dict[str, Labels]  # the roster's columns in which a caller must match a mother

    @classmethod
    def unrestricted(cls, mothers: int) -> Self:
        """Return a team of one caller who can serve all the `mothers`, for a programme with no callers table."""
        return cls(np.array([mothers]), np.ones((1, 1), bool), kinds=np.zeros(mothers, np.int64), columns={})

    @property
    def can_serve(self) -> Flags:
        """Return for each mother whether some caller with capacity can serve her."""
        return (self.serves @ self.capacity > 0)[self.kinds]

    def load(self, callers: Positions) -> Integers:
        """Return each caller's number of calls, given the caller (or NOBODY) of each call."""
        return np.bincount(callers[callers != NOBODY], minlength=len(self.capacity))

    def with_capacity_left(self, callers: Positions) -> Self:
        """Return the team with the capacity that is left, given the caller (or NOBODY) of each call."""
        return replace(self, capacity=(self.capacity - self.load(callers)).clip(0))


@dataclass(frozen=True)
class Callers:
    """The table `callers`: the team, and each caller's name."""

    names: list[str]
    team: Team

    def positions(self, names: Iterable[str]) -> Positions:
        """Return the position of each name in this table, or NOBODY."""
        known = {key(name): position for position, name in enumerate(self.names)}
        return np.array([known.get(key(name), NOBODY) for name in names], np.int64)


@dataclass(frozen=True)
class MustCall:
    """Clinicians' requests that certain mothers be phoned."""

    until: Days  # [mother]: the last day of the request, or 0 where there is none
    unknown_ids: dict[str, int]  # the same, for ids that the roster lacks
    reasons: dict[int, list[tuple[int, str]]]  # by her row: each request's last day, and the clinician's words


@dataclass(frozen=True)
class CallsMade:
    """The service calls that are known to have been made in one week. They count toward its budget."""

    mothers: RosterRows  # [call]: numbered as in ids.Numbering, so possibly past the roster's last row
    callers: Positions  # [call]: a position in today's table, or NOBODY
    from_list: Flags  # [call]: she was on some version of the week's list
    numbers: Integers  # the phone numbers that were, or may have been, dialled

    @classmethod
    def none(cls) -> Self:
        """Return a week with no calls."""
        rows = np.empty(0, np.int64)
        return cls(mothers=rows, callers=rows, from_list=np.empty(0, bool), numbers=rows)

    def flags(self, roster_size: int, from_list: bool = False) -> Flags:
        """Return whether each mother of the roster was dialled. With `from_list`, count only listed mothers."""
        mothers = self.mothers[self.from_list] if from_list else self.mothers
        dialled = np.zeros(roster_size, bool)
        dialled[mothers[mothers < roster_size]] = True
        return dialled


@dataclass(frozen=True)
class Kept:
    """The calls and listed mothers that a week already has, which a new draw must keep."""

    mothers: RosterRows  # they count as listed: dialled from an earlier version or, in a top-up, still on the list
    callers: Positions  # the caller, or NOBODY, of each call that was made or is still due to a kept mother
    passed_over: Flags  # she may not be drawn, since she or her phone was already listed or dialled this week

    @classmethod
    def none(cls, mothers: int) -> Self:
        """Return a week in which nothing is kept, for a roster of `mothers` rows."""
        rows = np.empty(0, np.int64)
        return cls(mothers=rows, callers=rows, passed_over=np.zeros(mothers, bool))

    @property
    def other_calls(self) -> int:
        """Return the number of calls that have used the budget, but are not part of the list."""
        return max(0, len(self.callers) - len(self.mothers))
