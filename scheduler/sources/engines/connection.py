"""Opens a database read-only, and distinguishes a refusal of access from a server that is down."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import pymysql
import sqlalchemy as sa
from pymysql.constants import ER

from scheduler.config import Settings, redact
from scheduler.errors import FaircallError, InputError
from scheduler.sources.engines import mysql_options
from scheduler.sources.engines.database import Database
from scheduler.sources.engines.dialects import Dialect

_DRIVERS = {Dialect.POSTGRES: "postgresql+psycopg", Dialect.MYSQL: "mysql+pymysql"}
_CONNECT_SECONDS = 15

# The errors for a refused login, a missing privilege, or a name that the server does not know.
_POSTGRES_REFUSALS = (
    psycopg.errors.InvalidPassword,
    psycopg.errors.InsufficientPrivilege,
    psycopg.errors.InvalidCatalogName,
    psycopg.errors.InvalidSchemaName,
    psycopg.errors.UndefinedTable,
    psycopg.errors.UndefinedColumn,
    psycopg.errors.UndefinedFunction,
    psycopg.errors.UndefinedObject,
)
_ACCESS_DENIED_NO_PASSWORD = 1698  # PyMySQL has no name for it
_MYSQL_REFUSALS = (
    ER.ACCESS_DENIED_ERROR,
    ER.DBACCESS_DENIED_ERROR,
    ER.TABLEACCESS_DENIED_ERROR,
    ER.COLUMNACCESS_DENIED_ERROR,
    ER.PROCACCESS_DENIED_ERROR,
    ER.SPECIFIC_ACCESS_DENIED_ERROR,
    _ACCESS_DENIED_NO_PASSWORD,
    ER.BAD_DB_ERROR,
    ER.SP_DOES_NOT_EXIST,
    ER.NO_SUCH_USER,
)
_ACCOUNT_LOCKED = (3118, 4151)  # MySQL's code, and MariaDB's


def _libpq_says_refused(message: str) -> bool:
    """Return whether a connection error's text means a refusal. While it connects, libpq gives no SQLSTATE."""
    return bool(re.search("authentication failed|no password|denied|does not exist|connection option", message))


def _first_line(error: BaseException | None) -> str:
    return str(error).partition("\n")[0]


def _is_refusal(error: BaseException | None) -> bool:
    """Return whether the server refused access. A retry cannot fix that, but it can help if the server is down."""
    if isinstance(error, pymysql.MySQLError):
        code = next(iter(error.args), None)
        return code in _MYSQL_REFUSALS + _ACCOUNT_LOCKED
    if isinstance(error, psycopg.Error) and error.sqlstate is None:
        return _libpq_says_refused(_first_line(error))
    return isinstance(error, _POSTGRES_REFUSALS)


def _as_faircall_error(error: sa.exc.DBAPIError, url: sa.URL, settings: Settings) -> FaircallError:
    """Return the error to show for a database error, with the password removed."""
    cause = _first_line(error.orig)
    for secret in filter(None, (url.password, url.query.get("password"))):
        cause = cause.replace(str(secret), "***")
    if _is_refusal(error.orig):
        return InputError(f"the database at {redact(settings.data)} refused access: {cause}")
    return FaircallError(f"the database at {redact(settings.data)} is down or failed: {cause}")


def _url(data: str, dialect: Dialect) -> sa.URL:
    try:
        url = sa.make_url(data).set(drivername=_DRIVERS[dialect])
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("setting data: not a database URL like postgresql://user:password@host:5432/name") from None
    if "@" in (url.host or "") + (url.database or ""):
        raise InputError("setting data: write @ as %40 and / as %2F in the database's user name and password")
    return url


def _refuse_plain_text(connection: sa.Connection) -> None:
    """Raise InputError unless the connection is encrypted. Some PyMySQL releases continue if the server has no TLS."""
    _, cipher = connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Ssl_cipher'").one()
    if not cipher:
        raise InputError("setting data: its ssl options ask for an encrypted connection, and the server offers none")


def _begin_read_only(connection: sa.Connection, dialect: Dialect, zone: str) -> None:
    if dialect is Dialect.POSTGRES:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
        connection.execute(sa.select(sa.func.set_config("TimeZone", zone, True)))
    else:
        connection.exec_driver_sql("SET time_zone = '+00:00'")
        connection.exec_driver_sql("START TRANSACTION READ ONLY")


@contextmanager
def connect(settings: Settings) -> Iterator[Database]:
    """Connect to the database that the setting `data` names. All tables are read from one read-only snapshot."""
    dialect = Dialect.POSTGRES if settings.data.lower().startswith("postgres") else Dialect.MYSQL
    url = _url(settings.data, dialect)
    url, options = mysql_options.adapt_url(url) if dialect is Dialect.MYSQL else (url, {})
    if "connect_timeout" not in url.query:
        options["connect_timeout"] = _CONNECT_SECONDS
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="REPEATABLE READ", connect_args=options)
    try:
        with engine.connect() as connection:
            if "ssl" in options:
                _refuse_plain_text(connection)
            _begin_read_only(connection, dialect, settings.timezone)
            yield Database(connection, dialect, settings)
    except sa.exc.DBAPIError as error:
        raise _as_faircall_error(error, url, settings) from None
