"""The CSV files in OUT/tables/, for a dashboard. They have nothing about any one person.

weeks.csv has a row for each live week, and groups.csv has a row for each live week and income group.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from scheduler.records.findings import REVISED_FOR
from scheduler.records.labels import key
from scheduler.records.summary import Summary
from scheduler.report.figures import Count
from scheduler.report.groups import Groups
from scheduler.store import sheet
from scheduler.store.formats import Files

FOLDER = "tables"
AFTERWARDS = ("dialled", "reached", "engaged")  # only a later run knows these
REVISED = ("listed", *AFTERWARDS, "missed", "awaited")
COUNTS = ("enrolled", "eligible", "listed", *AFTERWARDS, "no_outcome")


@dataclass(frozen=True)
class Published:
    """A live week that has a report."""

    summary: Summary
    has_list: bool  # False for a week that the audit blocked


Row = dict[str, str | int]  # a count that is not known is left out


def _revised_counts(week: date, later: list[Summary]) -> dict[str, dict[str, int]]:
    """Return a week's known counts by name and label, from the newest `later` run that could still revise them."""
    for summary in reversed(later):
        if summary.week - week > timedelta(weeks=REVISED_FOR):
            continue
        if summary.aftermath and week in summary.aftermath.weeks:
            labels = [key(label) for label in summary.aftermath.labels]
            outcome = dict(summary.aftermath.weeks[week])
            return {name: dict(zip(labels, outcome[name], strict=True)) for name in REVISED if outcome[name]}
    return {}


def _rows(week: Published, later: list[Summary]) -> tuple[Row, list[Row]]:
    """Return the week's row for weeks.csv, and its rows for groups.csv."""
    audit = week.summary.audit
    counts = {
        "enrolled": [group.enrolled for group in audit.groups],
        "eligible": [group.eligible for group in audit.groups],
        "listed": [group.calls if week.has_list else 0 for group in audit.groups],
    }
    for name, by_label in _revised_counts(week.summary.week, later).items():
        later_count = [sum(by_label.get(key(label), 0) for label in group.members) for group in audit.groups]
        # Take the larger count: a late sheet may add listed mothers, but an erasure must not lower a published count.
        counts[name] = list(map(max, later_count, counts.get(name, later_count)))
    shown = Groups(audit, week.summary.unnamed[0])
    merged = {name: shown.merge(by_group) for name, by_group in counts.items()}
    day: Row = {"week": str(week.summary.week)}
    groups = [
        day | {"group": group.title} | _known_counts({name: int(merged[name][row]) for name in merged})
        for row, group in enumerate(shown.rows)
    ]
    return day | _known_counts({name: sum(by_group) for name, by_group in counts.items()}), groups


def _known_counts(counts: dict[str, int]) -> Row:
    """Return the counts to write: `no_outcome` is added, and those that the pages show as "not known" are left out."""
    if "awaited" not in counts:
        return {name: counts[name] for name in COUNTS if name in counts}
    dialled = Count(counts.get("dialled", 0), counts["awaited"])
    reached = counts.get("reached", 0)
    no_outcome = dialled.unknown + int(dialled.known) - reached - counts.get("missed", 0)
    blank = {"dialled": dialled.is_blank, "reached": Count(reached, no_outcome).is_blank}
    all_counts = counts | {"dialled": int(dialled.known), "reached": reached, "no_outcome": no_outcome}
    return {name: all_counts[name] for name in COUNTS if name in all_counts and not blank.get(name)}


def _csv(rows: list[Row], keys: list[str]) -> bytes:
    table = pd.DataFrame(rows, columns=[*keys, *COUNTS])
    return sheet.to_csv(table.astype(dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(keys, "str")))


def files(weeks: list[Published]) -> Files:
    """Return the CSV files by name. `weeks` are the live weeks, oldest first."""
    if not weeks:
        return {}
    summaries = [week.summary for week in weeks]
    totals = []
    by_group = []
    for number, week in enumerate(weeks):
        total, groups = _rows(week, later=summaries[number + 1 :])
        totals.append(total)
        by_group += groups
    return {"weeks.csv": _csv(totals, ["week"]), "groups.csv": _csv(by_group, ["week", "group"])}
