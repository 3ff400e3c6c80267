"""Reads every sheet of an Excel workbook that holds the table."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import OTHER, Chunk, PastLimit, Tally
from scheduler.sources.formats import columns, layout

MAX_BYTES = 600 << 20  # unzipped
MAX_CELLS = 30_000_000  # in the rectangle that a sheet's cells span
_EXACT_BELOW = 1e15  # Excel keeps 15 digits
_DIMENSION_WITHIN = 4096  # bytes from the start of a sheet
_LEFTMOST = 0
_COMMENTS = f"{OTHER}comments"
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


def _unseen(origin: str, data: bytes) -> dict[str, _Unseen]:
    """By sheet. Checks sizes too."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
        raise PastLimit(f"{origin}: past the limit of {MAX_BYTES >> 20} MB unzipped; save it as CSV")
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
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():  # a merged cell speaks for all of its rows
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
        self.rows = rows[best.position + 1 :]
        self.numbers = np.arange(1, len(rows) + 1)[best.position + 1 :]

    def _texts(self, position: int) -> pa.Array:
        cells = pa.array([_text(row[position]) for row in self.rows], pa.string())
        layout.check_lengths(self.place, self.numbers, self.header[position], cells)
        return cells

    def chunk(self, positions: dict[str, int]) -> Chunk:
        texts = {position: self._texts(position) for position in {_LEFTMOST, *positions.values()}}
        self.tally.rows += len(self.rows)
        cells = {name: texts[position] for name, position in positions.items()}
        headers = {name: self.header[position] for name, position in positions.items()}
        if self.comments and self.tally.table != "calls":
            cells[_COMMENTS] = pa.array([self.comments.get(row, "") for row in self.numbers.tolist()], pa.string())
            headers[_COMMENTS] = "cell comments"
        chunk = Chunk(origin=self.place, rows=self.numbers, columns=cells, headers=headers, tally=self.tally)
        return layout.body(chunk, texts[_LEFTMOST])


@dataclass(frozen=True)
class _Misfit:
    """A sheet that lacks the table's columns."""

    known_columns: int
    error: InputError


def read(origin: str, opener: Callable[[], IO[bytes]], settings: Settings, tally: Tally) -> Iterator[Chunk]:
    with opener() as stream:
        data = stream.read(MAX_BYTES)
    unseen = _unseen(origin, data)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    misfits = []
    for name in book.sheet_names:
        place = f"{origin}, sheet {name}" if len(book.sheet_names) > 1 else origin
        sheet = _Sheet(place, book.get_sheet_by_name(name, load_merged_cells=True), unseen[name], settings, tally)
        try:
            positions = columns.match(place, sheet.header, settings, tally)
        except InputError as error:
            misfits.append(_Misfit(known_columns=sheet.known_columns, error=error))
            positions = columns.remarks_only(sheet.header, settings) if tally.table == "interventions" else {}
        if positions:
            yield sheet.chunk(positions)
    if len(misfits) == len(book.sheet_names):
        raise max(misfits, key=lambda misfit: misfit.known_columns).error
    if misfits:
        tally.warnings.append(f"A workbook of {tally.table} has sheets that lack its columns, and add no rows to it.")
