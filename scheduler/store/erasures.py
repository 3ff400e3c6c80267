"""OUT/erased/: a keyed hash of each id that was erased, by which she is known in inputs that still hold her."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number
from scheduler.records.ids import Subject, bare
from scheduler.store.folder import Folder
from scheduler.store.formats import Erasure
from scheduler.store.ledger import kept_for_good

_KEY = b"faircall erasure"
_UNFINISHED = ".unfinished"  # ends the name of a file that holds her id, until nothing else does


def _hashes(ids: Iterable[str]) -> Array:
    digests = (hashlib.blake2b(user_id.encode(), digest_size=8, key=_KEY).digest() for user_id in ids)
    return np.frombuffer(b"".join(digests), "<u8")


class Erasures:
    """Files are only ever added, as in the ledger of holds."""

    def __init__(self, settings: Settings) -> None:
        self.folder = Folder.out(settings) / "erased"
        self._names = [name for name in self.folder.list() if not name.startswith(".")]

    @property
    def names(self) -> list[str]:
        return [name for name in self._names if name.endswith(".json")]

    def found_in(self, ids: pd.Series, registered: Array | None = None) -> dict[int, str]:
        """The rows that are an erased mother's, each with a stand-in for her id. A later registration is a new one."""
        if not self.names or ids.empty:
            return {}
        erasures = [kept_for_good(self.folder, name, Erasure, "who was erased") for name in self.names]
        loose = _hashes(bare(ids).tolist())
        found = {}
        for row in np.flatnonzero(np.isin(loose, np.array([one.loose for one in erasures], np.uint64))).tolist():
            (exact,) = _hashes([ids.iat[row]]).tolist()
            joined = NEVER if registered is None else registered[row]
            for one in erasures:
                is_hers = one.loose == int(loose[row]) and one.exact in (None, exact)
                if is_hers and (joined == NEVER or joined <= day_number(one.day)):
                    found[row] = f"erased-{exact:x}"
        return found

    def begin(self, subject: Subject) -> None:
        """From here on she is never listed, and whatever command comes next finishes the erasure."""
        loose, exact = _hashes([subject.bare, subject.user_id]).tolist()
        erasure = Erasure(day=subject.day, loose=loose, exact=exact if subject.has_namesake else None)
        name = f"{subject.day}-{exact:x}"
        self.folder.write(name + _UNFINISHED, subject.model_dump_json().encode())
        self.folder.write(f"{name}.json", erasure.model_dump_json(indent=1).encode())
        self._names = sorted({*self._names, name + _UNFINISHED, f"{name}.json"})

    def unfinished(self) -> dict[str, Subject]:
        begun = {name: self.folder.read(name) for name in self._names if name.endswith(_UNFINISHED)}
        return {name: Subject.model_validate_json(data) for name, data in begun.items() if data}

    def finish(self, name: str) -> None:
        self.folder.remove(name)
