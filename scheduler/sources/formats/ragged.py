"""Rows with too few or too many cells: trimmings, rows whose last blanks were left off, or damage."""

import csv
import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scheduler.config import CONTACTS, FEATURES
from scheduler.errors import InputError
from scheduler.records.bits import Array
from scheduler.sources.chunk import FEW, MAX_FIELD, OTHER, PastLimit, Tally
from scheduler.sources.formats import layout, trimmings
from scheduler.sources.formats.sniffing import Shape
from scheduler.sources.formats.stored import Stored

_HABIT_SHARE = 0.2  # of a small file's rows, at which short ones are its writer's habit
_TAIL = 1 << 16  # bytes
_DISPENSABLE = {*CONTACTS, *FEATURES} - {"phone", "income_bracket"}  # a blank there lets nobody be phoned


@dataclass(frozen=True)
class _Row:
    number: int
    text: str
    cells: list[str]


def _filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


class IrregularRows:
    """Arrow hands each such row to this. Short ones are kept until the whole file shows what they are."""

    def __init__(self, file: Stored, shape: Shape, tally: Tally) -> None:
        self.file = file
        self.shape = shape
        self.tally = tally
        self.numbers: list[int] = []
        self.short: list[_Row] = []
        self.last_trimming: _Row | None = None
        self.writes_last_blanks = False
        self.fault: InputError | None = None

    def __call__(self, invalid: pyarrow.csv.InvalidRow) -> str:
        self.numbers.append(invalid.number)
        if invalid.number <= self.shape.header_row:
            return "skip"
        text = invalid.text
        lines = io.StringIO(text[: csv.field_size_limit()], newline="")
        row = _Row(invalid.number, text, next(csv.reader(lines, delimiter=self.shape.separator), []))
        if kind := self._harmless_kind(row.cells):
            self.tally.skipped[kind] += 1
            self.tally.rows += 1
            self.last_trimming = row
        elif len(text) > csv.field_size_limit():
            self.fault = PastLimit(
                f"{self._place(row)}: a quote is not closed, or a field is past the limit of {MAX_FIELD:,} bytes"
            )
        elif invalid.actual_columns > invalid.expected_columns:
            self.fault = self._wrong_width(row)
        else:
            self.short.append(row)
        return "error" if self.fault else "skip"

    def _place(self, row: _Row) -> str:
        return f"{self.file.path}, row {row.number}"

    def _wrong_width(self, row: _Row) -> InputError:
        return InputError(
            f"{self._place(row)}: {len(row.cells)} cells where {len(self.shape.header)} are expected; "
            "is the file cut short, or a quote missing?"
        )

    def _cell(self, cells: list[str], name: str) -> str:
        position = self.shape.positions.get(name, len(cells))
        return cells[position].strip() if position < len(cells) else ""

    def _harmless_kind(self, cells: list[str]) -> str | None:
        filled = _filled(cells)
        if not filled:
            return "empty rows"
        if len(filled) == 1 and trimmings.is_note(filled[0]):
            return "totals and notes"
        if filled[0] == self.shape.header[0].strip() and filled == _filled(self.shape.header):
            return "repeated headers"
        user_id = self._cell(cells, "user_id")
        day = self._cell(cells, layout.DATE_OF[self.tally.table])
        if trimmings.says_total(filled[0]) and trimmings.is_total(user_id, day, filled):
            return "totals and notes"
        return None

    def row_numbers(self, done: int, count: int) -> Array:
        """Where in the file the next `count` regular rows stand, given the irregular ones among them."""
        regular = np.arange(done + 1, done + count + 1)
        next_regular = np.array(self.numbers, np.int64) - np.arange(len(self.numbers))
        return regular + np.searchsorted(next_regular, regular, "right")

    def note_full_rows(self, batch: pa.RecordBatch) -> None:
        """A writer that leaves off last blanks never ends a row with one, unless the row is empty."""
        if not self.writes_last_blanks:
            ends_blank = pc.equal(pc.binary_length(batch[batch.num_columns - 1]), 0)
            has_second_cell = pc.greater(pc.binary_length(batch[min(1, batch.num_columns - 1)]), 0)
            self.writes_last_blanks = bool(pc.any(pc.and_(ends_blank, has_second_cell)).as_py())

    def _last_lines(self) -> list[str]:
        tail = b""
        with self.file.open() as stream:
            while block := stream.read(_TAIL):
                tail = tail[-_TAIL:] + block
        # Dropping the zero bytes leaves enough of UTF-16 to see where its lines end.
        encoding = "latin-1" if "16" in self.shape.encoding else self.shape.encoding
        return tail.replace(b"\0", b"").decode(encoding, "replace").splitlines(keepends=True)

    def _ends_like_others(self, last: _Row) -> bool:
        """Whether other rows stop at the same column, with a cell that is no longer than this row's."""
        alike = [row.cells[-1] for row in self.short[:-1] if len(row.cells) == len(last.cells)]
        return bool(alike) and len(last.cells[-1]) >= min(map(len, alike)) and last.text.count('"') % 2 == 0

    def _check_end(self, last_number: int) -> None:
        """A file that was cut short ends within a line, though so do some whole ones."""
        last = next((row for row in (self.last_trimming, *self.short[-1:]) if row and row.number == last_number), None)
        if last is None or not _filled(last.cells):
            return
        *above, line = self._last_lines()
        if line.endswith(("\n", "\r")):
            return
        if last is self.last_trimming:
            is_cut = bool(above) and above[-1].startswith(last.cells[0]) and self.shape.separator in above[-1]
        else:
            is_cut = not self._ends_like_others(last)
        if is_cut:
            raise self._wrong_width(last)

    def _loses_nothing(self, row: _Row) -> bool:
        width = len(self.shape.header)
        absent = [name for name, position in self.shape.positions.items() if len(row.cells) <= position < width]
        is_roster = self.tally.table == "beneficiaries"
        return is_roster and all(name in _DISPENSABLE or name.startswith(OTHER) for name in absent)

    def padded(self, regular: int) -> tuple[pa.RecordBatch, Array] | None:
        """The short rows with their blanks restored, and their numbers. `regular` counts the file's other rows."""
        last_number = regular + len(self.numbers)
        self._check_end(last_number)
        if not self.short:
            return None
        is_common = len(self.short) > FEW or len(self.short) >= _HABIT_SHARE * (last_number - self.shape.header_row)
        is_habit = is_common and not self.writes_last_blanks
        for row in self.short:
            may_be_cut = row.number == last_number and len(self.short) == 1
            if may_be_cut or not (is_habit or self._loses_nothing(row)):
                raise self._wrong_width(row)
        width = len(self.shape.header)
        cells = zip(*(row.cells + [""] * (width - len(row.cells)) for row in self.short), strict=True)
        batch = pa.record_batch({str(k): pa.array(column, pa.binary()) for k, column in enumerate(cells)})
        return batch, np.array([row.number for row in self.short])
