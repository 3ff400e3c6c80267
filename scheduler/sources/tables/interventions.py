"""The service calls that were attempted, and those left undialled, from a log or from filled-in call sheets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings
from scheduler.holds.causes import Hold
from scheduler.records.arrow import series, true
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, date_of, day_number, monday_number
from scheduler.records.ids import find
from scheduler.records.labels import header_key
from scheduler.records.outcomes import Outcome, Vocabulary
from scheduler.records.phones import NO_NUMBER, phone_numbers
from scheduler.records.tables import Attempts, ServiceCalls
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import dated
from scheduler.sources.cells.dates import span_of
from scheduler.sources.cells.sheet_dates import sheet_days, sheet_weeks
from scheduler.sources.chunk import Chunk, Tally
from scheduler.sources.formats import headers
from scheduler.sources.tables import notes
from scheduler.sources.tables.notes import OutcomeColumn
from scheduler.sources.tables.unclear import WrittenOutcomes

_LOG_DATE = "log date"  # intervention_date, on the rows that are on no sheet
_SHEET_WEEK = "sheet week"
_CONVERSATIONS = (Outcome.REACHED, Outcome.OPTED_OUT, Outcome.LOSS)
_FAILURES = (Outcome.NOT_REACHED, Outcome.CALL_BACK, Outcome.WRONG_NUMBER)


def _with_weeks(chunks: Iterable[Chunk], settings: Settings) -> Iterator[Chunk]:
    """Sets a sheet's dates apart, because they need neither a year nor a settled order."""
    for chunk in chunks:
        weeks = sheet_weeks(chunk, settings)
        cells = chunk.get("intervention_date")
        logged = pc.if_else(weeks == NEVER, cells, pa.nulls(len(weeks), cells.type))
        yield replace(
            chunk,
            columns=chunk.columns | {_LOG_DATE: logged, _SHEET_WEEK: pa.array(weeks)},
            headers=chunk.headers | {_LOG_DATE: chunk.headers.get("intervention_date", "")},
        )


def _is_count(chunk: Chunk, name: str) -> bool:
    """Whether a column such as `attempt 1` holds a length or a count, and so no outcome."""
    _, texts = values.distinct(chunk.columns[name])
    numbers = values.numbers(texts[~values.is_blank(texts)], ".")
    return bool(np.isfinite(numbers).all() and (numbers > 1).any())


@dataclass(frozen=True)
class _AttemptColumns:
    """The names of the columns that describe a row's attempts."""

    outcomes: list[str]  # from the first attempt on
    later_dates: list[str]  # from the second on


def _attempt_columns(chunk: Chunk, is_sheet: bool) -> _AttemptColumns:
    if "intervention_date" not in chunk.columns:  # a tab of remarks
        return _AttemptColumns(outcomes=[], later_dates=[])
    further = [name for name in chunk.others if headers.is_attempt(chunk.headers[name])]
    later_dates = [name for name in further if headers.is_date(chunk.headers[name])]
    later_outcomes = [name for name in further if name not in later_dates and not _is_count(chunk, name)]
    first = ["outcome"]
    if is_sheet and "outcome" not in chunk.columns:  # a caller may have renamed it
        first = [name for name in chunk.others if headers.is_outcome(chunk.headers[name])][:1]
    return _AttemptColumns(outcomes=first + later_outcomes, later_dates=later_dates)


@dataclass(frozen=True)
class _Rows:
    """What all the attempts in a chunk's rows have in common."""

    chunk: Chunk
    ids: pa.Array
    weeks: Array  # the Monday of the sheet that the row is on, or NEVER
    days: Array  # of the first attempt, or else that Monday
    held: Array
    callers: Array  # positions in _Reader.callers


