"""Reads the tables from wherever they are, and reports every fault in them together."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import Protocol, get_args

import numpy as np
import pyarrow as pa

from scheduler import memory
from scheduler.config import Settings, Table
from scheduler.errors import InputError
from scheduler.holds.causes import Hold
from scheduler.holds.decisions import Answer
from scheduler.records.days import NEVER
from scheduler.records.tables import Roster, ServiceCalls
from scheduler.records.team import Callers, MustCall
from scheduler.sources import interventions, undeclared
from scheduler.sources.cells import statuses
from scheduler.sources.chunk import Chunk
from scheduler.sources.files import reading
from scheduler.sources.files.source import Files
from scheduler.sources.report import FEW, ReadReport
from scheduler.sources.roles import Roles
from scheduler.sources.tables import callers, must_call, opt_outs, roster
from scheduler.sources.tables.feed import STRANGERS, Feed, gather, holds_in_the_log
from scheduler.store.folder import Folder
from scheduler.store.sheet_cache import SheetCache

MOST_PROBLEMS = 40  # that one message lists
_RETURNED = "returned"  # the names of the two caches of sheets
_TYPED_IN = "typed-in"
_NO_EXCLUSIONS = (
    "no column exit_date or do_not_call, so mothers who left or opted out would be called; map one under "
    "columns.beneficiaries, set callable_when, add a table opt_outs, or set keeps_no_exclusions if the programme "
    "records neither"
)
_IF_STRANGERS = (
    ". Export the ids in the same form as the roster's or, if the log has phone numbers in their place, "
    'set match_calls_by = "phone"'
)

Reports = dict[Table, ReadReport]


class Source(Protocol):
    """A folder of files, or a database."""

    def chunks(self, roles: Roles) -> Iterator[Chunk]: ...

    def weekly_states(self, week: date, roles: Roles) -> pa.Table: ...

    def unread(self, reports: list[ReadReport], roster: Roster | None) -> list[str]:
        """Return a question about each part of the source that no table has read."""


def is_database(settings: Settings) -> bool:
    return bool(re.match(r"(?i)(postgres(ql)?|mysql|mariadb)(\+\w+)?://", settings.data))


@contextmanager
def open_source(settings: Settings, cache: SheetCache | None = None) -> Iterator[Source]:
    if is_database(settings):
        from scheduler.sources.engines.connection import connect

        with connect(settings) as database:
            yield database
    else:
        yield Files(settings, cache)


@dataclass(frozen=True)
class Tables:
    """All but the call log, with the holds that their cells call for."""

    roster: Roster
    calls: ServiceCalls
    holds: list[Hold]
    answers: list[Answer]
    cache: SheetCache
    callers: Callers | None
    visitors: Callers | None
    must_call: MustCall


@dataclass(frozen=True)
class Inputs:
    tables: Tables
    feed: Feed
    reports: list[ReadReport]


def _new_reports() -> Reports:
    return {table: ReadReport(table) for table in get_args(Table)}


def _read_tables(source: Source, cache: SheetCache, settings: Settings, reports: Reports) -> Tables | None:
    """Return all but the call log, or None if the roster cannot be read."""

    def chunks(table: Table, matched: tuple[str, ...] = ()) -> Iterator[Chunk]:
        with reports[table].noting_faults():
            yield from source.chunks(Roles(settings, reports[table], matched))

    rotas: dict[Table, callers.Rota] = {}
    teams: list[Table] = ["callers", "visitors"] if settings.visit_budget else ["callers"]
    for table in teams:
        with reports[table].noting_faults():
            if rota := callers.read(chunks(table), reports[table]):
                rotas[table] = rota
    mothers = None
    with reports["beneficiaries"].noting_faults():
        to_match = dict.fromkeys(column for rota in rotas.values() for column in rota.cells)
        mothers = roster.read(chunks("beneficiaries", tuple(to_match)), settings, reports["beneficiaries"])
    staff = [name for rota in rotas.values() for name in rota.names]
    attempts = ServiceCalls.none()
    with reports["interventions"].noting_faults():
        attempts = interventions.read(
            chunks("interventions"), mothers, staff, cache, settings, reports["interventions"]
        )
    if mothers is None:
        for table in teams:
            reports[table].undeclared.clear()  # only the roster can show whether they match its columns
        return None
    requests = must_call.read([], mothers.ids, settings)
    with reports["must_call"].noting_faults():
        requests = must_call.read(chunks("must_call"), mothers.ids, settings)
    with reports["opt_outs"].noting_faults():
        mothers = opt_outs.applied(chunks("opt_outs"), mothers)
    has_exclusions = mothers.filled.keys() & {"exit_date", "do_not_call"} or reports["opt_outs"].origin
    if not (has_exclusions or settings.callable_when or settings.keeps_no_exclusions):
        reports["beneficiaries"].questions.append(f"{reports['beneficiaries'].origin}: {_NO_EXCLUSIONS}")
    matched = {table: callers.matched(rota, mothers, Roles(settings, reports[table])) for table, rota in rotas.items()}
    return Tables(
        roster=mothers,
        calls=attempts,
        holds=[hold for report in reports.values() for hold in report.holds],
        answers=reports["interventions"].answers,
        cache=cache,
        callers=matched.get("callers"),
        visitors=matched.get("visitors"),
        must_call=requests,
    )


def _faults(source: Source, reports: Reports, tables: Tables | None, settings: Settings) -> list[str]:
    """Return every problem and question, once the tables have been read."""
    found = []
    for report in reports.values():
        if not report.problems and report.doubtful.total() > max(FEW, settings.max_doubtful_share * report.rows):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in (+report.doubtful).items())
            advice = _IF_STRANGERS if report.table == "calls" and report.doubtful[STRANGERS] else ""
            report.refuse(
                f"{report.origin}: of {report.rows:,} rows, there are {kinds}. "
                f"That is more than max_doubtful_share = {settings.max_doubtful_share:g} allows{advice}"
            )
        undeclared.ask(report, settings)
        statuses.ask(report)
        found += [*report.problems.values(), *report.questions]
    with (extra := ReadReport("beneficiaries")).noting_faults():
        found += source.unread(list(reports.values()), tables.roster if tables else None)
    found = list(dict.fromkeys([*found, *extra.problems.values()]))
    return found if len(found) <= MOST_PROBLEMS else [*found[:MOST_PROBLEMS], f"and {len(found) - MOST_PROBLEMS} more"]


def read_what_can_be(settings: Settings) -> tuple[Tables, list[str]]:
    """Return all but the call log, and any faults that leave the roster readable. They must not hide a loss."""
    reports = _new_reports()
    cache = SheetCache(settings, _RETURNED)
    with open_source(settings, cache) as source:
        tables = _read_tables(source, cache, settings, reports)
        faults = _faults(source, reports, tables, settings)
    if tables is None or reports["beneficiaries"].problems:
        raise InputError(*faults)
    return tables, faults


@dataclass(frozen=True)
class Survey:
    """What can be read under settings that may be incomplete."""

    reports: Reports
    roster: Roster | None
    states: pa.Table | None  # the weekly query's result


def survey(source: Source, settings: Settings, week: date) -> Survey:
    reports = _new_reports()
    tables = _read_tables(source, SheetCache(settings, _RETURNED), settings, reports)
    states = None
    with reports["calls"].noting_faults():
        states = source.weekly_states(week, Roles(settings, reports["calls"]))
    return Survey(reports, tables.roster if tables else None, states)


def typed_in_place(paths: list[str], tables: Tables, settings: Settings) -> Tables:
    """Return the tables with only the calls, holds and answers of these workbooks in OUT, which were never handed in.

    What cannot be read of them is passed over.
    """
    report = ReadReport("interventions")
    out = Folder.out(settings)
    cache = SheetCache(settings, _TYPED_IN)
    chunks = reading.read(out, cache.unread(out, paths), Roles(settings, report))
    team = [name for staff in (tables.callers, tables.visitors) if staff for name in staff.names]
    calls = interventions.read(chunks, tables.roster, team, cache, settings, report)
    return replace(tables, calls=calls, holds=report.holds, answers=report.answers, cache=cache)


def stamps(settings: Settings) -> dict[str, str]:
    """Return a text for each file of the tables, but for the call log's, that changes when the file does."""
    if is_database(settings):
        return {}
    data = Files(settings).data
    paths = []
    for report in _new_reports().values():
        with report.noting_faults():
            paths += data.paths(report) if report.table != "calls" else []
    return data.folder.stamps_of(paths)


