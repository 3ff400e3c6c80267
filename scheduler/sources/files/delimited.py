"""Reads CSV as text, whatever its encoding and separator."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from weakref import WeakKeyDictionary

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scheduler.errors import InputError
from scheduler.records.arrow import true
from scheduler.sources.chunk import is_returned
from scheduler.sources.files import layout
from scheduler.sources.files.block import Block, File, loose_text
from scheduler.sources.report import FEW, MAX_FIELD, PastLimit
from scheduler.sources.roles import Roles

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_SEPARATORS = ",;\t|"
_FOR_EXCEL = "sep="  # starts a line that names the separator
_BLOCK = 8 << 20  # bytes that are parsed at once, and so the longest line
_SAMPLE = 1 << 20  # bytes
_HABIT = 0.2  # of a small file's rows, at which short ones are its writer's habit
_TOO_LONG = f"a quote is not closed, or a field is past the limit of {MAX_FIELD:,} bytes"


@dataclass(frozen=True)
class _Shape:
    encoding: str
    separator: str
    header: list[str]  # cut or padded to the width of the rows
    header_row: int  # counted from 1
    above: list[list[str]]  # the rows before it


# The shapes of a table's earlier files, by their first line. They go when the table has been read.
_shapes: WeakKeyDictionary[Roles, dict[bytes, _Shape]] = WeakKeyDictionary()


def _samples(file: File, roles: Roles) -> tuple[bytes, bytes]:
    """Return the file's start, and its first text beyond ASCII. A table with too many lines is refused unparsed."""
    head = foreign = b""
    lines = 0
    with file.open() as stream:
        while block := stream.read(_SAMPLE) + stream.readline(_BLOCK):
            block = block.removesuffix(b"\n") if len(block) % 2 else block  # keeps UTF-16 whole
            head = head or block
            foreign = foreign or (b"" if block.isascii() else block)
            if roles.table == "calls":  # too large to read twice, and it holds no names
                break
            lines += block.count(b"\n")
            roles.report.check_size(file.path, lines - layout.HEADER_WITHIN)
    return head, foreign or head


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text[: csv.field_size_limit()], newline="")
    return islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), layout.HEADER_WITHIN)


