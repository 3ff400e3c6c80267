"""Brings a published week up to date. revision.py decides what its list should be; this reads, stores and reports."""

from dataclasses import dataclass, replace
from datetime import date

import pandas as pd

from scheduler import sources
from scheduler.cohort import drift
from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.fairness.audit import reaudit
from scheduler.records.bits import Array
from scheduler.records.days import monday
from scheduler.records.ids import find
from scheduler.records.reasons import Reason
from scheduler.report import index
from scheduler.report.summary import label_shares
from scheduler.stages import erasing, failures, guards, outputs, upkeep
from scheduler.stages.revision import Listing, Revision, revise
from scheduler.store import formats
from scheduler.store.erasures import Erasures
from scheduler.store.folder import Folder
from scheduler.store.formats import Change, Files, Summary, encoded
from scheduler.store.versions import Kind, Version, Week, is_list, write_failure

MOST_MISSING = 0.02  # of the week's mothers; a roster that drops those who finish loses about 1.5% a week
_DRAWN_UNDER = ("second_attribute", "rest_weeks", "max_calls")  # these stay as they were when the list was drawn


@dataclass(frozen=True)
class Rechecked:
    """What a recheck did."""

    folder: Folder
    version: int
    calls: int
    withdrawn: int
    added: int
    corrected: int
    reassigned: int
    for_staff: bool  # whether that file changed
    waiting: int  # mothers in must_call who could be listed, and are not
    follow_up: int | None  # the length of follow_up.csv, if that file changed
    resumed: bool  # it put in place a version that an interrupted command had claimed
    overtaken: bool  # another command published a version while it worked
    passed: bool
    is_new: bool  # this recheck made the version, or put it in place
    faults: list[str]  # of the inputs, which were then trusted only for whom they mark

    def __str__(self) -> str:
        workbook = f"{self.folder}/{formats.WORKBOOK}"
        said = []
        if self.overtaken:
            said.append("Another command changed the list meanwhile.")
        if self.resumed:
            said.append("An earlier command was interrupted, and its version of the list is now in place.")
        if self.withdrawn:
            said.append(f"{self.withdrawn} withdrawn and {self.added} added.")
        if self.corrected:
            said.append(f"Contact details corrected for {self.corrected}.")
        if self.reassigned:
            said.append(f"{self.reassigned} given to another caller.")
        if said:
            said.append(f"Give callers the new list, {workbook}, and take back the old one.")
        elif self.follow_up is None and not self.for_staff:
            said.append(f"Nothing changed. Callers should have version {self.version}, in {workbook}.")
        else:
            said.append("The list stands.")
        if self.follow_up is not None:
            said.append(f"{self.folder}/{formats.FOLLOW_UP.name} now lists {self.follow_up:,}.")
        if self.for_staff:
            said.append(f"Give staff the new {formats.FOR_STAFF.name}, and take back the old one.")
        if self.waiting:
            said.append(f"{self.waiting} in must_call not on the list. To add them: faircall run --top-up")
        if not self.passed:
            said.append("It no longer passes the audit; see the report.")
        return " ".join(said)


def _roster_faults(old: Listing, summary: Summary, people: People) -> list[str]:
    if people.settings.accept_roster_change:
        return []
    missing = int((old.rows < 0).sum())
    faults = drift.compare(people.roster, len(old.rows) - missing, summary.roster, people.settings).faults
    if missing > max(sources.FEW, MOST_MISSING * len(old.rows)):
        faults.append(f"{missing:,} of the week's {len(old.rows):,} ids are no longer on it")
    return [f"roster: {fault}. {drift.ADVICE}" for fault in faults]


def _withdrawals(version: Version, old: Listing, revision: Revision) -> pd.DataFrame:
    """This recheck's, after those of earlier ones."""
    reasons = pd.array(list(revision.withdrawn.values()), dtype="str")
    new = old.scores.iloc[list(revision.withdrawn)][["rank", "user_id"]].assign(reason=reasons)
    return pd.concat([version.get(formats.WITHDRAWN), new]) if version.has(formats.WITHDRAWN.name) else new


def _after_withdrawals(summary: Summary, old: Listing, revision: Revision, people: People) -> Summary:
    listed = revision.rank > 0
    rows = old.rows[listed]
    index = old.scores["index"].to_numpy()[listed]
    # A broken roster may lack some who stay listed, and then their labels are not known.
    by_label = label_shares(people.roster.income, rows, index) if (rows >= 0).all() else None
    as_drawn = summary.as_drawn if summary.withdrawn else summary.audit
    audit = reaudit(old.audit, revision.calls)
    return summary.model_copy(update={"audit": audit, "as_drawn": as_drawn, "by_label": by_label})


