"""PostgreSQL and MySQL or MariaDB as a source, read-only. The call log is summarised where it lies."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from sqlglot import exp

from scheduler.config import Settings, redact
from scheduler.errors import FaircallError, InputError
from scheduler.sources.chunk import OTHER, Chunk, Tally
from scheduler.sources.engines.dialects import weekly_states
from scheduler.sources.formats import layout
from scheduler.sources.tables import calls

_DRIVERS = {"postgres": "postgresql+psycopg", "mysql": "mysql+pymysql"}
# Type codes of the wire protocols, and SQLSTATEs.
_MYSQL_TIMESTAMP = 7
_TIMES = {"postgres": {1082, 1114, 1184}, "mysql": {_MYSQL_TIMESTAMP, 10, 12}}
_NUMBERS = {"postgres": {20, 21, 23, 700, 701, 1700}, "mysql": {1, 2, 3, 4, 5, 8, 9, 246}}
_NO_TABLE, _NO_ACCESS = ("42P01", "42S02"), ("42501", "42000")


class _Column(NamedTuple):
    name: str
    code: object


def _utc_to_local(stamp: exp.Expression, zone: str, week: date) -> exp.Expression:
    """MySQL knows zones by name only if an administrator has loaded them, so the offsets are spelled out."""
    hours = pd.date_range(week - timedelta(3660), week + timedelta(370), freq="30min")
    offsets = (hours.tz_localize("UTC").tz_convert(zone).tz_localize(None) - hours).total_seconds().astype(int)
    changes = (np.flatnonzero(np.diff(offsets)) + 1).tolist()
    branches = [exp.If(this=stamp < str(hours[k]), true=exp.convert(int(offsets[k - 1]))) for k in changes]
    last = exp.convert(int(offsets[-1]))
    seconds = exp.Case(ifs=branches, default=last) if branches else last
    return exp.Anonymous(this="TIMESTAMPADD", expressions=[exp.var("SECOND"), seconds, stamp])


class Database:
    def __init__(self, connection: sa.Connection, dialect: str, settings: Settings) -> None:
        self.connection, self.dialect, self.settings = connection, dialect, settings

    def _run(self, sql: str) -> Iterator[list[tuple[Any, ...]]]:
        """The result's columns, some rows at a time."""
        options = {"no_parameters": True, "stream_results": True}
        with self.connection.exec_driver_sql(sql, execution_options=options) as result:
            for rows in result.partitions(100_000):
                yield list(zip(*rows, strict=True))

    def _describe(self, tally: Tally) -> tuple[exp.Table, dict[str, _Column]] | None:
        """From an empty SELECT, which needs no further privilege and works on views."""
        name, optional = self.settings.tables.get(tally.table, tally.table), tally.table == "interventions"
        if optional and not name:
            return None
        schema, _, bare = name.rpartition(".")
        table = exp.table_(bare, schema or None, quoted=True)
        sql = exp.select("*").from_(table).limit(0).sql(self.dialect)
        try:
            with self.connection.begin_nested():
                result = self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
                columns = [_Column(title, code) for title, code, *_ in result.cursor.description or ()]
        except sa.exc.DBAPIError as error:
            code = getattr(error.orig, "sqlstate", None)
            if code in _NO_TABLE and optional and tally.table not in self.settings.tables:
                return None
            if code not in _NO_TABLE + _NO_ACCESS:
                raise
            hint = ', or set that to "" if there is none' * optional
            cause = "that this user may read" if code in _NO_ACCESS else "by that name"
            raise InputError(
                f"the database has no table {name} {cause}; name it in tables.{tally.table}{hint}"
            ) from None
        tally.origin = f"table {name}"
        positions = layout.match(tally.origin, [column.name for column in columns], self.settings, tally)
        found = {name: columns[k] for name, k in positions.items()}
        if tally.table != "beneficiaries":
            return table, found
        # The roster's other columns are only searched for words.
        wordless = _NUMBERS[self.dialect] | _TIMES[self.dialect]
        return table, {name: c for name, c in found.items() if not (name.startswith(OTHER) and c.code in wordless)}

    def _is_utc(self, column: _Column) -> bool:
        return self.dialect == "mysql" and column.code == _MYSQL_TIMESTAMP

    def chunks(self, tally: Tally) -> Iterator[Chunk]:
        if not (described := self._describe(tally)):
            return
        table, columns = described
        count = exp.select("COUNT(*)").from_(table).sql(self.dialect)
        tally.check_size(tally.origin, [part[0][0] for part in self._run(count)].pop())
        texts: list[exp.Expression] = []
        for column in columns.values():
            cell = exp.cast(exp.column(column.name, quoted=True), "text")
            texts.append(
                exp.Anonymous(this="CONCAT", expressions=[cell, exp.convert("Z")]) if self._is_utc(column) else cell
            )
        headers = {name: column.name for name, column in columns.items()}
        for part in self._run(exp.select(*texts).from_(table).sql(self.dialect)):
            cells = {name: pa.array(found, pa.string()) for name, found in zip(columns, part, strict=True)}
            rows = np.arange(len(part[0])) + tally.rows + 1
            tally.rows += len(rows)
            for name, found in cells.items():
                layout.check_lengths(tally.origin, rows, headers[name], found)
            yield Chunk(tally.origin, rows, cells, headers, tally)

    def weekly_states(self, week: date, tally: Tally) -> pa.Table:
        described = self._describe(tally)
        assert described  # only interventions may be absent
        table, columns = described
        if (
            columns["startdatetime"].code not in _TIMES[self.dialect]
            or columns["duration"].code not in _NUMBERS[self.dialect]
        ):
            tally.warnings.append("The calls table keeps dates or durations as text, so its rows had to be fetched.")
            return calls.summarise(self.chunks(tally), self.settings, week)
        cell: dict[str, exp.Expression] = {name: exp.column(c.name, quoted=True) for name, c in columns.items()}
        cell["user_id"] = exp.cast(cell["user_id"], "text")
        if self.dialect == "mysql":  # its default collation would merge the ids ab and AB
            cell["user_id"] = exp.Collate(this=cell["user_id"], expression=exp.var("utf8mb4_bin"))
        else:
            cell["duration"] = exp.Nullif(
                this=exp.cast(cell["duration"], "double"), expression=exp.cast("'NaN'", "double")
            )
        if self._is_utc(columns["startdatetime"]):
            cell["startdatetime"] = _utc_to_local(cell["startdatetime"], self.settings.timezone, week)
        source = exp.select(*(value.as_(name) for name, value in cell.items())).from_(table).subquery("source")
        parts = self._run(weekly_states(self.dialect, source, self.settings, week))
        batches = [pa.record_batch(list(map(pa.array, part)), calls.STATES.names).cast(calls.STATES) for part in parts]
        return pa.Table.from_batches(batches, calls.STATES)


