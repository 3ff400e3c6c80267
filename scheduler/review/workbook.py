"""Writes review.xlsx for the supervisor. What a caller typed is always written as text, never as a formula."""

import io
from datetime import date, datetime, time

import pandas as pd
import xlsxwriter
from python_calamine import CalamineWorkbook

from scheduler.holds.ledger import Decision
from scheduler.review.queue import COLUMNS, Queue

MOST_ROWS = 100_000  # on a tab. The rest appear as these are decided
_SPARE_ROWS = 200  # empty rows below the table that also get the drop-down list of decisions
_WIDTHS = {"name": 20, "why": 34, "text": 50, "decision": 22, "source": 45, "item": 19}  # characters
_USUAL_WIDTH = 15
_WRAPPED = ("why", "text", "source")
_HINT = (
    "Choose from the list. Only no concern and passed to a clinician let her be phoned again. "
    "For a mother who rang in, add a row with her user_id or phone, and a decision."
)


def _add_tab(book: xlsxwriter.Workbook, name: str, rows: pd.DataFrame) -> None:
    rows = rows.head(MOST_ROWS)
    tab = book.add_worksheet(name)
    text = {"num_format": "@", "valign": "top"}
    formats = dict.fromkeys(COLUMNS, book.add_format(text))
    formats |= dict.fromkeys(_WRAPPED, book.add_format(text | {"text_wrap": True}))
    formats["decision"] = book.add_format(text | {"bg_color": "#FFF8DC", "border": 1, "border_color": "#CCCCCC"})
    formats["days_waiting"] = book.add_format({"valign": "top", "align": "center"})
    tab.write_row(0, 0, COLUMNS, book.add_format({"bold": True, "bottom": 1}))
    for column, header in enumerate(COLUMNS):
        tab.set_column(column, column, _WIDTHS.get(header, _USUAL_WIDTH), formats[header])
        write = tab.write_number if header == "days_waiting" else tab.write_string
        for row, cell in enumerate(rows[header].tolist(), start=1):
            if cell != "":
                write(row, column, cell, formats[header])
    choices = {"validate": "list", "source": list(map(str, Decision)), "input_message": _HINT}
    tab.data_validation(1, COLUMNS.index("decision"), len(rows) + _SPARE_ROWS, COLUMNS.index("decision"), choices)
    tab.freeze_panes(1, 2)
    tab.autofilter(0, 0, len(rows), len(COLUMNS) - 1)
    tab.repeat_rows(0)
    tab.set_landscape()
    tab.fit_to_pages(1, 0)


def to_xlsx(queue: Queue, week: date) -> bytes:
    """Return the bytes of review.xlsx, with a tab of rows to decide and a tab of mothers kept on hold."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.combine(week, time())})  # the same rows give the same bytes
        _add_tab(book, f"To decide {week}", queue.undecided)
        _add_tab(book, f"Kept on hold {week}", queue.decided)
    return buffer.getvalue()


def has_same_items(workbook: bytes | None, queue: Queue) -> bool:
    """Return whether a published review.xlsx has exactly this queue's items. Formats 1 and 2 have no such file."""
    stored = set()
    if workbook:
        book = CalamineWorkbook.from_filelike(io.BytesIO(workbook))
        tabs = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        stored = {row[COLUMNS.index("item")] for tab in tabs for row in tab.to_python()[1:]} - {""}
    return stored == {item for rows in (queue.undecided, queue.decided) for item in rows["item"].head(MOST_ROWS)}
