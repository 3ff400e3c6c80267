"""How `faircall evaluate` ranks the policies, beside their true gains, on an outside programme.

    python benchmarks/ranking.py PROGRAMME BUDGET

PROGRAMME holds data/ and truth.parquet, which has each mother's true gain in the week of 2026-06-01.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import WEEK

from scheduler.cohort import Reading
from scheduler.config import load
from scheduler.core.offpolicy import estimators
from scheduler.evaluation.evaluate import evaluate
from scheduler.evaluation.policies import TITLES, Policies
from scheduler.fairness.standard import standards


def main(folder, budget):
    with tempfile.TemporaryDirectory() as out:
        settings, start = load(data=folder / "data", out=out, budget=budget), time.perf_counter()
        evaluate(settings, WEEK)
        print(f"evaluate took {time.perf_counter() - start:.0f} s")
        table = pd.read_csv(f"{out}/evaluation/{WEEK}/policies.csv").pivot(index="policy", columns="estimator")["value"]
        reading = Reading(settings, WEEK, WEEK)
        cohort = reading.cohort(WEEK)
    mothers, everyone = np.flatnonzero(cohort.eligible), np.ones(len(cohort.state), bool)
    policies = Policies(settings, cohort, standards(settings, cohort, None)[0], everyone, np.random.default_rng(0))
    chances = policies.chances(mothers, 0, policies.listening.view(mothers, 0), budget)
    truth = pd.read_parquet(folder / "truth.parquet").set_index("user_id")["gain"]
    gains = truth[cohort.roster.ids.iloc[mothers].astype(int)].to_numpy()
    table["truth"] = pd.Series({name: 100 * chances[name] @ gains / budget for name in TITLES})
    print(table.sort_values("truth").round(1).to_string())
    print(
        "Spearman's correlation with the truth:",
        table.corr("spearman")["truth"][list(estimators.ESTIMATORS)].round(2).to_dict(),
    )


if __name__ == "__main__":
    if len(sys.argv) < 3 or not Path(sys.argv[1], "truth.parquet").exists():
        sys.exit("Skipped: name a programme's folder and its budget.")
    main(Path(sys.argv[1]), int(sys.argv[2]))
