"""A week's folder, and publishing that survives a crash or a race.

A run claims a version with one create-only write: `version-N.zip`, which holds all the version's files. Any run may
then install the newest version, which means copying its files into the folder, with the manifest last. So only one run
wins, and a killed run leaves no lock behind.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from fnmatch import fnmatch
from functools import cache, cached_property
from typing import Self, TypeGuard, cast

import pandas as pd
from pydantic import ValidationError

from scheduler import __version__
from scheduler.config import Settings
from scheduler.config.tables import ON_A_VISIT_SHEET
from scheduler.errors import FaircallError
from scheduler.records.channel import Channel
from scheduler.store import archive, formats, sheet
from scheduler.store.folder import Folder
from scheduler.store.formats import (
    CALL_LIST,
    DATED_WORKBOOK,
    MANIFEST,
    REVIEW,
    SHEETS,
    WORKBOOK,
    Content,
    Files,
    Manifest,
    Provenance,
    StoredFile,
    name_for,
    sha256,
)

# In a week's folder.
EDITED = "edited-"  # starts the name of a saved copy of a list that someone typed into
BLOCKED = "held"  # the folder for the report of a replacement that the audit blocked
FAILED = "failed.txt"  # written when a run or recheck fails, and deleted when one succeeds
MARKER = ".version-{}"  # shows that a version was published, even if its archive is deleted

# Folders of OUT.
SET_ASIDE = "set-aside"  # lists that were made before their week began
WORK = ".work"  # records that a run's stages pass to each other
CALLS = "calls"  # the service calls that commands have read
HOLDS = "holds"  # holds and decisions
EXPORTS = "exports"  # files for the programme's own systems
CACHE = ".cache"  # files that only save time, and may be deleted
STATE = ".state"  # Faircall's notes about the other folders

# Files that only some versions have.
_OPTIONAL = (formats.WITHDRAWN, formats.FOLLOW_UP, formats.CALLED, formats.TRIAL, formats.ENTRANTS, formats.FOR_STAFF)
_OF_ANY_LIST = (CALL_LIST.name, formats.AUDIT.name, formats.SCORES.name, formats.DRAW.name, formats.WITHDRAWN.name)
_OF_VISITS = [name_for(name, Channel.VISIT) for name in (*_OF_ANY_LIST, WORKBOOK, formats.MODEL)]
_SHEET_FOLDERS = [name_for(SHEETS, channel) for channel in Channel]


class Kind(StrEnum):
    """The folders of OUT that have one folder a week."""

    LIVE = "weeks"
    BACKFILL = "backfill"
    EVALUATION = "evaluation"


def is_list(name: str) -> bool:
    """Return whether a file of a week is a list of calls or visits that staff get."""
    patterns = (CALL_LIST.name, WORKBOOK, DATED_WORKBOOK.format("*"))
    return is_sheet(name) or any(fnmatch(name, name_for(one, channel)) for one in patterns for channel in Channel)


def is_sheet(name: str) -> bool:
    """Return whether a file of a week is one caller's or visitor's own sheet."""
    return name.startswith(tuple(f"{folder}/" for folder in _SHEET_FOLDERS))


def sheets_in(folder: Folder) -> list[str]:
    """Return the paths of the workbooks in a week's folder of sheets, without a spreadsheet's lock files."""
    paths = ((own, name) for own in _SHEET_FOLDERS for name in (folder / own).list())
    return [f"{own}/{name}" for own, name in paths if name.endswith(".xlsx") and not name.startswith(("~$", "._"))]


def archive_name(number: int) -> str:
    """Return the file name of a version's archive."""
    return f"version-{number}.zip"


def archive_number(name: str) -> int | None:
    """Return the version number in an archive's file name, or None if the name is not an archive's."""
    found = re.fullmatch(r"version-(\d+)\.zip", name)
    return int(found[1]) if found else None


def _marker_number(name: str) -> int | None:
    found = re.fullmatch(re.escape(MARKER.format("")) + r"(\d+)", name)
    return int(found[1]) if found else None


