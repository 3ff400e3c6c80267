"""Finds a table's files in the data folder, local or remote."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from scheduler.config import Settings, Table
from scheduler.errors import InputError
from scheduler.sources.chunk import Tally
from scheduler.sources.formats.files import is_readable
from scheduler.store.folder import Folder

_HIDDEN = (".", "_", "~$")  # how the names of lock files and of Spark's markers begin
_CLUTTER = ("thumbs.db", "desktop.ini")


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


def _files_under(folder: Folder, entry: str, tally: Tally) -> Iterator[str]:
    for path in folder.walk(entry):
        _, *inner = path.split("/")
        name = PurePosixPath(path).name.lower()
        if any(part.startswith(_HIDDEN) for part in inner) or name.startswith("readme"):
            continue
        if is_readable(path):
            yield path
        elif name not in _CLUTTER:
            tally.refuse(f"{path}: not .csv, .parquet or .xlsx; convert it or move it out of the folder")


def _check_absence(folder: Folder, entries: list[str], name: str, settings: Settings, table: Table) -> None:
    """Only interventions may be absent, and only if nothing in the folder looks meant for them."""
    for entry in entries:
        if _is_called(entry, name) and not folder.is_folder(entry):
            raise InputError(f"{entry}: not .csv, .parquet or .xlsx; save it as one of those")
    if table != "interventions" or table in settings.tables:
        raise InputError(f"{folder}: no {name}.csv, {name}.parquet, {name}.xlsx or folder {name} with such files")
    singular = name.casefold().rstrip("s")
    for entry in entries:
        if singular in entry.casefold() and not _is_called(entry, name):
            raise InputError(f"{entry}: is this {table}? Rename it, or name it in tables.{table}")


def locate(folder: Folder, settings: Settings, tally: Tally) -> list[str]:
    """The file with the table's name, and the files in the folder with that name."""
    name = settings.tables.get(tally.table, tally.table)
    if not name and tally.table == "interventions":
        return []
    entries = _entries(folder, settings)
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
    tally.origin = ", ".join(named) if found else ""
    return found
