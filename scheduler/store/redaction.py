"""Takes a mother's rows, or everyone's contacts, out of one stored file. The same bytes always give the same result."""

import codecs
import csv
import io
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from scheduler.config.tables import SHEET_OWN
from scheduler.records.ids import Subject
from scheduler.store import archive
from scheduler.store.formats import parquet_bytes

Grid = list[list[str] | None]  # a table's rows as text. None is a row that is taken out
Edit = Callable[[list[list[str]]], Grid]

_KEPT_COLUMNS = (*SHEET_OWN, "language", "call_slots")
_HEADER_ROWS = 20  # that are searched, since a caller may have typed above the header
_DELIMITERS = ",;\t|"
_POINT_ZERO = r"\.0+$"  # that a program may add to an id which it took for a number
_DAMAGE = (pa.ArrowException, zipfile.BadZipFile, ParseError, csv.Error, KeyError, ValueError, OSError)


class Unreadable(Exception):
    """A file that is damaged, or in a format that Faircall cannot write."""


def _header(rows: list[list[str]]) -> int | None:
    return next((k for k, row in enumerate(rows[:_HEADER_ROWS]) if "user_id" in map(str.strip, row)), None)


def without_her(subject: Subject) -> Edit:
    """With no column user_id, as on a tab that staff added, any cell may be her id."""

    def edit(rows: list[list[str]]) -> Grid:
        top = _header(rows)
        column = slice(None)
        if top is not None:
            start = [cell.strip() for cell in rows[top]].index("user_id")
            column = slice(start, start + 1)
        cells = pd.Series([row[column] for row in rows]).explode().dropna().astype("str")
        ids = cells.str.strip().str.removeprefix("'")
        hers = set(cells.index[subject.is_hers(ids) | subject.is_hers(ids.str.replace(_POINT_ZERO, "", regex=True))])
        return [None if number in hers else row for number, row in enumerate(rows)]

    return edit


def without_contacts(columns: Sequence[str]) -> Edit:
    """Blanks those of the published list's `columns` that came from the roster, but for her language and slot."""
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
    cells = list(sheet.iter_rows())
    rows = [["" if cell.value is None else str(cell.value) for cell in row] for row in cells]
    edited = edit(rows)
    for number, row in reversed(list(enumerate(edited))):
        if row is None:
            sheet.delete_rows(number + 1)
            continue
        for cell, before, after in zip(cells[number], rows[number], row, strict=True):
            if before != after:
                cell.value = None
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


def may_mention(workbook: bytes, subject: Subject) -> bool:
    """Far quicker than opening it. Only a plain id is sure to be stored as it is spelt."""
    parts = archive.unpack(workbook)
    is_plain = subject.user_id.isascii() and subject.user_id.isalnum()
    return (
        parts is None or not is_plain or any(subject.bare.lower().encode() in part.lower() for part in parts.values())
    )


def table(name: str, data: bytes, edit: Edit) -> bytes:
    """Raises Unreadable unless it is a sound CSV file or workbook."""
    with suppress(*_DAMAGE):
        if name.lower().endswith(".csv"):
            return _edited_csv(data, edit)
        if name.lower().endswith(".xlsx"):
            return _edited_workbook(data, edit)
    raise Unreadable(name)


def _with_households_renamed(rows: pa.Table, subject: Subject) -> pa.Table:
    """A trial names a household after one of its mothers."""
    households = rows["household"].to_pandas()
    hers = subject.is_hers(households)
    if not hers.any():
        return rows
    households[hers] = rows["user_id"][int(np.argmax(hers))].as_py()
    field = rows.schema.field("household")
    return rows.set_column(rows.schema.get_field_index("household"), field, pa.array(households, field.type))


def parquet(name: str, data: bytes, subject: Subject) -> bytes:
    """Without her rows."""
    with suppress(*_DAMAGE):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        ids = file.read(columns=["user_id", "household"])
        hers, *others = (subject.is_hers(ids[column].to_pandas()) for column in ids.column_names)
        if not np.any([hers, *others]):
            return data
        rows = file.read().filter(~hers)
        return parquet_bytes(_with_households_renamed(rows, subject) if others else rows)
    raise Unreadable(name)
