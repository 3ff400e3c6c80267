"""Reads CSV as text, whatever its encoding, separator and trimmings."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.arrow import true
from scheduler.records.bits import Array
from scheduler.sources.chunk import MAX_FIELD, Chunk, PastLimit, Tally
from scheduler.sources.formats import layout
from scheduler.sources.formats.ragged import IrregularRows
from scheduler.sources.formats.sniffing import BLOCK, Shape, sniff
from scheduler.sources.formats.stored import PartitionMatch, Stored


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


def _options(
    shape: Shape, irregular: IrregularRows | None = None
) -> tuple[pyarrow.csv.ReadOptions, pyarrow.csv.ParseOptions, pyarrow.csv.ConvertOptions]:
    """For every row, as bytes: a column that is not read need not be valid text."""
    names = [str(position) for position in range(len(shape.header))]
    return (
        pyarrow.csv.ReadOptions(use_threads=False, block_size=BLOCK, column_names=names, encoding=shape.encoding),
        pyarrow.csv.ParseOptions(
            delimiter=shape.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=irregular
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
    )


def _chunk(file: Stored, batch: pa.RecordBatch, rows: Array, shape: Shape, tally: Tally) -> Chunk:
    own = {name: position for name, position in shape.positions.items() if position < len(shape.header)}
    texts = {position: batch[position].cast(pa.string()) for position in own.values()}
    for title, cells in zip(shape.header, batch.columns, strict=True):
        layout.check_lengths(file.path, rows, title, cells)
        _check_quotes(file.path, rows, title, cells, shape)
    tally.rows += len(batch)
    titles = shape.header + shape.added
    chunk = Chunk(
        origin=file.path,
        rows=rows,
        columns={name: texts[position] for name, position in own.items()},
        headers={name: titles[position] for name, position in shape.positions.items()},
        tally=tally,
        decimal_point=shape.separator == ",",
    )
    return layout.body(chunk, texts.get(0, batch[0]), shape.header_row, file.added_to(shape.header))


def _outgrew_block(error: Exception) -> bool:
    """Arrow raises one ArrowInvalid, with no code, for a row longer than a block and for a row that is not text."""
    return "straddl" in str(error)


def _explained(error: Exception, place: str, encoding: str) -> InputError:
    """Arrow's own message would quote the row."""
    if _outgrew_block(error):
        return PastLimit(f"{place}: a quote is not closed, or a field is past the limit of {MAX_FIELD:,} bytes")
    return InputError(f"{place}: not all of it is {encoding} text; save it as CSV UTF-8")


def read(file: Stored, settings: Settings, tally: Tally) -> Iterator[Chunk]:
    shape = sniff(file, settings, tally)
    irregular = IrregularRows(file, shape, tally)
    done = 0
    with file.open() as stream:
        try:
            for batch in pyarrow.csv.open_csv(stream, *_options(shape, irregular)):
                rows = irregular.row_numbers(done, len(batch))
                done += len(batch)
                above = int((rows <= shape.header_row).sum())
                irregular.note_full_rows(batch[above:])
                yield _chunk(file, batch[above:], rows[above:], shape, tally)
        except (pa.ArrowInvalid, UnicodeError) as error:
            raise irregular.fault or _explained(error, f"{file.path}, after row {done}", shape.encoding) from None
    if short := irregular.padded(done):
        yield _chunk(file, *short, shape, tally)


class Mould:
    """Reads small files that begin with the same lines as this one, and whose rows are all regular."""

    def __init__(self, file: Stored, data: bytes, settings: Settings, tally: Tally) -> None:
        self.tally = tally
        self.shape = sniff(file, settings, tally)
        self.first_row = self.shape.header_row + 1
        self.top = b"".join(data.splitlines(keepends=True)[: self.shape.header_row])
        self.partition = PartitionMatch(file, self.shape.header, self.shape.positions)
        # Lines are rows only if no title or header has a line break within quotes.
        self.is_usable = self.shape.encoding == "utf_8" and all(
            line.count(b'"') % 2 == 0 for line in self.top.splitlines()
        )
        self.options = _options(self.shape)

    def table(self, file: Stored, data: bytes) -> pa.Table | None:
        if not (self.is_usable and data.startswith(self.top) and self.partition.fits(file)):
            return None
        return pyarrow.csv.read_csv(pa.BufferReader(data[len(self.top) :]), *self.options)

    def chunk(self, file: Stored, batch: pa.RecordBatch, rows: Array) -> Chunk:
        return _chunk(file, batch, rows, self.shape, self.tally)
