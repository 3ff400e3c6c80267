"""A stored file, and the blocks of rows that are read from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from scheduler.records.arrays import Integers
from scheduler.records.labels import header_key
from scheduler.sources.chunk import LOOSE_TEXT, join_cells

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """A file's path, and a function that opens it. The file may be inside an archive."""

    path: str
    open: Callable[[], IO[bytes]]

    def partition(self, header: Sequence[str]) -> dict[str, str]:
        """Return the value of each column that Hive or Spark moved into a folder name, such as `do_not_call=true`.

        Columns that are also in the file's `header` are left out.
        """
        *folders, _ = self.path.split("/")
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        return {
            title: "" if value == _HIVE_NULL else value
            for title, value in pairs
            if header_key(title) not in map(header_key, header)
        }


@dataclass(frozen=True)
class Block:
    """A batch of rows as they were saved in a file, before the columns have roles."""

    origin: str
    header: list[str]
    cells: list[pa.Array]
    rows: Integers  # their numbers, as a spreadsheet would show them
    partition: dict[str, str]  # the columns that come from folder names; see File.partition
    header_row: int | None = None  # None in a format that has no titles or totals
    decimal_point: bool = True
    positions: dict[str, int] | None = None  # each column's position, if `header` is not the table's own
    path: str = ""  # the stored file, which may be an archive

    @property
    def whole_header(self) -> list[str]:
        """Return the header, followed by the titles of the columns that come from folder names."""
        return [*self.header, *self.partition]


def loose_text_blocks(
    origin: str, rows: Mapping[int, Sequence[str]], ids: Mapping[int, str] | None = None
) -> Iterator[Block]:
    """Yield a block of the text that was typed outside the table of a returned sheet, if there is any.

    `rows` has the cells of such text, and `ids` has the user_id on the same row. Both are keyed by row number.
    """
    texts = {number: text for number, cells in rows.items() if (text := join_cells(cells))}
    if texts:
        cells = [pa.array([(ids or {}).get(number, "") for number in texts]), pa.array(texts.values())]
        yield Block(origin, ["user_id", ""], cells, np.array(list(texts)), {}, positions={"user_id": 0, LOOSE_TEXT: 1})
