"""The log of automated calls: the rows that sql/weekly_states.sql takes, and the columns that it returns."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler import shipped
from scheduler.config import Settings
from scheduler.records.arrays import Array
from scheduler.records.days import NEVER, date_of
from scheduler.records.times import NO_HOUR, SLOTS
from scheduler.sources.cells import durations, statuses, values
from scheduler.sources.cells.date_order import dated, hour_of
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.report import CallWithHold

MaskName = Literal["day_0", "day_1", "day_2", "day_3", "day_4", "day_5", "day_6", "brief", "engaged", "lengthy"]
DAYS: list[MaskName] = ["day_0", "day_1", "day_2", "day_3", "day_4", "day_5", "day_6"]  # from Monday
MASKS: list[MaskName] = [*DAYS, "brief", "engaged", "lengthy"]
SLOT_MASKS = [f"slot_{slot}" for slot in range(SLOTS)]
ANSWERED_DAYS = [f"answered_{day}" for day in range(len(DAYS))]
HOURS_MASK = "hours"
TIME_MASKS = [*SLOT_MASKS, *ANSWERED_DAYS, HOURS_MASK]
_HOUR = 3600  # seconds
_COUNTS = ["all_rows", "last_week_rows", "month_before_rows", "negative_rows", "future_rows"]
MONTH_BEFORE = 4  # the weeks that month_before_rows counts
TOO_LONG = 100  # times engaged_seconds, for a usual call
TOO_LONG_EVIDENCE = 20  # calls, or mothers
NOT_SECONDS = (
    'far too long to be in seconds, as most calls are. If they are in milliseconds, set duration_unit = "milliseconds" '
    "or, where only some files are, convert those"
)
# The query's result. For rows that have no time of day, an engine may leave out the TIME_MASKS.
UNTIMED_STATES = pa.schema(
    {"user_id": pa.string(), "block": pa.int32()}
    | dict.fromkeys(MASKS, pa.int64())
    | {"first_days_ago": pa.int32(), "engaged_days_ago": pa.int32(), "longest": pa.int64()}
    | dict.fromkeys(_COUNTS, pa.uint32())
)
STATES = pa.schema(
    [*UNTIMED_STATES, *((name, pa.int32() if name in ANSWERED_DAYS else pa.int64()) for name in TIME_MASKS)]
)


def query() -> str:
    return shipped("sql/weekly_states.sql").read_text("utf-8")


def parameters(settings: Settings, week: date) -> dict[str, date | float]:
    return {
        "monday": week,
        "today_ago": (week - settings.today()).days - 1,
        "engaged_seconds": settings.engaged_seconds,
    }


def status_columns(names: Iterable[str]) -> list[str]:
    """Return those of a log's columns that say whether she answered."""
    return [name for name in names if name == "callStatus" or name.startswith(Role.STATUS)]


def too_long(seconds: Array, groups: Array, settings: Settings) -> Array:
    """The calls that are as long as milliseconds would be, in each group where that is true of most."""
    long = seconds > _longest_likely(settings)
    answered = np.bincount(groups, seconds > 0)
    mostly = (np.bincount(groups, long) > answered / 2) & (answered >= TOO_LONG_EVIDENCE)
    return long & mostly[groups]


def _longest_likely(settings: Settings) -> float:
    return max(TOO_LONG * settings.engaged_seconds, _HOUR / 2)


def _talk_seconds(chunk: Chunk, days: Array, settings: Settings) -> pa.Array:
    """A call whose status says that nobody answered has none, however long it rang."""
    seconds = durations.seconds(chunk, settings)
    any_too_long = (pc.max(seconds).as_py() or 0) > _longest_likely(settings)
    if any_too_long and "duration" in chunk.headers and not settings.duration_unit:
        rows = too_long(seconds.to_numpy(zero_copy_only=False), chunk.files, settings)
        chunk.refuse("duration", rows, f"is {NOT_SECONDS}", quote=False)
    for name in status_columns(chunk.columns):
        codes, texts = values.distinct_of(chunk, name)
        with_seconds = texts[np.bincount(codes, seconds.fill_null(0).to_numpy() > 0, minlength=len(texts)) > 0]
        has_seconds = dict.fromkeys(texts[np.unique(codes)], False) | dict.fromkeys(with_seconds, True)
        unanswered = statuses.unanswered(chunk.headers[name], has_seconds, settings, chunk.report)
        seconds = pc.if_else(texts.isin(unanswered).to_numpy()[codes], 0.0, seconds) if unanswered else seconds
        if grave := statuses.grave(has_seconds, settings):
            rows = np.flatnonzero(texts.isin(grave).to_numpy()[codes])
            ids = values.unwrap(values.text(chunk.columns["user_id"].take(rows))).to_pylist()
            for user_id, day, status in zip(ids, days[rows], texts[codes[rows]], strict=True):
                chunk.report.grave_calls.add(
                    CallWithHold(user_id, None if day == NEVER else date_of(day), status, chunk.headers[name])
                )
    return seconds


def clean(chunks: Iterable[Chunk], settings: Settings) -> Iterator[pa.RecordBatch]:
    """Yield the rows with local dates, hours and seconds. In a batch with no times of day, the hours have no type.

    Integer ids stay so, which groups faster. All are tidied later, once a mother.
    """
    for chunk, dates in dated(chunks, ["startdatetime"], settings):
        ids = chunk.columns["user_id"]
        chunk.report.understood("user_id", chunk.headers["user_id"], "text")
        days = dates["startdatetime"]
        hours = dates[hour_of("startdatetime")]
        yield pa.record_batch(
            {
                "user_id": ids if pa.types.is_integer(ids.type) else values.text_of(chunk, "user_id"),
                "startdatetime": pa.array(days, pa.int32(), mask=days == NEVER).view(pa.date32()),
                "duration": _talk_seconds(chunk, days, settings),
                "hour_of_day": pa.array(hours) if (hours != NO_HOUR).any() else pa.nulls(len(hours)),
            }
        )
