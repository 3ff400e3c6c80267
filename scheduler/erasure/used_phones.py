"""Remembers which phones of erased mothers were dialled this week, so that those get no second call."""

from collections.abc import Iterable
from datetime import date

import numpy as np

from scheduler.config import Settings
from scheduler.holds import coverage
from scheduler.records.arrays import Integers
from scheduler.records.tables import Roster
from scheduler.store.folder import Folder
from scheduler.store.versions import STATE


class UsedPhones:
    """A folder with one file for each such phone. The file's name is the week and a hash of the number."""

    def __init__(self, settings: Settings) -> None:
        self._folder = Folder.out(settings) / STATE / "used-phones"
        self._entries = [name.partition("_") for name in self._folder.list() if not name.startswith(".")]

    def add(self, numbers: Iterable[int], week: date) -> None:
        """Record that these phone numbers were dialled in this week."""
        for found in coverage.number_hashes(np.array(list(numbers), np.int64)).tolist():
            self._folder.write(f"{week}_{found:x}", b"A phone with this hash was dialled in this week.\n")

    def in_week(self, week: date, roster: Roster) -> Integers:
        """Return those of the roster's numbers that were dialled in this week."""
        hashes = {int(found, 16) for day, _, found in self._entries if day == str(week)}
        return coverage.on_blocked_numbers(hashes, roster).numbers

    def remove_before(self, week: date) -> None:
        """Delete the records of the weeks before this one."""
        for entry in self._entries:
            if entry[0] < str(week):
                self._folder.remove("".join(entry))
