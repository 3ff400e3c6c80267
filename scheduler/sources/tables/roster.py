"""Builds the roster from the beneficiaries table: one row for each mother, sorted by id."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from scheduler.config import CONTACTS, Settings
from scheduler.config.tables import ADDRESS
from scheduler.holds.causes import Hold
from scheduler.records.arrow import series
from scheduler.records.days import NEVER, day_number
from scheduler.records.outcomes import Vocabulary
from scheduler.records.phones import NO_NUMBER, Phones
from scheduler.records.tables import Labels, Roster
from scheduler.sources.cells.categories import MAX_CATEGORIES, MAX_GROUPS, categorise
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.report import PastLimit, ReadReport
from scheduler.sources.tables import enrolment, incomes
from scheduler.sources.tables.exit_coverage import ExitCoverage
from scheduler.sources.tables.repeats import RowMerger
from scheduler.sources.tables.roster_rows import RawRoster

MAX_PAIRS = 900  # pairs of an income group and a group of the second attribute


def _labels(name: str, rows: RawRoster, merger: RowMerger, settings: Settings, report: ReadReport) -> Labels:
    """Return the column `name` as labels, with one label for each mother."""
    codes, texts = rows.take_coded(name)
    header = rows.headers[name]
    place = f"{report.origin}, column {header}"
    if name == "income_bracket":
        labels = incomes.read(place, codes, texts, settings, report)
    elif any(name == attribute.column for attribute in settings.attributes):
        labels = categorise(place, codes, texts, MAX_GROUPS, bin_numbers=False)
    else:
        labels = categorise(place, codes, texts, MAX_CATEGORIES, bin_numbers=not name.startswith(Role.MATCHED))
    known = labels.values[:-1]
    if len(known) and np.isfinite(known).all():
        report.understood(name, header, "numbers", (float(known.min()), float(known.max())))
    else:
        report.understood(name, header, "1 label" if len(known) == 1 else f"{len(known):,} labels")
    return replace(labels, codes=merger.agreed(header, labels.codes, blank=len(known)))


def _categories(rows: RawRoster, merger: RowMerger, settings: Settings, report: ReadReport) -> dict[str, Labels]:
    """Return the labels of every audited, feature or matched column that the roster has."""
    categories = {}
    for name in [name for name in rows.coded if name in rows.headers]:
        with report.collecting_faults():
            categories[name] = _labels(name, rows, merger, settings, report)
    # `unknown` does not count as a group.
    sizes = [
        len(categories[attribute.column].names) - 1
        for attribute in settings.attributes
        if attribute.column in categories
    ]
    if math.prod(sizes) > MAX_PAIRS:
        raise PastLimit(
            f"{report.origin}: the audited columns have {' and '.join(map(str, sizes))} groups, which is past the "
            f"limit of {MAX_PAIRS} pairs. Choose a coarser second_attribute"
        )
    return categories


def _contacts(rows: RawRoster, merger: RowMerger, report: ReadReport) -> pd.DataFrame:
    """Return the columns that callers see: each mother's contacts, and the other sheet_columns."""
    contact_columns = [name for name in (*CONTACTS, ADDRESS) if name in rows.headers]
    taken = [rows.headers[name] for name in contact_columns]
    shown = [name for name in rows.texts if name.startswith(Role.SHOWN) and rows.headers[name] not in taken]
    columns = {}
    for name in (*contact_columns, *shown):
        columns[name.removeprefix(Role.SHOWN)] = merger.contact(name.removeprefix(Role.SHOWN), rows.texts[name])
        if name not in report.columns:
            report.understood(name, rows.headers[name], "phone numbers" if name == "phone" else "text")
    return pd.DataFrame(columns, index=pd.RangeIndex(len(merger.first_row)))


def _holds(roster: Roster, rows: RawRoster, merger: RowMerger, settings: Settings) -> Iterable[Hold]:
    """Yield a hold for each alarming remark, unless the mother's exit or opt-out already explains it."""
    today = day_number(settings.today())
    for row, hold in rows.alarming:
        mother = merger.mother_of[row]
        alarm = Vocabulary.with_own_words(settings.outcomes).alarm(hold.text)
        has_ended = merger.is_earlier[row] or roster.exits[mother] <= today
        if not (roster.do_not_call[mother] or (has_ended and not (alarm.refusal or alarm.wrong_number))):
            yield hold


def _remarks(rows: RawRoster, merger: RowMerger) -> pd.Series:
    """Return the remarks, with each one's roster row as the index."""
    remarks = pd.concat(rows.remarks)
    return remarks.set_axis(merger.mother_of[remarks.index])


