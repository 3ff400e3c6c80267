"""The rows of a call list, with what a caller must read before she dials."""

from collections import defaultdict
from datetime import date

import pandas as pd
from numpy.typing import ArrayLike

from scheduler.cohort.people import People
from scheduler.config.tables import BEFORE_YOU_DIAL
from scheduler.holds.causes import Cause
from scheduler.records.bits import Array
from scheduler.records.days import day_number
from scheduler.store import sheet


def _to_read(people: People, week: date, rows: Array) -> list[str]:
    """Return for each of these mothers a clinician's reasons, the notes that nobody has reviewed, and her remarks."""
    lines: dict[int, list[str]] = defaultdict(list)
    for row, requests in people.requests.reasons.items():
        lines[row] += [f"Clinician: {reason}" for until, reason in requests if until >= day_number(week)]
    unreviewed = set()
    for found in people.standing(week).on_hold.current:
        if found.awaits_review:
            header = f"{found.hold.column}: " if found.cause is Cause.ADDED_COLUMN else ""
            lines[found.row].append(f"Not yet reviewed: {header}{found.hold.text}")
            unreviewed.add((found.row, found.hold.text))
    remarks = people.roster.remarks
    remarks = remarks[remarks.index.isin(rows)]
    for row, remark in zip(remarks.index.tolist(), remarks, strict=True):
        if (row, remark) not in unreviewed:
            lines[row].append(remark)
    return [" | ".join(dict.fromkeys(lines.get(row, ()))) for row in rows.tolist()]


def call_list(people: People, week: date, rows: Array, callers: ArrayLike | None) -> pd.DataFrame:
    """Return these mothers' rows. BEFORE_YOU_DIAL is added only if one of them has something in it."""
    frame = sheet.call_list(people.roster, rows, callers)
    texts = _to_read(people, week, rows)
    return frame.assign(**{BEFORE_YOU_DIAL: pd.array(texts, "str")}) if any(texts) else frame
