"""Translates the weekly query from DuckDB's SQL dialect to another engine's."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum

import pyarrow as pa
import sqlglot
from sqlglot import exp

from scheduler.config import Settings
from scheduler.sources.tables import calls

_COMPUTED_ONCE = ("dated", "recent")  # steps of sql/weekly_states.sql
_NO_LIMIT = 2**63 - 1  # rows


class Dialect(StrEnum):
    """An SQL dialect. The values are SQLGlot's names."""

    POSTGRES = "postgres"
    MYSQL = "mysql"  # and MariaDB
    SPARK = "spark"


def _compute_steps_once(steps: Iterable[exp.CTE]) -> None:
    """Keep a server from merging the query's costly steps into the last one.

    It would then compute each expression again wherever it is used, which is hundreds of times for each row. No server
    merges a subquery that has a LIMIT.
    """
    for step in list(steps):
        if step.alias in _COMPUTED_ONCE:
            step.this.limit(_NO_LIMIT, copy=False)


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
    if dialect is not Dialect.SPARK:
        _compute_steps_once(tree.find_all(exp.CTE))
    return tree.sql(dialect, comments=False)
