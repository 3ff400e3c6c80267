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
from scheduler.records.arrays import Integers
from scheduler.records.arrow import as_flags
from scheduler.sources.chunk import is_returned_sheet
from scheduler.sources.files import layout
from scheduler.sources.files.block import Block, File, loose_text_blocks
from scheduler.sources.report import FEW, MAX_FIELD, PastLimit
from scheduler.sources.roles import Roles

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_SEPARATORS = ",;\t|"
_EXCEL_SEPARATOR_PREFIX = "sep="  # starts a line that names the separator
_BLOCK_BYTES = 8 << 20  # parsed at once, so this is also the longest possible line
_SAMPLE_BYTES = 1 << 20
_SHORT_ROW_SHARE = 0.2  # if this share of a small file's rows is short, its writer is taken to omit trailing blanks
_TOO_LONG = f"a quote is not closed, or a field is past the limit of {MAX_FIELD:,} bytes"


@dataclass(frozen=True)
class _CsvFormat:
    """How a CSV file was saved, and where its header is."""

    encoding: str
    separator: str
    header: list[str]  # cut or padded to the width of the rows
    header_row: int  # counted from 1
    above: list[list[str]]  # the rows before it


# The formats of a table's earlier files, by their first line. They are dropped when the table has been read.
_known_formats: WeakKeyDictionary[Roles, dict[bytes, _CsvFormat]] = WeakKeyDictionary()


def _samples(file: File, roles: Roles) -> tuple[bytes, bytes]:
    """Return the file's first block, and its first block that is not ASCII (or the first block again).

    Lines are counted on the way, so that a table with too many is refused before it is parsed.
    """
    head = non_ascii = b""
    lines = 0
    with file.open() as stream:
        while block := stream.read(_SAMPLE_BYTES) + stream.readline(_BLOCK_BYTES):
            block = block.removesuffix(b"\n") if len(block) % 2 else block  # keeps UTF-16 whole
            head = head or block
            non_ascii = non_ascii or (b"" if block.isascii() else block)
            if roles.table == "calls":  # too large to read twice, and it holds no names
                break
            lines += block.count(b"\n")
            roles.report.check_size(file.path, lines - layout.HEADER_WITHIN)
    return head, non_ascii or head


def _first_rows(text: str, separator: str) -> Iterator[list[str]]:
    """Parse as many rows from the start of `text` as may hold the header."""
    lines = io.StringIO(text[: csv.field_size_limit()], newline="")
    return islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), layout.HEADER_WITHIN)


