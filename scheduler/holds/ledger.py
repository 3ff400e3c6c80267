"""OUT/holds/: every hold and exclusion that a command has seen, and every decision of a person."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from itertools import compress
from typing import TypeVar

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from scheduler.config import Settings
from scheduler.holds.causes import ADDED_ROW, NOT_FROM_A_CELL, Hold, Statement
from scheduler.records.arrays import Array
from scheduler.store.formats import FORMAT, ParquetFile, sha256
from scheduler.store.journal import Journal
from scheduler.store.versions import HOLDS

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


class Decision(StrEnum):
    """What a reviewer can choose. The text is stored, so it never changes."""

    NO_CONCERN = "no concern"
    LOSS = "loss"
    OPTED_OUT = "opted out"
    WRONG_NUMBER = "wrong number"
    KEEP = "keep on hold"
    REFERRED = "passed to a clinician"


@dataclass(frozen=True)
class Decided:
    """One decision on one hold."""

    user_id: str
    decision: Decision
    day: date  # on which a command read it
    item: str  # the hold's, as is the text
    text: str
    source: str


About = TypeVar("About", Hold, Decided)


class LedgerEntry(BaseModel, frozen=True):
    """One JSON file of OUT/holds/."""

    format_version: int = FORMAT
    written: date
    placed: list[Hold] = []
    lifted: list[Hold] = []
    decided: list[Decided] = []
    # Callers were still working on this week's list when the holds were lifted. So another cell that says the same,
    # about this week or with no date, may be news. About an earlier week, it is not. Format 2 has None.
    open_week: date | None = None
    blocked_numbers: list[int] = []  # hashes of the numbers of erased mothers who had opted out

    def encode(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    def lifts_every_copy_of(self, hold: Hold) -> bool:
        if self.open_week is None:
            return True
        is_an_outcome = hold.cause not in NOT_FROM_A_CELL and not hold.decided_on
        return is_an_outcome and hold.day is not None and hold.day < self.open_week


def _holds_in(entry: LedgerEntry, keep: Callable[[pd.Series], Array]) -> LedgerEntry:
    def kept(holds: list[About]) -> list[About]:
        return list(compress(holds, keep(pd.Series([hold.user_id for hold in holds], dtype="str"))))

    rest = {"placed": kept(entry.placed), "lifted": kept(entry.lifted), "decided": kept(entry.decided)}
    return entry.model_copy(update=rest)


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
        self.decided: list[Decided] = []
        self.blocked_numbers: set[int] = set()
        self._unwritten: list[LedgerEntry] = []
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
        self.decided += entry.decided
        self.blocked_numbers.update(entry.blocked_numbers)
        self._lifted_once.update(hold.key for hold in entry.lifted)
        self._lifted_for_good.update(hold.statement for hold in entry.lifted if entry.lifts_every_copy_of(hold))

    def is_lifted(self, hold: Hold) -> bool:
        key = hold.key
        return key in self._lifted_once or key[0] in self._lifted_for_good

    def items_decided_to_hold(self) -> set[str]:
        """Return the items on which a reviewer's decision to hold her has not been lifted."""
        holds = (hold for hold in self.placed if hold.decided_on and not self.is_lifted(hold))
        return {hold.item if hold.decided_on == ADDED_ROW else hold.decided_on for hold in holds}

    def _write(self, data: bytes, suffix: str) -> None:
        self.journal.add(f"{self.today}-{sha256(data)[:12]}{suffix}", data)

    def stage(self, entry: LedgerEntry) -> None:
        """Let the entry count from now on, without storing it yet. A replay and `check` never do."""
        if entry.placed or entry.lifted or entry.decided or entry.blocked_numbers:
            self._unwritten.append(entry)
            self._take_in(entry)

    def commit(self) -> None:
        """Store the entries that were staged."""
        while self._unwritten:
            self._write(self._unwritten[0].encode(), ".json")
            del self._unwritten[0]

    def add(self, entry: LedgerEntry) -> None:
        self.stage(entry)
        self.commit()

    def add_exclusions(self, rows: pd.DataFrame) -> None:
        if len(rows):
            self._write(EXCLUSIONS.encode(rows), EXCLUSIONS.name)
            self.exclusions = pd.concat([self.exclusions, rows], ignore_index=True)
