"""Gain per call where effects of known shapes are added to a real activity log.

    python benchmarks/injected.py OULAD YARDSTICK [SEED ...]

OULAD is a folder with faircall.toml and data/. YARDSTICK has peers.py, whose boosted uplift is the peer.
Each week, 3% of the enrolled are called at random. A call turns each later silent week into an engaged one with a
known chance. So the gain of a call in the last week is known from her real weeks after it.
"""

import sys
import tempfile
from dataclasses import replace
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import pooled, repeat, with_error
from scipy.stats import gmean

from scheduler import config, stages
from scheduler.forecast.scoring import one_thread

FIRST_MONDAY = date(2013, 10, 7)
WEEKS = 21  # of log, before the list
AFTER = 6  # weeks in which a call can act
CALLED = 0.03
REST_WEEKS = 4
BUDGET = 200
FEATURES = ["code_module", "gender", "highest_education", "age_band", "studied_credits", "disability"]


def _silent_run(engaged):
    """Return for each student the weeks since she was last engaged."""
    return np.argmax(np.column_stack([engaged[:, ::-1], np.ones(len(engaged), bool)]), axis=1)


def _fading(strength):
    return strength[:, None] * 0.6 ** np.arange(AFTER)


# Each gives [student, week from the call]: the chance that a silent week becomes an engaged one.
SHAPES = {
    "fades with silence": lambda roster, past: _fading(0.6 * 0.75 ** _silent_run(past)),
    "wakes the silent": lambda roster, past: _fading(np.where(_silent_run(past) >= 3, 0.4, 0.1)),
    "by the roster": lambda roster, past: _fading(
        0.05 + 0.35 * (roster["gender"] == "F").to_numpy() + 0.2 * (roster["studied_credits"] > 60).to_numpy()
    ),
    "late": lambda roster, past: np.outer(0.85 ** _silent_run(past), [0, 0.1, 0.3, 0.3, 0.2, 0.1]),
}


def _real(folder):
    """Return the roster of those who stay throughout, and whether each was active in each week."""
    roster = pd.read_csv(folder / "data/beneficiaries.csv")
    log = pd.read_parquet(next((folder / "data").glob("calls*")))
    roster = roster[roster["withdrew"].isna()].reset_index(drop=True)
    weeks = (pd.to_datetime(log["visited_on"]) - pd.Timestamp(FIRST_MONDAY)).dt.days.to_numpy() // 7
    rows = pd.Index(roster["enrolment"]).get_indexer(log["enrolment"])
    within = (rows >= 0) & (weeks >= 0) & (weeks < WEEKS + AFTER)
    active = np.zeros((len(roster), WEEKS + AFTER), bool)
    active[rows[within], weeks[within]] = True
    return roster, active


def write(folder, shape, seed, data):
    """Write the programme's files. Return each student's true gain from a call now, or NaN if she is resting."""
    roster, engaged = _real(folder)
    rng = np.random.default_rng(seed)
    called = np.zeros((len(roster), WEEKS), bool)
    for week in range(1, WEEKS):
        rests = called[:, max(0, week - REST_WEEKS) : week].any(axis=1)
        called[:, week] = ~rests & (rng.random(len(roster)) < CALLED)
        chances = SHAPES[shape](roster, engaged[:, :week]) * called[:, [week]]
        engaged[:, week : week + AFTER] |= rng.random(chances.shape) < chances
    gains = (SHAPES[shape](roster, engaged[:, :WEEKS]) * ~engaged[:, WEEKS:]).sum(axis=1)

    data.mkdir()
    mondays = pd.date_range(FIRST_MONDAY, periods=WEEKS, freq="7D")
    fixed = {"registration_date": mondays[0], "end_date": mondays[-1] + pd.Timedelta(weeks=AFTER + 1, days=-1)}
    # The peer needs the last two columns.
    fixed |= {"income_bracket": "all", "do_not_call": False, "call_slots": 1, "ngo_hosp_id": 1}
    roster[FEATURES].assign(user_id=roster.index + 1, **fixed).to_parquet(data / "beneficiaries.parquet")
    rows, weeks = np.indices(called.shape).reshape(2, -1)
    calls = {"user_id": rows + 1, "startdatetime": mondays[weeks], "duration": 60 * engaged[rows, weeks]}
    pd.DataFrame(calls).to_parquet(data / "calls.parquet")
    rows, weeks = np.nonzero(called)
    made = {"user_id": rows + 1, "intervention_date": mondays[weeks], "outcome": "reached"}
    pd.DataFrame(made).to_parquet(data / "interventions.parquet")
    return np.where(called[:, -REST_WEEKS:].any(axis=1), np.nan, gains)


def settings_for(folder):
    places = {"data": str(folder / "data"), "out": str(folder / "out")}
    return config.load(**places, budget=BUDGET, features=FEATURES, ignore_columns=["ngo_hosp_id"])


def boosted_uplift(yardstick, data):
    sys.path.insert(0, str(yardstick))
    import peers

    peers.WEEK = pd.Timestamp(FIRST_MONDAY + timedelta(weeks=WEEKS))
    log = peers.read(data)
    return peers.boosted_uplift(replace(log, roster=np.nan_to_num(log.roster)))  # a constant column is NaN there


def run(oulad, yardstick, shape, seed):
    with tempfile.TemporaryDirectory() as temporary, one_thread():
        folder = Path(temporary)
        gains = write(oulad, shape, seed, folder / "data")
        week = stages.complete(stages.Run(settings_for(folder), FIRST_MONDAY + timedelta(weeks=WEEKS)))
        listed = pd.read_csv(f"{week}/call_list.csv")["user_id"] - 1
        scores = np.where(np.isnan(gains), -np.inf, boosted_uplift(yardstick, folder / "data"))
    found = {"random": np.nanmean(gains), "boosted uplift": gains[np.argsort(-scores)[:BUDGET]].mean()}
    return [{"shape": shape, "seed": seed, **found, "faircall": gains[listed].mean()}]


if __name__ == "__main__":
    if len(sys.argv) < 3 or not Path(sys.argv[2], "peers.py").exists():
        sys.exit("Skipped: name the folder that holds the log, and the yardstick's folder.")
    seeds = [int(seed) for seed in sys.argv[3:]] or [11, 12, 13]
    results = repeat(run, list(product([Path(sys.argv[1])], [Path(sys.argv[2])], SHAPES, seeds)))
    print(pooled(results, "shape"))
    ratios = (results["faircall"] / results["boosted uplift"]).groupby(results["seed"]).agg(gmean)
    print(f"Faircall / boosted uplift, geometric mean: {with_error(ratios)}")
