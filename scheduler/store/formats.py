"""Every file that Faircall stores and reads back: its name, its fields, and how it becomes bytes.

What an older format lacks has a default, here or in records/. The records that are kept for good are described in
holds/ledger.py and erasure/record.py.
"""

import hashlib
import io
import json
import math
from dataclasses import dataclass, field
from datetime import date
from typing import Generic, Protocol, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from pydantic import BaseModel, Field, JsonValue

from scheduler.config.tables import FROM_THE_LOG
from scheduler.errors import InputError
from scheduler.records.channel import Channel
from scheduler.records.days import NEVER
from scheduler.records.findings import Audit, Finding, TrialFindings
from scheduler.records.summary import Summary
from scheduler.store import sheet

FORMAT = 3

Files = dict[str, bytes]
Content = TypeVar("Content")
Model = TypeVar("Model", bound=BaseModel)


class Provenance(Finding, frozen=True):
    """How a week's list was made. A recheck does not change it."""

    week: date
    backfill: bool
    settings: dict[str, JsonValue]  # without secrets
    inputs: dict[str, str]  # fingerprints
    learner: str


class Manifest(Provenance, frozen=True):
    """manifest.json: how a version was made, and the hash of each of its files."""

    format_version: int
    product_version: str
    version: int
    files: dict[str, str]  # the SHA-256 of each
    sheets: dict[str, str] = Field(default_factory=dict)  # the same for the callers' sheets, by `sheet_key`
    made_by: str | None = None  # the name of the run, if its stages ran in separate processes
    list_id: str | None = None  # tells two versions with one number apart, as a restored backup can give

    def hash_of(self, name: str) -> str | None:
        """Return a file's SHA-256, or None if the version has no such file."""
        return self.files.get(name) or self.sheets.get(sheet_key(name))


def sheet_key(name: str) -> str:
    """Return the key of a caller's sheet in a manifest. It is a hash, because the file's name has the caller's name."""
    return sha256(name.encode())[:16]


class StoredFile(Protocol[Content]):
    """A kind of stored file: its name, and how its content becomes bytes and back."""

    @property
    def name(self) -> str:
        """The file's name in its folder."""

    def encode(self, content: Content) -> bytes:
        """Return the file's bytes."""

    def decode(self, data: bytes) -> Content:
        """Return the content that `encode` stored."""


def _json_bytes(content: object) -> bytes:
    return json.dumps(content, indent=1, ensure_ascii=False).encode() + b"\n"


def with_hashes(manifest: bytes, hashes: dict[str, str]) -> bytes:
    """Return the manifest with these files' hashes replaced. Its other fields stay as they were written."""
    content = json.loads(manifest)
    for name, new in hashes.items():
        if name in content["files"]:
            content["files"][name] = new
        else:
            content["sheets"][sheet_key(name)] = new
    return _json_bytes(content)


def parquet_bytes(table: pa.Table) -> bytes:
    """Return a table as a Parquet file, without pandas' metadata."""
    categories = [column.name for column in table.schema if pa.types.is_dictionary(column.type)]
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(table.replace_schema_metadata(), buffer, use_dictionary=categories)
    return buffer.getvalue()


@dataclass(frozen=True)
class JsonFile(Generic[Model]):
    """A StoredFile that holds one pydantic record as JSON."""

    name: str
    model: type[Model]

    def encode(self, content: Model) -> bytes:
        """Return the record as indented JSON."""
        return _json_bytes(content.model_dump(mode="json"))

    def decode(self, data: bytes) -> Model:
        """Return the record in a file. Raise ValidationError if the file is damaged."""
        return self.model.model_validate_json(data)


@dataclass(frozen=True)
class ParquetFile:
    """A StoredFile that holds a table. `defaults` fills the columns that older formats lack."""

    name: str
    columns: dict[str, pa.DataType]
    defaults: dict[str, float | str] = field(default_factory=dict)

    def encode(self, content: pd.DataFrame) -> bytes:
        """Return the table as a Parquet file with exactly these columns."""
        return parquet_bytes(pa.Table.from_pandas(content, pa.schema(self.columns), preserve_index=False))

    def empty(self) -> pd.DataFrame:
        """Return a table with these columns and no rows."""
        return pa.schema(self.columns).empty_table().to_pandas()

    def decode(self, data: bytes, columns: list[str] | None = None) -> pd.DataFrame:
        """Return the table in a file, with all its columns or only those named."""
        frame = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read(columns).to_pandas()
        lacking = [name for name in self.defaults if name not in frame and name in (columns or self.columns)]
        return frame.assign(**{name: self.defaults[name] for name in lacking})


@dataclass(frozen=True)
class CsvFile:
    """A StoredFile that people open in a spreadsheet. Every column except `rank` is text."""

    name: str
    columns: tuple[str, ...]  # its first columns; it may have more

    def encode(self, content: pd.DataFrame) -> bytes:
        """Return the table as a CSV file in which no cell can run as a formula."""
        if tuple(content.columns[: len(self.columns)]) != self.columns:
            raise TypeError(f"{self.name} must start with the columns {self.columns}")
        return sheet.to_csv(content)

    def empty(self) -> pd.DataFrame:
        """Return a table with the first columns and no rows."""
        return self.decode(",".join(self.columns).encode())

    def decode(self, data: bytes) -> pd.DataFrame:
        """Return the table in a file that `encode` wrote."""
        return sheet.from_csv(data)


