"""One attempt at one week, and the records that its stages hand to each other."""

from copy import copy
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TypeVar, cast

from pydantic import JsonValue

from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.channel import Channel
from scheduler.records.days import monday
from scheduler.records.findings import Finding
from scheduler.remedies import Advice, StartAgain
from scheduler.stages.decision import NO_VERSION, Action
from scheduler.store import handover
from scheduler.store.folder import Folder
from scheduler.store.formats import name_for
from scheduler.store.versions import WORK, Kind, Version, Week

Record = TypeVar("Record")


class Start(Finding, frozen=True):
    """The first stage's record: the settings, the week's newest version, and what the run is to do."""

    settings: dict[str, JsonValue]  # as they were given
    budget: int  # a top-up may have a larger one than was given
    visit_budget: int | None
    newest: int
    supersede: bool
    action: Action


@dataclass
class Run:
    """One attempt at one week: its settings, its options and the records of its stages.

    If it has a `name`, each record is also stored in `out`, so that the next stage can run in another process.
    """

    settings: Settings
    week: date  # any day of the week; it is changed to the Monday
    backfill: bool = False
    replace: bool = False
    name: str | None = None
    top_up: bool = False  # add to the published list
    recheck_only: bool = False  # never draw a list
    people: People | None = field(default=None, repr=False)  # never stored, since it holds names and phones
    channel: Channel = field(default=Channel.CALL, init=False)
    _records: dict[str, object] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.week = monday(self.week.date() if isinstance(self.week, datetime) else self.week)
        self.given = self.settings.affecting_the_list()

    def use_budgets(self, budget: int, visit_budget: int | None) -> None:
        """Replace the two budgets in the run's settings."""
        self.settings = self.settings.model_copy(update={"budget": budget, "visit_budget": visit_budget})

    def for_visits(self) -> "Run":
        """Return a view of the run that has the settings for visits, and keeps its records under separate names."""
        view = copy(self)
        view.settings = self.settings.for_visits()
        view.channel = Channel.VISIT
        return view

    def _key(self, kind: type) -> str:
        return name_for(kind.__name__.lower(), self.channel)

    @property
    def target(self) -> Week:
        """Return the stored week that the run publishes to, live or backfill."""
        return Week.at(self.settings, Kind.BACKFILL if self.backfill else Kind.LIVE, self.week)

    @property
    def work(self) -> Folder:
        """Return the folder in which all runs store the records of their stages."""
        return Folder.out(self.settings) / WORK

    @property
    def _folder_name(self) -> str:
        return f"{self.week}-{self.name}"

    def put(self, record: object) -> None:
        """Keep a stage's record under its type, and store it if the run has a name."""
        self._records[self._key(type(record))] = record
        if self.name:
            handover.save(self.work / self._folder_name, self._key(type(record)), record)

    def mark_work(self, name: str) -> None:
        """Write a marker file with this name beside the stored records, to show which erasures they allow for."""
        if self.name:
            (self.work / self._folder_name).write(
                name, b"Faircall removes stages that were stored before an erasure.\n"
            )

    def get(self, kind: type[Record]) -> Record:
        """Return the record of this type, from memory or else from storage."""
        key = self._key(kind)
        if key not in self._records:
            self._records[key] = handover.load(self.work / self._folder_name, key, kind)
        return cast(Record, self._records[key])

    @property
    def has_records(self) -> bool:
        """Return whether the first stage's record exists, in memory or in storage."""
        return "start" in self._records or handover.has(self.work / self._folder_name, "start")

    def own_version(self, after: int = NO_VERSION) -> int | None:
        """Return the number of a version that an earlier try of this run claimed, or None. It must be above `after`."""
        newest = self.target.newest()
        if not (self.name and newest):
            return None
        for number in range(newest.number, after, -1):
            manifest = Version(newest.folder, number).archived_manifest
            if manifest and manifest.made_by == self.name:
                return number
        return None

    def start(self) -> Start:
        """Return the first stage's record, and adopt its budgets. Raise InputError if a setting has changed since."""
        start = self.get(Start)
        for name, value in self.given.items():
            if start.settings.get(name) != value:
                raise InputError(Advice(f"setting {name} has changed since this run began;", StartAgain()))
        self.use_budgets(start.budget, start.visit_budget)
        return start

    def abandon(self) -> None:
        """Remove the run's stored records, since they contain mothers' ids."""
        if self.name:
            self.work.remove(self._folder_name)
            self.work.remove_if_empty()

    def finish(self) -> None:
        """Remove the run's stored records and, if it is live, those that failed live runs of earlier weeks left."""
        if not self.backfill:
            for name in self.work.list():
                week, is_live, _ = name.partition("-live-")
                if is_live and week < str(self.week):
                    self.work.remove(name)
        self.abandon()
