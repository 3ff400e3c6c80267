"""Reads the service calls that were attempted or left undialled, from a chunk of a log or of a call sheet."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from scheduler.config import Settings
from scheduler.records.arrays import Days, Flags, Integers
from scheduler.records.channel import Channel
from scheduler.records.days import NEVER, monday_number
from scheduler.records.outcomes import Outcome, Vocabulary
from scheduler.records.times import NO_HOUR
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.interventions.notes import NoteColumn, OutcomeColumn
from scheduler.sources.interventions.sheet_dates import SheetDates, read_sheet_dates
from scheduler.store.sheet_cache import ATTEMPTS


@dataclass(frozen=True)
class Attempt:
    """The columns for one attempt of every row: the first attempt, or the second, and so on."""

    column: OutcomeColumn
    own_days: Days  # NEVER where its date is blank
    hours: Integers

    @property
    def undialled(self) -> Flags:
        """Flag the rows whose outcome is "not dialled"."""
        return self.column.says(Outcome.NOT_DIALLED)

    @property
    def dialled(self) -> Flags:
        """Flag the rows that have an outcome or a date for this attempt, unless the outcome is "not dialled"."""
        return (self.column.filled | (self.own_days != NEVER)) & ~self.undialled


def _blank_dates(rows: int) -> SheetDates:
    return SheetDates(days=np.full(rows, NEVER), hours=np.full(rows, NO_HOUR, np.int8))


class AttemptRows:
    """All the attempts in one chunk of a log or a call sheet.

    `weeks` has the Monday of the sheet that each row is on, or NEVER for a row of a log. `logged` has the dates of the
    log's rows.
    """

    def __init__(self, chunk: Chunk, ids: pa.Array, weeks: Days, logged: SheetDates, settings: Settings) -> None:
        self.chunk = chunk
        self.ids = ids
        self.weeks = weeks
        self._settings = settings
        self._on_sheet = weeks != NEVER
        sheet_dates = self._dates_in("intervention_date", weeks)
        first = SheetDates(*(np.where(self._on_sheet, *pair) for pair in zip(sheet_dates, logged, strict=True)))
        self.first_days = first.days
        self.days = np.where(self.first_days == NEVER, weeks, self.first_days)
        # The date of a further attempt is interpreted by the week of the first attempt.
        mondays = np.where(self.days == NEVER, NEVER, monday_number(self.days))
        dates = [first, *(self._dates_in(name, mondays) for name in chunk.with_role(Role.ATTEMPT_DATE))]
        names = ["outcome", *chunk.with_role(Role.ATTEMPT)]
        count = max(len(dates), len(names))
        dates += [_blank_dates(len(weeks))] * (count - len(dates))
        names += ["absent"] * (count - len(names))
        vocabulary = Vocabulary.with_own_words(settings.outcomes)
        self.attempts = [
            Attempt(OutcomeColumn(chunk, name, vocabulary), *attempt_dates)
            for name, attempt_dates in zip(names, dates, strict=True)
        ]

    def _dates_in(self, name: str, mondays: Days) -> SheetDates:
        """Read the date column `name`, using each row's Monday to interpret it. Rows with no Monday are left blank."""
        known = mondays != NEVER
        dates = _blank_dates(len(known))
        if known.any():
            cells = self.chunk.get(name).filter(known)
            dates.days[known], dates.hours[known] = read_sheet_dates(cells, mondays[known], self._settings)
        return dates

    def _is_visit(self, listed_for_a_visit: Flags) -> Flags:
        """Flag the rows that are visits.

        A row with no kind is a visit if its sheet has only visits, or if the mother was listed for a visit.
        """
        kinds = NoteColumn(self.chunk, "kind")
        # On a sheet, an unknown kind is read as a note.
        unknown = kinds.rows(lambda kind: kind.lower() not in list(Channel)) & ~self._on_sheet
        self.chunk.refuse("kind", unknown, "is neither call nor visit; mend it, or name the column in ignore_columns")
        is_call = kinds.rows(lambda kind: kind.lower() == Channel.CALL)
        is_visit = kinds.rows(lambda kind: kind.lower() == Channel.VISIT)
        is_visit_sheet = self._on_sheet & is_visit.any() & ~is_call.any()
        return is_visit | (~is_call & (is_visit_sheet | listed_for_a_visit))

    def table(self, listed_for_a_visit: Flags) -> pa.Table:
        """Return a row for each attempt, and for each blank row of a sheet, in the schema ATTEMPTS.

        `listed_for_a_visit` flags the rows whose mother was on that week's list of visits and on no call list.
        """
        zeros = np.zeros(len(self.days), np.int32)
        caller_codes, callers = values.distinct_of(self.chunk, "caller")
        shared = {
            "path": pa.DictionaryArray.from_arrays(zeros, [self.chunk.path]),
            "user_id": self.ids,
            "source": pa.DictionaryArray.from_arrays(zeros, [self.chunk.origin]),
            "caller": pa.array(callers, pa.string()).dictionary_encode().take(caller_codes),
            "sheets": self.weeks,
            "is_visit": self._is_visit(listed_for_a_visit),
        }
        parts = []
        for number, attempt in enumerate(self.attempts, start=1):
            days = np.where(attempt.own_days == NEVER, self.days, attempt.own_days)
            per_attempt = {
                "days": days,
                "hour": attempt.hours,
                "number": np.full(len(days), number, np.int8),
                "outcome": attempt.column.outcomes,
                "dialled": attempt.dialled,
            }
            is_kept = (days != NEVER) & (self._on_sheet | attempt.dialled | attempt.undialled)
            parts.append(pa.table(shared | per_attempt, ATTEMPTS).filter(is_kept))
        return pa.concat_tables(parts)

    def outcomes_in_log(self) -> list[pd.DataFrame]:
        """Return a table for each attempt, with the log's filled outcomes, their weeks, and whether each is unclear.

        Rows of call sheets are left out. `place` is a text for messages, with `{}` where the row number goes.
        """
        vocabulary = Vocabulary.with_own_words(self._settings.outcomes)
        tables = []
        for attempt in [] if self._on_sheet.all() else self.attempts:
            column = attempt.column
            written = {
                "week": monday_number(np.where(attempt.own_days == NEVER, self.days, attempt.own_days)),
                "unclear": column.rows(lambda text: not (vocabulary.outcome(text) or vocabulary.alarm(text))),
                "text": pd.array(column.texts, "str").take(column.codes),
                "place": f"{self.chunk.origin}, row {{}}, column {column.header}",
                "row": self.chunk.rows,
            }
            tables.append(pd.DataFrame(written)[column.filled & ~self._on_sheet])
        return tables
