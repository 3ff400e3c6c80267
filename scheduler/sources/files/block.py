"""A stored file, and the rows that a reader gives from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from scheduler.records.arrays import Array
from scheduler.records.labels import header_key
from scheduler.sources.chunk import LOOSE, as_one_text

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    path: str
    open: Callable[[], IO[bytes]]

    def partition(self, header: Sequence[str]) -> dict[str, str]:
        """Return the columns that Hive and Spark move out of a file, and into folders such as `do_not_call=true`."""
        *folders, _ = self.path.split("/")
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        return {
            title: "" if value == _HIVE_NULL else value
            for title, value in pairs
            if header_key(title) not in map(header_key, header)
        }


@dataclass(frozen=True)
class Block:
    """Rows as they were saved, before their columns have roles."""

    origin: str
    header: list[str]
    cells: list[pa.Array]
    rows: Array  # their numbers, as a spreadsheet would show them
    partition: dict[str, str]
    header_row: int | None = None  # None in a format that has no titles or totals
    decimal_point: bool = True
    positions: dict[str, int] | None = None  # given if the header is not the table's
    path: str = ""  # of the stored file, which may be an archive

    @property
    def whole_header(self) -> list[str]:
        return [*self.header, *self.partition]


def loose_text(origin: str, rows: Mapping[int, Sequence[str]], ids: Mapping[int, str] | None = None) -> Iterator[Block]:
    """Yield what was typed outside the table of a returned sheet, if anything was. Both mappings are by row number."""
    texts = {number: text for number, cells in rows.items() if (text := as_one_text(cells))}
    if texts:
        cells = [pa.array([(ids or {}).get(number, "") for number in texts]), pa.array(texts.values())]
        yield Block(origin, ["user_id", ""], cells, np.array(list(texts)), {}, positions={"user_id": 0, LOOSE: 1})
