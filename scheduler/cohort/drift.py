"""Compares the roster with the one behind the last published list."""

from typing import Any

import numpy as np

from scheduler.config import Settings
from scheduler.records.labels import key
from scheduler.records.tables import UNKNOWN, Roster

SHRINK = 0.8  # of the rows, or of a column's filled cells, that must remain


def profile(roster: Roster, enrolled: int) -> dict[str, Any]:
    income = roster.attributes["income_bracket"]
    return {
        "rows": len(roster.ids),
        "enrolled": enrolled,
        "filled": roster.filled,
        "opted_out": int(roster.do_not_call.sum()),
        "ruled_out": int(roster.ruled_out.sum()),
        "incomes": [key(name) for name in income.names],
    }


def compare(
    roster: Roster, enrolled: int, before: dict[str, Any] | None, settings: Settings
) -> tuple[list[str], list[str]]:
    """The changes that stop a run, and those that are only reported."""
    now, faults, notes = profile(roster, enrolled), list[str](), list[str]()
    header = settings.wanted("beneficiaries")
    if not roster.filled["income_bracket"]:
        faults.append(f"column {header['income_bracket']} is blank, so nothing could be audited")
    if before is None:
        return faults, notes
    if now["rows"] < SHRINK * before["rows"] and enrolled < SHRINK * before["enrolled"]:
        faults.append(f"the roster has shrunk from {before['rows']:,} to {now['rows']:,} rows since the last list")
    scale = min(1.0, now["rows"] / before["rows"])
    for name, count in before["filled"].items():
        left = roster.filled.get(name)
        if left is None and (count or name not in ("end_date", "phone")):
            faults.append(f"column {header[name]} has disappeared since the last list")
        elif left is not None and count and (not left or left < SHRINK * scale * count - 3):
            faults.append(f"column {header[name]} has gone blank: {left:,} cells are filled, down from {count:,}")
    if roster.filled.get("do_not_call") and now["opted_out"] < 0.5 * scale * before["opted_out"] - 1:
        faults.append(f"column {header['do_not_call']} marks {now['opted_out']:,}, down from {before['opted_out']:,}")
    if now["ruled_out"] < 0.5 * scale * before.get("ruled_out", 0) - 1:
        faults.append(f"callable_when excludes {now['ruled_out']:,}, down from {before['ruled_out']:,}")
    income = roster.attributes["income_bracket"]
    unseen = np.array([name not in [*before["incomes"], UNKNOWN] for name in now["incomes"]])
    if rows := int(unseen[income.codes].sum()):
        change = f"{rows:,} rows have an income label never seen before"
        if rows > max(3, settings.max_doubtful_share * now["rows"]):
            faults.append(f"column {header['income_bracket']}: {change}")
        else:
            notes.append(f"Roster: {change}.")
    return list(dict.fromkeys(faults)), notes
