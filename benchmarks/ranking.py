"""The values that `faircall evaluate` gives the policies, beside their true gains, on outside programmes.

    python benchmarks/ranking.py PROGRAMME ...

Each PROGRAMME holds data/ and truth.parquet, which has each mother's true gain in the week of 2026-06-01.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import WEEK, repeat, replay_of, with_error

from scheduler.cohort import Reading
from scheduler.config import load
from scheduler.evaluation.policies import LOGGED, TITLES, Policies
from scheduler.evaluation.weekly_policy import WeeklyPolicy
from scheduler.fairness.allocation import allocate
from scheduler.forecast.prediction import predict
from scheduler.forecast.scoring import one_thread
from scheduler.records.week import Draws

CALL_RATE = 0.01
NOT_LEARNT = (LOGGED, "no_calls", "random", "round_robin")


def once(folder):
    with tempfile.TemporaryDirectory() as out:
        cohort = Reading(load(data=folder / "data", out=out, budget=1), WEEK, WEEK).cohort(WEEK)
        settings = load(data=folder / "data", out=out, budget=round(CALL_RATE * cohort.enrolled.sum()))
    with one_thread():
        forecast = predict(settings, cohort)
        weekly = WeeklyPolicy.from_run(settings, cohort, forecast, allocate(settings, cohort, forecast))
        replay = replay_of(settings, cohort, weekly)
        # The truth is known for this week alone, so each policy is applied to it as if it had just ended.
        policies = Policies(settings, cohort, replay.standard, np.ones(len(cohort.state), bool), cohort.rng(0, "rank"))
        mothers = np.flatnonzero(cohort.eligible)
        scores = policies.scores(policies.listening.view(mothers, 0), policies.untuned)
        now = replace(Draws.none(), mothers=mothers, ago=np.zeros(len(mothers), int), mass=np.ones(len(mothers)))
        chances = policies.chances(now, scores, weekly)
    truth = pd.read_parquet(folder / "truth.parquet").set_index("user_id")["gain"]
    gains = truth[cohort.roster.ids.iloc[mothers].astype(int)].to_numpy()
    return [
        {"programme": folder.name, "policy": name, **vars(replay.figures(name))}
        | {"truth": 100 * np.average(gains, weights=chances[name])}
        for name in TITLES
        if name not in (LOGGED, "no_calls")
    ]


if __name__ == "__main__":
    folders = list(map(Path, sys.argv[1:]))
    if not folders or not all((folder / "truth.parquet").exists() for folder in folders):
        sys.exit("Skipped: name the programmes' folders.")
    results = repeat(once, [(folder,) for folder in folders]).dropna(subset="value")
    results["covers"] = results["truth"].between(results["low"], results["high"])
    columns = ["truth", "value", "model_value", "covers"]
    learnt = results[~results["policy"].isin(NOT_LEARNT)]
    by_programme = learnt.groupby("programme")[columns].mean()
    print(by_programme.round(2).to_string())
    print(results.groupby("policy")[columns].mean().round(2).to_string())
    print("The learnt policies' value over the truth:", with_error(by_programme["value"] / by_programme["truth"]))
    print("Their intervals cover the truth:", with_error(by_programme["covers"]))
