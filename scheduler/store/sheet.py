"""Writes a list as the CSV file and the workbook that staff get. No text from the roster can run as a formula."""

import io
import re
from collections.abc import Iterable
from datetime import date, datetime, time
from itertools import count
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import xlsxwriter
from numpy.typing import ArrayLike

from scheduler.config.tables import (
    ALREADY_DIALLED,
    BEFORE_YOU_DIAL,
    BEST_TIME,
    CALL_BACK,
    MUST_CALL,
    NEW_PHONE,
    ON_A_VISIT_SHEET,
)
from scheduler.records.arrays import RosterRows
from scheduler.records.channel import Channel
from scheduler.records.outcomes import AFTER_A_CALL, AFTER_A_VISIT
from scheduler.records.tables import Roster
from scheduler.store import archive

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_PHONE = r"\+[0-9 ()\-]+"  # starts as a formula does, but cannot run
_NOT_IN_A_FILE_NAME = r'[\\/:*?"<>|\[\]\x00-\x1f]'
_LONGEST_FILE_NAME = 60  # characters
_LEAST_WIDTHS = {"outcome": 18, "notes": 32}
_WIDEST = 40  # characters
_MARGIN = 4  # for the filter's button
_TO_FILL_IN = ("intervention_date", "outcome", "notes", "list_week")  # the last comes filled in
_AFTER_A_VISIT = (
    "intervention_date",
    "outcome",
    NEW_PHONE,
    "notes",
    "list_week",
    "kind",
)  # the last two come filled in
_DATE_HINTS = {
    Channel.CALL: "When you dialled, such as 2026-06-21 or 2026-06-21 17:30. If you did not, choose not dialled.",
    Channel.VISIT: "The day you went, such as 2026-06-21. If you did not, choose the outcome not visited.",
}


def call_list(roster: Roster, rows: RosterRows, callers: ArrayLike | None = None) -> pd.DataFrame:
    """Return a ranked list of the mothers in these rows, with their contacts and, if given, their callers' names."""
    ranked = pd.DataFrame({"rank": range(1, len(rows) + 1), "user_id": roster.ids.iloc[rows].array})
    if callers is not None:
        ranked["caller"] = pd.array(np.asarray(callers), dtype="str")
    return ranked.join(roster.contacts.iloc[rows].astype("str").reset_index(drop=True))


def with_dialled_marked(frame: pd.DataFrame, dialled: Iterable[str]) -> pd.DataFrame:
    """Return the list with a column that marks the ids in `dialled`, if any of them is on it.

    A new version has no outcomes filled in, so callers would otherwise phone these mothers again.
    """
    done = frame["user_id"].isin(dialled)
    return frame.assign(**{ALREADY_DIALLED: np.where(done, "yes", "")}) if done.any() else frame


def as_headed(name: str, channel: Channel) -> str:
    """Return the header that a column has on this kind of list."""
    return ON_A_VISIT_SHEET.get(name, name) if channel is Channel.VISIT else name


