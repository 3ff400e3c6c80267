"""What a row of a call sheet says besides its date: outcomes, notes and ticks, and the holds that they call for."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from scheduler.holds.causes import CAUSE_OF, Cause, causes_of
from scheduler.records.bits import Array
from scheduler.records.labels import header_key
from scheduler.records.outcomes import Outcome, Vocabulary, plain
from scheduler.records.tables import Roster
from scheduler.sources import undeclared
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role


class Column:
    """A column's distinct texts, each read once."""

    def __init__(self, chunk: Chunk, name: str) -> None:
        self.header = chunk.headers.get(name, name).strip()
        self.codes, self.texts = values.distinct_of(chunk, name)
        self._blank = values.is_blank(self.texts) | self.texts.str.fullmatch(r"[\s._-]*").to_numpy()
        if name.startswith(Role.NOTE):  # an error may hide a yes
            self._blank &= ~values.is_failed_lookup(self.texts)

    @property
    def filled(self) -> Array:
        return ~self._blank[self.codes]

    def rows(self, flags: Iterable[bool] | pd.Series) -> Array:
        """The rows that are not blank, and whose text is flagged."""
        return (np.fromiter(flags, bool) & ~self._blank)[self.codes]

    def text(self, row: int) -> str:
        return self.texts.iat[self.codes[row]]


class OutcomeColumn(Column):
    def __init__(self, chunk: Chunk, name: str, vocabulary: Vocabulary) -> None:
        super().__init__(chunk, name)
        self._meanings = [vocabulary.outcome(text) for text in self.texts]
        self.unclear = self.rows(
            meaning is None and not vocabulary.alarm(text)
            for meaning, text in zip(self._meanings, self.texts, strict=True)
        )
        self.understood = self.says(*Outcome)

    def says(self, *outcomes: Outcome) -> Array:
        return self.rows(meaning in outcomes for meaning in self._meanings)


def _hash(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


@dataclass
class Written:
    """Hashes of what callers wrote, however it was saved. They tell a copy of a row from a second report."""

    chunk: Chunk
    ids: pa.Array
    outcomes: dict[str, OutcomeColumn]
    days: Array

    @property
    def is_sheet(self) -> bool:
        return "list_week" in self.chunk.columns

    @cached_property
    def _notes(self) -> list[Column]:
        return [Column(self.chunk, name) for name in ("notes", *self.chunk.with_role(Role.NOTE))]

    def notes_hash(self, row: int) -> str:
        return _hash([words for column in self._notes if (words := plain(column.text(row)))])

    @cached_property
    def sheet_hash(self) -> str:
        """Blank for a log, and for a sheet with only one outcome, whose copy looks just like a second report."""
        if not self.is_sheet or sum(column.filled.sum() for column in self.outcomes.values()) < 2:
            return ""
        texts = [column.texts.map(plain).to_numpy()[column.codes] for column in (*self.outcomes.values(), *self._notes)]
        return _hash(sorted(zip(self.ids.to_pylist(), self.days.tolist(), *texts, strict=True)))


@dataclass(frozen=True)
class Finding:
    """Rows that call for a hold."""

    cause: Cause
    column: Column
    rows: Array


def _alarms(column: Column, among: Array, vocabulary: Vocabulary) -> Iterator[Finding]:
    alarms = values.alarms_in(column.texts, vocabulary) if among.any() else {}
    for cause in {cause: None for alarm in alarms.values() for cause in causes_of(alarm)}:
        codes = [code for code, alarm in alarms.items() if cause in causes_of(alarm)]
        yield Finding(cause, column, among & np.isin(column.codes, codes))


def _typed_over(column: Column, roster: Roster | None) -> Array:
    """Return the rows of one of Faircall's own columns whose text no mother has in that column of the roster."""
    printed = {header_key(str(name)): cells for name, cells in roster.contacts.items()} if roster else {}
    cells = printed.get(header_key(column.header))
    return (
        column.filled
        if cells is None
        else column.rows(~column.texts.isin(cells[cells.isin(column.texts)].astype("str")))
    )


def findings(
    chunk: Chunk, outcomes: dict[str, OutcomeColumn], roster: Roster | None, vocabulary: Vocabulary
) -> Iterator[Finding]:
    """Yield what calls for a hold, among the outcomes and all else that a caller wrote."""
    no_outcome = np.full(len(chunk.rows), any(name in chunk.columns for name in outcomes))
    for column in outcomes.values():
        no_outcome &= ~column.filled
        for outcome, cause in CAUSE_OF.items():
            yield Finding(cause, column, column.says(outcome))
        yield Finding(Cause.UNCLEAR_OUTCOME, column, column.unclear)
        yield from _alarms(column, ~column.understood, vocabulary)
    for name in chunk.columns:
        if name in ("user_id", "caller", *outcomes) or pa.types.is_temporal(chunk.columns[name].type):
            continue
        other = Column(chunk, name)
        alarms = list(_alarms(other, other.filled, vocabulary))
        if alarms and (name in ("name", "phone") or name.startswith(Role.SHOWN)):
            alarms = list(_alarms(other, _typed_over(other, roster), vocabulary))
        yield from alarms
        if name == "notes":
            yield Finding(Cause.NOTE_WITHOUT_OUTCOME, other, other.filled & no_outcome)
        elif name.startswith(Role.NOTE) and (len(chunk.rows) == 1 or undeclared.differs(chunk, name)):
            is_explained = np.any([np.zeros(len(chunk.rows), bool), *(alarm.rows for alarm in alarms)], axis=0)
            yield Finding(Cause.ADDED_COLUMN, other, other.filled & ~is_explained)
