"""The call team, and the mothers whom a clinician wants phoned."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scheduler.records.bits import Array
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


@dataclass(frozen=True)
class MustCall:
    until: Array  # [mother]: the last day of the request, or 0 where there is none
    strangers: dict[str, int]  # the same, for ids that the roster lacks


@dataclass(frozen=True)
class Kept:
    """The published list that a top-up adds to."""

    mothers: Array
    callers: Array  # of each, or NOBODY
    passed_over: Array  # [mother]: already phoned or withdrawn this week
    no_room: Array  # [mother]: in must_call, but her callers are full of the kept

    @classmethod
    def none(cls, mothers: int) -> Self:
        rows = np.empty(0, np.int64)
        nobody = np.zeros(mothers, bool)
        return cls(mothers=rows, callers=rows, passed_over=nobody, no_room=nobody)
