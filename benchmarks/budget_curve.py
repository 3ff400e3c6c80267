"""The budget curve of `faircall evaluate`, beside what the real job then gains at half and at twice the budget.

python benchmarks/budget_curve.py [SEED]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import WEEK, repeat, with_error

from scheduler.config import load
from scheduler.evaluation.evaluate import evaluate
from scheduler.simulation import export
from scheduler.simulation.closed_loop import run_weeks
from scheduler.simulation.worlds import WORLDS

NAMES = ("plain", "drifting", "late", "reminder", "pockets")
BUDGET = 200
OTHERS = (BUDGET // 2, BUDGET * 2)
WEEKS = 10
SETTLING_WEEKS = 4  # until as many are resting as the new budget leaves so


def _begin(name, seed, folder, budget):
    programme = export.write(WORLDS[name], seed, WEEK, Path(folder), ahead=WEEKS)
    return programme, load(data=folder, out=f"{folder}/out", budget=budget)


def forecast(name, seed):
    with tempfile.TemporaryDirectory() as folder:
        _, settings = _begin(name, seed, folder, BUDGET)
        evaluate(settings, WEEK)
        curve = pd.read_csv(f"{folder}/out/evaluation/{WEEK}/choices.csv").query("setting == 'budget'")
    return [{"world": name, "budget": int(row.option), "forecast": row.value} for row in curve.itertuples()]


def truth(name, seed, budget):
    with tempfile.TemporaryDirectory() as folder:
        gains = [week.gain for week in run_weeks(*_begin(name, seed, folder, budget), WEEKS)]
    return [{"world": name, "budget": budget, "truth": budget * np.mean(gains[SETTLING_WEEKS:])}]


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 40
    cases = [(name, seed + number) for number, name in enumerate(NAMES)]
    results = repeat(truth, [(*case, budget) for case in cases for budget in OTHERS]).merge(repeat(forecast, cases))
    results["ratio"] = results["forecast"] / results["truth"]
    print(results.round(2).to_string(index=False))
    print("Forecast over truth:", with_error(results.groupby("world")["ratio"].mean()))
