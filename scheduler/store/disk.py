"""Whole-file writes on a local or mounted disk.

A new file or folder takes the group of the folder that holds it, and that group's rights. Nobody else gets any.
"""

import errno
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from scheduler.errors import InputError

DRAFT = ".draft-"
_TRIES = 20  # of a write whose draft or folder another run deletes
_FILE_RIGHTS = stat.S_IRGRP | stat.S_IWGRP
_FOLDER_RIGHTS = stat.S_IRWXG | stat.S_ISGID
_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)


def _share(path: Path, rights: int) -> None:
    """Give a new file or folder the group of its parent folder, and these rights for that group.

    It stays private if its owner is not in that group, or if the file system has no permissions.
    """
    above = path.parent.stat()
    with suppress(OSError):
        if hasattr(os, "chown") and path.stat().st_gid != above.st_gid:
            os.chown(path, -1, above.st_gid)
        path.chmod(path.stat().st_mode & stat.S_IRWXU | above.st_mode & rights)


def _make_folders(folder: Path) -> None:
    for step in reversed([folder, *folder.parents]):
        with suppress(FileExistsError):
            if not step.is_dir():
                step.mkdir(stat.S_IRWXU)
                _share(step, _FOLDER_RIGHTS)


def _claim(draft: Path, path: Path) -> bool:
    try:
        os.link(draft, path)
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        raise InputError(
            f"{path.parent}: this file system has no hard links, which keep two runs from publishing one week. "
            "Put out on a local disk, NFS or S3, with all that it holds, and copy the lists from there"
        ) from None
    return True


def _write_once(path: Path, data: bytes, create_only: bool) -> bool:
    _make_folders(path.parent)
    handle, name = tempfile.mkstemp(prefix=DRAFT, dir=path.parent)
    draft = Path(name)
    try:
        with open(handle, "wb") as file:
            _share(draft, _FILE_RIGHTS)
            file.write(data)
            file.flush()
            os.fsync(handle)
        if create_only:
            return _claim(draft, path)
        draft.replace(path)
        return True
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, data: bytes, create_only: bool = False) -> bool:
    """Write the whole file or nothing. Return False if `create_only` is set and the file already exists."""
    for _ in range(_TRIES - 1):
        with suppress(FileNotFoundError):
            return _write_once(path, data, create_only)
    return _write_once(path, data, create_only)


def remove_drafts(top: str) -> None:
    """Delete the temporary files that killed runs left below this folder.

    A run that is still writing such a file starts that file again.
    """
    for folder, _, names in os.walk(top):
        for draft in (name for name in names if name.startswith(DRAFT)):
            Path(folder, draft).unlink(missing_ok=True)
