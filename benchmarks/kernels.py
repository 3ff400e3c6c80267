"""The index and the soft top-k beside their peers. speed.py runs this too."""

import timeit
import warnings

import numpy as np
import ot
import torch
from markovianbandit import markovianbandit

from scheduler.core import fair_soft_topk, whittle_index

ACCURACY = 1e-6  # the most that any mother's chance may be off


def best(function, repeats=3):
    return min(timeit.repeat(function, number=1, repeat=repeats))


def problem(mothers, weeks=1):
    """Logits whose calls add a little, states, groups and gains."""
    rng = np.random.default_rng(0)
    logits = rng.normal([-0.5, 1.3], 1, (mothers, 2))[..., None] + rng.gamma(4, 0.2, (mothers, 2, 1)) * [0, 1]
    states, groups = rng.integers(0, 2, (weeks, mothers, 1)), rng.choice(4, mothers, p=[0.4, 0.3, 0.2, 0.1])
    return map(torch.tensor, (logits, states, groups, rng.normal(size=(weeks, mothers))))


def fair(scores, groups, temperature, fairness=1.0):
    options = {"target": groups.bincount() / len(groups), "temperature": temperature, "fairness": fairness}
    return fair_soft_topk(scores, groups, len(scores) // 100, **options).probabilities


def sinkhorn(scores, temperature, method, iterations):
    """Transport onto two anchors, called and not called. It has no fairness term."""
    n, k = len(scores), len(scores) // 100
    cost = torch.stack([0 * scores, scores.detach().quantile(0.99) - scores], 1)  # a head start: near the cut-off
    mothers, anchors = torch.ones(n, dtype=torch.float64), torch.tensor([n - k, k], dtype=torch.float64)
    cost = cost - cost.detach().min(1, keepdim=True).values
    return ot.sinkhorn(mothers, anchors, cost, temperature, method, iterations, stopThr=0, warn=False)[:, 1]


def fastest_sinkhorn(scores, groups, temperature):
    """POT's quicker method, with just the iterations that reach ACCURACY."""
    exact = fair(scores, groups, temperature, 0.0)
    for method in ("sinkhorn", "sinkhorn_log"):
        for iterations in np.unique(np.geomspace(4, 20_000, 40).astype(int)).tolist():
            error = (sinkhorn(scores, temperature, method, iterations) - exact).abs().max()
            if error <= ACCURACY:
                return method, iterations
            if not error.isfinite():
                break
    raise ArithmeticError("Sinkhorn did not converge")


def training_step(mothers, soft):
    logits, states, groups, gains = problem(mothers, weeks=7)

    def step():
        index = whittle_index(logits.clone().requires_grad_().sigmoid(), 0.99)
        sum(
            soft(index.gather(1, state)[:, 0], groups) @ gain for state, gain in zip(states, gains, strict=True)
        ).backward()

    return step


def indices(mothers):
    logits, states, groups, _ = problem(mothers)
    return whittle_index(logits.sigmoid(), 0.99).gather(1, states[0])[:, 0], groups


def main():
    warnings.simplefilter("ignore")
    engage = next(problem(100_000)).sigmoid()
    arms = [[np.column_stack([1 - p[:, a], p[:, a]]) for a in (0, 1)] for p in engage[:300].numpy()]
    make, reward = markovianbandit.restless_bandit_from_P0P1_R0R1, np.array([0.0, 1.0])
    theirs = best(lambda: [make(*arm, reward, reward).whittle_indices(discount=0.99) for arm in arms]) / len(arms)
    ours = best(lambda: whittle_index(engage, 0.99), 10) / len(engage)
    print(f"Whittle index: {theirs / ours:,.0f} times faster a mother than markovianbandit-pkg")

    scores, groups = indices(100_000)
    for temperature in (0.01, 0.001):
        peer = fastest_sinkhorn(scores, groups, temperature)
        ratio = best(lambda t=temperature, p=peer: sinkhorn(scores, t, *p)) / best(
            lambda t=temperature: fair(scores, groups, t), 10
        )
        print(f"Fair top-k, 100,000 mothers, temperature {temperature}: {ratio:.1f} times faster than POT {peer}")

    for temperature in (0.1, 0.01):
        peer = fastest_sinkhorn(*indices(7668), temperature)
        theirs = best(training_step(7668, lambda w, _, t=temperature, p=peer: sinkhorn(w, t, *p)))
        ours = best(training_step(7668, lambda w, g, t=temperature: fair(w, g, t)), 10)
        print(f"Training step, temperature {temperature}: {theirs / ours:.1f} times faster than POT {peer}")


if __name__ == "__main__":
    main()
