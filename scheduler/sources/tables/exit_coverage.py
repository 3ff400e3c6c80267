"""Whom each exit and opt-out on the roster covers.

An opt-out covers all her enrolments and her phone. An exit covers the enrolment in which it falls.
"""

import numpy as np
import pandas as pd

from scheduler.records import duplicate_ids
from scheduler.records.arrays import Array
from scheduler.records.arrow import series
from scheduler.records.days import NEVER, no_days
from scheduler.records.phones import Phones
from scheduler.records.tables import UNDATED_EXIT
from scheduler.sources.cells.dates import swapped
from scheduler.sources.tables.repeats import Repeats
from scheduler.sources.tables.roster_rows import RawRoster


class ExitCoverage:
    """Its public methods return the Roster's fields of the same names."""

    def __init__(
        self, rows: RawRoster, repeats: Repeats, registered: Array, contacts: pd.DataFrame, phones: Phones
    ) -> None:
        """`registered`, `contacts` and `phones` are by mother, for her latest enrolment."""
        self.rows = rows
        self.marks = rows.marks
        self.repeats = repeats
        self.registered = registered
        self.contacts = contacts
        self.phones = phones
        self.exit = rows.days["exit_date"]
        self.enrolled = registered[repeats.mother_of]
        self.in_this_enrolment = (self.exit >= self.enrolled) | (self.enrolled == NEVER)
        undated = np.minimum(rows.days["registration_date"] + UNDATED_EXIT, NEVER)
        self.left_by = np.where(self.exit != NEVER, self.exit, undated)

    def exits(self) -> Array:
        first = no_days(len(self.registered))
        np.minimum.at(first, self.repeats.mother_of[self.in_this_enrolment], self.exit[self.in_this_enrolment])
        return first

    def has_swapped_exit(self, today: int) -> Array:
        """A row's exit before its own registration is from an earlier pregnancy, unless day and month were swapped."""
        early = np.flatnonzero(~self.in_this_enrolment & ~self.repeats.is_earlier)
        other_reading = swapped(self.exit[early])
        doubtful = np.zeros(self.rows.count, bool)
        doubtful[early] = (other_reading >= self.enrolled[early]) & (other_reading <= today)
        return self.repeats.any_row(doubtful)

    def ruled_out(self, rows: Array) -> Array:
        """`rows` are those that callable_when excludes, or some of them."""
        still_applies = ~self.repeats.is_earlier | (self.left_by >= self.enrolled) | (self.enrolled == NEVER)
        return self.repeats.any_row((rows & still_applies) | self.marks.refused)

    def shares_opt_out(self) -> Array:
        refusals = np.flatnonzero(self.marks.opted_out | self.marks.refused | self.marks.unclear)
        then = Phones.read(self._contact("phone", refusals))
        now = self.phones.take(self.repeats.mother_of[refusals])
        return self.phones.on(np.append(then.numbers, now.numbers))

    def twin_exits(self) -> Array:
        gone = np.flatnonzero((self.exit != NEVER) | self.marks.ruled_out)
        phones = Phones.read(self._contact("phone", gone))
        gone = gone[phones.mothers]  # once for each number
        departures = duplicate_ids.Departures(
            numbers=phones.numbers,
            names=self._contact("name", gone).to_numpy(object),
            since=np.where(self.marks.ruled_out, -NEVER, self.exit)[gone],
            until=self.left_by[gone],
        )
        return duplicate_ids.first_departure(departures, self.phones, self.contacts.get("name"), self.registered)

    def _contact(self, name: str, positions: Array) -> pd.Series:
        """A contact column for some rows. One of several copies may be blank, and then has her merged value."""
        own = series(self.rows.texts[name].take(positions))
        if name not in self.contacts:
            return own
        merged = self.contacts[name].iloc[self.repeats.mother_of[positions]]
        return own.mask(own == "", merged.reset_index(drop=True))
