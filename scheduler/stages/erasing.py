"""Takes what is personal out of the weeks that are stored: one mother, or the contacts on old lists."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from fnmatch import fnmatch
from functools import partial

from scheduler import progress
from scheduler.config import Settings
from scheduler.records.ids import Subject
from scheduler.store import redaction
from scheduler.store.erasures import Erasures
from scheduler.store.folder import Folder
from scheduler.store.formats import AUDIT, CALL_LIST, MANIFEST, MODEL, REPORT, SUMMARY, TRIAL
from scheduler.store.ledger import Ledger
from scheduler.store.rewriting import rewrite
from scheduler.store.versions import FAILED, SET_ASIDE, WORK, Kind, Version, Week, published

_IMPERSONAL = (AUDIT.name, MANIFEST.name, SUMMARY.name, TRIAL.name, REPORT, MODEL, FAILED)
_NO_CONTACTS = "no-contacts-{}.txt"  # in a week's folder, once versions up to this one have lost them


@dataclass
class Swept:
    files: int = 0  # that changed
    unreadable: list[str] = field(default_factory=list)


def _without_her(subject: Subject, name: str, data: bytes) -> bytes:
    if name.rpartition("/")[2] in _IMPERSONAL or fnmatch(name, _NO_CONTACTS.format("*")):
        return data
    if name.endswith(".parquet"):
        return redaction.parquet(name, data, subject)
    if name.endswith(".xlsx") and not redaction.may_mention(data, subject):
        return data
    return redaction.table(name, data, redaction.without_her(subject))


def _every_week(out: Folder) -> list[Week]:
    """The newest come last, so that a list which is published meanwhile is seen."""
    places = [place / kind for place in (out / SET_ASIDE, out) for kind in (Kind.BACKFILL, Kind.LIVE)]
    return [Week(place / name) for place in places for name in place.list()]


def finish_erasures(settings: Settings) -> Swept:
    """Those that have begun, whether just now or in a command that was killed."""
    out = Folder.out(settings)
    erasures = Erasures(settings)
    swept = Swept()
    for name, subject in erasures.unfinished().items():
        erasures.begin(subject)  # the kill may have come between its two files
        out.remove(WORK)  # a run that loses its stages does them again
        out.remove_drafts()
        swept.files += Ledger(settings).erase(subject)
        for week in progress.steps(_every_week(out), "Erasing, week by week"):
            files, unreadable = rewrite(week, partial(_without_her, subject))
            swept.files += files
            swept.unreadable += unreadable
        erasures.finish(name)
    return swept


def has_lost_contacts(version: Version) -> bool:
    return _NO_CONTACTS.format(version.number) in version.folder.list()


def _without_contacts(edit: redaction.Edit, name: str, data: bytes) -> bytes:
    return redaction.table(name, data, edit) if name.lower().endswith((".csv", ".xlsx")) else data


def drop_old_contacts(settings: Settings, week: date) -> list[str]:
    """From the lists that are over `keep_contacts_weeks` older than this week's. Returns the damaged ones."""
    if settings.keep_contacts_weeks is None:
        return []
    oldest_kept = week - timedelta(weeks=settings.keep_contacts_weeks)
    old = [version for day, version in published(settings).items() if day < oldest_kept]
    due = [version for version in old if not has_lost_contacts(version)]
    unreadable = []
    for version in progress.steps(due, "Dropping old contacts"):
        lists = [version.get(CALL_LIST), *version.archived_lists()]
        columns = [name for call_list in lists for name in call_list.columns]
        _, missed = rewrite(Week(version.folder), partial(_without_contacts, redaction.without_contacts(columns)))
        unreadable += missed
        if not missed:
            version.folder.write(_NO_CONTACTS.format(version.number), b"This week's lists have lost their contacts.\n")
    return unreadable
