"""Finds a table's files in the data folder, local or remote."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import get_args

from scheduler.config import MAY_BE_ABSENT, Settings, Table
from scheduler.errors import InputError
from scheduler.sources.chunk import Tally
from scheduler.sources.formats.files import FORMATS, is_readable
from scheduler.sources.formats.stored import is_clutter
from scheduler.store.folder import Folder

_COPY_PREFIX = r"(copy( \(\d+\))? of|new|old|latest|updated|final|[\d\W_]*\d)[\W_]*"
_COPY_SUFFIX = r"([\W\d_].*|new|old|copy|final|latest|updated|v\d+)"
_MEANT_FOR = {
    "interventions": r"intervention|(service|counsel+[a-z]*|follow[\W_]?up|staff)[\W_]?call",
    "callers": rf"^({_COPY_PREFIX})?caller(s{_COPY_SUFFIX}?)?\.(csv|xls|ods|parquet)",
    "must_call": r"^[^~.]*must[\W_]?call.*\.(csv|xls|ods|parquet)",
}
_STRAY_SHEETS = "call_list*.xlsx"  # handed in beside the tables, and not in their folder
_ABOUT_A_TABLE = re.compile(r"summary|dictionary|codebook|schema|readme|template|report")
_UNREAD_SHEETS = (
    'The folder interventions is not read, since tables.interventions is "". '
    "If it holds returned sheets, remove that setting, or their losses and opt-outs will be missed."
)
_UNREAD_FILES = (
    "No service calls were found, and data has files that are not read. "
    "If one holds past service calls, name it in tables.interventions, or those mothers will not rest."
)


def _entries(folder: Folder, settings: Settings) -> list[str]:
    if entries := folder.list():
        return entries
    # What is neither a folder nor a URL may be a login, typed in some form that Faircall does not take.
    risky = "://" not in settings.data and re.search("[@=:;]", settings.data)
    shown = "the value is not shown, in case it holds a password" if risky else folder
    raise InputError(f"setting data: no such folder, or nothing is in it ({shown})")


def _is_called(entry: str, name: str) -> bool:
    stem, _, _ = entry.partition(".")
    return name.casefold() in (entry.casefold(), stem.strip().casefold())


def is_wildcard(name: str) -> bool:
    return "*" in name or "?" in name


def _is_named(entry: str, name: str) -> bool:
    if not is_wildcard(name):
        return _is_called(entry, name)
    return fnmatchcase(entry.casefold(), name.casefold()) and not is_clutter(entry)


def _files_under(folder: Folder, entry: str, tally: Tally) -> Iterator[str]:
    for path in folder.walk(entry):
        if is_clutter(path.removeprefix(f"{entry}/")):
            continue
        if is_readable(path):
            yield path
        else:
            tally.refuse(f"{path}: not {FORMATS}; convert it or move it out of the folder")


def _unclaimed(entries: list[str], settings: Settings) -> list[str]:
    """Those that are no table's."""
    names = [settings.tables.get(table, table) for table in get_args(Table)]
    return [entry for entry in entries if not any(_is_named(entry, name) for name in names)]


def _check_look_alikes(folder: Folder, entries: list[str], settings: Settings, table: Table) -> None:
    """A second download beside the first may be the newer, with opt-outs that the first lacks."""
    for entry in _unclaimed(entries, settings):
        stem, _, _ = entry.casefold().partition(".")
        is_alike = re.fullmatch(f"({_COPY_PREFIX})?{table}{_COPY_SUFFIX}?", stem) and not _ABOUT_A_TABLE.search(stem)
        if is_alike and (is_readable(entry) or folder.is_folder(entry)):
            raise InputError(
                f"{entry}: looks like more of {table}, or another copy, and would not be read. If both hold rows that "
                f"count, put both in a folder {table}. If one replaces the other, keep only the current one, "
                f"or name it in tables.{table}"
            )


