"""Finds a table's header, and tells its rows from the titles, totals and blank lines around them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings, Table
from scheduler.records.arrow import true
from scheduler.records.bits import Array
from scheduler.records.labels import header_key
from scheduler.sources.chunk import MAX_COLUMNS, MAX_FIELD, OTHER, Chunk, PastLimit
from scheduler.sources.formats import guesses, trimmings
from scheduler.sources.formats.columns import spellings
from scheduler.sources.formats.small_files import own_rows

BYTE_ORDER_MARK = "\ufeff"
HEADER_WITHIN = 100  # rows
DATE_OF = {"beneficiaries": "registration_date", "calls": "startdatetime", "interventions": "intervention_date"}
DATE_OF |= {"must_call": "until", "callers": ""}
_LABEL_ROWS = 2  # under the header: Qualtrics writes the questions, and then their codes


@dataclass(frozen=True)
class Header:
    """The row that is likeliest to be the header."""

    position: int
    known_columns: int
    familiar_columns: int = 0  # counted only where none is known


def best_header(rows: Sequence[Sequence[str]], settings: Settings, table: Table) -> Header:
    known = {spelling for options in spellings(settings, table).values() for spelling in options}
    scores = [len(known & {header_key(cell) for cell in row[:MAX_COLUMNS]}) for row in rows] or [0]
    if rows and not max(scores):  # only so that the refusal shows the right row
        familiar = [sum(map(guesses.is_familiar, row[:MAX_COLUMNS])) for row in rows]
        return Header(position=familiar.index(max(familiar)), known_columns=0, familiar_columns=max(familiar))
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
    return true(pc.match_substring_regex(cells, trimmings.TOTAL))


def _own_columns(chunk: Chunk) -> list[pa.Array]:
    return [cells for name, cells in chunk.columns.items() if not name.startswith(OTHER)]


def _dates(chunk: Chunk) -> pa.Array:
    return chunk.get(DATE_OF[chunk.tally.table])


def _rows(chunk: Chunk, leftmost: pa.Array, chosen: Array) -> Iterator[tuple[int, str, str, list[str]]]:
    """The position, id and date of a few rows, and their other cells that are read."""
    if not chosen.any():
        return
    ids = chunk.columns["user_id"]
    dates = _dates(chunk)
    others = [cells for cells in _own_columns(chunk) if cells is not ids and cells is not dates]
    if not any(cells is leftmost for cells in _own_columns(chunk)):
        others.append(leftmost)
    columns = [map(_as_text, cells.filter(chosen).to_pylist()) for cells in (ids, dates, *others)]
    for position, user_id, day, *rest in zip(np.flatnonzero(chosen), *columns, strict=True):
        yield position, user_id, day, rest


def _as_text(cell: str | bytes | None) -> str:
    return (cell.decode(errors="replace") if isinstance(cell, bytes) else cell or "").strip()


def _totals(chunk: Chunk, leftmost: pa.Array, no_id: Array) -> Array:
    """A total's label stands in the id column, in the leftmost, or in any that is read if the row has no id."""
    ids = chunk.columns["user_id"]
    total = _says_total(ids)
    if leftmost is not ids:
        total |= _says_total(leftmost)
    if total.any():  # every row of a large log may begin with SUM, so the plain cases are cleared at once
        has_id = true(pc.match_substring_regex(ids, trimmings.CODE))
        has_date = true(pc.match_substring_regex(_dates(chunk), trimmings.WRITTEN_DATE))
        ordinary = has_id & has_date
        beside_ordinary = true(pc.is_in(leftmost, leftmost.filter(ordinary)))  # as a hospital's name is
        total &= ~(has_id & (has_date | beside_ordinary))
    if no_id.any():
        for cells in _own_columns(chunk):
            total[no_id] |= _says_total(cells.filter(no_id))
    for position, user_id, day, others in _rows(chunk, leftmost, total):
        total[position] = trimmings.is_total(user_id, day, others)
    return total


def _notes(chunk: Chunk, leftmost: pa.Array) -> Array:
    """Lines of one cell, padded to the width of the table."""
    dates = _dates(chunk)
    second = chunk.columns["user_id"] if leftmost is dates else dates
    lone = true(pc.equal(pc.binary_length(second), 0)) & true(pc.greater(pc.binary_length(leftmost), 0))
    if lone.any():
        for cells in chunk.columns.values():
            if cells is not leftmost:
                lone &= true(pc.equal(pc.binary_length(cells), 0))
        texts = map(_as_text, leftmost.filter(lone).to_pylist())
        lone[lone] = [trimmings.is_note(text) and not _may_report_loss(chunk, [text]) for text in texts]
    return lone


def _may_report_loss(chunk: Chunk, cells: list[str]) -> bool:
    return chunk.tally.table == "interventions" and any(map(trimmings.is_alarming, cells))


def _labels(chunk: Chunk, leftmost: pa.Array, header_row: int) -> Array:
    """Survey tools write each column's question under its name."""
    labels = own_rows(chunk.rows) <= header_row + _LABEL_ROWS
    for position, user_id, day, others in _rows(chunk, leftmost, labels):
        labels[position] = trimmings.is_labels(user_id, day, others) and not _may_report_loss(chunk, others)
    return labels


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


def _without_trimmings(chunk: Chunk, leftmost: pa.Array, header_row: int) -> Chunk:
    ids = chunk.columns["user_id"]
    no_id = true(pc.equal(pc.binary_length(ids), 0)) | true(pc.utf8_is_space(ids))
    header = _repeated_headers(chunk) | _labels(chunk, leftmost, header_row)
    total = (_totals(chunk, leftmost, no_id) | _notes(chunk, leftmost)) & ~header
    empty = _empty_rows(chunk, no_id) & ~total
    chunk.tally.skipped["empty rows"] += int(empty.sum())
    chunk.tally.skipped["totals and notes"] += int(total.sum())
    chunk.tally.skipped["repeated headers"] += int(header.sum())
    return chunk.keep(~(empty | total | header))


def body(chunk: Chunk, leftmost: pa.Array, header_row: int, added: dict[str, str]) -> Chunk:
    """A sheet's rows without empty ones, totals, notes and further headers. `added` are its partition's columns."""
    if chunk.tally.table == "must_call":  # a lone id is a whole row there, and must not pass for a note or a label
        no_id = true(pc.equal(pc.utf8_trim_whitespace(chunk.get("user_id")), ""))
        chunk = chunk.keep(~(_empty_rows(chunk, no_id) | _repeated_headers(chunk)))
    elif "user_id" in chunk.columns:
        chunk = _without_trimmings(chunk, leftmost, header_row)
    constants = {
        name: pa.repeat(added[title], len(chunk.rows)) for name, title in chunk.headers.items() if title in added
    }
    return replace(chunk, columns=chunk.columns | constants)
