"""Reads a file with one JSON object a line. Numbers keep their spelling, so no id is rounded."""

import json
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import MAX_COLUMNS, OTHER, Chunk, Tally
from scheduler.sources.formats import columns, layout
from scheduler.sources.formats.stored import Stored

_BATCH_ROWS = 1 << 16
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def _records(file: Stored) -> Iterator[tuple[int, dict[str, object]]]:
    with file.open() as stream:
        for number, line in enumerate(stream, start=1):
            if not line.strip():
                continue
            try:
                record = _DECODER.decode(line.decode().removeprefix(layout.BYTE_ORDER_MARK))
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(f"{file.path}, row {number}: not one JSON object in UTF-8; is the file cut short?")
            yield number, record


def _keys(file: Stored) -> list[str]:
    """Of every line: writers leave out blanks, so an opt-out may first appear on the last."""
    keys: dict[str, object] = {}
    for _, record in _records(file):
        keys |= record
        if len(keys) > MAX_COLUMNS:
            break
    if not keys:
        raise InputError(f"{file.path}: the file is empty")
    return list(keys)


def _text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def read(file: Stored, settings: Settings, tally: Tally) -> Iterator[Chunk]:
    keys = _keys(file)
    added = file.added_to(keys)
    header = [*keys, *added]
    headers = {name: header[k] for name, k in columns.match(file.path, header, settings, tally).items()}
    records = _records(file)
    while batch := list(islice(records, _BATCH_ROWS)):
        rows = np.array([number for number, _ in batch])
        cells = {}
        for name, title in headers.items():
            values = [record.get(title, added.get(title)) for _, record in batch]
            if not name.startswith(OTHER) and any(isinstance(value, list | dict) for value in values):
                raise InputError(f"{file.path}, column {title}: holds lists or records, not single values")
            cells[name] = pa.array(map(_text, values), pa.string())
            layout.check_lengths(file.path, rows, title, cells[name])
        tally.rows += len(batch)
        yield Chunk(origin=file.path, rows=rows, columns=cells, headers=headers, tally=tally)
