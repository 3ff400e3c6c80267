"""Finds each table's files in the data folder, and the data files that no table reads."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import get_args

from scheduler.config import MAY_BE_ABSENT, Settings, Table
from scheduler.errors import InputError
from scheduler.remedies import RUN_SETUP
from scheduler.sources.report import ReadReport
from scheduler.store.folder import Folder

TEXT = (".csv", ".tsv", ".txt")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
READABLE = (*TEXT, *WORKBOOKS, *JSON_LINES, ".parquet", ".zip")
_OTHER_DATA = (".json", ".xml", ".xlsb", ".numbers", ".dat", ".dta", ".sav", ".avro", ".orc", ".feather", ".7z", ".rar")
_CONVERT = "not .csv, .parquet, .xlsx, .xls, .ods, .jsonl or .zip; save it as one of those, or name it in ignore_files"
_SYSTEM_FILES = (".*", "~$*", "readme*", "thumbs.db", "desktop.ini", "icon\r", "*.tmp", "*zone.identifier")
_has_system_name = re.compile(
    "|".join(re.escape(name).replace(r"\*", ".*") for name in _SYSTEM_FILES), re.I | re.S
).fullmatch
_CACHED_PATHS = 1 << 16  # a command looks several times at each of thousands of sheets
# Returned sheets that were put beside the tables, and not in the folder `interventions`.
_STRAY_SHEETS = ("call_list*.xlsx", "visit_list*.xlsx", "review*.xlsx")
_UNREAD_SHEETS = (
    'The folder interventions is not read, since tables.interventions is "". '
    "If it holds returned sheets, remove that setting, or their losses and opt-outs will be missed."
)


@lru_cache(maxsize=_CACHED_PATHS)
def format_of(path: str) -> str:
    """Return the file's extension in lower case, such as `.csv`, ignoring a final `.gz`."""
    return posixpath.splitext(path.lower().removesuffix(".gz"))[1]


@lru_cache(maxsize=_CACHED_PATHS)
def is_system_file(path: str) -> bool:
    """Return whether this is a hidden, temporary or readme file, and not data. Spark's own names begin with `_`."""
    *folders, name = path.split("/")
    in_hidden_folder = any(folder.startswith((".", "_")) and "=" not in folder for folder in folders)
    return (
        in_hidden_folder or bool(_has_system_name(name)) or (name.startswith("_") and format_of(name) not in READABLE)
    )


def is_wildcard(name: str) -> bool:
    """Return whether a name is a pattern with `*` or `?`."""
    return "*" in name or "?" in name


@lru_cache(maxsize=_CACHED_PATHS)
def _matches_name(path: str, name: str) -> bool:
    """Return whether the name or wildcard stands for this file, or for a folder that it is in."""
    top = "/".join(path.casefold().split("/")[: name.count("/") + 1])
    if is_wildcard(name):
        return fnmatchcase(top, name.casefold())
    return name.casefold() in (top, top.partition(".")[0].strip())


def file_and_tab(table: Table, settings: Settings) -> tuple[str, str]:
    """Return the name that the settings give to a table's files, and the tab's name.

    The tab's name is empty unless the setting has the form `file.xlsx/tab`.
    """
    name = settings.tables.get(table, table)
    file, _, tab = name.rpartition("/")
    return (file, tab) if format_of(file) in WORKBOOKS else (name, "")


def is_ignored(path: str, settings: Settings) -> bool:
    """Return whether ignore_files names this file or tab, or a folder that it is in.

    An entry must match a whole name, so that it hides nothing else by accident.
    """
    parts = path.casefold().split("/")
    starts = ["/".join(parts[:count]) for count in range(1, len(parts) + 1)] if settings.ignore_files else []
    names = [name.casefold().rstrip("/") for name in settings.ignore_files]
    return any(start == name or fnmatchcase(start, name) for start in starts for name in names)


