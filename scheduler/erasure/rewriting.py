"""Changes every copy of a week's files in place, so that they still match their manifests.

The files in the folder are changed first, then the archives, then the manifest. If the process is killed, running it
again finishes the work.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from pydantic import ValidationError

from scheduler.erasure.redaction import Unreadable
from scheduler.store import archive
from scheduler.store.folder import Folder
from scheduler.store.formats import MANIFEST, Files, refuse_newer_format, sha256, with_hashes
from scheduler.store.versions import archive_name, archive_number

Change = Callable[[str, bytes], bytes]  # from a file's name and content


@dataclass(frozen=True)
class Rewritten:
    """The paths of the files that were changed, and of those that could not be read."""

    changed: frozenset[str] = frozenset()
    unreadable: frozenset[str] = frozenset()

    def __or__(self, other: Self) -> Self:
        return type(self)(self.changed | other.changed, self.unreadable | other.unreadable)


def _restore_archive(folder: Folder) -> list[str]:
    """Write the installed version's archive again if it is gone or damaged, and return its name if so.

    Without it, a kill would leave no sound copy of a file.
    """
    manifest = folder.read(MANIFEST.name) or b""
    with suppress(ValidationError):
        refuse_newer_format(manifest, folder)
        stated = MANIFEST.decode(manifest)
        name = archive_name(stated.version)
        if archive.unpack(folder.read(name) or b"") is None:
            found = {file: folder.read(file) for file in folder.files() if stated.hash_of(file)}
            files = {file: data for file, data in found.items() if data is not None}
            folder.write(name, archive.pack(files | {MANIFEST.name: manifest}))
            return [name]
    return []


def _changed_archive(files: Files, change: Change, folder: Folder) -> Files:
    manifest = files[MANIFEST.name]
    refuse_newer_format(manifest, folder)
    stated = MANIFEST.decode(manifest)
    changed = {name: change(name, data) for name, data in files.items() if name != MANIFEST.name}
    was_sound = (name for name in changed if sha256(files[name]) == stated.hash_of(name))
    hashes = {name: sha256(changed[name]) for name in was_sound if changed[name] != files[name]}
    return changed | {MANIFEST.name: with_hashes(manifest, hashes) if hashes else manifest}


def _match_manifest(folder: Folder) -> None:
    installed = folder.read(MANIFEST.name) or b""
    with suppress(ValidationError):
        archived = archive.member(folder, archive_name(MANIFEST.decode(installed).version), MANIFEST.name)
        if archived and archived != installed:
            folder.write(MANIFEST.name, archived)


def rewrite(folder: Folder, names: list[str], change: Change) -> Rewritten:
    """Apply the change to these files of the folder, and to the files in those of them that are archives."""
    changed = set()
    unreadable = set()

    # Most files have several copies, and one workbook may have two names. None means that it cannot be read.
    results: dict[tuple[str, bytes], bytes | None] = {}

    def once(name: str, data: bytes) -> bytes:
        key = (".xlsx" if name.endswith(".xlsx") else name, data)
        if key not in results:
            try:
                results[key] = change(name, data)
            except Unreadable:
                results[key] = None
        result = results[key]
        if result is None:
            unreadable.add(f"{folder}/{name}")
        return data if result is None else result

    for name in sorted({*names, *_restore_archive(folder)}, key=lambda name: (archive_number(name) or 0, name)):
        data = folder.read(name)
        if data is None:
            continue
        if archive_number(name) is None:
            new = once(name, data)
        elif (files := archive.unpack(data)) and MANIFEST.name in files:
            members = _changed_archive(files, once, folder)
            new = data if members == files else archive.pack(members)
        else:
            unreadable.add(f"{folder}/{name}")
            continue
        if new != data:
            folder.write(name, new)
            changed.add(f"{folder}/{name}")
    _match_manifest(folder)
    return Rewritten(frozenset(changed), frozenset(unreadable))
