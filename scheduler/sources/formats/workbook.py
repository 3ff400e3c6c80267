"""Reads every sheet of an Excel or OpenDocument workbook that holds the table."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import OTHER, Chunk, PastLimit, Tally
from scheduler.sources.formats import columns, layout
from scheduler.sources.formats.headers import same
from scheduler.sources.formats.stored import Stored

MAX_BYTES = 600 << 20  # unzipped
MAX_CELLS = 30_000_000  # in the rectangle that a sheet's cells span
_EXACT_BELOW = 1e15  # Excel keeps 15 digits
_DIMENSION_WITHIN = 4096  # bytes from the start of a sheet
_LEFTMOST = 0
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ROSTER_COLUMNS = 3  # known ones, which make a sheet part of the roster even if it has no ids
_COMMENTS = f"{OTHER}comments"
_HIDDEN_IN_ODS = re.compile(rb'value-type="error"|<office:annotation|number-rows-spanned="(?!1")')
_UNREADABLE = re.compile(
    rb'c r="([A-Z]+)(\d+)"(?:[^>]* t="e"|(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>)'
)


def _text(cell: object) -> str:
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT_BELOW
    return f"{cell:.0f}" if whole else str(cell)


def _column(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**k for k, letter in enumerate(reversed(letters)))


@dataclass(frozen=True)
class _Unseen:
    """What calamine does not show of a sheet."""

    broken: list[tuple[int, int]]  # the row and column of errors, and of formulas never worked out
    comments: dict[int, str]  # by row


def _targets(archive: zipfile.ZipFile, part: str) -> dict[str | None, str]:
    """The parts that a part links to, by the link's id."""
    folder, name = posixpath.split(part)
    links = f"{folder}/_rels/{name}.rels"
    if links not in archive.namelist():
        return {}
    return {
        link.get("Id"): posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))[1:]
        for link in ElementTree.XML(archive.read(links))
    }


def _comments(archive: zipfile.ZipFile, sheet: str) -> dict[int, str]:
    found: dict[int, str] = defaultdict(str)
    for part in _targets(archive, sheet).values():
        if re.search(r"/comments?\d*\.xml$", part):
            for comment in ElementTree.XML(archive.read(part)).iterfind(".//{*}comment"):
                found[int(re.sub(r"\D", "", comment.get("ref", "0")))] += "".join(comment.itertext()) + " "
    return found


def _check_open_document(origin: str, content: bytes, tally: Tally) -> None:
    """calamine shows an error as a blank and hides comments and merges, and each may stand for an opt-out."""
    if tally.table != "calls" and _HIDDEN_IN_ODS.search(content):
        raise InputError(f"{origin}: has comments, errors or merged rows, which are read from .xlsx; save it as that")


def _unseen(origin: str, data: bytes, tally: Tally) -> dict[str, _Unseen]:
    """By sheet, for .xlsx alone. Checks sizes too."""
    if data.startswith(_XLS_SIGNATURE):
        return {}
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
        raise PastLimit(f"{origin}: past the limit of {MAX_BYTES >> 20} MB unzipped; save it as CSV")
    if "content.xml" in archive.namelist():
        _check_open_document(origin, archive.read("content.xml"), tally)
        return {}
    parts = _targets(archive, "xl/workbook.xml")
    found = {}
    for sheet in ElementTree.XML(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        part = parts[next(value for name, value in sheet.items() if name.endswith("}id"))]
        xml = archive.read(part)
        corner = re.search(rb'dimension ref="\w+:(?P<column>[A-Z]+)(?P<row>\d+)"', xml[:_DIMENSION_WITHIN])
        if corner and _column(corner["column"]) * int(corner["row"]) > MAX_CELLS:
            raise InputError(f"{origin}: a sheet spans more than the limit of {MAX_CELLS:,} cells; save it as CSV")
        cells = _UNREADABLE.findall(xml) if b' t="e"' in xml or b"</f>" in xml else []
        broken = [(int(row), _column(letters) - 1) for letters, row in cells]
        found[sheet.get("name", "")] = _Unseen(broken=broken, comments=_comments(archive, part))
    return found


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

    def __init__(self, place: str, sheet: CalamineSheet, unseen: _Unseen, settings: Settings, tally: Tally) -> None:
        rows = _rows(sheet, unseen.broken)
        top = [list(map(_text, row)) for row in islice(rows, layout.HEADER_WITHIN)] or [[]]
        best = layout.best_header(top, settings, tally.table)
        self.place = place
        self.tally = tally
        self.comments = unseen.comments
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
        has_ids = bool(set(columns.spellings(settings, "beneficiaries")["user_id"]) & set(map(same, self.header)))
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
            cells[_COMMENTS] = pa.array([self.comments.get(row, "") for row in self.numbers.tolist()], pa.string())
            headers[_COMMENTS] = "cell comments"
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
        data = stream.read(MAX_BYTES)
    unseen = _unseen(origin, data, tally)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    shows_merges = bool(unseen) or data.startswith(_XLS_SIGNATURE)  # OpenDocument does not
    misfits = []
    for name in book.sheet_names:
        place = f"{origin}, sheet {name}" if len(book.sheet_names) > 1 else origin
        cells = book.get_sheet_by_name(name, load_merged_cells=shows_merges)
        sheet = _Sheet(place, cells, unseen.get(name, _Unseen(broken=[], comments={})), settings, tally)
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
