"""sql/weekly_states.sql, rows in and rows out. The expected masks are worked out from the calendar."""

from datetime import date

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sa
from sqlglot import exp

from scheduler.config import Settings
from scheduler.sources.engines import dialects
from scheduler.sources.tables import calls

pytestmark = pytest.mark.xdist_group("databases")

MONDAY = date(2026, 6, 1)
TODAY = date(2026, 6, 3)
LAST_OF_BLOCK = 1 << 61

CALLS = [
    ("week edges", "2026-05-31 23:59:59", 30),  # the Sunday of last week
    ("week edges", "2026-05-25 00:00:00", 29.6),  # its Monday
    ("week edges", "2026-05-24 23:59:59", 90),  # the Sunday before
    ("week edges", "2026-06-01 00:00:00", 30),  # this Monday
    ("block edge", "2025-03-24 00:00:00", 89),  # the Monday 62 weeks back
    ("block edge", "2025-03-23 23:59:59", 1),
    ("repeated", "2026-05-13 10:00:00", 45),  # a Wednesday, three weeks back
    ("repeated", "2026-05-13 10:00:00", 45),
    ("negative", "2026-05-26 10:00:00", -1),
    ("unanswered", "2026-05-28 10:00:00", None),  # a Thursday
    ("unanswered", "2026-05-22 10:00:00", 0),  # the Friday before
    ("unanswered", "2026-05-19 10:00:00", 0),  # and the Tuesday
    ("unanswered", "2026-05-30 10:00:00", 0),  # last Saturday
    ("future", "2026-06-03 23:59:59", 0),  # today
    ("future", "2026-06-04 00:00:00", 60),
    ("future", "2026-06-04 00:00:00", -5),  # counted once, as negative
    ("undated", None, 60),
]

# By id and block. Columns that are 0 or NULL are left out.
EXPECTED = {
    ("week edges", 0): dict(day_0=0b01, day_6=0b11, brief=0b01, engaged=0b11, lengthy=0b10, first_days_ago=7)
    | dict(longest=90, all_rows=3, last_week_rows=2, month_before_rows=1),
    ("week edges", -1): dict(day_0=LAST_OF_BLOCK, engaged=LAST_OF_BLOCK, first_days_ago=-1, longest=30, all_rows=1),
    ("block edge", 0): dict(day_0=LAST_OF_BLOCK, engaged=LAST_OF_BLOCK, first_days_ago=433, longest=89, all_rows=1),
    ("block edge", 1): dict(day_6=0b1, brief=0b1, first_days_ago=434, longest=1, all_rows=1),
    ("repeated", 0): dict(day_2=0b100, engaged=0b100, first_days_ago=18, longest=45, all_rows=2, month_before_rows=2),
    ("negative", 0): dict(longest=-1, all_rows=1, last_week_rows=1, negative_rows=1),
    ("unanswered", 0): dict(day_1=0b10, day_3=0b01, day_4=0b10, day_5=0b01, first_days_ago=12)
    | dict(all_rows=4, last_week_rows=2, month_before_rows=2),
    ("future", -1): dict(
        day_2=LAST_OF_BLOCK, first_days_ago=-3, longest=60, all_rows=3, negative_rows=1, future_rows=1
    ),
    ("undated", None): dict(longest=60, all_rows=1),
}
ANSWERED = 1 << 26
OF_TIMES = {
    ("week edges", 0): dict(engaged_days_ago=0, answered_0=0b01, answered_6=0b11, hours=(1 << 23 | 1) << 24),
    ("week edges", -1): dict(engaged_days_ago=-1),
    ("block edge", 0): dict(engaged_days_ago=433),
    ("repeated", 0): dict(engaged_days_ago=18, slot_1=0b100 * ANSWERED, answered_2=0b100, hours=1 << 10 << 24),
    ("unanswered", 0): dict(slot_1=0b11, hours=1 << 10),
}
EXPECTED = {key: {k: v for k, v in (state | OF_TIMES.get(key, {})).items() if v} for key, state in EXPECTED.items()}


@pytest.fixture
def settings(monkeypatch):
    monkeypatch.setattr(Settings, "today", lambda _: TODAY)
    return Settings.model_construct(engaged_seconds=30)


@pytest.fixture
def log():
    frame = pd.DataFrame(CALLS, columns=["user_id", "startdatetime", "duration"])
    started = pd.to_datetime(frame["startdatetime"])
    return frame.assign(startdatetime=started, hour_of_day=started.dt.hour.astype("Int32"))


def by_id_and_block(rows):
    states = [dict(zip(calls.STATES.names, row, strict=True)) for row in rows]
    keys = [(state.pop("user_id"), state.pop("block")) for state in states]
    assert len(set(keys)) == len(keys)
    return {
        key: {name: value for name, value in state.items() if value} for key, state in zip(keys, states, strict=True)
    }


def test_on_duckdb(log, settings):
    with duckdb.connect() as engine:
        engine.register("calls", log)
        result = engine.sql(calls.query(), params=calls.parameters(settings, MONDAY))
        assert result.columns == calls.STATES.names
        assert by_id_and_block(result.fetchall()) == EXPECTED


@pytest.mark.slow
def test_on_a_server(log, settings, database):
    dialect = dialects.Dialect.POSTGRES if "postgres" in database else dialects.Dialect.MYSQL
    sql = dialects.weekly_states(dialect, exp.table_("calls"), settings, MONDAY)
    with sa.create_engine(database, poolclass=sa.NullPool).begin() as connection:
        log.to_sql("calls", connection, index=False)
        rows = connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).all()
    assert by_id_and_block(rows) == EXPECTED