class _Reader:
    def __init__(self, settings: Settings, tally: Tally) -> None:
        self.settings = settings
        self.tally = tally
        self.vocabulary = Vocabulary.of(settings.outcomes)
        self.sources: list[str] = []
        self.callers: list[str] = []
        self.ids: list[pa.Array] = []
        self.parts: list[Attempts] = []
        self.written = WrittenOutcomes()

    def add(self, chunk: Chunk, log_days: Array) -> None:
        weeks = chunk.columns[_SHEET_WEEK].to_numpy()
        chunk = replace(chunk, columns={k: v for k, v in chunk.columns.items() if k not in (_LOG_DATE, _SHEET_WEEK)})
        self.sources.append(chunk.origin)
        ids = values.ids(chunk)
        named = _attempt_columns(chunk, is_sheet=bool((weeks != NEVER).any()))
        outcomes = {name: OutcomeColumn(chunk, name, self.vocabulary) for name in named.outcomes}
        first_days = self._first_days(chunk, log_days, weeks)
        self._note_columns(chunk, named, weeks, first_days)
        row_days = np.where(first_days == NEVER, weeks, first_days)
        held = self._hold(chunk, ids, outcomes, row_days)
        rows = _Rows(chunk=chunk, ids=ids, weeks=weeks, days=row_days, held=held, callers=self._callers(chunk))

        later_days = [self._later_days(chunk, name, row_days) for name in named.later_dates]
        for own_days, column in zip_longest([first_days, *later_days], outcomes.values()):
            if own_days is None:
                own_days = np.full(len(weeks), NEVER)
            self._add_attempt(rows, column or OutcomeColumn(chunk, "absent", self.vocabulary), own_days)
        filled = np.any([first_days != NEVER, *(column.filled for column in outcomes.values())], axis=0)
        self.tally.skipped["blank rows, which say nothing"] += int((~filled).sum())

    def _callers(self, chunk: Chunk) -> Array:
        column = next((name for name in chunk.others if header_key(chunk.headers[name]) == "caller"), "absent")
        codes, names = values.distinct_of(chunk, column)
        first = len(self.callers)
        self.callers += names.tolist()
        return first + codes.astype(np.int64)

    def _note_columns(self, chunk: Chunk, named: _AttemptColumns, weeks: Array, first_days: Array) -> None:
        ways = dict.fromkeys(named.outcomes, "outcomes") | dict.fromkeys(named.later_dates, "dates of later attempts")
        ways["notes"] = "free text"
        for name, way in ways.items():
            if name in chunk.columns:
                header = chunk.headers[name]
                self.tally.understood(header.strip() if name in chunk.others else name, header, way)
        if "list_week" in chunk.columns:
            self.tally.understood("list_week", chunk.headers["list_week"], "Mondays", span_of(weeks))
        if span := span_of(first_days[weeks != NEVER]):
            self.tally.understood(_LOG_DATE, chunk.headers["intervention_date"], "dates, by the sheet's week", span)

    def _add_attempt(self, rows: _Rows, column: OutcomeColumn, own_days: Array) -> None:
        """Adds the first attempt of every row, or the second, and so on."""
        attempts = self._attempts(column, own_days, rows)
        if not self.tally.problems:
            undated = attempts.dialled & (attempts.days == NEVER) & ~rows.held
            rows.chunk.refuse("intervention_date", undated, "is blank, though there is an outcome", quote=False)
        on_sheet = rows.weeks != NEVER
        telling = (attempts.days != NEVER) & (on_sheet | attempts.dialled | attempts.undialled)
        self.ids.append(rows.ids.filter(telling))
        self.parts.append(attempts.take(telling))
        self.written.add(rows.chunk, column, np.where(on_sheet, rows.weeks, monday_number(attempts.days)))

    def _first_days(self, chunk: Chunk, log_days: Array, weeks: Array) -> Array:
        on_sheet = weeks != NEVER
        days = log_days.astype(np.int64)
        if on_sheet.any():
            days[on_sheet] = sheet_days(chunk.get("intervention_date").filter(on_sheet), weeks[on_sheet], self.settings)
        return days

    def _later_days(self, chunk: Chunk, name: str, row_days: Array) -> Array:
        """A further attempt's date is settled by the week of the first."""
        known = row_days != NEVER
        days = np.full(len(known), NEVER)
        days[known] = sheet_days(chunk.columns[name].filter(known), monday_number(row_days[known]), self.settings)
        return days

    def _attempts(self, column: OutcomeColumn, own_days: Array, rows: _Rows) -> Attempts:
        weeks = rows.weeks
        undialled = column.says(Outcome.NOT_DIALLED)
        return Attempts(
            mothers=np.zeros(len(weeks), np.int64),  # found later, for all chunks at once
            days=np.where(own_days == NEVER, rows.days, own_days),
            sheets=weeks,
            dialled=(column.filled | (own_days != NEVER)) & ~undialled,
            undialled=undialled,
            reached=column.says(*_CONVERSATIONS),
            missed=column.says(*_FAILURES),
            call_back=column.says(Outcome.CALL_BACK),
            source=np.full(len(weeks), len(self.sources) - 1),
            caller=rows.callers,
        )

    def _hold(self, chunk: Chunk, ids: pa.Array, outcomes: dict[str, OutcomeColumn], days: Array) -> Array:
        """Adds the chunk's holds to the tally, and returns their rows."""
        contact = {header_key(chunk.headers[name]): name for name in chunk.others}
        held = np.zeros(len(days), bool)
        written = notes.Written(chunk, ids, outcomes, days)
        for finding in notes.findings(chunk, outcomes, self.vocabulary):
            held |= finding.rows
            rows = np.flatnonzero(finding.rows)
            if not len(rows):
                continue
            phones, names = (values.text(chunk.get(contact.get(name, name)).take(rows)) for name in ("phone", "name"))
            numbers = phone_numbers(series(values.unwrap(phones))).tolist()
            for row, number, name in zip(rows.tolist(), numbers, names.to_pylist(), strict=True):
                hold = Hold(
                    user_id=ids[row].as_py(),
                    cause=finding.cause,
                    day=None if days[row] == NEVER else date_of(days[row]),
                    text=finding.column.text(row),
                    source=chunk.origin,
                    row=int(chunk.rows[row]),
                    column=finding.column.header,
                    seen=self.settings.today(),
                    number_on_row=None if number == NO_NUMBER else number,
                    name=name,
                    on_sheet=written.is_sheet,
                    notes_hash=written.notes_hash(row),
                    sheet_hash=written.sheet_hash,
                )
                self.tally.holds.append(hold)
        return held


