"""Bias, error and coverage of each off-policy estimator, on simulated programmes with known truth.

    python benchmarks/estimators.py [REPEATS]

It runs what `faircall evaluate` runs, on each of the simulator's worlds in turn. Values are per 100 calls.
"""

import sys
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from common import lived, repeat, replayed, with_error

from scheduler.core.offpolicy import decisions, estimators
from scheduler.simulation.worlds import WORLDS


def once(name, seed):
    world = replace(WORLDS[name], mothers=8000, call_share=0.02, weeks=min(20, WORLDS[name].weeks))
    with lived(world, seed, min(decisions.HORIZON, (world.weeks + 1) // 2)) as (settings, cohort, _, past):
        replay = replayed(settings, cohort)
    gains = past[replay.data.ago, replay.data.mothers]
    return [
        {"world": name, "policy": policy, "estimator": estimator, **asdict(replay.figures(policy, estimator))}
        | {"truth": 100 * np.average(gains, weights=replay.data.mass * replay.chances[policy])}
        for policy in ("shipped", "two_stage", "random")
        for estimator in estimators.ESTIMATORS
    ]


def summary(rows):
    given = rows.dropna(subset="value")
    error = given["value"] - given["truth"]
    covered = given["truth"].between(given["low"], given["high"])
    rmse = (error**2).mean() ** 0.5
    rmse_error = (error**2).sem() / (2 * rmse)  # by the delta method
    return pd.Series(
        {
            "answered": len(given),
            "truth": with_error(given["truth"], 1),
            "bias": with_error(error, 1),
            "rmse": f"{rmse:.1f} ± {rmse_error:.1f}",
            "coverage": with_error(covered, 2),
        }
    )


if __name__ == "__main__":
    names, repeats = list(WORLDS), int(sys.argv[1]) if sys.argv[1:] else 108
    results = repeat(once, [(names[seed % len(names)], seed) for seed in range(1000, 1000 + repeats)])
    print(results.groupby(["policy", "estimator"]).apply(summary).round(3).to_string())
    default = results[(results["estimator"] == estimators.DEFAULT) & (results["policy"] == "shipped")]
    print(default.groupby("world").apply(summary).round(2).to_string())
