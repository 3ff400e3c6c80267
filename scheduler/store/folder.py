"""A folder on disk or behind an fsspec URL, with the two kinds of write that publishing needs."""

import gzip
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Self, cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from scheduler.config import Settings, redact
from scheduler.errors import FaircallError, InputError

DRAFT = ".draft-"
_TRIES = 20  # of a write whose draft or folder another run tidies away


@dataclass(frozen=True)
class Folder:
    fs: Any
    path: str
    shown: str

    @classmethod
    def at(cls, location: str, settings: Settings) -> Self:
        options = {name: secret.get_secret_value() for name, secret in settings.storage_options.items()}
        try:
            # Listings are not cached, because another run may be writing.
            fs, path = fsspec.url_to_fs(location, use_listings_cache=False, **(options if "://" in location else {}))
        except (ValueError, ImportError, TypeError) as error:
            raise InputError(
                f"{redact(location)}: not a folder or URL that can be opened ({type(error).__name__})"
            ) from None
        return cls(fs, path.rstrip("/"), redact(location).rstrip("/"))

    @classmethod
    def out(cls, settings: Settings) -> Self:
        return cls.at(settings.out, settings)

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path}/{name}", shown=f"{self.shown}/{name}")

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Gives a storage fault a plain message."""
        try:
            yield
        except Exception as error:
            if not isinstance(error, OSError) and not type(error).__module__.startswith(("botocore", "aiohttp")):
                raise
            cause = getattr(error, "strerror", None) or redact(str(error))
            raise FaircallError(f"{self}: the storage failed: {cause}") from None

    def list(self) -> list[str]:
        with self.reaching(), suppress(FileNotFoundError, NotADirectoryError):
            entries = [path.rstrip("/") for path in self.fs.ls(self.path, detail=False)]
            return sorted(path.rsplit("/", 1)[-1] for path in entries if path != self.path)
        return []

    def walk(self, name: str) -> Iterator[str]:
        for entry, is_folder in sorted((self / name)._kinds().items()):
            path = f"{name}/{entry}"
            if is_folder:
                yield from self.walk(path)
            else:
                yield path

    def _kinds(self) -> dict[str, bool]:
        """Whether each entry is a folder, from one listing and not a request each."""
        with self.reaching(), suppress(FileNotFoundError, NotADirectoryError):
            if isinstance(self.fs, LocalFileSystem):
                with os.scandir(self.path) as entries:
                    return {entry.name: entry.is_dir() for entry in entries}
            kinds = {entry["name"].rstrip("/"): entry["type"] for entry in self.fs.ls(self.path, detail=True)}
            return {path.rsplit("/", 1)[-1]: kind == "directory" for path, kind in kinds.items() if path != self.path}
        return {}

    def is_folder(self, name: str) -> bool:
        with self.reaching():
            return self.fs.isdir(f"{self.path}/{name}")

    def size(self, name: str) -> int:
        with self.reaching():
            return self.fs.size(f"{self.path}/{name}")

    def open(self, name: str) -> IO[bytes]:
        path = f"{self.path}/{name}"
        stream = io.FileIO(path) if isinstance(self.fs, LocalFileSystem) else self.fs.open(path, "rb")
        if not name.lower().endswith(".gz"):
            return io.BufferedReader(stream)  # fsspec's own files cannot limit a line's length
        unzipped = gzip.GzipFile(fileobj=stream)
        unzipped.myfileobj = stream  # so that closing one closes both
        return cast(IO[bytes], unzipped)

    def read(self, name: str) -> bytes | None:
        with self.reaching(), suppress(FileNotFoundError, NotADirectoryError):
            return self.fs.cat_file(f"{self.path}/{name}")
        return None

    def remove(self, name: str) -> None:
        with self.reaching(), suppress(FileNotFoundError):
            self.fs.rm(f"{self.path}/{name}", recursive=True)

    def modified(self, name: str) -> datetime | None:
        with self.reaching(), suppress(FileNotFoundError):
            return self.fs.modified(f"{self.path}/{name}")
        return None

    def remove_drafts(self) -> None:
        """Those that killed runs left, at any depth. A run that is still writing one starts that file again."""
        if isinstance(self.fs, LocalFileSystem):
            with self.reaching():
                for folder, _, names in os.walk(self.path):
                    for draft in (name for name in names if name.startswith(DRAFT)):
                        Path(folder, draft).unlink(missing_ok=True)

    def remove_if_empty(self) -> None:
        if isinstance(self.fs, LocalFileSystem):
            with suppress(OSError):
                os.rmdir(self.path)

    def write(self, name: str, data: bytes, create_only: bool = False) -> bool:
        """Writes all of the file or none of it. False if `create_only` and the file was there first."""
        if "/" in name:
            below, _, name = name.rpartition("/")
            return (self / below).write(name, data, create_only)
        with self.reaching():
            if not isinstance(self.fs, LocalFileSystem):
                with suppress(FileExistsError):
                    self.fs.pipe_file(f"{self.path}/{name}", data, mode="create" if create_only else "overwrite")
                    return True
                return False
            for _ in range(_TRIES - 1):
                with suppress(FileNotFoundError):
                    return self._write_locally(name, data, create_only)
            return self._write_locally(name, data, create_only)

    def _write_locally(self, name: str, data: bytes, create_only: bool) -> bool:
        for folder in reversed([Path(self.path), *Path(self.path).parents]):
            if not folder.is_dir():
                folder.mkdir(0o770, exist_ok=True)
        handle, draft = tempfile.mkstemp(prefix=DRAFT, dir=self.path)
        try:
            with open(handle, "wb") as file:
                # The folder's group has what it has on the folder. Nobody else has anything.
                os.chmod(draft, 0o600 | os.stat(self.path).st_mode & 0o060)
                file.write(data)
                file.flush()
                os.fsync(handle)
            (os.link if create_only else os.replace)(draft, f"{self.path}/{name}")
        except FileExistsError:
            return False
        finally:
            Path(draft).unlink(missing_ok=True)
        return True
