"""Checks the columns that have no role.

A column whose values differ between rows could mark a mother who must not be phoned, so it stops the run. The other
columns are only logged.
"""

import logging

import numpy as np
import pyarrow as pa

from scheduler.config import Settings, Table
from scheduler.config.tables import TEAMS
from scheduler.errors import InputError
from scheduler.records.arrays import Array, Positions
from scheduler.remedies import RUN_SETUP
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role, is_returned_sheet
from scheduler.sources.report import ReadReport, UndeclaredColumn, as_toml

logger = logging.getLogger(__name__)

_ROW_NUMBER = r"\d{1,8}"  # shorter than a phone number


def _are_row_numbers(numbers: Array, files: Positions) -> bool:
    """Return whether no number repeats within a file, and most follow one another."""
    order = np.lexsort((numbers, files))
    steps = np.diff(numbers[order])[np.diff(files[order]) == 0]
    return bool(steps.all() and 2 * (steps == 1).sum() >= len(steps))


def _summarise(cells: pa.Array, files: Positions) -> UndeclaredColumn:
    """Summarise the cells of a column. `files` says which file each cell is from."""
    try:
        codes, texts = values.distinct(cells)
    except (InputError, pa.ArrowException):  # lists, records or bytes
        return UndeclaredColumn.unreadable()
    used = np.bincount(codes, minlength=len(texts)) > 0
    texts = texts.mask(values.is_blank(texts) & ~values.is_failed_lookup(texts), "")
    is_numbering = bool(texts[used].str.fullmatch(_ROW_NUMBER).all())
    if is_numbering:
        is_numbering = _are_row_numbers(texts.where(used, "0").astype(np.int64).to_numpy()[codes], files)
    return UndeclaredColumn(len(cells), set(texts[used].unique()[:2]), is_numbering)


def holds_row_numbers(chunk: Chunk, name: str) -> bool:
    """Return whether the chunk's column `name` holds only row numbers, such as 1, 2, 3."""
    return len(chunk.rows) > 1 and _summarise(chunk.columns[name], chunk.files).holds_row_numbers


def record_columns(chunk: Chunk) -> None:
    """Add the chunk's rows to the report's summary of each column that has no role."""
    chunk.report.data_rows += 0 if is_returned_sheet(chunk.columns) else len(chunk.rows)
    for name in chunk.with_role(Role.UNDECLARED):
        column = chunk.report.undeclared.setdefault(chunk.headers[name], UndeclaredColumn())
        if column.holds_row_numbers or len(column.values) < 2:
            column.add(_summarise(chunk.columns[name], chunk.files))


def varying_columns(report: ReadReport) -> list[str]:
    """Return the headers of the columns with no role that could mark a mother who must not be phoned.

    These are all such columns, except those that are known to be constant or to hold only row numbers.
    """

    def differs_in(column: UndeclaredColumn) -> bool:
        # A file that lacks the column has blanks in it, and one row alone shows nothing.
        may_be_blank = column.rows < report.data_rows or column.rows == 1
        return len(column.values | ({""} if may_be_blank else set())) > 1

    return [
        title
        for title, column in report.undeclared.items()
        if differs_in(column) and not (column.holds_row_numbers and column.rows > 1)
    ]


def ignore_entry(table: Table, title: str) -> str:
    """Return what to write in ignore_columns, so that a roster column with the same header is not ignored too."""
    return title if table == "beneficiaries" else f"{table}.{title}"


def ask_about_columns(report: ReadReport, settings: Settings) -> None:
    """Add a question to the report about the columns that could mark a mother, with settings that would answer it."""
    columns = varying_columns(report)
    if harmless := [title for title in report.undeclared if title not in columns]:
        logger.info(
            "In %s, these columns are constant or number the rows, and are not read: %s",
            report.table,
            ", ".join(harmless),
        )
    if not columns:
        return
    first = as_toml(columns[0])
    choices = {
        "beneficiaries": [
            'columns.beneficiaries.phone = "…"  # if one is her phone; the same for name, exit_date and do_not_call',
            f'callable_when.{first} = ["…"]  # if some values mean that she must not be phoned; list the others',
            f"note_columns = {as_toml([*settings.note_columns, columns[0]])}  # if it is free text about her",
        ],
        "calls": [
            'columns.calls.duration = "…"  # if one is the seconds of talk',
            f"status_columns = {as_toml([*settings.status_columns, columns[0]])}  # if it says who answered",
        ],
        "interventions": [f"columns.interventions.notes = {first}  # if it is what callers wrote"],
        "must_call": [f"columns.must_call.until = {first}  # if it is the last day of the request"],
    }.get(report.table, [])
    ignored = [*settings.ignore_columns, *(ignore_entry(report.table, title) for title in columns)]
    choices.append(f"ignore_columns = {as_toml(ignored)}  # keep only those that say nothing about who may be phoned")
    about = "; the roster has no such columns to match" if report.table in TEAMS else ""
    report.questions.append(
        f"{report.origin}: no setting says what these columns mean{about}: {', '.join(columns)}. "
        f"Map each under columns.{report.table}, or give it a line like one of these. {RUN_SETUP}.\n  "
        + "\n  ".join(choices)
    )
