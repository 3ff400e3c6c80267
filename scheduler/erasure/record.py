"""OUT/erased/: a hash of each id that was erased, by which she is recognised wherever she turns up again."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from scheduler.config import Settings
from scheduler.records.arrays import Array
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

    @property
    def bare(self) -> str:
        return bare(pd.Series([self.user_id], dtype="str")).iat[0]

    def is_hers(self, ids: pd.Series) -> Array:
        return np.array(ids == self.user_id if self.has_namesake else bare(ids) == self.bare, bool)


class Erasure(BaseModel, frozen=True):
    """One file of OUT/erased/."""

    format_version: int = FORMAT
    day: date
    loose: int  # a hash of her id in its barest spelling
    exact: int | None  # and as it is spelt, if another mother's has the same bare spelling
    ending: int | None = None  # a hash of its last characters, which rules out most ids quickly; format 2 has none
    week: date | None = None  # in which a call to her still counts toward the budget

    @property
    def pseudonym(self) -> str:
        return f"{PSEUDONYM}{self.exact or self.loose:x}"


def _with_ending_of(erasures: list[Erasure], ids: pd.Series) -> Array:
    """Return the positions of the bare ids that end as one of these erased ids may."""
    endings = [one.ending for one in erasures]
    if None in endings:
        return np.arange(len(ids))
    codes, found = pd.factorize(ids.str[-_ENDING:])
    return np.flatnonzero(np.isin(hashed(pd.Series(found), _KEY), np.array(endings, np.uint64))[codes])


class _Hashes:
    """Hashes each id once, since hashing is slow and most stored files hold the same ids."""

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
    """The folder as it was when this was made, with whatever is added through it."""

    def __init__(self, settings: Settings) -> None:
        self.journal = Journal(settings, ERASED, "who was erased")
        self.all = [self.journal.read_json(name, Erasure) for name in self.journal.names]
        self._hashes = _Hashes()

    @property
    def digest(self) -> str:
        """Changes with each erasure."""
        return sha256(" ".join(self.journal.names).encode())[:12]

    def find(self, ids: pd.Series, since: Array | int = NEVER) -> dict[int, Erasure]:
        """Return the erasure of each erased mother among the ids, by position.

        `since` is the day from which each id is known, or NEVER. One from after her erasure is a new enrolment.
        """
        days = np.broadcast_to(since, len(ids))
        first = np.where(days == NEVER, -NEVER, days).min(initial=NEVER)
        erasures = [one for one in self.all if first <= day_number(one.day)]
        if not erasures:
            return {}
        bare_ids = bare(ids)
        rows = _with_ending_of(erasures, bare_ids)
        loose = self._hashes.look_up(bare_ids.iloc[rows])
        matches = np.isin(loose, np.array([one.loose for one in erasures], np.uint64))
        found = {}
        for row, hers in zip(rows[matches].tolist(), loose[matches].tolist(), strict=True):
            for one in erasures:
                is_hers = one.loose == hers and one.exact in (None, _hash(ids.iat[row]))
                if is_hers and (days[row] == NEVER or days[row] <= day_number(one.day)):
                    found[row] = one
        return found

    def flags(self, ids: pd.Series, since: Array | int = NEVER) -> Array:
        """Return whether each id is an erased mother's."""
        found = np.zeros(len(ids), bool)
        found[list(self.find(ids, since))] = True
        return found

    def add(self, subject: Subject, week: date | None = None) -> None:
        """Record the erasure. From here on she is never listed, and every command takes her out of stored files."""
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
