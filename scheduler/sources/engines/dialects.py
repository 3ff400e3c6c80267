"""Translates the weekly query from DuckDB's SQL dialect to another engine's."""

from datetime import date
from enum import StrEnum

import pyarrow as pa
import sqlglot
from sqlglot import exp

from scheduler.config import Settings
from scheduler.sources.tables import calls


class Dialect(StrEnum):
    """An SQL dialect. The values are SQLGlot's names."""

    POSTGRES = "postgres"
    MYSQL = "mysql"  # and MariaDB
    SPARK = "spark"


def weekly_states(
    dialect: Dialect, source: exp.Expression, settings: Settings, week: date, wanted: pa.Schema = calls.STATES
) -> str:
    """Return the query for the `wanted` columns, with `source` in place of the table `calls`.

    Names and values enter as syntax nodes, never as text.
    """
    tree = sqlglot.parse_one(calls.query(), "duckdb")
    tree.set("expressions", [column for column in tree.expressions if column.alias_or_name in wanted.names])
    given = {k: v.isoformat() if isinstance(v, date) else v for k, v in calls.parameters(settings, week).items()}
    tree = exp.replace_placeholders(tree, **given)
    next(table for table in tree.find_all(exp.Table) if table.name == "calls").replace(source)
    return tree.sql(dialect, comments=False)
