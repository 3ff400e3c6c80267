"""Reads the columns of a Parquet file that are needed, with the types that it gives them."""

from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import MAX_FIELD, OTHER, Chunk, PastLimit, Tally
from scheduler.sources.formats import columns, layout

_BATCH_ROWS = 1 << 19
_SPARE_FIELDS = 9  # room for a column's own bookkeeping, so that a tiny row group is not taken for a huge field
_SELDOM_REPEATED = ("user_id", "name", "phone")


def _is_needed(name: str, kind: pa.DataType, tally: Tally) -> bool:
    """The roster's other columns are only searched for words. A sheet's may also hold a tick or a date."""
    if not name.startswith(OTHER):
        return True
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    return is_text or (tally.table == "interventions" and pa.types.is_primitive(kind))


def _check_columns(origin: str, metadata: pyarrow.parquet.FileMetaData, schema: pa.Schema, titles: list[str]) -> None:
    """Refuses what the metadata shows to be unreadable, before any of it is expanded."""
    for field in schema:
        if field.name in titles and field.type.num_fields:
            raise InputError(f"{origin}, column {field.name}: holds lists or records, not single values")
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        most_bytes = MAX_FIELD * (group.num_rows + _SPARE_FIELDS)
        for column in map(group.column, range(group.num_columns)):
            title = column.path_in_schema
            if title in titles and column.total_uncompressed_size > most_bytes:
                raise PastLimit(f"{origin}, column {title}: past the limit of {MAX_FIELD:,} bytes in a field")


def read(origin: str, opener: Callable[[], IO[bytes]], settings: Settings, tally: Tally) -> Iterator[Chunk]:
    with opener() as stream:
        metadata = pyarrow.parquet.read_metadata(stream)
        tally.check_size(origin, metadata.num_rows)
        schema = metadata.schema.to_arrow_schema()
        positions = columns.match(origin, schema.names, settings, tally)
        headers = {name: schema.names[k] for name, k in positions.items() if _is_needed(name, schema.types[k], tally)}
        titles = sorted(set(headers.values()))
        _check_columns(origin, metadata, schema, titles)
        # As a dictionary, text that repeats is measured before it is expanded.
        repeating = [title for name, title in headers.items() if name not in _SELDOM_REPEATED]
        file = pyarrow.parquet.ParquetFile(stream, metadata=metadata, read_dictionary=repeating, pre_buffer=False)
        done = 0
        for batch in file.iter_batches(_BATCH_ROWS, columns=titles, use_threads=False):
            rows = np.arange(done + 1, done + len(batch) + 1)
            done += len(batch)
            tally.rows += len(batch)
            for title in titles:
                layout.check_lengths(origin, rows, title, batch[title])
            cells = {name: batch[title] for name, title in headers.items()}
            yield Chunk(origin=origin, rows=rows, columns=cells, headers=headers, tally=tally)