def _shape(file: File, roles: Roles) -> _Shape:
    head, sample = _samples(file, roles)
    if not head.strip():
        raise InputError(f"{file.path}: the file is empty; it needs at least a header")
    first_line = head.partition(b"\n")[0]
    if sample.isascii() and first_line in _shapes.setdefault(roles, {}):  # a log may have thousands of small files
        return _shapes[roles][first_line]
    guess = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1).best()
    if guess is None:
        raise InputError(f"{file.path}: not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    text = head.decode(guess.encoding, "replace").removeprefix("\ufeff")
    splits = []
    for separator in _SEPARATORS:
        rows = list(_rows(text, separator)) or [[]]
        start = layout.header_position(rows, roles)
        splits.append((layout.header_score(rows[start], roles), separator, start, rows))
    _, separator, start, rows = max(splits, key=lambda split: split[0])
    header, *below = rows[start:]
    # Some writers end every row but the header with a separator.
    widths = [len(row) for row in below if len(row) >= len(header) and not "".join(row[len(header) :]).strip()]
    width = max(sorted(set(widths)), key=widths.count, default=len(header))
    while not widths and width and not header[width - 1].strip():
        width -= 1
    above = [[] if "".join(row[:1]).startswith(_FOR_EXCEL) else row for row in rows[:start]]
    shape = _Shape(guess.encoding, separator, (header + [""] * width)[:width], header_row=start + 1, above=above)
    if sample.isascii() and start == 0:
        _shapes[roles][first_line] = shape
    return shape


def _check_quotes(block: Block, separator: str) -> None:
    """Refuse a stray quote, which swallows the rows after it into one cell."""
    for title, cells in zip(block.header, block.cells, strict=True):
        if re.search(b"[\n\r]", cells.buffers()[-1] or b""):
            has_a_row = true(pc.greater_equal(pc.count_substring(cells, separator), len(block.header) - 1))
            if (swallowed := has_a_row & true(pc.match_substring_regex(cells, r"[\n\r]"))).any():
                row = block.rows[swallowed.argmax()]
                raise InputError(f"{block.origin}, row {row}, column {title}: a quote is not closed")


class _IrregularRows:
    """Arrow hands this each row that has too few or too many cells."""

    def __init__(self, file: File, shape: _Shape, is_sheet: bool) -> None:
        self.file = file
        self.is_sheet = is_sheet  # on which a caller may type lines and cells of her own
        self.shape = shape
        self.numbers: list[int] = []
        self.rows: dict[int, list[str]] = {}  # those under the header, by number
        self.fault: InputError | None = None

    def __call__(self, row: pyarrow.csv.InvalidRow) -> str:
        self.numbers.append(row.number)
        if row.number <= self.shape.header_row:
            return "skip"
        cells = self.rows[row.number] = next(_rows(row.text, self.shape.separator), [])
        if len(row.text) > csv.field_size_limit():
            self.fault = PastLimit(f"{self.file.path}, row {row.number}: {_TOO_LONG}")
        elif "".join(cells[len(self.shape.header) :]).strip() and not self.is_sheet:
            self.fault = self._wrong_width(row.number)
        return "error" if self.fault else "skip"

    def _wrong_width(self, number: int) -> InputError:
        return InputError(
            f"{self.file.path}, row {number}: {len(self.rows[number])} cells where {len(self.shape.header)} are "
            "expected; is the file cut short, or a quote missing?"
        )

    def number_others(self, done: int, count: int) -> np.ndarray:
        """Return where in the file the next `count` regular rows stand."""
        regular = np.arange(done + 1, done + count + 1)
        return regular + np.searchsorted(np.array(self.numbers) - np.arange(len(self.numbers)), regular, "right")

    def _ends_within_a_line(self) -> bool:
        with self.file.open() as stream:
            (last,) = deque(iter(partial(stream.read, _SAMPLE), b""), maxlen=1)
        return not last.rstrip(b"\0").endswith((b"\n", b"\r"))

    def padded(self, like: Block, last_row: int, writes_last_blanks: bool, roles: Roles) -> Block:
        """Return these rows at the header's width. Rows of data may be short only where that is the writer's habit."""
        width = len(like.header)
        columns = zip(*((cells + [""] * width)[:width] for cells in self.rows.values()), strict=True)
        block = replace(like, cells=[pa.array(cells, pa.binary()) for cells in columns], rows=np.array(list(self.rows)))
        below = block.rows - self.shape.header_row
        positions = roles.assign(block.whole_header)
        others = layout.non_data_rows(block.cells, block.header, below, positions, roles)
        data = np.delete(block.rows, [row for rows in others.values() for row in rows]).tolist()
        short = [number for number in data if len(self.rows[number]) < width]
        if not short or self.is_sheet:
            return block
        is_common = len(short) > FEW or len(short) >= _HABIT * (last_row - self.shape.header_row)
        *earlier, last = (len(self.rows[number]) for number in short)
        if short[-1] == last_row and last not in earlier and self._ends_within_a_line():
            raise self._wrong_width(last_row)
        if writes_last_blanks or not is_common:
            raise self._wrong_width(short[0])
        return block


def read(file: File, roles: Roles) -> Iterator[Block]:
    shape = _shape(file, roles)
    partition = file.partition(shape.header)
    block = Block(file.path, shape.header, [], np.empty(0), partition, shape.header_row, shape.separator == ",")
    positions = roles.assign(block.whole_header)
    irregular = _IrregularRows(file, shape, is_returned(positions))
    names = [str(position) for position in range(len(shape.header))]
    options = (
        pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK, column_names=names, encoding=shape.encoding),
        pyarrow.csv.ParseOptions(
            delimiter=shape.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=irregular
        ),
        # As bytes, since a column that is not read need not be valid text.
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
    )
    done = 0
    writes_last_blanks = False
    with file.open() as stream:
        try:
            for batch in pyarrow.csv.open_csv(stream, *options):
                rows = irregular.number_others(done, len(batch))
                done += len(batch)
                above = int((rows <= shape.header_row).sum())
                block = replace(block, cells=batch[above:].columns, rows=rows[above:])
                _check_quotes(block, shape.separator)
                second, last = (pc.binary_length(cells).to_numpy() for cells in (block.cells[:2][-1], block.cells[-1]))
                writes_last_blanks |= bool(second[last == 0].any())
                yield block
        except (pa.ArrowInvalid, UnicodeError) as error:  # Arrow's own message would quote the row
            place = f"{file.path}, after row {done}"
            if "straddl" in str(error):  # Arrow has no code for a row that is longer than a block
                raise PastLimit(f"{place}: {_TOO_LONG}") from None
            not_text = InputError(f"{place}: not all of it is {shape.encoding} text; save it as CSV UTF-8")
            raise irregular.fault or not_text from None
    if irregular.rows:
        yield irregular.padded(block, done + len(irregular.numbers), writes_last_blanks, roles)
    if irregular.is_sheet:
        past_the_end = {number: cells[len(shape.header) :] for number, cells in irregular.rows.items()}
        ids = {number: irregular.rows[number][positions["user_id"]] for number in past_the_end if past_the_end[number]}
        yield from loose_text(file.path, dict(enumerate(shape.above, start=1)) | past_the_end, ids)
