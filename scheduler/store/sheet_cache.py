"""OUT/.cache/: the attempts on the returned sheets that have been read, so that each sheet is parsed only once.

The sheets' notes and decisions are in OUT/holds/, not here. So the cache is written after those files, and is used only
while they are all present. It may be deleted at any time.
"""

import json
from collections.abc import Callable
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from pydantic import BaseModel

from scheduler import __version__
from scheduler.config import Settings
from scheduler.records.arrays import Days, Flags
from scheduler.store.folder import Folder
from scheduler.store.formats import sha256
from scheduler.store.versions import CACHE, HOLDS

IsErased = Callable[[pd.Series, Days], Flags]  # flags ids, given the day from which each is known

_LABEL = pa.dictionary(pa.int32(), pa.string())
# The fields of records.tables.Attempts, with texts in place of positions.
ATTEMPTS = pa.schema(
    {"path": _LABEL, "user_id": pa.string(), "source": _LABEL, "caller": _LABEL}
    | dict.fromkeys(("days", "sheets"), pa.int64())
    | dict.fromkeys(("hour", "number", "outcome"), pa.int8())
    | dict.fromkeys(("is_visit", "dialled"), pa.bool_())
)
# The settings that change how a sheet is read.
_READ_UNDER = {
    *("outcomes", "columns", "sheet_columns", "ignore_columns", "ignore_files"),
    *("date_order", "date_format", "timezone"),
}
_INDEX = b"index"  # in the file's metadata


class _Index(BaseModel):
    reader: str  # a hash of the release and the settings
    hold_files: list[str] = []
    files: dict[str, tuple[str, str]] = {}  # by path: its stamp, and a hash of its content


def _decoded(data: bytes) -> tuple[_Index, pa.Table] | None:
    with suppress(pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        rows = pyarrow.parquet.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read()
        return _Index.model_validate_json(rows.schema.metadata[_INDEX]), rows.cast(ATTEMPTS)
    return None


def _encoded(index: _Index, rows: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    # Arrow would store the labels that no row has any more, and one may be an erased mother's.
    labels = {name: rows[name].cast(pa.string()).dictionary_encode() for name in ("path", "source", "caller")}
    rows = pa.table({name: labels.get(name, rows[name]) for name in ATTEMPTS.names})
    rows = rows.replace_schema_metadata({_INDEX: index.model_dump_json()})
    pyarrow.parquet.write_table(rows, buffer, write_page_checksum=True)
    return buffer.getvalue().to_pybytes()


def _without_ids(rows: pa.Table, is_erased: IsErased) -> pa.Table:
    """Blank erased mothers' rows. They stay, so that the week's calls do not seem to have vanished."""
    erased = is_erased(rows["user_id"].to_pandas(), rows["days"].to_numpy())
    blanks = {"user_id": pa.scalar(""), "outcome": pa.scalar(0, pa.int8())}
    for name, blank in blanks.items():
        rows = rows.set_column(ATTEMPTS.get_field_index(name), name, pc.if_else(erased, blank, rows[name]))
    return rows


def without(is_erased: IsErased, data: bytes) -> bytes:
    """Return a file of the cache without erased mothers. One that is damaged is emptied."""
    stored = _decoded(data)
    if not stored:
        return b""
    index, rows = stored
    rest = _without_ids(rows, is_erased)
    return data if rest["user_id"].equals(rows["user_id"]) else _encoded(index, rest)


class SheetCache:
    """The cache for one folder of sheets. `rows` are the attempts from the files that need not be parsed again."""

    def __init__(self, settings: Settings, name: str) -> None:
        self._out = Folder.out(settings)
        self._name = f"{name}.parquet"
        stated = settings.model_dump(mode="json", include=_READ_UNDER)
        self._reader = sha256(json.dumps([__version__, stated], sort_keys=True).encode())
        self._stored: dict[str, tuple[str, str]] = {}
        self._current: dict[str, tuple[str, str]] = {}
        self._unread: dict[str, str] = {}  # the stamp of each, from before it is parsed
        self._new: list[pa.Table] = []
        self.rows = ATTEMPTS.empty_table()

    def unread(self, folder: Folder, paths: list[str]) -> list[str]:
        """Load the cache, and return those of the folder's `paths` that are new or changed and so must be parsed."""
        self._folder = folder
        stored = _decoded((self._out / CACHE).read(self._name) or b"")
        if stored and stored[0].reader == self._reader and {*stored[0].hold_files} <= {*(self._out / HOLDS).list()}:
            self._stored, self.rows = stored[0].files, stored[1]
        for path, stamp in folder.stamps_of(paths).items():
            old_stamp, content = self._stored.get(path, ("", ""))
            # A folder that is copied or fetched again has new stamps, and the same content.
            if content and stamp and (stamp == old_stamp or content == self._hash(path)):
                self._current[path] = stamp, content
            else:
                self._unread[path] = stamp
        if self._current.keys() != self._stored.keys():
            self.rows = self.rows.filter(pc.is_in(self.rows["path"], pa.array(self._current, pa.string())))
        return list(self._unread)

    def _hash(self, path: str) -> str:
        return sha256(self._folder.read(path) or b"")[:32]

    def add(self, paths: list[str], rows: pa.Table) -> None:
        """Add the attempts from these files, which were parsed without a fault. Skip a file that has changed since."""
        hashes = {path: self._hash(path) for path in paths if path in self._unread}
        stamps = self._folder.stamps_of(list(hashes)) if hashes else {}
        steady = [path for path, stamp in stamps.items() if stamp and stamp == self._unread[path]]
        self._current |= {path: (stamps[path], hashes[path]) for path in steady}
        self._new.append(rows.filter(pc.is_in(rows["path"], pa.array(steady, pa.string()))))

    def store(self, hold_files: list[str], is_erased: IsErased) -> None:
        """Write the cache if it has changed. The holds that its sheets call for must be in `hold_files` by now."""
        if self._current != self._stored:
            rows = _without_ids(pa.concat_tables([self.rows, *self._new]), is_erased)
            index = _Index(reader=self._reader, hold_files=hold_files, files=self._current)
            (self._out / CACHE).write(self._name, _encoded(index, rows))
            self._stored = dict(self._current)
