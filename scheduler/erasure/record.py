"""OUT/erased/: a hash of each erased id, by which that mother is recognised if she appears again."""

from collections import defaultdict
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from scheduler.config import Settings
from scheduler.records.arrays import Array, Days, Flags, Positions
from scheduler.records.arrow import arrow, series
from scheduler.records.days import NEVER, day_number
from scheduler.records.ids import bare, hashed, positions
from scheduler.store.formats import FORMAT, sha256
from scheduler.store.journal import Journal

ERASED = "erased"  # the folder of OUT
PSEUDONYM = "erased-"  # starts the id under which she is read from inputs that still hold her
_KEY = b"faircall erasure"
_ENDING = 3  # characters
_UNFINISHED = ".unfinished"  # ends the name of a Subject that release 0.2.0 left when it was killed


def _hash(user_id: str) -> int:
    return int(hashed(pd.Series([user_id]), _KEY)[0])


class Subject(BaseModel, frozen=True):
    """A mother who is being erased."""

    user_id: str
    day: date
    has_namesake: bool = False  # another mother's id differs from hers only in its spelling

    @cached_property
    def bare(self) -> str:
        """Her id without leading zeros, and without the case and dashes of a UUID."""
        return bare(pd.Series([self.user_id], dtype="str")).iat[0]


def belongs_to(subjects: list[Subject], ids: pd.Series) -> Flags:
    """Return whether each id is that of one of these mothers, in any spelling that can only be hers."""
    exact = [subject.user_id for subject in subjects]
    loose = [subject.bare for subject in subjects if not subject.has_namesake]
    return ids.isin(exact).to_numpy() | bare(ids).isin(loose).to_numpy()


class Erasure(BaseModel, frozen=True):
    """The record of one erased mother, which is one file of OUT/erased/."""

    format_version: int = FORMAT
    day: date
    loose: int  # a hash of her bare id
    exact: int | None  # a hash of her id as it is spelt, if another mother has the same bare id
    ending: int | None = None  # a hash of its last characters, which rules out most ids quickly; format 2 has none
    week: date | None = None  # in which a call to her still counts toward the budget

    @property
    def pseudonym(self) -> str:
        """The id that replaces hers while the inputs still have her."""
        return f"{PSEUDONYM}{self.exact or self.loose:x}"


def _with_ending_of(erasures: list[Erasure], ids: pd.Series) -> Positions:
    """Return the positions of the bare ids whose last characters match those of an erased id."""
    endings = [erasure.ending for erasure in erasures]
    if None in endings:
        return np.arange(len(ids))
    codes, found = pd.factorize(ids.str[-_ENDING:])
    return np.flatnonzero(np.isin(hashed(pd.Series(found), _KEY), np.array(endings, np.uint64))[codes])


class _Hashes:
    """A cache of the hashes of ids. Hashing is slow, and most stored files have the same ids."""

    def __init__(self) -> None:
        self._ids = pa.array([], pa.string())
        self._hashes = np.empty(0, np.uint64)

    def look_up(self, ids: pd.Series) -> Array:
        cells = arrow(ids)
        places = positions(cells, self._ids) if len(self._ids) else np.full(len(cells), -1)
        is_new = places < 0
        if is_new.any():
            places[is_new] = len(self._ids) + np.arange(is_new.sum())
            new = cells.filter(is_new)
            self._ids = pa.concat_arrays([self._ids, new])
            self._hashes = np.append(self._hashes, hashed(series(new), _KEY))
        return self._hashes[places]


class Erasures:
    """All the erasures: those that were stored when this object was made, and those added through it."""

    def __init__(self, settings: Settings) -> None:
        self.journal = Journal(settings, ERASED, "who was erased")
        self.all = [self.journal.read_json(name, Erasure) for name in self.journal.names]
        self._hashes = _Hashes()

    @property
    def digest(self) -> str:
        """A short hash that changes with each new erasure."""
        return sha256(" ".join(self.journal.names).encode())[:12]

    def find(self, ids: pd.Series, since: Days | int = NEVER) -> dict[int, Erasure]:
        """Return the erasure of each erased mother among the ids, by her position in them.

        `since` is the day from which each id is known, or NEVER. An id from after its erasure is a new enrolment.
        """
        days = np.broadcast_to(since, len(ids))
        first = np.where(days == NEVER, -NEVER, days).min(initial=NEVER)
        erasures = [erasure for erasure in self.all if first <= day_number(erasure.day)]
        if not erasures:
            return {}
        bare_ids = bare(ids)
        rows = _with_ending_of(erasures, bare_ids)
        loose = self._hashes.look_up(bare_ids.iloc[rows])
        matches = np.isin(loose, np.array([erasure.loose for erasure in erasures], np.uint64))
        by_hash = defaultdict(list)
        for erasure in erasures:
            by_hash[erasure.loose].append(erasure)
        found = {}
        for row, loose_hash in zip(rows[matches].tolist(), loose[matches].tolist(), strict=True):
            for erasure in by_hash[loose_hash]:
                is_same_id = erasure.exact is None or erasure.exact == _hash(ids.iat[row])
                if is_same_id and (days[row] == NEVER or days[row] <= day_number(erasure.day)):
                    found[row] = erasure
        return found

    def flags(self, ids: pd.Series, since: Days | int = NEVER) -> Flags:
        """Return whether each id is an erased mother's. `since` is as in `find`."""
        found = np.zeros(len(ids), bool)
        found[list(self.find(ids, since))] = True
        return found

    def add(self, subject: Subject, week: date | None = None) -> None:
        """Record an erasure. She is never listed again, and every command takes her out of the stored files.

        `week` is the current week, in which a call to her still counts toward the budget.
        """
        exact = _hash(subject.user_id)
        erasure = Erasure(
            day=subject.day,
            loose=_hash(subject.bare),
            ending=_hash(subject.bare[-_ENDING:]),
            exact=exact if subject.has_namesake else None,
            week=week,
        )
        self.journal.add(f"{subject.day}-{exact:x}.json", erasure.model_dump_json(indent=1).encode())
        self.all.append(erasure)

    def take_over_unfinished(self) -> None:
        """Record the erasures that release 0.2.0 began, and delete its notes of them, which hold the ids."""
        folder = self.journal.folder
        for name in folder.list():
            if name.endswith(_UNFINISHED) and (data := folder.read(name)):
                self.add(Subject.model_validate_json(data))
                folder.remove(name)
