"""A folder of OUT that must be kept for good, and whose files have no second copy.

Files are only added, so commands that race lose nothing and need no lock. Each file gets a receipt elsewhere in OUT,
so that its loss is noticed.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa
from pydantic import ValidationError

from scheduler.config import Settings
from scheduler.errors import FaircallError, InputError
from scheduler.store.folder import Folder
from scheduler.store.formats import Model, refuse_newer_format
from scheduler.store.versions import STATE

_SUFFIXES = (".json", ".parquet")
_GIVEN_UP = ".lost"  # a person adds a file with this ending to say that no copy of the file is left
_RESTORE = "Restore it from a backup. If none has it, see Backups in docs/operations.md"
_RECEIPT = ".receipt"


def _names_in(folder: Folder) -> list[str]:
    return [name for name in folder.list() if name.endswith(_SUFFIXES) and not name.startswith(".")]


class Journal:
    """An append-only folder of OUT. Opening it raises InputError if one of its files has vanished.

    `subject` says in messages what the folder records, such as "who is on hold".
    """

    def __init__(self, settings: Settings, name: str, subject: str) -> None:
        out = Folder.out(settings)
        self.folder = out / name
        self._subject = subject
        self._receipts = out / STATE / name
        receipts = self._receipts.list()  # first, since a file is written before its receipt
        self._with_receipt = {name.removesuffix(_RECEIPT) for name in receipts if name.endswith(_RECEIPT)}
        self.names = _names_in(self.folder)  # oldest first
        self.require(self._with_receipt)

    def require(self, names: Iterable[str]) -> None:
        """Raise InputError unless the folder has all of these files. No option skips this check."""
        for name in sorted(set(names) - set(self.names)):
            if self.folder.read(name + _GIVEN_UP) is None:
                raise InputError(f"{self.folder}/{name} has vanished, so it is not known {self._subject}. {_RESTORE}")

    @contextmanager
    def reading(self, name: str) -> Iterator[bytes]:
        """Yield a file's bytes, and give a plain message if they cannot be decoded."""
        try:
            yield self.folder.read(name) or b""
        except (ValidationError, pa.ArrowException, OSError):
            raise FaircallError(
                f"{self.folder}/{name} is damaged, so it is not known {self._subject}. {_RESTORE}"
            ) from None

    def read_json(self, name: str, kind: type[Model]) -> Model:
        """Return one JSON file of the folder as a record of this kind."""
        with self.reading(name) as data:
            refuse_newer_format(data, self.folder)
            return kind.model_validate_json(data)

    def add(self, name: str, data: bytes) -> None:
        """Add a file and its receipt. A file that already has this name is left as it is."""
        self.folder.write(name, data, create_only=True)
        self.names = sorted({*self.names, name})
        self.write_receipts()

    def write_receipts(self) -> None:
        """Give a receipt to each file that lacks one, as those of format 2 do."""
        for name in sorted(set(self.names) - self._with_receipt):
            self._receipts.write(name + _RECEIPT, b"Faircall checks that the file of this name is still in OUT.\n")
            self._with_receipt.add(name)

    def has_changed(self) -> bool:
        """Return whether another command has added a file since this was read."""
        return _names_in(self.folder) != self.names
