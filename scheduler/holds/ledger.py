"""OUT/holds/: every hold and exclusion that a command has seen, and every hold that a person has lifted."""

from collections.abc import Callable
from datetime import date
from itertools import compress

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from scheduler.config import Settings
from scheduler.holds.causes import NOT_FROM_A_CELL, Hold, Statement
from scheduler.records.bits import Array
from scheduler.store.formats import FORMAT, ParquetFile, sha256
from scheduler.store.journal import Journal

HOLDS = "holds"  # the folder of OUT

# Opt-outs and exits that the roster showed. exclusions.py explains the columns.
EXCLUSIONS = ParquetFile(
    ".parquet",
    {
        "user_id": pa.large_string(),
        "cause": pa.large_string(),
        "rule": pa.large_string(),
        "until": pa.int64(),
        "occurrence": pa.int64(),
        "number": pa.int64(),
        "name": pa.large_string(),
    },
)


class LedgerEntry(BaseModel, frozen=True):
    """One JSON file of OUT/holds/."""

    format_version: int = FORMAT
    written: date
    placed: list[Hold] = []
    lifted: list[Hold] = []
    # Callers were still working on this week's list when the holds were lifted. So another cell that says the same,
    # about this week or with no date, may be news. About an earlier week, it is not. Format 2 has None.
    open_week: date | None = None
    blocked_numbers: list[int] = []  # hashes of the numbers of erased mothers who had opted out

    def encode(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    def lifts_every_copy_of(self, hold: Hold) -> bool:
        if self.open_week is None:
            return True
        return hold.cause not in NOT_FROM_A_CELL and hold.day is not None and hold.day < self.open_week


def _holds_in(entry: LedgerEntry, keep: Callable[[pd.Series], Array]) -> LedgerEntry:
    def kept(holds: list[Hold]) -> list[Hold]:
        return list(compress(holds, keep(pd.Series([hold.user_id for hold in holds], dtype="str"))))

    return entry.model_copy(update={"placed": kept(entry.placed), "lifted": kept(entry.lifted)})


def without(is_erased: Callable[[pd.Series], Array], data: bytes) -> bytes:
    """Return a JSON file of the ledger without the holds of erased mothers."""
    entry = LedgerEntry.model_validate_json(data)
    rest = _holds_in(entry, lambda ids: ~is_erased(ids))
    return data if rest == entry else rest.encode()


class Ledger:
    """The folder as it was when this was made, with whatever is added through it."""

    def __init__(self, settings: Settings) -> None:
        self.journal = Journal(settings, HOLDS, "who is on hold")
        self.today = settings.today()
        self.placed: list[Hold] = []
        self.lifted: list[Hold] = []
        self.blocked_numbers: set[int] = set()
        self._lifted_once: set[tuple[Statement, int]] = set()
        self._lifted_for_good: set[Statement] = set()
        tables = [EXCLUSIONS.empty()]
        for name in self.journal.names:
            if name.endswith(EXCLUSIONS.name):
                with self.journal.reading(name) as data:
                    tables.append(EXCLUSIONS.decode(data))
            else:
                self._take_in(self.journal.read_json(name, LedgerEntry))
        self.exclusions = pd.concat(tables, ignore_index=True)

    def _take_in(self, entry: LedgerEntry) -> None:
        self.placed += entry.placed
        self.lifted += entry.lifted
        self.blocked_numbers.update(entry.blocked_numbers)
        self._lifted_once.update(hold.key for hold in entry.lifted)
        self._lifted_for_good.update(hold.statement for hold in entry.lifted if entry.lifts_every_copy_of(hold))

    def is_lifted(self, hold: Hold) -> bool:
        return hold.key in self._lifted_once or hold.statement in self._lifted_for_good

    def _write(self, data: bytes, suffix: str) -> None:
        self.journal.add(f"{self.today}-{sha256(data)[:12]}{suffix}", data)

    def add(self, entry: LedgerEntry) -> None:
        """Store the entry, unless it is empty."""
        if entry.placed or entry.lifted or entry.blocked_numbers:
            self._write(entry.encode(), ".json")
            self._take_in(entry)

    def add_exclusions(self, rows: pd.DataFrame) -> None:
        if len(rows):
            self._write(EXCLUSIONS.encode(rows), EXCLUSIONS.name)
            self.exclusions = pd.concat([self.exclusions, rows], ignore_index=True)