def _ask_about_parts(
    roster: Roster, rows: RawRoster, merger: RowMerger, settings: Settings, report: ReadReport
) -> None:
    """Ask about a file or tab of the roster whose name alone says that its mothers have left."""
    origins = [origin for origin, _ in rows.places]
    if len(set(origins)) < 2:
        return
    report.parts = list(dict.fromkeys(origins))
    is_marked = (roster.exits != NEVER) | roster.do_not_call | roster.ruled_out
    ends = np.cumsum([len(numbers) for _, numbers in rows.places])
    for origin, mothers in zip(origins, np.split(merger.mother_of, ends[:-1]), strict=True):
        # A folder such as do_not_call=0 is a column, and is read as one.
        name = "/".join(part for part in origin.split("/") if "=" not in part)
        if Vocabulary.with_own_words(settings.outcomes).alarm(name) and not is_marked[mothers].all():
            report.questions.append(
                f"{origin}: its name looks like a loss or a refusal, but its rows do not say so, and a name is never "
                "read. Give those mothers an exit_date or do_not_call or, if they may be phoned, rename it"
            )


def read(chunks: Iterable[Chunk], settings: Settings, report: ReadReport) -> Roster | None:
    """Build the roster from the chunks, and add its holds to the report. Return None if the report has problems."""
    rows = RawRoster(chunks, settings, report)
    if not rows.count or not rows.headers.keys() >= {"user_id", "registration_date"}:
        if not report.problems:
            report.refuse(f"{report.origin}: no rows under the header")
        return None
    today = day_number(settings.today())
    marks = rows.marks
    impossible = enrolment.remove_impossible(rows.days, rows.headers, settings, report)
    merger = RowMerger(
        rows.texts.pop("user_id"), rows.days["registration_date"], rows.days["exit_date"], rows.places, report
    )
    categories = _categories(rows, merger, settings, report)
    contacts = _contacts(rows, merger, report)
    registered, ends, due = (
        merger.agreed(rows.headers.get(name, name), rows.days[name], NEVER)
        for name in ("registration_date", "end_date", "due_date")
    )
    if report.problems:
        return None

    phones = Phones.read(contacts["phone"]) if "phone" in contacts else Phones.none(len(contacts))
    numbers = phones.first()
    if "phone" in contacts and (numbers != NO_NUMBER).sum() < (contacts["phone"] != "").sum() / 2:
        report.warnings.append(
            f"Most cells of column {rows.headers['phone']} are not whole phone numbers, so Faircall cannot tell who "
            "shares a phone. An opt-out then covers only the mother's own id."
        )
    income = categories["income_bracket"]
    filled = {
        "income_bracket": income.codes != len(income.names) - 1,
        "exit_date": merger.any_row(rows.days["exit_date"] != NEVER),
        "do_not_call": merger.any_row(marks.answered),
        "end_date": ends != NEVER,
        "phone": numbers != NO_NUMBER,
    }
    coverage = ExitCoverage(rows, merger, enrolment.own_registrations(registered), contacts, phones)
    roster = Roster(
        ids=series(merger.ids),
        registered=registered,
        own_registration=coverage.registered,
        ends=enrolment.last_days(ends, due, registered, settings),
        exits=coverage.exits(),
        do_not_call=merger.any_row(marks.opted_out),
        ruled_out=coverage.ruled_out(marks.ruled_out),
        ruled_out_by_value=coverage.ruled_out(marks.ruled_out_by_value),
        refused=merger.any_row(marks.refused),
        unclear_opt_out=merger.any_row(marks.unclear),
        impossible_date=merger.any_row(impossible) | coverage.has_swapped_exit(today),
        shares_opt_out=coverage.shares_opt_out(),
        other_id_exits=coverage.other_id_exits(),
        names=contacts.get("name"),
        contacts=contacts,
        remarks=_remarks(rows, merger),
        matched={name.removeprefix(Role.MATCHED): categories[name] for name in categories if Role.MATCHED in name},
        numbers=numbers,
        phones=phones,
        attributes={attribute.column: categories[attribute.column] for attribute in settings.attributes},
        features={name: categories[name] for name in settings.feature_names if name in categories},
        filled={name: int(cells.sum()) for name, cells in filled.items() if name in rows.headers},
    )
    _ask_about_parts(roster, rows, merger, settings, report)
    report.holds += _holds(roster, rows, merger, settings)
    return roster
