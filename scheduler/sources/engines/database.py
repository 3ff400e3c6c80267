"""PostgreSQL and MySQL or MariaDB as a source, read-only. The call log is summarised where it lies."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from sqlglot import exp

from scheduler.config import Settings
from scheduler.sources.cells import durations, statuses
from scheduler.sources.cells.statuses import Status
from scheduler.sources.chunk import Chunk, Tally
from scheduler.sources.engines import local
from scheduler.sources.engines.catalogue import Catalogue, Column, Table
from scheduler.sources.engines.dialects import Dialect, weekly_states
from scheduler.sources.formats import layout
from scheduler.sources.tables import calls

_BATCH_ROWS = 100_000
# The span in which a zone's changes of offset are looked for.
_OFFSETS_BEFORE = timedelta(days=3660)
_OFFSETS_AFTER = timedelta(days=370)


def _utc_to_local(stamp: exp.Expression, zone: str, week: date) -> exp.Expression:
    """MySQL knows zones by name only if an administrator has loaded them, so the offsets are spelled out."""
    hours = pd.date_range(week - _OFFSETS_BEFORE, week + _OFFSETS_AFTER, freq="30min")
    offsets = (hours.tz_localize("UTC").tz_convert(zone).tz_localize(None) - hours).total_seconds().astype(int)
    changes = (np.flatnonzero(np.diff(offsets)) + 1).tolist()
    branches = [exp.If(this=stamp < str(hours[k]), true=exp.convert(int(offsets[k - 1]))) for k in changes]
    last = exp.convert(int(offsets[-1]))
    seconds = exp.Case(ifs=branches, default=last) if branches else last
    return exp.Anonymous(this="TIMESTAMPADD", expressions=[exp.var("SECOND"), seconds, stamp])


class Database:
    def __init__(self, connection: sa.Connection, dialect: Dialect, settings: Settings) -> None:
        self.connection = connection
        self.dialect = dialect
        self.settings = settings
        self.catalogue = Catalogue(connection, dialect, settings)

    def chunks(self, tally: Tally) -> Iterator[Chunk]:
        """Fetches a table as text, so that its cells are read as a file's would be."""
        table = self.catalogue.describe(tally)
        if table is None:
            return
        tally.check_size(tally.origin, self._count(table))
        headers = {name: column.title for name, column in table.columns.items()}
        query = exp.select(*(column.text for column in table.columns.values())).from_(table.name)
        for part in self._run(query.sql(self.dialect), streamed=True):
            cells = {name: pa.array(found, pa.string()) for name, found in zip(table.columns, part, strict=True)}
            rows = np.arange(len(part[0])) + tally.rows + 1
            tally.rows += len(rows)
            for name, found in cells.items():
                layout.check_lengths(tally.origin, rows, headers[name], found)
            yield Chunk(origin=tally.origin, rows=rows, columns=cells, headers=headers, tally=tally)

    def weekly_states(self, week: date, tally: Tally) -> pa.Table:
        table = self.catalogue.describe(tally)
        assert table  # it is not one that may be absent
        duration = table.columns.get("duration")
        if not (table.columns["startdatetime"].is_time and duration and duration.is_number):
            tally.warnings.append("The calls table lacks typed dates or durations, so its rows had to be fetched.")
            return local.summarise(self.chunks(tally), self.settings, week)
        tally.understood("startdatetime", table.columns["startdatetime"].title, "dates")
        parts = self._run(weekly_states(self.dialect, self._clean_calls(table, week, tally), self.settings, week))
        batches = [pa.record_batch(list(map(pa.array, part)), calls.STATES.names).cast(calls.STATES) for part in parts]
        return pa.Table.from_batches(batches, calls.STATES)

    def _exact_text(self, column: Column) -> exp.Expression:
        text = exp.cast(column.cell, "text")
        if self.dialect is Dialect.MYSQL:  # its default collation would merge the ids ab and AB
            return exp.Collate(this=text, expression=exp.var("utf8mb4_bin"))
        return text

    def _talk_seconds(self, table: Table, tally: Tally) -> exp.Expression:
        """As calls.py reads a file's: in seconds, and none where the status says that nobody answered."""
        duration = table.columns["duration"]
        seconds = duration.cell
        if self.dialect is Dialect.POSTGRES:  # which holds NaN to be larger than any number
            seconds = exp.Nullif(this=exp.cast(seconds, "double"), expression=exp.cast("'NaN'", "double"))
        unit = durations.unit_of(duration.title, self.settings) or "seconds"
        tally.understood("duration", duration.title, unit)
        if unit != "seconds":
            seconds = seconds * durations.SECONDS_IN[unit]
        if "callStatus" not in table.columns:
            return seconds

        status = self._exact_text(table.columns["callStatus"])
        long = exp.Count(this=exp.case().when(seconds >= self.settings.engaged_seconds, exp.convert(1)))
        query = exp.select(status, long).from_(table.name).group_by("1").limit(statuses.MOST_STATUSES + 1)
        found = [row for part in self._run(query.sql(self.dialect)) for row in zip(*part, strict=True)]
        if len(found) > statuses.MOST_STATUSES:
            return seconds
        tally.understood("callStatus", table.columns["callStatus"].title, "whether she answered")
        tally.long_calls.update({str(text or ""): int(str(rows)) for text, rows in found})
        unanswered = [text for text in tally.long_calls if statuses.meaning(text, self.settings) is Status.UNANSWERED]
        return exp.case().when(status.isin(*unanswered), exp.convert(0)).else_(seconds) if unanswered else seconds

    def _clean_calls(self, table: Table, week: date, tally: Tally) -> exp.Expression:
        """The call log under Faircall's names, with exact ids, local times and seconds of talk."""
        cells = {
            "user_id": self._exact_text(table.columns["user_id"]),
            "startdatetime": table.columns["startdatetime"].cell,
            "duration": self._talk_seconds(table, tally),
        }
        if table.columns["startdatetime"].is_utc:
            cells["startdatetime"] = _utc_to_local(cells["startdatetime"], self.settings.timezone, week)
        return exp.select(*(cell.as_(name) for name, cell in cells.items())).from_(table.name).subquery("source")

    def _run(self, sql: str, streamed: bool = False) -> Iterator[list[tuple[object, ...]]]:
        """The result's columns, some rows at a time. PostgreSQL makes no parallel plan for one that is `streamed`."""
        options = {"no_parameters": True, "stream_results": streamed or self.dialect is Dialect.MYSQL}
        with self.connection.exec_driver_sql(sql, execution_options=options) as result:
            for rows in result.partitions(_BATCH_ROWS):
                yield list(zip(*rows, strict=True))

    def _count(self, table: Table) -> int:
        sql = exp.select("COUNT(*)").from_(table.name).sql(self.dialect)
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).scalar_one()
