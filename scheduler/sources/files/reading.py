"""Reads a table's files, each by its format, and turns their rows into chunks."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO, cast
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from scheduler import progress
from scheduler.errors import InputError
from scheduler.records.arrow import as_flags
from scheduler.sources import undeclared
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.files import delimited, finding, layout, typed, workbook
from scheduler.sources.files.block import Block, File
from scheduler.sources.report import MAX_FIELD, PastLimit
from scheduler.sources.roles import HeaderFault, Roles, titles
from scheduler.store.folder import Folder

MAX_FILE_BYTES = 200 << 30
_MAX_JOINED_ROWS = 1 << 17
_ENCRYPTED = 1  # a bit in a zip member's flags
_PERIOD = re.compile(r"(?i)(year|month|week|day)=\d+|.*=\d{4}-\d\d(-\d\d)?")  # a call log's partition by date
_READERS = {".parquet": typed.read_parquet}
_READERS |= dict.fromkeys(finding.TEXT, delimited.read)
_READERS |= dict.fromkeys(finding.WORKBOOKS, workbook.read)
_READERS |= dict.fromkeys(finding.JSON_LINES, typed.read_json_lines)
# The errors that the libraries raise for a damaged file, or for a file in another format.
_DAMAGED_FILE_ERRORS = (
    pa.ArrowException,
    CalamineError,
    zipfile.BadZipFile,
    ParseError,
    zlib.error,
    KeyError,
    EOFError,
    OSError,
)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    stream = archive.open(member)
    return cast(IO[bytes], gzip.open(stream)) if member.filename.lower().endswith(".gz") else stream


def _read_file(file: File, size: int, roles: Roles) -> Iterator[Block]:
    """Yield the blocks of a file, or of each file in an archive."""
    if size > MAX_FILE_BYTES:
        raise PastLimit(f"{file.path}: past the limit of {MAX_FILE_BYTES >> 30} GB in one file")
    if finding.format_of(file.path) in _READERS:
        yield from _READERS[finding.format_of(file.path)](file, roles)
        return
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        members = [
            member for member in archive.infolist() if not (member.is_dir() or finding.is_system_file(member.filename))
        ]
        if not members:
            raise InputError(f"{file.path}: the archive is empty")
        for member in sorted(members, key=lambda member: member.filename):
            path = f"{file.path}/{member.filename}"
            if finding.is_ignored(path, roles.settings):
                continue
            if member.flag_bits & _ENCRYPTED:
                raise InputError(f"{path}: has a password; unzip it first")
            if finding.format_of(path) not in _READERS:
                raise InputError(f"{path}: not a table that can be read; convert it, or name it in ignore_files")
            yield from _read_file(File(path, partial(_open_member, archive, member)), member.file_size, roles)


def _read_files(folder: Folder, paths: list[str], roles: Roles) -> Iterator[tuple[float, Block]]:
    """Yield each block with the share of the files read so far. A fault in one file does not stop the next file."""
    report = roles.report
    streams: list[IO[bytes]] = []

    def open_file(path: str) -> IO[bytes]:
        stream = folder.open(path)
        # The stream under any gzip, whose position is in stored bytes.
        streams[:] = [getattr(stream, "fileobj", stream)]
        return stream

    for number, path in enumerate(paths):
        with report.collecting_faults(), folder.reaching():
            size = folder.size(path)
            try:
                for block in _read_file(File(path, partial(open_file, path)), size, roles):
                    report.check_size(path, len(block.rows))
                    report.rows += len(block.rows)
                    within = 1 if streams[0].closed else streams[0].tell() / max(1, size)
                    yield (number + within) / len(paths), replace(block, path=path)
            except HeaderFault as fault:
                for line in map(str, fault.lines):
                    report.refuse(f"{path}: {line}", "header", line)
            except (*_DAMAGED_FILE_ERRORS, NotImplementedError) as error:
                if getattr(error, "errno", None):  # the storage failed, not the file
                    raise
                cause = "damaged, cut short, or not the format that its name says; save it as CSV"
                raise InputError(f"{path}: {cause}") from None


def _in_groups(blocks: Iterable[Block], max_rows: int) -> Iterator[list[Block]]:
    """Group small blocks of one layout, so that the work done once a chunk is not done for each of many files."""
    group: list[Block] = []
    rows = 0
    group_layout = None
    for block in blocks:
        block_layout = block.whole_header, [cells.type for cells in block.cells], block.header_row, block.decimal_point
        if group and (block_layout != group_layout or rows + len(block.rows) >= max_rows):
            yield group
            group, rows = [], 0
        group.append(block)
        rows += len(block.rows)
        group_layout = block_layout
    if group:
        yield group


def check_lengths(chunk: Chunk) -> None:
    """Raise PastLimit if any text in the chunk is longer than MAX_FIELD bytes."""
    for name, cells in chunk.columns.items():
        is_encoded = pa.types.is_dictionary(cells.type)
        texts = cells.dictionary if is_encoded else cells
        if texts.type in (pa.string(), pa.large_string(), pa.binary()):
            long = pc.greater(pc.binary_length(texts), MAX_FIELD)
            if pc.any(long).as_py() and (rows := as_flags(long.take(cells.indices) if is_encoded else long)).any():
                place = f"{chunk.origins[chunk.files[rows.argmax()]]}, row {chunk.rows[rows.argmax()]}"
                raise PastLimit(
                    f"{place}, column {chunk.headers[name]}: past the limit of {MAX_FIELD:,} bytes in a field"
                )


def _make_chunk(blocks: list[Block], roles: Roles) -> Chunk:
    """Join blocks of one layout into a chunk, give its columns their roles, and drop the rows that are not data."""
    first = blocks[0]
    positions = first.positions or roles.assign(first.whole_header)
    files = np.repeat(np.arange(len(blocks), dtype=np.int32), [len(block.rows) for block in blocks])
    cells = [
        pa.concat_arrays(parts) if parts[1:] else parts[0] for parts in zip(*(b.cells for b in blocks), strict=True)
    ]
    folders = [pa.array([block.partition[title] for block in blocks]).take(files) for title in first.partition]
    names = titles(first.whole_header)
    if roles.table == "calls":
        periods = {title for title, value in first.partition.items() if _PERIOD.fullmatch(f"{title}={value}")}
        positions = {n: k for n, k in positions.items() if not (n.startswith(Role.UNDECLARED) and names[k] in periods)}
    columns = {name: [*cells, *folders][position] for name, position in positions.items()}
    if first.header_row is not None:
        try:
            columns = {name: column.cast(pa.string()) for name, column in columns.items()}
        except pa.ArrowInvalid:
            raise InputError(f"{first.origin}: not all of it is in one encoding; save it as CSV UTF-8") from None
    chunk = Chunk(
        origins=tuple(block.origin for block in blocks),
        files=files,
        rows=np.concatenate([block.rows for block in blocks]),
        columns=columns,
        headers={name: names[position] for name, position in positions.items()},
        report=roles.report,
        decimal_point=first.decimal_point,
        path=first.path,
    )
    check_lengths(chunk)
    if first.header_row is None:
        return chunk
    is_data = np.ones(len(files), bool)
    for kind, rows in layout.non_data_rows(cells, names, chunk.rows - first.header_row, positions, roles).items():
        roles.report.skipped[kind] += len(rows)
        is_data[rows] = False
    return chunk.keep(is_data)


def read(folder: Folder, paths: list[str], roles: Roles) -> Iterator[Chunk]:
    """Yield the data rows of these files in chunks. Faults are recorded in `roles.report`, and are not raised."""
    blocks = progress.with_progress(_read_files(folder, paths, roles), f"Reading {roles.table}")
    for group in _in_groups(blocks, _MAX_JOINED_ROWS if roles.table == "calls" else 0):
        with roles.report.collecting_faults():
            chunk = _make_chunk(group, roles)
            undeclared.record_columns(chunk)
            yield chunk
