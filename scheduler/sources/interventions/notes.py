"""Reads the outcomes and notes that callers write, and finds those that put a mother on hold."""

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
from scheduler.records.arrays import Days, Flags
from scheduler.records.arrow import series
from scheduler.records.days import NEVER, date_of
from scheduler.records.ids import find, words_of
from scheduler.records.outcomes import Outcome, Vocabulary, plain
from scheduler.records.phones import NO_NUMBER, Phones, phone_numbers
from scheduler.records.tables import OUTCOMES, Roster
from scheduler.sources import undeclared
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role

_is_only_filler = re.compile(r"[\s._-]*").fullmatch
_POSSIBLE_PHONES = re.compile(r"\d[\d -]{7,}\d")
_OUTCOMES_WITH_HOLDS = (Outcome.LOSS, Outcome.OPTED_OUT, Outcome.WRONG_NUMBER, Outcome.MOVED_AWAY)


class NoteColumn:
    """A text column of a chunk, stored as its distinct texts. Every kind of blank becomes the empty text."""

    def __init__(self, chunk: Chunk, name: str) -> None:
        self.header = chunk.headers.get(name, name).strip()
        self.codes, texts = values.distinct_of(chunk, name)
        # In a column that a caller added, an error such as #N/A may hide a yes, so it is not a blank.
        blanks = values.BLANKS - values.FAILED_LOOKUPS if name.startswith(Role.NOTE) else values.BLANKS
        self.texts = ["" if text.lower() in blanks or _is_only_filler(text) else text for text in texts.tolist()]

    def rows(self, test: Callable[[str], object]) -> Flags:
        """Flag the rows that are not blank, and whose text passes the test."""
        return np.array([bool(text and test(text)) for text in self.texts])[self.codes]

    @property
    def filled(self) -> Flags:
        """Flag the rows that are not blank."""
        return self.rows(bool)

    def text(self, row: int) -> str:
        """Return the text at this position in the chunk."""
        return self.texts[self.codes[row]]


class OutcomeColumn(NoteColumn):
    """A text column of outcomes. `outcomes` has each row's position in OUTCOMES."""

    def __init__(self, chunk: Chunk, name: str, vocabulary: Vocabulary) -> None:
        super().__init__(chunk, name)
        meanings = [OUTCOMES.index(vocabulary.outcome(text) or "") for text in self.texts]
        self.outcomes = np.array(meanings, np.int8)[self.codes]

    def says(self, outcome: Outcome) -> Flags:
        """Flag the rows that have this outcome."""
        return self.outcomes == OUTCOMES.index(outcome)


def short_hash(content: object) -> str:
    """Return 16 hexadecimal digits of the SHA-256 hash of `repr(content)`."""
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class NoteFinding:
    """The rows whose text in one column requires a hold, and the cause of that hold."""

    cause: Cause
    column: NoteColumn
    rows: Flags


@dataclass
class CallerNotes:
    """The outcomes and notes that callers wrote in one chunk. `ids` and `days` have an item for each row."""

    chunk: Chunk
    ids: pa.Array
    outcomes: list[OutcomeColumn]
    days: Days
    settings: Settings

    @cached_property
    def _notes(self) -> dict[str, NoteColumn]:
        return {name: NoteColumn(self.chunk, name) for name in ("notes", *self.chunk.with_role(Role.NOTE))}

    def _notes_hash(self, row: int) -> str:
        return short_hash([words for column in self._notes.values() if (words := plain(column.text(row)))])

    @cached_property
    def _sheet_hash(self) -> str:
        """Return a hash of the sheet's contents, which distinguishes a copy of a sheet from a second report.

        It is empty for a log, and for a sheet with fewer than two outcomes, where the two cannot be distinguished.
        """
        if "list_week" not in self.chunk.columns or sum(column.filled.sum() for column in self.outcomes) < 2:
            return ""
        columns = (*self.outcomes, *self._notes.values())
        texts = [np.array(list(map(plain, column.texts)), object)[column.codes] for column in columns]
        return short_hash(sorted(zip(self.ids.to_pylist(), self.days.tolist(), *texts, strict=True)))

    def findings(self) -> Iterator[NoteFinding]:
        """Yield the rows that require a hold, by column and cause.

        These are serious outcomes such as a loss, new phone numbers, and every text that is not known to be harmless.
        """
        vocabulary = Vocabulary.with_own_words(self.settings.outcomes)

        def doubtful(column: NoteColumn, kind: Cause) -> Flags:
            return column.rows(lambda text: cause_of_text(text, column.header, kind, vocabulary))

        for outcomes in self.outcomes:
            certain = [
                NoteFinding(CAUSE_OF[outcome], outcomes, outcomes.says(outcome)) for outcome in _OUTCOMES_WITH_HOLDS
            ]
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
            if kind is Cause.NOTE or not undeclared.holds_row_numbers(self.chunk, name):
                yield NoteFinding(kind, column, doubtful(column, kind))

    @cached_property
    def _contacts(self) -> tuple[list[int], NoteColumn, NoteColumn]:
        """Return the phone number, the mother's name and the caller of each row."""
        numbers = phone_numbers(series(values.strip_spreadsheet_marks(values.text(self.chunk.get("phone")))))
        return numbers.tolist(), NoteColumn(self.chunk, "name"), NoteColumn(self.chunk, "caller")

    def holds(self, finding: NoteFinding) -> Iterator[Hold]:
        """Yield a hold for each row of the finding."""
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
    """Return the holds, with each hold that has no user_id assigned to the mothers whom its text names.

    Such a hold is copied for each mother whose id or phone number is in the text. If there is none, it stays as it is.
    """
    without_id = [hold for hold in holds if not hold.user_id]
    if not without_id:
        return holds
    texts = pd.Series([hold.text for hold in without_id], dtype=object)
    words = words_of(texts)
    digits = texts.map(_POSSIBLE_PHONES.findall).explode().dropna().astype("str")
    phones = Phones.read(digits.reset_index(drop=True))
    cells, by_phone = roster.phones.owners(phones.numbers)
    named: list[set[int]] = [set() for _ in without_id]
    positions = [*words.index, *digits.index[phones.mothers[cells]]]
    for position, row in zip(positions, [*find(roster.ids, words), *by_phone], strict=True):
        if row >= 0:
            named[position].add(int(row))
    placed = [
        replace(hold, user_id=user_id)
        for hold, rows in zip(without_id, named, strict=True)
        for user_id in roster.ids.iloc[sorted(rows)].tolist() or [""]
    ]
    return [hold for hold in holds if hold.user_id] + placed
