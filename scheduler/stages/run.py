"""One attempt at one week, and the records that its stages hand to each other."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TypeVar, cast

from pydantic import JsonValue

from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.days import monday
from scheduler.records.findings import Finding
from scheduler.report import index
from scheduler.stages.decision import NO_VERSION, Action, Situation
from scheduler.store import handover
from scheduler.store.folder import Folder
from scheduler.store.formats import CALL_LIST, FOLLOW_UP, REPORT, SHEETS, SUMMARY
from scheduler.store.versions import WORK, Kind, Version, Week

Record = TypeVar("Record")


class Start(Finding, frozen=True):
    """What extract found, and decided."""

    settings: dict[str, JsonValue]
    newest: int
    supersede: bool
    action: Action


@dataclass(frozen=True)
class Result:
    """What a run did."""

    action: Action
    week: date
    version: int
    folder: Folder
    is_new: bool  # this run made the version, or put it in place

    def __str__(self) -> str:
        if self.action.makes_a_list:
            return f"Published version {self.version} of the week of {self.week}."
        if self.action is Action.RESUME:
            return f"The week of {self.week} was already published, but only now is version {self.version} in place."
        return f"The week of {self.week} was already published, and stands."

    def account(self) -> str:
        """What the week now has: its version, calls, verdict and files."""
        version = Version(self.folder, self.version)
        summary = version.get(SUMMARY)
        verdict, _ = index.verdict(Week(self.folder), summary)
        calls = len(version.get(CALL_LIST))
        lists = "" if summary.backfill else " (and .xlsx)"
        lines = [
            f"Version {self.version}: {calls:,} calls. {'A replay' if summary.backfill else verdict}.",
            *(f"Concern:   {concern}" for concern in index.concerns(summary)),
            f"Call list: {self.folder}/{CALL_LIST.name}{lists}",
            f"Report:    {self.folder}/{REPORT}",
        ]
        if any(name.startswith(f"{SHEETS}/") for name in version.manifest.files):
            lines.append(f"Sheets:    {self.folder}/{SHEETS}/ (one for each caller)")
        if summary.follow_up:
            lines.append(f"Follow up: {self.folder}/{FOLLOW_UP.name} ({summary.follow_up:,} to follow up)")
        if not self.is_new and not summary.backfill:
            lines.append("To bring it up to date with the roster and the returned sheets: faircall recheck")
        return "\n".join(lines)


@dataclass
class Run:
    """With a `name`, each stage's record is stored, for the next process to find."""

    settings: Settings
    week: date  # any day of it
    backfill: bool = False
    replace: bool = False
    name: str | None = None
    top_up: bool = False  # add to the published list
    people: People | None = field(default=None, repr=False)  # never stored, since it holds names and phones
    _records: dict[type, object] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.week = monday(self.week.date() if isinstance(self.week, datetime) else self.week)

    @property
    def target(self) -> Week:
        return Week.at(self.settings, Kind.BACKFILL if self.backfill else Kind.LIVE, self.week)

    @property
    def work(self) -> Folder:
        """Shared by all runs."""
        return Folder.out(self.settings) / WORK

    @property
    def _own(self) -> str:
        return f"{self.week}-{self.name}"

    def put(self, record: object) -> None:
        self._records[type(record)] = record
        if self.name:
            handover.save(self.work / self._own, type(record).__name__.lower(), record)

    def get(self, kind: type[Record]) -> Record:
        if kind not in self._records:
            self._records[kind] = handover.load(self.work / self._own, kind.__name__.lower(), kind)
        return cast(Record, self._records[kind])

    @property
    def has_records(self) -> bool:
        return Start in self._records or handover.has(self.work / self._own, "start")

    def own_version(self, after: int = NO_VERSION) -> int | None:
        """The version that an earlier try of this run claimed."""
        newest = self.target.newest()
        if not (self.name and newest):
            return None
        newest_first = range(newest.number, after, -1)
        return next((n for n in newest_first if Version(newest.folder, n).was_made_by(self.name)), None)

    def start(self) -> Start:
        start = self.get(Start)
        for name, value in self.settings.deciding().items():
            if start.settings.get(name) != value:
                raise InputError(f"setting {name} has changed since this run began; run the week again from extract")
        return start

    def situation(self, start: Start) -> Situation:
        newest = self.target.newest()
        return Situation(
            newest=newest.number if newest else NO_VERSION,
            installed=bool(newest and newest.is_installed),
            newest_at_start=start.newest,
            supersede=start.supersede,
        )

    def abandon(self) -> None:
        """Removes what its stages stored, which holds ids."""
        if self.name:
            self.work.remove(self._own)
            self.work.remove_if_empty()

    def finish(self) -> None:
        """Removes its stored stages, and those that failed live runs left in earlier weeks."""
        if not self.backfill:
            for name in self.work.list():
                week, is_live, _ = name.partition("-live-")
                if is_live and week < str(self.week):
                    self.work.remove(name)
        self.abandon()