def _manifest_in(data: bytes | None) -> Manifest | None:
    with suppress(ValidationError):
        return MANIFEST.decode(data or b"")
    return None


def stored_weeks(settings: Settings, kind: Kind) -> list[date]:
    """Return the Mondays of the weeks that have a folder of this kind, with or without a published list."""
    found = []
    for name in (Folder.out(settings) / kind).list():
        with suppress(ValueError):
            if str(day := date.fromisoformat(name)) == name:
                found.append(day)
    return found


@dataclass(frozen=True)
class Version:
    """One version of a week. Each file is read from the folder or from the archive, whichever is undamaged."""

    folder: Folder
    number: int

    def archived(self, name: str) -> bytes | None:
        """Return a file from this version's archive, or None if it is missing or damaged there."""
        return archive.member(self.folder, archive_name(self.number), name)

    def _damaged(self, name: str) -> FaircallError:
        return FaircallError(
            f"{self.folder}/{name} and its copy in {archive_name(self.number)} are damaged or missing. "
            "Restore either from a backup. If there is none, put every filled-in sheet of that week in interventions/, "
            f"those that were typed into where they lie too. Then move {self.folder} elsewhere, and run again"
        )

    @cached_property
    def manifest_bytes(self) -> bytes:
        """The content of its manifest.json, which is empty if no copy can be read."""
        return self.archived(MANIFEST.name) or self.folder.read(MANIFEST.name) or b""

    @cached_property
    def manifest(self) -> Manifest:
        """Its manifest. Raises FaircallError if every copy is damaged."""
        with suppress(ValidationError):
            formats.refuse_newer_format(self.manifest_bytes, self.folder)
            manifest = MANIFEST.decode(self.manifest_bytes)
            if manifest.version == self.number:
                return manifest
        raise self._damaged(MANIFEST.name)

    def has(self, name: str) -> bool:
        """Return whether this version has a file with this name."""
        return self.manifest.hash_of(name) is not None

    @cached_property
    def names(self) -> list[str]:
        """The names of its files, except the manifest."""
        if not self.manifest.sheets:
            return list(self.manifest.files)
        found = {*archive.names(self.folder, archive_name(self.number)), *sheets_in(self.folder)}
        return [*self.manifest.files, *sorted(name for name in found if is_sheet(name) and self.has(name))]

    def is_sound(self, name: str, data: bytes) -> bool:
        """Return whether the data matches the manifest's hash for the file with this name."""
        return sha256(data) == self.manifest.hash_of(name)

    def read(self, name: str) -> bytes:
        """Return an undamaged copy of a file. Raise FaircallError if there is none."""
        # An erasure may have changed the file and its manifest since this object read that.
        for version in (self, Version(self.folder, self.number)):
            for fetch in (self.folder.read, self.archived):
                data = fetch(name)
                if data is not None and version.is_sound(name, data):
                    return data
        raise self._damaged(name)

    def get(self, file: StoredFile[Content]) -> Content:
        """Return the decoded content of one of its files."""
        return file.decode(self.read(file.name))

    @property
    def is_installed(self) -> bool:
        """Whether this version's files have been copied into the week's folder."""
        return self.folder.read(MANIFEST.name) == self.manifest_bytes

    def call_lists(self) -> list[pd.DataFrame]:
        """Return the lists of the earlier versions whose archives are sound, and then this version's."""
        earlier = (Version(self.folder, number).archived(CALL_LIST.name) for number in range(1, self.number))
        return [*(CALL_LIST.decode(data) for data in earlier if data), self.get(CALL_LIST)]

    @property
    def archived_manifest(self) -> Manifest | None:
        """The manifest in its archive, or None if that cannot be read."""
        return _manifest_in(self.archived(MANIFEST.name))

    @cached_property
    def visits(self) -> "VisitVersion | None":
        """Its list of visits, if it has one."""
        return VisitVersion(self.folder, self.number) if self.has(name_for(CALL_LIST.name, Channel.VISIT)) else None


