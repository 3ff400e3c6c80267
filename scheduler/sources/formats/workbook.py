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
from scheduler.sources.chunk import OTHER, Chunk, Tally
from scheduler.sources.formats import layout

MAX_BYTES = 600 << 20  # unzipped
MAX_CELLS = 30_000_000  # in the rectangle that a sheet's cells span
_COMMENTS = f"{OTHER}comments"
_UNREADABLE = re.compile(
    rb'c r="([A-Z]+)(\d+)"(?:[^>]* t="e"|(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>)'
)


def _text(cell: object) -> str:
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15  # Excel keeps 15 digits
    return f"{cell:.0f}" if whole else str(cell)


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters)))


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
        raise InputError(f"{origin}: past the limit of {MAX_BYTES >> 20} MB unzipped; save it as CSV")
    parts = _targets(archive, "xl/workbook.xml")
    found = {}
    for sheet in ElementTree.XML(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        part = parts[next(value for name, value in sheet.items() if name.endswith("}id"))]
        xml = archive.read(part)
        corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', xml[:4096])
        if corner and _column(corner[1]) * int(corner[2]) > MAX_CELLS:
            raise InputError(f"{origin}: a sheet spans more than the limit of {MAX_CELLS:,} cells; save it as CSV")
        cells = _UNREADABLE.findall(xml) if b' t="e"' in xml or b"</f>" in xml else []
        broken = [(int(row), _column(letters) - 1) for letters, row in cells]
        found[sheet.get("name", "")] = _Unseen(broken, _comments(archive, part))
    return found


def _rows(sheet: CalamineSheet, broken: list[tuple[int, int]]) -> list[list[Any]]:
    rows = sheet.to_python(skip_empty_area=False)
    for number, column in broken:
        for row in rows[number - 1 : number]:
            row[column : column + 1] = ["#ERROR"] * (column < len(row))
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():  # a merged cell speaks for all of its rows
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def read(origin: str, opener: Callable[[], IO[bytes]], settings: Settings, tally: Tally) -> Iterator[Chunk]:
    with opener() as stream:
        data = stream.read(MAX_BYTES)
    unseen = _unseen(origin, data)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    refusals: list[tuple[int, InputError]] = []
    for name in book.sheet_names:
        place = f"{origin}, sheet {name}" if len(book.sheet_names) > 1 else origin
        rows = _rows(book.get_sheet_by_name(name, load_merged_cells=True), unseen[name].broken)
        top = [list(map(_text, row)) for row in islice(rows, layout.HEADER_WITHIN)] or [[]]
        known, start = layout.best_header(top, settings, tally.table)
        try:
            positions = layout.match(place, top[start], settings, tally)
        except InputError as error:
            refusals.append((known, error))
            positions = layout.remarks_only(top[start], settings) if tally.table == "interventions" else {}
            if not positions:
                continue
        rows, numbers = rows[start + 1 :], np.arange(start + 2, len(rows) + 1)
        texts = {k: pa.array([_text(row[k]) for row in rows], pa.string()) for k in {0, *positions.values()}}
        for k, cells in texts.items():
            layout.check_lengths(place, numbers, top[start][k], cells)
        tally.rows += len(rows)
        columns, headers = ({n: source[k] for n, k in positions.items()} for source in (texts, top[start]))
        if unseen[name].comments and tally.table != "calls":
            columns[_COMMENTS] = pa.array(
                [unseen[name].comments.get(number, "") for number in numbers.tolist()], pa.string()
            )
            headers[_COMMENTS] = "cell comments"
        yield layout.body(Chunk(place, numbers, columns, headers, tally), texts[0])
    if len(refusals) == len(book.sheet_names):
        raise max(refusals, key=lambda refusal: refusal[0])[1]
    if refusals:
        tally.warnings.append(f"A workbook of {tally.table} has sheets that lack its columns, and add no rows to it.")