def by_time(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows as a caller works through them: must_call, then promises to call back, then by best time."""
    if BEST_TIME not in frame:
        return frame
    keys = frame.reindex(columns=[MUST_CALL, CALL_BACK, BEST_TIME], fill_value="")
    return frame.loc[keys.sort_values(list(keys.columns), ascending=[False, False, True], kind="stable").index]


def by_caller(frame: pd.DataFrame, week: date, channel: Channel = Channel.CALL) -> dict[str, pd.DataFrame]:
    """Return each caller's rows by the file name of the sheet. The names are distinct, and valid on every system."""
    sheets: dict[str, pd.DataFrame] = {}
    for caller, rows in frame[frame["caller"] != ""].groupby("caller") if "caller" in frame else ():
        name = re.sub(_NOT_IN_A_FILE_NAME, "_", str(caller))[:_LONGEST_FILE_NAME]
        stem = f"{week} {name}" if channel is Channel.CALL else f"{week} visits {name}"
        names = (f"{stem}.xlsx" if k == 1 else f"{stem} ({k}).xlsx" for k in count(1))
        sheets[next(name for name in names if name.casefold() not in map(str.casefold, sheets))] = rows
    return sheets


def _guarded(cells: pd.Series) -> pd.Series:
    distinct = pd.Series(cells.unique(), dtype="str")
    risky = distinct[distinct.str.match(_FORMULA) & ~distinct.str.fullmatch(_PHONE)]
    return cells.mask(cells.isin(risky), "'" + cells) if len(risky) else cells


def to_csv(frame: pd.DataFrame) -> bytes:
    """Return a table as a CSV file. A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    texts = {str(name): _guarded(frame[name]) for name in frame.select_dtypes(exclude="number")}
    return frame.assign(**texts).to_csv(index=False, lineterminator="\r\n").encode()


def from_csv(data: bytes) -> pd.DataFrame:
    """Return the table in a file that `to_csv` wrote, without the added apostrophes."""
    frame = pd.read_csv(io.BytesIO(data), dtype=str, keep_default_na=False)
    if b"'" in data:  # this is rare, and the replacement is slow
        frame = frame.replace(r"^'([\s=+\-@])", r"\1", regex=True)
    return frame.astype({"rank": int}) if "rank" in frame else frame


def lists_the_same(typed_in: bytes, published: bytes) -> bool:
    """Return whether a workbook that someone saved still has exactly the published one's mothers and contacts."""

    def rows(workbook: bytes) -> pd.DataFrame:
        return pd.read_excel(io.BytesIO(workbook), dtype=str, engine="openpyxl", keep_default_na=False)

    expected = rows(published).drop(columns=list(_AFTER_A_VISIT), errors="ignore")
    try:
        found = rows(typed_in)[expected.columns]
    except (BadZipFile, ParseError, KeyError, ValueError, OSError):
        return False
    return set(found[found["user_id"] != ""].itertuples(index=False)) == set(expected.itertuples(index=False))


def is_as_written(workbook: bytes) -> bool:
    """Return whether a workbook is still as Faircall wrote it.

    Faircall records midnight as the time of the last change. A spreadsheet program records the real time.
    """
    return b"T00:00:00Z</dcterms:modified>" in (archive.unpack(workbook) or {}).get("docProps/core.xml", b"")


def _width(header: str, cells: Iterable[str]) -> int:
    longest = max(map(len, [header, *cells]))
    return max(_LEAST_WIDTHS.get(header, 0), min(_WIDEST, longest + _MARGIN))


def _add_progress(book: xlsxwriter.Workbook, progress: pd.DataFrame) -> None:
    sheet = book.add_worksheet("Last week")
    sheet.write_row(0, 0, list(progress.columns), book.add_format({"bold": True, "bottom": 1}))
    for column, (name, cells) in enumerate(progress.items()):
        sheet.set_column(column, column, _width(str(name), cells.astype("str")))
        for row, cell in enumerate(cells.tolist(), 1):
            (sheet.write_string if isinstance(cell, str) else sheet.write_number)(row, column, cell)


def to_xlsx(
    frame: pd.DataFrame, week: date, channel: Channel = Channel.CALL, progress: pd.DataFrame | None = None
) -> bytes:
    """Return the list as a workbook, with empty columns for staff to fill in.

    `progress`, if given, goes on a second tab. It tells the supervisor how far each caller got last week.
    """
    is_visit = channel is Channel.VISIT
    headers = list(dict.fromkeys([*frame.columns, *(_AFTER_A_VISIT if is_visit else _TO_FILL_IN)]))
    filled_in = {"list_week": str(week)} | ({"kind": str(channel)} if is_visit else {})
    texts = {name: cells.tolist() for name, cells in frame.drop(columns="rank").assign(**filled_in).items()}
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.combine(week, time())})  # the same list gives the same bytes
        sheet = book.add_worksheet("Visits" if is_visit else "Calls")
        text = book.add_format({"num_format": "@"})
        formats = {"rank": None, "intervention_date": book.add_format({"num_format": "yyyy-mm-dd"})}
        formats[BEFORE_YOU_DIAL] = book.add_format({"num_format": "@", "text_wrap": True, "bold": True})
        rules = {
            "intervention_date": {
                "validate": "date",
                "criteria": ">=",
                "value": week,
                "input_message": _DATE_HINTS[channel],
            },
            "outcome": {
                "validate": "list",
                "source": AFTER_A_VISIT if is_visit else AFTER_A_CALL,
                "error_type": "warning",
            },
        }
        sheet.write_row(
            0, 0, [as_headed(name, channel) for name in headers], book.add_format({"bold": True, "bottom": 1})
        )
        sheet.write_column(1, 0, frame["rank"].tolist())
        for column, name in enumerate(headers):
            sheet.set_column(column, column, _width(name, texts.get(name, [])), formats.get(name, text))
            if name in rules:
                sheet.data_validation(1, column, max(1, len(frame)), column, rules[name])
            for row, cell in enumerate(texts.get(name, []), 1):
                if cell:
                    sheet.write_string(row, column, cell, formats.get(name, text))
        sheet.freeze_panes(1, 2)
        sheet.autofilter(0, 0, len(frame), len(headers) - 1)
        sheet.hide_gridlines(0)  # 0 shows the lines, on the screen and in print
        sheet.repeat_rows(0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        if progress is not None:
            _add_progress(book, progress)
    return buffer.getvalue()
