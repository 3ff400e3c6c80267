"""The real job in a closed loop, in every world and at call rates from tiny to huge. Any fault fails the script.

python benchmarks/stress.py
"""

import sys
import tempfile
import traceback
from dataclasses import replace
from datetime import date
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import published_worlds
from common import repeat
from gain import play_faircall

from scheduler import config
from scheduler.simulation import closed_loop, export, worlds

MOTHERS = 600
WEEKS = 6  # for each world and call rate
CALL_RATES = (0.005, 0.03, 0.15, 0.6)
REST_WEEKS = 4
MOST_IN_ROTATION = 0.8  # the share of mothers who can be listed or resting before the eligible run short
LOOSE_KL = 10.0  # a handful of calls cannot be in proportion
FIRST_MONDAY = date(2025, 7, 7)
SCORE_COLUMNS = ["p_engage_no_call", "p_engage_call", "index", "probability"]


def _weeks(world, rate, seed, folder):
    """Each week's outcome, as it is run."""
    budget = round(rate * MOTHERS)
    can_rest = rate * (REST_WEEKS + 1) <= MOST_IN_ROTATION
    rest_weeks = REST_WEEKS if can_rest else 0
    options = {"rest_weeks": rest_weeks, "kl_threshold": LOOSE_KL}
    if world in published_worlds.WORLDS:
        design = published_worlds.Design(mothers=MOTHERS, weeks=WEEKS, budget=budget, rest_weeks=rest_weeks)
        return play_faircall(world, seed, design, folder, **options)
    small = replace(worlds.WORLDS[world], mothers=MOTHERS)
    programme = export.write(small, seed, FIRST_MONDAY, folder, ahead=WEEKS)
    settings = config.load(data=str(folder), out=str(folder / "out"), budget=budget, seed=seed, **options)
    return closed_loop.run_weeks(programme, settings, WEEKS)


def _check_scores(published):
    scores = pd.read_parquet(published / "scores.parquet", columns=SCORE_COLUMNS)
    faulty = [column for column in SCORE_COLUMNS if not np.isfinite(scores[column]).all()]
    if faulty:
        raise ValueError(f"The week of {published.name} has scores that are not finite: {faulty}")


def run(world, rate, seed):
    """One row: the weeks that ran cleanly, and any fault. A fault is kept so that it does not hide the others."""
    weeks = 0
    fault = ""
    with tempfile.TemporaryDirectory() as folder:
        try:
            for outcome in _weeks(world, rate, seed, Path(folder)):
                _check_scores(outcome.folder)
                weeks += 1
        except Exception:
            fault = f"{world}, call rate {rate:.1%}, seed {seed}, week {weeks + 1}\n{traceback.format_exc()}"
    return [{"weeks": weeks, "fault": fault}]


if __name__ == "__main__":
    cases = product([*published_worlds.WORLDS, *worlds.WORLDS], CALL_RATES)
    results = repeat(run, [(world, rate, seed) for seed, (world, rate) in enumerate(cases)])
    faults = [fault for fault in results["fault"] if fault]
    for fault in faults:
        print(fault, file=sys.stderr)
    print(f"{results['weeks'].sum()} weeks run; {len(faults)} of {len(results)} programmes failed")
    sys.exit(1 if faults else 0)
