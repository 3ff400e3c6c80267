"""OUT/calls/: the service calls that commands have read, so that a call still counts if its row vanishes.

A command writes all that it knows to a new file, and then deletes the files that it read. So commands that race
lose nothing.
"""

import pandas as pd
import pyarrow as pa

from scheduler.config import Settings
from scheduler.errors import FaircallError
from scheduler.store.folder import Folder
from scheduler.store.formats import CALLED, sha256
from scheduler.store.versions import CALLS

_TRIES = 5  # to read the files before another command replaces them


class StoredCalls:
    """The stored service calls, in `rows`, as they were when this object read the folder."""

    def __init__(self, settings: Settings) -> None:
        self.folder = Folder.out(settings) / CALLS
        for _ in range(_TRIES):
            self._names = self._list()
            files = {name: data for name in self._names if (data := self.folder.read(name)) is not None}
            if len(files) == len(self._names):
                self.rows = pd.concat([CALLED.empty(), *map(self._decoded, files, files.values())], ignore_index=True)
                return
        raise FaircallError(f"{self.folder} kept changing while it was read. Run the command again.")

    def _list(self) -> list[str]:
        return [name for name in self.folder.list() if name.endswith(".parquet") and not name.startswith(".")]

    def _decoded(self, name: str, data: bytes) -> pd.DataFrame:
        try:
            return CALLED.decode(data)
        except (pa.ArrowException, OSError):
            raise FaircallError(
                f"{self.folder}/{name} is damaged. Make sure that every returned sheet is in the inputs, and delete it"
            ) from None

    def replace(self, rows: pd.DataFrame) -> None:
        """Store these rows in place of those that were read."""
        data = CALLED.encode(rows)
        names = [f"{sha256(data)[:12]}.parquet"] if len(rows) else []
        for name in set(names) - set(self._names):
            self.folder.write(name, data)
        for name in set(self._names) - set(names):
            self.folder.remove(name)
        self._names = names

    def has_changed(self) -> bool:
        """Return whether another command has changed the folder since this object read or wrote it."""
        return self._list() != self._names
