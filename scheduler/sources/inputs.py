"""Reads the tables from files or a database, and reports all of their faults together."""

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
from scheduler.sources.tables.calls import STATES, UNTIMED_STATES
from scheduler.sources.tables.feed import NOT_ON_ROSTER, Feed, gather, holds_in_the_log
from scheduler.store.folder import Folder
from scheduler.store.sheet_cache import SheetCache

MAX_PROBLEMS = 40  # in one error message
_RETURNED_CACHE = "returned"  # the names of the two caches of sheets
_TYPED_IN_CACHE = "typed-in"
_NO_EXCLUSIONS = (
    "no column exit_date or do_not_call, so mothers who left or opted out would be called; map one under "
    "columns.beneficiaries, set callable_when, add a table opt_outs, or set keeps_no_exclusions if the programme "
    "records neither"
)
_UNKNOWN_IDS_ADVICE = (
    ". Export the ids in the same form as the roster's or, if the log has phone numbers in their place, "
    'set match_calls_by = "phone"'
)

Reports = dict[Table, ReadReport]


class Source(Protocol):
    """A folder of files, or a database."""

    def chunks(self, roles: Roles) -> Iterator[Chunk]:
        """Yield the rows of the table that `roles` is for."""

    def weekly_states(self, week: date, roles: Roles, wanted: pa.Schema) -> pa.Table:
        """Run sql/weekly_states.sql on the call log for the Monday `week`, and return the `wanted` columns."""

    def unread(self, reports: list[ReadReport], roster: Roster | None) -> list[str]:
        """Return a question about each part of the source that no table has read."""


def is_database(settings: Settings) -> bool:
    """Return whether the setting `data` is the URL of a PostgreSQL, MySQL or MariaDB database."""
    return bool(re.match(r"(?i)(postgres(ql)?|mysql|mariadb)(\+\w+)?://", settings.data))


@contextmanager
def open_source(settings: Settings, cache: SheetCache | None = None) -> Iterator[Source]:
    """Open the database or folder that the setting `data` names. Sheets that are in `cache` are not read again."""
    if is_database(settings):
        from scheduler.sources.engines.connection import connect

        with connect(settings) as database:
            yield database
    else:
        yield Files(settings, cache)


@dataclass(frozen=True)
class Tables:
    """Every input table except the call log, with the holds and the reviewers' answers that were found in them."""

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
    """All input tables, the summary of the call log, and a report on how each table was read."""

    tables: Tables
    feed: Feed
    reports: list[ReadReport]


def _new_reports() -> Reports:
    return {table: ReadReport(table) for table in get_args(Table)}


def _read_tables(source: Source, cache: SheetCache, settings: Settings, reports: Reports) -> Tables | None:
    """Return every table except the call log, or None if the roster cannot be read."""

    def chunks(table: Table, matched: tuple[str, ...] = ()) -> Iterator[Chunk]:
        with reports[table].collecting_faults():
            yield from source.chunks(Roles(settings, reports[table], matched))

    staff_tables: dict[Table, callers.StaffTable] = {}
    teams: list[Table] = ["callers", "visitors"] if settings.visit_budget else ["callers"]
    for table in teams:
        with reports[table].collecting_faults():
            if staff_table := callers.read(chunks(table), reports[table]):
                staff_tables[table] = staff_table
    mothers = None
    with reports["beneficiaries"].collecting_faults():
        to_match = dict.fromkeys(column for staff_table in staff_tables.values() for column in staff_table.cells)
        mothers = roster.read(chunks("beneficiaries", tuple(to_match)), settings, reports["beneficiaries"])
    staff = [name for staff_table in staff_tables.values() for name in staff_table.names]
    attempts = ServiceCalls.none()
    with reports["interventions"].collecting_faults():
        attempts = interventions.read(
            chunks("interventions"), mothers, staff, cache, settings, reports["interventions"]
        )
    if mothers is None:
        for table in teams:
            reports[table].undeclared.clear()  # only the roster can show whether they match its columns
        return None
    requests = must_call.read([], mothers.ids, settings)
    with reports["must_call"].collecting_faults():
        requests = must_call.read(chunks("must_call"), mothers.ids, settings)
    with reports["opt_outs"].collecting_faults():
        mothers = opt_outs.apply(chunks("opt_outs"), mothers)
    has_exclusions = mothers.filled.keys() & {"exit_date", "do_not_call"} or reports["opt_outs"].origin
    if not (has_exclusions or settings.callable_when or settings.keeps_no_exclusions):
        reports["beneficiaries"].questions.append(f"{reports['beneficiaries'].origin}: {_NO_EXCLUSIONS}")
    matched = {
        table: callers.match_to_roster(staff_table, mothers, Roles(settings, reports[table]))
        for table, staff_table in staff_tables.items()
    }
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


