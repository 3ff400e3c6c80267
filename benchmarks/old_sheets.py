"""How much longer a run and a recheck take with a year of returned sheets than with none.

50 callers return a workbook of 40 rows each week, for 52 weeks. One row in 20 has a note, which is reviewed.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from scheduler.store import sheet

WEEK = date(2026, 6, 1)
CALLERS, WEEKS, ROWS = 50, 52, 40
NOTED = 0.05
REPEATS = 5


def faircall(site: Path, *words: str) -> float:
    started = time.perf_counter()
    options = ["--data", site / "data", "--out", site / "out", "--week", WEEK, "--budget", CALLERS * ROWS]
    subprocess.run([sys.executable, "-m", "scheduler", *words, *map(str, options)], check=True, capture_output=True)
    return time.perf_counter() - started


def write_sheets(data: Path) -> None:
    rng = np.random.default_rng(0)
    roster = pd.read_parquet(data / "beneficiaries.parquet").filter(["user_id", "phone", "language"]).astype("str")
    (data / "interventions").mkdir(exist_ok=True)
    for ago in range(1, WEEKS + 1):
        week = WEEK - timedelta(weeks=ago)
        listed = roster.sample(CALLERS * ROWS, random_state=ago).reset_index(drop=True)
        listed.insert(0, "rank", listed.index + 1)
        listed = listed.assign(
            caller=[f"Caller {row % CALLERS}" for row in listed.index],
            intervention_date=[f"{week + timedelta(row % 6):%d/%m}" for row in listed.index],
            outcome=rng.choice(["reached", "not reached", "busy", "done"], len(listed)),
            notes=np.where(rng.random(len(listed)) < NOTED, "was at her mother's house", ""),
            list_week=str(week),
        )
        for name, hers in sheet.by_caller(listed, week).items():
            hers.to_excel(data / "interventions" / name, index=False, engine="xlsxwriter")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mothers", type=int, default=200_000)
    parser.add_argument("--folder", type=Path, help="to keep the files in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        none, many = ((options.folder or Path(temporary)) / name for name in ("none", "many"))
        simulate = ["simulate", none / "data", "--mothers", options.mothers, "--week", WEEK, "--format", "parquet"]
        subprocess.run([sys.executable, "-m", "scheduler", *map(str, simulate)], check=True, capture_output=True)
        shutil.copytree(none, many)
        write_sheets(many / "data")
        faircall(none, "run")
        print(f"First reading of {CALLERS * WEEKS:,} sheets: {faircall(many, 'run', '--accept-feed-gap'):.0f} s")
        review = pd.read_excel(many / f"out/weeks/{WEEK}/review.xlsx", dtype=str, engine="openpyxl")
        review.assign(decision="no concern").to_excel(many / "data/interventions/review.xlsx", index=False)
        faircall(many, "recheck")
        for words in (["run", "--replace", "--accept-feed-gap"], ["recheck"]):
            times = [[faircall(site, *words) for site in (none, many)] for _ in range(REPEATS)]
            without, with_sheets = map(statistics.median, zip(*times, strict=True))
            print(f"{words[0]}: {without:.1f} s, and {with_sheets:.1f} s with them: {with_sheets / without:.2f} times")


if __name__ == "__main__":
    main()
