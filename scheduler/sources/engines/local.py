"""Summarises the call log with DuckDB, in this process. Chunks are streamed, so the log need not fit in memory.

Each of DuckDB's own threads would keep a table of every mother. To save memory, the mothers are divided into shards
instead, and each shard has an engine with one thread.
"""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import date
from itertools import groupby
from queue import Queue
from string import Template
from typing import Any

import duckdb
import pyarrow as pa

from scheduler.config import Settings
from scheduler.errors import FaircallError
from scheduler.sources.chunk import Chunk
from scheduler.sources.tables import calls

_CONFIG: dict[str, Any] = {
    "threads": 1,
    "temp_directory": "",  # so that nothing spills to a folder that others can read
    "preserve_insertion_order": False,
}
_SHARDS = min(os.cpu_count() or 1, 4)  # one reader cannot feed more
_WAITING_BATCHES = 4
_RESULT_ROWS = 1 << 17


def _query(settings: Settings, week: date) -> str:
    """Return the weekly query with its parameters written as literals.

    With real parameters, DuckDB 1.5 deadlocks with the reader that feeds it.
    """
    literals = {name: duckdb.ConstantExpression(value) for name, value in calls.parameters(settings, week).items()}
    return Template(calls.query()).substitute(literals)


class _Shard:
    """A DuckDB engine that receives every row of the call log, and summarises the rows of its share of the mothers."""

    def __init__(self, number: int, schema: pa.Schema) -> None:
        self.inbox: Queue[pa.RecordBatch | None] = Queue(_WAITING_BATCHES)  # None marks the end
        self._batches = iter(self.inbox.get, None)
        # DuckDB reads a C stream in its own thread, so it does not wait for one of Arrow's threads to be free.
        stream = pa.RecordBatchReader.from_batches(schema, self._batches).__arrow_c_stream__()
        self._engine = duckdb.connect(config=_CONFIG)
        self._engine.execute("SET enable_progress_bar = false")
        self._engine.register("every_call", stream)
        self._engine.execute(f"CREATE VIEW calls AS FROM every_call WHERE hash(user_id) % {_SHARDS} = {number}")

    def run(self, query: str, columns: list[str]) -> pa.RecordBatchReader:
        """Run the query on the batches that arrive in `inbox`, and return these columns of its result."""
        try:
            return self._engine.sql(query).select(*columns).to_arrow_reader(_RESULT_ROWS)
        finally:
            for _unread in self._batches:  # empty the inbox after a failure, or the reader would wait for ever
                pass

    def close(self) -> None:
        """Close the engine, and free its memory."""
        self._engine.close()


def _states(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, query: str, wanted: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Run the query on every shard in parallel, and yield the results."""
    if pa.types.is_null(schema.field("hour_of_day").type):
        wanted = calls.UNTIMED_STATES
    with ExitStack() as engines:
        shards = [engines.enter_context(closing(_Shard(number, schema))) for number in range(_SHARDS)]
        with ThreadPoolExecutor(_SHARDS) as pool:
            try:
                results = [pool.submit(shard.run, query, wanted.names) for shard in shards]
                for batch in batches:
                    for shard in shards:
                        shard.inbox.put(batch)
            finally:
                for shard in shards:
                    shard.inbox.put(None)
        for shard, result in zip(shards, results, strict=True):
            with closing(shard), result.result() as states:  # frees its table before the next result is fetched
                for batch in states:  # copied, since DuckDB's own buffers are twice the size
                    yield batch.cast(wanted).copy_to(pa.default_cpu_memory_manager())


def summarise(chunks: Iterable[Chunk], settings: Settings, week: date, wanted: pa.Schema) -> pa.Table:
    """Run the weekly query on the call log's chunks for the Monday `week`, and return the `wanted` columns.

    A mother may have several rows for one block of weeks, if her id is stored in several ways.
    """
    parts = [calls.UNTIMED_STATES.empty_table()]
    try:
        for schema, batches in groupby(calls.clean(chunks, settings), lambda batch: batch.schema):
            parts += (pa.table(batch) for batch in _states(batches, schema, _query(settings, week), wanted))
    except duckdb.OutOfMemoryException:
        raise FaircallError('the call log has too many mothers for this memory; see engine = "spark"') from None
    return pa.concat_tables(parts, promote_options="default")
