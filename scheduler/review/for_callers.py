"""The rows of a call list, with what a caller must read before she dials."""

from collections import defaultdict
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scheduler.cohort.people import People
from scheduler.config.tables import ADDRESS, BEFORE_YOU_DIAL, CALL_BACK, FROM_THE_LOG, LAST_CALL, MUST_CALL
from scheduler.holds.causes import Cause
from scheduler.records.arrays import RosterRows
from scheduler.records.channel import Channel
from scheduler.records.days import date_of, day_number
from scheduler.records.labels import header_key
from scheduler.records.outcomes import Outcome
from scheduler.store import sheet


def _before_you_dial(people: People, week: date, rows: RosterRows) -> list[str]:
    """Return for each of these mothers a clinician's reasons, the notes that nobody has reviewed, and her remarks."""
    lines: dict[int, list[str]] = defaultdict(list)
    for row, requests in people.requests.reasons.items():
        lines[row] += [f"Clinician: {reason}" for until, reason in requests if until >= day_number(week)]
    unreviewed = set()
    for entry in people.eligibility(week).on_hold.current:
        if entry.awaits_review:
            header = f"{entry.hold.column}: " if entry.cause is Cause.ADDED_COLUMN else ""
            lines[entry.row].append(f"Not yet reviewed: {header}{entry.hold.text}")
            unreviewed.add((entry.row, entry.hold.text))
    remarks = people.roster.remarks
    remarks = remarks[remarks.index.isin(rows)]
    for row, remark in zip(remarks.index.tolist(), remarks, strict=True):
        if (row, remark) not in unreviewed:
            lines[row].append(remark)
    return [" | ".join(dict.fromkeys(lines.get(row, ()))) for row in rows.tolist()]


def _last_calls(people: People, week: date, rows: RosterRows) -> list[str]:
    """Return for each of these mothers the date and outcome of her last service call before this week."""
    calls = people.calls.attempts
    calls = calls.take(calls.dialled & (calls.days < day_number(week)) & np.isin(calls.mothers, rows))
    # Show no loss or wrong number. She is listed, so it was overruled or corrected, and would mislead the caller.
    outcomes = np.select(
        [calls.call_back, calls.reached, calls.missed], [Outcome.CALL_BACK, Outcome.REACHED, Outcome.NOT_REACHED], ""
    )
    order = np.lexsort((calls.call_back, calls.reached, calls.days))
    last = dict(zip(calls.mothers[order].tolist(), order.tolist(), strict=True))
    texts = {row: f"{date_of(int(calls.days[k]))} {outcomes[k]}".strip() for row, k in last.items()}
    return [texts.get(row, "") for row in rows.tolist()]


def call_list(
    people: People, week: date, rows: RosterRows, scores: pd.DataFrame, callers: ArrayLike | None
) -> pd.DataFrame:
    """Return the call list's rows for the mothers at these roster `rows`. A hint column that is empty is left out.

    `scores` and `callers` have her scores and her caller's name, in the same order.
    """
    frame = sheet.call_list(people.roster, rows, callers)
    shown = map(header_key, people.settings.sheet_columns)
    if people.channel is Channel.CALL and header_key(ADDRESS) not in shown:
        frame = frame.drop(columns=ADDRESS, errors="ignore")
    added = {
        **{name: np.where(scores[name], "yes", "").tolist() for name in (MUST_CALL, CALL_BACK)},
        **{name: scores[name].tolist() for name in FROM_THE_LOG},
        LAST_CALL: _last_calls(people, week, rows),
        BEFORE_YOU_DIAL: _before_you_dial(people, week, rows),
    }
    # One of sheet_columns may have the same name.
    return frame.assign(
        **{name: pd.array(texts, "str") for name, texts in added.items() if any(texts) and name not in frame}
    )
