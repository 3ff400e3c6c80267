"""Arranges a week's summary for its readers, merging groups that are too small to show."""

import math
from datetime import date, timedelta
from typing import Any

import numpy as np

from scheduler.cohort.eligibility import NOT_ENROLLED
from scheduler.fairness.audit import kl
from scheduler.fairness.standard import pool
from scheduler.records.bits import Array
from scheduler.records.labels import rank
from scheduler.report.pages import page
from scheduler.report.summary import SMALL

SHOWN_WEEKS = 12
TREND_WEEKS = 26
STEPS = ("listed", "attempted", "reached")
Row = dict[str, Any]


def _title(members: list[str], unnamed: list[str]) -> str:
    """A label that only a few mothers have might identify them, so it is not printed."""
    named = [name if len(name) <= 60 else name[:59] + "…" for name in members if name not in unnamed]
    hidden = len(members) - len(named)
    return " + ".join(named + [f"{hidden} small group{'s' * (hidden > 1)}"] * bool(hidden))


class _Groups:
    """One attribute's groups as the page shows them."""

    def __init__(self, audit: dict[str, Any], unnamed: list[str]) -> None:
        enrolled = np.array([group["enrolled"] for group in audit["groups"]])
        merged = pool(enrolled, enrolled <= SMALL, SMALL + 1)
        self.matrix = (np.arange(merged.max() + 1)[:, None] == merged)[: None if enrolled.sum() > SMALL else 0]
        self.audit, self.pooled = audit, False
        self.rows: list[Row] = []
        for picks in self.matrix:
            parts = [group for group, picked in zip(audit["groups"], picks, strict=True) if picked]
            members = [name for part in parts for name in part["members"]]
            row = {
                k: sum(part[k] for part in parts)
                for k in ("enrolled", "eligible", "calls", "target", "floor", "shortfall")
            }
            shares = {"population": row["enrolled"] / enrolled.sum(), "share": row["calls"] / (audit["calls"] or 1)}
            self.rows.append(row | shares | {"title": _title(members, unnamed), "first": members[0]})
            self.pooled |= len(members) > 1

    def merge(self, by_group: Any) -> Array:
        return self.matrix @ np.array(by_group)

    def add(self, **columns: Any) -> list[Row]:
        merged = {name: self.merge(column).tolist() for name, column in columns.items()}
        return [row | {name: column[k] for name, column in merged.items()} for k, row in enumerate(self.rows)]


def _poorest_lost(rows: list[Row]) -> list[Row]:
    """Of the lowest brackets, those that fairness took calls from."""
    ordered, lost, covered = [row for row in rows if math.isfinite(rank(row["first"])[0])], [], 0.0
    for row in ordered[:-1]:
        if covered < 0.25 and row["free"] - row["calls"] >= max(1.5, 0.03 * row["free"]):
            lost.append(row)
        covered += row["population"]
    return lost


def _gaps(enrolled: Array, counts: dict[str, Array]) -> Row:
    return {step: {"count": int(n.sum()), "kl": kl(enrolled.tolist(), n.tolist())} for step, n in counts.items()}


def _earlier(weeks: dict[str, Array], groups: _Groups, monday: date) -> Row | None:
    busy = np.flatnonzero((weeks["listed"] + weeks["attempted"]).sum(0))
    if not len(busy):
        return None

    def over(columns: Array) -> Row:
        counts = {step: weeks[step][:, columns].sum(1) for step in STEPS}
        return {
            "week": monday - timedelta(weeks=int(columns[-1]) + 1),
            "groups": groups.add(**counts),
            "totals": _gaps(weeks["enrolled"][:, columns].sum(1), counts),
        }

    return {"weeks": [over(busy[k : k + 1]) for k in range(min(SHOWN_WEEKS, len(busy)))], "all": over(busy)}


def _trends(weeks: dict[str, Array], groups: _Groups) -> list[Row]:
    span = min(TREND_WEEKS, 1 + int(np.flatnonzero(weeks["observed"].sum(0)).max(initial=0)))
    rows = groups.add(observed=weeks["observed"][:, :span], engaged=weeks["engaged"][:, :span])
    for row in rows:
        rates = [e / n if n > SMALL else None for e, n in zip(row["engaged"], row["observed"], strict=True)]
        row["rates"] = rates[::-1]
    return rows


def _drift(weeks: dict[str, Array]) -> list[Row]:
    total = {name: counts.sum(0) for name, counts in weeks.items()}
    recent, found = 1 + np.flatnonzero(total["observed"][1:5] > SMALL), []
    measures = {
        "Engaged, of those observed": ("engaged", "observed"),
        "Observed, of those enrolled": ("observed", "enrolled"),
    }
    for title, (part, whole) in measures.items() if len(recent) and total["observed"][0] > SMALL else ():
        now, usual = total[part][0] / total[whole][0], total[part][recent].sum() / total[whole][recent].sum()
        noise = 3 * math.sqrt(usual * (1 - usual) / total[whole][0])
        found.append({"title": title, "now": now, "usual": usual, "unusual": abs(now - usual) > max(0.05, noise)})
    return found


def render(summary: dict[str, Any]) -> bytes:
    audit, monday = summary["audit"], date.fromisoformat(summary["week"])
    attributes = [_Groups(*pair) for pair in zip([audit, *audit["other_attributes"]], summary["unnamed"], strict=True)]
    income, weeks = attributes[0], {name: np.array(counts) for name, counts in summary["weeks"].items()}
    shifts = income.add(free=summary["allocation"]["unconstrained_calls"][: len(audit["groups"])])
    made = None
    if summary["calls_made"]:
        counts = dict(zip(STEPS[1:], map(np.array, summary["calls_made"]), strict=True))
        enrolled = np.array([group["enrolled"] for group in audit["groups"]])
        made = {"groups": income.add(**counts), "totals": _gaps(enrolled, counts)}
    return page(
        "weekly.html",
        **{"follow_up": 0, "corrected": 0} | summary,  # format 1 has neither
        not_enrolled=[reason.text for reason in NOT_ENROLLED],
        attributes=attributes,
        shifts=shifts,
        poorest_lost=_poorest_lost(shifts) if audit["passed"] else [],
        ordered=sum(math.isfinite(rank(row["first"])[0]) for row in shifts) > 1 or len(shifts) < 2,
        made=made,
        earlier=_earlier(weeks, income, monday),
        trends=_trends(weeks, income),
        drift=_drift(weeks),
        calibration=[row for row in income.add(**summary["model"]["calibration"]) if row["weeks"] > SMALL],
    )
