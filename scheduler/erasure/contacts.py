"""Drops the names and phones from lists that are older than `keep_contacts_weeks`."""

from datetime import date, timedelta
from functools import partial

from scheduler import progress
from scheduler.config import Settings
from scheduler.erasure import redaction
from scheduler.erasure.rewriting import rewrite
from scheduler.store.versions import Version, published

NO_CONTACTS = "no-contacts-{}.txt"  # in a week's folder, once versions up to this one have lost them


def has_lost_contacts(version: Version) -> bool:
    """Return whether the names and phones have already been dropped from this version and the earlier ones."""
    return NO_CONTACTS.format(version.number) in version.folder.list()


def _without_contacts(edit: redaction.Edit, name: str, data: bytes) -> bytes:
    return redaction.table(name, data, edit) if name.lower().endswith((".csv", ".xlsx")) else data


def drop_old_contacts(settings: Settings, week: date) -> list[str]:
    """Blank the contacts on lists that are more than `keep_contacts_weeks` older than this week's.

    Return the paths of the files that could not be changed because they are damaged.
    """
    if settings.keep_contacts_weeks is None:
        return []
    oldest_kept = week - timedelta(weeks=settings.keep_contacts_weeks)
    old = [version for day, version in published(settings).items() if day < oldest_kept]
    due = [version for version in old if not has_lost_contacts(version)]
    unreadable: list[str] = []
    for version in progress.steps(due, "Dropping old contacts"):
        lists = version.call_lists() + (version.visits.call_lists() if version.visits else [])
        columns = [name for call_list in lists for name in call_list.columns]
        change = partial(_without_contacts, redaction.without_contacts(columns))
        missed = rewrite(version.folder, version.folder.files(), change).unreadable
        unreadable += sorted(missed)
        if not missed:
            version.folder.write(NO_CONTACTS.format(version.number), b"This week's lists have lost their contacts.\n")
    return unreadable
