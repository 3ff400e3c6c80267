"""Prepares the log of automated calls for sql/weekly_states.sql, and describes that query's result."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler import shipped_file
from scheduler.config import Settings
from scheduler.records.arrays import Days, Flags, Floats, Integers
from scheduler.records.days import NEVER, date_of
from scheduler.records.times import NO_HOUR, SLOTS
from scheduler.sources.cells import durations, statuses, values
from scheduler.sources.cells.date_order import hour_of, with_dates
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
_TOO_LONG_FACTOR = 100  # a call is implausibly long above this many times engaged_seconds
MIN_CALLS_TO_JUDGE_UNIT = 20  # calls, or mothers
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
    """Return the text of sql/weekly_states.sql."""
    return shipped_file("sql/weekly_states.sql").read_text("utf-8")


def parameters(settings: Settings, week: date) -> dict[str, date | float]:
    """Return the values of the weekly query's parameters for the Monday `week`."""
    return {
        "monday": week,
        "today_ago": (week - settings.today()).days - 1,
        "engaged_seconds": settings.engaged_seconds,
    }


def status_columns(names: Iterable[str]) -> list[str]:
    """Return those of a log's columns that say whether she answered."""
    return [name for name in names if name == "callStatus" or name.startswith(Role.STATUS)]


def too_long(seconds: Floats | Integers, groups: Integers, settings: Settings) -> Flags:
    """Flag the calls that are so long that their unit seems to be milliseconds.

    `groups` gives each call a group, such as its file. A call is flagged only if most answered calls of its group are
    too long.
    """
    long = seconds > _longest_likely(settings)
    answered = np.bincount(groups, seconds > 0)
    mostly = (np.bincount(groups, long) > answered / 2) & (answered >= MIN_CALLS_TO_JUDGE_UNIT)
    return long & mostly[groups]


def _longest_likely(settings: Settings) -> float:
    """Return the seconds above which a call is implausibly long."""
    return max(_TOO_LONG_FACTOR * settings.engaged_seconds, _HOUR / 2)


def _talk_seconds(chunk: Chunk, days: Days, settings: Settings) -> pa.Array:
    """Return each call's seconds of talk, which are 0 if its status says that nobody answered.

    Calls whose status requires a hold are added to the report.
    """
    seconds = durations.seconds(chunk, settings)
    any_too_long = (pc.max(seconds).as_py() or 0) > _longest_likely(settings)
    if any_too_long and "duration" in chunk.headers and not settings.duration_unit:
        is_too_long = too_long(seconds.to_numpy(zero_copy_only=False), chunk.files, settings)
        chunk.refuse("duration", is_too_long, f"is {NOT_SECONDS}", quote=False)
    for name in status_columns(chunk.columns):
        codes, texts = values.distinct_of(chunk, name)
        with_seconds = texts[np.bincount(codes, seconds.fill_null(0).to_numpy() > 0, minlength=len(texts)) > 0]
        has_seconds = dict.fromkeys(texts[np.unique(codes)], False) | dict.fromkeys(with_seconds, True)
        unanswered = statuses.unanswered(chunk.headers[name], has_seconds, settings, chunk.report)
        seconds = pc.if_else(texts.isin(unanswered).to_numpy()[codes], 0.0, seconds) if unanswered else seconds
        if hold_statuses := statuses.requiring_hold(has_seconds, settings):
            rows = np.flatnonzero(texts.isin(hold_statuses).to_numpy()[codes])
            ids = values.text(chunk.columns["user_id"].take(rows)).to_pylist()
            for user_id, day, status in zip(ids, days[rows], texts[codes[rows]], strict=True):
                chunk.report.calls_with_holds.add(
                    CallWithHold(user_id, None if day == NEVER else date_of(day), status, chunk.headers[name])
                )
    return seconds


def clean(chunks: Iterable[Chunk], settings: Settings) -> Iterator[pa.RecordBatch]:
    """Yield the log's rows as the weekly query needs them: with an id, a local date, an hour and seconds of talk.

    In a batch with no times of day, the hours have Arrow's null type. Integer ids stay integers, which are faster to
    group. Ids are cleaned after the query, when there are far fewer rows.
    """
    for chunk, dates in with_dates(chunks, ["startdatetime"], settings):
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
