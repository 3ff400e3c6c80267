"""Finds a table's header, and tells its rows from the titles, totals and blank lines around them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings, Table
from scheduler.records.arrow import true
from scheduler.records.bits import Array
from scheduler.sources.chunk import MAX_COLUMNS, MAX_FIELD, OTHER, Chunk, PastLimit
from scheduler.sources.formats.columns import spellings
from scheduler.sources.formats.headers import same

BYTE_ORDER_MARK = "\ufeff"
HEADER_WITHIN = 100  # rows
TOTAL = r"(?i)^\W*((grand|sub)[ -]?)?(totals?|sum|count)\b|^\W*[\d,.]+ (rows?|records?)\b"


@dataclass(frozen=True)
class Header:
    """The row that is likeliest to be the header."""

    position: int
    known_columns: int


def best_header(rows: Sequence[Sequence[str]], settings: Settings, table: Table) -> Header:
    known = {spelling for options in spellings(settings, table).values() for spelling in options}
    scores = [len(known & {same(cell) for cell in row[:MAX_COLUMNS]}) for row in rows] or [0]
    return Header(position=scores.index(max(scores)), known_columns=max(scores))


def check_lengths(origin: str, rows: Array, header: str, cells: pa.Array) -> None:
    is_encoded = pa.types.is_dictionary(cells.type)
    texts = cells.dictionary if is_encoded else cells
    if texts.type not in (pa.string(), pa.large_string(), pa.binary()):
        return
    long = pc.greater(pc.binary_length(texts), MAX_FIELD)
    if not pc.any(long).as_py():
        return
    long_rows = true(long.take(cells.indices) if is_encoded else long)
    if long_rows.any():
        raise PastLimit(
            f"{origin}, row {rows[long_rows.argmax()]}, column {header}: "
            f"past the limit of {MAX_FIELD:,} bytes in a field; is a quote not closed?"
        )


def _says_total(cells: pa.Array) -> Array:
    return true(pc.match_substring_regex(cells, TOTAL))


def _own_columns(chunk: Chunk) -> list[pa.Array]:
    return [cells for name, cells in chunk.columns.items() if not name.startswith(OTHER)]


def _totals(chunk: Chunk, leftmost: pa.Array, no_id: Array) -> Array:
    """A total's label stands in the id column, in the leftmost, or in any that is read if the row has no id."""
    ids = chunk.columns["user_id"]
    total = _says_total(ids)
    if leftmost is not ids:
        total |= _says_total(leftmost)
    if no_id.any():
        for cells in _own_columns(chunk):
            total[no_id] |= _says_total(cells.filter(no_id))
    return total


def _empty_rows(chunk: Chunk, no_id: Array) -> Array:
    empty = no_id.copy()
    if no_id.any():
        for cells in _own_columns(chunk):
            empty[no_id] &= true(pc.equal(pc.utf8_trim_whitespace(cells.filter(no_id)), ""))
    return empty


def _repeated_headers(chunk: Chunk) -> Array:
    """Files that were joined end to end may each have kept their byte-order mark."""
    title = chunk.headers["user_id"]
    return true(pc.is_in(chunk.columns["user_id"], pa.array([title, BYTE_ORDER_MARK + title])))


def body(chunk: Chunk, leftmost: pa.Array) -> Chunk:
    """A sheet's rows without empty ones, totals and repeated headers."""
    ids = chunk.columns["user_id"]
    no_id = true(pc.equal(pc.binary_length(ids), 0)) | true(pc.utf8_is_space(ids))
    total = _totals(chunk, leftmost, no_id)
    empty = _empty_rows(chunk, no_id) & ~total
    header = _repeated_headers(chunk)
    chunk.tally.skipped["empty rows"] += int(empty.sum())
    chunk.tally.skipped["totals and notes"] += int(total.sum())
    chunk.tally.skipped["repeated headers"] += int(header.sum())
    return chunk.keep(~(empty | total | header))
