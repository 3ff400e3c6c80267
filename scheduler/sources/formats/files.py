"""Reads each of a table's files by its format."""

import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from gzip import BadGzipFile
from pathlib import PurePosixPath
from xml.etree.ElementTree import ParseError

import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import Chunk, PastLimit, Tally
from scheduler.sources.formats import delimited, parquet, workbook
from scheduler.store.folder import Folder

MAX_FILE_BYTES = 200 << 30


_READERS = {
    ".csv": delimited.read,
    ".tsv": delimited.read,
    ".txt": delimited.read,
    ".xlsx": workbook.read,
    ".xlsm": workbook.read,
    ".parquet": parquet.read,
}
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
    return PurePosixPath(path.lower().removesuffix(".gz")).suffix


def is_readable(path: str) -> bool:
    return _format(path) in _READERS


def _chunks(folder: Folder, path: str, settings: Settings, tally: Tally) -> Iterator[Chunk]:
    if folder.size(path) > MAX_FILE_BYTES:
        raise PastLimit(f"{path}: past the limit of {MAX_FILE_BYTES >> 30} GB in one file")
    reader = _READERS[_format(path)]
    with folder.reaching():
        try:
            yield from reader(path, partial(folder.open, path), settings, tally)
        except _DAMAGE as error:
            if getattr(error, "errno", None):  # the storage failed, not the file
                raise
            raise InputError(f"{path}: damaged, cut short, or not the format that its name says") from None


def read(folder: Folder, paths: list[str], settings: Settings, tally: Tally) -> Iterator[Chunk]:
    """A fault in one file goes to the tally, and the next file is still read."""
    for path in paths:
        with tally.noting_faults():
            for chunk in _chunks(folder, path, settings, tally):
                if tally.abandoned:
                    return
                tally.check_size(path, 0)
                yield chunk
