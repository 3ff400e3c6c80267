"""What became of a table's rows and columns, the faults that were found, and the limits on its size."""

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
    """An input is too large to read. The run is refused at once, without the wait for the call log."""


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
    ways: set[str] = field(default_factory=set)  # such as "dates, day first"
    span: tuple[date, date] | tuple[float, float] | None = None


@dataclass
class UndeclaredColumn:
    """What has been seen of a column that has no role."""

    rows: int = 0
    values: set[str] = field(default_factory=set)  # enough of them to show that they differ
    numbers_the_rows: bool = True

    @classmethod
    def unseen(cls) -> "UndeclaredColumn":
        """Return what stands for a column that cannot be read, and so may differ from row to row."""
        return cls(values={"", "?"}, numbers_the_rows=False)

    def add(self, other: "UndeclaredColumn") -> None:
        self.rows += other.rows
        self.values |= other.values if len(self.values) < 2 else set()
        self.numbers_the_rows &= other.numbers_the_rows


class CallWithHold(NamedTuple):
    """An automated call whose status is an opt-out or a loss."""

    user_id: str
    day: date | None
    status: str
    header: str


@dataclass(frozen=True)
class UnreadTab:
    lacks: str  # such as "no column user_id"
    lines: list[str] | None  # None if it has several columns


@dataclass
class ReadReport:
    """What was found while one table was read."""

    table: Table
    origin: str = ""  # where it was found; empty if it is absent
    parts: list[str] = field(default_factory=list)  # the files and tabs of a roster that has several
    rows: int = 0
    data_rows: int = 0  # without titles, totals and empty rows
    skipped: Counter[str] = field(default_factory=Counter)  # harmless, such as empty rows
    doubtful: Counter[str] = field(default_factory=Counter)
    columns: dict[str, ColumnReport] = field(default_factory=dict)  # by Faircall's names
    ignored: set[str] = field(default_factory=set)  # columns
    undeclared: dict[str, UndeclaredColumn] = field(default_factory=dict)  # by header
    unknown_statuses: dict[tuple[str, str], bool] = field(
        default_factory=dict
    )  # header, value: whether any has seconds
    grave_calls: set[CallWithHold] = field(default_factory=set)
    tabs_read: set[str] = field(default_factory=set)
    tabs_unread: dict[str, UnreadTab] = field(default_factory=dict)  # as file/tab
    holds: list[Hold] = field(default_factory=list)  # that its cells call for
    answers: list[Answer] = field(default_factory=list)  # on review sheets
    warnings: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)  # they stop a run, but the table can be read
    problems: dict[tuple[str, ...], str] = field(default_factory=dict)
    past_limit: bool = False  # one of the problems is a PastLimit

    def refuse(self, problem: str, *kind: str) -> None:
        """Record a problem, unless one of its kind is recorded already."""
        self.problems.setdefault(kind or (problem,), problem)

    def understood(self, name: str, header: str, way: str, span: tuple[Any, Any] | None = None) -> None:
        """Record how some of a column's cells were read, and the least and greatest of them."""
        column = self.columns.setdefault(name, ColumnReport())
        column.headers.add(header)
        column.ways.add(way)
        if span:
            ends = (*span, *(column.span or ()))
            column.span = min(ends), max(ends)

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        """Record an InputError as a problem, so that reading goes on and all faults are reported together."""
        try:
            yield
        except InputError as error:
            for line in error.lines:
                self.refuse(str(line))
            self.past_limit |= isinstance(error, PastLimit)

    def check_size(self, origin: str, rows: int) -> None:
        if self.rows + rows > MAX_ROWS[self.table]:
            raise PastLimit(f"{origin}: past the limit of {MAX_ROWS[self.table]:,} rows of {self.table}")
