"""PostgreSQL and MySQL or MariaDB as a source, read-only. The call log is summarised where it lies."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import sqlalchemy as sa
from psycopg.postgres import types as postgres_types
from pymysql.constants import ER, FIELD_TYPE
from sqlglot import exp

from scheduler.config import CONTACTS, FEATURES, MAY_BE_ABSENT, Settings
from scheduler.errors import InputError
from scheduler.sources.cells import durations, statuses
from scheduler.sources.cells.statuses import Status
from scheduler.sources.chunk import OTHER, Chunk, Tally
from scheduler.sources.engines import local
from scheduler.sources.engines.dialects import Dialect, weekly_states
from scheduler.sources.formats import columns, layout
from scheduler.sources.tables import calls

_BATCH_ROWS = 100_000
# The span in which a zone's changes of offset are looked for.
_OFFSETS_BEFORE = timedelta(days=3660)
_OFFSETS_AFTER = timedelta(days=370)

# PostgreSQL's SQLSTATE, then MySQL's codes.
_NO_TABLE = ("42P01", ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR)
_NO_ACCESS = ("42501", ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR)
_EXCLUDING = ("exit_date", "do_not_call", "outcome")
# A table's columns, and whether the user may read each. MySQL names only those on which she has a grant.
_GRANTS = {
    Dialect.POSTGRES: """SELECT attname, has_column_privilege(attrelid, attnum, 'SELECT') FROM pg_attribute
        WHERE attrelid = to_regclass(:quoted) AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
    Dialect.MYSQL: """SELECT column_name, privileges LIKE '%select%' FROM information_schema.columns
        WHERE table_schema = COALESCE(:schema, DATABASE()) AND BINARY table_name = :name ORDER BY ordinal_position""",
}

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
    is_granted: bool = True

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


