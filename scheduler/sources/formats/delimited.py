"""Reads CSV as text, whatever its encoding, separator and trimmings."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import IO

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.arrow import true
from scheduler.sources.chunk import MAX_FIELD, Chunk, Tally
from scheduler.sources.formats import layout

BLOCK = 8 << 20
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def _survey(origin: str, stream: IO[bytes], tally: Tally) -> tuple[bytes, bytes]:
    """The file's start and its first text beyond ASCII. Counts lines, so that a huge table is refused unparsed."""
    head, sample, lines = b"", b"", 0
    while block := stream.read(1 << 20):
        rest = stream.readline(BLOCK)
        block += rest
        if len(rest) == BLOCK and b"\r" not in rest:
            raise InputError(f"{origin}: a line is far past the limit of {MAX_FIELD:,} bytes in a field")
        block = block.removesuffix(b"\n") if len(block) % 2 else block  # keeps UTF-16 whole
        head, sample = head or block, sample or (b"" if block.isascii() else block)
        if tally.table == "calls":  # too large to read twice, and its columns hold no names
            break
        lines += block.count(b"\n")
        tally.check_size(origin, lines - layout.HEADER_WITHIN)
    return head, sample or head


def _rows(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text[: csv.field_size_limit()], newline=""), delimiter=separator)
    return list(islice(reader, layout.HEADER_WITHIN))


def _check_quotes(chunk: Chunk, header: str, cells: pa.Array, separator: str, width: int) -> None:
    """A stray quote swallows the rows after it into one cell."""
    data = cells.buffers()[2]
    if data is not None and re.search(b"[\n\r]", data):
        swallowed = true(pc.match_substring_regex(cells, r"[\n\r]")) & true(
            pc.greater_equal(pc.count_substring(cells, separator), width - 1)
        )
        if swallowed.any():
            raise InputError(
                f"{chunk.origin}, row {chunk.rows[swallowed.argmax()]}, column {header}: a quote is not closed"
            )


def read(origin: str, opener: Callable[[], IO[bytes]], settings: Settings, tally: Tally) -> Iterator[Chunk]:
    with opener() as stream:
        head, sample = _survey(origin, stream, tally)
    if not head.strip():
        raise InputError(f"{origin}: the file is empty; it needs at least a header")
    guess = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1).best()
    if guess is None:
        raise InputError(f"{origin}: not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    text = head.decode(guess.encoding, "replace").removeprefix("\ufeff")
    separator = max(",;\t|", key=lambda mark: layout.best_header(_rows(text, mark), settings, tally.table)[0])
    rows = _rows(text, separator)
    start = layout.best_header(rows, settings, tally.table)[1]
    header = rows[start] if rows else []
    positions = layout.match(origin, header, settings, tally)
    # Some writers end every row but the header with a separator, or the header alone.
    named = max(k for k, cell in enumerate(header) if cell.strip()) + 1
    widths = [len(row) for row in rows[start + 1 :] if len(row) >= named and not "".join(row[len(header) :]).strip()]
    width = max(sorted(set(widths)), key=widths.count, default=len(header))
    header = (header + [""] * width)[:width]

    odd: list[int] = []

    def irregular(row: pyarrow.csv.InvalidRow) -> str:
        cells = [cell for cell in (_rows(row.text, separator) or [[]])[0] if cell.strip()]
        odd.append(row.number)
        if row.number <= start + 1:
            return "skip"
        if not cells:
            tally.skipped["empty rows"] += 1
        elif cells == [cell for cell in header if cell.strip()]:
            tally.skipped["repeated headers"] += 1
        elif re.search(layout.TOTAL, cells[0]) or (len(cells) == 1 and re.fullmatch(r"#.*|\D.* .*|\W+", cells[0])):
            tally.skipped["totals and notes"] += 1
        else:
            cause = f"{row.actual_columns} cells where {width} are expected; is the file cut short, or a quote missing?"
            tally.refuse(f"{origin}, row {row.number}: {cause}", origin, "width")
            return "error"
        tally.rows += 1
        return "skip"

    names = [str(k) for k in range(width)]
    headers, done = {name: header[k] for name, k in positions.items()}, 0
    with opener() as stream:
        try:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=BLOCK, column_names=names, encoding=guess.encoding
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=irregular,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
            ):
                numbers = np.arange(done + 1, done + len(batch) + 1)
                numbers += np.searchsorted(np.array(odd, np.int64) - np.arange(len(odd)), numbers, "right")
                done, above = done + len(batch), int((numbers <= start + 1).sum())
                batch, numbers = batch[above:], numbers[above:]
                texts = {k: batch[k].cast(pa.string()) for k in positions.values()}
                chunk = Chunk(
                    origin, numbers, {n: texts[k] for n, k in positions.items()}, headers, tally, separator == ","
                )
                for title, cells in zip(header, batch.columns, strict=True):
                    layout.check_lengths(origin, numbers, title, cells)
                    _check_quotes(chunk, title, cells, separator, named)
                tally.rows += len(batch)
                yield layout.body(chunk, texts.get(0, batch[0]))
        except (pa.ArrowInvalid, UnicodeError) as error:  # Arrow's own message would quote the row
            if (origin, "width") in tally.problems:
                return
            long = f"a quote is not closed, or a field is past the limit of {MAX_FIELD:,} bytes"
            cause = long if "straddl" in str(error) else f"not all of it is {guess.encoding} text; save it as CSV UTF-8"
            raise InputError(f"{origin}, after row {done}: {cause}") from None