def _rows_by_week(ids: pa.Array, attempts: Attempts) -> dict[int, int]:
    """How many mothers each week's rows say something about, whether or not they are on the roster."""
    telling = attempts.dialled | attempts.undialled
    codes = pc.dictionary_encode(ids).indices.to_numpy()[telling]
    weeks = np.append(monday_number(attempts.days[telling]), attempts.sheets[telling])
    pairs = pd.DataFrame({"mother": np.tile(codes, 2), "week": weeks}).drop_duplicates()
    return pairs["week"].value_counts().to_dict()  # type: ignore[return-value]


def read(chunks: Iterable[Chunk], roster_ids: pd.Series | None, settings: Settings, tally: Tally) -> ServiceCalls:
    reader = _Reader(settings, tally)
    for chunk, dates in dated(_with_weeks(chunks, settings), [_LOG_DATE], settings):
        reader.add(chunk, dates[_LOG_DATE])
    if _LOG_DATE in tally.columns:
        tally.columns["intervention_date"] = tally.columns.pop(_LOG_DATE)
    if reader.parts:
        reader.written.refuse_unclear_weeks(tally)
    if roster_ids is None or not reader.parts:
        return ServiceCalls.none()

    ids = pa.concat_arrays(reader.ids)
    attempts = replace(Attempts.join(reader.parts), mothers=find(roster_ids, ids))
    known = attempts.mothers >= 0
    future = attempts.days > day_number(settings.today())
    tally.skipped["rows not dialled"] += int(attempts.undialled.sum())
    tally.doubtful["rows whose user_id is not on the roster"] += int((attempts.dialled & ~known).sum())
    tally.doubtful["rows dated after today"] += int((attempts.dialled & known & future).sum())
    strangers = pc.dictionary_encode(ids.filter(~known))
    attempts.mothers[~known] = len(roster_ids) + strangers.indices.to_numpy()
    has_id = true(pc.not_equal(ids, ""))
    return ServiceCalls(
        attempts=attempts.take(has_id & ~future),
        roster_size=len(roster_ids),
        strangers=series(strangers.dictionary),
        sources=reader.sources,
        callers=reader.callers,
        mothers_by_week=_rows_by_week(ids, attempts),
    )
