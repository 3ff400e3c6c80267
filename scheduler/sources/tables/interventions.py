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
from scheduler.records.outcomes import Outcome, Vocabulary
from scheduler.records.phones import NO_NUMBER, phone_numbers
from scheduler.records.tables import Attempts, Roster, ServiceCalls
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import dated
from scheduler.sources.cells.dates import span_of
from scheduler.sources.cells.sheet_dates import sheet_days, sheet_weeks
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.report import FEW, ReadReport, is_quotable
from scheduler.sources.tables import notes
from scheduler.sources.tables.feed import STRANGERS
from scheduler.sources.tables.notes import OutcomeColumn

_LOG_DATE = "log date"  # intervention_date, on the rows that are on no sheet
_SHEET_WEEK = "sheet week"
_MOST_UNCLEAR = 0.2  # of a week's outcomes
_SHOWN_WORDS = 5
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


def _is_visit(chunk: Chunk) -> Array:
    codes, kinds = values.distinct_of(chunk, "kind")
    kinds = kinds.str.lower().mask(values.is_blank(kinds), "call")
    chunk.refuse(
        "kind",
        ~kinds.isin(["call", "visit"]).to_numpy()[codes],
        "is neither call nor visit; mend it, or name the column in ignore_columns",
    )
    return (kinds == "visit").to_numpy()[codes]


@dataclass(frozen=True)
class _Rows:
    """What all the attempts in a chunk's rows have in common."""

    chunk: Chunk
    ids: pa.Array
    weeks: Array  # the Monday of the sheet that the row is on, or NEVER
    days: Array  # of the first attempt, or else that Monday
    held: Array
    is_visit: Array
    callers: Array  # positions in _Reader.callers


class _Reader:
    def __init__(self, roster: Roster | None, settings: Settings, report: ReadReport) -> None:
        self.roster = roster
        self.settings = settings
        self.report = report
        self.vocabulary = Vocabulary.of(settings.outcomes)
        self.sources: list[str] = []
        self.callers: list[str] = []
        self.ids: list[pa.Array] = []
        self.parts: list[Attempts] = []
        self.written: list[pd.DataFrame] = []  # every outcome that was filled in, with its week and its place

    def add(self, chunk: Chunk, log_days: Array) -> None:
        weeks = chunk.columns[_SHEET_WEEK].to_numpy()
        chunk = replace(chunk, columns={k: v for k, v in chunk.columns.items() if k not in (_LOG_DATE, _SHEET_WEEK)})
        self.sources.append(chunk.origin)
        ids = values.ids(chunk)
        names = ["outcome", *chunk.with_role(Role.ATTEMPT)] if "intervention_date" in chunk.columns else []
        outcomes = {name: OutcomeColumn(chunk, name, self.vocabulary) for name in names}
        first_days = self._first_days(chunk, log_days, weeks)
        self._note_columns(chunk, weeks, first_days)
        row_days = np.where(first_days == NEVER, weeks, first_days)
        held = self._hold(chunk, ids, outcomes, row_days)
        rows = _Rows(
            chunk=chunk,
            ids=ids,
            weeks=weeks,
            days=row_days,
            held=held,
            is_visit=_is_visit(chunk),
            callers=self._callers(chunk),
        )

        later_days = [self._later_days(chunk, name, row_days) for name in chunk.with_role(Role.ATTEMPT_DATE)]
        for own_days, column in zip_longest([first_days, *later_days], outcomes.values()):
            if own_days is None:
                own_days = np.full(len(weeks), NEVER)
            self._add_attempt(rows, column or OutcomeColumn(chunk, "absent", self.vocabulary), own_days)
        filled = np.any([first_days != NEVER, *(column.filled for column in outcomes.values())], axis=0)
        self.report.skipped["blank rows, which say nothing"] += int((~filled).sum())

    def _callers(self, chunk: Chunk) -> Array:
        codes, names = values.distinct_of(chunk, "caller")
        first = len(self.callers)
        self.callers += names.tolist()
        return first + codes.astype(np.int64)

    def _note_columns(self, chunk: Chunk, weeks: Array, first_days: Array) -> None:
        ways = dict.fromkeys(["outcome", *chunk.with_role(Role.ATTEMPT)], "outcomes")
        ways |= dict.fromkeys(chunk.with_role(Role.ATTEMPT_DATE), "dates of later attempts")
        ways |= dict.fromkeys(["notes", *chunk.with_role(Role.NOTE)], "free text")
        for name in ways.keys() & chunk.columns.keys():
            self.report.understood(chunk.headers[name] if ":" in name else name, chunk.headers[name], ways[name])
        if "list_week" in chunk.columns:
            self.report.understood("list_week", chunk.headers["list_week"], "Mondays", span_of(weeks))
        if span := span_of(first_days[weeks != NEVER]):
            self.report.understood(_LOG_DATE, chunk.headers["intervention_date"], "dates, by the sheet's week", span)

    def _add_attempt(self, rows: _Rows, column: OutcomeColumn, own_days: Array) -> None:
        """Adds the first attempt of every row, or the second, and so on."""
        attempts = self._attempts(column, own_days, rows)
        if not self.report.problems:
            undated = attempts.dialled & (attempts.days == NEVER) & ~rows.held
            rows.chunk.refuse("intervention_date", undated, "is blank, though there is an outcome", quote=False)
        on_sheet = rows.weeks != NEVER
        telling = (attempts.days != NEVER) & (on_sheet | attempts.dialled | attempts.undialled) & ~rows.is_visit
        self.ids.append(rows.ids.filter(telling))
        self.parts.append(attempts.take(telling))
        written = {
            "week": np.where(on_sheet, rows.weeks, monday_number(attempts.days)),
            "unclear": column.unclear,
            "text": column.texts.array.take(column.codes),
            "place": f"{rows.chunk.origin}, row {{}}, column {column.header}",
            "row": rows.chunk.rows,
        }
        self.written.append(pd.DataFrame(written)[column.filled])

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
        """Adds the chunk's holds to the report, and returns their rows."""
        held = np.zeros(len(days), bool)
        written = notes.Written(chunk, ids, outcomes, days)
        for finding in notes.findings(chunk, outcomes, self.roster, self.vocabulary):
            held |= finding.rows
            rows = np.flatnonzero(finding.rows)
            if not len(rows):
                continue
            phones, names = (values.text(chunk.get(name).take(rows)) for name in ("phone", "name"))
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
                self.report.holds.append(hold)
        return held


