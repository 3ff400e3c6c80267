"""The call list as callers get it. Whatever the roster held stays text."""

import io
from datetime import date, datetime, time

import pandas as pd
import xlsxwriter

from scheduler.records.bits import Array
from scheduler.records.outcomes import Outcome
from scheduler.records.tables import Roster

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_PHONE = r"\+[0-9 ()\-]+"  # starts as a formula does, but cannot run
_WIDTHS = {"rank": 8, "outcome": 14, "notes": 32, "list_week": 14}
_USUAL_WIDTH = 18
_DATE_HINT = "The day you dialled, such as 2026-06-21. If you did not, choose the outcome not dialled."


def call_list(roster: Roster, rows: Array) -> pd.DataFrame:
    """These mothers, in this order, with their contacts."""
    ranked = pd.DataFrame({"rank": range(1, len(rows) + 1), "user_id": roster.ids.iloc[rows].array})
    return ranked.join(roster.contacts.iloc[rows].reset_index(drop=True))


def _guarded(cells: pd.Series) -> pd.Series:
    risky = cells.str.match(_FORMULA) & ~cells.str.fullmatch(_PHONE)
    return cells.mask(risky, "'" + cells)


def to_csv(frame: pd.DataFrame) -> bytes:
    """A cell that a spreadsheet would run gets an apostrophe."""
    texts = {str(name): _guarded(frame[name]) for name in frame.select_dtypes(exclude="number")}
    return frame.assign(**texts).to_csv(index=False, lineterminator="\r\n").encode()


def from_csv(data: bytes) -> pd.DataFrame:
    """Reads back what to_csv wrote."""
    frame = pd.read_csv(io.BytesIO(data), dtype=str, keep_default_na=False)
    frame = frame.replace(r"^'([\s=+\-@])", r"\1", regex=True)
    return frame.astype({"rank": int}) if "rank" in frame else frame


def to_xlsx(frame: pd.DataFrame, week: date) -> bytes:
    """The list, with columns for callers to fill in."""
    headers = [*frame.columns, "intervention_date", "outcome", "notes", "list_week"]
    texts = frame.drop(columns="rank").assign(list_week=str(week))
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.combine(week, time())})  # the same list gives the same bytes
        sheet = book.add_worksheet("Calls")
        text = book.add_format({"num_format": "@"})
        formats = {"rank": None, "intervention_date": book.add_format({"num_format": "yyyy-mm-dd"})}
        rules = {
            "intervention_date": {"validate": "date", "criteria": ">=", "value": week, "input_message": _DATE_HINT},
            "outcome": {"validate": "list", "source": [outcome.value for outcome in Outcome], "error_type": "warning"},
        }
        sheet.write_row(0, 0, headers, book.add_format({"bold": True, "bottom": 1}))
        sheet.write_column(1, 0, frame["rank"].tolist())
        for column, name in enumerate(headers):
            sheet.set_column(column, column, _WIDTHS.get(name, _USUAL_WIDTH), formats.get(name, text))
            if name in rules:
                sheet.data_validation(1, column, max(1, len(frame)), column, rules[name])
            for row, cell in enumerate(texts.get(name, []), 1):
                sheet.write_string(row, column, cell, text)
        sheet.freeze_panes(1, 2)
        sheet.repeat_rows(0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
    return buffer.getvalue()