def _revised(
    version: Version, old: Listing, revision: Revision, summary: Summary, people: People
) -> tuple[Files, Summary]:
    files = {name: version.read(name) for name in version.manifest.files}
    if revision.changes_the_list:
        files = {name: data for name, data in files.items() if not is_list(name)}
        files |= outputs.list_files(revision.call_list, old.week, people.roster.ids[people.dialled_since(old.week)])
        change = Change(
            by="recheck",
            dropped=len(revision.withdrawn),
            added=len(revision.added),
            corrected=revision.corrected,
            reassigned=revision.reassigned,
        )
        summary = summary.model_copy(update={"corrected": summary.corrected + revision.corrected, "change": change})
    if revision.withdrawn:
        withdrawn = _withdrawals(version, old, revision)
        draw = outputs.with_undrawn(version.get(formats.DRAW), old.scores["user_id"].iloc[revision.added])
        files |= encoded(formats.WITHDRAWN, withdrawn)
        files |= encoded(formats.SCORES, old.scores.assign(rank=revision.rank, selected=revision.rank > 0))
        files |= encoded(formats.DRAW, draw)
        summary = _after_withdrawals(summary, old, revision, people).model_copy(update={"withdrawn": len(withdrawn)})
    return files | outputs.verdict_files(summary), summary


def _has_follow_up(version: Version, follow_up: Files) -> bool:
    name = formats.FOLLOW_UP.name
    if not version.has(name):  # format 1
        return follow_up == outputs.follow_up_file([])
    return version.is_sound(name, follow_up[name])


def _read(settings: Settings, week: Week, day: date) -> tuple[Version, People, list[str]]:
    erasing.finish_erasures(settings)
    version = week.newest()
    if not version:
        raise InputError(f"{week.folder}: the week is not published, so there is no list to recheck")
    if erasing.has_lost_contacts(version):
        raise InputError(f"{week.folder}: its list is older than keep_contacts_weeks, so nobody can dial it")
    drawn_under = {name: version.manifest.settings.get(name) for name in _DRAWN_UNDER}
    settings = Settings.model_validate(dict(settings) | drawn_under)
    tables, faults = sources.read_what_can_be(settings)
    people = People(tables, settings, day, day)
    people.record_holds()
    upkeep.tidy(settings)
    if not week.newest():
        raise InputError(f"{week.folder}: its list was made before the week began, and is set aside; run the week")
    return version, people, faults


def _for_staff(version: Version, people: People, day: date) -> Files:
    """The mothers among whom a trial's staff choose, if some must no longer be phoned."""
    if not version.has(formats.FOR_STAFF.name):
        return {}
    mothers = version.get(formats.FOR_STAFF)
    barred = guards.barred(mothers["user_id"], people, day)
    return encoded(formats.FOR_STAFF, mothers[~barred]) if barred.any() else {}


def _team_faults(old: Listing, people: People) -> list[str]:
    if "caller" in old.call_list and not people.tables.callers:
        return ["callers: the list was made for a team, and that table cannot be read. Mend it, or put it back"]
    return []


def _waiting(people: People, day: date, listed: Array) -> int:
    standing = people.standing(day)
    waiting = standing.must_call & (standing.reason == Reason.NONE) & ~people.dialled_since(day)
    waiting[listed[listed >= 0]] = False
    return int(waiting.sum())


def has_list(settings: Settings, day: date) -> bool:
    return Week.at(settings, Kind.LIVE, day).newest() is not None


def recheck(settings: Settings, day: date, name: str | None = None) -> Rechecked:
    """A `name` is stored with any version that it makes."""
    day = monday(day)
    guards.refuse_future(day, settings)
    with failures.shown_on_index(settings, day, live=has_list(settings, day)):
        return _recheck(settings, day, name)


def _recheck(settings: Settings, day: date, name: str | None) -> Rechecked:
    week = Week.at(settings, Kind.LIVE, day)
    erased_at_start = Erasures(settings).names
    version, people, faults = _read(settings, week, day)
    summary = version.get(formats.SUMMARY)
    scores = version.get(formats.SCORES)
    rows = find(people.roster.ids, scores["user_id"])
    old = Listing(week=day, scores=scores, call_list=version.get(formats.CALL_LIST), audit=summary.audit, rows=rows)

    faults += _roster_faults(old, summary, people) + _team_faults(old, people)
    revision = revise(old, people, trusted=not faults)
    follow_up = people.standing(day).follow_up
    follow_up_file = outputs.follow_up_file(follow_up)
    new_follow_up = not _has_follow_up(version, follow_up_file) and (revision.changes_the_list or not faults)

    for_staff = _for_staff(version, people, day)

    resumed = not version.is_installed
    week.install()
    number = version.number
    if revision.changes_the_list or new_follow_up or for_staff:
        number += 1
        summary = summary.model_copy(update={"follow_up": len(follow_up)})
        files, summary = _revised(version, old, revision, summary, people)
        guards.refuse_new_erasure(settings, erased_at_start)
        if not week.publish(files | follow_up_file | for_staff, version.manifest, number, name):
            return replace(recheck(settings, day, name), overtaken=True)
    if faults:
        write_failure(settings, day)
    else:
        week.clear_failure()
    index.refresh(settings)
    return Rechecked(
        folder=week.folder,
        version=number,
        calls=len(revision.call_list),
        withdrawn=len(revision.withdrawn),
        added=len(revision.added),
        corrected=revision.corrected,
        reassigned=revision.reassigned,
        for_staff=bool(for_staff),
        waiting=_waiting(people, day, rows[revision.rank > 0]),
        follow_up=len(follow_up) if new_follow_up else None,
        resumed=resumed,
        overtaken=False,
        passed=summary.audit.passed,
        is_new=resumed or number > version.number or bool(name and version.was_made_by(name)),
        faults=faults,
    )
