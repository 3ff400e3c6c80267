"""Removes from `out` erased mothers, lists for weeks that have not begun, and what failed runs left behind."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.erasure.cleaning import clean
from scheduler.erasure.record import Erasures
from scheduler.erasure.redaction import may_mention
from scheduler.errors import FaircallError
from scheduler.records.days import day_number, monday
from scheduler.store.folder import Folder
from scheduler.store.history import TYPED_IN_WEEKS, typed_in
from scheduler.store.versions import SET_ASIDE, STATE, WORK, Kind, Week, archive_name, published, stored_weeks

ABANDONED_AFTER = timedelta(days=7)  # a run that has stored no stage for this long will not be resumed


def _was_made_early(week: Week, day: date, settings: Settings) -> bool:
    """Return whether the week's list was made before the week began, which format 1 allowed.

    Once the week has begun, only the age of the file shows this.
    """
    if day > settings.today():
        return True
    version = week.newest() if day == monday(settings.today()) else None
    if not version or version.manifest.format_version > 1:
        return False
    made = week.folder.modified(archive_name(version.number))
    return made is not None and made.astimezone(ZoneInfo(settings.timezone)).date() < day


def _set_aside(out: Folder, path: str) -> None:
    """Move everything under `path` to the folder SET_ASIDE."""
    for name in list(out.walk(path)):
        folder, _, file = name.rpartition("/")
        if (data := out.read(name)) is not None:
            (out / SET_ASIDE / folder).write(file, data)
    out.remove(path)


def _is_abandoned(work: Folder, name: str) -> bool:
    times = [time for path in work.walk(name) if (time := work.modified(path))]
    return bool(times) and datetime.now(UTC) - max(times) > ABANDONED_AFTER


def remove_erased(settings: Settings) -> None:
    """Remove erased mothers from the stored files.

    A caller may have typed an erased mother's opt-out into a workbook in `out`. It is recorded before her row is
    removed.
    """
    erasures = Erasures(settings)
    versions = published(settings) if erasures.all else {}
    workbooks = map(Folder.out(settings).read, typed_in(versions))
    is_erased = partial(erasures.flags, since=day_number(min(list(versions)[-TYPED_IN_WEEKS:], default=date.min)))
    if any(may_mention(workbook, is_erased) for workbook in workbooks if workbook):
        with suppress(FaircallError):  # inputs that cannot be read must not stand in the way of an erasure
            People.read(settings, max(versions)).record()
    clean(settings)


def tidy(settings: Settings) -> None:
    """Prepare `out` for a run: check that the storage supports claims, and remove what should not be there."""
    out = Folder.out(settings)
    (out / STATE).prove_claims()
    out.remove_drafts()
    remove_erased(settings)
    for kind in (Kind.LIVE, Kind.BACKFILL):
        for day in stored_weeks(settings, kind):
            if _was_made_early(Week.at(settings, kind, day), day, settings):
                _set_aside(out, f"{kind}/{day}")
    work = out / WORK
    for name in work.list():
        if _is_abandoned(work, name):
            work.remove(name)
    work.remove_if_empty()
