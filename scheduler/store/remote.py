"""Options, create-only writes and error handling for storage behind a URL."""

import io
import json
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from scheduler.config import Settings

_CLAIM_TRIES = 6
_FIRST_PAUSE = 0.2  # seconds, and twice as long each time
# S3's codes: the object exists, and another write to it is under way.
_TAKEN = ("PreconditionFailed", "412")
_CONTESTED = ("ConditionalRequestConflict", "OperationAborted", "409")


def options(location: str, settings: Settings) -> dict[str, Any]:
    """Return the fsspec options for a URL, from the setting `storage_options`.

    Environment variables give every value as text, so flags and tables are converted here.
    """
    found: dict[str, Any] = settings.storage_options_of("out" if location == settings.out else "data")
    flags = {"true": True, "false": False}
    found |= {name: flags[str(value).lower()] for name, value in found.items() if str(value).lower() in flags}
    tables = [name for name, value in found.items() if name.endswith("_kwargs") and isinstance(value, str)]
    found |= {name: json.loads(found[name]) for name in tables}
    if "region_name" in found and location.startswith("s3"):
        found["client_kwargs"] = found.get("client_kwargs", {}) | {"region_name": found.pop("region_name")}
    if location.lower().startswith(("sftp://", "ssh://")):
        from scheduler.store.sftp import KnownHostsOnly  # paramiko is an extra

        found.setdefault("host_key_policy", KnownHostsOnly)
    return found


def create(fs: Any, path: str, data: bytes) -> bool:
    """Write a new object. Return False if another object with this path was there first.

    If another write to the path is in progress, wait and try again, because that write may still fail.
    """
    for attempt in range(_CLAIM_TRIES):
        try:
            fs.pipe_file(path, data, mode="create")
        except OSError as error:
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if isinstance(error, FileExistsError) or code in _TAKEN:
                # The client repeats a write whose answer was lost, and is then refused because of its own first try.
                return bool(fs.cat_file(path) == data)
            if code not in _CONTESTED or attempt == _CLAIM_TRIES - 1:
                raise
            time.sleep(_FIRST_PAUSE * 2**attempt)
        else:
            break
    return True


class Stream(io.RawIOBase):
    """A remote file that reports its errors through `reaching`.

    Readers such as zipfile would take a plain OSError to mean that the file is damaged.
    """

    def __init__(self, file: Any, reaching: Callable[[], AbstractContextManager[None]]) -> None:
        self.file = file
        self.reaching = reaching

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self.reaching():
            data = self.file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        with self.reaching():
            return self.file.read()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.file.seek(offset, whence)
        return self.file.tell()

    def close(self) -> None:
        self.file.close()
        super().close()