def read(settings: Settings, first: date, last: date) -> Inputs:
    """Return all that the weeks from `first` to `last` need, in one pass over the call log.

    The log is read after the roster, and not beside it, because each takes most of a run's memory.
    """
    reports = _new_reports()
    of_calls = reports["calls"]
    feed = None
    cache = SheetCache(settings, _RETURNED)
    with open_source(settings, cache) as source:
        tables = _read_tables(source, cache, settings, reports)
        mothers = reports["beneficiaries"].rows
        memory.give_back(mothers)
        if not any(report.past_limit for report in reports.values()):
            with of_calls.noting_faults():
                states = source.weekly_states(last, Roles(settings, of_calls))
                memory.give_back(mothers)
                feed = gather(states, tables.roster, first, last, of_calls, settings) if tables else None
                del states
        if faults := _faults(source, reports, tables, settings):
            raise InputError(*faults)
    assert tables and feed
    memory.give_back(mothers)
    registered = np.where(tables.roster.registered == NEVER, feed.first_day, tables.roster.registered)
    holds = tables.holds + holds_in_the_log(tables.roster, of_calls, settings)
    tables = replace(tables, roster=replace(tables.roster, registered=registered), holds=holds)
    return Inputs(
        tables=tables,
        feed=feed,
        reports=[report for table, report in reports.items() if table != "visitors" or settings.visit_budget],
    )
