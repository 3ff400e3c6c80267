"""The call team, and the mothers whom a clinician wants phoned."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scheduler.records.arrays import Array
from scheduler.records.labels import key
from scheduler.records.tables import Labels

NOBODY = -1  # in place of a caller


@dataclass(frozen=True)
class Team:
    """Callers without their names. Mothers whom the same callers can serve are of one kind."""

    capacity: Array  # [caller]
    serves: Array  # [kind, caller]
    kinds: Array  # [mother]
    columns: dict[str, Labels]  # those of the roster that must match

    @classmethod
    def anyone(cls, mothers: int) -> Self:
        """What stands in where there is no callers table."""
        return cls(np.array([mothers]), np.ones((1, 1), bool), kinds=np.zeros(mothers, np.int64), columns={})

    @property
    def can_serve(self) -> Array:
        """[mother]."""
        return (self.serves @ self.capacity > 0)[self.kinds]

    def load(self, callers: Array) -> Array:
        """[caller], from each listed mother's."""
        return np.bincount(callers[callers != NOBODY], minlength=len(self.capacity))

    def after(self, callers: Array) -> Self:
        """With the capacity that is left once these calls are given out."""
        return replace(self, capacity=(self.capacity - self.load(callers)).clip(0))


@dataclass(frozen=True)
class Callers:
    names: list[str]
    team: Team

    def positions(self, names: Iterable[str]) -> Array:
        """Return the position of each name in this table, or NOBODY."""
        known = {key(name): position for position, name in enumerate(self.names)}
        return np.array([known.get(key(name), NOBODY) for name in names], np.int64)


@dataclass(frozen=True)
class MustCall:
    until: Array  # [mother]: the last day of the request, or 0 where there is none
    strangers: dict[str, int]  # the same, for ids that the roster lacks
    reasons: dict[int, list[tuple[int, str]]]  # by her row: each request's last day, and the clinician's words


@dataclass(frozen=True)
class CallsMade:
    """The service calls that are known to have been made in one week. They count toward its budget."""

    mothers: Array  # [call]: her number, which is her row of the roster if she has one
    callers: Array  # [call]: a position in today's table, or NOBODY
    from_list: Array  # [call]: she was on some version of the week's list
    numbers: Array  # the phone numbers that were, or may have been, dialled

    @classmethod
    def none(cls) -> Self:
        rows = np.empty(0, np.int64)
        return cls(mothers=rows, callers=rows, from_list=np.empty(0, bool), numbers=rows)

    def flags(self, roster_size: int, from_list: bool = False) -> Array:
        """Return whether each mother of the roster was dialled or, if asked, dialled `from_list`."""
        mothers = self.mothers[self.from_list] if from_list else self.mothers
        found = np.zeros(roster_size, bool)
        found[mothers[mothers < roster_size]] = True
        return found


@dataclass(frozen=True)
class Kept:
    """What a week has already, and a new draw must work around."""

    mothers: Array  # who count as listed: dialled from an earlier version or, in a top-up, still on the list
    callers: Array  # the caller, or NOBODY, of each call that is made or is still to be made to those who stay
    passed_over: Array  # [mother]: she may not be drawn, since she or her phone has had its turn this week

    @classmethod
    def none(cls, mothers: int) -> Self:
        rows = np.empty(0, np.int64)
        return cls(mothers=rows, callers=rows, passed_over=np.zeros(mothers, bool))

    @property
    def other_calls(self) -> int:
        """Calls that have used the budget, but are no part of the list."""
        return max(0, len(self.callers) - len(self.mothers))
