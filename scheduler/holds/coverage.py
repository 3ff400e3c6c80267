"""Finds the other ids to which an opt-out, a loss or an exit also applies, through a shared phone number."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from scheduler.holds.causes import Cause, Hold
from scheduler.records import duplicate_ids
from scheduler.records.arrays import Array, Days, Integers, RosterRows
from scheduler.records.days import NEVER
from scheduler.records.ids import hashed
from scheduler.records.tables import Roster

_KEY = b"faircall phone number"


def number_hashes(numbers: Integers) -> Array:
    """Return a 64-bit hash of each phone number."""
    return hashed(pd.Series(numbers).astype("str"), _KEY)


@dataclass(frozen=True)
class Covered:
    """Pairs of a roster row and the phone number through which it is covered."""

    mothers: RosterRows
    numbers: Integers

    def holds(self, roster: Roster, cause: Cause, today: date) -> list[Hold]:
        """Return a hold for each pair. Its text is the number's hash, so lifting it affects only that number."""
        pairs = zip(roster.ids.iloc[self.mothers], number_hashes(self.numbers).tolist(), strict=True)
        return [Hold(user_id, cause, day=None, text=f"{number:x}", seen=today) for user_id, number in pairs]


def on_numbers(numbers: Integers, roster: Roster) -> Covered:
    """Return every mother who has one of these phone numbers. An opt-out applies to all of them."""
    pairs = pd.Index(roster.phones.numbers).isin(numbers)
    return Covered(roster.phones.mothers[pairs], roster.phones.numbers[pairs])


def on_blocked_numbers(hashes: set[int], roster: Roster) -> Covered:
    """Return every mother who has a phone number with one of these hashes."""
    numbers = roster.phones.numbers if hashes else roster.phones.numbers[:0]  # hashing is slow
    return on_numbers(numbers[np.isin(number_hashes(numbers), np.array(list(hashes), np.uint64))], roster)


def same_mother(numbers: Integers, names: Array, until: Days, roster: Roster) -> Covered:
    """Return the mothers who match one of these pairs of phone number and name, and had registered by its `until`."""
    departures = duplicate_ids.Departures(
        numbers=numbers, names=names, since=np.full(len(numbers), -NEVER), until=until
    )
    mothers, covering = duplicate_ids.matches(departures, roster.phones, roster.names, roster.own_registration)
    return Covered(mothers, covering.numbers)
