"""Reads each of a table's files by its format."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from gzip import BadGzipFile
from typing import IO, cast
from xml.etree.ElementTree import ParseError

import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from scheduler import progress
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import OTHER, Chunk, PastLimit, Tally
from scheduler.sources.formats import delimited, json_lines, parquet, workbook
from scheduler.sources.formats.columns import HeaderFault
from scheduler.sources.formats.small_files import JOINED_ROWS, SMALL, Mould, Run
from scheduler.sources.formats.stored import Stored, is_clutter
from scheduler.store.folder import Folder

MAX_FILE_BYTES = 200 << 30
FORMATS = ".csv, .parquet, .xlsx, .xls, .ods, .jsonl or .zip"
_READERS = {
    ".csv": delimited.read,
    ".tsv": delimited.read,
    ".txt": delimited.read,
    ".xlsx": workbook.read,
    ".xlsm": workbook.read,
    ".xls": workbook.read,
    ".ods": workbook.read,
    ".parquet": parquet.read,
    ".jsonl": json_lines.read,
    ".ndjson": json_lines.read,
}
_MOULDS: dict[str, Callable[[Stored, bytes, Settings, Tally], Mould]] = {
    ".csv": delimited.Mould,
    ".tsv": delimited.Mould,
    ".txt": delimited.Mould,
    ".parquet": parquet.Mould,
}
_ENCRYPTED = 1  # the bit among a zip member's flags
# What the libraries raise on a file that is not what it should be.
_DAMAGE = (
    pa.ArrowException,
    CalamineError,
    zipfile.BadZipFile,
    ParseError,
    KeyError,
    BadGzipFile,
    EOFError,
    zlib.error,
    OSError,
)


def _format(path: str) -> str:
    _, dot, suffix = path.lower().removesuffix(".gz").rpartition(".")
    return dot + suffix


def is_readable(path: str) -> bool:
    return _format(path) in (*_READERS, ".zip")


def _check_bytes(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise PastLimit(f"{path}: past the limit of {MAX_FILE_BYTES >> 30} GB in one file")


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    stream = archive.open(member)
    return cast(IO[bytes], gzip.open(stream)) if member.filename.lower().endswith(".gz") else stream


def _unzipped(file: Stored, settings: Settings, tally: Tally) -> Iterator[Chunk]:
    """An archive is read as a folder would be."""
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        members = [member for member in archive.infolist() if not (member.is_dir() or is_clutter(member.filename))]
        if not members:
            raise InputError(f"{file.path}: the archive is empty")
        for member in sorted(members, key=lambda member: member.filename):
            path = f"{file.path}/{member.filename}"
            if member.flag_bits & _ENCRYPTED:
                raise InputError(f"{path}: has a password; unzip it first")
            if _format(path) not in _READERS:
                raise InputError(f"{path}: not a table that can be read; convert it or take it out of the archive")
            _check_bytes(path, member.file_size)
            yield from _READERS[_format(path)](Stored(path, partial(_open_member, archive, member)), settings, tally)


def _alone(folder: Folder, file: Stored, settings: Settings, tally: Tally) -> Iterator[Chunk]:
    """A fault in one file goes to the tally, and the next file is still read."""
    with tally.noting_faults(), folder.reaching():
        _check_bytes(file.path, folder.size(file.path))
        try:
            for chunk in _READERS.get(_format(file.path), _unzipped)(file, settings, tally):
                tally.check_size(file.path, 0)
                yield chunk
        except HeaderFault as fault:
            for kind, problem in fault.by_kind.items():
                tally.refuse(problem, "header", kind)
        except (*_DAMAGE, NotImplementedError) as error:
            if getattr(error, "errno", None):  # the storage failed, not the file
                raise
            raise InputError(
                f"{file.path}: damaged, cut short, or not the format that its name says; save it as CSV"
            ) from None


class _CallLog:
    """Reads small files together. One with any fault is read again alone, which names the fault."""

    def __init__(self, folder: Folder, settings: Settings, tally: Tally) -> None:
        self.folder = folder
        self.settings = settings
        self.tally = tally
        self.run: Run | None = None

    def _whole_if_small(self, file: Stored) -> bytes | None:
        if _format(file.path) in _MOULDS:
            with suppress(*_DAMAGE), file.open() as stream:
                data = stream.read(SMALL)
                return data if len(data) < SMALL else None
        return None

    def _joins(self, file: Stored, data: bytes) -> bool:
        with suppress(*_DAMAGE):
            return self.run is not None and self.run.add(file, data)
        return False

    def _flush(self) -> Iterator[Chunk]:
        if self.run is None or not self.run.files:
            return
        run = self.run
        self.run = Run(run.mould)
        try:
            yield from run.chunks()
        except (InputError, pa.ArrowException):
            for file in run.files:
                yield from _alone(self.folder, file, self.settings, self.tally)

    def _start_run(self, file: Stored, data: bytes) -> bool:
        with suppress(InputError, *_DAMAGE):
            in_memory = Stored(file.path, partial(io.BytesIO, data))
            self.run = Run(_MOULDS[_format(file.path)](in_memory, data, self.settings, self.tally))
            return self._joins(file, data)
        return False

    def chunks(self, files: list[Stored]) -> Iterator[Chunk]:
        for file in files:
            data = self._whole_if_small(file)
            if self.run and self.run.rows >= JOINED_ROWS:
                yield from self._flush()
            if data and self._joins(file, data):
                continue
            yield from self._flush()
            if not (data and self._start_run(file, data)):
                yield from _alone(self.folder, file, self.settings, self.tally)
        yield from self._flush()


def _check_alike(headers: dict[str, dict[str, str]], tally: Tally) -> None:
    """A column that one part of the roster lacks would read as blank there: nobody opted out, nobody has a phone."""
    holders = {name: origin for origin, own in headers.items() for name in own if not name.startswith(OTHER)}
    for name, holder in holders.items():
        lacking = [origin for origin, own in headers.items() if name not in own]
        if lacking:
            more = f" (and {len(lacking) - 1:,} more)" if len(lacking) > 1 else ""
            tally.refuse(
                f"{lacking[0]}{more}: no column {headers[holder][name].strip()}, which {holder} has; "
                "export every part of the roster with the same columns"
            )


class _Opener:
    """Opens a table's files, which are read in order, and so can tell how far the reading has come."""

    def __init__(self, folder: Folder, paths: list[str]) -> None:
        self.folder = folder
        self.files = [Stored(path, partial(self._open, number)) for number, path in enumerate(paths)]
        self.size = cache(folder.size)
        self.number = 0
        self.stream: IO[bytes] | None = None

    def _open(self, number: int) -> IO[bytes]:
        stream = self.folder.open(self.files[number].path)
        self.number = number
        self.stream = getattr(stream, "fileobj", stream)  # below any gzip, where the position is in stored bytes
        return stream

    def share_read(self) -> float:
        if self.stream is None or self.stream.closed:
            return (self.number + 1) / len(self.files)
        within = self.stream.tell() / max(1, self.size(self.files[self.number].path))
        return (self.number + within) / len(self.files)


def read(folder: Folder, paths: list[str], settings: Settings, tally: Tally) -> Iterator[Chunk]:
    opener = _Opener(folder, paths)
    if tally.table == "calls" and len(paths) > 1:
        chunks = _CallLog(folder, settings, tally).chunks(opener.files)
    else:
        chunks = (chunk for file in opener.files for chunk in _alone(folder, file, settings, tally))
    headers = {}
    for chunk in progress.shown(((opener.share_read(), chunk) for chunk in chunks), f"Reading {tally.table}"):
        if len(chunk.rows):
            headers[chunk.origin] = chunk.headers
        yield chunk
    if tally.table == "beneficiaries":
        _check_alike(headers, tally)
