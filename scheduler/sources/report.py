"""The report on how a table was read and which faults it has, and the limits on a table's size."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from scheduler.config import Table
from scheduler.errors import InputError
from scheduler.holds.causes import Hold
from scheduler.holds.decisions import Answer

MAX_ROWS = {"calls": 5_000_000_000, "callers": 100_000, "visitors": 100_000, "must_call": 1_000_000}
MAX_ROWS |= dict.fromkeys(("beneficiaries", "interventions", "opt_outs"), 50_000_000)
MAX_COLUMNS = 2_000
MAX_FIELD = 10_000  # bytes
FEW = 3  # doubtful rows that never stop a run, however small the table
_LONGEST_QUOTE = 32  # characters


class PastLimit(InputError):
    """An input that is too large to read. The run stops at once, without reading the call log."""


def is_quotable(value: str) -> bool:
    """Return whether a cell is short and holds no phone number or address, so that a message may show it."""
    return len(value) <= _LONGEST_QUOTE and not re.search(r"\d{7}|\d{5} \d{5}|@", value)


def as_toml(value: str | Iterable[str]) -> str:
    """Return a text, or a list of texts, as it is written in the settings file."""
    return json.dumps(value if isinstance(value, str) else list(value), ensure_ascii=False)


@dataclass
class ColumnReport:
    """How one column was read, for `faircall check`. It holds nothing about any one mother."""

    headers: set[str] = field(default_factory=set)
    ways: set[str] = field(default_factory=set)  # how the cells were read, such as "dates"
    span: tuple[date, date] | tuple[float, float] | None = None  # the least and greatest values


@dataclass
class UndeclaredColumn:
    """A summary of a column that has no role, which shows whether its values differ between rows."""

    rows: int = 0
    values: set[str] = field(default_factory=set)  # enough of them to show that they differ
    holds_row_numbers: bool = True  # it holds only row numbers

    @classmethod
    def unreadable(cls) -> "UndeclaredColumn":
        """Return the summary for a column that cannot be read. Its values are assumed to differ between rows."""
        return cls(values={"", "?"}, holds_row_numbers=False)

    def add(self, other: "UndeclaredColumn") -> None:
        """Merge the summary of more rows of the same column into this one."""
        self.rows += other.rows
        self.values |= other.values if len(self.values) < 2 else set()
        self.holds_row_numbers &= other.holds_row_numbers


class CallWithHold(NamedTuple):
    """An automated call whose status is an opt-out or a loss."""

    user_id: str
    day: date | None
    status: str
    header: str


@dataclass(frozen=True)
class UnreadTab:
    """A tab of a workbook that was not read as part of a table."""

    lacks: str  # such as "no column user_id"
    lines: list[str] | None  # its cells if it is known to have only one filled column, or else None


@dataclass
class ReadReport:
    """The counts, faults and holds that were found while one table was read."""

    table: Table
    origin: str = ""  # where it was found; empty if it is absent
    parts: list[str] = field(default_factory=list)  # the files and tabs of a roster that has several
    rows: int = 0
    data_rows: int = 0  # without titles, totals and empty rows
    skipped: Counter[str] = field(default_factory=Counter)  # harmless rows, such as empty ones, by reason
    doubtful: Counter[str] = field(default_factory=Counter)  # unusable rows, by reason; too many stop a run
    columns: dict[str, ColumnReport] = field(default_factory=dict)  # by Faircall's names
    ignored: set[str] = field(default_factory=set)  # headers of the columns that were not read
    undeclared: dict[str, UndeclaredColumn] = field(default_factory=dict)  # by header
    # By header and status: whether any call with that status has a duration.
    unknown_statuses: dict[tuple[str, str], bool] = field(default_factory=dict)
    calls_with_holds: set[CallWithHold] = field(default_factory=set)
    tabs_read: set[str] = field(default_factory=set)
    tabs_unread: dict[str, UnreadTab] = field(default_factory=dict)  # by "file/tab"
    holds: list[Hold] = field(default_factory=list)  # the holds that the table's cells require
    answers: list[Answer] = field(default_factory=list)  # on review sheets
    warnings: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)  # they stop a run, but the table can be read
    problems: dict[tuple[str, ...], str] = field(default_factory=dict)
    past_limit: bool = False  # one of the problems is a PastLimit

    def refuse(self, problem: str, *kind: str) -> None:
        """Record a problem that stops the run. Of the problems with the same `kind`, only the first is kept."""
        self.problems.setdefault(kind or (problem,), problem)

    def understood(self, name: str, header: str, way: str, span: tuple[Any, Any] | None = None) -> None:
        """Record how a column was read, for `faircall check`.

        `name` is Faircall's name for it, and `header` is the source's. `way` is a description such as "dates". `span`
        is the least and greatest of the values.
        """
        column = self.columns.setdefault(name, ColumnReport())
        column.headers.add(header)
        column.ways.add(way)
        if span:
            ends = (*span, *(column.span or ()))
            column.span = min(ends), max(ends)

    @contextmanager
    def collecting_faults(self) -> Iterator[None]:
        """Record an InputError as a problem, so that reading goes on and all faults are reported together."""
        try:
            yield
        except InputError as error:
            for line in error.lines:
                self.refuse(str(line))
            self.past_limit |= isinstance(error, PastLimit)

    def check_size(self, origin: str, rows: int) -> None:
        """Raise PastLimit if `rows` more rows, from the file or table `origin`, would exceed this table's limit."""
        if self.rows + rows > MAX_ROWS[self.table]:
            raise PastLimit(f"{origin}: past the limit of {MAX_ROWS[self.table]:,} rows of {self.table}")
