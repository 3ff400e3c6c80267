"""A folder on a disk or behind an fsspec URL, with whole-file writes and create-only writes."""

import builtins
import errno
import gzip
import io
import os
import posixpath
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Self, cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from scheduler.config import Settings, redact
from scheduler.errors import FaircallError, InputError
from scheduler.store import disk, remote

_LIBRARIES = ("botocore", "aiohttp", "paramiko")  # whose errors are the storage's
# What the file systems call the details of a file that change when it is written.
_STAMP_FIELDS = ("size", "mtime", "created", "ETag", "etag", "generation")
_CAN_CLAIM = ("file", "s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")  # these can refuse to overwrite, in one step
_CLAIM_TEST = "claim-test"  # a file
_PACKAGES = {"sftp": '"faircall[sftp]"', "ssh": '"faircall[sftp]"', "gs": "gcsfs", "gcs": "gcsfs"}
_PACKAGES |= dict.fromkeys(("az", "abfs", "abfss"), "adlfs")


def _protocol(location: str) -> str:
    return location.partition("://")[0].lower() if "://" in location else "file"


@contextmanager
def _reaching(shown: str, failed: str = "failed") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and not type(error).__module__.startswith(_LIBRARIES):
            raise
        cause = getattr(error, "strerror", None) or redact(str(error))
        raise FaircallError(f"{shown}: the storage {failed}: {cause}") from None


def _stamp(info: dict[str, Any]) -> str:
    return " ".join(str(info[field]) for field in _STAMP_FIELDS if field in info)


