"""A week's files, from what the stages found."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from scheduler.cohort.eligibility import Reason
from scheduler.config import Settings
from scheduler.records.holds import FollowUp
from scheduler.records.week import Allocation, Cohort, Forecast
from scheduler.report import weekly
from scheduler.store import history, sheet
from scheduler.store.versions import Files, to_json


def verdict_files(summary: dict[str, Any]) -> Files:
    """What a held week has, too."""
    return {
        "report.html": weekly.render(summary),
        "audit.json": to_json(summary["audit"]),
        "summary.json": to_json(summary),
    }


def follow_up_file(follow_up: list[FollowUp]) -> bytes:
    rows = [(entry.user_id, entry.reason) for entry in follow_up]
    return sheet.to_csv(pd.DataFrame(rows, columns=["user_id", "reason"], dtype="str"))


def list_files(frame: pd.DataFrame, week: date, live: bool) -> Files:
    return {"call_list.csv": sheet.to_csv(frame)} | ({"call_list.xlsx": sheet.to_xlsx(frame, week)} if live else {})


def week_files(
    settings: Settings, cohort: Cohort, forecast: Forecast, allocation: Allocation, live: bool, replaced: pd.Series
) -> Files:
    """`replaced` are the ids on the version of the list that this one replaces."""
    rows = np.flatnonzero(cohort.enrolled)
    rank = np.zeros(len(rows), np.int32)
    rank[allocation.order] = np.arange(1, len(allocation.order) + 1)
    scores = pd.DataFrame(
        {
            "user_id": cohort.roster.ids.iloc[rows].reset_index(drop=True),
            "eligible": cohort.eligible[rows],
            "state": cohort.state[rows].astype(np.int8),
            "p_engage_no_call": forecast.no_call,
            "p_engage_call": forecast.call,
            "index": forecast.index,
            "probability": allocation.chances,
            "selected": rank > 0,
            "drawn": rank > 0,  # stays as it is when a recheck changes `selected`
            "rank": rank,
            "reason": pd.Categorical.from_codes(cohort.reason[rows], pd.Index([reason.text for reason in Reason])),
        },
        copy=False,
    )
    draw = history.draw_record(scores, cohort.roster.registered[rows], cohort.rng(settings.seed, "record"))
    called = history.called_record(cohort.roster.ids, cohort.rests_after_call, cohort.week, settings.rest_weeks)
    return {
        "scores.parquet": history.to_parquet(scores),
        "draw.parquet": history.to_parquet(history.with_extras(draw, replaced)),
        "called.parquet": history.to_parquet(called),
        "follow_up.csv": follow_up_file(cohort.follow_up),
        "model.safetensors": forecast.model,
        **list_files(sheet.call_list(cohort.roster, rows[allocation.order], contacts=live), cohort.week, live),
    }
