"""Erases mothers from `out`, at their request. erasure/ has each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from scheduler import sources
from scheduler.cohort.people import People
from scheduler.config import Settings, redact
from scheduler.erasure import shared_phones
from scheduler.erasure.cleaning import clean
from scheduler.erasure.record import ERASED, Erasures, Subject, belongs_to
from scheduler.erasure.rewriting import Rewritten
from scheduler.erasure.subject import identify, stored_numbers
from scheduler.errors import FaircallError
from scheduler.holds.ledger import Ledger
from scheduler.records.arrays import RosterRows
from scheduler.records.channel import Channel
from scheduler.records.days import monday
from scheduler.records.phones import Phones
from scheduler.remedies import Line, Wording, in_words, shell_wording
from scheduler.report import index, links, tables
from scheduler.stages.result import path_for_staff
from scheduler.stages.runner import recheck_newest
from scheduler.store.folder import Folder
from scheduler.store.formats import CALL_LIST
from scheduler.store.versions import CACHE, CALLS, EXPORTS, HOLDS, SET_ASIDE, STATE, WORK, Kind, published

# What Faircall keeps in OUT.
_OWN = (*Kind, SET_ASIDE, WORK, STATE, CACHE, CALLS, ERASED, EXPORTS, HOLDS, index.PAGE, tables.FOLDER, links.FOLDER)


@dataclass(frozen=True)
class Forgotten:
    """What an erasure did."""

    settings: Settings
    count: int  # of mothers
    files: Rewritten
    listed_in: str | None  # the path of this week's sheets, if one of them was on its list
    on_their_phones: int  # the number of other ids
    kept_on_hold: int  # how many of those ids an erased mother's opt-out, loss or exit still covers
    about_the_list: list[Line]

    def __str__(self) -> str:
        return self.describe()

    def describe(self, wording: Wording = shell_wording) -> str:
        """Return what was erased, and what a person must still do. It names no mother."""
        out = Folder.out(self.settings)
        her, she = ("her", "She") if self.count == 1 else (f"{self.count:,} mothers", "They")
        lines = [f"Erased {her} from {out}: {len(self.files.changed):,} files changed. {she} will not be listed again."]
        if self.listed_in:
            who = "She was" if self.count == 1 else "One or more were"
            lines.append(f"{who} on this week's list. Give callers {self.listed_in} again, and take back theirs.")
        if self.about_the_list:
            lines.append(in_words(self.about_the_list, wording))
        if self.on_their_phones:
            others = self.on_their_phones
            lines.append(f"Other ids with her phone number: {others}. They keep it. If one is hers, forget that too.")
        if self.kept_on_hold:
            lines.append(f"Of those, {self.kept_on_hold} were on hold because of her, and get a hold of their own.")
        lines.append(f"Faircall cannot reach these, so erase {her} there yourself:")
        unreadable = sorted(self.files.unreadable)
        lines += [f"  {path}, which is damaged or not a kind of file that Faircall writes" for path in unreadable]
        lines += [f"  {out}/{name}, which Faircall did not put there" for name in out.list() if name not in _OWN]
        lines.append(f"  the inputs in {redact(self.settings.data)}, with the sheets that callers returned")
        lines.append("  backups, and copies that were sent, downloaded or printed")
        if not out.is_local:
            lines.append("  old versions of the objects, if the bucket keeps them")
        return "\n".join(lines)


def _read_people(settings: Settings, week: date) -> People | None:
    """Read the inputs, or return None if the roster cannot be read. That must not prevent an erasure."""
    try:
        stamps = sources.file_stamps(settings)
        tables, _ = sources.read_despite_faults(settings)
    except FaircallError:
        return None
    people = People(tables, stamps, settings, week, week)  # not People.read, since an error about `out` must stop it
    people.record()
    return people


def _numbers_dialled(subjects: list[Subject], rows: RosterRows, people: People, week: date) -> list[int]:
    """Return the phone numbers of those among these mothers who have had a call this week, or may have."""
    listed = people.history.rows_listed(week)
    mothers = people.history.numbering.find(pd.Series([mother.user_id for mother in subjects], dtype="str"))
    on_lists = Phones.read(listed["phone"][listed["mother"].isin(mothers)]).numbers.tolist()
    was_dialled = np.isin(mothers, people.calls_made(week).mothers)
    return on_lists + people.roster.phones.take(rows[was_dialled]).numbers.tolist()


def forget(settings: Settings, user_ids: str | Sequence[str], week: date | None = None) -> Forgotten:
    """Erase these mothers, and then recheck the current list. If any id is unknown, nobody is erased."""
    week = monday(week or settings.today())
    people = _read_people(settings, week)
    erasures = people.erasures if people else Erasures(settings)
    ledger = people.ledger if people else Ledger(settings)
    typed = [user_ids] if isinstance(user_ids, str) else list(dict.fromkeys(user_ids))
    roster_ids = people.roster.ids if people else pd.Series(dtype="str")
    subjects, rows = identify(typed, roster_ids, erasures, ledger, settings)
    newest_week, newest = max(published(settings).items(), default=(date.min, None))
    listed = newest.get(CALL_LIST)["user_id"] if newest and newest_week >= week else pd.Series(dtype="str")
    was_listed = belongs_to(subjects, listed).any()

    on_their_phones = kept_on_hold = 0
    if people:
        kept_on_hold = shared_phones.pass_on_before_erasure(subjects, rows, people.holds, people.roster, settings)
        people.used_phones.add(_numbers_dialled(subjects, rows, people, week), week)
        sharing = np.flatnonzero(people.roster.phones.sharing_with(rows))
        on_their_phones = max(len(np.setdiff1d(sharing, rows)), kept_on_hold)
    else:
        shared_phones.block(stored_numbers(subjects, ledger, settings), ledger)
    for subject in subjects:
        erasures.add(subject, week)
    files = clean(settings, everything=True)
    about_the_list: list[Line] = []
    try:
        rechecked = recheck_newest(settings, since=week) if people else None
    except FaircallError as error:
        raise type(error)(
            "The erasure is done, but the recheck of this week's list then failed.", *error.lines
        ) from None
    if rechecked and (rechecked.changes.to_the_list or rechecked.changes.to_the_visits):
        about_the_list = rechecked.recheck_lines()
    if not people:
        about_the_list = [
            "The roster cannot be read, so the list was not rechecked. Any other id with one of her numbers is on "
            "hold, in case she opted out."
        ]
    return Forgotten(
        settings=settings,
        count=len(subjects),
        files=files,
        listed_in=path_for_staff(newest, Channel.CALL) if newest and was_listed else None,
        on_their_phones=on_their_phones,
        kept_on_hold=kept_on_hold,
        about_the_list=about_the_list,
    )
