"""One stored file, with the columns that the names of its folders stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO
from urllib.parse import unquote

from scheduler.records.labels import header_key

_HIDDEN = (".", "_", "~$")  # how the names of lock files and of Spark's markers begin
_CLUTTER = ("thumbs.db", "desktop.ini")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_clutter(path: str) -> bool:
    """Whether a path within a table's folder or archive is no part of the table."""
    *folders, name = path.lower().split("/")
    in_hidden_folder = any(folder.startswith(_HIDDEN) and "=" not in folder for folder in folders)
    return in_hidden_folder or name.startswith((*_HIDDEN, "readme")) or name in _CLUTTER


@dataclass(frozen=True)
class Stored:
    path: str
    open: Callable[[], IO[bytes]]

    @cached_property
    def partition(self) -> dict[str, str]:
        """Hive and Spark move a column out of the files and into folders such as `do_not_call=true`."""
        *folders, _ = self.path.split("/")
        pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
        return {unquote(title): "" if value == _HIVE_NULL else unquote(value) for title, value in pairs}

    def added_to(self, header: Sequence[str]) -> dict[str, str]:
        """The partition's columns that the file does not hold itself."""
        return {
            title: value for title, value in self.partition.items() if header_key(title) not in map(header_key, header)
        }


class PartitionMatch:
    """Tells which files have the same partition columns as one, with the same values in those that are read."""

    def __init__(self, file: Stored, header: Sequence[str], positions: dict[str, int]) -> None:
        self.titles = list(file.partition)
        added = enumerate(file.added_to(header).items(), start=len(header))
        self.read = {title: value for position, (title, value) in added if position in positions.values()}

    def fits(self, file: Stored) -> bool:
        return list(file.partition) == self.titles and self.read.items() <= file.partition.items()
