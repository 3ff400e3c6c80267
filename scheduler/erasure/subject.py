"""Finds the mother whom a typed id means, on the roster or in what is stored."""

from collections.abc import Iterator

import pandas as pd

from scheduler.config import Settings
from scheduler.erasure.record import Erasures, Subject
from scheduler.errors import UsageError
from scheduler.holds.causes import ABOUT_HER_NUMBER
from scheduler.holds.ledger import Ledger
from scheduler.records.ids import bare, find_one
from scheduler.records.phones import Phones
from scheduler.records.tables import Roster
from scheduler.store.calls import StoredCalls
from scheduler.store.formats import FOLLOW_UP, SCORES
from scheduler.store.versions import Kind, Week, published, stored_weeks


def _stored_ids(ledger: Ledger, settings: Settings) -> Iterator[pd.Series]:
    yield pd.Series([hold.user_id for hold in (*ledger.placed, *ledger.lifted)], dtype="str")
    yield ledger.exclusions["user_id"]
    yield StoredCalls(settings).rows["user_id"]
    for kind in (Kind.LIVE, Kind.BACKFILL):
        for week in (Week.at(settings, kind, day) for day in stored_weeks(settings, kind)):
            if version := week.newest():
                yield version.get(SCORES)["user_id"]
            if follow_up := week.folder.read(FOLLOW_UP.name):  # those to follow up may never have been on the roster
                yield FOLLOW_UP.decode(follow_up)["user_id"]


def identify(
    user_id: str, roster: Roster | None, erasures: Erasures, ledger: Ledger, settings: Settings
) -> tuple[Subject, int]:
    """Return her id as the roster spells it, and her row or -1. Raise UsageError if nobody has the id.

    `7` is `007`, unless either is known to be another mother's.
    """

    def is_stored(mother: Subject) -> bool:
        return any(mother.is_hers(ids).any() for ids in _stored_ids(ledger, settings))

    typed = Subject(user_id=user_id.strip(), day=settings.today())
    row = find_one(roster.ids, typed.user_id) if roster else None
    if roster:
        exactly = typed.model_copy(update={"has_namesake": True})
        if row is not None and roster.ids.iat[row] != typed.user_id and is_stored(exactly):
            return exactly, -1
        spelt = typed.user_id if row is None else roster.ids.iat[row]
        typed = Subject(user_id=spelt, day=typed.day, has_namesake=bool((bare(roster.ids) == typed.bare).sum() > 1))
    if row is None and not (erasures.find(pd.Series([typed.user_id], dtype="str")) or is_stored(typed)):
        raise UsageError("that user_id is neither on the roster nor in any stored week, so nothing changed")
    return typed, -1 if row is None else row


def stored_numbers(her: Subject, ledger: Ledger, settings: Settings) -> Iterator[int]:
    """Yield each phone number of hers that a hold, an exclusion or a list has."""
    hers = her.is_hers(pd.Series([hold.user_id for hold in ledger.placed], dtype="str"))
    for hold, is_hers in zip(ledger.placed, hers, strict=True):
        if is_hers and hold.cause not in ABOUT_HER_NUMBER:
            yield from hold.numbers
    yield from ledger.exclusions["number"][her.is_hers(ledger.exclusions["user_id"])]
    for version in published(settings).values():
        for call_list in version.call_lists():
            if "phone" in call_list:
                yield from Phones.read(call_list["phone"][her.is_hers(call_list["user_id"])]).numbers.tolist()
