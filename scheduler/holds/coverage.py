"""The other ids that an opt-out, a loss or an exit covers."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from scheduler.holds.causes import Cause, Hold
from scheduler.records import duplicate_ids
from scheduler.records.arrays import Array
from scheduler.records.days import NEVER
from scheduler.records.ids import hashed
from scheduler.records.tables import Roster

_KEY = b"faircall phone number"


def number_hashes(numbers: Array) -> Array:
    return hashed(pd.Series(numbers).astype("str"), _KEY)


@dataclass(frozen=True)
class Covered:
    """Pairs of a roster row and the phone number through which it is covered."""

    mothers: Array
    numbers: Array

    def holds(self, roster: Roster, cause: Cause, today: date) -> list[Hold]:
        """Return a hold for each pair. Its text is the number's hash, so lifting it settles only that number."""
        pairs = zip(roster.ids.iloc[self.mothers], number_hashes(self.numbers).tolist(), strict=True)
        return [Hold(user_id, cause, day=None, text=f"{number:x}", seen=today) for user_id, number in pairs]


def on_numbers(numbers: Array, roster: Roster) -> Covered:
    """Return everyone who has one of these numbers. An opt-out covers them all."""
    pairs = pd.Index(roster.phones.numbers).isin(numbers)
    return Covered(roster.phones.mothers[pairs], roster.phones.numbers[pairs])


def on_blocked_numbers(hashes: set[int], roster: Roster) -> Covered:
    """Return everyone who has a number with one of these hashes."""
    numbers = roster.phones.numbers if hashes else roster.phones.numbers[:0]  # hashing is slow
    return on_numbers(numbers[np.isin(number_hashes(numbers), np.array(list(hashes), np.uint64))], roster)


def same_mother(numbers: Array, names: Array, until: Array, roster: Roster) -> Covered:
    """Return those who have one of these numbers with its name, and had registered by its day `until`."""
    gone = duplicate_ids.Departures(numbers=numbers, names=names, since=np.full(len(numbers), -NEVER), until=until)
    mothers, covering = duplicate_ids.matches(gone, roster.phones, roster.names, roster.own_registration)
    return Covered(mothers, covering.numbers)
