"""The real job, run for 30 weeks from a cold start on its own lists; and what it claims where calls do nothing.

python benchmarks/closed_loop.py [SEEDS]
"""

import json
import sys
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
from common import repeat

from scheduler.config import load
from scheduler.simulation import export
from scheduler.simulation.closed_loop import run_weeks
from scheduler.simulation.worlds import WORLDS


def run(world, seed, weeks, **options):
    with tempfile.TemporaryDirectory() as folder:
        programme = export.write(world, seed, date(2025, 1, 6), Path(folder), ahead=weeks)
        outcomes = list(run_weeks(programme, load(data=folder, out=f"{folder}/out", **options), weeks))
        return outcomes, json.loads((outcomes[-1].folder / "summary.json").read_bytes())["model"]["effect"]


def learning(name, seed, history, exploration):
    """The programme has `history` weeks of listening in its log, and has never made a service call."""
    world = replace(WORLDS[name], mothers=15_000, weeks=history, call_share=0)
    outcomes, effect = run(world, seed, 30, budget=150, **{"exploration": exploration} if exploration else {})
    gains, random = (np.array([getattr(week, field) for week in outcomes]) for field in ("gain", "random_gain"))
    ratios = {"ratio": gains.sum() / random.sum(), "last_ten": gains[20:].sum() / random[20:].sum()}
    worst, proven = max(week.kl for week in outcomes), (effect["randomised"]["low"] or 0) > 0
    return [
        {"world": name, "case": f"{history} weeks, {exploration or 'default'}", **ratios, "kl": worst, "proven": proven}
    ]


def no_effect(seed):
    world = replace(WORLDS["no-effect"], mothers=5000, weeks=16, call_share=0.03)
    _, effect = run(world, seed, 12, budget=150, exploration=0.3)
    return [{source: found["low"] > 0 for source, found in effect.items()}]


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 1)
    worlds = ("plain", "drifting", "late", "reminder", "pockets")
    cases = [(26, None), (26, 0.15), (8, None)]
    results = repeat(learning, [(name, seed, *case) for name in worlds for seed in seeds for case in cases])
    print(results.pivot_table("ratio", "case", "world", margins=True).round(2))
    print(results.groupby("case").agg({"last_ten": "mean", "kl": "max", "proven": "mean"}).round(4), flush=True)
    claims = repeat(no_effect, [(seed,) for seed in range(20)])
    print(f"With no effect, a gain was claimed in {claims.any(axis=1).sum()} of 20 seeds:", claims.sum().to_dict())
