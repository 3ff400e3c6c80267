"""Gain per call on outside programmes whose truth is known, beside the peers that come with them.

    python benchmarks/yardstick.py YARDSTICK WORK [SEED ...]

YARDSTICK is a folder with programme.py and peers.py. Programmes and the peers' scores are kept in WORK.
"""

import json
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import pandas as pd
from common import WEEK, pooled, repeat, with_error
from scipy.stats import gmean

from scheduler import stages
from scheduler.config import load
from scheduler.forecast.scoring import one_thread

BUDGETS = {"typical": 300, "roster-tells-all": 300, "staff-chose": 300, "slow-effect": 300, "small": 150}
DEFAULT_SEEDS = [2, 3, 4]  # design choices were compared on 0 and 1
FAIRCALL = "faircall"
REST_WEEKS = 4  # the peers rest a mother this long after an unanswered call too, so Faircall must as well


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True, text=True).stdout


def gains_in(yardstick, work, name, seed):
    """Return one row for each method, with its gain per call in one programme."""
    folder, budget = work / f"{name}-{seed}", BUDGETS[name]
    if not folder.exists():
        python(yardstick / "programme.py", "make", name, folder, "--seed", seed)
    if not (folder / "peers.json").exists():
        (folder / "peers.json").write_text(python(yardstick / "peers.py", folder, budget))

    with tempfile.TemporaryDirectory() as out, one_thread():
        settings = load(data=folder / "data", out=out, budget=budget, retry_weeks=REST_WEEKS)
        week = stages.complete(stages.Run(settings, WEEK))
        own = json.loads(python(yardstick / "programme.py", "score", folder, f"{week}/call_list.csv"))
        best = pd.read_parquet(f"{week}/scores.parquet").query("eligible").nlargest(budget, "index")
        best.to_csv(f"{out}/best.csv")
        unlimited = json.loads(python(yardstick / "programme.py", "score", folder, f"{out}/best.csv"))
    assert (own["calls"], own["repeated"], own["ineligible"]) == (budget, 0, 0)

    gains = json.loads((folder / "peers.json").read_text())
    gains |= {"faircall, no limit or exploration": unlimited["gain_per_call"], FAIRCALL: own["gain_per_call"]}
    return [{"programme": name, "seed": seed, "method": method, "gain": gain} for method, gain in gains.items()]


def main(yardstick, work, seeds):
    results = repeat(gains_in, list(product([yardstick], [work], BUDGETS, seeds)))
    print(pooled(results.pivot_table("gain", ["method", "seed"], "programme", sort=False), "method"))

    means = results.pivot_table("gain", "seed", "method", aggfunc=gmean, sort=False)
    print("\nFaircall's multiple, as a geometric mean")
    print(means.rdiv(means[FAIRCALL], axis=0).apply(with_error).to_string())

    gains = results.pivot_table("gain", ["programme", "seed"], "method", sort=False)
    print("\nProgrammes in which Faircall loses")
    print(gains.gt(gains[FAIRCALL], axis=0).groupby("programme").sum().T.to_string())


if __name__ == "__main__":
    if len(sys.argv) < 3 or not Path(sys.argv[1], "programme.py").exists():
        sys.exit("Skipped: name the yardstick's folder and a folder to work in.")
    main(Path(sys.argv[1]), Path(sys.argv[2]), [int(seed) for seed in sys.argv[3:]] or DEFAULT_SEEDS)