def _check_absence(folder: Folder, entries: list[str], name: str, settings: Settings, table: Table) -> None:
    """A table may be absent only if nothing in the folder looks meant for it."""
    for entry in entries:
        if _is_called(entry, name) and not folder.is_folder(entry):
            raise InputError(f"{entry}: not {FORMATS}; save it as one of those")
    if table not in MAY_BE_ABSENT or table in settings.tables:
        raise InputError(
            f"{folder}: no {name}.csv, {name}.parquet, {name}.xlsx or folder {name} with such files; "
            f"if it has another name, set tables.{table}"
        )
    for entry in _unclaimed(entries, settings):
        is_about_it = table != "interventions" and _ABOUT_A_TABLE.search(entry.casefold())
        if re.search(_MEANT_FOR[table], entry.casefold()) and not is_about_it:
            none = "" if table == "interventions" else f'. If it is not, set tables.{table} = ""'
            raise InputError(f"{entry}: is this {table}? Rename it, or name it in tables.{table}{none}")


def _matches(folder: Folder, entries: list[str], pattern: str, tally: Tally) -> list[str]:
    if "/" in pattern:
        top, _, _ = pattern.partition("/")
        entries = [path for entry in entries if _is_named(entry, top) for path in folder.walk(entry)]
    found: list[str] = []
    for entry in entries:
        if not _is_named(entry, pattern):
            continue
        if folder.is_folder(entry):
            found += _files_under(folder, entry, tally)
        elif is_readable(entry):
            found.append(entry)
        else:
            tally.refuse(f"{entry}: not {FORMATS}; convert it or move it out of the folder")
    if not found:
        raise InputError(f"{folder}: nothing that can be read matches {pattern}, the setting tables.{tally.table}")
    tally.origin = pattern
    return found


def _by_name(folder: Folder, entries: list[str], name: str, settings: Settings, tally: Tally) -> list[str]:
    """The file with the table's name, and the files in the folder with that name."""
    named = [entry for entry in entries if _is_called(entry, name)]
    subfolders = [entry for entry in named if folder.is_folder(entry)]
    found = [entry for entry in named if is_readable(entry) and entry not in subfolders]
    if len(found) > 1:
        one, another, *_ = found
        raise InputError(f"{folder}: both {one} and {another} could be {tally.table}; keep one")
    for entry in subfolders:
        found += _files_under(folder, entry, tally)
    if not found:
        _check_absence(folder, entries, name, settings, tally.table)
    elif tally.table not in settings.tables:
        _check_look_alikes(folder, entries, settings, tally.table)
    tally.origin = ", ".join(named) if found else ""
    return found


def _returned_sheets(folder: Folder, entries: list[str], settings: Settings, tally: Tally) -> Iterator[str]:
    """They hold losses and opt-outs, so they are read whatever the programme calls its own log of service calls."""
    for entry in _unclaimed(entries, settings):
        if _is_called(entry, tally.table) and folder.is_folder(entry):
            yield from _files_under(folder, entry, tally)
        elif _is_named(entry, _STRAY_SHEETS):
            yield entry


def _with_sheets(found: list[str], folder: Folder, entries: list[str], settings: Settings, tally: Tally) -> list[str]:
    """`found` are the files of the programme's own log of service calls."""
    sheets = [path for path in _returned_sheets(folder, entries, settings, tally) if path not in found]
    has_unread_files = any(is_readable(entry) and not is_clutter(entry) for entry in _unclaimed(entries, settings))
    if sheets:
        tally.origin = f"{tally.origin} and returned sheets" if found else "returned sheets"
    elif not found and has_unread_files:
        tally.warnings.append(_UNREAD_FILES)
    return found + sheets


def locate(folder: Folder, settings: Settings, tally: Tally) -> list[str]:
    name = settings.tables.get(tally.table, tally.table)
    takes_sheets = tally.table == "interventions"
    if not name and tally.table in MAY_BE_ABSENT:
        if takes_sheets and folder.is_folder(tally.table):
            tally.warnings.append(_UNREAD_SHEETS)
        return []
    entries = _entries(folder, settings)
    if is_wildcard(name):
        found = _matches(folder, entries, name, tally)
    else:
        found = _by_name(folder, entries, name, settings, tally)
    return _with_sheets(found, folder, entries, settings, tally) if takes_sheets else found
