"""Gain per call on outside programmes whose truth is known, beside the peers that come with them.

    python benchmarks/yardstick.py YARDSTICK WORK [SEED ...]

YARDSTICK is a folder with programme.py and peers.py. Programmes and the peers' scores are kept in WORK.
"""

import json
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from scheduler import stages
from scheduler.config import load

BUDGETS = {"typical": 300, "roster-tells-all": 300, "staff-chose": 300, "slow-effect": 300, "small": 150}
WEEK = date(2026, 6, 1)


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True, text=True).stdout


def main(yardstick, work, seeds):
    for seed in seeds:
        scores = {}
        for name, budget in BUDGETS.items():
            folder = work / f"{name}-{seed}"
            if not folder.exists():
                python(yardstick / "programme.py", "make", name, folder, "--seed", seed)
            if not (folder / "peers.json").exists():
                (folder / "peers.json").write_text(python(yardstick / "peers.py", folder, budget))
            with tempfile.TemporaryDirectory() as out:
                week = stages.complete(stages.Run(load(data=folder / "data", out=out, budget=budget), WEEK))
                own = json.loads(python(yardstick / "programme.py", "score", folder, f"{week}/call_list.csv"))
                found = json.loads(week.read("summary.json"))["model"]["effect"]["staff"]
                best = pd.read_parquet(f"{week}/scores.parquet").query("eligible").nlargest(budget, "index")
                best.to_csv(f"{out}/best.csv")
                free = json.loads(python(yardstick / "programme.py", "score", folder, f"{out}/best.csv"))
            assert (own["calls"], own["repeated"], own["ineligible"]) == (budget, 0, 0)
            print(f"{name}: KL {own['kl']:.4f}; effect of past calls {found['low']:.2f} to {found['high']:.2f}")
            gains = {"faircall, no limit or exploration": free["gain_per_call"], "faircall": own["gain_per_call"]}
            scores[name] = json.loads((folder / "peers.json").read_text()) | gains
        table = pd.DataFrame(scores)
        table["geometric mean"] = gmean(table, axis=1)
        table.loc["faircall / informed"] = table.loc["faircall"] / table.loc["informed"]
        table["faircall's ratio"] = (table["geometric mean"]["faircall"] / table["geometric mean"])[:-1]
        print(f"\nseed {seed}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    if len(sys.argv) < 3 or not Path(sys.argv[1], "programme.py").exists():
        sys.exit("Skipped: name the yardstick's folder and a folder to work in.")
    main(Path(sys.argv[1]), Path(sys.argv[2]), [int(seed) for seed in sys.argv[3:]] or [0, 1])
