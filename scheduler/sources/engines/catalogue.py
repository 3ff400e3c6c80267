"""Finds a table in a database, and those of its columns that Faircall needs and may read."""

from contextlib import suppress
from dataclasses import dataclass

import psycopg
import sqlalchemy as sa
from psycopg.postgres import types as postgres_types
from pymysql.constants import ER, FIELD_TYPE
from sqlglot import exp

from scheduler.config import CONTACTS, FEATURES, MAY_BE_ABSENT, Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import Role
from scheduler.sources.engines.dialects import Dialect
from scheduler.sources.report import ReadReport, UndeclaredColumn
from scheduler.sources.roles import HeaderFault, Roles

# PostgreSQL's SQLSTATE, then MySQL's codes.
_NO_TABLE = ("42P01", ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR)
_NO_ACCESS = ("42501", ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR)
_EXCLUSION_COLUMNS = ("exit_date", "do_not_call", "outcome")
# Queries for a table's columns, and whether the user may read each. MySQL lists only the columns that have a grant.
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
_DATE = {Dialect.POSTGRES: postgres_types["date"].oid, Dialect.MYSQL: FIELD_TYPE.DATE}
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
class DatabaseColumn:
    """A column of a database table: its title, its type, and whether Faircall may read it."""

    title: str
    is_time: bool
    is_number: bool
    is_utc: bool  # MySQL returns an instant in UTC, with nothing to show it
    is_granted: bool = True
    has_clock: bool = False  # it has times of day

    @property
    def cell(self) -> exp.Expression:
        """Return SQL for the column's value."""
        return exp.column(self.title, quoted=True)

    @property
    def text(self) -> exp.Expression:
        """Return SQL for the column's value as text. A time in UTC ends with `Z`."""
        text = exp.cast(self.cell, "text")
        return exp.Anonymous(this="CONCAT", expressions=[text, exp.convert("Z")]) if self.is_utc else text


@dataclass(frozen=True)
class DatabaseTable:
    """A table in the database, with the columns that Faircall reads."""

    name: exp.Table
    columns: dict[str, DatabaseColumn]  # by Faircall's names


def _error_code(error: sa.exc.DBAPIError) -> object:
    """Return PostgreSQL's SQLSTATE, or MySQL's error number."""
    if isinstance(error.orig, psycopg.Error):
        return error.orig.sqlstate
    return next(iter(error.orig.args if error.orig else ()), None)


