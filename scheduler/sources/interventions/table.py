"""Reads the interventions table, and joins it with the cached sheets that were read before."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings
from scheduler.holds.causes import Cause, Hold
from scheduler.records.arrays import Days
from scheduler.records.arrow import as_flags, series
from scheduler.records.days import NEVER, date_of, day_number, monday_number, mother_weeks
from scheduler.records.ids import find
from scheduler.records.outcomes import Outcome
from scheduler.records.tables import Attempts, Roster, ServiceCalls
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import hour_of, with_dates
from scheduler.sources.cells.dates import span_of
from scheduler.sources.chunk import LOOSE_TEXT, Chunk, Role, join_cells
from scheduler.sources.interventions import notes, reviews
from scheduler.sources.interventions.attempts import AttemptRows
from scheduler.sources.interventions.printed import PrintedText
from scheduler.sources.interventions.sheet_dates import SheetDates, is_date, sheet_weeks
from scheduler.sources.report import FEW, ReadReport, is_quotable
from scheduler.sources.tables.feed import NOT_ON_ROSTER
from scheduler.store.sheet_cache import SheetCache

_LOG_DATE = "log date"  # intervention_date, on the rows that are on no sheet
_SHEET_WEEK = "sheet week"
_MAX_UNCLEAR_SHARE = 0.2  # of a week's outcomes
_SHOWN_WORDS = 5


class _Reader:
    """A reader of the table's chunks, which collects their attempts and adds their holds and answers to the report."""

    def __init__(self, roster: Roster | None, team: list[str], settings: Settings, report: ReadReport) -> None:
        self.roster = roster
        self.settings = settings
        self.report = report
        self.printed = PrintedText(roster, team, settings)
        self.parts: list[pa.Table] = []
        self.outcomes_in_logs: list[pd.DataFrame] = []
        self.paths: set[str] = set()
        self.logs: set[str] = set()  # the paths that have rows of a log, and not only of sheets
        self._week_of: dict[str, int] = {}  # by path

    def read(self, chunks: Iterable[Chunk]) -> None:
        """Read all the chunks: logs, call sheets and reviews."""
        for chunk, dates in with_dates(self._chunks_with_attempts(chunks), [_LOG_DATE], self.settings):
            weeks = chunk.columns[_SHEET_WEEK].to_numpy()
            columns = {name: cells for name, cells in chunk.columns.items() if name not in (_LOG_DATE, _SHEET_WEEK)}
            self._add(replace(chunk, columns=columns), weeks, SheetDates(dates[_LOG_DATE], dates[hour_of(_LOG_DATE)]))
        if _LOG_DATE in self.report.columns:
            self.report.columns["intervention_date"] = self.report.columns.pop(_LOG_DATE)

    def _chunks_with_attempts(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Yield the chunks of logs and call sheets. Reviews and loose text are read here, and are not yielded.

        Only a log's dates are copied to the column _LOG_DATE, because a sheet's dates need no year and no date order.
        """
        for chunk in chunks:
            self.paths.add(chunk.path)
            if "decision" in chunk.columns:
                reviews.read(chunk, self.roster, self.settings)
            elif LOOSE_TEXT in chunk.columns:
                texts = chunk.columns[LOOSE_TEXT].to_pylist()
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
        """Add a hold for each of these texts, which were typed outside the rows of a sheet's table."""
        week = self._week_of.get(chunk.path, NEVER)
        day = None if week == NEVER else date_of(week)
        for user_id, text, row in zip(ids, texts, chunk.rows.tolist(), strict=True):
            if " " in user_id:
                user_id, text = "", join_cells([user_id, text])
            if text:
                hold = Hold(user_id, Cause.NOTE, day, text, self.settings.today(), chunk.origin, row, on_sheet=True)
                self.report.holds.append(hold)

    def _add_loose_rows(self, chunk: Chunk) -> None:
        """Add a hold for each of the chunk's rows, with its cells joined into one text."""
        columns = {name: notes.NoteColumn(chunk, name) for name in chunk.columns}
        texts = []
        for row in range(len(chunk.rows)):
            cells = {name: column.text(row) for name, column in columns.items()}
            if is_date(cells["list_week"], self.settings):
                del cells["list_week"]
            texts.append(join_cells(cells.values()))
        self._add_loose(chunk, [""] * len(texts), texts)

    def _add(self, chunk: Chunk, weeks: Days, logged: SheetDates) -> None:
        """Collect a chunk's attempts and holds. `weeks` and `logged` are as in AttemptRows."""
        ids = values.ids(chunk)
        typed_over: list[notes.NoteFinding] = []
        printed_rows = []
        if "list_week" in chunk.columns:
            chunk = self.printed.with_columns_known(chunk, weeks)
            printed_rows = self.printed.printed_rows(chunk, ids, weeks)
            if (is_loose := self.printed.is_loose(ids, printed_rows)).any():
                self._add_loose_rows(chunk.keep(is_loose))
                kept = ~is_loose
                chunk, ids, weeks = chunk.keep(kept), ids.filter(kept), weeks[kept]
                logged = SheetDates(logged.days[kept], logged.hours[kept])
                printed_rows = [printed_rows[row] for row in np.flatnonzero(kept)]
            typed_over += self.printed.typed_over(chunk, printed_rows)
        if "list_week" not in chunk.columns or (weeks == NEVER).any():
            self.logs.add(chunk.path)

        rows = AttemptRows(chunk, ids, weeks, logged, self.settings)
        caller_notes = notes.CallerNotes(
            chunk, ids, [attempt.column for attempt in rows.attempts], rows.days, self.settings
        )
        findings = [*caller_notes.findings(), *typed_over]
        self.report.holds += [hold for finding in findings for hold in caller_notes.holds(finding)]
        self._describe(rows)
        if not self.report.problems:
            dialled = np.any([attempt.dialled for attempt in rows.attempts], axis=0)
            undated = dialled & (rows.days == NEVER) & ~np.any([finding.rows for finding in findings], axis=0)
            chunk.refuse("intervention_date", undated, "is blank, though there is an outcome", quote=False)
        self.parts.append(rows.table(np.array([printed_row.is_for_a_visit for printed_row in printed_rows] or False)))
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


def _refuse_unclear_weeks(outcomes: pd.DataFrame, report: ReadReport) -> None:
    """Refuse a week with many unknown outcomes. They are probably the programme's own words, and need a setting."""
    weeks = outcomes.groupby("week")["unclear"].agg(unclear="sum", total="size")
    weeks = weeks[(weeks["unclear"] > 1) & (weeks["unclear"] > _MAX_UNCLEAR_SHARE * weeks["total"])]
    if weeks.empty:
        return
    unclear = outcomes[outcomes["unclear"] & outcomes["week"].isin(weeks.index)]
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


def _service_calls(
    rows: pa.Table, cached_rows: int, roster: Roster, settings: Settings, report: ReadReport
) -> ServiceCalls:
    """Match the attempts in `rows` to the roster, and count the unusable ones in the report.

    The first `cached_rows` come from the cache, where a blank id belongs to an erased mother and is not a fault.
    """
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
    has_id = as_flags(pc.not_equal(ids, ""))
    report.skipped["rows not dialled"] += int(attempts.undialled.sum())
    report.doubtful["rows with no user_id"] += int((attempts.dialled & ~has_id)[cached_rows:].sum())
    report.doubtful[NOT_ON_ROSTER] += int((attempts.dialled & has_id & ~known).sum())
    report.doubtful["rows dated after today"] += int((attempts.dialled & known & future).sum())
    return ServiceCalls(
        attempts=attempts.take(has_id & ~future),
        roster_size=len(roster.ids),
        unknown_ids=series(strangers.dictionary),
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
    """Return the service calls in the chunks and in the cache, and add holds and answers to the report.

    `team` has the names of the callers and visitors. Newly read sheets are added to the cache.
    """
    reader = _Reader(roster, team, settings, report)
    reader.read(chunks)
    if reader.outcomes_in_logs:
        _refuse_unclear_weeks(pd.concat(reader.outcomes_in_logs), report)
    if roster is None:
        return ServiceCalls.none()
    report.holds = notes.with_mothers_named(report.holds, roster)
    rows = pa.concat_tables([cache.rows, *reader.parts]).unify_dictionaries().combine_chunks()
    if not report.problems:
        # Only files in a folder are cached, because a workbook beside the tables may hold other tables too.
        cache.add(sorted(path for path in reader.paths - reader.logs if "/" in path), rows[len(cache.rows) :])
    earlier = int((cache.rows["number"].to_numpy() == 1).sum())
    report.rows += earlier
    report.skipped["rows on sheets that were read before"] += earlier
    return _service_calls(rows, len(cache.rows), roster, settings, report) if len(rows) else ServiceCalls.none()
