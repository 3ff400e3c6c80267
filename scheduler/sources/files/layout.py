"""Finds a table's header, and separates its data from the titles, totals and empty rows around it."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records.arrays import Flags, Integers, Positions
from scheduler.records.arrow import as_flags, series
from scheduler.records.labels import header_key
from scheduler.sources.cells import dates, values
from scheduler.sources.chunk import is_returned_sheet
from scheduler.sources.report import MAX_COLUMNS
from scheduler.sources.roles import Roles

HEADER_WITHIN = 100  # the header is looked for in this many rows
_LABEL_ROWS = 2  # under the header, where survey tools write the questions and then their codes
_DATE_OF = {"beneficiaries": "registration_date", "calls": "startdatetime", "interventions": "intervention_date"}
_has_a_letter = re.compile(r"[^\W\d_]").search
_FILLED = r"[^\s-]"
_CODE = r"^\s*'?[\w./-]*\d[\w./-]*\s*$"  # one word with a digit, as most ids are
_TOTAL = r"(?i)^\W*((grand|sub)[ -]?)?(totals?\b|(sum|count)\W*$)|^\W*[\d,.]+ (rows?|records?)\b"
_DATE = r"(?i)\d[-/. ]\d\d?[-/. ]\d|\d[-/ ]?[a-z]{3,9}[-/ ,]*\d|[a-z]{3} \d\d?,? \d{4}|\d{8}|^4\d{4}\b"


def header_score(row: Sequence[str], roles: Roles) -> tuple[int, int]:
    """Return how many of a row's cells name a column of the table, and how many different words it has."""
    words = {cell for cell in row[:MAX_COLUMNS] if _has_a_letter(cell)}
    return len(roles.known.intersection(map(header_key, words))), len(words)


def header_position(rows: Sequence[Sequence[str]], roles: Roles) -> int:
    """Return the position of the row that is most likely the header: the first with the best `header_score`."""
    return max(range(len(rows)), key=lambda position: header_score(rows[position], roles), default=0)


def _matches(cells: pa.Array, pattern: str) -> Flags:
    return as_flags(pc.match_substring_regex(cells, pattern))


def non_data_rows(
    cells: list[pa.Array], header: Sequence[str], below_header: Integers, positions: dict[str, int], roles: Roles
) -> dict[str, Positions]:
    """Return the positions of the rows that are not data, by their kind. A row with a date is always data.

    `cells` are the file's columns, and `positions` is the result of `Roles.assign`. `below_header` says how far each
    row is under the header.
    """
    in_file = {name: position for name, position in positions.items() if position < len(cells)}
    key_column = in_file.get("user_id", in_file.get("caller", in_file.get("phone", 0)))
    date_column = in_file.get(_DATE_OF.get(roles.table, ""))
    is_suspect = ~as_flags(pc.ascii_is_decimal(cells[key_column].view(pa.string())))
    is_suspect[is_suspect] = ~_matches(cells[key_column].filter(is_suspect), _CODE)
    most_have_codes = is_suspect.sum() < len(is_suspect) / 2
    if key_column:
        is_suspect |= _matches(cells[0], _TOTAL)
    if date_column is not None and is_suspect.any():
        is_suspect[is_suspect] = ~_matches(values.text(cells[date_column].filter(is_suspect)), _DATE)
    if not is_suspect.any():
        return {}

    rows = np.flatnonzero(is_suspect)
    suspect_cells = [column.take(rows).cast(pa.binary()) for column in cells]
    filled = np.array([_matches(column, _FILLED) for column in suspect_cells])
    first_filled = reduce(
        pc.coalesce, (pc.if_else(flags, column, None) for flags, column in zip(filled, suspect_cells, strict=True))
    )
    ids = values.text(suspect_cells[key_column])
    is_header = as_flags(pc.equal(ids, header[key_column].strip())) & filled[key_column]
    is_note = np.zeros(len(rows), bool)
    if date_column is not None and not is_returned_sheet(positions):  # in the other tables, one cell can be a whole row
        has_words = ~dates.is_blank(series(values.text(suspect_cells[date_column]))) & ~_matches(
            suspect_cells[date_column], r"^[\d\s.,]*$"
        )
        is_header |= most_have_codes & has_words & filled[key_column] & (below_header[rows] <= _LABEL_ROWS)
        # What a caller wrote on a line of its own is kept, since it may report a loss.
        may_be_note = roles.table != "interventions" or filled[0] | filled[key_column]
        is_note = _matches(first_filled, _TOTAL) | (may_be_note & (filled.sum(0) == 1) & ~_matches(ids, _CODE))
    return {
        "empty rows": rows[~filled.any(0)],
        "repeated headers": rows[is_header],
        "totals and notes": rows[is_note & ~is_header],
    }
