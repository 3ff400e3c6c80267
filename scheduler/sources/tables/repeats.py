"""Merges roster rows that share an id. They are copies of one enrolment, or enrolments for different pregnancies."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records.arrays import Days, Flags, Integers, Positions
from scheduler.records.arrow import as_flags, series
from scheduler.records.days import NEVER
from scheduler.records.ids import as_integers, without_zeros
from scheduler.records.labels import key
from scheduler.records.phones import phone_digits
from scheduler.sources.report import ReadReport

ENROLMENTS_APART = 12 * 7  # days; two registrations that are closer, with no exit between them, conflict
_MAX_ZERO_PAIRS_CHECKED = 100
_BLANK_CONTACT = np.iinfo(np.int64).max


class _Place(NamedTuple):
    origin: str
    row: int

    def __str__(self) -> str:
        return f"{self.origin}, row {self.row}"


def _sort_order(ids: pa.Array) -> Positions:
    """Return the positions that sort the ids. Numbers are in their natural order, with `7` next to `007`."""
    if (integers := as_integers(ids)) is not None:
        keys = pa.table({"id": integers})
    else:
        bare = without_zeros(ids)
        keys = pa.table({"length": pc.binary_length(bare), "bare": bare, "id": ids})
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy().astype(np.int64)


class RowMerger:
    """A grouping of the roster's raw rows by mother, which merges the rows of her latest enrolment.

    `ids`, `registered` and `exits` have an item for each raw row. `places` has each chunk's origin and row numbers.
    """

    def __init__(
        self, ids: pa.Array, registered: Days, exits: Days, places: list[tuple[str, Integers]], report: ReadReport
    ) -> None:
        self.places = places
        self.report = report
        order = _sort_order(ids)
        ordered = ids.take(order)
        starts = np.append(True, as_flags(pc.not_equal(ordered[1:], ordered[:-1])))
        self.ids = ordered.filter(starts)  # [mother]
        self.mother_of = np.empty(len(ids), np.int64)  # [row]
        self.mother_of[order] = np.cumsum(starts) - 1
        # [row]: whether it belongs to an earlier enrolment
        self.is_earlier = np.zeros(len(ids), bool) if starts.all() else self._superseded(registered, exits)

        current = order[~self.is_earlier[order]]
        is_first = np.diff(self.mother_of[current], prepend=-1) > 0
        self.first_row = current[is_first]  # [mother]: the first row of her latest enrolment
        self.extra_rows = current[~is_first]  # the other rows of those enrolments
        self.mother_of_extra = self.mother_of[self.extra_rows]
        report.skipped["repeated rows"] += len(self.extra_rows)
        report.skipped["earlier enrolments under the same id"] += int(self.is_earlier.sum())
        if len(places) > 1:
            self._check_leading_zeros(without_zeros(self.ids))

    def _superseded(self, registered: Days, exits: Days) -> Flags:
        """Flag the rows of an enrolment that a later enrolment with the same id has replaced."""
        dated = registered != NEVER
        latest = np.full(self.mother_of.max() + 1, -NEVER)
        np.maximum.at(latest, self.mother_of[dated], registered[dated])
        latest = latest[self.mother_of]
        well_before = registered + ENROLMENTS_APART <= latest
        return dated & (registered < latest) & (well_before | (exits < latest))

    def _check_leading_zeros(self, bare: pa.Array) -> None:
        """Refuse ids in different files that differ only in leading zeros, since one file may have lost its zeros.

        Within one file, `7` and `007` are two mothers.
        """
        for k in np.flatnonzero(as_flags(pc.equal(bare[1:], bare[:-1])))[:_MAX_ZERO_PAIRS_CHECKED]:
            place, other_place = (self._place(int(row)) for row in self.first_row[k : k + 2])
            if place.origin != other_place.origin:
                cause = "differs only in leading zeros from that in"
                self.report.refuse(
                    f"{place}: the user_id {cause} {other_place}; save ids as text, or in one file", "twins"
                )

    def _place(self, row: int) -> _Place:
        """Return the file and the row number of the raw row at this position."""
        for origin, numbers in self.places:
            if row < len(numbers):
                return _Place(origin, numbers[row])
            row -= len(numbers)
        raise IndexError(row)

    def any_row(self, flags: Flags) -> Flags:
        """Flag each mother who has a flagged raw row, including the rows of her earlier enrolments."""
        flagged = np.zeros(len(self.first_row), bool)
        flagged[self.mother_of[flags]] = True
        return flagged

    def least(self, column: Integers) -> Integers:
        """Return each mother's smallest value of `column`, among the rows of her latest enrolment."""
        merged = column[self.first_row]
        np.minimum.at(merged, self.mother_of_extra, column[self.extra_rows])
        return merged

    def agreed(self, name: str, column: Integers, blank: int) -> Integers:
        """Return each mother's value of `column`, and record a problem if the rows of her latest enrolment disagree.

        `name` is the column's name in the message. `blank` is the code for an empty cell: it must be the largest value,
        and it conflicts with nothing.
        """
        merged = self.least(column)
        rows = np.append(self.extra_rows, self.first_row[self.mother_of_extra])
        mothers = np.tile(self.mother_of_extra, 2)
        differs = (column[rows] != merged[mothers]) & (column[rows] != blank)
        if differs.any():
            mother = mothers[differs.argmax()]
            other_row = rows[(mothers == mother) & (column[rows] == merged[mother])][0]
            place, other_place = self._place(int(rows[differs.argmax()])), self._place(int(other_row))
            self.report.refuse(
                f"{place}, column {name}: conflicts with {other_place}, "
                f"which has the same user_id ({len(set(mothers[differs])):,} mothers in all); "
                "make the rows agree, and keep any exit or opt-out that either has"
            )
        return merged

    def contact(self, name: str, cells: pa.Array) -> pd.Series:
        """Return each mother's cell of the contact column `name`, preferring a cell that is not blank.

        Record a problem if the rows of her latest enrolment differ in more than spelling.
        """
        chosen = self.first_row.copy()
        if len(self.extra_rows):
            rows = np.union1d(self.extra_rows, self.first_row[self.mother_of_extra])
            spelled = series(cells.take(rows).cast(pa.string()))
            normalised = phone_digits(spelled) if name == "phone" else spelled.map(key)
            codes = np.full(len(cells), _BLANK_CONTACT)
            codes[rows] = np.where(normalised == "", _BLANK_CONTACT, pd.factorize(normalised)[0])
            self.agreed(name, codes, _BLANK_CONTACT)
            filled = codes[self.extra_rows] != _BLANK_CONTACT
            chosen[self.mother_of_extra[filled]] = self.extra_rows[filled]
        merged = cells.take(chosen)
        return merged.to_pandas() if pa.types.is_dictionary(merged.type) else series(merged)
