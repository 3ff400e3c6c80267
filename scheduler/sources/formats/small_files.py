"""Joins a call log's small files, so that the work done once a chunk is not done thousands of times."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records.arrow import true
from scheduler.records.bits import Array
from scheduler.sources.chunk import Chunk
from scheduler.sources.formats.stored import Stored

SMALL = 1 << 18  # bytes
JOINED_ROWS = 1 << 17
_ROW_BITS = 32  # of a joined chunk's row number; those above say which file
_PAST_12 = r"(1[3-9]|2\d|3[01])"
_BEFORE_DATE = r"(^|[^\d:./-])"
_ORDER_SIGNS = (rf"{_BEFORE_DATE}{_PAST_12}[-/. ]\d\d?[-/. ]\d", rf"{_BEFORE_DATE}\d\d?[-/. ]{_PAST_12}[-/. ]\d")


class Mould(Protocol):
    """What one file showed of its layout, with which others like it are read at little cost."""

    first_row: int

    def table(self, file: Stored, data: bytes) -> pa.Table | None:
        """None if the file differs in any way, and needs a reading of its own."""

    def chunk(self, file: Stored, batch: pa.RecordBatch, rows: Array) -> Chunk: ...


def own_rows(rows: Array) -> Array:
    """Each row's number in its own file."""
    return rows & ((1 << _ROW_BITS) - 1)


@dataclass(frozen=True)
class Joined(Chunk):
    """Rows of several files. A fault is still reported at its own file and row."""

    paths: tuple[str, ...] = ()

    @property
    def files(self) -> Array:
        return self.rows >> _ROW_BITS

    def refuse(self, column: str, bad: Array, cause: str, quote: bool = True) -> None:
        files = self.files
        for file in np.unique(files[bad]):
            start, stop = np.searchsorted(files, [file, file + 1])
            own = Chunk(
                origin=self.paths[file],
                rows=own_rows(self.rows[start:stop]),
                columns={column: self.get(column)[start:stop]},
                headers=self.headers,
                tally=self.tally,
            )
            own.refuse(column, bad[start:stop], cause, quote)

    def by_date_order(self) -> Iterator[Self]:
        """Files stay together only if they show the same order of day and month, so none settles another's."""
        files = self.files
        kinds = np.zeros(len(self.paths), np.int64)
        dates = self.columns["startdatetime"]
        if not pa.types.is_temporal(dates.type):
            encoded = pc.dictionary_encode(dates.cast(pa.string()))
            for bit, sign in enumerate(_ORDER_SIGNS):
                shows = true(pc.match_substring_regex(encoded.dictionary, sign).take(encoded.indices))
                kinds[files[shows]] |= 1 << bit
            # Digits in other scripts show their order only to the reader of dates, so such a file stays alone.
            alone = np.unique(files[true(pc.invert(pc.string_is_ascii(encoded.dictionary)).take(encoded.indices))])
            kinds[alone] = -1 - alone
        for kind in np.unique(kinds[files]):
            alike = kinds[files] == kind
            yield replace(self.keep(alike), origin=self.paths[files[alike.argmax()]])


@dataclass
class Run:
    """Small files of one layout, read but not yet handed on."""

    mould: Mould
    files: list[Stored] = field(default_factory=list)
    tables: list[pa.Table] = field(default_factory=list)
    rows: int = 0

    def add(self, file: Stored, data: bytes) -> bool:
        table = self.mould.table(file, data)
        if table is None or not table.num_rows:
            return False
        self.files.append(file)
        self.tables.append(table)
        self.rows += table.num_rows
        return True

    def chunks(self) -> list[Joined]:
        whole = pa.concat_tables(self.tables)
        batch = pa.record_batch([cells.combine_chunks() for cells in whole.columns], names=whole.column_names)
        numbers = [np.arange(len(table)) + (k << _ROW_BITS) for k, table in enumerate(self.tables)]
        chunk = self.mould.chunk(self.files[0], batch, np.concatenate(numbers) + self.mould.first_row)
        joined = Joined(**vars(chunk), paths=tuple(file.path for file in self.files))
        return list(joined.by_date_order())
