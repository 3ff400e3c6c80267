"""The service calls that were attempted, and those left undialled, in some rows of a log or of a call sheet."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from scheduler.config import Settings
from scheduler.records.arrays import Array
from scheduler.records.channel import Channel
from scheduler.records.days import NEVER, monday_number
from scheduler.records.outcomes import Outcome, Vocabulary
from scheduler.records.times import NO_HOUR
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.interventions.notes import NoteColumn, OutcomeColumn
from scheduler.sources.interventions.sheet_dates import SheetDates, sheet_moments
from scheduler.store.sheet_cache import ATTEMPTS


@dataclass(frozen=True)
class Attempt:
    """The first attempt of every row, or the second, and so on."""

    column: OutcomeColumn
    own_days: Array  # NEVER where its date is blank
    hours: Array

    @property
    def undialled(self) -> Array:
        return self.column.says(Outcome.NOT_DIALLED)

    @property
    def dialled(self) -> Array:
        return (self.column.filled | (self.own_days != NEVER)) & ~self.undialled


def _blank(rows: int) -> SheetDates:
    return SheetDates(days=np.full(rows, NEVER), hours=np.full(rows, NO_HOUR, np.int8))


class AttemptRows:
    """`weeks` are the Mondays of the sheets that the rows are on. The other rows have NEVER, and are `logged`."""

    def __init__(self, chunk: Chunk, ids: pa.Array, weeks: Array, logged: SheetDates, settings: Settings) -> None:
        self.chunk = chunk
        self.ids = ids
        self.weeks = weeks
        self._settings = settings
        self._on_sheet = weeks != NEVER
        on_sheet = self._moments_in("intervention_date", weeks)
        first = SheetDates(*(np.where(self._on_sheet, *pair) for pair in zip(on_sheet, logged, strict=True)))
        self.first_days = first.days
        self.days = np.where(self.first_days == NEVER, weeks, self.first_days)
        # A further attempt's date is settled by the week of the first.
        mondays = np.where(self.days == NEVER, NEVER, monday_number(self.days))
        moments = [first, *(self._moments_in(name, mondays) for name in chunk.with_role(Role.ATTEMPT_DATE))]
        names = ["outcome", *chunk.with_role(Role.ATTEMPT)]
        count = max(len(moments), len(names))
        moments += [_blank(len(weeks))] * (count - len(moments))
        names += ["absent"] * (count - len(names))
        vocabulary = Vocabulary.with_own_words(settings.outcomes)
        self.attempts = [
            Attempt(OutcomeColumn(chunk, name, vocabulary), *moment)
            for name, moment in zip(names, moments, strict=True)
        ]

    def _moments_in(self, name: str, mondays: Array) -> SheetDates:
        known = mondays != NEVER
        found = _blank(len(known))
        if known.any():
            cells = self.chunk.get(name).filter(known)
            found.days[known], found.hours[known] = sheet_moments(cells, mondays[known], self._settings)
        return found

    def _is_visit(self, listed_for_a_visit: Array) -> Array:
        """Flag the visits. A sheet's row with no kind has that of the other rows, or that of her list."""
        kinds = NoteColumn(self.chunk, "kind")
        unknown = (
            kinds.rows(lambda kind: kind.lower() not in list(Channel)) & ~self._on_sheet
        )  # on a sheet, it is a note
        self.chunk.refuse("kind", unknown, "is neither call nor visit; mend it, or name the column in ignore_columns")
        is_call = kinds.rows(lambda kind: kind.lower() == Channel.CALL)
        is_visit = kinds.rows(lambda kind: kind.lower() == Channel.VISIT)
        is_visit_sheet = self._on_sheet & is_visit.any() & ~is_call.any()
        return is_visit | (~is_call & (is_visit_sheet | listed_for_a_visit))

    def table(self, listed_for_a_visit: Array) -> pa.Table:
        """Return a row for each attempt, and for each row of a sheet that says nothing."""
        first = np.zeros(len(self.days), np.int32)
        caller_codes, callers = values.distinct_of(self.chunk, "caller")
        shared = {
            "path": pa.DictionaryArray.from_arrays(first, [self.chunk.path]),
            "user_id": self.ids,
            "source": pa.DictionaryArray.from_arrays(first, [self.chunk.origin]),
            "caller": pa.array(callers, pa.string()).dictionary_encode().take(caller_codes),
            "sheets": self.weeks,
            "is_visit": self._is_visit(listed_for_a_visit),
        }
        parts = []
        for number, attempt in enumerate(self.attempts, start=1):
            days = np.where(attempt.own_days == NEVER, self.days, attempt.own_days)
            own = {
                "days": days,
                "hour": attempt.hours,
                "number": np.full(len(days), number, np.int8),
                "outcome": attempt.column.outcomes,
                "dialled": attempt.dialled,
            }
            is_telling = (days != NEVER) & (self._on_sheet | attempt.dialled | attempt.undialled)
            parts.append(pa.table(shared | own, ATTEMPTS).filter(is_telling))
        return pa.concat_tables(parts)

    def outcomes_in_log(self) -> list[pd.DataFrame]:
        """Return every outcome that is filled in and on no sheet, with its week and its place."""
        vocabulary = Vocabulary.with_own_words(self._settings.outcomes)
        found = []
        for attempt in [] if self._on_sheet.all() else self.attempts:
            column = attempt.column
            written = {
                "week": monday_number(np.where(attempt.own_days == NEVER, self.days, attempt.own_days)),
                "unclear": column.rows(lambda text: not (vocabulary.outcome(text) or vocabulary.alarm(text))),
                "text": pd.array(column.texts, "str").take(column.codes),
                "place": f"{self.chunk.origin}, row {{}}, column {column.header}",
                "row": self.chunk.rows,
            }
            found.append(pd.DataFrame(written)[column.filled & ~self._on_sheet])
        return found
