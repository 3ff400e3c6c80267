"""Erases one mother from `out`, at her request."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from scheduler import sources
from scheduler.cohort.people import People
from scheduler.config import Settings, redact
from scheduler.errors import FaircallError, InputError
from scheduler.records.days import monday
from scheduler.records.holds import Cause, Hold
from scheduler.records.ids import Subject, bare, find_one
from scheduler.records.reasons import Reason
from scheduler.records.tables import Roster
from scheduler.report import index, tables
from scheduler.stages.erasing import finish_erasures
from scheduler.store.erasures import ERASED, Erasures
from scheduler.store.folder import Folder
from scheduler.store.formats import CALL_LIST, FOLLOW_UP, SCORES, WORKBOOK, LedgerEntry
from scheduler.store.ledger import HOLDS, Ledger
from scheduler.store.versions import SET_ASIDE, WORK, Kind, Week, stored_weeks

_OWN = (*Kind, SET_ASIDE, WORK, ERASED, HOLDS, index.PAGE, tables.FOLDER)  # what Faircall keeps in OUT


@dataclass(frozen=True)
class Forgotten:
    settings: Settings
    files: int
    unreadable: list[str]
    listed_in: Folder | None  # this week's, if she was on its list
    on_her_phone: int  # other ids
    held_for_her: int  # of those

    def __str__(self) -> str:
        out = Folder.out(self.settings)
        lines = [f"Erased her from {out}: {self.files:,} files changed. She will not be listed again."]
        if self.listed_in:
            lines.append(
                f"She was on this week's list. Give callers {self.listed_in}/{WORKBOOK} again, and take back their "
                "copies, though its version number is the same."
            )
        if self.on_her_phone:
            lines.append(
                f"Other ids with her phone number: {self.on_her_phone}. They keep it. If one is hers, forget that too."
            )
        if self.held_for_her:
            lines.append(f"Of those, {self.held_for_her} were held on her account, and now have a hold of their own.")
        lines.append("Faircall cannot reach these, so erase her there yourself:")
        lines += [f"  {path}, which is damaged or not a kind of file that Faircall writes" for path in self.unreadable]
        lines += [f"  {out}/{name}, which Faircall did not put there" for name in out.list() if name not in _OWN]
        lines.append(f"  the inputs in {redact(self.settings.data)}, with the sheets that callers returned")
        lines.append("  backups, and copies that were sent, downloaded or printed")
        if not out.is_local:
            lines.append("  old versions of the objects, if the bucket keeps them")
        return "\n".join(lines)


def _people(settings: Settings, subject: Subject, week: date) -> People | None:
    """None if the inputs cannot be read. They are needed only to pass on her holds."""
    try:
        found, _ = sources.read_what_can_be(settings)
    except FaircallError as error:
        if _has_a_hold(settings, subject):
            raise InputError(
                "Nothing was erased. She has a hold, which may cover others on her phone, so the roster is needed:",
                str(error),
            ) from None
        return None
    return People(found, settings, week, week)


def _has_a_hold(settings: Settings, subject: Subject) -> bool:
    return bool(subject.is_hers(pd.Series([hold.user_id for hold in Ledger(settings).placed], dtype="str")).any())


def _ids_in(week: Week) -> Iterator[pd.Series]:
    """Those to follow up may never have been on the roster."""
    if version := week.newest():
        yield version.get(SCORES)["user_id"]
    if follow_up := week.folder.read(FOLLOW_UP.name):
        yield FOLLOW_UP.decode(follow_up)["user_id"]


def _is_stored(settings: Settings, subject: Subject) -> bool:
    kinds = (Kind.LIVE, Kind.BACKFILL)
    weeks = (Week.at(settings, kind, day) for kind in kinds for day in stored_weeks(settings, kind))
    return _has_a_hold(settings, subject) or any(subject.is_hers(ids).any() for week in weeks for ids in _ids_in(week))


def _pass_on_holds(people: People, others: list[int], week: date) -> int:
    """Those on her phone who are held through someone else stay so, though her record goes."""
    have_their_own = {found.row for found in people.holds()}
    today = people.settings.today()
    holds = [
        Hold(people.roster.ids.iat[row], Cause.PASSED_ON, today, text="", source="forget", row=0, column="", seen=today)
        for row in others
        if people.standing(week).reason[row] == Reason.HELD and row not in have_their_own
    ]
    if holds:
        people.ledger.add(LedgerEntry(written=today, placed=holds))
    return len(holds)


def _on_roster(settings: Settings, roster: Roster, typed: Subject) -> tuple[Subject, int | None]:
    """Her id as the roster spells it, and her row. `7` is `007`, unless either is known to be another mother's."""
    row = find_one(roster.ids, typed.user_id)
    exactly = typed.model_copy(update={"has_namesake": True})
    if row is not None and roster.ids.iat[row] != typed.user_id and _is_stored(settings, exactly):
        return exactly, None
    spelt = typed.user_id if row is None else roster.ids.iat[row]
    return Subject(user_id=spelt, day=typed.day, has_namesake=bool((bare(roster.ids) == typed.bare).sum() > 1)), row


def forget(settings: Settings, user_id: str, week: date | None = None) -> Forgotten:
    week = monday(week or settings.today())
    subject = Subject(user_id=user_id.strip(), day=settings.today())
    people = _people(settings, subject, week)
    subject, row = _on_roster(settings, people.roster, subject) if people else (subject, None)
    erasures = Erasures(settings)
    others = []
    if people and row is not None:
        others = np.flatnonzero(people.roster.phones.sharing_with(np.array([row]))).tolist()
        others = [other for other in others if other != row]
    elif not (erasures.found_in(pd.Series([subject.user_id], dtype="str")) or _is_stored(settings, subject)):
        raise InputError("that user_id is neither on the roster nor in any stored week, so nothing changed")

    current = Week.at(settings, Kind.LIVE, week).newest()
    listed_in = current.folder if current and subject.is_hers(current.get(CALL_LIST)["user_id"]).any() else None
    held_for_her = _pass_on_holds(people, others, week) if people else 0
    erasures.begin(subject)
    swept = finish_erasures(settings)
    return Forgotten(
        settings=settings,
        files=swept.files,
        unreadable=swept.unreadable,
        listed_in=listed_in,
        on_her_phone=len(others),
        held_for_her=held_for_her,
    )
