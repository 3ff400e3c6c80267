"""As the fairness weight grows, KL falls steeply and true value falls little. Draws docs/tradeoff.png.

python benchmarks/tradeoff.py
"""

from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import lived, pooled, repeat, replayed

from scheduler.evaluation.policies import WEIGHTS
from scheduler.simulation.worlds import WORLDS


def once(gap, seed):
    with lived(replace(WORLDS["plain"], income_gap=gap), seed, horizon=8) as (settings, cohort, _, past):
        replay = replayed(settings, cohort)
    gains, rows = past[replay.data.ago, replay.data.mothers], []
    for weight in WEIGHTS:
        value = 100 * np.average(gains, weights=replay.data.mass * replay.chances[weight])
        loss = replay.predictive_loss(weight)
        rows.append({"gap": gap, "fairness": weight, "value": value, "loss": loss, "kl": replay.figures(weight).kl})
    return [row | {"lost": 1 - row["value"] / rows[0]["value"]} for row in rows]


if __name__ == "__main__":
    gaps = {1.0: "Wide income gap", 0.25: "Narrow income gap"}
    results = repeat(once, [(gap, seed) for gap in gaps for seed in range(6)])
    print(pooled(results, ["gap", "fairness"], digits=4))
    figure, panels = plt.subplots(1, 3, figsize=(10, 2.9), layout="constrained")
    titles = {"value": "True engaged weeks per 100 calls", "loss": "Predictive loss", "kl": "KL (log scale)"}
    for (gap, label), style in zip(gaps.items(), ("o-", "s--"), strict=True):
        means = results[results["gap"] == gap].groupby("fairness").mean()
        for panel, (column, title) in zip(panels, titles.items(), strict=True):
            panel.plot([f"{weight:g}" for weight in means.index], means[column], style, label=label)
            panel.set(title=title, xlabel="Fairness weight λ")
            panel.tick_params(labelsize=8)
    panels[0].set_ylim(0, results["value"].max())
    panels[0].legend(loc="lower left")
    panels[1].set_ylim(results["loss"].mean() + np.array([-0.005, 0.005]))
    panels[2].set_yscale("log")
    figure.savefig(Path(__file__).parent.parent / "docs/tradeoff.png", dpi=90)
