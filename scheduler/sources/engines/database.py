"""PostgreSQL and MySQL or MariaDB as a source, read-only. The call log is summarised where it lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from psycopg.postgres import types as postgres_types
from pymysql.constants import FIELD_TYPE
from sqlglot import exp

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import OTHER, Chunk, Tally
from scheduler.sources.engines import local
from scheduler.sources.engines.dialects import Dialect, weekly_states
from scheduler.sources.formats import columns, layout
from scheduler.sources.tables import calls

_BATCH_ROWS = 100_000
# The span in which a zone's changes of offset are looked for.
_OFFSETS_BEFORE = timedelta(days=3660)
_OFFSETS_AFTER = timedelta(days=370)

# SQLSTATEs: PostgreSQL's, then MySQL's.
_NO_TABLE = ("42P01", "42S02")
_NO_ACCESS = ("42501", "42000")

# The codes by which each driver describes a column's type.
_TIMES: dict[Dialect, set[int]] = {
    Dialect.POSTGRES: {postgres_types[name].oid for name in ("date", "timestamp", "timestamptz")},
    Dialect.MYSQL: {FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP},
}
_NUMBERS: dict[Dialect, set[int]] = {
    Dialect.POSTGRES: {postgres_types[name].oid for name in ("int2", "int4", "int8", "float4", "float8", "numeric")},
    Dialect.MYSQL: {
        FIELD_TYPE.TINY,
        FIELD_TYPE.SHORT,
        FIELD_TYPE.INT24,
        FIELD_TYPE.LONG,
        FIELD_TYPE.LONGLONG,
        FIELD_TYPE.FLOAT,
        FIELD_TYPE.DOUBLE,
        FIELD_TYPE.NEWDECIMAL,
    },
}


@dataclass(frozen=True)
class _Column:
    title: str
    is_time: bool
    is_number: bool
    is_utc: bool  # MySQL returns an instant in UTC, with nothing to show it

    @property
    def cell(self) -> exp.Expression:
        return exp.column(self.title, quoted=True)

    @property
    def text(self) -> exp.Expression:
        text = exp.cast(self.cell, "text")
        return exp.Anonymous(this="CONCAT", expressions=[text, exp.convert("Z")]) if self.is_utc else text


@dataclass(frozen=True)
class _Table:
    name: exp.Table
    columns: dict[str, _Column]  # by Faircall's names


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

    def chunks(self, tally: Tally) -> Iterator[Chunk]:
        """Fetches a table as text, so that its cells are read as a file's would be."""
        table = self._describe(tally)
        if table is None:
            return
        tally.check_size(tally.origin, self._count(table))
        headers = {name: column.title for name, column in table.columns.items()}
        query = exp.select(*(column.text for column in table.columns.values())).from_(table.name)
        for part in self._run(query.sql(self.dialect)):
            cells = {name: pa.array(found, pa.string()) for name, found in zip(table.columns, part, strict=True)}
            rows = np.arange(len(cells["user_id"])) + tally.rows + 1
            tally.rows += len(rows)
            for name, found in cells.items():
                layout.check_lengths(tally.origin, rows, headers[name], found)
            yield Chunk(origin=tally.origin, rows=rows, columns=cells, headers=headers, tally=tally)

    def weekly_states(self, week: date, tally: Tally) -> pa.Table:
        table = self._describe(tally)
        assert table  # only interventions may be absent
        if not (table.columns["startdatetime"].is_time and table.columns["duration"].is_number):
            tally.warnings.append("The calls table keeps dates or durations as text, so its rows had to be fetched.")
            return local.summarise(self.chunks(tally), self.settings, week)
        parts = self._run(weekly_states(self.dialect, self._clean_calls(table, week), self.settings, week))
        batches = [pa.record_batch(list(map(pa.array, part)), calls.STATES.names).cast(calls.STATES) for part in parts]
        return pa.Table.from_batches(batches, calls.STATES)

    def _clean_calls(self, table: _Table, week: date) -> exp.Expression:
        """The call log under Faircall's names, with exact ids and local times."""
        cells = {name: column.cell for name, column in table.columns.items()}
        cells["user_id"] = exp.cast(cells["user_id"], "text")
        if self.dialect is Dialect.MYSQL:  # its default collation would merge the ids ab and AB
            cells["user_id"] = exp.Collate(this=cells["user_id"], expression=exp.var("utf8mb4_bin"))
        else:  # PostgreSQL holds NaN to be larger than any number
            seconds = exp.cast(cells["duration"], "double")
            cells["duration"] = exp.Nullif(this=seconds, expression=exp.cast("'NaN'", "double"))
        if table.columns["startdatetime"].is_utc:
            cells["startdatetime"] = _utc_to_local(cells["startdatetime"], self.settings.timezone, week)
        return exp.select(*(cell.as_(name) for name, cell in cells.items())).from_(table.name).subquery("source")

    def _run(self, sql: str) -> Iterator[list[tuple[object, ...]]]:
        """The result's columns, some rows at a time."""
        options = {"no_parameters": True, "stream_results": True}
        with self.connection.exec_driver_sql(sql, execution_options=options) as result:
            for rows in result.partitions(_BATCH_ROWS):
                yield list(zip(*rows, strict=True))

    def _count(self, table: _Table) -> int:
        sql = exp.select("COUNT(*)").from_(table.name).sql(self.dialect)
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).scalar_one()

    def _describe(self, tally: Tally) -> _Table | None:
        """None if the programme keeps no interventions."""
        name = self.settings.tables.get(tally.table, tally.table)
        optional = tally.table == "interventions"
        if optional and not name:
            return None
        schema, _, bare = name.rpartition(".")
        table = exp.table_(bare, schema or None, quoted=True)
        try:
            present = self._columns_of(table)
        except sa.exc.DBAPIError as error:
            state = getattr(error.orig, "sqlstate", None)
            if state in _NO_TABLE and optional and tally.table not in self.settings.tables:
                return None
            if state not in _NO_TABLE + _NO_ACCESS:
                raise
            cause = "that this user may read" if state in _NO_ACCESS else "by that name"
            hint = ', or set that to "" if there is none' if optional else ""
            problem = f"the database has no table {name} {cause}; name it in tables.{tally.table}{hint}"
            raise InputError(problem) from None
        tally.origin = f"table {name}"
        return _Table(name=table, columns=self._needed(present, tally))

    def _columns_of(self, table: exp.Table) -> list[_Column]:
        """From an empty SELECT, which needs no further privilege and works on views."""
        sql = exp.select("*").from_(table).limit(0).sql(self.dialect)
        with self.connection.begin_nested():
            result = self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
            return [
                _Column(
                    title=title,
                    is_time=code in _TIMES[self.dialect],
                    is_number=code in _NUMBERS[self.dialect],
                    is_utc=self.dialect is Dialect.MYSQL and code == FIELD_TYPE.TIMESTAMP,
                )
                for title, code, *_ in result.cursor.description or ()
            ]

    def _needed(self, present: list[_Column], tally: Tally) -> dict[str, _Column]:
        positions = columns.match(tally.origin, [column.title for column in present], self.settings, tally)
        needed = {}
        for name, position in positions.items():
            column = present[position]
            only_searched_for_words = tally.table == "beneficiaries" and name.startswith(OTHER)
            if not (only_searched_for_words and (column.is_number or column.is_time)):
                needed[name] = column
        return needed
