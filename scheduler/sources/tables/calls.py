"""The log of automated calls, reduced by sql/weekly_states.sql to a few masks a mother."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler import shipped
from scheduler.config import Settings
from scheduler.errors import FaircallError
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number
from scheduler.records.ids import find
from scheduler.sources.cells import values
from scheduler.sources.cells.dates import dated
from scheduler.sources.chunk import Chunk, Tally

logger = logging.getLogger(__name__)

DAYS = [f"day_{k}" for k in range(7)]
MASKS = [*DAYS, "brief", "engaged", "lengthy"]
_NUMBERS = ["block", *MASKS, "first_days_ago", "all_rows", "negative_rows", "future_rows"]
STATES = pa.schema({"user_id": pa.string()} | dict.fromkeys(_NUMBERS, pa.int64()))  # the query's result


def query() -> str:
    return shipped("sql/weekly_states.sql").read_text("utf-8")


def parameters(settings: Settings, week: date) -> dict[str, Any]:
    return {
        "monday": week,
        "today_ago": (week - settings.today()).days - 1,
        "engaged_seconds": settings.engaged_seconds,
    }


def clean(chunks: Iterable[Chunk], settings: Settings) -> Iterator[pa.RecordBatch]:
    """Local dates and seconds. Integer ids stay so, which groups faster; all are tidied later, once a mother."""
    done = 0
    for chunk, dates in dated(chunks, ["startdatetime"], settings):
        ids, days = chunk.columns["user_id"], dates["startdatetime"]
        yield pa.record_batch(
            {
                "user_id": ids if pa.types.is_integer(ids.type) else values.text(ids),
                "startdatetime": pa.array(days, pa.int32(), mask=days == NEVER).view(pa.date32()),
                "duration": values.seconds(chunk),
            }
        )
        if (done + len(days)) // 10**7 > done // 10**7:
            logger.info("  %d million calls read", (done + len(days)) // 10**6)
        done += len(days)


def summarise(chunks: Iterable[Chunk], settings: Settings, week: date) -> pa.Table:
    """A mother may have several rows for a block, if her id is stored in several ways."""
    failures: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from clean(chunks, settings)
        except BaseException as error:  # DuckDB would turn it into text
            failures.append(error)

    parts = [STATES.empty_table()]
    # With no temporary directory, nothing spills to a folder that others can read.
    with duckdb.connect(config={"temp_directory": "", "preserve_insertion_order": False}) as engine:
        engine.execute("SET enable_progress_bar = false")
        for schema, alike in groupby(batches(), lambda batch: batch.schema):
            engine.register("calls", pa.RecordBatchReader.from_batches(schema, alike))
            try:
                parts.append(engine.sql(query(), params=parameters(settings, week)).to_arrow_table().cast(STATES))
            except duckdb.OutOfMemoryException:
                raise FaircallError('the call log has too many mothers for this memory; see engine = "spark"') from None
    if failures:
        raise failures[0]
    return pa.concat_tables(parts)


@dataclass(frozen=True)
class Feed:
    """The call log as it stands before the Monday `week`."""

    week: date
    masks: dict[str, Array]  # [block, mother]; past the roster's mothers come the ids that it lacks
    first_day: Array  # [mother]

    def mask(self, name: str, week: date) -> Array:
        """One of MASKS as it stood on an earlier Monday, or on this one."""
        block, shift = divmod((self.week - week).days // 7, bits.WEEKS)
        blocks = self.masks[name]
        if not shift:
            return blocks[block]
        return blocks[block] >> shift | (blocks[block + 1] & bits.recent(shift)) << (bits.WEEKS - shift)


def gather(states: pa.Table, roster_ids: pd.Series, first: date, week: date, tally: Tally) -> Feed:
    """Lines the query's rows up with the roster, keeping the blocks that the weeks from `first` on need."""

    def column(name: str, blank: int = 0) -> Array:
        return states[name].cast(pa.int64()).fill_null(blank).to_numpy()

    ids = values.unwrap(values.text(states["user_id"].combine_chunks()))
    mothers, block, rows = find(roster_ids, ids), column("block", NEVER), column("all_rows")
    if values.is_rounded(ids.filter(mothers < 0)).any():
        tally.refuse(f"{tally.origin}, column user_id: an id {values.ROUNDED}")
    known, has_date = mothers >= 0, block != NEVER
    tally.rows = tally.rows or int(rows.sum())  # a database counts only here
    future, negative = column("future_rows") * known, column("negative_rows") * (known & has_date)
    tally.doubtful["rows whose user_id is not on the roster"] += int(rows[~known].sum())
    tally.doubtful["rows with no startdatetime"] += int(rows[known & ~has_date].sum())
    tally.doubtful["rows with a negative duration"] += int(negative.sum())
    tally.doubtful["rows dated after today"] += int(future.sum())
    tally.skipped["rows from the week's Monday onward"] += int((rows - future - negative)[known & (block < 0)].sum())

    first_day = np.full(len(roster_ids), NEVER)
    np.minimum.at(first_day, mothers[known], day_number(week) - 1 - column("first_days_ago", -2 * NEVER)[known])
    strangers = pc.dictionary_encode(ids.filter(~known))
    mothers[~known] = len(roster_ids) + strangers.indices.to_numpy()
    shape = (1 - (first - week).days // 7 // bits.WEEKS, len(roster_ids) + len(strangers.dictionary))
    kept = np.flatnonzero((block >= 0) & (block < shape[0]))
    cells, masks = block[kept] * shape[1] + mothers[kept], {}
    # ufunc.at is slow, so it merges only the rows that share a cell with another.
    shared = np.flatnonzero(np.bincount(cells)[cells] > 1)
    for name in MASKS:
        flat, found = np.zeros(shape[0] * shape[1], np.int64), column(name)[kept]
        flat[cells] = found
        np.bitwise_or.at(flat, cells[shared], found[shared])
        masks[name] = flat.reshape(shape)
    return Feed(week, masks, first_day)
