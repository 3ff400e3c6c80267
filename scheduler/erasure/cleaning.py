"""Takes erased mothers out of the stored files. Every command that changes OUT does this before and after its work.

A file can come to hold an erased mother again: a backup is restored, or a command that read her earlier writes it.
So the size and time of each clean file are stored, and any file that differs is searched again. This needs no lock,
and no note of her id.
"""

from collections import defaultdict
from contextlib import suppress
from datetime import date
from fnmatch import fnmatch
from functools import partial

import pandas as pd
from pydantic import BaseModel, ValidationError

from scheduler import progress
from scheduler.config import Settings
from scheduler.erasure import redaction
from scheduler.erasure.contacts import NO_CONTACTS
from scheduler.erasure.record import Erasures
from scheduler.erasure.rewriting import Rewritten, rewrite
from scheduler.errors import FaircallError
from scheduler.holds import ledger
from scheduler.records.days import NEVER, day_number
from scheduler.store import sheet_cache
from scheduler.store.folder import Folder
from scheduler.store.formats import (
    AUDIT,
    CALLED,
    MANIFEST,
    MODEL,
    OUTCOMES_EXPORT,
    REPORT,
    SHEETS_PAGE,
    SUMMARY,
    TRIAL,
    VISIT,
)
from scheduler.store.versions import CACHE, CALLS, EXPORTS, FAILED, HOLDS, MARKER, SET_ASIDE, STATE, WORK, Kind

_IMPERSONAL = (AUDIT.name, MANIFEST.name, SUMMARY.name, TRIAL.name, REPORT, SHEETS_PAGE, MODEL, FAILED)
_IMPERSONAL_PATTERNS = (NO_CONTACTS.format("*"), MARKER.format("*"))
_FOLDERS = (HOLDS, CALLS, CACHE, EXPORTS, SET_ASIDE, Kind.BACKFILL, Kind.LIVE)
_CLEAN_FILES = "clean-files.json"  # in STATE
_PASSES = 10  # at most. Each takes the files that the one before, or another command, has changed


class _CleanFiles(BaseModel):
    erasures: str  # the digest of those that the files are clean of
    stamps: dict[str, str]  # by path


def _known_clean(out: Folder, erasures: Erasures) -> dict[str, str]:
    with suppress(ValidationError):
        stored = _CleanFiles.model_validate_json((out / STATE).read(_CLEAN_FILES) or b"")
        if stored.erasures == erasures.digest:
            return stored.stamps
    return {}


def _day_of(name: str) -> int:
    """Return the day with which a file's or a week's name starts, or NEVER."""
    with suppress(ValueError):
        return day_number(date.fromisoformat(name[: len("YYYY-MM-DD")]))
    return NEVER


def _week_file(erasures: Erasures, week: int, name: str, data: bytes) -> bytes:
    if name.rpartition("/")[2].removeprefix(VISIT) in _IMPERSONAL or any(
        fnmatch(name, pattern) for pattern in _IMPERSONAL_PATTERNS
    ):
        return data
    is_erased = partial(erasures.flags, since=week)
    if name.endswith(".parquet"):
        return redaction.parquet(name, data, is_erased)
    if name.endswith(".xlsx") and not redaction.may_mention(data, is_erased):
        return data
    return redaction.table(name, data, redaction.without_rows(is_erased))


def _ledger_file(erasures: Erasures, name: str, data: bytes) -> bytes:
    is_erased = partial(erasures.flags, since=_day_of(name))
    if name.endswith(".parquet"):
        return redaction.parquet(name, data, is_erased)
    with suppress(ValidationError):
        return ledger.without_erased(is_erased, data)
    raise redaction.Unreadable(name)


def _calls_file(erasures: Erasures, name: str, data: bytes) -> bytes:
    """Return a file of OUT/calls/ without erased mothers.

    A call in the week of the erasure stays under a pseudonym, since it has used a place in the budget.
    """
    with redaction.reading(name):
        calls = CALLED.decode(data)
    erased = erasures.find(calls["user_id"], calls["week"].map(day_number).to_numpy(int))
    if not erased:
        return data
    counted = {row: one.pseudonym for row, one in erased.items() if one.week and one.week <= calls["week"][row]}
    nameless = calls.loc[list(counted)].assign(user_id=list(counted.values()), source="", outcome="")
    return CALLED.encode(pd.concat([calls.drop(index=list(erased)), nameless]))


