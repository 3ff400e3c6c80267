"""OUT/holds/: every hold that a run has seen, and every one that a person has lifted.

Files are only ever added, so runs that race lose nothing, and need no lock.
"""

from dataclasses import dataclass
from datetime import date
from typing import Self

from pydantic import BaseModel, ValidationError

from scheduler.config import Settings
from scheduler.errors import FaircallError
from scheduler.records.holds import Hold
from scheduler.store.folder import Folder
from scheduler.store.versions import FORMAT, check_format, sha256


class Entry(BaseModel, frozen=True):
    """One file of the ledger."""

    format_version: int = FORMAT
    written: date
    placed: list[Hold] = []
    lifted: list[Hold] = []


@dataclass(frozen=True)
class Ledger:
    folder: Folder
    entries: dict[str, Entry]  # by file name, oldest first

    @classmethod
    def load(cls, settings: Settings) -> Self:
        folder = Folder.at(settings.out, settings) / "holds"
        entries = {}
        for name in folder.list():
            if name.endswith(".json") and not name.startswith("."):
                try:
                    entries[name] = Entry.model_validate_json(folder.read(name) or b"")
                except ValidationError:
                    raise FaircallError(
                        f"{folder}/{name} is damaged, so it is not known who is on hold; restore it from a backup"
                    ) from None
                check_format(entries[name].format_version, folder)
        return cls(folder, entries)

    @property
    def placed(self) -> list[Hold]:
        return [hold for entry in self.entries.values() for hold in entry.placed]

    @property
    def lifted(self) -> list[Hold]:
        return [hold for entry in self.entries.values() for hold in entry.lifted]

    def add(self, entry: Entry) -> Self:
        data = entry.model_dump_json(indent=1).encode()
        name = f"{entry.written}-{sha256(data)[:12]}.json"
        self.folder.write(name, data, create_only=True)
        return type(self)(self.folder, self.entries | {name: entry})
