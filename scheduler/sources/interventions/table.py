"""Reads the interventions table, with the sheets that the cache has."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings
from scheduler.holds.causes import Cause, Hold
from scheduler.records.arrays import Array
from scheduler.records.arrow import series, true
from scheduler.records.days import NEVER, date_of, day_number, monday_number, mother_weeks
from scheduler.records.ids import find
from scheduler.records.outcomes import Outcome
from scheduler.records.tables import Attempts, Roster, ServiceCalls
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import dated, hour_of
from scheduler.sources.cells.dates import span_of
from scheduler.sources.chunk import LOOSE, Chunk, Role, as_one_text
from scheduler.sources.interventions import notes, reviews
from scheduler.sources.interventions.attempts import AttemptRows
from scheduler.sources.interventions.printed import PrintedText
from scheduler.sources.interventions.sheet_dates import SheetDates, is_date, sheet_weeks
from scheduler.sources.report import FEW, ReadReport, is_quotable
from scheduler.sources.tables.feed import STRANGERS
from scheduler.store.sheet_cache import SheetCache

_LOG_DATE = "log date"  # intervention_date, on the rows that are on no sheet
_SHEET_WEEK = "sheet week"
_MOST_UNCLEAR = 0.2  # of a week's outcomes
_SHOWN_WORDS = 5


class _Reader:
    """Adds holds and answers to the report, and keeps the attempts."""

    def __init__(self, roster: Roster | None, team: list[str], settings: Settings, report: ReadReport) -> None:
        self.roster = roster
        self.settings = settings
        self.report = report
        self.printed = PrintedText(roster, team, settings)
        self.parts: list[pa.Table] = []
        self.outcomes_in_logs: list[pd.DataFrame] = []
        self.paths: set[str] = set()
        self.logs: set[str] = set()  # those of the paths with rows that are on no sheet
        self._week_of: dict[str, int] = {}  # by path

    def read(self, chunks: Iterable[Chunk]) -> None:
        for chunk, dates in dated(self._with_attempts(chunks), [_LOG_DATE], self.settings):
            weeks = chunk.columns[_SHEET_WEEK].to_numpy()
            columns = {name: cells for name, cells in chunk.columns.items() if name not in (_LOG_DATE, _SHEET_WEEK)}
            self._add(replace(chunk, columns=columns), weeks, SheetDates(dates[_LOG_DATE], dates[hour_of(_LOG_DATE)]))
        if _LOG_DATE in self.report.columns:
            self.report.columns["intervention_date"] = self.report.columns.pop(_LOG_DATE)

    def _with_attempts(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Yield logs and call sheets. A sheet's dates are set apart, since they need no year and no settled order."""
        for chunk in chunks:
            self.paths.add(chunk.path)
            if "decision" in chunk.columns:
                reviews.read(chunk, self.roster, self.settings)
            elif LOOSE in chunk.columns:
                texts = chunk.columns[LOOSE].to_pylist()
                self._add_loose(chunk, values.ids(chunk).to_pylist(), texts)
            else:
                weeks = sheet_weeks(chunk, self.settings)
                if (weeks != NEVER).any():
                    self._week_of[chunk.path] = int(weeks.min())
                elif "list_week" in chunk.columns:  # lines that a caller added come in a chunk of their own
                    weeks[:] = self._week_of.get(chunk.path, NEVER)
                cells = chunk.get("intervention_date")
                logged = pc.if_else(weeks == NEVER, cells, pa.nulls(len(weeks), cells.type))
                yield replace(
                    chunk,
                    columns=chunk.columns | {_LOG_DATE: logged, _SHEET_WEEK: pa.array(weeks)},
                    headers=chunk.headers | {_LOG_DATE: chunk.headers["intervention_date"]},
                )

    def _add_loose(self, chunk: Chunk, ids: list[str], texts: list[str]) -> None:
        """Add a note for each of these texts, which are on no row of a sheet's table."""
        week = self._week_of.get(chunk.path, NEVER)
        day = None if week == NEVER else date_of(week)
        for user_id, text, row in zip(ids, texts, chunk.rows.tolist(), strict=True):
            if " " in user_id:
                user_id, text = "", as_one_text([user_id, text])
            if text:
                hold = Hold(user_id, Cause.NOTE, day, text, self.settings.today(), chunk.origin, row, on_sheet=True)
                self.report.holds.append(hold)

    def _add_loose_rows(self, chunk: Chunk) -> None:
        columns = {name: notes.NoteColumn(chunk, name) for name in chunk.columns}
        texts = []
        for row in range(len(chunk.rows)):
            cells = {name: column.text(row) for name, column in columns.items()}
            if is_date(cells["list_week"], self.settings):
                del cells["list_week"]
            texts.append(as_one_text(cells.values()))
        self._add_loose(chunk, [""] * len(texts), texts)

    def _add(self, chunk: Chunk, weeks: Array, logged: SheetDates) -> None:
        ids = values.ids(chunk)
        typed_over: list[notes.NoteFinding] = []
        mothers = []
        if "list_week" in chunk.columns:
            chunk = self.printed.with_columns_known(chunk, weeks)
            mothers = self.printed.mothers(chunk, ids, weeks)
            if (is_loose := self.printed.is_loose(ids, mothers)).any():
                self._add_loose_rows(chunk.keep(is_loose))
                kept = ~is_loose
                chunk, ids, weeks = chunk.keep(kept), ids.filter(kept), weeks[kept]
                logged = SheetDates(logged.days[kept], logged.hours[kept])
                mothers = [mothers[row] for row in np.flatnonzero(kept)]
            typed_over += self.printed.typed_over(chunk, mothers)
        if "list_week" not in chunk.columns or (weeks == NEVER).any():
            self.logs.add(chunk.path)

        rows = AttemptRows(chunk, ids, weeks, logged, self.settings)
        written = notes.CallerNotes(chunk, ids, [attempt.column for attempt in rows.attempts], rows.days, self.settings)
        findings = [*written.findings(), *typed_over]
        self.report.holds += [hold for finding in findings for hold in written.holds(finding)]
        self._describe(rows)
        if not self.report.problems:
            dialled = np.any([attempt.dialled for attempt in rows.attempts], axis=0)
            undated = dialled & (rows.days == NEVER) & ~np.any([finding.rows for finding in findings], axis=0)
            chunk.refuse("intervention_date", undated, "is blank, though there is an outcome", quote=False)
        self.parts.append(rows.table(np.array([her.is_for_a_visit for her in mothers] or False)))
        self.outcomes_in_logs += rows.outcomes_in_log()

    def _describe(self, rows: AttemptRows) -> None:
        """Record how the columns were read, for `faircall check`."""
        chunk = rows.chunk
        ways = dict.fromkeys(["outcome", *chunk.with_role(Role.ATTEMPT)], "outcomes")
        ways |= dict.fromkeys(chunk.with_role(Role.ATTEMPT_DATE), "dates of later attempts")
        ways |= dict.fromkeys(["notes", *chunk.with_role(Role.NOTE)], "free text")
        for name in ways.keys() & chunk.columns.keys():
            self.report.understood(chunk.headers[name] if ":" in name else name, chunk.headers[name], ways[name])
        if "list_week" in chunk.columns:
            self.report.understood("list_week", chunk.headers["list_week"], "Mondays", span_of(rows.weeks))
        if span := span_of(rows.first_days[rows.weeks != NEVER]):
            self.report.understood(_LOG_DATE, chunk.headers["intervention_date"], "dates, by the sheet's week", span)
        filled = np.any([rows.first_days != NEVER, *(attempt.column.filled for attempt in rows.attempts)], axis=0)
        self.report.skipped["blank rows, which say nothing"] += int((~filled).sum())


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


