"""A run of raw rows from any source, the tally kept while they are read, and the limits on their size."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self, TypeVar, cast

import numpy as np
import pyarrow as pa

from scheduler.config import Table
from scheduler.errors import InputError
from scheduler.holds.causes import Hold
from scheduler.records.bits import Array

MAX_ROWS = {"beneficiaries": 50_000_000, "calls": 5_000_000_000, "interventions": 50_000_000}
MAX_ROWS |= {"callers": 100_000, "must_call": 1_000_000}
MAX_COLUMNS = 2_000
MAX_FIELD = 10_000  # bytes
MAX_GROUPS = 100
MAX_PAIRS = 900  # of an income group and a group of the second attribute
MAX_CATEGORIES = 10_000
FEW = 3  # doubtful rows that never stop a run, however small the table

# A chunk's columns have Faircall's names, or one of these prefixes.
RULE = "rule:"  # and a key of the setting callable_when
SHOWN = "shown:"  # and one of the setting sheet_columns
MATCHED = "matched:"  # and a header of the callers table
OTHER = "other:"  # and the position of a column that no setting names

_LONGEST_QUOTE = 32  # characters
Bound = TypeVar("Bound", date, float)


class PastLimit(InputError):
    """An input is too large to read. The run is refused at once, without the wait for the call log."""


def is_quotable(value: str) -> bool:
    """Whether a cell is short and holds no phone number or address, so that a message may show it."""
    return len(value) <= _LONGEST_QUOTE and not re.search(r"\d{7}|\d{5} \d{5}|@", value)


@dataclass
class Understood:
    """How one column was read, for `faircall check`. It holds nothing about any one mother."""

    headers: set[str] = field(default_factory=set)
    ways: set[str] = field(default_factory=set)  # such as "dates, day first"
    low: date | float | None = None
    high: date | float | None = None


@dataclass
class Tally:
    """What became of one table's rows."""

    table: Table
    origin: str = ""  # where it was found; empty if it is absent
    matched: tuple[str, ...] = ()  # further columns that the callers table asks for
    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # harmless, such as empty rows
    doubtful: Counter[str] = field(default_factory=Counter)
    ignored: set[str] = field(default_factory=set)  # columns
    warnings: list[str] = field(default_factory=list)
    problems: dict[tuple[str, ...], str] = field(default_factory=dict)
    holds: list[Hold] = field(default_factory=list)  # that its cells call for
    columns: dict[str, Understood] = field(default_factory=dict)  # by Faircall's names
    long_calls: Counter[str] = field(default_factory=Counter)  # of engaged_seconds or more, by their status
    past_limit: bool = False  # one of the problems is a PastLimit

    def refuse(self, problem: str, *kind: str) -> None:
        """Keeps the first problem of each kind."""
        self.problems.setdefault(kind or (problem,), problem)

    def understood(self, name: str, header: str, way: str, span: tuple[Bound, Bound] | None = None) -> None:
        """Notes how some of a column's cells were read, and the least and greatest of them."""
        column = self.columns.setdefault(name, Understood())
        column.headers.add(header.strip())
        column.ways.add(way)
        if span:
            low, high = span
            column.low = low if column.low is None else min(low, cast(Bound, column.low))
            column.high = high if column.high is None else max(high, cast(Bound, column.high))

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        """Keeps an InputError as a problem, so that reading goes on and all faults are reported together."""
        try:
            yield
        except InputError as error:
            self.refuse(str(error))
            self.past_limit |= isinstance(error, PastLimit)

    def check_size(self, origin: str, rows: int) -> None:
        if self.rows + rows > MAX_ROWS[self.table]:
            raise PastLimit(f"{origin}: past the limit of {MAX_ROWS[self.table]:,} rows of {self.table}")


@dataclass(frozen=True)
class Chunk:
    origin: str
    rows: Array  # each row's number, as a spreadsheet would show it
    columns: dict[str, pa.Array]  # by Faircall's names
    headers: dict[str, str]  # what the source calls them
    tally: Tally
    decimal_point: bool = True  # False where a comma may be the decimal mark

    def keep(self, rows: Array) -> Self:
        if rows.all():
            return self
        return replace(self, rows=self.rows[rows], columns={k: v.filter(rows) for k, v in self.columns.items()})

    def get(self, column: str) -> pa.Array:
        return self.columns[column] if column in self.columns else pa.nulls(len(self.rows), pa.string())

    @property
    def files(self) -> Array:
        """Which file each row is from, where a chunk joins several."""
        return np.zeros(len(self.rows), np.int64)

    @property
    def others(self) -> list[str]:
        return [name for name in self.columns if name.startswith(OTHER)]

    def refuse(self, column: str, bad: Array, cause: str, quote: bool = True) -> None:
        if not bad.any():
            return
        found = self.get(column).filter(bad).unique()
        value = str(found[0].as_py())
        # Many different values, or a long number, may be a misplaced column of names or phones.
        safe = quote and len(found) <= FEW and is_quotable(value)
        more = f" (and {bad.sum() - 1:,} more)" if bad.sum() > 1 else ""
        place = f"{self.origin}, row {self.rows[np.argmax(bad)]}{more}, column {self.headers.get(column, column)}"
        self.tally.refuse(f"{place}: {repr(value) if safe else 'the value'} {cause}", self.origin, column, cause)
