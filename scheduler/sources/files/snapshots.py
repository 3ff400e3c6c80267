"""Chooses among the roster files that a wildcard matches. They are parts of one roster, or snapshots of it."""

import re
from collections import defaultdict
from dataclasses import dataclass

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.arrow import series
from scheduler.records.days import NEVER
from scheduler.records.ids import bare
from scheduler.sources.files import reading
from scheduler.sources.report import ReadReport
from scheduler.sources.roles import Roles
from scheduler.sources.tables.roster_rows import RawRoster
from scheduler.store.folder import Folder

_DATE_IN_NAME = re.compile(r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])(?:[-_.]?([0-3]\d))?")
_SNAPSHOT_SHARE = 0.5  # a complete new copy has more than this share of the previous copy's mothers


@dataclass(frozen=True)
class _Contents:
    """The ids in some roster files, and those among them that have an exit or must not be phoned."""

    ids: set[str]
    excluded: set[str]


def _contents(folder: Folder, paths: list[str], settings: Settings) -> _Contents:
    report = ReadReport("beneficiaries")
    chunks = list(reading.read(folder, paths, Roles(settings, report)))
    if report.problems:  # problems in its cells are reported later, and only if this copy is used
        raise InputError(*report.problems.values())
    rows = RawRoster(chunks, settings, report)
    if not rows.count:
        return _Contents(ids=set(), excluded=set())
    marks = rows.marks
    ids = bare(series(rows.texts["user_id"]))
    excluded = marks.opted_out | marks.unclear | marks.ruled_out | (rows.days["exit_date"] != NEVER)
    return _Contents(ids=set(ids.tolist()), excluded=set(ids[excluded].tolist()))


def _group_by_date(paths: list[str]) -> list[list[str]] | None:
    """Group the files by the date in their paths, oldest first. Return None unless each has a date, year first."""
    dated = defaultdict(list)
    for path in paths:
        stamp = _DATE_IN_NAME.search(path)
        if stamp is None:
            return None
        dated[stamp.groups("")].append(path)
    return [dated[stamp] for stamp in sorted(dated)]


def current(folder: Folder, paths: list[str], settings: Settings, report: ReadReport) -> list[str]:
    """Return those of `paths` that make up the current roster.

    That is all of them if no mother is in two files or dates. Otherwise it is the files of the newest date. Raise
    InputError if those are not a complete copy, or if they lack an exit or opt-out that an older copy has.
    """
    dated = _group_by_date(paths)
    groups = dated or [[path] for path in paths]
    if len(groups) < 2:
        return paths
    contents = [_contents(folder, group, settings) for group in groups]
    everyone = set().union(*(part.ids for part in contents))
    if len(everyone) == sum(len(part.ids) for part in contents):
        return paths
    *older, newest = contents
    newest_name = groups[-1][0]
    if not dated or len(newest.ids & older[-1].ids) <= _SNAPSHOT_SHARE * len(older[-1].ids):
        raise InputError(
            f"tables.beneficiaries matches {groups[0][0]} and {newest_name}. Some mothers are in several files, and "
            "none is clearly the newest whole roster. Date whole copies like 2026-06-21, name the current one in "
            "tables.beneficiaries or, if they are parts of one roster, put them in a folder and name that"
        )
    for group, old in zip(groups, older, strict=False):
        if lifted := (old.excluded & newest.ids) - newest.excluded:
            raise InputError(
                f"{newest_name}: has no exit or opt-out for {len(lifted):,} who had one in {group[0]}. "
                f"Restore them or, if they may be phoned again, move {group[0]} out of the folder"
            )
    report.warnings.append(f"The roster is {newest_name}, the newest of {len(groups)} copies.")
    return groups[-1]
