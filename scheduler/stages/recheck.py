"""Brings a published list up to date: withdraws whoever must not be phoned, fills her place, and corrects contacts."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from scheduler.cohort import drift, eligibility
from scheduler.cohort.eligibility import Reason, Standing
from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.fairness.audit import reaudit
from scheduler.fairness.refill import Groups, refill
from scheduler.records.bits import Array
from scheduler.records.days import day_number, monday
from scheduler.records.ids import find
from scheduler.records.labels import key, phone_digits
from scheduler.records.twins import on_numbers
from scheduler.report import index
from scheduler.sources import inputs
from scheduler.sources.chunk import FEW
from scheduler.stages import outputs, upkeep
from scheduler.store import history, sheet
from scheduler.store.versions import LIVE, Files, Week

MOST_MISSING = 0.02  # of the week's mothers; a roster that drops those who finish loses about 1.5% a week
OFF_ROSTER = "no longer on the roster"
SHARES_PHONE = "now shares a phone with another mother on the list"


class _Published:
    """The newest version of a week."""

    def __init__(self, week: Week) -> None:
        self.week = week
        self.version = week.version()
        self.manifest = week.manifest(self.version)
        self.summary = json.loads(self.read("summary.json"))
        self.scores = history.table(week, "scores.parquet", self.version)
        self.draw = history.table(week, "draw.parquet", self.version)
        self.call_list = sheet.from_csv(self.read("call_list.csv"))

    def read(self, name: str) -> bytes:
        return self.week.read(name, self.version)

    def has(self, name: str) -> bool:
        return name in self.manifest["files"]


@dataclass(frozen=True)
class _Revision:
    """The list as it should now be. Mothers are rows of the week's scores."""

    rank: Array  # 0 for those who are not on it
    withdrawn: dict[int, str]  # with the reason
    added: list[int]
    call_list: pd.DataFrame
    corrected: int  # mothers who stay, and whose contact details changed
    calls: list[Array]  # by group, for each attribute

    @property
    def changes_the_list(self) -> bool:
        return bool(self.withdrawn or self.corrected)


def _roster_faults(old: _Published, people: People, rows: Array) -> list[str]:
    faults, _ = drift.compare(people.roster, int((rows >= 0).sum()), old.summary["roster"], people.settings)
    missing = int((rows < 0).sum())
    if missing > max(FEW, MOST_MISSING * len(rows)):
        faults.append(f"{missing:,} of the week's {len(rows):,} ids are no longer on it")
    if people.settings.accept_roster_change:
        return []
    return [f"roster: {fault}. Mend it, or go on with --accept-roster-change" for fault in faults]


def _leaving(old: _Published, people: People, standing: Standing, rows: Array, trusted: bool) -> dict[int, str]:
    """Inputs that look broken still withdraw those whom they mark, but nobody for what they lack."""
    leaving = {}
    staying = []
    for mother in old.scores.query("selected").sort_values("rank").index:
        reason = Reason(standing.reason[rows[mother]]) if rows[mother] >= 0 else None
        if reason in (None, Reason.NO_NUMBER) and not trusted:
            continue
        if reason is Reason.NONE:
            staying.append(mother)
        else:
            leaving[mother] = OFF_ROSTER if reason is None else reason.text
    if trusted:
        doubled = eligibility.repeated(people.roster.numbers[rows[staying]])
        leaving |= dict.fromkeys(np.array(staying, int)[doubled].tolist(), SHARES_PHONE)
    return leaving


def _candidates(old: _Published, people: People, standing: Standing, rows: Array, week: date) -> Array:
    """Who may take a place: eligible then and now, and neither listed nor phoned in this week or a later one."""
    attempts = people.calls.attempts
    taken = np.zeros(len(people.roster.ids), bool)
    taken[attempts.mothers[attempts.dialled & (attempts.days >= day_number(week))]] = True
    taken[people.history.listed_since(week)] = True
    taken |= on_numbers(people.roster.numbers, people.roster.numbers[taken])
    free = (standing.reason == Reason.NONE) & ~taken
    return old.scores["eligible"].to_numpy() & (rows >= 0) & free[rows]


def _corrected(before: pd.DataFrame, after: pd.DataFrame) -> int:
    """How many mothers on both lists have other contact details. Another spelling of the same is no change."""
    both = after["user_id"][after["user_id"].isin(before["user_id"])]
    then = before.set_index("user_id").loc[both]
    now = after.set_index("user_id").loc[both]
    differs = np.zeros(len(both), bool)
    for name in now.columns.drop("rank"):
        cells = [then.get(name, pd.Series("", both, dtype="str")), now[name]]
        was, has = (phone_digits(column) if name == "phone" else column.map(key) for column in cells)
        differs |= was.to_numpy() != has.to_numpy()
    return int(differs.sum())


