"""What a row of a call sheet says besides its date: outcomes, notes and ticks, and the holds that they call for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.bits import Array
from scheduler.outcomes import NO, Outcome, Vocabulary, plain
from scheduler.records import CAUSE_OF, Cause
from scheduler.sources import headers, values
from scheduler.sources.chunk import Chunk
from scheduler.sources.exclusions import alarms_in, causes_of
from scheduler.sources.headers import Hint


class Column:
    """A column's distinct texts, each read once."""

    def __init__(self, chunk: Chunk, name: str) -> None:
        self.header = chunk.headers.get(name, name).strip()
        self.codes, self.texts = values.distinct(chunk.get(name))
        self._blank = values.is_blank(self.texts) | self.texts.str.fullmatch(r"[\s._-]*").to_numpy()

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


@dataclass(frozen=True)
class Finding:
    """Rows that call for a hold."""

    cause: Cause
    column: Column
    rows: Array


def _alarms(column: Column, among: Array, vocabulary: Vocabulary) -> Iterator[Finding]:
    alarms = alarms_in(column.texts, vocabulary)
    for cause in (Cause.DEATH_WORD, Cause.REFUSAL_WORD):
        codes = [code for code, alarm in alarms.items() if cause in causes_of(alarm)]
        yield Finding(cause, column, among & np.isin(column.codes, codes))


def _in_other_column(column: Column, no_outcome: Array, vocabulary: Vocabulary) -> Iterator[Finding]:
    kind = headers.hint(column.header)
    if kind in (Hint.OPT_OUT, Hint.LOSS):
        cause = Cause.DO_NOT_CALL if kind is Hint.OPT_OUT else Cause.LOSS_COLUMN
        yield Finding(cause, column, column.rows(plain(text) not in NO for text in column.texts))
    elif kind is Hint.CONSENT:
        yield Finding(Cause.DO_NOT_CALL, column, column.rows(plain(text) in NO for text in column.texts))
    elif kind in (Hint.NOTES, Hint.STATUS) or headers.is_unnamed(column.header):
        wrong = column.rows(vocabulary.outcome(text) is Outcome.WRONG_NUMBER for text in column.texts)
        yield Finding(Cause.WRONG_NUMBER, column, wrong)
        # An unnamed column of numbers only counts the rows.
        words = column.rows(kind is Hint.NOTES or not plain(text).isdigit() for text in column.texts)
        if kind is not Hint.STATUS:
            yield Finding(Cause.NOTE_WITHOUT_OUTCOME, column, words & no_outcome & ~wrong)


def findings(chunk: Chunk, outcomes: dict[str, OutcomeColumn], vocabulary: Vocabulary) -> Iterator[Finding]:
    no_outcome = np.full(len(chunk.rows), "outcome" in chunk.columns)
    for column in outcomes.values():
        no_outcome &= ~column.filled
        for outcome, cause in CAUSE_OF.items():
            yield Finding(cause, column, column.says(outcome))
        yield Finding(Cause.UNCLEAR_OUTCOME, column, column.unclear)
        yield from _alarms(column, ~column.understood, vocabulary)
    for name in chunk.columns:
        if name == "user_id" or name in outcomes:
            continue
        other = Column(chunk, name)
        yield from _alarms(other, other.filled, vocabulary)
        if name in chunk.others:
            yield from _in_other_column(other, no_outcome, vocabulary)
