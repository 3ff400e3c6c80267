"""Thirteen weeks of the real job under each target: who is called, reached and helped, and what that costs.

    python benchmarks/fairness.py [SEED ...]

"weekly only" is the default with nothing carried over between groups: the KL limit and the floors alone.
"""

import sys
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import pooled, repeat

from scheduler import stages
from scheduler.config import load
from scheduler.core.allocate import counts
from scheduler.simulation import export
from scheduler.simulation.worlds import WORLDS

WEEKS = 13
DEFAULT_SEEDS = [0, 1, 2]
SIZES = {40: 4_000, 100: 6_000, 1000: 25_000}  # mothers, by budget
POOREST, RICHEST = "0-5k", ">30k"


def quarter(budget, policy, seed):
    world = replace(WORLDS["plain"], mothers=SIZES[budget], weeks=20, call_share=0.03)
    target = policy if policy in ("reached", "benefit") else "population"
    steer = (lambda *_: None) if policy == "weekly only" else counts._steer
    weeks = []
    with tempfile.TemporaryDirectory() as folder, patch.object(counts, "_steer", steer):
        programme = export.write(world, seed, date(2025, 1, 6), Path(folder), ahead=WEEKS)
        settings = load(data=folder, out=f"{folder}/out", budget=budget, target=target)
        for _ in range(WEEKS):
            scores = pd.read_parquet(f"{stages.complete(stages.Run(settings, programme.monday))}/scores.parquet")
            rows = pd.Index(programme.ids).get_indexer(scores["user_id"].astype(int))
            income = programme.roster().set_index("user_id")["income_bracket"].astype(object).fillna("unknown")
            week = {
                "income": income[scores["user_id"].astype(int)].to_numpy(),
                "mothers": 1,
                "calls": scores["selected"],
                "conversations": scores["probability"] * programme.reach[rows],
                "gain": scores["probability"] * programme.gains()[rows],
            }
            weeks.append(pd.DataFrame(week))
            export.simulate_week(programme, rows[scores["selected"]], Path(folder))
    totals = pd.concat(weeks).groupby("income").sum()
    each = totals.div(totals["mothers"], axis=0)
    ratios = (each.loc[POOREST] / each.loc[RICHEST])[["conversations", "gain"]].add_prefix("poorest / richest: ")
    lowest = each["calls"].min() / each["calls"].max()
    gain = np.sum(totals["gain"]) / (budget * WEEKS)
    case = {"budget": budget, "policy": policy, "seed": seed}
    return [{**case, "gain a call": gain, "lowest / highest calls": lowest, **ratios}]


if __name__ == "__main__":
    seeds = list(map(int, sys.argv[1:])) or DEFAULT_SEEDS
    cases = [(budget, policy) for budget in sorted(SIZES, reverse=True) for policy in ("weekly only", "default")]
    cases += [(100, policy) for policy in ("reached", "benefit")]
    rows = repeat(quarter, [(*case, seed) for case in cases for seed in seeds])
    print(pooled(rows, ["budget", "policy"]))
    gains = rows.pivot_table("gain a call", ["budget", "seed"], "policy")
    print("Gain, over that of weekly only")
    print(pooled(gains.div(gains["weekly only"], axis=0), "budget"))
