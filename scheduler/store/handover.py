"""Keeps a run's records between stages that run in different processes. Arrays and JSON only, never pickle."""

import io
import json
import zipfile
from dataclasses import fields, is_dataclass
from datetime import date
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
from pydantic import BaseModel

from scheduler.errors import InputError
from scheduler.records.arrays import Array
from scheduler.remedies import Advice, StartAgain
from scheduler.store import archive
from scheduler.store.folder import Folder

Record = TypeVar("Record")
_TREE = "tree"  # the archive's JSON file, whose leaves name its other files
_PLAIN = (str, int, float, bool, type(None))


def _encode(value: object, files: dict[str, bytes]) -> object:
    def stored(data: bytes) -> str:
        name = str(len(files))
        files[name] = data
        return name

    match value:
        case np.ndarray():
            buffer = io.BytesIO()
            np.save(buffer, value, allow_pickle=False)
            return stored(buffer.getvalue())
        case pd.Series():
            return stored(value.to_frame("values").to_parquet(index=False, use_dictionary=False))
        case bytes():
            return stored(value)
        case date():
            return str(value)
        case BaseModel():
            return value.model_dump(mode="json")
        case dict():
            return {key: _encode(item, files) for key, item in value.items()}
        case list() if all(isinstance(item, _PLAIN) for item in value):
            return value
        case _ if is_dataclass(value):
            return {field.name: _encode(getattr(value, field.name), files) for field in fields(value)}
        case _ if isinstance(value, _PLAIN):
            return value
    raise TypeError(f"a {type(value).__name__} cannot be handed from one stage to the next")


def _decode(kind: Any, node: Any, files: zipfile.ZipFile) -> Any:
    """Rebuild a value of the type `kind` from its JSON node and the archive's files."""
    if node is None:
        return None
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    base = get_origin(kind) or kind
    if base is get_origin(Array):
        return np.load(io.BytesIO(files.read(node)), allow_pickle=False)
    if base is pd.Series:
        return pd.read_parquet(io.BytesIO(files.read(node)))["values"]
    if base is bytes:
        return files.read(node)
    if base is date:
        return date.fromisoformat(node)
    if base is dict:
        _, item_kind = get_args(kind)
        return {key: _decode(item_kind, item, files) for key, item in node.items()}
    if issubclass(base, BaseModel):
        return base.model_validate(node)
    if is_dataclass(base):
        return kind(**{name: _decode(hint, node[name], files) for name, hint in get_type_hints(kind).items()})
    return node


def save(folder: Folder, name: str, record: object) -> None:
    """Store a record under this name. Raise TypeError if it holds a value that cannot be loaded again."""
    files: dict[str, bytes] = {}
    tree = json.dumps(_encode(record, files), allow_nan=False).encode()
    folder.write(f"{name}.zip", archive.pack(files | {_TREE: tree}))


def has(folder: Folder, name: str) -> bool:
    """Return whether a record with this name is stored in the folder."""
    return f"{name}.zip" in folder.list()


def load(folder: Folder, name: str, kind: type[Record]) -> Record:
    """Return the stored record with this name. Raise InputError if it is missing or damaged."""
    try:
        files = zipfile.ZipFile(io.BytesIO(folder.read(f"{name}.zip") or b""))
        return _decode(kind, json.loads(files.read(_TREE)), files)
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise InputError(Advice(f"{folder}/{name}.zip is missing or damaged;", StartAgain())) from None
