"""Works out which mothers each exit and opt-out on the roster applies to.

An opt-out applies to all of a mother's enrolments, and to her phone. An exit applies only to the enrolment in which it
falls.
"""

import numpy as np
import pandas as pd

from scheduler.records import duplicate_ids
from scheduler.records.arrays import Days, Flags, Positions
from scheduler.records.arrow import series
from scheduler.records.days import NEVER, no_days
from scheduler.records.phones import Phones
from scheduler.records.tables import UNDATED_EXIT
from scheduler.sources.cells.dates import swapped
from scheduler.sources.tables.repeats import RowMerger
from scheduler.sources.tables.roster_rows import RawRoster


class ExitCoverage:
    """The exits and opt-outs on the roster's raw rows, as arrays with an item for each mother.

    `registered`, `contacts` and `phones` have an entry for each mother, from her latest enrolment.
    """

    def __init__(
        self, rows: RawRoster, merger: RowMerger, registered: Days, contacts: pd.DataFrame, phones: Phones
    ) -> None:
        self.rows = rows
        self.marks = rows.marks
        self.merger = merger
        self.registered = registered
        self.contacts = contacts
        self.phones = phones
        self.exit = rows.days["exit_date"]
        self.enrolled = registered[merger.mother_of]
        self.in_this_enrolment = (self.exit >= self.enrolled) | (self.enrolled == NEVER)
        undated = np.minimum(rows.days["registration_date"] + UNDATED_EXIT, NEVER)
        self.left_by = np.where(self.exit != NEVER, self.exit, undated)

    def exits(self) -> Days:
        """Return the first exit date in each mother's current enrolment, or NEVER."""
        first = no_days(len(self.registered))
        np.minimum.at(first, self.merger.mother_of[self.in_this_enrolment], self.exit[self.in_this_enrolment])
        return first

    def has_swapped_exit(self, today: int) -> Flags:
        """Flag the mothers whose exit date may have its day and month swapped.

        An exit before the row's own registration is normally from an earlier pregnancy. It is doubtful if the swapped
        date falls between that registration and `today`.
        """
        early = np.flatnonzero(~self.in_this_enrolment & ~self.merger.is_earlier)
        other_reading = swapped(self.exit[early])
        doubtful = np.zeros(self.rows.count, bool)
        doubtful[early] = (other_reading >= self.enrolled[early]) & (other_reading <= today)
        return self.merger.any_row(doubtful)

    def ruled_out(self, rows: Flags) -> Flags:
        """Flag the mothers whom callable_when still excludes, given flags for the raw `rows` that it excludes.

        A row of an earlier enrolment no longer counts once that enrolment is over, unless it records a refusal.
        """
        still_applies = ~self.merger.is_earlier | (self.left_by >= self.enrolled) | (self.enrolled == NEVER)
        return self.merger.any_row((rows & still_applies) | self.marks.refused)

    def shares_opt_out(self) -> Flags:
        """Flag the mothers who have a past or current number of someone who opted out, or who may have done so."""
        refusals = np.flatnonzero(self.marks.opted_out | self.marks.refused | self.marks.unclear)
        phones_on_row = Phones.read(self._contact("phone", refusals))
        current_phones = self.phones.take(self.merger.mother_of[refusals])
        return self.phones.has_any_of(np.append(phones_on_row.numbers, current_phones.numbers))

    def other_id_exits(self) -> Days:
        """Return, for each mother, the day on which someone with her phone number and name left, or NEVER."""
        departed = np.flatnonzero((self.exit != NEVER) | self.marks.ruled_out)
        phones = Phones.read(self._contact("phone", departed))
        departed = departed[phones.mothers]  # once for each number
        departures = duplicate_ids.Departures(
            numbers=phones.numbers,
            names=self._contact("name", departed).to_numpy(object),
            since=np.where(self.marks.ruled_out, -NEVER, self.exit)[departed],
            until=self.left_by[departed],
        )
        return duplicate_ids.first_departure(departures, self.phones, self.contacts.get("name"), self.registered)

    def _contact(self, name: str, positions: Positions) -> pd.Series:
        """Return a contact column for the raw rows at `positions`. A blank cell gets the mother's merged value."""
        cells = series(self.rows.texts[name].take(positions))
        if name not in self.contacts:
            return cells
        merged = self.contacts[name].iloc[self.merger.mother_of[positions]]
        return cells.mask(cells == "", merged.reset_index(drop=True))
