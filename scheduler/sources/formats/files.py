"""Finds a table's files in the data folder, local or remote, and reads each by its format."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from gzip import BadGzipFile
from pathlib import PurePosixPath
from typing import IO
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import MAX_FIELD, OTHER, Chunk, Tally
from scheduler.sources.formats import delimited, layout, workbook
from scheduler.store.folder import Folder

MAX_FILE_BYTES = 200 << 30


def _is_needed(name: str, kind: pa.DataType, tally: Tally) -> bool:
    """The roster's other columns are only searched for words. A sheet's may also hold a tick or a date."""
    if not name.startswith(OTHER):
        return True
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    return is_text or (tally.table == "interventions" and pa.types.is_primitive(kind))


def _parquet(origin: str, opener: Callable[[], IO[bytes]], settings: Settings, tally: Tally) -> Iterator[Chunk]:
    with opener() as stream:
        metadata = pyarrow.parquet.read_metadata(stream)
        tally.check_size(origin, metadata.num_rows)
        schema = metadata.schema.to_arrow_schema()
        positions = layout.match(origin, schema.names, settings, tally)
        headers = {name: schema.names[k] for name, k in positions.items() if _is_needed(name, schema.types[k], tally)}
        wanted, done = sorted(set(headers.values())), 0
        if nested := [f.name for f in schema if f.name in wanted and f.type.num_fields]:
            raise InputError(f"{origin}, column {nested[0]}: holds lists or records, not single values")
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for column in map(group.column, range(group.num_columns)):
                if column.path_in_schema in wanted and column.total_uncompressed_size > MAX_FIELD * (
                    group.num_rows + 9
                ):
                    cause = f"past the limit of {MAX_FIELD:,} bytes in a field"
                    raise InputError(f"{origin}, column {column.path_in_schema}: {cause}")
        # As a dictionary, text that repeats is measured before it is expanded.
        repeating = [title for name, title in headers.items() if name not in ("user_id", "name", "phone")]
        file = pyarrow.parquet.ParquetFile(stream, metadata=metadata, read_dictionary=repeating, pre_buffer=False)
        for batch in file.iter_batches(1 << 19, columns=wanted, use_threads=False):
            rows = np.arange(done + 1, done + len(batch) + 1)
            done += len(batch)
            tally.rows += len(batch)
            for title in wanted:
                layout.check_lengths(origin, rows, title, batch[title])
            yield Chunk(origin, rows, {name: batch[title] for name, title in headers.items()}, headers, tally)


_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), delimited.read),
    **dict.fromkeys((".xlsx", ".xlsm"), workbook.read),
    ".parquet": _parquet,
}


def _format(path: str) -> str:
    return PurePosixPath(path.lower().removesuffix(".gz")).suffix


def locate(folder: Folder, settings: Settings, tally: Tally) -> list[str]:
    """The file with the table's name, and the files in the folder with that name."""
    name = settings.tables.get(tally.table, tally.table)
    if not name and tally.table == "interventions":
        return []
    if not (entries := folder.list()):
        # What is neither a folder nor a URL may be a login, typed in some form that Faircall does not take.
        risky = "://" not in settings.data and re.search("[@=:;]", settings.data)
        shown = "the value is not shown, in case it holds a password" if risky else folder
        raise InputError(f"setting data: no such folder, or nothing is in it ({shown})")
    named = [e for e in entries if name.casefold() in (e.casefold(), e.split(".")[0].strip().casefold())]
    single = [entry for entry in named if _format(entry) in _READERS and not folder.is_folder(entry)]
    if len(single) > 1:
        raise InputError(f"{folder}: both {single[0]} and {single[1]} could be {tally.table}; keep one")
    found = list(single)
    for path in (path for entry in named if folder.is_folder(entry) for path in folder.walk(entry)):
        parts = path.split("/")
        if any(part.startswith((".", "_", "~$")) for part in parts[1:]) or parts[-1].lower().startswith("readme"):
            continue
        if _format(path) in _READERS:
            found.append(path)
        elif parts[-1].lower() not in ("thumbs.db", "desktop.ini"):
            tally.refuse(f"{path}: not .csv, .parquet or .xlsx; convert it or move it out of the folder")
    if not found and (unread := [entry for entry in named if not folder.is_folder(entry)]):
        raise InputError(f"{unread[0]}: not .csv, .parquet or .xlsx; save it as one of those")
    if not found and (tally.table != "interventions" or "interventions" in settings.tables):
        raise InputError(f"{folder}: no {name}.csv, {name}.parquet, {name}.xlsx or folder {name} with such files")
    stem = name.casefold().rstrip("s")
    if not found and (near := [entry for entry in entries if stem in entry.casefold() and entry not in named]):
        raise InputError(f"{near[0]}: is this {tally.table}? Rename it, or name it in tables.{tally.table}")
    tally.origin = ", ".join(named) if found else ""
    return found


def read(folder: Folder, paths: list[str], settings: Settings, tally: Tally) -> Iterator[Chunk]:
    for path in paths:
        try:
            if folder.size(path) > MAX_FILE_BYTES:
                raise InputError(f"{path}: past the limit of {MAX_FILE_BYTES >> 30} GB in one file")
            with folder.reaching():
                try:
                    for chunk in _READERS[_format(path)](path, partial(folder.open, path), settings, tally):
                        if tally.abandoned:
                            return
                        tally.check_size(path, 0)
                        yield chunk
                except (
                    *(pa.ArrowException, CalamineError, zipfile.BadZipFile, ParseError, KeyError),
                    *(BadGzipFile, EOFError, zlib.error, OSError),
                ) as error:
                    if getattr(error, "errno", None):  # the storage failed, not the file
                        raise
                    raise InputError(f"{path}: damaged, cut short, or not the format that its name says") from None
        except InputError as error:
            tally.refuse(str(error))
