"""OUT/holds/: every hold that a run has seen, and every one that a person has lifted.

But for an erasure, files are only ever added, so runs that race lose nothing, and need no lock.
"""

from itertools import compress

import pandas as pd
from pydantic import ValidationError

from scheduler.config import Settings
from scheduler.errors import FaircallError
from scheduler.records.holds import Hold
from scheduler.records.ids import Subject
from scheduler.store.folder import Folder
from scheduler.store.formats import LedgerEntry, Model, refuse_newer_format, sha256

HOLDS = "holds"  # the folder of OUT


def kept_for_good(folder: Folder, name: str, kind: type[Model], who: str) -> Model:
    """A file with no second copy, which says `who`."""
    data = folder.read(name) or b""
    try:
        refuse_newer_format(data, folder)
        return kind.model_validate_json(data)
    except ValidationError:
        raise FaircallError(f"{folder}/{name} is damaged, so it is not known {who}; restore it from a backup") from None


class Ledger:
    def __init__(self, settings: Settings) -> None:
        self.folder = Folder.out(settings) / HOLDS
        names = [name for name in self.folder.list() if name.endswith(".json") and not name.startswith(".")]
        # Oldest first.
        self.entries = {name: kept_for_good(self.folder, name, LedgerEntry, "who is on hold") for name in names}

    @property
    def placed(self) -> list[Hold]:
        return [hold for entry in self.entries.values() for hold in entry.placed]

    @property
    def lifted(self) -> list[Hold]:
        return [hold for entry in self.entries.values() for hold in entry.lifted]

    def add(self, entry: LedgerEntry) -> None:
        data = entry.model_dump_json(indent=1).encode()
        name = f"{entry.written}-{sha256(data)[:12]}.json"
        self.folder.write(name, data, create_only=True)
        self.entries[name] = entry

    def erase(self, subject: Subject) -> int:
        """Takes her holds out of their files, which keep their names. Returns how many files changed."""

        def others(holds: list[Hold]) -> list[Hold]:
            hers = subject.is_hers(pd.Series([hold.user_id for hold in holds], dtype="str"))
            return list(compress(holds, ~hers))

        changed = 0
        for name, entry in self.entries.items():
            rest = entry.model_copy(update={"placed": others(entry.placed), "lifted": others(entry.lifted)})
            if rest != entry:
                self.folder.write(name, rest.model_dump_json(indent=1).encode())
                changed += 1
        return changed
