"""Reads the tables from PostgreSQL, MySQL or MariaDB, read-only. The server itself summarises the call log."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from sqlglot import exp

from scheduler.config import Settings
from scheduler.records.tables import Roster
from scheduler.sources import undeclared
from scheduler.sources.cells import durations, statuses
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.engines import local
from scheduler.sources.engines.catalogue import Catalogue, DatabaseColumn, DatabaseTable
from scheduler.sources.engines.dialects import Dialect, weekly_states
from scheduler.sources.files.reading import check_lengths
from scheduler.sources.report import CallWithHold, ReadReport, UndeclaredColumn
from scheduler.sources.roles import Roles
from scheduler.sources.tables import calls

_BATCH_ROWS = 100_000
# A time zone's changes of UTC offset are looked for this far before and after the week.
_OFFSETS_BEFORE = timedelta(days=3660)
_OFFSETS_AFTER = timedelta(days=370)


def _utc_to_local(stamp: exp.Expression, zone: str, week: date) -> exp.Expression:
    """Return SQL that converts a UTC timestamp to the local time of `zone`, for the years around `week`.

    MySQL knows zones by name only if an administrator has loaded them, so the SQL lists the offsets.
    """
    hours = pd.date_range(week - _OFFSETS_BEFORE, week + _OFFSETS_AFTER, freq="30min")
    offsets = (hours.tz_localize("UTC").tz_convert(zone).tz_localize(None) - hours).total_seconds().astype(int)
    changes = (np.flatnonzero(np.diff(offsets)) + 1).tolist()
    branches = [exp.If(this=stamp < str(hours[k]), true=exp.convert(int(offsets[k - 1]))) for k in changes]
    last = exp.convert(int(offsets[-1]))
    seconds = exp.Case(ifs=branches, default=last) if branches else last
    return exp.Anonymous(this="TIMESTAMPADD", expressions=[exp.var("SECOND"), seconds, stamp])


class Database:
    """The Source for an open database connection."""

    def __init__(self, connection: sa.Connection, dialect: Dialect, settings: Settings) -> None:
        self.connection = connection
        self.dialect = dialect
        self.settings = settings
        self.catalogue = Catalogue(connection, dialect, settings)

    def unread(self, reports: list[ReadReport], roster: Roster | None) -> list[str]:
        """Return no question, since a database's other tables are not Faircall's to ask about."""
        return []

    def chunks(self, roles: Roles) -> Iterator[Chunk]:
        """Yield the rows of the table that `roles` is for. Cells are fetched as text, and parsed as a file's are."""
        report = roles.report
        table = self.catalogue.describe(roles)
        if table is None:
            return
        report.check_size(report.origin, self._count(table))
        headers = {name: column.title for name, column in table.columns.items()}
        query = exp.select(*(column.text for column in table.columns.values())).from_(table.name)
        for part in self._run(query.sql(self.dialect), streamed=True):
            cells = {name: pa.array(texts, pa.string()) for name, texts in zip(table.columns, part, strict=True)}
            rows = np.arange(len(part[0])) + report.rows + 1
            report.rows += len(rows)
            chunk = Chunk((report.origin,), np.zeros(len(rows), np.int32), rows, cells, headers, report)
            check_lengths(chunk)
            undeclared.record_columns(chunk)
            yield chunk

    def weekly_states(self, week: date, roles: Roles, wanted: pa.Schema) -> pa.Table:
        """Run sql/weekly_states.sql on the call log for the Monday `week`, and return the `wanted` columns.

        The server runs it if dates and durations have proper types. Otherwise the rows are fetched, and DuckDB runs it.
        """
        report = roles.report
        table = self.catalogue.describe(roles)
        assert table  # the call log is required, so `describe` raises if it is absent
        duration = table.columns.get("duration")
        if not (table.columns["startdatetime"].is_time and duration and duration.is_number):
            report.warnings.append("The calls table lacks typed dates or durations, so its rows had to be fetched.")
            return local.summarise(self.chunks(roles), self.settings, week, wanted)
        report.understood("startdatetime", table.columns["startdatetime"].title, "dates")
        for name, column in table.columns.items():
            if name.startswith(Role.UNDECLARED):
                report.undeclared[column.title] = self._summarise_undeclared(table, column)
        if not table.columns["startdatetime"].has_clock:
            wanted = calls.UNTIMED_STATES
        source = self._clean_calls(table, week, report)
        parts = self._run(weekly_states(self.dialect, source, self.settings, week, wanted))
        batches = [pa.record_batch(list(map(pa.array, part)), wanted.names).cast(wanted) for part in parts]
        return pa.Table.from_batches(batches, wanted)

    def _rows(self, query: exp.Select) -> list[tuple[object, ...]]:
        return [row for part in self._run(query.sql(self.dialect)) for row in zip(*part, strict=True)]

    def _summarise_undeclared(self, table: DatabaseTable, column: DatabaseColumn) -> UndeclaredColumn:
        """Summarise a column that has no role, on the server. Numbers that never repeat count as row numbers."""
        distinct = exp.Count(this=exp.Distinct(expressions=[exp.func("COALESCE", self._exact_text(column), "''")]))
        ((rows, different),) = self._rows(exp.select("COUNT(*)", distinct).from_(table.name))
        summary = UndeclaredColumn.unreadable() if different not in (0, 1) else UndeclaredColumn()
        return replace(summary, rows=int(str(rows)), holds_row_numbers=column.is_number and rows == different)

    def _exact_text(self, column: DatabaseColumn) -> exp.Expression:
        """Return SQL for the column as text that is compared case-sensitively."""
        text = exp.cast(column.cell, "text")
        if self.dialect is Dialect.MYSQL:  # its default collation would merge the ids ab and AB
            return exp.Collate(this=text, expression=exp.var("utf8mb4_bin"))
        return text

    def _talk_seconds(self, table: DatabaseTable, report: ReadReport) -> exp.Expression:
        """Return SQL for each call's seconds of talk, which are 0 if its status says that nobody answered.

        Calls whose status requires a hold are added to the report. tables/calls.py does the same for files.
        """
        duration = table.columns["duration"]
        seconds = duration.cell
        if self.dialect is Dialect.POSTGRES:  # PostgreSQL treats NaN as larger than any number
            seconds = exp.Nullif(this=exp.cast(seconds, "double"), expression=exp.cast("'NaN'", "double"))
        unit = self.settings.duration_unit or "seconds"
        report.understood("duration", duration.title, unit)
        if unit != "seconds":
            seconds = seconds * durations.SECONDS_IN[unit]
        calls_with_seconds = exp.Count(this=exp.case().when(seconds > 0, exp.convert(1)))
        for name in calls.status_columns(table.columns):
            status = self._exact_text(table.columns[name])
            query = (
                exp.select(status, calls_with_seconds).from_(table.name).group_by("1").limit(statuses.MAX_STATUSES + 1)
            )
            has_seconds = {str(text or ""): bool(rows) for text, rows in self._rows(query)}
            if unanswered := statuses.unanswered(table.columns[name].title, has_seconds, self.settings, report):
                seconds = exp.case().when(status.isin(*unanswered), exp.convert(0)).else_(seconds)
            if hold_statuses := statuses.requiring_hold(has_seconds, self.settings):
                cells = (table.columns["user_id"].text, exp.cast(table.columns["startdatetime"].cell, "date"), status)
                for user_id, day, text in self._rows(
                    exp.select(*cells).from_(table.name).where(status.isin(*hold_statuses))
                ):
                    call = CallWithHold(str(user_id or ""), cast(date, day), str(text), table.columns[name].title)
                    report.calls_with_holds.add(call)
        return seconds

    def _clean_calls(self, table: DatabaseTable, week: date, report: ReadReport) -> exp.Expression:
        """Return SQL for the call log under Faircall's names, with exact ids, local times and seconds of talk."""
        cells = {
            "user_id": self._exact_text(table.columns["user_id"]),
            "startdatetime": table.columns["startdatetime"].cell,
            "duration": self._talk_seconds(table, report),
        }
        if table.columns["startdatetime"].is_utc:
            cells["startdatetime"] = _utc_to_local(cells["startdatetime"], self.settings.timezone, week)
        hour = exp.Extract(this=exp.var("HOUR"), expression=exp.cast(cells["startdatetime"], "datetime"))
        cells["hour_of_day"] = exp.cast(hour, "int")
        return exp.select(*(cell.as_(name) for name, cell in cells.items())).from_(table.name).subquery("source")

    def _run(self, sql: str, streamed: bool = False) -> Iterator[list[tuple[object, ...]]]:
        """Run a query, and yield its result in batches, each as a list of columns.

        `streamed` saves memory, but PostgreSQL then makes no parallel plan.
        """
        options = {"no_parameters": True, "stream_results": streamed or self.dialect is Dialect.MYSQL}
        with self.connection.exec_driver_sql(sql, execution_options=options) as result:
            for rows in result.partitions(_BATCH_ROWS):
                yield list(zip(*rows, strict=True))

    def _count(self, table: DatabaseTable) -> int:
        sql = exp.select("COUNT(*)").from_(table.name).sql(self.dialect)
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).scalar_one()
