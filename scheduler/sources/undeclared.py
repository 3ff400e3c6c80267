"""Columns that have no role. One that could mark a mother stops the run, and the others are only mentioned."""

import logging

import numpy as np
import pyarrow as pa

from scheduler.config import Settings, Table
from scheduler.config.tables import TEAMS
from scheduler.errors import InputError
from scheduler.remedies import RUN_SETUP
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role, is_returned
from scheduler.sources.report import ReadReport, UndeclaredColumn, as_toml

logger = logging.getLogger(__name__)

_ROW_NUMBER = r"\d{1,8}"  # shorter than a phone number


def _numbers_the_rows(numbers: np.ndarray, files: np.ndarray) -> bool:
    """Return whether no number repeats within a file, and most follow one another."""
    order = np.lexsort((numbers, files))
    steps = np.diff(numbers[order])[np.diff(files[order]) == 0]
    return bool(steps.all() and 2 * (steps == 1).sum() >= len(steps))


def _seen(cells: pa.Array, files: np.ndarray) -> UndeclaredColumn:
    try:
        codes, texts = values.distinct(cells)
    except (InputError, pa.ArrowException):  # lists, records or bytes
        return UndeclaredColumn.unseen()
    used = np.bincount(codes, minlength=len(texts)) > 0
    texts = texts.mask(values.is_blank(texts) & ~values.is_failed_lookup(texts), "")
    is_numbering = bool(texts[used].str.fullmatch(_ROW_NUMBER).all())
    if is_numbering:
        is_numbering = _numbers_the_rows(texts.where(used, "0").astype(np.int64).to_numpy()[codes], files)
    return UndeclaredColumn(len(cells), set(texts[used].unique()[:2]), is_numbering)


def numbers_the_rows(chunk: Chunk, name: str) -> bool:
    return len(chunk.rows) > 1 and _seen(chunk.columns[name], chunk.files).numbers_the_rows


def watch(chunk: Chunk) -> None:
    """Record what the chunk shows of its columns that have no role."""
    chunk.report.data_rows += 0 if is_returned(chunk.columns) else len(chunk.rows)
    for name in chunk.with_role(Role.UNDECLARED):
        column = chunk.report.undeclared.setdefault(chunk.headers[name], UndeclaredColumn())
        if column.numbers_the_rows or len(column.values) < 2:
            column.add(_seen(chunk.columns[name], chunk.files))


def could_mark(report: ReadReport) -> list[str]:
    """Return the columns with no role that are not shown to be the same on every row, or to number the rows."""

    def differs_in(column: UndeclaredColumn) -> bool:
        # A file that lacks the column has blanks in it, and one row alone shows nothing.
        may_be_blank = column.rows < report.data_rows or column.rows == 1
        return len(column.values | ({""} if may_be_blank else set())) > 1

    return [
        title
        for title, column in report.undeclared.items()
        if differs_in(column) and not (column.numbers_the_rows and column.rows > 1)
    ]


def ignore_entry(table: Table, title: str) -> str:
    """Return what to write in ignore_columns, so that a roster column with the same header is not ignored too."""
    return title if table == "beneficiaries" else f"{table}.{title}"


def ask(report: ReadReport, settings: Settings) -> None:
    """Add a question about the columns that could mark a mother, with the lines that would settle each."""
    columns = could_mark(report)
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
