"""Roster rows that share an id: copies of one enrolment, or enrolments for different pregnancies."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records.arrays import Array
from scheduler.records.arrow import series, true
from scheduler.records.days import NEVER
from scheduler.records.ids import as_integers, without_zeros
from scheduler.records.labels import key
from scheduler.records.phones import phone_digits
from scheduler.sources.report import ReadReport

ENROLMENTS_APART = 12 * 7  # days; two registrations that are closer, with no exit between them, conflict
_TWINS_CHECKED = 100
_BLANK_CONTACT = np.iinfo(np.int64).max


class _Place(NamedTuple):
    origin: str
    row: int

    def __str__(self) -> str:
        return f"{self.origin}, row {self.row}"


def _order(ids: pa.Array) -> Array:
    """Numbers in their natural order, with `7` and `007` side by side."""
    if (integers := as_integers(ids)) is not None:
        keys = pa.table({"id": integers})
    else:
        bare = without_zeros(ids)
        keys = pa.table({"length": pc.binary_length(bare), "bare": bare, "id": ids})
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy().astype(np.int64)


class Repeats:
    """Gives each mother the rows of her latest enrolment, and merges them."""

    def __init__(
        self, ids: pa.Array, registered: Array, exits: Array, places: list[tuple[str, Array]], report: ReadReport
    ) -> None:
        self.places = places
        self.report = report
        order = _order(ids)
        ordered = ids.take(order)
        starts = np.append(True, true(pc.not_equal(ordered[1:], ordered[:-1])))
        self.ids = ordered.filter(starts)  # [mother]
        self.mother_of = np.empty(len(ids), np.int64)  # [row]
        self.mother_of[order] = np.cumsum(starts) - 1
        self.is_earlier = np.zeros(len(ids), bool) if starts.all() else self._superseded(registered, exits)

        current = order[~self.is_earlier[order]]
        leads = np.diff(self.mother_of[current], prepend=-1) > 0
        self.first = current[leads]  # [mother]: her row
        self.others = current[~leads]  # further rows of those enrolments
        self.mother = self.mother_of[self.others]
        report.skipped["repeated rows"] += len(self.others)
        report.skipped["earlier enrolments under the same id"] += int(self.is_earlier.sum())
        if len(places) > 1:
            self._check_zeros(without_zeros(self.ids))

    def _superseded(self, registered: Array, exits: Array) -> Array:
        dated = registered != NEVER
        latest = np.full(self.mother_of.max() + 1, -NEVER)
        np.maximum.at(latest, self.mother_of[dated], registered[dated])
        latest = latest[self.mother_of]
        well_before = registered + ENROLMENTS_APART <= latest
        return dated & (registered < latest) & (well_before | (exits < latest))

    def _check_zeros(self, bare: pa.Array) -> None:
        """`7` and `007` are two mothers within one file. In two files, one may have lost its zeros."""
        for k in np.flatnonzero(true(pc.equal(bare[1:], bare[:-1])))[:_TWINS_CHECKED]:
            one, other = (self._place(int(row)) for row in self.first[k : k + 2])
            if one.origin != other.origin:
                cause = "differs only in leading zeros from that in"
                self.report.refuse(f"{one}: the user_id {cause} {other}; save ids as text, or in one file", "twins")

    def _place(self, row: int) -> _Place:
        for origin, numbers in self.places:
            if row < len(numbers):
                return _Place(origin, numbers[row])
            row -= len(numbers)
        raise IndexError(row)

    def any_row(self, flags: Array) -> Array:
        """[mother]: whether any of her rows is flagged, those of earlier enrolments included."""
        found = np.zeros(len(self.first), bool)
        found[self.mother_of[flags]] = True
        return found

    def least(self, column: Array) -> Array:
        merged = column[self.first]
        np.minimum.at(merged, self.mother, column[self.others])
        return merged

    def agreed(self, name: str, column: Array, blank: int) -> Array:
        """`blank` is the largest value, and disagrees with nothing."""
        merged = self.least(column)
        rows = np.append(self.others, self.first[self.mother])
        mothers = np.tile(self.mother, 2)
        differs = (column[rows] != merged[mothers]) & (column[rows] != blank)
        if differs.any():
            mother = mothers[differs.argmax()]
            rival = rows[(mothers == mother) & (column[rows] == merged[mother])][0]
            self.report.refuse(
                f"{self._place(int(rows[differs.argmax()]))}, column {name}: conflicts with {self._place(int(rival))}, "
                f"which has the same user_id ({len(set(mothers[differs])):,} mothers in all); "
                "make the rows agree, and keep any exit or opt-out that either has"
            )
        return merged

    def contact(self, name: str, cells: pa.Array) -> pd.Series:
        chosen = self.first.copy()
        if len(self.others):
            rows = np.union1d(self.others, self.first[self.mother])
            spelled = series(cells.take(rows).cast(pa.string()))
            same = phone_digits(spelled) if name == "phone" else spelled.map(key)
            codes = np.full(len(cells), _BLANK_CONTACT)
            codes[rows] = np.where(same == "", _BLANK_CONTACT, pd.factorize(same)[0])
            self.agreed(name, codes, _BLANK_CONTACT)
            filled = codes[self.others] != _BLANK_CONTACT
            chosen[self.mother[filled]] = self.others[filled]
        merged = cells.take(chosen)
        return merged.to_pandas() if pa.types.is_dictionary(merged.type) else series(merged)
