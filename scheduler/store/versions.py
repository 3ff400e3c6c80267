"""A week's folder, and publishing that survives a crash or a race.

A week is claimed by one create-only write: `version-N.zip`, which holds all of its files. Any run may then
copy the newest version into place, manifest last. So there is one winner, and no lock to wait out.
"""

import io
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import cached_property
from typing import Self

import pandas as pd
from pydantic import ValidationError

from scheduler import __version__
from scheduler.config import Settings
from scheduler.errors import FaircallError
from scheduler.store import archive, formats
from scheduler.store.folder import Folder
from scheduler.store.formats import (
    CALL_LIST,
    MANIFEST,
    SHEETS,
    WORKBOOK,
    Content,
    Files,
    Manifest,
    Provenance,
    StoredFile,
    sha256,
)

EDITED = "edited-"  # starts the name under which a list that someone typed into is kept
HELD = "held"  # the folder of a replacement that the audit holds
FAILED = "failed.txt"  # there from a run or recheck that fails until one that does not
SET_ASIDE = "set-aside"  # the folder of OUT for lists that were made before their week
WORK = ".work"  # and that through which a run's stages hand over


class Kind(StrEnum):
    """The folders of OUT that have one folder a week."""

    LIVE = "weeks"
    BACKFILL = "backfill"
    EVALUATION = "evaluation"


def is_list(name: str) -> bool:
    return name in (CALL_LIST.name, WORKBOOK) or name.startswith(f"{SHEETS}/")


def archive_name(number: int) -> str:
    return f"version-{number}.zip"


def archive_number(name: str) -> int | None:
    found = re.fullmatch(r"version-(\d+)\.zip", name)
    return int(found[1]) if found else None


def stored_weeks(settings: Settings, kind: Kind) -> list[date]:
    """The weeks that have a folder, published or not."""
    found = []
    for name in (Folder.out(settings) / kind).list():
        with suppress(ValueError):
            if str(day := date.fromisoformat(name)) == name:
                found.append(day)
    return found


@dataclass(frozen=True)
class Version:
    """One version of a week. Each of its files is read from whichever copy is sound."""

    folder: Folder
    number: int

    def archived(self, name: str) -> bytes | None:
        return archive.member(self.folder, archive_name(self.number), name)

    def _damaged(self, name: str) -> FaircallError:
        return FaircallError(
            f"{self.folder}/{name} and its copy in {archive_name(self.number)} are damaged or missing; "
            "restore either from a backup"
        )

    @cached_property
    def manifest_bytes(self) -> bytes:
        return self.archived(MANIFEST.name) or self.folder.read(MANIFEST.name) or b""

    @cached_property
    def manifest(self) -> Manifest:
        with suppress(ValidationError):
            formats.refuse_newer_format(self.manifest_bytes, self.folder)
            manifest = MANIFEST.decode(self.manifest_bytes)
            if manifest.version == self.number:
                return manifest
        raise self._damaged(MANIFEST.name)

    def has(self, name: str) -> bool:
        return name in self.manifest.files

    def is_sound(self, name: str, data: bytes) -> bool:
        return sha256(data) == self.manifest.files.get(name)

    def read(self, name: str) -> bytes:
        for fetch in (self.folder.read, self.archived):
            data = fetch(name)
            if data is not None and self.is_sound(name, data):
                return data
        raise self._damaged(name)

    def get(self, file: StoredFile[Content]) -> Content:
        return file.decode(self.read(file.name))

    @property
    def is_installed(self) -> bool:
        return self.folder.read(MANIFEST.name) == self.manifest_bytes

    def archived_lists(self) -> list[pd.DataFrame]:
        """Of this version and the earlier ones, where their archives are sound."""
        found = (Version(self.folder, number + 1).archived(CALL_LIST.name) for number in range(self.number))
        return [CALL_LIST.decode(data) for data in found if data]

    def was_made_by(self, run: str) -> bool:
        data = self.archived(MANIFEST.name)
        return data is not None and MANIFEST.decode(data).made_by == run

    def hashes_if_kept(self) -> dict[str, str]:
        """Of its files, or of none if its archive has been removed."""
        data = self.archived(MANIFEST.name)
        return MANIFEST.decode(data).files if data else {}