@dataclass(frozen=True)
class VisitVersion(Version):
    """A version's list of visits, for code that is written for calls.

    Each method takes the name of a file of the call list, and uses the matching file of the list of visits.
    """

    def has(self, name: str) -> bool:
        return super().has(name_for(name, Channel.VISIT))

    def read(self, name: str) -> bytes:
        return super().read(name_for(name, Channel.VISIT))

    def archived(self, name: str) -> bytes | None:
        return super().archived(name if name == MANIFEST.name else name_for(name, Channel.VISIT))

    def get(self, file: StoredFile[Content]) -> Content:
        if file.name == formats.SUMMARY.name:
            return cast(Content, Version(self.folder, self.number).get(formats.SUMMARY).visits)
        content = super().get(file)
        return cast(Content, _as_for_calls(cast(pd.DataFrame, content))) if file.name == CALL_LIST.name else content

    def call_lists(self) -> list[pd.DataFrame]:
        return list(map(_as_for_calls, super().call_lists()))

    @property
    def visits(self) -> None:
        return None


def _as_for_calls(visit_list: pd.DataFrame) -> pd.DataFrame:
    return visit_list.rename(columns={header: name for name, header in ON_A_VISIT_SHEET.items()})


@dataclass(frozen=True)
class Week:
    """One week's folder, with all its versions."""

    folder: Folder

    @classmethod
    def at(cls, settings: Settings, kind: Kind, monday: date) -> Self:
        """Open the live, backfill or evaluation folder of the week that starts on this Monday."""
        return cls(Folder.out(settings) / kind / str(monday))

    def newest(self) -> Version | None:
        """Return the version with the highest number that any file shows, or None if the week is not claimed."""
        names = self.folder.list()
        numbers = list(filter(None, map(_marker_number, names)))
        if not numbers and MANIFEST.name in names:  # formats 1 and 2 have no markers
            manifest = _manifest_in(self.folder.read(MANIFEST.name))
            numbers.append(manifest.version if manifest else 1)
        numbers += filter(None, map(archive_number, names))
        return Version(self.folder, max(numbers)) if numbers else None

    def claim(self, files: Files, provenance: Provenance, number: int, made_by: str | None = None) -> bool:
        """Publish the files as version `number`. Return False if another run had already claimed that number.

        In either case the newest version is then installed. `made_by` is the name of the run, if it has one.
        """
        hashes = {name: sha256(data) for name, data in files.items()}
        manifest = Manifest(
            **{name: getattr(provenance, name) for name in Provenance.model_fields},
            format_version=formats.FORMAT,
            product_version=__version__,
            version=number,
            made_by=made_by,
            files={name: found for name, found in hashes.items() if not is_sheet(name)},
            sheets={formats.sheet_key(name): found for name, found in hashes.items() if is_sheet(name)},
            list_id=sha256(" ".join(sorted(hashes.values())).encode())[:12],
        )
        files = files | formats.encoded(MANIFEST, manifest)
        won = self.folder.write(archive_name(number), archive.pack(files), create_only=True)
        self.install()
        return won

    def clear_failure(self) -> None:
        """Delete the file that says that the last run or recheck failed."""
        self.folder.remove(FAILED)

    def clear_blocked(self) -> None:
        """Delete the report of a replacement that the audit blocked."""
        self.folder.remove(BLOCKED)

    def install(self) -> None:
        """Make the folder hold the newest version, looking again in case another run claims one meanwhile."""
        done = None
        while (version := self.newest()) != done:
            assert version  # a claim is never withdrawn
            self._put_in_place(version)
            done = version

    def _put_in_place(self, version: Version) -> None:
        """Write each of the version's files that is missing or differs, and remove those of other versions."""
        names = version.names
        present = self.folder.list()
        installed = self.folder.read(MANIFEST.name)
        if MARKER.format(version.number) not in present:
            self.folder.write(MARKER.format(version.number), b"This version of the week was published.\n")
        if installed != version.manifest_bytes:
            self.folder.remove(MANIFEST.name)

        @cache
        def manifests() -> list[Manifest]:
            archived = [Version(self.folder, number + 1).archived_manifest for number in range(version.number)]
            return list(filter(None, [_manifest_in(installed), *archived]))

        def is_edited(found: bytes | None, name: str) -> TypeGuard[bytes]:
            if not (found and (is_list(name) or name == REVIEW)):
                return False
            if name == REVIEW and sheet.is_as_written(found):  # a blocked week's review sheet is in no manifest
                return False
            return sha256(found) not in [one.hash_of(name) for one in manifests()]

        dated = [name_for(DATED_WORKBOOK.format(version.manifest.week), channel) for channel in Channel]
        optional = {*(file.name for file in _OPTIONAL), *_OF_VISITS, *dated, formats.SHEETS_PAGE}.intersection(present)
        for name in sorted({*optional, *sheets_in(self.folder)} - set(names)):
            if is_edited(found := self.folder.read(name), name):
                self._keep(name, found)
            self.folder.remove(name)
        # The list comes last but for the manifest, so that callers never see one without its audit.
        for name in sorted(names, key=is_list):
            found = self.folder.read(name)
            if found and version.is_sound(name, found):
                continue
            if is_edited(found, name):
                is_current = name == REVIEW and installed == version.manifest_bytes
                if is_current or (name != REVIEW and self._is_typed_into(found, version, name)):
                    continue
                self._keep(name, found)
            self.folder.write(name, version.read(name))
        if installed != version.manifest_bytes:
            self.folder.write(MANIFEST.name, version.manifest_bytes)

    def _keep(self, name: str, edited: bytes) -> None:
        """Save a workbook that someone typed into under a new name, so that the typing is not lost."""
        self.folder.write(f"{EDITED}{sha256(edited)[:8]}-{name.rpartition('/')[2]}", edited)

    @staticmethod
    def _is_typed_into(found: bytes, version: Version, name: str) -> bool:
        """Return whether a workbook is this version's with callers' additions, by comparing it with the archive's."""
        if not name.endswith(".xlsx"):
            return False
        published = version.archived(name)
        return published is None or sheet.lists_the_same(found, published)

    def store_blocked(self, files: Files) -> Folder:
        """Store the report of a week that the audit blocked, and return the folder that has it.

        That is the week's own folder or, if the week already has a list, a folder below it.
        """
        folder = self.folder / BLOCKED if self.newest() else self.folder
        if REVIEW in files and (earlier := folder.read(REVIEW)) and not sheet.is_as_written(earlier):
            self._keep(REVIEW, earlier)  # it may have decisions in it
        for name, data in files.items():
            folder.write(name, data)
        self.clear_failure()
        self.install()  # another run may have published meanwhile
        return folder


