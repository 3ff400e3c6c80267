"""Reads the exports, and drafts or updates the settings file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import pandas as pd
import pyarrow as pa

from scheduler.config import MAY_BE_ABSENT, Settings, Table, redact
from scheduler.errors import InputError
from scheduler.records.days import monday
from scheduler.remedies import SETUP_MAPS
from scheduler.setup import evidence, mappings, proposals, samples
from scheduler.setup.draft import SettingsDraft
from scheduler.setup.evidence import Profile
from scheduler.setup.mappings import Mapper
from scheduler.setup.questions import Ask, Questions
from scheduler.sources import undeclared
from scheduler.sources.cells import statuses
from scheduler.sources.files.source import Files
from scheduler.sources.inputs import is_database, open_source, survey
from scheduler.sources.report import ReadReport, is_quotable

_BUDGET_SHARE = 0.01  # of the roster
_LEAST_BUDGET = 50  # a shorter list can seldom pass the audit
_UNANSWERED = re.compile(
    r"\b(not?|un|non)|busy|fail|cancel|switch|miss|ring|voice ?mail|machine|invalid|reject|error|fax"
)


def _write_location(draft: SettingsDraft, is_given: bool) -> None:
    """Write the setting `data`, unless it has a password or options. `is_given` means on the command line."""
    data = draft.settings.data
    if redact(data) != data:
        draft.note("data has a password or options, so it is not written here. Put it in the variable FAIRCALL_DATA.")
    elif is_given or not draft.has("data"):
        if "://" not in data:  # paths are relative to the settings file
            folder, home = Path(data).resolve(), draft.path.resolve().parent
            data = os.path.relpath(folder, home) if folder.is_relative_to(home) else str(folder)
        draft.write("data", data)


def _propose_mappings(draft: SettingsDraft) -> dict[Table, Mapper]:
    if not is_database(draft.settings):
        samples.propose_tables(draft)
    with open_source(draft.settings) as source:
        frames = {table: samples.sample(source, table, draft.settings) for table in get_args(Table)}
    for table, frame in frames.items():
        if frame.empty and table not in MAY_BE_ABSENT:
            raise InputError(f"{table}: no rows under the header")
    mappers = mappings.propose(frames, draft)
    proposals.propose_duration_unit(mappers["calls"], draft)
    proposals.propose_income_labels(mappers["beneficiaries"], draft)
    proposals.propose_note_columns(mappers["beneficiaries"], draft)
    return mappers


def _profile_columns(mapper: Mapper, report: ReadReport, states: pa.Table | None) -> Iterator[Profile]:
    """Yield a profile of each column of the table that has no role and could say who must not be phoned."""
    settings = mapper.draft.settings
    frame = mapper.frame
    activity = None
    if mapper.table == "beneficiaries" and states and (ids := mapper.header_of("user_id")):
        activity = evidence.recent_activity(states, frame[ids], frame[mapper.header_of("phone") or ids], settings)
    # A table that lacks a required column was not read, so only its sample shows which columns vary.
    headers = undeclared.varying_columns(report) if report.data_rows or states else []
    headers = headers or [
        header for header in mapper.undecided_headers() if report.problems and frame[header].nunique() > 1
    ]
    for header in headers:
        cells = frame[header] if header in frame else pd.Series(["?"], dtype="str")
        yield evidence.profile(mapper.table, header, cells, activity if header in frame else None, settings)


def _ask_about_statuses(log: Mapper, report: ReadReport, questions: Questions) -> None:
    settings = log.draft.settings
    unknown = dict(report.unknown_statuses)
    for header in (header for header in settings.status_columns if header in log.frame):
        if header not in report.columns:  # it was chosen after the log was read
            values = log.frame[header].unique()
            unknown |= {(header, text): True for text in values if statuses.is_answered(text, settings) is None}
    for (header, status), has_seconds in sorted(unknown.items()):
        if not is_quotable(status):
            continue
        if not has_seconds and (status.isdigit() or _UNANSWERED.search(mappings.words(status))):
            log.draft.set(("outcomes", status), "not reached")
            continue
        share = (log.frame[header] == status).mean() if header in log.frame else 0
        seen = f"{share:.0%} of the calls, and {'some have' if has_seconds else 'none has'} a duration"
        questions.ask_about_status(header, status, seen, has_seconds and not _UNANSWERED.search(mappings.words(status)))


def _ask_about_columns(columns: list[Profile], questions: Questions) -> None:
    questions.draft.extend("note_columns", [column.header for column in columns if column.is_notes])
    columns = [column for column in columns if not column.is_notes]
    for column in sorted((column for column in columns if column.reason), key=lambda column: column.urgency):
        if column.table == "beneficiaries":
            questions.ask_about_roster_column(column)
        else:
            questions.ask_about_other_column(column)
    questions.ask_about_harmless_columns([column for column in columns if not column.reason])


def set_up(path: Path, settings: Settings, given: set[str], ask: Ask | None = None) -> str:
    """Draft the settings in the file at `path`, and return the message for the user.

    `given` names the settings that came from the command line. `ask` puts a question in the terminal and returns the
    answer. Without it, questions become comments in the file.
    """
    draft = SettingsDraft(path, settings)
    _write_location(draft, is_given="data" in given)
    if not path.exists() and "out" not in settings.model_fields_set:
        draft.write("out", settings.out)  # so that `out` is beside the file, wherever cron starts
    mappers = _propose_mappings(draft)
    if "budget" in given:
        draft.write("budget", settings.budget)
    elif not draft.has("budget"):
        draft.write("budget", max(_LEAST_BUDGET, round(_BUDGET_SHARE * len(mappers["beneficiaries"].frame))))
        draft.note("budget is a guess. Set it to the service calls that your staff can make in a week.")

    questions = Questions(draft, ask)
    with open_source(draft.settings) as source:
        surveyed = survey(source, draft.settings, monday(settings.today()))
        reports = list(surveyed.reports.values())
        unread = (
            [*source.unread_tabs(reports, surveyed.roster), *source.data.unread()] if isinstance(source, Files) else []
        )
    columns = [
        column
        for table, mapper in mappers.items()
        for column in _profile_columns(mapper, surveyed.reports[table], surveyed.states)
    ]
    for name in unread:
        questions.ask_about_unread_file(name)
    _ask_about_columns(columns, questions)
    _ask_about_statuses(mappers["calls"], surveyed.reports["calls"], questions)
    if setting := proposals.last_day_setting(mappers["beneficiaries"], draft):
        questions.ask_about_last_day(*setting)
    draft.save()

    paragraphs = [[f"Added to {path}. Check each line:", *(f"  {line}" for line in draft.added)]] if draft.added else []
    if draft.suggested:
        paragraphs.append(
            ["These are only comments in it. Read each, and remove its # if it is right:", *draft.suggested]
        )
    if problems := [problem for report in reports for problem in report.problems.values()]:
        paragraphs.append(["A run will stop at these:", *(line for line in problems if SETUP_MAPS not in line)])
    if questions.unanswered:
        how = f"A run stops until these are decided. Each has a comment in {path}: correct it, and remove its #."
        paragraphs.append([*questions.unanswered, "", how])
    paragraphs.append([f"Then run: faircall check --config {path}"])
    return "\n\n".join("\n".join(lines) for lines in paragraphs)
