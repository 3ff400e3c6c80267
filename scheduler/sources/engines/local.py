"""The call log on DuckDB, in this process. Chunks stream through it, so the log need not fit in memory."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby
from string import Template
from typing import Any

import duckdb
import pyarrow as pa

from scheduler.config import Settings
from scheduler.errors import FaircallError
from scheduler.sources.chunk import Chunk
from scheduler.sources.tables import calls

_CONFIG: dict[str, Any] = {
    "temp_directory": "",  # so that nothing spills to a folder that others can read
    "preserve_insertion_order": False,
}
_RESULT_ROWS = 1 << 17


def _query(settings: Settings, week: date) -> str:
    """With its numbers and date as literals. Given parameters, DuckDB 1.5 deadlocks with the reader that feeds it."""
    literals = {name: duckdb.ConstantExpression(value) for name, value in calls.parameters(settings, week).items()}
    return Template(calls.query()).substitute(literals)


def summarise(chunks: Iterable[Chunk], settings: Settings, week: date, is_small: bool = False) -> pa.Table:
    """A mother may have several rows for a block, if her id is stored in several ways.

    Each thread keeps a table of every mother, so only a log that `is_small` gets a second.
    """
    failure: BaseException | None = None

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal failure
        try:
            yield from calls.clean(chunks, settings)
        except BaseException as error:  # DuckDB would turn it into text
            failure = error

    parts = []
    with duckdb.connect(config=_CONFIG | {"threads": 2 if is_small else 1}) as engine:
        engine.execute("SET enable_progress_bar = false")
        for schema, alike in groupby(batches(), lambda batch: batch.schema):
            engine.register("calls", pa.RecordBatchReader.from_batches(schema, alike))
            try:
                states = engine.sql(_query(settings, week)).to_arrow_reader(_RESULT_ROWS)
                parts += [batch.cast(calls.STATES) for batch in states]
            except duckdb.OutOfMemoryException:
                raise FaircallError('the call log has too many mothers for this memory; see engine = "spark"') from None
    if failure is not None:
        raise failure
    return pa.Table.from_batches(parts, calls.STATES)
