"""OUT/tables/: one row a live week, and one a week and income group, for a BI tool. Nothing is about one person."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from scheduler.records.labels import key
from scheduler.report.groups import Groups
from scheduler.store import sheet
from scheduler.store.formats import Files, Summary

AFTERWARDS = ("dialled", "reached", "engaged")  # only a later run knows these
COUNTS = ("enrolled", "eligible", "listed", *AFTERWARDS)


@dataclass(frozen=True)
class Published:
    summary: Summary
    has_list: bool  # False for a week that the audit holds


def _afterwards(week: date, later: list[Summary]) -> pd.DataFrame:
    """By label, from the newest run that still had the week in view. A count is missing where it is not known."""
    for summary in reversed(later):
        if summary.aftermath and week in summary.aftermath.weeks:
            found = summary.aftermath.weeks[week]
            return pd.DataFrame(dict(found), [key(label) for label in summary.aftermath.labels], dtype="Int64")
    return pd.DataFrame(columns=AFTERWARDS, dtype="Int64")


def _rows(week: Published, later: list[Summary]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The week's own row, and its groups'."""
    audit = week.summary.audit
    after = _afterwards(week.summary.week, later)
    members = [[key(name) for name in group.members] for group in audit.groups]
    counts = pd.DataFrame(
        {
            "enrolled": [group.enrolled for group in audit.groups],
            "eligible": [group.eligible for group in audit.groups],
            "listed": [group.calls if week.has_list else 0 for group in audit.groups],
        }
    )
    known = [name for name in AFTERWARDS if after[name].notna().any()]
    for name in known:
        counts[name] = [after[name].reindex(labels).sum() for labels in members]
    shown = Groups(audit, week.summary.unnamed[0])
    groups = pd.DataFrame({name: shown.merge(counts[name].tolist()) for name in counts})
    groups.insert(0, "group", [group.title for group in shown.rows])
    totals = counts.sum().to_frame().T
    return totals.assign(week=str(week.summary.week)), groups.assign(week=str(week.summary.week))


def _csv(parts: list[pd.DataFrame], keys: list[str]) -> bytes:
    rows = pd.concat(parts).reindex(columns=[*keys, *COUNTS]).astype(dict.fromkeys(COUNTS, "Int64"))
    return sheet.to_csv(rows.astype(dict.fromkeys(keys, "str")))


def files(weeks: list[Published]) -> Files:
    """`weeks` are the live ones, oldest first."""
    if not weeks:
        return {}
    summaries = [week.summary for week in weeks]
    totals, groups = zip(*(_rows(week, summaries[k + 1 :]) for k, week in enumerate(weeks)), strict=True)
    return {"weeks.csv": _csv(list(totals), ["week"]), "groups.csv": _csv(list(groups), ["week", "group"])}