def _revise(old: _Published, people: People, standing: Standing, rows: Array, week: date, trusted: bool) -> _Revision:
    groups = Groups(people.roster, rows, old.summary["audit"])
    leaving = _leaving(old, people, standing, rows, trusted)
    gone = np.array(list(leaving), int)
    rank = old.scores["rank"].to_numpy().copy()
    vacated = {mother: int(rank[mother]) for mother in leaving}
    rank[gone] = 0
    if not trusted:
        calls = [(before - lost).clip(0) for before, lost in zip(groups.published, groups.count(gone), strict=True)]
        return _Revision(rank, leaving, [], old.call_list[old.call_list["rank"].isin(rank[rank > 0])], 0, calls)

    merit = np.where(_candidates(old, people, standing, rows, week), old.scores["index"], -np.inf)
    added = refill(rank, vacated, groups, merit, people.roster.numbers[rows])
    order = np.flatnonzero(rank)[np.argsort(rank[rank > 0])]
    call_list = sheet.call_list(people.roster, rows[order])
    call_list = call_list.assign(rank=rank[order], user_id=old.scores["user_id"].array[order])
    calls = groups.count(order) if leaving else groups.published
    return _Revision(rank, leaving, added, call_list, _corrected(old.call_list, call_list), calls)


def _files(old: _Published, revision: _Revision, standing: Standing, week: date) -> tuple[Files, dict[str, Any]]:
    files = {name: old.read(name) for name in old.manifest["files"]}
    summary = old.summary | {"follow_up": len(standing.follow_up)}
    if revision.changes_the_list:
        files |= outputs.list_files(revision.call_list, week, live=True)
        summary["corrected"] = summary.get("corrected", 0) + revision.corrected
    if revision.withdrawn:
        withdrawn = old.scores.iloc[list(revision.withdrawn)][["rank", "user_id"]]
        withdrawn = withdrawn.assign(reason=pd.array(list(revision.withdrawn.values()), dtype="str"))
        if old.has("withdrawn.csv"):
            withdrawn = pd.concat([sheet.from_csv(old.read("withdrawn.csv")), withdrawn])
        summary |= {"audit": reaudit(summary["audit"], revision.calls), "withdrawn": len(withdrawn)}
        files["withdrawn.csv"] = sheet.to_csv(withdrawn)
        files["scores.parquet"] = history.to_parquet(old.scores.assign(rank=revision.rank, selected=revision.rank > 0))
        added = old.scores["user_id"].iloc[revision.added]
        files["draw.parquet"] = history.to_parquet(history.with_extras(old.draw, added))
    files["follow_up.csv"] = outputs.follow_up_file(standing.follow_up)
    return files | outputs.verdict_files(summary), summary


def _account(week: Week, revision: _Revision, resumed: bool, follow_up: int | None) -> list[str]:
    """What changed, in sentences. `follow_up` is the length of follow_up.csv, if that changed."""
    said = []
    if resumed:
        said.append("An earlier command was interrupted, and its version of the list is now in place.")
    if revision.withdrawn:
        said.append(f"{len(revision.withdrawn)} withdrawn and {len(revision.added)} added.")
    if revision.corrected:
        said.append(f"Contact details corrected for {revision.corrected}.")
    if said:
        said.append(f"Give callers the new list, {week.folder}/call_list.xlsx, and take back the old one.")
    elif follow_up is None:
        said.append(f"Nothing changed. Callers should have version {week.version()}, in {week.folder}/call_list.xlsx.")
    else:
        said.append("The list stands.")
    if follow_up is not None:
        said.append(f"{week.folder}/follow_up.csv now lists {follow_up:,}.")
    return said


def recheck(settings: Settings, day: date) -> str:
    start = monday(day)
    upkeep.refuse_future(start, settings)
    week = Week.at(settings, LIVE, start)
    if not week.version():
        raise InputError(f"{week.folder}: the week is not published, so there is no list to recheck")
    old = _Published(week)
    # The list is judged by the attributes, and the rest, that it was drawn under.
    drawn_under = {name: old.manifest["settings"][name] for name in ("second_attribute", "rest_weeks")}
    settings = Settings.model_validate(dict(settings) | drawn_under)
    tables, faults = inputs.read_what_can_be(settings)
    people = People.of(tables, settings, start, start).record_holds()
    upkeep.tidy(settings)
    if not week.version():
        raise InputError(f"{week.folder}: its list was made before the week began, and is set aside; run the week")

    rows = find(people.roster.ids, old.scores["user_id"])
    faults += _roster_faults(old, people, rows)
    standing = people.standing(start)
    revision = _revise(old, people, standing, rows, start, trusted=not faults)
    follow_up = old.read("follow_up.csv") if old.has("follow_up.csv") else outputs.follow_up_file([])
    follow_up_changed = follow_up != outputs.follow_up_file(standing.follow_up)
    follow_up_changed &= revision.changes_the_list or not faults

    resumed = week.install()
    passed = old.summary["audit"]["passed"]
    if revision.changes_the_list or follow_up_changed:
        files, summary = _files(old, revision, standing, start)
        details = {name: old.manifest[name] for name in ("week", "backfill", "settings", "inputs", "learner")}
        if not week.publish(files, details, old.version + 1):
            return f"Another command changed the list meanwhile. {recheck(settings, start)}"
        passed = summary["audit"]["passed"]
    index.refresh(settings)

    said = _account(week, revision, resumed, len(standing.follow_up) if follow_up_changed else None)
    if not passed:
        said.append("It no longer passes the audit; see the report.")
    if faults:
        raise InputError(" ".join(said), *faults)
    return " ".join(said)
