"""Works out a text file's encoding, separator and header from its start."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO

import charset_normalizer

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import MAX_FIELD, PastLimit, Tally
from scheduler.sources.formats import columns, layout
from scheduler.sources.formats.stored import Stored

BLOCK = 8 << 20  # bytes that are parsed at once, and so the longest line
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
SEPARATORS = ",;\t|"
_SURVEY_BLOCK = 1 << 20


@dataclass(frozen=True)
class Shape:
    encoding: str
    separator: str
    header_row: int  # counted from 1
    header: list[str]  # cut or padded to the width of the rows
    named_width: int  # up to the last column that has a title
    positions: dict[str, int]  # of the columns that are read; a partition's come after the file's own
    added: list[str]  # the partition's titles


def first_rows(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text[: csv.field_size_limit()], newline=""), delimiter=separator)
    return list(islice(reader, layout.HEADER_WITHIN))


def _whole_lines(origin: str, stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(_SURVEY_BLOCK):
        rest = stream.readline(BLOCK)
        if len(rest) == BLOCK and b"\r" not in rest:
            raise PastLimit(f"{origin}: a line is far past the limit of {MAX_FIELD:,} bytes in a field")
        block += rest
        yield block.removesuffix(b"\n") if len(block) % 2 else block  # keeps UTF-16 whole


def _survey(origin: str, stream: IO[bytes], tally: Tally) -> tuple[bytes, bytes]:
    """The file's start and its first text beyond ASCII. Counts lines, so that a huge table is refused unparsed."""
    head = sample = b""
    lines = 0
    for block in _whole_lines(origin, stream):
        head = head or block
        if not sample and not block.isascii():
            sample = block
        if tally.table == "calls":  # too large to read twice, and its columns hold no names
            break
        lines += block.count(b"\n")
        tally.check_size(origin, lines - layout.HEADER_WITHIN)
    return head, sample or head


def _encoding(origin: str, sample: bytes) -> str:
    guess = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1).best()
    if guess is None:
        raise InputError(f"{origin}: not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    return guess.encoding


def _usual_width(rows: list[list[str]], header: list[str], named_width: int) -> int:
    """Some writers end every row but the header with a separator, or the header alone."""
    widths = [len(row) for row in rows if len(row) >= named_width and not "".join(row[len(header) :]).strip()]
    return max(sorted(set(widths)), key=widths.count, default=len(header))


def sniff(file: Stored, settings: Settings, tally: Tally) -> Shape:
    origin = file.path
    with file.open() as stream:
        head, sample = _survey(origin, stream, tally)
    if not head.strip():
        raise InputError(f"{origin}: the file is empty; it needs at least a header")
    encoding = _encoding(origin, sample)
    text = head.decode(encoding, "replace").removeprefix(layout.BYTE_ORDER_MARK)
    candidates = {mark: layout.best_header(first_rows(text, mark), settings, tally.table) for mark in SEPARATORS}
    separator = max(candidates, key=lambda mark: (candidates[mark].known_columns, candidates[mark].familiar_columns))
    start = candidates[separator].position
    header, *below = first_rows(text, separator)[start:] or [[]]
    named_width = max((number for number, cell in enumerate(header, start=1) if cell.strip()), default=0)
    width = _usual_width(below, header, named_width)
    header = (header + [""] * width)[:width]
    added = list(file.added_to(header))
    return Shape(
        encoding=encoding,
        separator=separator,
        header_row=start + 1,
        header=header,
        named_width=named_width,
        positions=columns.match(origin, header + added, settings, tally),
        added=added,
    )