def _collect_faults(source: Source, reports: Reports, tables: Tables | None, settings: Settings) -> list[str]:
    """Return every problem and question, once the tables have been read."""
    faults = []
    for report in reports.values():
        if not report.problems and report.doubtful.total() > max(FEW, settings.max_doubtful_share * report.rows):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in (+report.doubtful).items())
            advice = _UNKNOWN_IDS_ADVICE if report.table == "calls" and report.doubtful[NOT_ON_ROSTER] else ""
            report.refuse(
                f"{report.origin}: of {report.rows:,} rows, there are {kinds}. "
                f"That is more than max_doubtful_share = {settings.max_doubtful_share:g} allows{advice}"
            )
        undeclared.ask_about_columns(report, settings)
        statuses.ask_about_unknown(report)
        faults += [*report.problems.values(), *report.questions]
    with (extra := ReadReport("beneficiaries")).collecting_faults():
        faults += source.unread(list(reports.values()), tables.roster if tables else None)
    faults = list(dict.fromkeys([*faults, *extra.problems.values()]))
    return faults if len(faults) <= MAX_PROBLEMS else [*faults[:MAX_PROBLEMS], f"and {len(faults) - MAX_PROBLEMS} more"]


def read_despite_faults(settings: Settings) -> tuple[Tables, list[str]]:
    """Return every table except the call log, and the faults that were found.

    Raise InputError only if the roster cannot be read, so that a fault in another table does not hide a reported loss.
    """
    reports = _new_reports()
    cache = SheetCache(settings, _RETURNED_CACHE)
    with open_source(settings, cache) as source:
        tables = _read_tables(source, cache, settings, reports)
        faults = _collect_faults(source, reports, tables, settings)
    if tables is None or reports["beneficiaries"].problems:
        raise InputError(*faults)
    return tables, faults


@dataclass(frozen=True)
class Survey:
    """The parts of the inputs that can be read with settings that may be incomplete."""

    reports: Reports
    roster: Roster | None
    states: pa.Table | None  # the weekly query's result


def survey(source: Source, settings: Settings, week: date) -> Survey:
    """Read as much as possible for `faircall setup`. Faults are recorded in the reports, and are not raised."""
    reports = _new_reports()
    tables = _read_tables(source, SheetCache(settings, _RETURNED_CACHE), settings, reports)
    states = None
    with reports["calls"].collecting_faults():
        states = source.weekly_states(week, Roles(settings, reports["calls"]), UNTIMED_STATES)
    return Survey(reports, tables.roster if tables else None, states)


def read_edited_workbooks(paths: list[str], tables: Tables, settings: Settings) -> Tables:
    """Return `tables` with its service calls, holds and answers replaced by those of the workbooks at `paths`.

    These are workbooks in `out` that someone typed into and never handed in. What cannot be read in them is skipped.
    """
    report = ReadReport("interventions")
    out = Folder.out(settings)
    cache = SheetCache(settings, _TYPED_IN_CACHE)
    chunks = reading.read(out, cache.unread(out, paths), Roles(settings, report))
    team = [name for staff in (tables.callers, tables.visitors) if staff for name in staff.names]
    calls = interventions.read(chunks, tables.roster, team, cache, settings, report)
    return replace(tables, calls=calls, holds=report.holds, answers=report.answers, cache=cache)


def file_stamps(settings: Settings) -> dict[str, str]:
    """Return a stamp for each input file except the call log's. It changes when the file does. A database has none."""
    if is_database(settings):
        return {}
    data = Files(settings).data
    paths = []
    for report in _new_reports().values():
        with report.collecting_faults():
            paths += data.paths(report) if report.table != "calls" else []
    return data.folder.stamps_of(paths)


def read(settings: Settings, first: date, last: date, with_times: bool = True) -> Inputs:
    """Read all inputs for the weeks from `first` to `last`, in one pass over the call log.

    Raise InputError with all the faults that were found. The log is read after the roster, and not at the same time,
    because each takes most of a run's memory. `with_times` also counts when each mother picks up, which nearly doubles
    the time and the memory that the log takes.
    """
    reports = _new_reports()
    calls_report = reports["calls"]
    feed = None
    cache = SheetCache(settings, _RETURNED_CACHE)
    with open_source(settings, cache) as source:
        tables = _read_tables(source, cache, settings, reports)
        roster_size = reports["beneficiaries"].rows
        memory.release_memory(roster_size)
        if not any(report.past_limit for report in reports.values()):
            with calls_report.collecting_faults():
                states = source.weekly_states(
                    last, Roles(settings, calls_report), STATES if with_times else UNTIMED_STATES
                )
                memory.release_memory(roster_size)
                feed = gather(states, tables.roster, first, last, calls_report, settings) if tables else None
                del states
        if faults := _collect_faults(source, reports, tables, settings):
            raise InputError(*faults)
    assert tables and feed
    memory.release_memory(roster_size)
    registered = np.where(tables.roster.registered == NEVER, feed.first_day, tables.roster.registered)
    holds = tables.holds + holds_in_the_log(tables.roster, calls_report, settings)
    tables = replace(tables, roster=replace(tables.roster, registered=registered), holds=holds)
    return Inputs(
        tables=tables,
        feed=feed,
        reports=[report for table, report in reports.items() if table != "visitors" or settings.visit_budget],
    )