class Catalogue:
    """A lookup of the tables and columns that a database connection can read."""

    def __init__(self, connection: sa.Connection, dialect: Dialect, settings: Settings) -> None:
        self.connection = connection
        self.dialect = dialect
        self.settings = settings

    def describe(self, roles: Roles) -> DatabaseTable | None:
        """Find the table that `roles` is for, and the columns to read. Return None if an optional table is absent."""
        report = roles.report
        name = self.settings.tables.get(report.table, report.table)
        optional = report.table in MAY_BE_ABSENT
        if optional and not name:
            return None
        error_codes = []
        for table in self._candidates(name):
            try:
                present = self._columns_of(table, report)
            except sa.exc.DBAPIError as error:
                error_codes.append(_error_code(error))
                if error_codes[-1] not in _NO_TABLE + _NO_ACCESS:
                    raise
                continue
            report.origin = f"table {'.'.join(part.name for part in table.parts)}"
            return DatabaseTable(name=table, columns=self._needed_columns(present, roles))
        denied = any(code in _NO_ACCESS for code in error_codes)
        # MySQL also denies a table that does not exist, to a user whose grants are table by table.
        may_be_there = denied and (report.table == "interventions" or self.dialect is Dialect.POSTGRES)
        if optional and not may_be_there and report.table not in self.settings.tables:
            return None
        cause = "that this user may read" if denied else "by that name"
        hint = ', or set that to "" if there is none' if optional else ""
        raise InputError(f"the database has no table {name} {cause}; name it in tables.{report.table}{hint}")

    def _candidates(self, name: str) -> list[exp.Table]:
        """Return the names to try: `name` itself, in other cases, in the singular, and in the other tables' schemas."""
        schema, _, bare = name.rpartition(".")
        others = [other.rpartition(".")[0] for other in self.settings.tables.values()]
        schemas = [schema] if schema else dict.fromkeys(["", *others])
        forms = (bare, bare.removesuffix("s"))
        names = dict.fromkeys(spell(form) for form in forms for spell in (str, str.lower, str.title, str.upper))
        return [exp.table_(title, place or None, quoted=True) for title in names for place in schemas]

    def _columns_of(self, table: exp.Table, report: ReadReport) -> list[DatabaseColumn]:
        """Return the table's columns, including those that are known to exist but are not granted."""
        try:
            return self._describe_columns(table, [exp.Star()])
        except sa.exc.DBAPIError as error:
            grants = self._grants(table) if _error_code(error) in _NO_ACCESS else {}
            if not any(grants.values()):
                raise
        if self.dialect is Dialect.MYSQL:
            grants |= dict.fromkeys(self._denied_columns(table, report), False)
        if self.dialect is Dialect.MYSQL and report.table != "calls":
            report.warnings.append(
                f"Only some columns of {report.table} are granted, and MySQL does not list the others. "
                "Make sure that none of them records an opt-out, a loss or an outcome."
            )
        granted = self._describe_columns(table, [exp.column(title, quoted=True) for title in grants if grants[title]])
        withheld = (title for title in grants if not grants[title])
        return granted + [
            DatabaseColumn(title, is_time=False, is_number=False, is_utc=False, is_granted=False) for title in withheld
        ]

    def _is_denied(self, table: exp.Table, title: str) -> bool:
        try:
            self._describe_columns(table, [exp.column(title, quoted=True)])
        except sa.exc.DBAPIError as error:
            return _error_code(error) in _NO_ACCESS
        return False

    def _denied_columns(self, table: exp.Table, report: ReadReport) -> list[str]:
        """Return the titles of Faircall's columns that exist in a MySQL table, but that the user may not read.

        Some servers also deny a column that does not exist. On those, raise InputError if a denied column could exclude
        a mother.
        """
        wanted = self.settings.columns_to_read(report.table)
        denied = {name: title for name, title in wanted.items() if self._is_denied(table, title)}
        if not self._is_denied(table, "no such column"):
            return list(denied.values())
        for name, title in denied.items():
            if name in _EXCLUSION_COLUMNS and title not in self.settings.ignore_columns:
                raise InputError(
                    f"table {table.name}: MySQL does not say whether it has a column {title}. If it has, grant SELECT "
                    "on it. If not, name it in ignore_columns"
                )
        return []

    def _grants(self, table: exp.Table) -> dict[str, bool]:
        """Return whether the user may read each of the table's columns, by title."""
        names = {"quoted": table.sql(self.dialect), "schema": table.db or None, "name": table.name}
        with suppress(sa.exc.ProgrammingError), self.connection.begin_nested():  # its schema may be denied too
            return {
                title: bool(granted)
                for title, granted in self.connection.execute(sa.text(_GRANTS[self.dialect]), names)
            }
        return {}

    def _describe_columns(self, table: exp.Table, cells: list[exp.Expression]) -> list[DatabaseColumn]:
        """Describe the columns of an empty SELECT of `cells`. That needs no further privilege, and works on views."""
        sql = exp.select(*cells).from_(table).limit(0).sql(self.dialect)
        with self.connection.begin_nested():
            result = self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
            return [
                DatabaseColumn(
                    title=title,
                    is_time=code in _TIMES[self.dialect],
                    is_number=code in _NUMBERS[self.dialect],
                    is_utc=self.dialect is Dialect.MYSQL and code == FIELD_TYPE.TIMESTAMP,
                    has_clock=code in _TIMES[self.dialect] - {_DATE[self.dialect]},
                )
                for title, code, *_ in result.cursor.description or ()
            ]

    def _needed_columns(self, present: list[DatabaseColumn], roles: Roles) -> dict[str, DatabaseColumn]:
        """Return the granted columns that have a role, by Faircall's names.

        Raise InputError if a necessary column is missing or is not granted.
        """
        report = roles.report
        try:
            positions = roles.assign([column.title for column in present])
        except HeaderFault as fault:
            raise InputError(*(f"{report.origin}: {line}" for line in fault.lines)) from None
        needed = {}
        for name, position in positions.items():
            column = present[position]
            if column.is_granted:
                needed[name] = column
            elif name.startswith(Role.UNDECLARED):
                report.undeclared[column.title] = UndeclaredColumn.unreadable()
            elif name in (*CONTACTS, *FEATURES, "second_phone") and name not in self.settings.required(report.table):
                report.warnings.append(f"Column {column.title} of {report.table} is not granted, so it was not read.")
            else:
                raise InputError(f"{report.origin}: Faircall needs column {column.title}; grant SELECT on it")
        return needed
