"""The call list as callers get it. Whatever the roster held stays text."""

import io
from datetime import date, datetime, time

import pandas as pd
import xlsxwriter

from scheduler.records.bits import Array
from scheduler.records.outcomes import Outcome
from scheduler.records.tables import Roster


def call_list(roster: Roster, rows: Array, contacts: bool = True) -> pd.DataFrame:
    frame = roster.contacts.iloc[rows].reset_index(drop=True) if contacts else pd.DataFrame()
    frame.insert(0, "user_id", roster.ids.iloc[rows].reset_index(drop=True))
    frame.insert(0, "rank", range(1, len(rows) + 1))
    return frame


def to_csv(frame: pd.DataFrame) -> bytes:
    """A cell that a spreadsheet would run gets an apostrophe. A phone number cannot run, and stays as it is."""

    def guarded(cells: pd.Series) -> pd.Series:
        risky = cells.str.match(r"\s*[=+\-@]|[\t\r]") & ~cells.str.fullmatch(r"\+[0-9 ()\-]+")
        return cells.mask(risky, "'" + cells)

    texts = {name: guarded(frame[name]) for name in frame.columns if name != "rank"}
    return frame.assign(**texts).to_csv(index=False, lineterminator="\r\n").encode()


def from_csv(data: bytes) -> pd.DataFrame:
    """Reads back what to_csv wrote."""
    frame = pd.read_csv(io.BytesIO(data), dtype=str, keep_default_na=False)
    frame = frame.replace(r"^'([\s=+\-@])", r"\1", regex=True)
    return frame.astype({"rank": int}) if "rank" in frame else frame


def to_xlsx(frame: pd.DataFrame, week: date) -> bytes:
    buffer, last = io.BytesIO(), max(1, len(frame))
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.combine(week, time())})  # the same list gives the same bytes
        sheet = book.add_worksheet("Calls")
        text, day = (book.add_format({"num_format": code}) for code in ("@", "yyyy-mm-dd"))
        headers = [*frame.columns, "intervention_date", "outcome", "notes", "list_week"]
        sheet.write_row(0, 0, headers, book.add_format({"bold": True, "bottom": 1}))
        sheet.write_column(1, 0, frame["rank"].tolist())
        when = len(frame.columns)
        texts = {k: frame.iloc[:, k].tolist() for k in range(1, when)} | {when + 3: [str(week)] * len(frame)}
        for column, cells in texts.items():
            for row, cell in enumerate(cells, 1):
                sheet.write_string(row, column, cell, text)
        sheet.set_column(1, when - 1, 18, text)
        sheet.set_column(when, when, 18, day)
        sheet.set_column(when + 1, when + 1, 14)
        sheet.set_column(when + 2, when + 2, 32, text)
        sheet.set_column(when + 3, when + 3, 14)
        hint = "The day you dialled, such as 2026-06-21. If you did not, choose the outcome not dialled."
        sheet.data_validation(
            1, when, last, when, {"validate": "date", "criteria": ">=", "value": week, "input_message": hint}
        )
        sheet.data_validation(
            1,
            when + 1,
            last,
            when + 1,
            {"validate": "list", "source": [outcome.value for outcome in Outcome], "error_type": "warning"},
        )
        sheet.freeze_panes(1, 2)
        sheet.repeat_rows(0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
    return buffer.getvalue()
