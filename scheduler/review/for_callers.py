"""The rows of a call list, with what a caller must read before she dials."""

from collections import defaultdict
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scheduler.cohort.people import People
from scheduler.config.tables import ADDRESS, BEFORE_YOU_DIAL, CALL_BACK, FROM_THE_LOG, LAST_CALL, MUST_CALL
from scheduler.holds.causes import Cause
from scheduler.records.arrays import Array
from scheduler.records.channel import Channel
from scheduler.records.days import date_of, day_number
from scheduler.records.labels import header_key
from scheduler.records.outcomes import Outcome
from scheduler.store import sheet


def _to_read(people: People, week: date, rows: Array) -> list[str]:
    """Return for each of these mothers a clinician's reasons, the notes that nobody has reviewed, and her remarks."""
    lines: dict[int, list[str]] = defaultdict(list)
    for row, requests in people.requests.reasons.items():
        lines[row] += [f"Clinician: {reason}" for until, reason in requests if until >= day_number(week)]
    unreviewed = set()
    for found in people.eligibility(week).on_hold.current:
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


def _last_calls(people: People, week: date, rows: Array) -> list[str]:
    """Return for each of these mothers the date and outcome of her last service call before this week."""
    calls = people.calls.attempts
    calls = calls.take(calls.dialled & (calls.days < day_number(week)) & np.isin(calls.mothers, rows))
    # A loss or a wrong number that no longer holds her was overruled or mended, and would mislead the caller.
    outcomes = np.select(
        [calls.call_back, calls.reached, calls.missed], [Outcome.CALL_BACK, Outcome.REACHED, Outcome.NOT_REACHED], ""
    )
    order = np.lexsort((calls.call_back, calls.reached, calls.days))
    last = dict(zip(calls.mothers[order].tolist(), order.tolist(), strict=True))
    texts = {row: f"{date_of(int(calls.days[k]))} {outcomes[k]}".strip() for row, k in last.items()}
    return [texts.get(row, "") for row in rows.tolist()]


def call_list(people: People, week: date, rows: Array, scores: pd.DataFrame, callers: ArrayLike | None) -> pd.DataFrame:
    """Return the rows of these mothers, who have these scores. A column with nothing in it is left out."""
    frame = sheet.call_list(people.roster, rows, callers)
    shown = map(header_key, people.settings.sheet_columns)
    if people.channel is Channel.CALL and header_key(ADDRESS) not in shown:
        frame = frame.drop(columns=ADDRESS, errors="ignore")
    added = {
        **{name: np.where(scores[name], "yes", "").tolist() for name in (MUST_CALL, CALL_BACK)},
        **{name: scores[name].tolist() for name in FROM_THE_LOG},
        LAST_CALL: _last_calls(people, week, rows),
        BEFORE_YOU_DIAL: _to_read(people, week, rows),
    }
    # One of sheet_columns may have the same name.
    return frame.assign(
        **{name: pd.array(texts, "str") for name, texts in added.items() if any(texts) and name not in frame}
    )
