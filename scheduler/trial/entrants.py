"""Who enters a trial in a week: those who are listed, and their counterparts in the control arm.

Nobody leaves it. If a list is replaced, both arms keep the entrants of its earlier versions, and so stay alike.
"""

import numpy as np
import pandas as pd

from scheduler.config import Settings, Trial
from scheduler.eligibility.reasons import Reason
from scheduler.records.arrays import Flags, RosterRows
from scheduler.records.tables import Roster
from scheduler.records.week import Allocation, Cohort, Forecast
from scheduler.trial import arms, control_draw


def _new_rows(scores: pd.DataFrame, held_out: Flags, households: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "user_id": scores["user_id"].array,
            "held_out": held_out,
            "household": households.array,
            "income": scores["income"].astype("str").array,
            "expected": scores["p_engage_no_call"].array,
            "habit": scores["habit"].fillna(scores["p_engage_no_call"]).array,  # format 2 has no habit
            **dict.fromkeys(("weeks", "calls", "engaged"), 0),
        }
    )


def of_draw(
    scores: pd.DataFrame, settings: Settings, cohort: Cohort, forecast: Forecast, allocation: Allocation
) -> pd.DataFrame:
    """Return the rows of trial.parquet for those of either arm whom this draw, or the comparison's rule, picks."""
    assert cohort.arms
    picked = cohort.arms.enters[cohort.enrolled]
    picked[allocation.order] = True
    picked[control_draw.would_be_listed(settings, cohort, forecast, allocation)] = True
    picked &= ~(scores["must_call"] | scores["call_back"]).to_numpy()
    rows = np.flatnonzero(cohort.enrolled)[picked]
    return _new_rows(scores[picked], cohort.arms.is_control[rows], cohort.roster.ids.iloc[cohort.arms.household[rows]])


def of_refill(
    scores: pd.DataFrame, rows: RosterRows, added: list[int], roster: Roster, trial: Trial, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the rows of trial.parquet for the mothers whom a recheck has `added`, and for their counterparts.

    A counterpart is the control mother with the same income and the nearest index. She enters with the chance that
    keeps the arms in proportion. `rows` gives each scored mother's row of the roster.
    """
    is_free = (scores["reason"] == Reason.CONTROL_ARM.text).to_numpy() & (rows >= 0)
    index = scores["index"].to_numpy()
    counterparts = []
    for mother in added:
        alike = np.flatnonzero(is_free & (scores["income"] == scores["income"].iat[mother]).to_numpy())
        if len(alike) and rng.random() < trial.holdout / (1 - trial.holdout):
            counterparts.append(alike[np.argmin(np.abs(index[alike] - index[mother]))])
            is_free[counterparts[-1]] = False
    picked = np.array(added + counterparts, np.int64)
    held_out = np.arange(len(picked)) >= len(added)
    return _new_rows(scores.iloc[picked], held_out, roster.ids.iloc[arms.households(roster)[rows[picked]]])


def joined(*tables: pd.DataFrame) -> pd.DataFrame:
    """Return one table, in which a mother keeps her first row."""
    return pd.concat(tables, ignore_index=True).drop_duplicates("user_id")