def _refuse_unclear_weeks(written: pd.DataFrame, report: ReadReport) -> None:
    """Refuse a week with so many unknown outcomes that they must be the programme's own words."""
    weeks = written.groupby("week")["unclear"].agg(unclear="sum", total="size")
    weeks = weeks[(weeks["unclear"] > 1) & (weeks["unclear"] > _MOST_UNCLEAR * weeks["total"])]
    if weeks.empty:
        return
    unclear = written[written["unclear"] & written["week"].isin(weeks.index)]
    first = unclear.iloc[0]
    week = weeks.loc[first["week"]]
    # What is typed only once or twice may be about one mother, and is not shown.
    common = [
        repr(text) for text, rows in unclear["text"].value_counts().items() if rows >= FEW and is_quotable(str(text))
    ]
    report.refuse(
        f"{first['place'].replace('{}', str(first['row']))}: {week['unclear']:,} of that week's {week['total']:,} "
        f"outcomes are not understood{', such as ' if common else ''}{', '.join(common[:_SHOWN_WORDS])}. "
        f"Under [outcomes], say which of these each word stands for: {', '.join(Outcome)}"
    )


def _rows_by_week(ids: pa.Array, attempts: Attempts) -> dict[int, int]:
    """How many mothers each week's rows say something about, whether or not they are on the roster."""
    telling = attempts.dialled | attempts.undialled
    codes = pc.dictionary_encode(ids).indices.to_numpy()[telling]
    weeks = np.append(monday_number(attempts.days[telling]), attempts.sheets[telling])
    pairs = pd.DataFrame({"mother": np.tile(codes, 2), "week": weeks}).drop_duplicates()
    return pairs["week"].value_counts().to_dict()  # type: ignore[return-value]


def read(chunks: Iterable[Chunk], roster: Roster | None, settings: Settings, report: ReadReport) -> ServiceCalls:
    reader = _Reader(roster, settings, report)
    for chunk, dates in dated(_with_weeks(chunks, settings), [_LOG_DATE], settings):
        reader.add(chunk, dates[_LOG_DATE])
    if _LOG_DATE in report.columns:
        report.columns["intervention_date"] = report.columns.pop(_LOG_DATE)
    if reader.parts:
        _refuse_unclear_weeks(pd.concat(reader.written), report)
    if roster is None or not reader.parts:
        return ServiceCalls.none()

    ids = pa.concat_arrays(reader.ids)
    attempts = replace(Attempts.join(reader.parts), mothers=find(roster.ids, ids))
    known = attempts.mothers >= 0
    future = attempts.days > day_number(settings.today())
    report.skipped["rows not dialled"] += int(attempts.undialled.sum())
    has_id = true(pc.not_equal(ids, ""))
    report.doubtful["rows with no user_id"] += int((attempts.dialled & ~has_id).sum())
    report.doubtful[STRANGERS] += int((attempts.dialled & has_id & ~known).sum())
    report.doubtful["rows dated after today"] += int((attempts.dialled & known & future).sum())
    strangers = pc.dictionary_encode(ids.filter(~known))
    attempts.mothers[~known] = len(roster.ids) + strangers.indices.to_numpy()
    return ServiceCalls(
        attempts=attempts.take(has_id & ~future),
        roster_size=len(roster.ids),
        strangers=series(strangers.dictionary),
        sources=reader.sources,
        callers=reader.callers,
        mothers_by_week=_rows_by_week(ids, attempts),
    )
