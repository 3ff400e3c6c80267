"""The chunk: a batch of rows of raw cells, in the same form whether it comes from a file or a database."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
import pyarrow as pa

from scheduler.records.arrays import Flags, Integers, Positions
from scheduler.sources.report import FEW, ReadReport, is_quotable

LOOSE_TEXT = "loose text"  # the column of a chunk that holds what was typed outside a returned sheet's table


def is_returned_sheet(columns: Container[str]) -> bool:
    """Return whether columns with these names are those of a call sheet or a review, which Faircall wrote."""
    return any(name in columns for name in ("list_week", "decision", LOOSE_TEXT))


def join_cells(cells: Iterable[str]) -> str:
    """Join the cells that are not blank into one text, with a vertical bar between them."""
    return " | ".join(filter(None, map(str.strip, cells)))


class Role(StrEnum):
    """The use of a column that is not one of Faircall's own. The value starts the column's name in a chunk."""

    RULE = "rule:"  # named in callable_when
    SHOWN = "shown:"  # sheet_columns, and all else that Faircall printed on a returned sheet
    NOTE = "note:"  # note_columns, a workbook's comments, and what a caller added to her sheet
    STATUS = "status:"  # status_columns
    MATCHED = "matched:"  # a roster column that the callers table has too
    ATTEMPT = "attempt:"  # the outcome of a further attempt
    ATTEMPT_DATE = "attempt date:"
    UNDECLARED = "undeclared:"  # no setting says what it means


@dataclass(frozen=True)
class Chunk:
    """A batch of rows of one table. The columns have roles, but the cells are not parsed yet."""

    origins: tuple[str, ...]  # the names of its files; only a call log's chunk has several
    files: Positions  # each row's position in `origins`
    rows: Integers  # each row's number, as a spreadsheet would show it
    columns: dict[str, pa.Array]  # by Faircall's names
    headers: dict[str, str]  # each column's header in the source
    report: ReadReport
    decimal_point: bool = True  # False where a comma may be the decimal mark
    path: str = ""  # the stored file that the first row comes from

    @property
    def origin(self) -> str:
        """Return the name of the chunk's first file, for use in messages."""
        return self.origins[0]

    def keep(self, rows: Flags) -> Self:
        """Return a chunk with only the flagged rows."""
        if rows.all():
            return self
        columns = {name: cells.filter(rows) for name, cells in self.columns.items()}
        return replace(self, files=self.files[rows], rows=self.rows[rows], columns=columns)

    def get(self, column: str) -> pa.Array:
        """Return a column's cells, which are blank if the source lacks it."""
        return self.columns[column] if column in self.columns else pa.nulls(len(self.rows), pa.string())

    def with_role(self, role: Role) -> list[str]:
        """Return the names of the columns that have this role."""
        return [name for name in self.columns if name.startswith(role)]

    def refuse(self, column: str, bad: Flags, cause: str, quote: bool = True) -> None:
        """Record a problem in the report at the first `bad` row, if there is one.

        `cause` ends the message, as in "is not a date". With `quote`, the message shows the cell if that is safe.
        """
        if not bad.any():
            return
        bad_values = self.get(column).filter(bad).unique()
        value = str(bad_values[0].as_py())
        # Many different values, or a long number, may be a misplaced column of names or phones.
        may_quote = quote and len(bad_values) <= FEW and is_quotable(value)
        first = np.argmax(bad)
        origin = self.origins[self.files[first]]
        more = f" (and {bad.sum() - 1:,} more)" if bad.sum() > 1 else ""
        place = f"{origin}, row {self.rows[first]}{more}, column {self.headers.get(column, column)}"
        self.report.refuse(f"{place}: {repr(value) if may_quote else 'the value'} {cause}", origin, column, cause)
