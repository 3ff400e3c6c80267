"""The output folder, and publishing that survives a crash or a race.

A week is claimed by one create-only write: `version-N.zip`, which holds all of its files. Any run may then
copy the newest version into place, manifest last. So there is one winner, and no lock to wait out.
"""

import hashlib
import io
import json
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

from scheduler import __version__
from scheduler.config import Settings
from scheduler.errors import FaircallError, InputError
from scheduler.store.folder import Folder

FORMAT = 2
MANIFEST = "manifest.json"
LIVE, BACKFILL, EVALUATION = "weeks", "backfill", "evaluation"
Files = dict[str, bytes]
# zipfile raises the last two for a garbled compression method or encryption flag.
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, NotImplementedError, RuntimeError)


def to_json(content: Any) -> bytes:
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def check_format(stored: int, folder: Folder) -> None:
    if stored > FORMAT:
        raise InputError(f"{folder}: stored in format {stored}, by a newer Faircall; upgrade this one")


def pack(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def stored_weeks(settings: Settings, kind: str) -> list[date]:
    """The weeks that have a folder, published or not."""
    found = []
    for name in (Folder.at(settings.out, settings) / kind).list():
        with suppress(ValueError):
            found += [day for day in [date.fromisoformat(name)] if str(day) == name]
    return found


@dataclass(frozen=True)
class Week:
    folder: Folder

    @classmethod
    def at(cls, settings: Settings, kind: str, monday: date) -> Self:
        return cls(Folder.at(settings.out, settings) / kind / str(monday))

    def version(self) -> int:
        """The newest version, or 0 if the week is not claimed."""
        names = self.folder.list()
        numbers = [int(found[1]) for name in names if (found := re.fullmatch(r"version-(\d+)\.zip", name))]
        if numbers or MANIFEST not in names:
            return max(numbers, default=0)
        with suppress(*_DAMAGE, TypeError):  # the archives were removed, but the week stands
            return int(json.loads(self.folder.read(MANIFEST) or b"")["version"])
        return 1

    def archived(self, name: str, version: int) -> bytes | None:
        with (
            self.folder.reaching(),
            suppress(*_DAMAGE, FileNotFoundError),
            self.folder.open(f"version-{version}.zip") as stream,
        ):
            try:
                return zipfile.ZipFile(stream).read(name)
            except OSError as error:
                if error.errno != 22:  # a damaged directory makes zipfile seek before the start
                    raise
        return None

    def _damaged(self, name: str, version: int) -> FaircallError:
        return FaircallError(
            f"{self.folder}/{name} and its copy in version-{version}.zip are damaged or missing; "
            "restore either from a backup"
        )

    def manifest(self, version: int | None = None) -> dict[str, Any]:
        version = version or self.version()
        try:
            manifest = json.loads(self.archived(MANIFEST, version) or self.folder.read(MANIFEST) or b"")
            stored, current = int(manifest["format_version"]), manifest["version"] == version
        except (*_DAMAGE, TypeError):
            raise self._damaged(MANIFEST, version) from None
        check_format(stored, self.folder)
        if not current:
            raise self._damaged(MANIFEST, version)
        return manifest

    def read(self, name: str, version: int | None = None) -> bytes:
        """A file of the week, from whichever copy is sound."""
        version = version or self.version()
        expected = self.manifest(version)["files"].get(name)
        for fetch in (lambda: self.folder.read(name), lambda: self.archived(name, version)):
            if (data := fetch()) is not None and sha256(data) == expected:
                return data
        raise self._damaged(name, version)

    def publish(self, files: Files, details: dict[str, Any], version: int) -> bool:
        """Claims `version` and installs the newest one. False if another run had claimed it."""
        manifest = {
            "format_version": FORMAT,
            "product_version": __version__,
            **details,
            "version": version,
            "files": {name: sha256(data) for name, data in files.items()},
        }
        won = self.folder.write(f"version-{version}.zip", pack(files | {MANIFEST: to_json(manifest)}), create_only=True)
        self.install()
        return won

    def install(self) -> bool:
        """Makes the folder hold the newest version. False if it did already; it is then only repaired."""
        installed, changed = 0, False
        while (version := self.version()) != installed:
            manifest = self.manifest(version)
            whole = self.folder.read(MANIFEST) == to_json(manifest)
            earlier = [self._files_of(v) for v in range(1, version)] if not whole else []
            if not whole:
                self.folder.remove(MANIFEST)
            # The list comes last but for the manifest, so that callers never see one without its audit.
            for name in sorted(manifest["files"], key=lambda name: name.startswith("call_list")):
                hashes = [files.get(name) for files in (manifest["files"], *earlier)]
                self._restore(name, version, hashes, stands=whole or (bool(earlier) and hashes[0] == hashes[-1]))
            for name in {name for files in earlier for name in files} - set(manifest["files"]):
                self.folder.remove(name)
            if not whole:
                self.folder.write(MANIFEST, to_json(manifest))
            installed = version
            changed |= not whole
        return changed

    def _files_of(self, version: int) -> dict[str, str]:
        return json.loads(self.archived(MANIFEST, version) or b'{"files": {}}')["files"]

    def _restore(self, name: str, version: int, hashes: list[str | None], stands: bool) -> None:
        found = self.folder.read(name)
        if found and sha256(found) == hashes[0]:
            return
        if found and name.startswith("call_list") and sha256(found) not in hashes:
            # Callers may have typed their outcomes straight into it.
            if stands and zipfile.is_zipfile(io.BytesIO(found)):
                return
            self.folder.write(f"edited-{sha256(found)[:8]}-{name}", found)
        self.folder.write(name, self.read(name, version))

    def hold(self, files: Files) -> Folder:
        """Stores a held week's report: in the week's folder or, if a list is published there, below it."""
        folder = self.folder / "held" if self.version() else self.folder
        for name, data in files.items():
            folder.write(name, data)
        self.install()  # another run may have published meanwhile
        return folder