def _code(error: sa.exc.DBAPIError) -> object:
    return (
        error.orig.sqlstate
        if isinstance(error.orig, psycopg.Error)
        else next(iter(error.orig.args if error.orig else ()), None)
    )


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
        for part in self._run(query.sql(self.dialect), streamed=True):
            cells = {name: pa.array(found, pa.string()) for name, found in zip(table.columns, part, strict=True)}
            rows = np.arange(len(part[0])) + tally.rows + 1
            tally.rows += len(rows)
            for name, found in cells.items():
                layout.check_lengths(tally.origin, rows, headers[name], found)
            yield Chunk(origin=tally.origin, rows=rows, columns=cells, headers=headers, tally=tally)

    def weekly_states(self, week: date, tally: Tally) -> pa.Table:
        table = self._describe(tally)
        assert table  # it is not one that may be absent
        duration = table.columns.get("duration")
        if not (table.columns["startdatetime"].is_time and duration and duration.is_number):
            tally.warnings.append("The calls table lacks typed dates or durations, so its rows had to be fetched.")
            return local.summarise(self.chunks(tally), self.settings, week)
        tally.understood("startdatetime", table.columns["startdatetime"].title, "dates")
        parts = self._run(weekly_states(self.dialect, self._clean_calls(table, week, tally), self.settings, week))
        batches = [pa.record_batch(list(map(pa.array, part)), calls.STATES.names).cast(calls.STATES) for part in parts]
        return pa.Table.from_batches(batches, calls.STATES)

    def _exact_text(self, column: _Column) -> exp.Expression:
        text = exp.cast(column.cell, "text")
        if self.dialect is Dialect.MYSQL:  # its default collation would merge the ids ab and AB
            return exp.Collate(this=text, expression=exp.var("utf8mb4_bin"))
        return text

    def _talk_seconds(self, table: _Table, tally: Tally) -> exp.Expression:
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

    def _clean_calls(self, table: _Table, week: date, tally: Tally) -> exp.Expression:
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

    def _count(self, table: _Table) -> int:
        sql = exp.select("COUNT(*)").from_(table.name).sql(self.dialect)
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).scalar_one()

    def _describe(self, tally: Tally) -> _Table | None:
        """None if the programme keeps no such table."""
        name = self.settings.tables.get(tally.table, tally.table)
        optional = tally.table in MAY_BE_ABSENT
        if optional and not name:
            return None
        states = []
        for table in self._candidates(name):
            try:
                present = self._columns_of(table, tally)
            except sa.exc.DBAPIError as error:
                states.append(_code(error))
                if states[-1] not in _NO_TABLE + _NO_ACCESS:
                    raise
                continue
            tally.origin = f"table {'.'.join(part.name for part in table.parts)}"
            return _Table(name=table, columns=self._needed(present, tally))
        denied = any(state in _NO_ACCESS for state in states)
        # MySQL also denies a table that does not exist, to a user whose grants are table by table.
        may_be_there = denied and (tally.table == "interventions" or self.dialect is Dialect.POSTGRES)
        if optional and not may_be_there and tally.table not in self.settings.tables:
            return None
        cause = "that this user may read" if denied else "by that name"
        hint = ', or set that to "" if there is none' if optional else ""
        raise InputError(f"the database has no table {name} {cause}; name it in tables.{tally.table}{hint}")

    def _candidates(self, name: str) -> list[exp.Table]:
        """The table as it is named; then in another case or the singular, and in the other tables' schemas."""
        schema, _, bare = name.rpartition(".")
        others = [other.rpartition(".")[0] for other in self.settings.tables.values()]
        schemas = [schema] if schema else dict.fromkeys(["", *others])
        forms = (bare, bare.removesuffix("s"))
        names = dict.fromkeys(spell(form) for form in forms for spell in (str, str.lower, str.title, str.upper))
        return [exp.table_(title, place or None, quoted=True) for title in names for place in schemas]

    def _columns_of(self, table: exp.Table, tally: Tally) -> list[_Column]:
        try:
            return self._selected(table, [exp.Star()])
        except sa.exc.DBAPIError as error:
            grants = self._grants(table) if _code(error) in _NO_ACCESS else {}
            if not any(grants.values()):
                raise
        if self.dialect is Dialect.MYSQL:
            grants |= dict.fromkeys(self._hidden(table, tally), False)
        if self.dialect is Dialect.MYSQL and tally.table != "calls":
            tally.warnings.append(
                f"Only some columns of {tally.table} are granted, and MySQL does not list the others. "
                "Make sure that none of them records an opt-out, a loss or an outcome."
            )
        granted = self._selected(table, [exp.column(title, quoted=True) for title in grants if grants[title]])
        withheld = (title for title in grants if not grants[title])
        return granted + [
            _Column(title, is_time=False, is_number=False, is_utc=False, is_granted=False) for title in withheld
        ]

    def _is_denied(self, table: exp.Table, title: str) -> bool:
        try:
            self._selected(table, [exp.column(title, quoted=True)])
        except sa.exc.DBAPIError as error:
            return _code(error) in _NO_ACCESS
        return False

    def _hidden(self, table: exp.Table, tally: Tally) -> list[str]:
        """Faircall's columns that are there, but denied. Some servers deny a column that is not there, too."""
        wanted = self.settings.wanted(tally.table)
        denied = {name: title for name, title in wanted.items() if self._is_denied(table, title)}
        if not self._is_denied(table, "no such column"):
            return list(denied.values())
        for name, title in denied.items():
            if name in _EXCLUDING and title not in self.settings.ignore_columns:
                raise InputError(
                    f"table {table.name}: MySQL does not say whether it has a column {title}. If it has, grant SELECT "
                    "on it. If not, name it in ignore_columns"
                )
        return []

    def _grants(self, table: exp.Table) -> dict[str, bool]:
        names = {"quoted": table.sql(self.dialect), "schema": table.db or None, "name": table.name}
        with suppress(sa.exc.ProgrammingError), self.connection.begin_nested():  # its schema may be denied too
            return {
                title: bool(granted)
                for title, granted in self.connection.execute(sa.text(_GRANTS[self.dialect]), names)
            }
        return {}

    def _selected(self, table: exp.Table, cells: list[exp.Expression]) -> list[_Column]:
        """From an empty SELECT, which needs no further privilege and works on views."""
        sql = exp.select(*cells).from_(table).limit(0).sql(self.dialect)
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
            if not column.is_granted:
                is_optional = name.startswith(OTHER) or name in (*CONTACTS, *FEATURES)
                if name in self.settings.required(tally.table) or not is_optional:
                    raise InputError(f"{tally.origin}: Faircall needs column {column.title}; grant SELECT on it")
                tally.warnings.append(f"Column {column.title} of {tally.table} is not granted, so it was not read.")
                continue
            only_searched_for_words = tally.table == "beneficiaries" and name.startswith(OTHER)
            if not (only_searched_for_words and (column.is_number or column.is_time)):
                needed[name] = column
        return needed
