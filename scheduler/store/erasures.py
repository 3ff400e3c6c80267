"""OUT/erased/: a keyed hash of each id that was erased, by which she is known in inputs that still hold her."""

from functools import cache

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number
from scheduler.records.ids import Subject, bare, hashed
from scheduler.store.folder import Folder
from scheduler.store.formats import Erasure
from scheduler.store.ledger import kept_for_good

ERASED = "erased"  # the folder of OUT
_KEY = b"faircall erasure"
_UNFINISHED = ".unfinished"  # ends the name of a file that holds her id, until nothing else does


def _hash(user_id: str) -> int:
    return int(hashed(pd.Series([user_id]), _KEY)[0])


class Erasures:
    """Files are only ever added, as in the ledger of holds."""

    def __init__(self, settings: Settings) -> None:
        self.folder = Folder.out(settings) / ERASED
        self._names = [name for name in self.folder.list() if not name.startswith(".")]
        self._read = cache(lambda name: kept_for_good(self.folder, name, Erasure, "who was erased"))

    @property
    def names(self) -> list[str]:
        return [name for name in self._names if name.endswith(".json")]

    def found_in(self, ids: pd.Series, registered: Array | None = None) -> dict[int, str]:
        """The rows that are an erased mother's, each with a stand-in for her id. A later registration is a new one."""
        if not self.names or ids.empty:
            return {}
        erasures = list(map(self._read, self.names))
        loose = hashed(bare(ids), _KEY)
        found = {}
        for row in np.flatnonzero(np.isin(loose, np.array([one.loose for one in erasures], np.uint64))).tolist():
            exact = _hash(ids.iat[row])
            joined = NEVER if registered is None else registered[row]
            for one in erasures:
                is_hers = one.loose == int(loose[row]) and one.exact in (None, exact)
                if is_hers and (joined == NEVER or joined <= day_number(one.day)):
                    found[row] = f"erased-{exact:x}"
        return found

    def begin(self, subject: Subject) -> None:
        """From here on she is never listed, and whatever command comes next finishes the erasure."""
        exact = _hash(subject.user_id)
        erasure = Erasure(day=subject.day, loose=_hash(subject.bare), exact=exact if subject.has_namesake else None)
        name = f"{subject.day}-{exact:x}"
        self.folder.write(name + _UNFINISHED, subject.model_dump_json().encode())
        self.folder.write(f"{name}.json", erasure.model_dump_json(indent=1).encode())
        self._names = sorted({*self._names, name + _UNFINISHED, f"{name}.json"})

    def unfinished(self) -> dict[str, Subject]:
        begun = {name: self.folder.read(name) for name in self._names if name.endswith(_UNFINISHED)}
        return {name: Subject.model_validate_json(data) for name, data in begun.items() if data}

    def finish(self, name: str) -> None:
        self.folder.remove(name)