class DataFolder:
    """The folder that the setting `data` names. Its contents are listed once, and then remembered."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = Folder.at(settings.data, settings)
        self._walked: dict[str, list[str]] = {}

    @cached_property
    def _entries(self) -> list[str]:
        if entries := self.folder.list():
            return entries
        # A value that is neither a folder nor a URL may be a database login, in a form that Faircall does not accept.
        risky = "://" not in self.settings.data and re.search("[@=:;]", self.settings.data)
        shown = "the value is not shown, in case it holds a password" if risky else self.folder
        raise InputError(f"setting data: no such folder, or nothing is in it ({shown})")

    def _files_of(self, entry: str) -> list[str]:
        """Return the files at or under a top-level entry, except system files and ignored files."""
        if entry not in self._walked:
            is_skipped = _has_system_name(entry) or is_ignored(entry, self.settings)
            paths = [] if is_skipped else self.folder.walk(entry) if self.folder.is_folder(entry) else [entry]
            self._walked[entry] = [
                path for path in paths if not (is_system_file(path) or is_ignored(path, self.settings))
            ]
        return self._walked[entry]

    def _files_named(self, name: str) -> list[str]:
        entries = [entry for entry in self._entries if _matches_name(entry, name.partition("/")[0])]
        return [path for entry in entries for path in self._files_of(entry) if _matches_name(path, name)]

    def claimed_by(self, table: Table) -> list[str]:
        """Return the files that have the table's name, whether or not they can be read."""
        name, _ = file_and_tab(table, self.settings)
        paths = self._files_named(name) if name else []
        if name and table == "interventions":  # returned sheets are read whatever the programme calls its own log
            paths += [path for path in self._files_named(table) if "/" in path]
            paths += [path for pattern in _STRAY_SHEETS for path in self._files_named(pattern)]
        # A document beside a table, such as calls.pdf, is no part of it.
        is_data = (*READABLE, *_OTHER_DATA)
        return [path for path in dict.fromkeys(paths) if "/" in path or format_of(path) in is_data]

    def paths(self, report: ReadReport) -> list[str]:
        """Return the readable files of the report's table, and set the report's origin.

        Raise InputError if a required table has no file, or if two files could each be the table.
        """
        table = report.table
        name, _ = file_and_tab(table, self.settings)
        if not name and table == "interventions" and self._files_named(table):
            report.warnings.append(_UNREAD_SHEETS)
        paths = self.claimed_by(table)
        for path in paths:
            if format_of(path) not in READABLE:
                report.questions.append(f"{path}: {_CONVERT}")
        paths = [path for path in paths if format_of(path) in READABLE]
        named = [path for path in paths if _matches_name(path, name)]
        top_level = [path for path in named if "/" not in path]
        if len(top_level) > 1 and not is_wildcard(name):
            raise InputError(f"{self.folder}: both {top_level[0]} and {top_level[1]} could be {table}; keep one")
        if not named and (table not in MAY_BE_ABSENT or (name and table in self.settings.tables)):
            raise InputError(
                f"{self.folder}: no {name}.csv, {name}.parquet, {name}.xlsx or folder {name} with such files; "
                f"if it has another name, set tables.{table}. {RUN_SETUP}."
            )
        places = [name] if is_wildcard(name) else sorted({path.partition("/")[0] for path in named})
        report.origin = " and ".join(places + ["returned sheets"] * (len(named) < len(paths)))
        return paths

    def unread(self) -> list[str]:
        """Return the data files that no table reads. `out` may lie within the data folder."""
        tables: tuple[Table, ...] = get_args(Table)
        claimed = {path for table in tables for path in self.claimed_by(table)}
        claimed |= {
            path for table in tables if self.settings.tables.get(table) == "" for path in self._files_named(table)
        }
        out = Folder.at(self.settings.out, self.settings).path + "/"
        entries = [entry for entry in self._entries if f"{self.folder.path}/{entry}/" != out]
        return [
            path
            for entry in entries
            for path in self._files_of(entry)
            if path not in claimed and format_of(path) in (*READABLE, *_OTHER_DATA)
            if not f"{self.folder.path}/{path}".startswith(out) or out == f"{self.folder.path}/"
        ]