def published(settings: Settings) -> dict[date, Version]:
    """Return the newest version of every week that has begun and has a list, oldest week first."""
    begun = [day for day in stored_weeks(settings, Kind.LIVE) if day <= settings.today()]
    newest = {day: Week.at(settings, Kind.LIVE, day).newest() for day in begun}
    return {day: version for day, version in newest.items() if version}


def note_published(settings: Settings, monday: date, number: int) -> None:
    """Store outside the week's folder that it has this version, so that the loss of the whole folder is noticed."""
    notes = Folder.out(settings) / STATE / Kind.LIVE
    if f"{monday}_{number}" not in notes.list():
        notes.write(f"{monday}_{number}", b"This version of this week was published.\n")


def once_published(settings: Settings) -> dict[date, int]:
    """Return the highest version that each live week is known to have had."""
    names = (Folder.out(settings) / STATE / Kind.LIVE).list()
    notes = filter(None, (re.fullmatch(r"(\d{4}-\d\d-\d\d)_(\d+)", name) for name in names))
    return dict(sorted((date.fromisoformat(note[1]), int(note[2])) for note in notes))


def write_failure(settings: Settings, monday: date) -> None:
    """Write the file that says that a run or recheck failed. It gives no cause, since an error may quote a cell."""
    Week.at(settings, Kind.LIVE, monday).folder.write(FAILED, b"The last run or recheck failed. Its log says why.\n")
