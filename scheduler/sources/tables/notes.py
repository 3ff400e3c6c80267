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
from scheduler.records.outcomes import NO, Outcome, Vocabulary, plain
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk
from scheduler.sources.formats import headers
from scheduler.sources.formats.headers import Hint
from scheduler.sources.tables.exclusions import alarms_in


class Column:
    """A column's distinct texts, each read once."""

    def __init__(self, chunk: Chunk, name: str) -> None:
        self.header = chunk.headers.get(name, name).strip()
        self.codes, self.texts = values.distinct_of(chunk, name)
        self._blank = values.is_blank(self.texts) | self.texts.str.fullmatch(r"[\s._-]*").to_numpy()
        if headers.hint(self.header) in _UNLESS_NO:  # an error may hide a yes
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
        chunk = self.chunk
        return [Column(chunk, name) for name in chunk.others if headers.hint(chunk.headers[name]) is Hint.NOTES]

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
    alarms = alarms_in(column.texts, vocabulary) if among.any() else {}
    for cause in {cause: None for alarm in alarms.values() for cause in causes_of(alarm)}:
        codes = [code for code, alarm in alarms.items() if cause in causes_of(alarm)]
        yield Finding(cause, column, among & np.isin(column.codes, codes))


# A column whose header asks a question, and the hold that follows from anything but a no, or from a no.
_UNLESS_NO = {
    Hint.OPT_OUT: Cause.DO_NOT_CALL,
    Hint.LOSS: Cause.LOSS_COLUMN,
    Hint.WRONG_NUMBER: Cause.WRONG_NUMBER_COLUMN,
}
_IF_NO = {Hint.CONSENT: Cause.DO_NOT_CALL, Hint.WELL: Cause.LOSS_COLUMN, Hint.RIGHT_NUMBER: Cause.WRONG_NUMBER_COLUMN}


def _in_other_column(column: Column, no_outcome: Array) -> Iterator[Finding]:
    kind = headers.hint(column.header)
    if kind in _UNLESS_NO:
        yield Finding(_UNLESS_NO[kind], column, column.rows(plain(text) not in NO for text in column.texts))
    elif kind in _IF_NO:
        yield Finding(_IF_NO[kind], column, column.rows(plain(text) in NO for text in column.texts))
    elif kind is Hint.NOTES:
        yield Finding(Cause.NOTE_WITHOUT_OUTCOME, column, column.filled & no_outcome)
    elif headers.is_unnamed(column.header):
        words = column.rows(not plain(text).isdigit() for text in column.texts)  # numbers only count the rows
        yield Finding(Cause.NOTE_WITHOUT_OUTCOME, column, words & no_outcome)


def findings(chunk: Chunk, outcomes: dict[str, OutcomeColumn], vocabulary: Vocabulary) -> Iterator[Finding]:
    no_outcome = np.full(len(chunk.rows), any(name in chunk.columns for name in outcomes))
    for column in outcomes.values():
        no_outcome &= ~column.filled
        for outcome, cause in CAUSE_OF.items():
            yield Finding(cause, column, column.says(outcome))
        yield Finding(Cause.UNCLEAR_OUTCOME, column, column.unclear)
        yield from _alarms(column, ~column.understood, vocabulary)
    for name in chunk.columns:
        is_typed_date = name == "intervention_date" and pa.types.is_temporal(chunk.columns[name].type)
        if name == "user_id" or name in outcomes or is_typed_date:
            continue
        other = Column(chunk, name)
        yield from _alarms(other, other.filled, vocabulary)
        if name in chunk.others:
            yield from _in_other_column(other, no_outcome)
