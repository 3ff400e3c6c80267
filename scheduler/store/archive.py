"""Files packed into one zip, so that they can be written in one step."""

import errno
import io
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from scheduler.store.folder import Folder

Part = TypeVar("Part")

# zipfile raises the last two for a garbled compression method or encryption flag.
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, NotImplementedError, RuntimeError)


def pack(files: dict[str, bytes], compress: bool = False) -> bytes:
    """Return a zip archive of these files. The same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED)
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, bytes] | None:
    """Return the files of a zip archive by name, or None if any part of it is damaged."""
    with suppress(*_DAMAGE):
        archive = zipfile.ZipFile(io.BytesIO(data))
        return {name: archive.read(name) for name in archive.namelist()}
    return None


def _read(folder: Folder, archive: str, part: Callable[[zipfile.ZipFile], Part]) -> Part | None:
    with folder.reaching(), suppress(*_DAMAGE, FileNotFoundError), folder.open(archive) as stream:
        try:
            return part(zipfile.ZipFile(stream))
        except OSError as error:
            if error.errno != errno.EINVAL:  # a damaged directory makes zipfile seek before the start
                raise
    return None


def member(folder: Folder, archive: str, name: str) -> bytes | None:
    """Return one file of an archive, without reading the others. None if either is missing or damaged."""
    return _read(folder, archive, lambda opened: opened.read(name))


def names(folder: Folder, archive: str) -> list[str]:
    """Return the names of an archive's files, or none if it is missing or damaged."""
    return _read(folder, archive, zipfile.ZipFile.namelist) or []
