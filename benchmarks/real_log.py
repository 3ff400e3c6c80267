"""Next-week log-loss of p_engage_no_call on the Open University's real activity log.

    python benchmarks/real_log.py OULAD

OULAD is a folder with faircall.toml and data/.
"""

import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
from sklearn.metrics import log_loss

from scheduler import stages
from scheduler.config import load


def main(folder):
    for week in (date(2014, 2, 3), date(2014, 3, 3)):
        with tempfile.TemporaryDirectory() as out:
            settings = load(folder / "faircall.toml", data=folder / "data", out=out)
            scores = pd.read_parquet(f"{stages.complete(stages.Run(settings, week))}/scores.parquet")
        calls, column = pd.read_parquet(next((folder / "data").glob("calls*"))), settings.columns_to_read("calls")
        days = pd.to_datetime(calls[column["startdatetime"]]).dt.date
        active = calls[column["user_id"]][(days >= week) & (days < week + timedelta(7))]
        print(week, f"{log_loss(scores['user_id'].isin(active), scores['p_engage_no_call']):.4f}")


if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1], "faircall.toml").exists():
        sys.exit("Skipped: name the folder that holds the log.")
    main(Path(sys.argv[1]))
