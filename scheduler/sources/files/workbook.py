"""Reads the tabs of an Excel or OpenDocument workbook.

calamine reads the cells. It shows neither comments nor formulas that have no saved result. Either may record an
opt-out, so another parser reads those, in the few workbooks that have any.
"""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, CellError

from scheduler.config.tables import PROGRESS_COLUMNS
from scheduler.errors import InputError
from scheduler.sources.chunk import is_returned_sheet
from scheduler.sources.files import layout
from scheduler.sources.files.block import Block, File, loose_text_blocks
from scheduler.sources.files.finding import file_and_tab, is_ignored
from scheduler.sources.report import PastLimit, UnreadTab
from scheduler.sources.roles import COMMENTS, HeaderFault, Roles

MAX_BYTES = 600 << 20  # unzipped
MAX_CELLS = 30_000_000  # in the rectangle that a tab's filled cells span
_EXACT_BELOW = 1e15  # Excel keeps 15 digits
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MIME_TYPE_WITHIN = 100  # bytes of an OpenDocument file
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MERGED_ROWS = re.compile(rb'number-rows-spanned="(?!1")')
_FORMULA_WITHOUT_VALUE = (b"</f><v></v>", b"</f><v/>", b"</f><v />", b"</f></c>")
_ERROR = "#ERROR"


@dataclass
class _Extras:
    """The comments and formulas of a tab, which calamine does not show. Rows and columns are counted from 0."""

    comments: dict[int, str] = field(default_factory=lambda: defaultdict(str))  # by row
    formulas: list[tuple[int, int]] = field(default_factory=list)  # row and column of those that may have no result


def _xls_extras(origin: str, data: bytes) -> dict[str, _Extras]:
    import xlrd  # few programmes have such files

    try:
        book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), ignore_workbook_corruption=True)
    except Exception:  # xlrd raises many kinds of error for a damaged file
        raise InputError(f"{origin}: damaged, cut short or locked with a password; save it as .xlsx") from None
    extras: dict[str, _Extras] = defaultdict(_Extras)
    for tab in book.sheets():
        for (row, _), note in tab.cell_note_map.items():
            extras[tab.name].comments[row] += f"{note.text} "
    return extras


def _xlsx_extras(origin: str, data: bytes, archive: zipfile.ZipFile) -> dict[str, _Extras]:
    """Return the comments and formulas of an .xlsx file, and raise PastLimit if a tab spans too many cells."""
    import openpyxl  # slow to import

    extras: dict[str, _Extras] = defaultdict(_Extras)
    tabs = [archive.read(name) for name in archive.namelist() if "worksheets/" in name]
    lacks_values = any(mark in xml for xml in tabs for mark in _FORMULA_WITHOUT_VALUE)
    has_comments = any("comment" in name.lower() for name in archive.namelist())
    for tab in openpyxl.load_workbook(io.BytesIO(data), read_only=not has_comments).worksheets:
        is_vast = (tab.max_row or 0) * (tab.max_column or 0) > MAX_CELLS
        if has_comments:
            cells = list(tab._cells.values())  # iter_rows would make every cell of a vast, empty rectangle
        elif lacks_values or is_vast:
            tab.reset_dimensions()
            cells = [cell for row in tab.iter_rows() for cell in row]
        else:
            continue
        filled = np.array([(cell.row, cell.column) for cell in cells if cell.value is not None] or [(0, 0)])
        if filled.max(axis=0).prod() > MAX_CELLS:
            raise PastLimit(f"{origin}: a tab is past the limit of {MAX_CELLS:,} cells; save it as CSV")
        for cell in cells:
            if has_comments and cell.comment:
                extras[tab.title].comments[cell.row - 1] += f"{cell.comment.text} "
            if lacks_values and cell.data_type == "f":
                extras[tab.title].formulas.append((cell.row - 1, cell.column - 1))
    return extras


def _ods_extras(origin: str, content: bytes) -> dict[str, _Extras]:
    extras: dict[str, _Extras] = defaultdict(_Extras)
    if _MERGED_ROWS.search(content):
        raise InputError(f"{origin}: has cells that are merged across rows; unmerge them, or save it as .xlsx")
    tabs = ElementTree.fromstring(content).iter(f"{_TABLE}table") if b":annotation" in content else ()
    for tab in tabs:
        number = 0
        for row in tab.iter(f"{_TABLE}table-row"):
            for line in row.iterfind(".//{*}annotation/{*}p"):
                extras[tab.get(f"{_TABLE}name", "")].comments[number] += f"{''.join(line.itertext())} "
            number += int(row.get(f"{_TABLE}number-rows-repeated", 1))
    return extras


def _extras(origin: str, data: bytes, roles: Roles) -> dict[str, _Extras]:
    """Return the comments and formulas of each tab, by the tab's name."""
    if data.startswith(_XLS_SIGNATURE):
        return _xls_extras(origin, data)
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
        raise PastLimit(f"{origin}: past the limit of {MAX_BYTES >> 20} MB unzipped; save it as CSV")
    if "content.xml" not in archive.namelist():
        return _xlsx_extras(origin, data, archive)
    return defaultdict(_Extras) if roles.table == "calls" else _ods_extras(origin, archive.read("content.xml"))


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT_BELOW:
        return f"{cell:.0f}"
    return _ERROR if type(cell) is CellError else str(cell)


