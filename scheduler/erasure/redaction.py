"""Takes erased mothers' rows, or everyone's contacts, out of one stored file.

The same bytes always give the same result, so every copy of a file still has one hash.
"""

import codecs
import csv
import html
import io
import re
import zipfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from scheduler.config.tables import HINTS, SHEET_OWN
from scheduler.records.arrays import Flags
from scheduler.records.ids import words_of
from scheduler.store import archive
from scheduler.store.formats import parquet_bytes

Grid = list[list[str] | None]  # a table's rows as text. None is a row that is taken out
Edit = Callable[[list[list[str]]], Grid]
IsErased = Callable[[pd.Series], Flags]  # flags the ids of erased mothers

_KEPT_COLUMNS = (*SHEET_OWN, *HINTS, "language", "call_slots")
_HEADER_ROWS = 20  # that are searched, since a caller may have typed above the header
_DELIMITERS = ",;\t|"
_POINT_ZERO = r"\.0+$"  # that a program may add to an id which it took for a number
_XML_TEXT = re.compile(rb">([^<>]+)<")
_DAMAGE = (pa.ArrowException, zipfile.BadZipFile, ParseError, csv.Error, KeyError, ValueError, OSError)


class Unreadable(Exception):
    """A file that is damaged, or in a format that Faircall cannot write."""


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Raise Unreadable in place of a library's error about a damaged file."""
    try:
        yield
    except _DAMAGE:
        raise Unreadable(name) from None


def _cells_with_ids(cells: pd.Series, is_erased: IsErased) -> Flags:
    ids = cells.str.strip().str.removeprefix("'")
    return is_erased(ids) | is_erased(ids.str.replace(_POINT_ZERO, "", regex=True))


def _lines_with_ids(lines: pd.Series, is_erased: IsErased) -> set[Hashable]:
    """Return the labels of the texts that have an erased mother's id among their words."""
    words = words_of(lines)
    return set(words.index[is_erased(words)])


def _header(rows: list[list[str]]) -> int | None:
    return next((k for k, row in enumerate(rows[:_HEADER_ROWS]) if "user_id" in map(str.strip, row)), None)


def without_rows(is_erased: IsErased) -> Edit:
    """Return an edit that takes out erased mothers. With no column user_id, any cell may be an id."""

    def edit(rows: list[list[str]]) -> Grid:
        top = _header(rows)
        column = slice(None)
        if top is not None:
            start = [cell.strip() for cell in rows[top]].index("user_id")
            column = slice(start, start + 1)
        cells = pd.Series([row[column] for row in rows]).explode().dropna().astype("str")
        erased_rows = set(cells.index[_cells_with_ids(cells, is_erased)])
        # A caller may have typed a line about her outside the table.
        lines = {k: " ".join(row) for k, row in enumerate(rows) if len(" ".join(row[column]).split()) != 1}
        erased_rows |= _lines_with_ids(pd.Series(lines, dtype="str"), is_erased)
        return [None if number in erased_rows else row for number, row in enumerate(rows)]

    return edit


def without_contacts(columns: Sequence[str]) -> Edit:
    """Return an edit that blanks the contact details, given the `columns` of the published list.

    Those are the columns that came from the roster, except the language and the call slot.
    """
    private = set(columns) - set(_KEPT_COLUMNS)

    def edit(rows: list[list[str]]) -> Grid:
        top = _header(rows)
        if top is None:
            return [*rows]
        blanked = {k for k, title in enumerate(rows[top]) if title.strip() in private}
        return [
            *rows[: top + 1],
            *(["" if k in blanked else cell for k, cell in enumerate(row)] for row in rows[top + 1 :]),
        ]

    return edit


def _edited_csv(data: bytes, edit: Edit) -> bytes:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if is_wide else "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    text = data.decode(encoding, "surrogateescape")  # other encodings' bytes come back as they were
    top = text.split("\n", _HEADER_ROWS)[:_HEADER_ROWS]
    header = next((line for line in top if "user_id" in line), "".join(top))
    delimiter = max(_DELIMITERS, key=header.count)
    rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
    edited = edit(rows)
    if edited == rows:
        return data
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows(row for row in edited if row is not None)
    return written.getvalue().encode(encoding, "surrogateescape")


def _edit_sheet(sheet: Any, edit: Edit) -> bool:
    """Apply the edit to one tab of a workbook, and return whether that changed anything."""
    cells = list(sheet.iter_rows())
    rows = [["" if cell.value is None else str(cell.value) for cell in row] for row in cells]
    edited = edit(rows)
    removed = 0
    for number, row in enumerate(edited):
        if row is None:
            removed += 1
            continue
        for cell, before, after in zip(cells[number], rows[number], row, strict=True):
            if before != after:
                cell.value = None
        if removed:  # one move for each row, since deleting a row would move all the rows below it
            sheet.move_range(f"{cells[number][0].coordinate}:{cells[number][-1].coordinate}", rows=-removed)
    if removed:
        sheet.delete_rows(len(rows) - removed + 1, removed)
    return edited != rows


def _edited_workbook(data: bytes, edit: Edit) -> bytes:
    import openpyxl  # slow to import, and seldom needed
    from openpyxl.writer.excel import ExcelWriter

    book = openpyxl.load_workbook(io.BytesIO(data))
    if not sum(_edit_sheet(sheet, edit) for sheet in book.worksheets):
        return data
    # Saving in the usual way would stamp the file with the time.
    book.properties.modified = book.properties.created
    buffer = io.BytesIO()
    ExcelWriter(book, zipfile.ZipFile(buffer, "w")).save()
    return archive.pack(archive.unpack(buffer.getvalue()) or {}, compress=True)


def may_mention(workbook: bytes, is_erased: IsErased) -> bool:
    """Return False if no text in the workbook is an erased mother's id. This is much faster than loading it."""
    parts = archive.unpack(workbook)
    if parts is None:
        return True
    texts = {text for name, part in parts.items() if name.endswith(".xml") for text in _XML_TEXT.findall(part)}
    cells = pd.Series([html.unescape(text.decode(errors="replace")) for text in texts], dtype="str")
    lines = cells[~cells.str.isalnum()]
    return bool(_cells_with_ids(cells, is_erased).any() or _lines_with_ids(lines, is_erased))


def table(name: str, data: bytes, edit: Edit) -> bytes:
    """Return a CSV file or a workbook after the edit. Raise Unreadable if it is damaged or of another kind."""
    with reading(name):
        if name.lower().endswith(".csv"):
            return _edited_csv(data, edit)
        if name.lower().endswith(".xlsx"):
            return _edited_workbook(data, edit)
    raise Unreadable(name)


def _with_households_renamed(rows: pa.Table, is_erased: IsErased) -> pa.Table:
    """Return a trial's rows with no household named after an erased mother."""
    households = rows["household"].to_pandas()
    first_left = rows["user_id"].to_pandas().groupby(households).transform("first")
    renamed = households.mask(is_erased(households), first_left)
    field = rows.schema.field("household")
    return rows.set_column(rows.schema.get_field_index("household"), field, pa.array(renamed, field.type))


def parquet(name: str, data: bytes, is_erased: IsErased) -> bytes:
    """Return a Parquet file without the rows of erased mothers."""
    with reading(name):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        ids = file.read(columns=["user_id", "household"])
        erased, *households = (is_erased(ids[column].to_pandas()) for column in ids.column_names)
        if not np.any([erased, *households]):
            return data
        rows = file.read().filter(~erased)
        return parquet_bytes(_with_households_renamed(rows, is_erased) if households else rows)
