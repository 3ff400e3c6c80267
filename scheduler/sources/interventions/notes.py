"""What callers write besides a date: outcomes and notes, and the holds that they call for."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from scheduler.config import Settings
from scheduler.config.tables import NEW_PHONE
from scheduler.holds.causes import CAUSE_OF, Cause, Hold
from scheduler.holds.cells import cause_of_text
from scheduler.records.arrays import Array
from scheduler.records.arrow import series
from scheduler.records.days import NEVER, date_of
from scheduler.records.ids import find, words_of
from scheduler.records.outcomes import Outcome, Vocabulary, plain
from scheduler.records.phones import NO_NUMBER, Phones, phone_numbers
from scheduler.records.tables import OUTCOMES, Roster
from scheduler.sources import undeclared
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role

_says_nothing = re.compile(r"[\s._-]*").fullmatch
_POSSIBLE_PHONES = re.compile(r"\d[\d -]{7,}\d")
_CERTAIN = (Outcome.LOSS, Outcome.OPTED_OUT, Outcome.WRONG_NUMBER, Outcome.MOVED_AWAY)


class NoteColumn:
    """A column's distinct texts, each read once. A blank is always the empty text."""

    def __init__(self, chunk: Chunk, name: str) -> None:
        self.header = chunk.headers.get(name, name).strip()
        self.codes, texts = values.distinct_of(chunk, name)
        # In a column that a caller added, an error may hide a yes.
        blanks = values.BLANKS - values.FAILED_LOOKUPS if name.startswith(Role.NOTE) else values.BLANKS
        self.texts = ["" if text.lower() in blanks or _says_nothing(text) else text for text in texts.tolist()]

    def rows(self, test: Callable[[str], object]) -> Array:
        """Flag the rows that are not blank, and whose text passes the test."""
        return np.array([bool(text and test(text)) for text in self.texts])[self.codes]

    @property
    def filled(self) -> Array:
        return self.rows(bool)

    def text(self, row: int) -> str:
        return self.texts[self.codes[row]]


class OutcomeColumn(NoteColumn):
    def __init__(self, chunk: Chunk, name: str, vocabulary: Vocabulary) -> None:
        super().__init__(chunk, name)
        meanings = [OUTCOMES.index(vocabulary.outcome(text) or "") for text in self.texts]
        self.outcomes = np.array(meanings, np.int8)[self.codes]

    def says(self, outcome: Outcome) -> Array:
        return self.outcomes == OUTCOMES.index(outcome)


def short_hash(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class NoteFinding:
    """Rows that call for a hold."""

    cause: Cause
    column: NoteColumn
    rows: Array


@dataclass
class CallerNotes:
    """All that callers wrote in one chunk."""

    chunk: Chunk
    ids: pa.Array
    outcomes: list[OutcomeColumn]
    days: Array
    settings: Settings

    @cached_property
    def _notes(self) -> dict[str, NoteColumn]:
        return {name: NoteColumn(self.chunk, name) for name in ("notes", *self.chunk.with_role(Role.NOTE))}

    def _notes_hash(self, row: int) -> str:
        return short_hash([words for column in self._notes.values() if (words := plain(column.text(row)))])

    @cached_property
    def _sheet_hash(self) -> str:
        """Tells a copy from a second report. Blank for a log, and for a sheet with one outcome, where nothing can."""
        if "list_week" not in self.chunk.columns or sum(column.filled.sum() for column in self.outcomes) < 2:
            return ""
        columns = (*self.outcomes, *self._notes.values())
        texts = [np.array(list(map(plain, column.texts)), object)[column.codes] for column in columns]
        return short_hash(sorted(zip(self.ids.to_pylist(), self.days.tolist(), *texts, strict=True)))

    def findings(self) -> Iterator[NoteFinding]:
        """Yield the grave outcomes, and every text that is neither a harmless outcome nor mapped to one."""
        vocabulary = Vocabulary.with_own_words(self.settings.outcomes)

        def doubtful(column: NoteColumn, kind: Cause) -> Array:
            return column.rows(lambda text: cause_of_text(text, column.header, kind, vocabulary))

        for outcomes in self.outcomes:
            certain = [NoteFinding(CAUSE_OF[outcome], outcomes, outcomes.says(outcome)) for outcome in _CERTAIN]
            yield from certain
            is_certain = np.any([finding.rows for finding in certain], axis=0)
            yield NoteFinding(Cause.NOTE, outcomes, doubtful(outcomes, Cause.NOTE) & ~is_certain)
        if NEW_PHONE in self.chunk.columns:
            phones = NoteColumn(self.chunk, NEW_PHONE)
            is_number = phones.rows(_POSSIBLE_PHONES.search)
            yield NoteFinding(Cause.NEW_PHONE, phones, is_number)
            yield NoteFinding(Cause.NOTE, phones, doubtful(phones, Cause.NOTE) & ~is_number)
        for name, column in self._notes.items():
            kind = Cause.NOTE if name == "notes" else Cause.ADDED_COLUMN
            if kind is Cause.NOTE or not undeclared.numbers_the_rows(self.chunk, name):
                yield NoteFinding(kind, column, doubtful(column, kind))

    @cached_property
    def _contacts(self) -> tuple[list[int], NoteColumn, NoteColumn]:
        numbers = phone_numbers(series(values.unwrap(values.text(self.chunk.get("phone")))))
        return numbers.tolist(), NoteColumn(self.chunk, "name"), NoteColumn(self.chunk, "caller")

    def holds(self, finding: NoteFinding) -> Iterator[Hold]:
        today = self.settings.today()
        for row in np.flatnonzero(finding.rows).tolist():
            numbers, names, callers = self._contacts
            is_outcome = finding.cause in CAUSE_OF.values()
            yield Hold(
                user_id=self.ids[row].as_py(),
                cause=finding.cause,
                day=None if self.days[row] == NEVER else date_of(self.days[row]),
                text=finding.column.text(row),
                source=self.chunk.origin,
                row=int(self.chunk.rows[row]),
                column=finding.column.header,
                seen=today,
                number_on_row=None if numbers[row] == NO_NUMBER else numbers[row],
                name=names.text(row),
                caller=callers.text(row),
                on_sheet="list_week" in self.chunk.columns,
                notes_hash=self._notes_hash(row) if is_outcome else "",
                sheet_hash=self._sheet_hash if is_outcome else "",
            )


def with_mothers_named(holds: list[Hold], roster: Roster) -> list[Hold]:
    """Return the holds, and in place of one with no user_id, one for each mother whose id or number its text has."""
    loose = [hold for hold in holds if not hold.user_id]
    if not loose:
        return holds
    texts = pd.Series([hold.text for hold in loose], dtype=object)
    words = words_of(texts)
    digits = texts.map(_POSSIBLE_PHONES.findall).explode().dropna().astype("str")
    phones = Phones.read(digits.reset_index(drop=True))
    cells, by_phone = roster.phones.owners(phones.numbers)
    named: list[set[int]] = [set() for _ in loose]
    positions = [*words.index, *digits.index[phones.mothers[cells]]]
    for position, row in zip(positions, [*find(roster.ids, words), *by_phone], strict=True):
        if row >= 0:
            named[position].add(int(row))
    placed = [
        replace(hold, user_id=user_id)
        for hold, rows in zip(loose, named, strict=True)
        for user_id in roster.ids.iloc[sorted(rows)].tolist() or [""]
    ]
    return [hold for hold in holds if hold.user_id] + placed
