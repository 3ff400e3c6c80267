"""Changes every copy of a week's files where they lie, so that they still match their manifests.

Loose files go first, then the archives, then the manifest. After a kill, doing the same again finishes the work.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from pydantic import ValidationError

from scheduler.store import archive
from scheduler.store.folder import Folder
from scheduler.store.formats import MANIFEST, Files, refuse_newer_format, sha256, with_hashes
from scheduler.store.redaction import Unreadable
from scheduler.store.versions import Week, archive_name, archive_number

Change = Callable[[str, bytes], bytes]  # from a file's name and content


def _restore_archive(folder: Folder, names: list[str]) -> None:
    """Where the installed version's archive is gone or damaged, a kill would leave no sound copy of a file."""
    manifest = folder.read(MANIFEST.name) or b""
    with suppress(ValidationError):
        refuse_newer_format(manifest, folder)
        stated = MANIFEST.decode(manifest)
        name = archive_name(stated.version)
        if archive.unpack(folder.read(name) or b"") is None:
            files = {file: data for file in stated.files if file in names and (data := folder.read(file)) is not None}
            folder.write(name, archive.pack(files | {MANIFEST.name: manifest}))


def _changed_archive(files: Files, change: Change, folder: Folder) -> Files:
    manifest = files[MANIFEST.name]
    refuse_newer_format(manifest, folder)
    stated = MANIFEST.decode(manifest).files
    changed = {name: change(name, data) for name, data in files.items() if name != MANIFEST.name}
    was_sound = (name for name in changed if sha256(files[name]) == stated.get(name))
    hashes = {name: sha256(changed[name]) for name in was_sound if changed[name] != files[name]}
    return changed | {MANIFEST.name: with_hashes(manifest, hashes) if hashes else manifest}


def _match_manifest(folder: Folder) -> None:
    installed = folder.read(MANIFEST.name) or b""
    with suppress(ValidationError):
        archived = archive.member(folder, archive_name(MANIFEST.decode(installed).version), MANIFEST.name)
        if archived and archived != installed:
            folder.write(MANIFEST.name, archived)


def rewrite(week: Week, change: Change) -> tuple[int, list[str]]:
    """How many files changed, and the paths of those that could not be read."""
    folder = week.folder
    unreadable = []
    changed = 0

    @cache  # most files have several copies
    def once(name: str, data: bytes) -> bytes:
        with suppress(Unreadable):
            return change(name, data)
        unreadable.append(f"{folder}/{name}")
        return data

    _restore_archive(folder, folder.files())
    for name in sorted(folder.files(), key=lambda name: archive_number(name) is not None):
        data = folder.read(name)
        if data is None:
            continue
        if archive_number(name) is None:
            new = once(name, data)
        elif (files := archive.unpack(data)) and MANIFEST.name in files:
            members = _changed_archive(files, once, folder)
            new = data if members == files else archive.pack(members)
        else:
            unreadable.append(f"{folder}/{name}")
            continue
        if new != data:
            folder.write(name, new)
            changed += 1
    _match_manifest(folder)
    return changed, unreadable
