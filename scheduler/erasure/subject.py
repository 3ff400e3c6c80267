"""Finds the mothers whom typed ids mean, on the roster or in the stored files."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import pandas as pd

from scheduler.config import Settings
from scheduler.erasure.record import Erasures, Subject, belongs_to
from scheduler.errors import UsageError
from scheduler.holds.causes import ABOUT_HER_NUMBER
from scheduler.holds.ledger import Ledger
from scheduler.records.arrays import RosterRows
from scheduler.records.arrow import arrow
from scheduler.records.ids import bare, find_one, positions
from scheduler.records.phones import Phones
from scheduler.store.calls import StoredCalls
from scheduler.store.formats import FOLLOW_UP, SCORES
from scheduler.store.versions import Kind, Week, published, stored_weeks

_UNKNOWN = "that user_id is neither on the roster nor in any stored week, so nothing changed"


def _stored_ids(ledger: Ledger, settings: Settings) -> Iterator[pd.Series]:
    """Yield the ids in each stored file that can show that a mother was in the programme."""
    yield pd.Series([hold.user_id for hold in (*ledger.placed, *ledger.lifted)], dtype="str")
    yield ledger.exclusions["user_id"]
    yield StoredCalls(settings).rows["user_id"]
    for kind in (Kind.LIVE, Kind.BACKFILL):
        for week in (Week.at(settings, kind, day) for day in stored_weeks(settings, kind)):
            if version := week.newest():
                yield SCORES.decode(version.read(SCORES.name), ["user_id"])["user_id"]
            if follow_up := week.folder.read(FOLLOW_UP.name):  # those to follow up may never have been on the roster
                yield FOLLOW_UP.decode(follow_up)["user_id"]


def _spellings(ids: pd.Series, bare_ids: list[str]) -> pd.Series:
    """Return those of `ids` that are a spelling of one of the bare ids."""
    return ids[bare(ids).isin(bare_ids).to_numpy()]


def identify(
    user_ids: list[str], roster_ids: pd.Series, erasures: Erasures, ledger: Ledger, settings: Settings
) -> tuple[list[Subject], RosterRows]:
    """Return the mothers with these typed ids, and their rows of the roster, or -1 for one who is not on it.

    `7` means `007`, unless either is known to be another mother's id. Raise UsageError if nobody has one of the ids.
    """
    typed = pd.Series([user_id.strip() for user_id in user_ids], dtype="str")
    bare_ids = bare(typed).tolist()
    on_roster = Counter(bare(_spellings(roster_ids, bare_ids)))
    was_erased = erasures.flags(typed)
    rows = positions(arrow(typed), arrow(roster_ids))

    @cache  # this reads every stored week, which is needed only for an id that the roster does not have as typed
    def stored() -> set[str]:
        return {spelling for ids in _stored_ids(ledger, settings) for spelling in _spellings(ids, bare_ids)}

    subjects = []
    for place, (user_id, bare_id) in enumerate(zip(typed, bare_ids, strict=True)):
        has_namesake = on_roster[bare_id] > 1
        if rows[place] < 0 and len(roster_ids) and (row := find_one(roster_ids, user_id)) is not None:
            if user_id in stored():  # the roster's spelling is then another mother's id
                has_namesake = True
            else:
                rows[place] = row
                user_id = roster_ids.iat[row]
        subject = Subject(user_id=user_id, day=settings.today(), has_namesake=has_namesake)
        is_known = rows[place] >= 0 or was_erased[place]
        if not (is_known or belongs_to([subject], pd.Series(list(stored()), dtype="str")).any()):
            # The message must not show the id, since it goes into logs.
            raise UsageError(f"id {place + 1} of {len(typed)}: {_UNKNOWN}" if len(typed) > 1 else _UNKNOWN)
        subjects.append(subject)
    return subjects, rows


def stored_numbers(subjects: list[Subject], ledger: Ledger, settings: Settings) -> Iterator[int]:
    """Yield each phone number that a hold, an exclusion or a published list has for one of these mothers."""
    if not subjects:
        return
    hold_ids = pd.Series([hold.user_id for hold in ledger.placed], dtype="str")
    for hold, is_subject in zip(ledger.placed, belongs_to(subjects, hold_ids), strict=True):
        if is_subject and hold.cause not in ABOUT_HER_NUMBER:
            yield from hold.numbers
    yield from ledger.exclusions["number"][belongs_to(subjects, ledger.exclusions["user_id"])]
    for version in published(settings).values():
        for call_list in version.call_lists():
            if "phone" in call_list:
                phones = call_list["phone"][belongs_to(subjects, call_list["user_id"])]
                yield from Phones.read(phones).numbers.tolist()
