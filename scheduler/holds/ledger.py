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
from scheduler.records.arrays import Flags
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
    day: date  # when a command read the decision
    item: str  # `item` and `text` are those of the hold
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
    # The week whose list callers were still working on when the holds were lifted. A later cell that says the same
    # may be a new event if it is about this week or has no date, but not otherwise. It is None in format 2.
    open_week: date | None = None
    blocked_numbers: list[int] = []  # hashes of the numbers of erased mothers who had opted out

    def encode(self) -> bytes:
        """Return the entry as the bytes of its JSON file."""
        return self.model_dump_json(indent=1).encode()

    def lifts_every_copy_of(self, hold: Hold) -> bool:
        """Return whether lifting this hold also lifts every other hold with the same statement. See `open_week`."""
        if self.open_week is None:
            return True
        is_an_outcome = hold.cause not in NOT_FROM_A_CELL and not hold.decided_on
        return is_an_outcome and hold.day is not None and hold.day < self.open_week


def without_erased(is_erased: Callable[[pd.Series], Flags], data: bytes) -> bytes:
    """Return a JSON file of the ledger without the holds of erased mothers."""

    def kept(holds: list[About]) -> list[About]:
        return list(compress(holds, ~is_erased(pd.Series([hold.user_id for hold in holds], dtype="str"))))

    entry = LedgerEntry.model_validate_json(data)
    updates = {"placed": kept(entry.placed), "lifted": kept(entry.lifted), "decided": kept(entry.decided)}
    rest = entry.model_copy(update=updates)
    return data if rest == entry else rest.encode()


class Ledger:
    """The contents of OUT/holds/ when this object was created, plus whatever has been added through it."""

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
                self._include(self.journal.read_json(name, LedgerEntry))
        self.exclusions = pd.concat(tables, ignore_index=True)

    def _include(self, entry: LedgerEntry) -> None:
        self.placed += entry.placed
        self.lifted += entry.lifted
        self.decided += entry.decided
        self.blocked_numbers.update(entry.blocked_numbers)
        self._lifted_once.update(hold.key for hold in entry.lifted)
        self._lifted_for_good.update(hold.statement for hold in entry.lifted if entry.lifts_every_copy_of(hold))

    def is_lifted(self, hold: Hold) -> bool:
        """Return whether a person has lifted this hold."""
        key = hold.key
        return key in self._lifted_once or key[0] in self._lifted_for_good

    def items_kept_on_hold(self) -> set[str]:
        """Return the review items on which a reviewer placed a hold that has not been lifted since."""
        holds = (hold for hold in self.placed if hold.decided_on and not self.is_lifted(hold))
        return {hold.item if hold.decided_on == ADDED_ROW else hold.decided_on for hold in holds}

    def _write(self, data: bytes, suffix: str) -> None:
        self.journal.add(f"{self.today}-{sha256(data)[:12]}{suffix}", data)

    def stage(self, entry: LedgerEntry) -> None:
        """Apply the entry in memory. Only `commit` stores it, which a replay and `check` never call."""
        if entry.placed or entry.lifted or entry.decided or entry.blocked_numbers:
            self._unwritten.append(entry)
            self._include(entry)

    def commit(self) -> None:
        """Store the entries that were staged."""
        while self._unwritten:
            self._write(self._unwritten[0].encode(), ".json")
            del self._unwritten[0]

    def add(self, entry: LedgerEntry) -> None:
        """Apply the entry and store it, with any others that were staged."""
        self.stage(entry)
        self.commit()

    def add_exclusions(self, rows: pd.DataFrame) -> None:
        """Store these rows, which have the columns of EXCLUSIONS."""
        if len(rows):
            self._write(EXCLUSIONS.encode(rows), EXCLUSIONS.name)
            self.exclusions = pd.concat([self.exclusions, rows], ignore_index=True)
