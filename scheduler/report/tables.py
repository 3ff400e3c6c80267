"""OUT/tables/: one row a live week, and one a week and income group, for a BI tool. Nothing is about one person."""

from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from scheduler.records.findings import REVISED_FOR
from scheduler.records.labels import key
from scheduler.report.figures import Count
from scheduler.report.groups import Groups
from scheduler.store import sheet
from scheduler.store.formats import Files, Summary

FOLDER = "tables"
AFTERWARDS = ("dialled", "reached", "engaged")  # only a later run knows these
REVISED = ("listed", *AFTERWARDS, "missed", "awaited")
COUNTS = ("enrolled", "eligible", "listed", *AFTERWARDS, "no_outcome")


@dataclass(frozen=True)
class Published:
    summary: Summary
    has_list: bool  # False for a week that the audit holds


Row = dict[str, str | int]  # a count that is not known is left out


def _afterwards(week: date, later: list[Summary]) -> dict[str, dict[str, int]]:
    """Each known count by label, from the newest run that still had the week in view."""
    for summary in reversed(later):
        if summary.week - week > timedelta(weeks=REVISED_FOR):
            continue
        if summary.aftermath and week in summary.aftermath.weeks:
            labels = [key(label) for label in summary.aftermath.labels]
            found = dict(summary.aftermath.weeks[week])
            return {name: dict(zip(labels, found[name], strict=True)) for name in REVISED if found[name]}
    return {}


def _rows(week: Published, later: list[Summary]) -> tuple[Row, list[Row]]:
    """The week's own row, and its groups'."""
    audit = week.summary.audit
    counts = {
        "enrolled": [group.enrolled for group in audit.groups],
        "eligible": [group.eligible for group in audit.groups],
        "listed": [group.calls if week.has_list else 0 for group in audit.groups],
    }
    for name, by_label in _afterwards(week.summary.week, later).items():
        later_count = [sum(by_label.get(key(label), 0) for label in group.members) for group in audit.groups]
        # A late sheet may add to the listed. An erasure takes nobody from a count that was published.
        counts[name] = list(map(max, later_count, counts.get(name, later_count)))
    shown = Groups(audit, week.summary.unnamed[0])
    merged = {name: shown.merge(by_group) for name, by_group in counts.items()}
    day: Row = {"week": str(week.summary.week)}
    groups = [
        day | {"group": group.title} | _known({name: int(merged[name][row]) for name in merged})
        for row, group in enumerate(shown.rows)
    ]
    return day | _known({name: sum(by_group) for name, by_group in counts.items()}), groups


def _known(counts: dict[str, int]) -> Row:
    """Return the counts without those that the pages call not known, and with the rows that have no outcome."""
    if "awaited" not in counts:
        return {name: counts[name] for name in COUNTS if name in counts}
    dialled = Count(counts.get("dialled", 0), counts["awaited"])
    reached = counts.get("reached", 0)
    no_outcome = dialled.unknown + int(dialled.known) - reached - counts.get("missed", 0)
    blank = {"dialled": dialled.is_blank, "reached": Count(reached, no_outcome).is_blank}
    found = counts | {"dialled": int(dialled.known), "reached": reached, "no_outcome": no_outcome}
    return {name: found[name] for name in COUNTS if name in found and not blank.get(name)}


def _csv(rows: list[Row], keys: list[str]) -> bytes:
    table = pd.DataFrame(rows, columns=[*keys, *COUNTS])
    return sheet.to_csv(table.astype(dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(keys, "str")))


def files(weeks: list[Published]) -> Files:
    """`weeks` are the live ones, oldest first."""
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