@contextmanager
def connect(settings: Settings) -> Iterator[Database]:
    """One read-only snapshot serves all three tables."""
    dialect = "postgres" if settings.data.lower().startswith("postgres") else "mysql"
    try:
        url = sa.make_url(settings.data).set(drivername=_DRIVERS[dialect])
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("setting data: not a database URL like postgresql://user:password@host:5432/name") from None
    if "@" in (url.host or "") + (url.database or ""):
        raise InputError("setting data: write @ as %40 and / as %2F in the database's user name and password")
    options = {} if "connect_timeout" in url.query else {"connect_timeout": 15}
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="REPEATABLE READ", connect_args=options)
    try:
        with engine.connect() as connection:
            if dialect == "postgres":
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
                connection.execute(sa.select(sa.func.set_config("TimeZone", settings.timezone, True)))
            else:
                connection.exec_driver_sql("SET time_zone = '+00:00'")
                connection.exec_driver_sql("START TRANSACTION READ ONLY")
            yield Database(connection, dialect, settings)
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        for secret in filter(None, (url.password, url.query.get("password"))):
            cause = cause.replace(str(secret), "***")
        # Trying again cannot mend a refusal, but may find the server up.
        if re.search(
            "authentication failed|no password|denied|does not exist|Unknown database|connection option", cause
        ):
            raise InputError(f"the database at {redact(settings.data)} refused access: {cause}") from None
        raise FaircallError(f"the database at {redact(settings.data)} is down or failed: {cause}") from None
