"""The call log on DuckDB, in this process. Chunks stream through it, so the log need not fit in memory."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby

import duckdb
import pyarrow as pa

from scheduler.config import Settings
from scheduler.errors import FaircallError
from scheduler.sources.chunk import Chunk
from scheduler.sources.tables import calls


def summarise(chunks: Iterable[Chunk], settings: Settings, week: date) -> pa.Table:
    """A mother may have several rows for a block, if her id is stored in several ways."""
    failure: BaseException | None = None

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal failure
        try:
            yield from calls.clean(chunks, settings)
        except BaseException as error:  # DuckDB would turn it into text
            failure = error

    parts = [calls.STATES.empty_table()]
    # With no temporary directory, nothing spills to a folder that others can read.
    with duckdb.connect(config={"temp_directory": "", "preserve_insertion_order": False}) as engine:
        engine.execute("SET enable_progress_bar = false")
        for schema, alike in groupby(batches(), lambda batch: batch.schema):
            engine.register("calls", pa.RecordBatchReader.from_batches(schema, alike))
            try:
                states = engine.execute(calls.query(), calls.parameters(settings, week)).to_arrow_table()
            except duckdb.OutOfMemoryException:
                raise FaircallError('the call log has too many mothers for this memory; see engine = "spark"') from None
            parts.append(states.cast(calls.STATES))
    if failure is not None:
        raise failure
    return pa.concat_tables(parts)
