"""Next-week log-loss of p_engage_no_call on the Open University's real activity log.

    python benchmarks/real_log.py OULAD

OULAD is a folder with faircall.toml and data/.
"""

import sys
import tempfile
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import pandas as pd
from common import pooled, repeat
from sklearn.metrics import log_loss

from scheduler import stages
from scheduler.config import load
from scheduler.forecast.scoring import one_thread

WEEKS = (date(2014, 2, 3), date(2014, 3, 3))
SEEDS = range(3)


def loss_in(folder, week, seed):
    """Return one row, with the log-loss of the chances that a run gives for `week`."""
    with tempfile.TemporaryDirectory() as out, one_thread():
        settings = load(folder / "faircall.toml", data=folder / "data", out=out, seed=seed)
        scores = pd.read_parquet(f"{stages.complete(stages.Run(settings, week))}/scores.parquet")
    calls = pd.read_parquet(next((folder / "data").glob("calls*")))
    column = settings.columns_to_read("calls")
    days = pd.to_datetime(calls[column["startdatetime"]]).dt.date
    active = calls[column["user_id"]][(days >= week) & (days < week + timedelta(7))]
    return [{"week": week, "log-loss": log_loss(scores["user_id"].isin(active), scores["p_engage_no_call"])}]


def main(folder):
    print(pooled(repeat(loss_in, list(product([folder], WEEKS, SEEDS))), "week", digits=4))


if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1], "faircall.toml").exists():
        sys.exit("Skipped: name the folder that holds the log.")
    main(Path(sys.argv[1]))