_TEXT = pa.large_string()
_LABEL = pa.dictionary(pa.int32(), _TEXT)

MANIFEST = JsonFile("manifest.json", Manifest)
SUMMARY = JsonFile("summary.json", Summary)
AUDIT = JsonFile("audit.json", Audit)
CALL_LIST = CsvFile("call_list.csv", ("rank", "user_id"))  # then her caller and her contacts
WITHDRAWN = CsvFile("withdrawn.csv", ("rank", "user_id", "reason"))
FOLLOW_UP = CsvFile("follow_up.csv", ("user_id", "reason"))
WORKBOOK = "call_list.xlsx"
DATED_WORKBOOK = "call_list-{}.xlsx"  # the same with its week, to hand out where there is no team
REVIEW = "review.xlsx"
SHEETS = "sheets"  # a folder, with a workbook for each caller
SHEETS_PAGE = "sheets.html"  # with a link to each
REPORT = "report.html"
MODEL = "model.safetensors"

# One row an enrolled mother. docs/outputs.md explains the columns.
SCORES = ParquetFile(
    "scores.parquet",
    {
        "user_id": _TEXT,
        "eligible": pa.bool_(),
        "state": pa.int8(),
        "p_engage_no_call": pa.float64(),
        "p_engage_call": pa.float64(),
        "index": pa.float64(),
        "probability": pa.float64(),
        "selected": pa.bool_(),
        "drawn": pa.bool_(),
        "rank": pa.int32(),
        "reason": pa.dictionary(pa.int8(), _TEXT),
        "must_call": pa.bool_(),
        "dialled": pa.bool_(),
        "income": _LABEL,
        "habit": pa.float32(),
        "call_back": pa.bool_(),
    }
    | dict.fromkeys(FROM_THE_LOG, _LABEL),
    defaults={
        "must_call": False,
        "dialled": False,
        "income": "",
        "habit": math.nan,
        "call_back": False,
        **dict.fromkeys(FROM_THE_LOG, ""),
    },
)
# Everyone on any version of the list, and a weighted sample of the others.
DRAW = ParquetFile(
    "draw.parquet",
    {
        "user_id": _TEXT,
        "listed": pa.bool_(),
        "chance": pa.float64(),
        "mass": pa.float64(),  # the mothers that the row stands for; 0 if she was listed without this draw
        "registered": pa.int32(),  # a day number, by which the programme is recognised
        "income": _LABEL,  # her label, if she is listed
    },
    defaults={"registered": NEVER, "income": ""},
)
# A file of OUT/calls/. In format 2 each version had one, with only the first two columns.
CALLED = ParquetFile(
    "called.parquet",
    {
        "user_id": _TEXT,
        "week": pa.date32(),
        "on_sheet": pa.bool_(),  # of that week
        "source": _LABEL,  # the file that told of the call
        "caller": _LABEL,
        "weekday": pa.int8(),  # 0 for Monday
        "number": pa.int8(),  # of the attempt, on its row
        "outcome": _LABEL,
        "is_visit": pa.bool_(),
    },
    defaults={
        "is_visit": False,
        "on_sheet": False,
        "source": "",
        "caller": "",
        "weekday": 0,
        "number": 1,
        "outcome": "",
    },
)
OUTCOMES_EXPORT = CsvFile("outcomes.csv", ("user_id", "date", "kind", "outcome"))  # in OUT/exports/

TRIAL = JsonFile("trial.json", TrialFindings)
FOR_STAFF = CsvFile("for_staff.csv", ("user_id",))
# Everyone who has entered the trial. trial/effect.py explains the columns.
ENTRANTS = ParquetFile(
    "trial.parquet",
    {
        "user_id": _TEXT,
        "held_out": pa.bool_(),
        "household": _TEXT,
        "income": _TEXT,
        "expected": pa.float64(),
        "habit": pa.float64(),
        "weeks": pa.int64(),
        "calls": pa.int64(),
        "engaged": pa.int64(),
    },
)


VISIT = "visit_"  # starts the name of each file that belongs to the list of visits


def name_for(name: str, channel: Channel) -> str:
    """Return the name that one of a list's files has in the week's folder."""
    return name if channel is Channel.CALL or name.startswith(VISIT) else VISIT + name.removeprefix("call_")


def encoded(file: StoredFile[Content], content: Content) -> Files:
    """Return one file's name and bytes, as a dictionary that can be merged with others."""
    return {file.name: file.encode(content)}


def sha256(data: bytes) -> str:
    """Return the SHA-256 hash of the data, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


class _Stamp(BaseModel):
    format_version: int


def refuse_newer_format(data: bytes, place: object) -> None:
    """Raise InputError if a newer release wrote this JSON file. `place` names its folder in the message.

    Call this before reading the rest of the file, since that release may have changed any other field.
    """
    stored = _Stamp.model_validate_json(data).format_version
    if stored > FORMAT:
        raise InputError(f"{place}: stored in format {stored}, by a newer Faircall; upgrade this one")
