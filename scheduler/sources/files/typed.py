"""Reads the formats that have no titles or totals: Parquet, and JSON lines."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from scheduler.errors import InputError
from scheduler.sources.files.block import Block, File
from scheduler.sources.report import MAX_FIELD, PastLimit
from scheduler.sources.roles import Roles

_BATCH_ROWS = 1 << 19
_OVERHEAD_FIELDS = 9  # room for a column's own bookkeeping, so that a tiny row group is not taken for a huge field
_INT96_UNIT = "us"  # nanoseconds, the default, overflow after the year 2262
_SELDOM_REPEATED = ("user_id", "name", "phone")


def _check_sizes(origin: str, metadata: pyarrow.parquet.FileMetaData, titles: list[str]) -> None:
    """Refuse fields that the metadata shows to be huge, before any is expanded."""
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        most_bytes = MAX_FIELD * (group.num_rows + _OVERHEAD_FIELDS)
        for column in map(group.column, range(group.num_columns) if group.total_byte_size > most_bytes else ()):
            if column.path_in_schema in titles and column.total_uncompressed_size > most_bytes:
                raise PastLimit(f"{origin}, column {column.path_in_schema}: past the limit of {MAX_FIELD:,} bytes")


def _from_utc(stamps: pa.Array, zone: str, holds_times: bool) -> pa.Array:
    """Return INT96 timestamps, which are in UTC, as local times.

    A timestamp at midnight is taken to be a date and is not converted. With `holds_times`, that applies only if all are
    at midnight.
    """
    is_midnight = pc.equal(stamps, pc.floor_temporal(stamps, unit="day"))
    local = pc.local_timestamp(stamps.cast(pa.timestamp(_INT96_UNIT, zone)))
    return local if holds_times and not pc.all(is_midnight).as_py() else pc.if_else(is_midnight, stamps, local)


def read_parquet(file: File, roles: Roles) -> Iterator[Block]:
    """Yield a Parquet file's rows in blocks. Columns that have a role keep their types, and the others are null."""
    with file.open() as stream:
        metadata = pyarrow.parquet.read_metadata(stream)
        roles.report.check_size(file.path, metadata.num_rows)
        header = metadata.schema.to_arrow_schema().names
        partition = file.partition(header)
        title_of = {name: header[k] for name, k in roles.assign([*header, *partition]).items() if k < len(header)}
        titles = sorted(set(title_of.values()))
        _check_sizes(file.path, metadata, titles)
        kinds = {column.path: column.physical_type for column in metadata.schema if column.path in titles}
        int96 = [title for title, kind in kinds.items() if kind == "INT96"]
        # Repeated text is read as a dictionary, so that its size can be checked before it is expanded.
        repeating = {title for title, kind in kinds.items() if kind == "BYTE_ARRAY"}
        repeating -= {title_of.get(name) for name in _SELDOM_REPEATED}
        reader = pyarrow.parquet.ParquetFile(
            stream,
            metadata=metadata,
            read_dictionary=sorted(repeating),
            pre_buffer=False,
            coerce_int96_timestamp_unit=_INT96_UNIT,
        )
        done = 0
        for batch in reader.iter_batches(_BATCH_ROWS, columns=titles, use_threads=False):
            cells = {title: batch[title] for title in titles}
            cells |= {
                title: _from_utc(cells[title], roles.settings.timezone, roles.table == "calls") for title in int96
            }
            columns = [cells[title] if title in cells else pa.nulls(len(batch)) for title in header]
            yield Block(file.path, header, columns, np.arange(done + 1, done + len(batch) + 1), partition)
            done += len(batch)


def read_json_lines(file: File, roles: Roles) -> Iterator[Block]:
    """Yield the rows of a JSON lines file in blocks, with every value as text.

    All lines are searched for keys, since an opt-out may first appear on the last line.
    """
    with file.open() as stream, duckdb.connect(config={"temp_directory": ""}) as engine:
        engine.execute("SET enable_progress_bar = false")
        data = io.BytesIO(stream.read().removeprefix(BOM_UTF8))
        done = 0
        try:
            records = engine.read_json(
                data, format="newline_delimited", records="true", sample_size=-1, maximum_depth=1
            )
            header = records.columns
            roles.assign([*header, *file.partition(header)])
            for batch in records.select("COLUMNS(*) ->> '$'").to_arrow_reader(_BATCH_ROWS):
                rows = np.arange(done + 1, done + len(batch) + 1)
                yield Block(file.path, header, batch.columns, rows, file.partition(header))
                done += len(batch)
        except duckdb.Error:  # its own message would quote the line
            raise InputError(f"{file.path}: not one JSON object a line in UTF-8; is it empty, or cut short?") from None