def _detect_format(file: File, roles: Roles) -> _CsvFormat:
    """Detect the file's encoding, separator and header."""
    head, sample = _samples(file, roles)
    if not head.strip():
        raise InputError(f"{file.path}: the file is empty; it needs at least a header")
    first_line = head.partition(b"\n")[0]
    # Detection is slow, and a log may have thousands of small files.
    if sample.isascii() and first_line in _known_formats.setdefault(roles, {}):
        return _known_formats[roles][first_line]
    guess = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1).best()
    if guess is None:
        raise InputError(f"{file.path}: not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    text = head.decode(guess.encoding, "replace").removeprefix("\ufeff")
    splits = []
    for separator in _SEPARATORS:
        rows = list(_first_rows(text, separator)) or [[]]
        start = layout.header_position(rows, roles)
        splits.append((layout.header_score(rows[start], roles), separator, start, rows))
    _, separator, start, rows = max(splits, key=lambda split: split[0])
    header, *below = rows[start:]
    # Some writers end every row but the header with a separator.
    widths = [len(row) for row in below if len(row) >= len(header) and not "".join(row[len(header) :]).strip()]
    width = max(sorted(set(widths)), key=widths.count, default=len(header))
    while not widths and width and not header[width - 1].strip():
        width -= 1
    above = [[] if "".join(row[:1]).startswith(_EXCEL_SEPARATOR_PREFIX) else row for row in rows[:start]]
    csv_format = _CsvFormat(
        guess.encoding, separator, (header + [""] * width)[:width], header_row=start + 1, above=above
    )
    if sample.isascii() and start == 0:
        _known_formats[roles][first_line] = csv_format
    return csv_format


def _check_quotes(block: Block, separator: str) -> None:
    """Refuse a stray quote, which swallows the rows after it into one cell."""
    for title, cells in zip(block.header, block.cells, strict=True):
        if re.search(b"[\n\r]", cells.buffers()[-1] or b""):
            has_a_row = as_flags(pc.greater_equal(pc.count_substring(cells, separator), len(block.header) - 1))
            if (swallowed := has_a_row & as_flags(pc.match_substring_regex(cells, r"[\n\r]"))).any():
                row = block.rows[swallowed.argmax()]
                raise InputError(f"{block.origin}, row {row}, column {title}: a quote is not closed")


class _IrregularRows:
    """Arrow's handler for rows that have too few or too many cells. It collects them, or records a fault."""

    def __init__(self, file: File, csv_format: _CsvFormat, is_sheet: bool) -> None:
        self.file = file
        self.is_sheet = is_sheet  # a caller may add lines and cells of her own to a sheet
        self.csv_format = csv_format
        self.numbers: list[int] = []
        self.rows: dict[int, list[str]] = {}  # those under the header, by number
        self.fault: InputError | None = None

    def __call__(self, row: pyarrow.csv.InvalidRow) -> str:
        self.numbers.append(row.number)
        if row.number <= self.csv_format.header_row:
            return "skip"
        cells = self.rows[row.number] = next(_first_rows(row.text, self.csv_format.separator), [])
        if len(row.text) > csv.field_size_limit():
            self.fault = PastLimit(f"{self.file.path}, row {row.number}: {_TOO_LONG}")
        elif "".join(cells[len(self.csv_format.header) :]).strip() and not self.is_sheet:
            self.fault = self._wrong_width(row.number)
        return "error" if self.fault else "skip"

    def _wrong_width(self, number: int) -> InputError:
        return InputError(
            f"{self.file.path}, row {number}: {len(self.rows[number])} cells where {len(self.csv_format.header)} are "
            "expected; is the file cut short, or a quote missing?"
        )

    def regular_row_numbers(self, done: int, count: int) -> Integers:
        """Return the row numbers in the file of the next `count` regular rows, after the `done` that were read."""
        regular = np.arange(done + 1, done + count + 1)
        return regular + np.searchsorted(np.array(self.numbers) - np.arange(len(self.numbers)), regular, "right")

    def _ends_within_a_line(self) -> bool:
        with self.file.open() as stream:
            (last,) = deque(iter(partial(stream.read, _SAMPLE_BYTES), b""), maxlen=1)
        return not last.rstrip(b"\0").endswith((b"\n", b"\r"))

    def padded(self, template: Block, last_row: int, writes_last_blanks: bool, roles: Roles) -> Block:
        """Return the irregular rows as a block like `template`, padded or cut to the header's width.

        Raise InputError for a short row of data, unless the file is a returned sheet or its writer usually omits
        trailing blanks. `writes_last_blanks` says that some regular row ends with a blank cell.
        """
        width = len(template.header)
        columns = zip(*((cells + [""] * width)[:width] for cells in self.rows.values()), strict=True)
        block = replace(
            template, cells=[pa.array(cells, pa.binary()) for cells in columns], rows=np.array(list(self.rows))
        )
        below = block.rows - self.csv_format.header_row
        positions = roles.assign(block.whole_header)
        non_data = layout.non_data_rows(block.cells, block.header, below, positions, roles)
        data = np.delete(block.rows, [row for rows in non_data.values() for row in rows]).tolist()
        short = [number for number in data if len(self.rows[number]) < width]
        if not short or self.is_sheet:
            return block
        is_common = len(short) > FEW or len(short) >= _SHORT_ROW_SHARE * (last_row - self.csv_format.header_row)
        *earlier, last = (len(self.rows[number]) for number in short)
        if short[-1] == last_row and last not in earlier and self._ends_within_a_line():
            raise self._wrong_width(last_row)
        if writes_last_blanks or not is_common:
            raise self._wrong_width(short[0])
        return block


def read(file: File, roles: Roles) -> Iterator[Block]:
    """Yield the rows of a CSV file in blocks, with cells as bytes. Irregular rows come after the regular ones."""
    csv_format = _detect_format(file, roles)
    partition = file.partition(csv_format.header)
    block = Block(
        file.path,
        csv_format.header,
        [],
        np.empty(0, np.int64),
        partition,
        csv_format.header_row,
        csv_format.separator == ",",
    )
    positions = roles.assign(block.whole_header)
    irregular = _IrregularRows(file, csv_format, is_returned_sheet(positions))
    names = [str(position) for position in range(len(csv_format.header))]
    options = (
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=_BLOCK_BYTES, column_names=names, encoding=csv_format.encoding
        ),
        pyarrow.csv.ParseOptions(
            delimiter=csv_format.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=irregular,
        ),
        # As bytes, since a column that is not read need not be valid text.
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
    )
    done = 0
    writes_last_blanks = False
    with file.open() as stream:
        try:
            for batch in pyarrow.csv.open_csv(stream, *options):
                rows = irregular.regular_row_numbers(done, len(batch))
                done += len(batch)
                above = int((rows <= csv_format.header_row).sum())
                block = replace(block, cells=batch[above:].columns, rows=rows[above:])
                _check_quotes(block, csv_format.separator)
                second, last = (pc.binary_length(cells).to_numpy() for cells in (block.cells[:2][-1], block.cells[-1]))
                writes_last_blanks |= bool(second[last == 0].any())
                yield block
        except (pa.ArrowInvalid, UnicodeError) as error:  # Arrow's own message would quote the row
            place = f"{file.path}, after row {done}"
            if "straddl" in str(error):  # Arrow has no code for a row that is longer than a block
                raise PastLimit(f"{place}: {_TOO_LONG}") from None
            not_text = InputError(f"{place}: not all of it is {csv_format.encoding} text; save it as CSV UTF-8")
            raise irregular.fault or not_text from None
    if irregular.rows:
        yield irregular.padded(block, done + len(irregular.numbers), writes_last_blanks, roles)
    if irregular.is_sheet:
        past_the_end = {number: cells[len(csv_format.header) :] for number, cells in irregular.rows.items()}
        ids = {number: irregular.rows[number][positions["user_id"]] for number in past_the_end if past_the_end[number]}
        yield from loose_text_blocks(file.path, dict(enumerate(csv_format.above, start=1)) | past_the_end, ids)
