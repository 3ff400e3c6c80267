"""Keeps out of `out` what should not be there: lists for weeks that have not begun, and what failed runs left."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from scheduler.config import Settings
from scheduler.erasure.cleaning import clean
from scheduler.records.days import monday
from scheduler.store.folder import Folder
from scheduler.store.versions import SET_ASIDE, WORK, Kind, Week, archive_name, stored_weeks

ABANDONED_AFTER = timedelta(days=7)  # a run that has stored no stage for this long will not be resumed


def _was_made_early(week: Week, day: date, settings: Settings) -> bool:
    """Format 1 could hold a list for a week that had not begun. Once it has, only the file's age shows that."""
    if day > settings.today():
        return True
    version = week.newest() if day == monday(settings.today()) else None
    if not version or version.manifest.format_version > 1:
        return False
    made = week.folder.modified(archive_name(version.number))
    return made is not None and made.astimezone(ZoneInfo(settings.timezone)).date() < day


def _set_aside(out: Folder, path: str) -> None:
    for name in list(out.walk(path)):
        folder, _, file = name.rpartition("/")
        if (data := out.read(name)) is not None:
            (out / SET_ASIDE / folder).write(file, data)
    out.remove(path)


def _is_abandoned(work: Folder, name: str) -> bool:
    times = [time for path in work.walk(name) if (time := work.modified(path))]
    return bool(times) and datetime.now(UTC) - max(times) > ABANDONED_AFTER


def tidy(settings: Settings) -> None:
    out = Folder.out(settings)
    out.remove_drafts()
    clean(settings)
    for kind in (Kind.LIVE, Kind.BACKFILL):
        for day in stored_weeks(settings, kind):
            if _was_made_early(Week.at(settings, kind, day), day, settings):
                _set_aside(out, f"{kind}/{day}")
    work = out / WORK
    for name in work.list():
        if _is_abandoned(work, name):
            work.remove(name)
    work.remove_if_empty()