@dataclass(frozen=True)
class Folder:
    """A folder in any supported storage. `shown` is its location without passwords, for messages."""

    fs: Any
    path: str
    shown: str

    @classmethod
    def at(cls, location: str, settings: Settings) -> Self:
        """Open the folder at a path or URL, with the storage options of the settings."""
        shown = redact(location).rstrip("/")
        try:
            with _reaching(shown):
                fs, path = fsspec.url_to_fs(
                    location, **(remote.options(location, settings) if "://" in location else {})
                )
        except ImportError:
            package = _PACKAGES.get(_protocol(location), f"fsspec's package for {_protocol(location)}")
            raise InputError(f"{shown}: its package is not installed. Install {package}") from None
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{shown}: not a folder or URL that can be opened with these storage_options ({type(error).__name__})"
            ) from None
        fs.dircache.use_listings_cache = False  # another run may be writing
        return cls(fs, path.rstrip("/"), shown)

    @classmethod
    def out(cls, settings: Settings) -> Self:
        """Open the output folder. Raise InputError if its kind of storage has no create-only write."""
        if _protocol(settings.out) not in _CAN_CLAIM:
            raise InputError(
                "setting out: such a server is not known to keep two runs from publishing one week; "
                "use a disk, S3, Google Cloud Storage or Azure"
            )
        return cls.at(settings.out, settings)

    @property
    def is_local(self) -> bool:
        """Whether the folder is on a local or mounted disk."""
        return isinstance(self.fs, LocalFileSystem)

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path}/{name}", shown=f"{self.shown}/{name}")

    def reaching(self) -> AbstractContextManager[None]:
        """Return a context that turns a storage error into a FaircallError that names this folder."""
        return _reaching(self.shown)

    def list(self) -> list[str]:
        """Return the sorted names of the files and folders in it, or none if it does not exist."""
        with self.reaching(), suppress(FileNotFoundError, NotADirectoryError):
            entries = [path.rstrip("/") for path in self.fs.ls(self.path, detail=False)]
            return sorted(path.rsplit("/", 1)[-1] for path in entries if path != self.path)
        return []

    def walk(self, name: str) -> Iterator[str]:
        """Yield the path of each file below the subfolder `name`, at any depth."""
        for entry, is_folder in sorted((self / name)._kinds().items()):
            path = f"{name}/{entry}"
            if is_folder:
                yield from self.walk(path)
            else:
                yield path

    def files(self) -> builtins.list[str]:
        """Return the relative paths of all its files, at any depth."""
        kinds = sorted(self._kinds().items())
        return [path for name, is_folder in kinds for path in (self.walk(name) if is_folder else [name])]

    def _kinds(self) -> dict[str, bool]:
        """Return whether each entry is a folder. One listing is cheaper than one request for each entry."""
        with self.reaching(), suppress(FileNotFoundError, NotADirectoryError):
            if self.is_local:
                with os.scandir(self.path) as entries:
                    return {entry.name: entry.is_dir() for entry in entries}
            kinds = {entry["name"].rstrip("/"): entry["type"] for entry in self.fs.ls(self.path, detail=True)}
            return {path.rsplit("/", 1)[-1]: kind == "directory" for path, kind in kinds.items() if path != self.path}
        return {}

    def stamps(self) -> dict[str, str]:
        """Return each file's stamp, by its relative path. A stamp is a text that changes when the file is written."""
        with self.reaching(), suppress(FileNotFoundError, NotADirectoryError):
            found = self.fs.find(self.path, detail=True)
            return {
                path.removeprefix(f"{self.path}/"): _stamp(info) for path, info in found.items() if path != self.path
            }
        return {}

    def stamps_of(self, paths: builtins.list[str]) -> dict[str, str]:
        """Return the stamps of these files, from one listing of each folder that holds some."""
        found = {}
        for parent in {posixpath.dirname(path) for path in paths}:
            with self.reaching(), suppress(FileNotFoundError):
                for info in self.fs.ls(posixpath.join(self.path, parent), detail=True):
                    found[posixpath.join(parent, posixpath.basename(info["name"]))] = _stamp(info)
        return {path: found.get(path, "") for path in paths}

    def is_folder(self, name: str) -> bool:
        """Return whether the entry with this name is a folder."""
        with self.reaching():
            return self.fs.isdir(f"{self.path}/{name}")

    def size(self, name: str) -> int:
        """Return a file's size in bytes."""
        with self.reaching():
            return self.fs.size(f"{self.path}/{name}")

    def open(self, name: str) -> IO[bytes]:
        """Open a file for reading. A file whose name ends in .gz is decompressed."""
        path = f"{self.path}/{name}"
        stream = io.FileIO(path) if self.is_local else self._open_remote(path)
        if not name.lower().endswith(".gz"):
            return io.BufferedReader(stream)  # fsspec's own files cannot limit a line's length
        unzipped = gzip.GzipFile(fileobj=stream)
        unzipped.myfileobj = cast(io.FileIO, stream)  # so that closing one closes both
        return cast(IO[bytes], unzipped)

    def _open_remote(self, path: str) -> remote.Stream:
        with self.reaching(), suppress(FileNotFoundError):
            return remote.Stream(self.fs.open(path, "rb"), self.reaching)
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))

    def read(self, name: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        with self.reaching(), suppress(FileNotFoundError, NotADirectoryError):
            return self.fs.cat_file(f"{self.path}/{name}")
        return None

    def remove(self, name: str) -> None:
        """Delete a file, or a folder with all its content. Do nothing if it does not exist."""
        path = f"{self.path}/{name}"
        with _reaching(self.shown, f"failed to delete {name}"), suppress(FileNotFoundError):
            if self.is_local:
                self.fs.rm(path, recursive=True)
            else:  # one at a time, since s3fs hides the failures of a bulk delete
                for file in self.fs.find(path):
                    self.fs.rm_file(file)

    def modified(self, name: str) -> datetime | None:
        """Return when a file was last written, or None if there is no such file."""
        with self.reaching(), suppress(FileNotFoundError):
            return self.fs.modified(f"{self.path}/{name}")
        return None

    def prove_claims(self) -> None:
        """Test that a create-only write fails on a file that exists, and raise InputError if it does not.

        An old client library may leave the condition out of its request.
        """
        if not self.is_local and all(self.write(_CLAIM_TEST, os.urandom(16), create_only=True) for _ in range(2)):
            raise InputError(
                "setting out: the store let a file be created twice, so two runs could both publish one week. "
                "Upgrade its client library, or use a store that has conditional writes"
            )

    def remove_drafts(self) -> None:
        """Delete the temporary files that killed runs left on a disk."""
        if self.is_local:
            with self.reaching():
                disk.remove_drafts(self.path)

    def remove_if_empty(self) -> None:
        """Delete this folder if it is on a disk and is empty."""
        if self.is_local:
            with suppress(OSError):
                os.rmdir(self.path)

    def write(self, name: str, data: bytes, create_only: bool = False) -> bool:
        """Write the whole file or nothing. Return False if `create_only` is set and the file already exists."""
        path = f"{self.path}/{name}"
        with self.reaching():
            if self.is_local:
                return disk.write(Path(path), data, create_only)
            if create_only:
                return remote.create(self.fs, path, data)
            self.fs.pipe_file(path, data)
            return True
