"""Reads and validates the inputs, and gives counts to reconcile with the programme's own."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from scheduler.cohort import Reading
from scheduler.config import Settings
from scheduler.fairness.standard import standards
from scheduler.records import bits
from scheduler.records.arrays import WeekMasks
from scheduler.records.days import NEVER
from scheduler.records.week import Cohort
from scheduler.sources import ColumnReport, ReadReport


def _describe_column(name: str, column: ColumnReport) -> str:
    sources = ", ".join(sorted(filter(None, column.headers)))
    name = name.rpartition(":")[2]  # without the prefix of a role, as in matched:district
    line = f"{name}: from {sources or name}, read as {'; '.join(sorted(column.ways))}"
    if column.span is None:
        return line
    low, high = (str(end) if isinstance(end, date) else f"{end:,.6g}" for end in column.span)
    return f"{line}, {low} to {high}"


def _describe_table(report: ReadReport) -> Iterator[str]:
    yield f"{report.table}: {report.rows:,} rows in {report.origin}" if report.origin else f"{report.table}: absent"
    if report.parts:
        yield f"  read as one table: {', '.join(report.parts)}"
    yield from (f"  {count:,} {kind}" for kind, count in report.skipped.items() if count)
    yield from (f"  {count:,} {kind} (doubtful)" for kind, count in report.doubtful.items() if count)
    yield from (f"  {_describe_column(name, column)}" for name, column in report.columns.items())
    if report.ignored:
        yield f"  columns ignored: {', '.join(sorted(report.ignored))}"
    if report.undeclared:
        yield f"  columns that are the same on every row, or only number the rows: {', '.join(report.undeclared)}"
    if report.tabs_unread:
        yield f"  tabs that are not this table's: {', '.join(report.tabs_unread)}"


def _describe_mothers(cohort: Cohort) -> Iterator[str]:
    yield f"{len(cohort.state):,} mothers on the roster, {cohort.enrolled.sum():,} enrolled"
    yield from (f"  {count:,} {reason}" for reason, count in cohort.findings.reasons.items() if count)


def _describe_groups(cohort: Cohort, attribute: str) -> Iterator[str]:
    labels = cohort.roster.attributes[attribute]
    sizes = np.bincount(labels.codes[cohort.enrolled], minlength=len(labels.names))
    yield f"Enrolled by {attribute}"
    yield from (f"  {size:,} {label}" for label, size in zip(labels.names, sizes, strict=True) if size)


def _describe_last_week(cohort: Cohort) -> Iterator[str]:
    log = cohort.log

    def mothers(mask: WeekMasks) -> str:
        return f"{bits.at(mask & log.active, 0).sum():,}"

    yield (
        f"Last week: {mothers(log.observed)} observed, {mothers(log.engaged)} engaged, "
        f"{mothers(log.called)} given a service call"
    )
    if observed := int(bits.count(log.observed & log.active).sum()):
        engaged = int(bits.count(log.engaged & log.active).sum()) / observed
        picked_up = int(bits.count((log.engaged | log.brief) & log.active).sum()) / observed
        yield (
            f"Of all observed weeks: {engaged:.0%} engaged, {picked_up - engaged:.0%} picked up only briefly, "
            f"{1 - picked_up:.0%} silent"
        )
    if (cohort.roster.ends == NEVER).all():
        yield "No mother has a last day. Give end_date, weeks_after_due_date or weeks_after_registration."
    yield f"To follow up: {cohort.findings.follow_up:,}"
    yield f"Features: {', '.join(cohort.roster.features) or 'none'}"
    yield from (f"Warning: {warning}" for warning in cohort.findings.warnings)


def check(settings: Settings, week: date) -> str:
    """Validate the week's inputs, and return a text with their counts. Raise InputError if they cannot be used."""
    reading = Reading(settings, week, week, with_times=False)
    cohort = reading.cohort(week)
    standards(settings, cohort, None)  # refuses a group that the settings name, and the roster lacks
    paragraphs = [
        [f"The inputs are sound for the week of {week}."],
        *(
            _describe_table(report)
            for report in reading.inputs.reports
            if report.origin or report.table == "interventions"
        ),
        _describe_mothers(cohort),
        *(_describe_groups(cohort, attribute) for attribute in cohort.roster.attributes),
        _describe_last_week(cohort),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs)
