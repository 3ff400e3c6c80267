"""What calamine does not show of a workbook: errors and comments. Either may stand for an opt-out."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from scheduler.errors import InputError
from scheduler.sources.chunk import PastLimit, Tally

MAX_BYTES = 600 << 20  # unzipped
MAX_CELLS = 30_000_000  # in the rectangle that a sheet's cells span
_DIMENSION_WITHIN = 4096  # bytes from the start of a sheet
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_HIDDEN_IN_ODS = re.compile(rb'value-type="error"|<office:annotation|number-rows-spanned="(?!1")')
_UNREADABLE = re.compile(
    rb'c r="([A-Z]+)(\d+)"(?:[^>]* t="e"|(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>)'
)


def _column(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**k for k, letter in enumerate(reversed(letters)))


@dataclass(frozen=True)
class Unseen:
    """Of one sheet. Rows are counted from 1, and columns from 0."""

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


def _of_xlsx(origin: str, archive: zipfile.ZipFile) -> dict[str, Unseen]:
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
        found[sheet.get("name", "")] = Unseen(broken=broken, comments=_comments(archive, part))
    return found


def _of_xls(origin: str, data: bytes) -> dict[str, Unseen]:
    import xlrd  # few programmes have such files

    try:
        book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), ignore_workbook_corruption=True)
    except Exception:  # it has no one error for a damaged file
        raise InputError(f"{origin}: damaged, cut short or locked with a password; save it as .xlsx") from None
    found = {}
    for sheet in book.sheets():
        kinds = [sheet.row_types(row) for row in range(sheet.nrows)]
        errors = np.argwhere(np.array(kinds, ndmin=2) == xlrd.XL_CELL_ERROR).tolist()
        comments: dict[int, str] = defaultdict(str)
        for (row, _), note in sheet.cell_note_map.items():
            comments[row + 1] += f"{note.text} "
        found[sheet.name] = Unseen(broken=[(row + 1, column) for row, column in errors], comments=comments)
    return found


def of(origin: str, data: bytes, tally: Tally) -> dict[str, Unseen]:
    """By sheet. An OpenDocument workbook has none, since it is refused if it hides anything. Checks sizes too."""
    if data.startswith(_XLS_SIGNATURE):
        return _of_xls(origin, data)
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
        raise PastLimit(f"{origin}: past the limit of {MAX_BYTES >> 20} MB unzipped; save it as CSV")
    if "content.xml" in archive.namelist():
        _check_open_document(origin, archive.read("content.xml"), tally)
        return {}
    return _of_xlsx(origin, archive)
