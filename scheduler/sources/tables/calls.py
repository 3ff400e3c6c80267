"""The log of automated calls: the rows that sql/weekly_states.sql takes, and the columns that it returns."""

import logging
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Literal

import pyarrow as pa

from scheduler import shipped
from scheduler.config import Settings
from scheduler.records.days import NEVER
from scheduler.sources.cells import durations, values
from scheduler.sources.cells.date_order import dated
from scheduler.sources.chunk import Chunk

logger = logging.getLogger(__name__)

MaskName = Literal["day_0", "day_1", "day_2", "day_3", "day_4", "day_5", "day_6", "brief", "engaged", "lengthy"]
DAYS: list[MaskName] = ["day_0", "day_1", "day_2", "day_3", "day_4", "day_5", "day_6"]  # from Monday
MASKS: list[MaskName] = [*DAYS, "brief", "engaged", "lengthy"]
_MILLION = 10**6
_REPORT_EVERY = 10 * _MILLION  # rows
_NUMBERS = ["block", *MASKS, "first_days_ago", "all_rows", "negative_rows", "future_rows"]
STATES = pa.schema({"user_id": pa.string()} | dict.fromkeys(_NUMBERS, pa.int64()))  # the query's result


def query() -> str:
    return shipped("sql/weekly_states.sql").read_text("utf-8")


def parameters(settings: Settings, week: date) -> dict[str, date | float]:
    return {
        "monday": week,
        "today_ago": (week - settings.today()).days - 1,
        "engaged_seconds": settings.engaged_seconds,
    }


def clean(chunks: Iterable[Chunk], settings: Settings) -> Iterator[pa.RecordBatch]:
    """Local dates and seconds. Integer ids stay so, which groups faster; all are tidied later, once a mother."""
    done = 0
    for chunk, dates in dated(chunks, ["startdatetime"], settings):
        ids = chunk.columns["user_id"]
        days = dates["startdatetime"]
        yield pa.record_batch(
            {
                "user_id": ids if pa.types.is_integer(ids.type) else values.text(ids),
                "startdatetime": pa.array(days, pa.int32(), mask=days == NEVER).view(pa.date32()),
                "duration": durations.seconds(chunk),
            }
        )
        if (done + len(days)) // _REPORT_EVERY > done // _REPORT_EVERY:
            logger.info("  %d million calls read", (done + len(days)) // _MILLION)
        done += len(days)
