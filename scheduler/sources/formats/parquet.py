"""Reads the columns of a Parquet file that are needed, with the types that it gives them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.bits import Array
from scheduler.sources.chunk import MAX_FIELD, OTHER, Chunk, PastLimit, Tally
from scheduler.sources.formats import columns, layout
from scheduler.sources.formats.small_files import JOINED_ROWS
from scheduler.sources.formats.stored import PartitionMatch, Stored

_BATCH_ROWS = 1 << 19
_MOST_UNZIPPED = 4 << 20  # bytes in a file that is read whole
_SPARE_FIELDS = 9  # room for a column's own bookkeeping, so that a tiny row group is not taken for a huge field
_INT96_UNIT = "us"  # nanoseconds, the default, overflow after the year 2262
_SELDOM_REPEATED = ("user_id", "name", "phone")


def _is_needed(name: str, kind: pa.DataType, tally: Tally) -> bool:
    """The roster's other columns are only searched for words. A sheet's may also hold a tick or a date."""
    if not name.startswith(OTHER):
        return True
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    return is_text or (tally.table != "beneficiaries" and pa.types.is_primitive(kind))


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


def _from_utc(stamps: pa.Array, zone: str, holds_times: bool) -> pa.Array:
    """INT96 stamps are UTC instants. Midnight is a date that was stored as one, and stays on its day."""
    is_midnight = pc.equal(stamps, pc.floor_temporal(stamps, unit="day"))
    local = pc.local_timestamp(stamps.cast(pa.timestamp(_INT96_UNIT, zone)))
    if holds_times and not pc.all(is_midnight).as_py():
        return local
    return pc.if_else(is_midnight, stamps, local)


class _Columns:
    """The columns to read from files of one schema, and how they become a chunk."""

    def __init__(self, file: Stored, metadata: pyarrow.parquet.FileMetaData, settings: Settings, tally: Tally) -> None:
        self.tally = tally
        self.zone = settings.timezone
        self.schema = metadata.schema.to_arrow_schema()
        self.added = file.added_to(self.schema.names)
        header = [*self.schema.names, *self.added]
        types = [*self.schema.types, *[pa.string()] * len(self.added)]
        self.positions = columns.match(file.path, header, settings, tally)
        self.headers = {name: header[k] for name, k in self.positions.items() if _is_needed(name, types[k], tally)}
        self.titles = sorted(set(self.headers.values()) - set(self.added))
        self.int96 = {column.path for column in metadata.schema if column.physical_type == "INT96"}
        _check_columns(file.path, metadata, self.schema, self.titles)

    def chunk(self, file: Stored, batch: pa.RecordBatch, rows: Array) -> Chunk:
        cells = {title: pa.repeat(value, len(batch)) for title, value in self.added.items()}
        for title in self.titles:
            layout.check_lengths(file.path, rows, title, batch[title])
            cells[title] = batch[title]
            if title in self.int96:
                cells[title] = _from_utc(batch[title], self.zone, holds_times=self.tally.table == "calls")
        self.tally.rows += len(batch)
        named = {name: cells[title] for name, title in self.headers.items()}
        return Chunk(origin=file.path, rows=rows, columns=named, headers=self.headers, tally=self.tally)


def read(file: Stored, settings: Settings, tally: Tally) -> Iterator[Chunk]:
    with file.open() as stream:
        metadata = pyarrow.parquet.read_metadata(stream)
        tally.check_size(file.path, metadata.num_rows)
        wanted = _Columns(file, metadata, settings, tally)
        # As a dictionary, text that repeats is measured before it is expanded.
        repeating = [t for name, t in wanted.headers.items() if name not in _SELDOM_REPEATED and t in wanted.titles]
        reader = pyarrow.parquet.ParquetFile(
            stream,
            metadata=metadata,
            read_dictionary=repeating,
            pre_buffer=False,
            coerce_int96_timestamp_unit=_INT96_UNIT,
        )
        done = 0
        for batch in reader.iter_batches(_BATCH_ROWS, columns=wanted.titles, use_threads=False):
            yield wanted.chunk(file, batch, np.arange(done + 1, done + len(batch) + 1))
            done += len(batch)


class Mould(_Columns):
    """Reads small files that have the same schema as this one."""

    first_row = 1

    def __init__(self, file: Stored, data: bytes, settings: Settings, tally: Tally) -> None:
        metadata = pyarrow.parquet.read_metadata(pa.BufferReader(data))
        super().__init__(file, metadata, settings, tally)
        self.stored_schema = metadata.schema
        self.partition = PartitionMatch(file, self.schema.names, self.positions)
        self.leaves = [k for k, column in enumerate(metadata.schema) if column.path in self.titles]
        self.read_schema: pa.Schema | None = None

    def table(self, file: Stored, data: bytes) -> pa.Table | None:
        reader = pyarrow.parquet.ParquetReader()  # spares the set-up that ParquetFile does for each file
        reader.open(pa.BufferReader(data), coerce_int96_timestamp_unit=_INT96_UNIT)
        metadata = reader.metadata
        if not (metadata.schema.equals(self.stored_schema) and self.partition.fits(file)):
            return None
        unzipped = sum(metadata.row_group(k).total_byte_size for k in range(metadata.num_row_groups))
        if metadata.num_rows > JOINED_ROWS or unzipped > _MOST_UNZIPPED:
            return None
        table = reader.read_all(column_indices=self.leaves, use_threads=False)
        self.read_schema = self.read_schema or table.schema
        return table if table.schema == self.read_schema else None
