"""Keeps a run's records between stages that run in different processes. Arrays and JSON only, never pickle."""

import io
import json
import zipfile
from dataclasses import fields, is_dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from scheduler.errors import InputError
from scheduler.records import tables, week
from scheduler.records.findings import ModelFindings
from scheduler.store.folder import Folder
from scheduler.store.history import to_parquet
from scheduler.store.versions import pack, to_json

_RECORDS = {name: kind for name, kind in (vars(tables) | vars(week)).items() if is_dataclass(kind)}


def save(folder: Folder, name: str, record: Any) -> None:
    files: dict[str, bytes] = {}

    def blob(kind: str, data: bytes) -> dict[str, str]:
        files[str(len(files))] = data
        return {kind: str(len(files) - 1)}

    def encode(value: Any) -> dict[str, Any]:
        match value:
            case np.ndarray():
                np.save(buffer := io.BytesIO(), value, allow_pickle=False)
                return blob("array", buffer.getvalue())
            case pd.Series():
                return blob("series", to_parquet(value.to_frame("values")))
            case pd.DataFrame():
                return {"withheld": None}  # names and phone numbers are read again at publishing
            case bytes():
                return blob("bytes", value)
            case date():
                return {"date": str(value)}
            case ModelFindings():
                return {"findings": value.model_dump()}
            case dict():
                return {"dict": {key: encode(item) for key, item in value.items()}}
            case _ if is_dataclass(value):
                return {type(value).__name__: {f.name: encode(getattr(value, f.name)) for f in fields(value)}}
        return {"json": value}

    tree = to_json(encode(record))
    folder.write(f"{name}.zip", pack(files | {"tree": tree}))


def load(folder: Folder, name: str) -> Any:
    def decode(node: dict[str, Any]) -> Any:
        ((kind, value),) = node.items()
        match kind:
            case "array":
                return np.load(io.BytesIO(archive.read(value)), allow_pickle=False)
            case "series":
                return pd.read_parquet(io.BytesIO(archive.read(value)))["values"]
            case "withheld":
                return pd.DataFrame()
            case "bytes":
                return archive.read(value)
            case "date":
                return date.fromisoformat(value)
            case "findings":
                return ModelFindings.model_validate(value)
            case "json":
                return value
        items = {key: decode(item) for key, item in value.items()}
        return items if kind == "dict" else _RECORDS[kind](**items)  # type: ignore[operator]

    try:
        archive = zipfile.ZipFile(io.BytesIO(folder.read(f"{name}.zip") or b""))
        return decode(json.loads(archive.read("tree")))
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise InputError(f"{folder}/{name}.zip is missing or damaged; run the week again from extract") from None