def _export_file(erasures: Erasures, name: str, data: bytes) -> bytes:
    if name != OUTCOMES_EXPORT.name:  # a copy that someone made
        return _week_file(erasures, NEVER, name, data)
    with redaction.reading(name):
        rows = OUTCOMES_EXPORT.decode(data)
        erased = erasures.flags(rows["user_id"], rows["date"].map(_day_of).to_numpy(int))
    return OUTCOMES_EXPORT.encode(rows[~erased]) if erased.any() else data


def _by_folder(paths: list[str]) -> dict[str, list[str]]:
    """Group the files by the folder that is rewritten as one: a week's, or a top folder that has no weeks."""
    folders = defaultdict(list)
    for path in paths:
        parts = path.split("/")
        depth = min({SET_ASIDE: 3, Kind.LIVE: 2, Kind.BACKFILL: 2}.get(parts[0], 1), len(parts) - 1)
        folders["/".join(parts[:depth])].append("/".join(parts[depth:]))
    return folders


def _clean_folder(out: Folder, path: str, names: list[str], erasures: Erasures) -> Rewritten:
    if path == CACHE:
        return rewrite(out / path, names, lambda _, data: sheet_cache.without(erasures.flags, data))
    if path == EXPORTS:
        return rewrite(out / path, names, partial(_export_file, erasures))
    if path == HOLDS:
        return rewrite(out / path, names, partial(_ledger_file, erasures))
    if path == CALLS:
        return rewrite(out / path, names, partial(_calls_file, erasures))
    # A list that was set aside was made before its week began, so it may be older than an erasure all the same.
    week = NEVER if path.startswith(SET_ASIDE) else _day_of(path.rpartition("/")[2])
    if week != NEVER and all(day_number(one.day) < week for one in erasures.all):
        return Rewritten()
    return rewrite(out / path, names, partial(_week_file, erasures, week))


def work_marker(erasures: Erasures) -> str:
    """Return the name of the file by which a run's stored stages show that they were made after these erasures."""
    return f"after-erasures-{erasures.digest}"


def _remove_older_work(out: Folder, erasures: Erasures) -> None:
    """Delete the stored stages of runs that began before the last erasure. Those runs do the stages again."""
    work = out / WORK
    for name in work.list():
        if work_marker(erasures) not in (work / name).list():
            work.remove(name)
    work.remove_if_empty()


def clean(settings: Settings, everything: bool = False) -> Rewritten:
    """Take all erased mothers out of the stored files, and return what was changed.

    Files that are known to be clean are skipped, unless `everything` is set.
    """
    out = Folder.out(settings)
    erasures = Erasures(settings)
    erasures.take_over_unfinished()
    done = Rewritten()
    if not erasures.all:
        return done
    stored = _known_clean(out, erasures)
    known = {} if everything else stored
    for _ in range(_PASSES):
        _remove_older_work(out, erasures)
        stamps = {f"{top}/{path}": stamp for top in _FOLDERS for path, stamp in (out / top).stamps().items()}
        due = _by_folder([path for path, stamp in stamps.items() if known.get(path) != stamp])
        for path in progress.steps(list(due), "Erasing, folder by folder"):
            done |= _clean_folder(out, path, due[path], erasures)
        if erasures.journal.has_changed():  # what this pass wrote may hold the mother who was erased meanwhile
            erasures = Erasures(settings)
            known = {}
        elif due:
            known = stamps  # taken before the files were read, so those that were rewritten are read once more
        else:
            if stamps != stored:
                clean_files = _CleanFiles(erasures=erasures.digest, stamps=stamps)
                (out / STATE).write(_CLEAN_FILES, clean_files.model_dump_json().encode())
            return done
    raise FaircallError(f"{out} kept changing while erased mothers were being taken out of it. Run the command again.")
