"""Reads CSV as text, whatever its encoding, separator and trimmings."""

import re
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.arrow import true
from scheduler.records.bits import Array
from scheduler.sources.chunk import MAX_FIELD, Chunk, PastLimit, Tally
from scheduler.sources.formats import layout
from scheduler.sources.formats.sniffing import BLOCK, Shape, first_rows, sniff

_NOTE = r"#.*|\D.* .*|\W+"  # a lone cell that is a comment, a sentence or a ruled line


def _check_quotes(origin: str, rows: Array, title: str, cells: pa.Array, shape: Shape) -> None:
    """A stray quote swallows the rows after it into one cell."""
    *_, data = cells.buffers()
    if data is None or not re.search(b"[\n\r]", data):
        return
    has_lines = true(pc.match_substring_regex(cells, r"[\n\r]"))
    has_a_row = true(pc.greater_equal(pc.count_substring(cells, shape.separator), shape.named_width - 1))
    swallowed = has_lines & has_a_row
    if swallowed.any():
        raise InputError(f"{origin}, row {rows[swallowed.argmax()]}, column {title}: a quote is not closed")


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


class _IrregularRows:
    """Tells Arrow what to do with each row that has too few or too many cells."""

    def __init__(self, origin: str, shape: Shape, tally: Tally) -> None:
        self.origin = origin
        self.shape = shape
        self.tally = tally
        self.numbers: list[int] = []
        self.refused = False

    def __call__(self, row: pyarrow.csv.InvalidRow) -> str:
        self.numbers.append(row.number)
        if row.number <= self.shape.header_row:
            return "skip"
        if kind := self._harmless_kind(row.text):
            self.tally.skipped[kind] += 1
            self.tally.rows += 1
            return "skip"
        width = len(self.shape.header)
        cause = f"{row.actual_columns} cells where {width} are expected; is the file cut short, or a quote missing?"
        self.tally.refuse(f"{self.origin}, row {row.number}: {cause}", self.origin, "width")
        self.refused = True
        return "error"

    def _harmless_kind(self, line: str) -> str | None:
        cells = _filled(next(iter(first_rows(line, self.shape.separator)), []))
        if not cells:
            return "empty rows"
        if cells == _filled(self.shape.header):
            return "repeated headers"
        label, *rest = cells
        if re.search(layout.TOTAL, label) or (not rest and re.fullmatch(_NOTE, label)):
            return "totals and notes"
        return None

    def row_numbers(self, done: int, count: int) -> Array:
        """Where in the file the next `count` regular rows stand, given the irregular ones among them."""
        regular = np.arange(done + 1, done + count + 1)
        next_regular = np.array(self.numbers, np.int64) - np.arange(len(self.numbers))
        return regular + np.searchsorted(next_regular, regular, "right")


def _batches(stream: IO[bytes], shape: Shape, irregular: _IrregularRows) -> Iterator[pa.RecordBatch]:
    """Every row from the top of the file, as bytes: a column that is not read need not be valid text."""
    names = [str(position) for position in range(len(shape.header))]
    return pyarrow.csv.open_csv(
        stream,
        pyarrow.csv.ReadOptions(use_threads=False, block_size=BLOCK, column_names=names, encoding=shape.encoding),
        pyarrow.csv.ParseOptions(
            delimiter=shape.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=irregular
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
    )


def _chunk(origin: str, batch: pa.RecordBatch, rows: Array, shape: Shape, tally: Tally) -> Chunk:
    texts = {position: batch[position].cast(pa.string()) for position in shape.positions.values()}
    for title, cells in zip(shape.header, batch.columns, strict=True):
        layout.check_lengths(origin, rows, title, cells)
        _check_quotes(origin, rows, title, cells, shape)
    tally.rows += len(batch)
    chunk = Chunk(
        origin=origin,
        rows=rows,
        columns={name: texts[position] for name, position in shape.positions.items()},
        headers={name: shape.header[position] for name, position in shape.positions.items()},
        tally=tally,
        decimal_point=shape.separator == ",",
    )
    return layout.body(chunk, leftmost=texts.get(0, batch[0]))


def _outgrew_block(error: Exception) -> bool:
    """Arrow raises one ArrowInvalid, with no code, for a row longer than a block and for a row that is not text."""
    return "straddl" in str(error)


def _explained(error: Exception, place: str, encoding: str) -> InputError:
    """Arrow's own message would quote the row."""
    if _outgrew_block(error):
        return PastLimit(f"{place}: a quote is not closed, or a field is past the limit of {MAX_FIELD:,} bytes")
    return InputError(f"{place}: not all of it is {encoding} text; save it as CSV UTF-8")


def read(origin: str, opener: Callable[[], IO[bytes]], settings: Settings, tally: Tally) -> Iterator[Chunk]:
    with opener() as stream:
        shape = sniff(origin, stream, settings, tally)
    irregular = _IrregularRows(origin, shape, tally)
    done = 0
    with opener() as stream:
        try:
            for batch in _batches(stream, shape, irregular):
                rows = irregular.row_numbers(done, len(batch))
                done += len(batch)
                above = int((rows <= shape.header_row).sum())
                yield _chunk(origin, batch[above:], rows[above:], shape, tally)
        except (pa.ArrowInvalid, UnicodeError) as error:
            if not irregular.refused:
                raise _explained(error, f"{origin}, after row {done}", shape.encoding) from None
