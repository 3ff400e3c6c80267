"""Reads every sheet of an Excel or OpenDocument workbook that holds the table."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.labels import header_key
from scheduler.sources.chunk import OTHER, Chunk, Tally
from scheduler.sources.formats import columns, layout, unseen
from scheduler.sources.formats.headers import COMMENTS
from scheduler.sources.formats.stored import Stored
from scheduler.sources.formats.unseen import Unseen

_EXACT_BELOW = 1e15  # Excel keeps 15 digits
_LEFTMOST = 0
_ROSTER_COLUMNS = 3  # known ones, which make a sheet part of the roster even if it has no ids
_COMMENT_COLUMN = f"{OTHER}comments"


def _text(cell: object) -> str:
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT_BELOW
    return f"{cell:.0f}" if whole else str(cell)


def _rows(sheet: CalamineSheet, broken: list[tuple[int, int]]) -> list[list[Any]]:
    rows = sheet.to_python(skip_empty_area=False)
    for number, column in broken:
        for row in rows[number - 1 : number]:
            if column < len(row):
                row[column] = "#ERROR"
    merges = None
    with suppress(CalamineError):  # OpenDocument shows none
        merges = sheet.merged_cell_ranges
    for (top, column), (bottom, _) in merges or ():  # a merged cell speaks for all of its rows
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


class _Sheet:
    """A sheet's header and the rows under it."""

    def __init__(self, place: str, sheet: CalamineSheet, hidden: Unseen, settings: Settings, tally: Tally) -> None:
        rows = _rows(sheet, hidden.broken)
        top = [list(map(_text, row)) for row in islice(rows, layout.HEADER_WITHIN)] or [[]]
        best = layout.best_header(top, settings, tally.table)
        self.place = place
        self.tally = tally
        self.comments = hidden.comments
        self.known_columns = best.known_columns
        self.header = top[best.position]
        self.header_row = best.position + 1
        self.rows = rows[best.position + 1 :]
        self.numbers = np.arange(1, len(rows) + 1)[best.position + 1 :]

    def _texts(self, position: int) -> pa.Array:
        cells = pa.array([_text(row[position]) for row in self.rows], pa.string())
        layout.check_lengths(self.place, self.numbers, self.header[position], cells)
        return cells

    def is_part_of_roster(self, settings: Settings) -> bool:
        has_ids = bool(set(columns.spellings(settings, "beneficiaries")["user_id"]) & set(map(header_key, self.header)))
        is_alike = self.known_columns >= _ROSTER_COLUMNS or (has_ids and self.known_columns > 1)
        return self.tally.table == "beneficiaries" and is_alike and bool(self.rows)

    def chunk(self, positions: dict[str, int], added: dict[str, str]) -> Chunk:
        own = {name: position for name, position in positions.items() if position < len(self.header)}
        texts = {position: self._texts(position) for position in {_LEFTMOST, *own.values()}}
        self.tally.rows += len(self.rows)
        cells = {name: texts[position] for name, position in own.items()}
        titles = [*self.header, *added]
        headers = {name: titles[position] for name, position in positions.items()}
        if self.comments and self.tally.table != "calls":
            cells[_COMMENT_COLUMN] = pa.array(
                [self.comments.get(row, "") for row in self.numbers.tolist()], pa.string()
            )
            headers[_COMMENT_COLUMN] = COMMENTS
        chunk = Chunk(origin=self.place, rows=self.numbers, columns=cells, headers=headers, tally=self.tally)
        return layout.body(chunk, texts[_LEFTMOST], self.header_row, added)


@dataclass(frozen=True)
class _Misfit:
    """A sheet that lacks the table's columns."""

    known_columns: int
    error: InputError


def read(file: Stored, settings: Settings, tally: Tally) -> Iterator[Chunk]:
    origin = file.path
    with file.open() as stream:
        data = stream.read(unseen.MAX_BYTES)
    hidden = unseen.of(origin, data, tally)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    shows_merges = bool(hidden)  # OpenDocument does not
    misfits = []
    for name in book.sheet_names:
        place = f"{origin}, sheet {name}" if len(book.sheet_names) > 1 else origin
        cells = book.get_sheet_by_name(name, load_merged_cells=shows_merges)
        sheet = _Sheet(place, cells, hidden.get(name, Unseen(broken=[], comments={})), settings, tally)
        added = file.added_to(sheet.header)
        try:
            positions = columns.match(place, [*sheet.header, *added], settings, tally)
        except InputError as error:
            if sheet.is_part_of_roster(settings):
                raise
            misfits.append(_Misfit(known_columns=sheet.known_columns, error=error))
            positions = columns.remarks_only(sheet.header, settings) if tally.table == "interventions" else {}
        if positions:
            yield sheet.chunk(positions, added)
    if len(misfits) == len(book.sheet_names):
        raise max(misfits, key=lambda misfit: misfit.known_columns).error
    if misfits:
        tally.warnings.append(f"A workbook of {tally.table} has sheets that lack its columns, and add no rows to it.")