def _mothers_by_week(attempts: Attempts) -> dict[int, int]:
    """Return how many mothers each week's rows say something about, whether or not they are on the roster."""
    calls = attempts.take((attempts.dialled | attempts.undialled) & ~attempts.is_visit)
    days = np.append(calls.days, calls.sheets)
    _, first = np.unique(mother_weeks(np.tile(calls.mothers, 2), days), return_index=True)
    weeks, counts = np.unique(np.where(days == NEVER, NEVER, monday_number(days))[first], return_counts=True)
    return dict(zip(weeks.tolist(), counts.tolist(), strict=True))


def _service_calls(rows: pa.Table, cached: int, roster: Roster, settings: Settings, report: ReadReport) -> ServiceCalls:
    """Line the rows up with the roster. In the first `cached`, a blank id is an erased mother's."""
    ids = rows["user_id"].combine_chunks()
    mothers = find(roster.ids, ids)
    known = mothers >= 0
    strangers = pc.dictionary_encode(ids.filter(~known))
    mothers[~known] = len(roster.ids) + strangers.indices.to_numpy()
    source, caller = (rows[name].combine_chunks() for name in ("source", "caller"))
    attempts = Attempts(
        mothers=mothers,
        source=source.indices.to_numpy().astype(np.int64),
        caller=caller.indices.to_numpy().astype(np.int64),
        **{
            name: rows[name].to_numpy()
            for name in ("days", "hour", "sheets", "number", "outcome", "is_visit", "dialled")
        },
    )
    future = attempts.days > day_number(settings.today())
    has_id = true(pc.not_equal(ids, ""))
    report.skipped["rows not dialled"] += int(attempts.undialled.sum())
    report.doubtful["rows with no user_id"] += int((attempts.dialled & ~has_id)[cached:].sum())
    report.doubtful[STRANGERS] += int((attempts.dialled & has_id & ~known).sum())
    report.doubtful["rows dated after today"] += int((attempts.dialled & known & future).sum())
    return ServiceCalls(
        attempts=attempts.take(has_id & ~future),
        roster_size=len(roster.ids),
        strangers=series(strangers.dictionary),
        sources=source.dictionary.to_pylist(),
        callers=caller.dictionary.to_pylist(),
        mothers_by_week=_mothers_by_week(attempts),
    )


def read(
    chunks: Iterable[Chunk],
    roster: Roster | None,
    team: list[str],
    cache: SheetCache,
    settings: Settings,
    report: ReadReport,
) -> ServiceCalls:
    """Return the service calls in the chunks and in the cache. Holds and answers go to the report."""
    reader = _Reader(roster, team, settings, report)
    reader.read(chunks)
    if reader.outcomes_in_logs:
        _refuse_unclear_weeks(pd.concat(reader.outcomes_in_logs), report)
    if roster is None:
        return ServiceCalls.none()
    report.holds = notes.with_mothers_named(report.holds, roster)
    rows = pa.concat_tables([cache.rows, *reader.parts]).unify_dictionaries().combine_chunks()
    if not report.problems:
        # A workbook beside the tables may hold other tables too.
        cache.add(sorted(path for path in reader.paths - reader.logs if "/" in path), rows[len(cache.rows) :])
    earlier = int((cache.rows["number"].to_numpy() == 1).sum())
    report.rows += earlier
    report.skipped["rows on sheets that were read before"] += earlier
    return _service_calls(rows, len(cache.rows), roster, settings, report) if len(rows) else ServiceCalls.none()
