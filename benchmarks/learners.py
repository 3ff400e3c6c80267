"""Where decision-focused training beats two-stage training, in true gain per call on simulated programmes.

    python benchmarks/learners.py [SEEDS]

Two models are trained by each learner: Faircall's own, and one too small for the truth. Every list is then
drawn by the same fair allocator, so "decision_focused" is the one that adds fairness afterwards.
"""

import sys
from dataclasses import replace

import numpy as np
import torch
from common import lived, repeat, with_error

from scheduler.core import whittle_index
from scheduler.core.model import fitting
from scheduler.core.model.features import Features
from scheduler.core.offpolicy import decisions
from scheduler.core.offpolicy.annotator import Annotator
from scheduler.fairness.allocation import allocate
from scheduler.fairness.standard import standards
from scheduler.forecast.learning import goal_for
from scheduler.forecast.prediction import predict
from scheduler.records import bits
from scheduler.simulation.worlds import WORLDS

LEARNERS = ("two_stage", "decision_focused", "fair_decision_focused")


def descend(weights, loss, steps, rate):
    weights = weights.detach().clone().requires_grad_()
    optimiser = torch.optim.Adam([weights], rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(weights).backward()
        optimiser.step()
    return weights.detach()


def small_model(settings, cohort):
    """Each learner's indices from one linear layer on the roster and history that sees a single week ahead."""
    rng, everyone = np.random.default_rng(0), np.ones(len(cohort.state), bool)
    listening, _, _ = fitting.fit_listening(Features(cohort), everyone, rng)
    draws = decisions.sample(cohort.log, cohort.draws, everyone, 20_000, rng)
    past, now = listening.view(draws.mothers, draws.ago + 1), listening.view(np.flatnonzero(cohort.enrolled), 0)
    data = Annotator(listening, fitting.fit_effect(listening, everyone, rng).effect, draws, past)(draws, past)
    data = replace(data, effect=0 * data.effect)  # or the larger model would be teaching the small one

    def engage(weights, view):
        return (view.x @ weights[1:] + weights[0]).view(-1, 2, 2).sigmoid()

    def own(values, view):
        return values[np.arange(len(values)), view.rows.state.astype(int)]

    def index(weights, view):
        return own(whittle_index(engage(weights, view), 0.96), view)

    engaged = torch.from_numpy(bits.at(cohort.log.engaged[draws.mothers], draws.ago)).float()

    def surprise(weights):
        chance = own(engage(weights, past), past)[np.arange(len(engaged)), draws.listed.astype(int)]
        return torch.nn.functional.binary_cross_entropy(chance, engaged) + 1e-3 * weights[1:].square().sum()

    fitted = descend(torch.zeros(past.x.shape[1] + 1, 4), surprise, 300, 0.05)
    goal = goal_for(cohort, standards(settings, cohort, None)[0], data, index(fitted, past).double().numpy())
    # Ten times the budget, so that enough logged calls speak.
    goal = replace(goal, share=10 * goal.share)
    goals = dict(
        zip(LEARNERS[1:], (goal, goal.with_least_fairness(settings.kl_threshold, index(fitted, past))), strict=True)
    )
    tuned = {
        name: descend(fitted, lambda w, aim=aim: 10 * surprise(w) - aim(index(w, past)), 60, 0.01)
        for name, aim in goals.items()
    }
    return {name: index(weights, now).double().numpy() for name, weights in ({LEARNERS[0]: fitted} | tuned).items()}


def once(name, seed):
    with lived(replace(WORLDS[name], call_share=0.03), seed) as (settings, cohort, gains, _):
        settings = settings.model_copy(update={"budget": 200})
        forecasts = {k: predict(settings.model_copy(update={"learner": k}), cohort) for k in LEARNERS}
        indices = {"faircall": {k: f.index for k, f in forecasts.items()}, "small": small_model(settings, cohort)}
        default = forecasts[LEARNERS[-1]]

        def gain(index):
            return allocate(settings, cohort, replace(default, index=index)).chances @ gains[cohort.enrolled] / 200

        return [
            {
                "world": name,
                "model": size,
                "kept": default.findings.tuning.kept,
                **{k: gain(found[k]) for k in found},
            }
            for size, found in indices.items()
        ]


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 10
    results = repeat(once, [(name, seed) for name in ("plain", "late") for seed in range(seeds)])
    for (size, name), rows in results.groupby(["model", "world"]):
        plain, focused, fair = (rows[learner] for learner in LEARNERS)
        print(
            f"{size:9} {name:6} two-stage {with_error(plain)}; "
            f"decision-focused less that {with_error(focused - plain, digits=4)}; "
            f"fair less decision-focused {with_error(fair - focused, digits=4)}"
        )
    print(f"The weekly default kept its tuning in {results['kept'].mean():.0%} of {len(results) // 2} programmes.")
