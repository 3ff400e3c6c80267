"""Reads the tables from wherever they are, and reports every fault in them together."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import Protocol, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from scheduler import memory
from scheduler.config import Settings, Table
from scheduler.errors import InputError
from scheduler.holds.causes import Hold
from scheduler.records.days import NEVER
from scheduler.records.tables import Roster, ServiceCalls
from scheduler.records.team import Callers, MustCall, Team
from scheduler.sources.chunk import FEW, Chunk, Tally
from scheduler.sources.engines import local
from scheduler.sources.formats import files
from scheduler.sources.formats.locating import is_wildcard, locate
from scheduler.sources.tables import callers, interventions, must_call, roster, snapshots
from scheduler.sources.tables.feed import Feed, gather
from scheduler.store.folder import Folder

MOST_PROBLEMS = 40  # that one message lists


class Source(Protocol):
    """A folder of files, or a database."""

    def chunks(self, tally: Tally) -> Iterator[Chunk]: ...

    def weekly_states(self, week: date, tally: Tally) -> pa.Table: ...


class _Files:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = Folder.at(settings.data, settings)

    def chunks(self, tally: Tally) -> Iterator[Chunk]:
        paths = locate(self.folder, self.settings, tally)
        if tally.table == "beneficiaries" and is_wildcard(self.settings.tables.get(tally.table, "")):
            paths = snapshots.current(self.folder, paths, self.settings, tally)
        return files.read(self.folder, paths, self.settings, tally)

    def weekly_states(self, week: date, tally: Tally) -> pa.Table:
        if self.settings.engine == "spark":
            from scheduler.sources.engines import spark

            return spark.summarise(locate(self.folder, self.settings, tally), self.settings, week, tally)
        return local.summarise(self.chunks(tally), self.settings, week)


@contextmanager
def _open(settings: Settings) -> Iterator[Source]:
    if is_database(settings):
        from scheduler.sources.engines.connection import connect

        with connect(settings) as database:
            yield database
    else:
        yield _Files(settings)


def _problems(tallies: list[Tally], settings: Settings) -> list[str]:
    for tally in tallies:
        if not tally.problems and tally.doubtful.total() > max(FEW, settings.max_doubtful_share * tally.rows):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in (+tally.doubtful).items())
            tally.refuse(
                f"{tally.origin}: of {tally.rows:,} rows, there are {kinds}. "
                f"That is more than max_doubtful_share = {settings.max_doubtful_share:g} allows"
            )
    problems = list(dict.fromkeys(problem for tally in tallies for problem in tally.problems.values()))
    if len(problems) > MOST_PROBLEMS:
        return [*problems[:MOST_PROBLEMS], f"and {len(problems) - MOST_PROBLEMS} more"]
    return problems


def _conclude(tallies: list[Tally], settings: Settings) -> None:
    if problems := _problems(tallies, settings):
        raise InputError(*problems)


@dataclass(frozen=True)
class Tables:
    """All but the call log, with the holds that their cells call for."""

    roster: Roster
    calls: ServiceCalls
    holds: list[Hold]
    callers: Callers | None
    must_call: MustCall

    @property
    def team(self) -> Team | None:
        return self.callers.team if self.callers else None


@dataclass(frozen=True)
class Inputs:
    tables: Tables
    feed: Feed
    tallies: list[Tally]


def _tallies() -> dict[Table, Tally]:
    return {table: Tally(table) for table in get_args(Table)}


def _tables(source: Source, settings: Settings, tallies: dict[Table, Tally]) -> Tables | None:
    of_roster = tallies["beneficiaries"]
    of_attempts = tallies["interventions"]
    rota = mothers = None
    with tallies["callers"].noting_faults():
        rota = callers.read(source.chunks(tallies["callers"]), tallies["callers"])
    of_roster.matched = tuple(rota.cells) if rota else ()
    attempts = interventions.read([], None, settings, of_attempts)
    with of_roster.noting_faults():
        mothers = roster.read(source.chunks(of_roster), settings, of_roster)
    with of_attempts.noting_faults():
        ids = mothers.ids if mothers else None
        attempts = interventions.read(source.chunks(of_attempts), ids, settings, of_attempts)
    if mothers is None:
        return None
    asked = must_call.read([], mothers.ids, settings, tallies["must_call"])
    with tallies["must_call"].noting_faults():
        asked = must_call.read(source.chunks(tallies["must_call"]), mothers.ids, settings, tallies["must_call"])
    return Tables(
        roster=mothers,
        calls=attempts,
        holds=[hold for tally in tallies.values() for hold in tally.holds],
        callers=callers.matched(rota, mothers, tallies["callers"]) if rota else None,
        must_call=asked,
    )


def read_what_can_be(settings: Settings) -> tuple[Tables, list[str]]:
    """The tables, and any faults outside the roster. One bad sheet must not hide a loss on another."""
    tallies = _tallies()
    with _open(settings) as source:
        tables = _tables(source, settings, tallies)
    _conclude([tallies.pop("beneficiaries")], settings)
    assert tables  # or the tally would have held a problem
    return tables, _problems(list(tallies.values()), settings)


def read_sheets(
    folder: Folder, paths: list[str], ids: pd.Series, settings: Settings
) -> tuple[ServiceCalls, list[Hold]]:
    """Return the calls and holds on sheets that were never handed in. What cannot be read of them is passed over."""
    tally = Tally("interventions")
    calls = interventions.read(files.read(folder, paths, settings, tally), ids, settings, tally)
    return calls, tally.holds


def is_database(settings: Settings) -> bool:
    return bool(re.match(r"(?i)(postgres(ql)?|mysql|mariadb)(\+\w+)?://", settings.data))


def stamps(settings: Settings) -> dict[str, str]:
    """Return a text for each file of the tables, but for the call log's, that changes when the file does."""
    if is_database(settings):
        return {}
    folder = Folder.at(settings.data, settings)
    paths = []
    for tally in _tallies().values():
        with tally.noting_faults():
            paths += locate(folder, settings, tally) if tally.table != "calls" else []
    return folder.stamps_of(paths)


def read(settings: Settings, first: date, last: date) -> Inputs:
    """Everything that the weeks from `first` to `last` need, in one pass over the call log.

    The log is read after the roster, and not beside it, because each takes most of a run's memory.
    """
    by_table = _tallies()
    of_calls = by_table["calls"]
    tallies = list(by_table.values())
    feed = None
    with _open(settings) as source:
        tables = _tables(source, settings, by_table)
        mothers = by_table["beneficiaries"].rows
        memory.give_back(mothers)
        # A table past a limit is refused at once, without the wait for the call log.
        if not any(tally.past_limit for tally in tallies):
            with of_calls.noting_faults():
                states = source.weekly_states(last, of_calls)
                memory.give_back(mothers)
                feed = gather(states, tables.roster, first, last, of_calls, settings) if tables else None
                del states
    _conclude(tallies, settings)
    assert tables and feed
    memory.give_back(mothers)
    registered = np.where(tables.roster.registered == NEVER, feed.first_day, tables.roster.registered)
    tables = replace(tables, roster=replace(tables.roster, registered=registered))
    return Inputs(tables=tables, feed=feed, tallies=tallies)