def _rows(tab: CalamineSheet, extras: _Extras, may_be_merged: bool) -> list[list[Any]]:
    """Return a tab's rows, with merged cells filled down and with an error for each formula that has no result."""
    rows: list[list[Any]] = tab.to_python(skip_empty_area=False, preserve_errors=True)
    width = len(rows[0]) if rows else 0
    rows += [[""] * width for _ in range(len(rows), max(extras.comments, default=-1) + 1) if width]
    for number, column in extras.formulas:
        for row in rows[number : number + 1]:
            row[column : column + 1] = [_ERROR if cell == "" else cell for cell in row[column : column + 1]]
    merged_ranges = tab.merged_cell_ranges if may_be_merged else ()
    for (top, column), (bottom, _) in merged_ranges:  # a merged cell's value applies to all of its rows
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _block(place: str, rows: list[list[Any]], comments: dict[int, str], file: File, roles: Roles) -> Block:
    """Find the header among a tab's rows, and return the rows below it. Comments become one more column."""
    top = [list(map(_text, row)) for row in rows[: layout.HEADER_WITHIN]]
    start = layout.header_position(top, roles) + 1
    header = top[start - 1]
    cells = [pa.array([_text(row[column]) for row in rows[start:]], pa.string()) for column in range(len(header))]
    if comments:
        header = [*header, COMMENTS]
        cells.append(pa.array([comments.get(row, "") for row in range(start, len(rows))], pa.string()))
    return Block(place, header, cells, np.arange(start, len(rows)) + 1, file.partition(header), header_row=start)


def _lines_if_one_column(block: Block) -> list[str] | None:
    """Return the header and cells of the block's only filled column, or None unless there is exactly one."""
    columns = ([title, *cells.to_pylist()] for title, cells in zip(block.header, block.cells, strict=True))
    filled = [lines for lines in columns if "".join(lines).strip()]
    return filled[0] if len(filled) == 1 else None


def _without_progress(texts: dict[int, list[str]]) -> dict[int, list[str]]:
    """Return a tab's rows without the progress table that Faircall prints for the supervisor.

    Text that was typed beside or into that table is kept.
    """
    width = len(PROGRESS_COLUMNS)
    if not any(tuple(cells[:width]) == PROGRESS_COLUMNS for cells in texts.values()):
        return texts

    def is_printed(cells: list[str]) -> bool:
        return tuple(cells) == PROGRESS_COLUMNS or all(map(str.isdigit, cells[PROGRESS_COLUMNS.index("rows") :]))

    return {number: cells[width:] if is_printed(cells[:width]) else cells for number, cells in texts.items()}


def _outside_the_table(
    block: Block, rows: list[list[Any]], comments: dict[int, str], roles: Roles, is_table: bool
) -> Iterator[Block]:
    """Yield the text above a returned sheet's header or, if `is_table` is false, all the text on the tab."""
    if roles.table != "interventions":
        return
    header_row = block.header_row or 0
    texts = {k + 1: list(map(_text, row)) for k, row in enumerate(rows[:header_row] if is_table else rows)}
    if not is_table:
        texts = _without_progress(texts)
    ids = {}
    if (column := roles.own_column_positions(block.header).get("user_id")) is not None:
        texts[header_row] = []
        ids = {number: cells.pop(column) for number, cells in texts.items() if number > header_row}
        # An id alone on a tab with a name such as "Died" is a report too, so the tab's name becomes its text.
        texts |= {k: [block.origin] for k, user_id in ids.items() if user_id and not "".join(texts[k]).strip()}
    for row, comment in comments.items():
        if not is_table or row < header_row:
            texts.setdefault(row + 1, []).append(comment)
    yield from loose_text_blocks(block.origin, texts, ids)


def read(file: File, roles: Roles) -> Iterator[Block]:
    """Yield a block for each tab that has the table's columns, and record the other tabs in the report.

    For a returned sheet, the text outside its tables is yielded too.
    """
    with file.open() as stream:
        data = stream.read(MAX_BYTES)
    extras = _extras(file.path, data, roles)
    is_ods = b"opendocument" in data[:_MIME_TYPE_WITHIN]
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    other_tabs: dict[str, tuple[Block, HeaderFault]] = {}
    loose: list[Block] = []
    assigned: list[dict[str, int]] = []
    own_file, own_tab = file_and_tab(roles.table, roles.settings)
    own_tab = own_tab if fnmatch(file.path.casefold(), own_file.casefold()) else ""
    for name in book.sheet_names:
        tab = f"{file.path}/{name}"
        if is_ignored(tab, roles.settings):
            continue
        if own_tab.casefold() not in ("", name.casefold()):
            roles.report.tabs_unread[tab] = UnreadTab("no setting names it", lines=None)
            continue
        rows = _rows(book.get_sheet_by_name(name, load_merged_cells=not is_ods), extras[name], not is_ods)
        if not rows:
            continue
        place = f"{file.path}, sheet {name}" if len(book.sheet_names) > 1 else file.path
        comments = extras[name].comments
        block = _block(place, rows, comments, file, roles)
        try:
            assigned.append(roles.assign(block.whole_header))
        except HeaderFault as fault:
            other_tabs[tab] = block, fault
            loose += _outside_the_table(block, rows, comments, roles, is_table=False)
        else:
            loose += _outside_the_table(block, rows, comments, roles, is_table=True)
            roles.report.tabs_read.add(tab)
            yield block
    if not assigned:
        if not other_tabs:
            raise InputError(f"{file.path}: the file or its tab is empty or absent; it needs a header")
        _, closest_fault = max(other_tabs.values(), key=lambda other: layout.header_score(other[0].header, roles))
        raise closest_fault
    if any(map(is_returned_sheet, assigned)):
        yield from loose
        return
    for tab, (block, misfit) in other_tabs.items():
        roles.report.tabs_unread[tab] = UnreadTab(str(misfit).partition(";")[0], _lines_if_one_column(block))
