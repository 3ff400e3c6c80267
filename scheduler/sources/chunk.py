"""Some rows of raw cells, from any source."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
import pyarrow as pa

from scheduler.records.arrays import Array
from scheduler.sources.report import FEW, ReadReport, is_quotable

LOOSE = "loose text"  # the column of a chunk that holds what was typed outside a returned sheet's table


def is_returned(columns: Container[str]) -> bool:
    """Return whether columns with these names are those of a call sheet or a review, which Faircall wrote."""
    return any(name in columns for name in ("list_week", "decision", LOOSE))


def as_one_text(cells: Iterable[str]) -> str:
    return " | ".join(filter(None, map(str.strip, cells)))


class Role(StrEnum):
    """How a column's name in a chunk begins, if it is not one of Faircall's own names."""

    RULE = "rule:"  # callable_when
    SHOWN = "shown:"  # sheet_columns, and all else that Faircall printed on a returned sheet
    NOTE = "note:"  # note_columns, a workbook's comments, and what a caller added to her sheet
    STATUS = "status:"  # status_columns
    MATCHED = "matched:"  # the callers table has it too
    ATTEMPT = "attempt:"  # the outcome of a further attempt
    ATTEMPT_DATE = "attempt date:"
    UNDECLARED = "undeclared:"


@dataclass(frozen=True)
class Chunk:
    origins: tuple[str, ...]  # its files; only a call log's chunk has several
    files: Array  # each row's position in `origins`
    rows: Array  # each row's number, as a spreadsheet would show it
    columns: dict[str, pa.Array]  # by Faircall's names
    headers: dict[str, str]  # what the source calls them
    report: ReadReport
    decimal_point: bool = True  # False where a comma may be the decimal mark
    path: str = ""  # of the stored file that its first row is from

    @property
    def origin(self) -> str:
        return self.origins[0]

    def keep(self, rows: Array) -> Self:
        if rows.all():
            return self
        columns = {name: cells.filter(rows) for name, cells in self.columns.items()}
        return replace(self, files=self.files[rows], rows=self.rows[rows], columns=columns)

    def get(self, column: str) -> pa.Array:
        """Return a column's cells, which are blank if the source lacks it."""
        return self.columns[column] if column in self.columns else pa.nulls(len(self.rows), pa.string())

    def with_role(self, role: Role) -> list[str]:
        return [name for name in self.columns if name.startswith(role)]

    def refuse(self, column: str, bad: Array, cause: str, quote: bool = True) -> None:
        """Record a problem at the first `bad` row, if there is one."""
        if not bad.any():
            return
        found = self.get(column).filter(bad).unique()
        value = str(found[0].as_py())
        # Many different values, or a long number, may be a misplaced column of names or phones.
        safe = quote and len(found) <= FEW and is_quotable(value)
        first = np.argmax(bad)
        origin = self.origins[self.files[first]]
        more = f" (and {bad.sum() - 1:,} more)" if bad.sum() > 1 else ""
        place = f"{origin}, row {self.rows[first]}{more}, column {self.headers.get(column, column)}"
        self.report.refuse(f"{place}: {repr(value) if safe else 'the value'} {cause}", origin, column, cause)