@dataclass(frozen=True)
class Week:
    folder: Folder

    @classmethod
    def at(cls, settings: Settings, kind: Kind, monday: date) -> Self:
        return cls(Folder.out(settings) / kind / str(monday))

    def newest(self) -> Version | None:
        """None if the week is not claimed."""
        names = self.folder.list()
        numbers = list(filter(None, map(archive_number, names)))
        if numbers:
            return Version(self.folder, max(numbers))
        if MANIFEST.name not in names:
            return None
        with suppress(ValidationError):  # the archives were removed, but the week stands
            return Version(self.folder, MANIFEST.decode(self.folder.read(MANIFEST.name) or b"").version)
        return Version(self.folder, 1)

    def publish(self, files: Files, provenance: Provenance, number: int, made_by: str | None = None) -> bool:
        """Claims a version, and installs the newest one. False if another run had claimed it."""
        manifest = Manifest(
            **{name: getattr(provenance, name) for name in Provenance.model_fields},
            format_version=formats.FORMAT,
            product_version=__version__,
            version=number,
            made_by=made_by,
            files={name: sha256(data) for name, data in files.items()},
        )
        files = files | formats.encoded(MANIFEST, manifest)
        won = self.folder.write(archive_name(number), archive.pack(files), create_only=True)
        self.install()
        return won

    def clear_failure(self) -> None:
        self.folder.remove(FAILED)

    def clear_held(self) -> None:
        self.folder.remove(HELD)

    def install(self) -> None:
        """Makes the folder hold the newest version, looking again in case another run claims one meanwhile."""
        done = None
        while (version := self.newest()) != done:
            assert version  # a claim is never withdrawn
            if version.is_installed:
                for name in version.manifest.files:
                    self._put_in_place(version, name, earlier=[], still_current=True)
            else:
                self._switch_to(version)
            done = version

    def _switch_to(self, version: Version) -> None:
        files = version.manifest.files
        earlier = [Version(self.folder, number).hashes_if_kept() for number in range(1, version.number)]
        self.folder.remove(MANIFEST.name)
        # The list comes last but for the manifest, so that callers never see one without its audit.
        for name in sorted(files, key=is_list):
            hashes = [hashes.get(name) for hashes in earlier]
            self._put_in_place(version, name, hashes, still_current=hashes[-1:] == [files[name]])
        for name in {name for hashes in earlier for name in hashes} - set(files):
            self._keep_if_edited(name, self.folder.read(name), [hashes.get(name) for hashes in earlier])
            self.folder.remove(name)
        self.folder.write(MANIFEST.name, version.manifest_bytes)

    def _keep_if_edited(self, name: str, found: bytes | None, earlier: list[str | None]) -> None:
        """`earlier` are its hashes in earlier versions. What callers typed straight into a list is never lost."""
        if found and is_list(name) and sha256(found) not in earlier:
            self.folder.write(f"{EDITED}{sha256(found)[:8]}-{name.rpartition('/')[2]}", found)

    def _put_in_place(self, version: Version, name: str, earlier: list[str | None], still_current: bool) -> None:
        found = self.folder.read(name)
        if found and version.is_sound(name, found):
            return
        is_edited = found and is_list(name) and sha256(found) not in earlier
        if found and is_edited and still_current and zipfile.is_zipfile(io.BytesIO(found)):
            return
        self._keep_if_edited(name, found, earlier)
        self.folder.write(name, version.read(name))

    def store_held(self, files: Files) -> Folder:
        """Stores the report of a week that the audit holds: in its folder or, if it has a list, below it."""
        folder = self.folder / HELD if self.newest() else self.folder
        for name, data in files.items():
            folder.write(name, data)
        self.clear_failure()
        self.install()  # another run may have published meanwhile
        return folder


def published(settings: Settings) -> dict[date, Version]:
    """The newest version of every week that has begun and has a list, oldest first."""
    begun = [day for day in stored_weeks(settings, Kind.LIVE) if day <= settings.today()]
    newest = {day: Week.at(settings, Kind.LIVE, day).newest() for day in begun}
    return {day: version for day, version in newest.items() if version}


def write_failure(settings: Settings, monday: date) -> None:
    """It gives no cause, since an error may quote a cell."""
    Week.at(settings, Kind.LIVE, monday).folder.write(FAILED, b"The last run or recheck failed. Its log says why.\n")
