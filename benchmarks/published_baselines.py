"""Policies to compare Faircall with in published_worlds.py. Each takes a trial and a generator, and returns its list.

They see each mother's true state, where Faircall sees only the call log.
"""

import numpy as np
from published_worlds import CALL, ENGAGED, NO_CALL, SILENT, Trial, two_state_chances, whittle
from scipy.special import expit, logit

DISCOUNT = 0.96
EXPLORATION = 0.1  # the share of calls that `counts` makes at random
PRIOR_STRENGTH = 4  # steps of her own that weigh as much as what is learnt from the others
RIDGE = 30.0
INTERCEPT_RIDGE = 1.0  # weak, but keeps a fit to a few calls finite
ASSUMED_LIFT = 0.5  # in logits: what a call adds until the data say otherwise
NEWTON_STEPS = 100
NEWTON_TOLERANCE = 1e-6
LARGEST_STEP = 0.5  # of one weight, since a full Newton step can overshoot
POLICY_STREAM = 1  # keeps a policy's draws apart from the trial's luck


def _best(trial, chances, calls):
    """The eligible mothers with the highest Whittle indices under these chances."""
    eligible = trial.eligible
    index = whittle(chances[eligible], trial.state[eligible], DISCOUNT)
    return eligible[np.argsort(-index, kind="stable")[:calls]]


def _shrunk(steps, prior):
    """Her counts of each next state, as chances drawn toward `prior`."""
    weights = steps + PRIOR_STRENGTH * prior
    return weights / weights.sum(axis=-1, keepdims=True)


def _pooled_prior(steps, columns):
    """The table of her roster group, with one imagined step in each cell."""
    groups = columns.groupby(list(columns)).ngroup().to_numpy()
    pooled = np.ones((groups.max() + 1, *steps.shape[1:]))
    np.add.at(pooled, groups, steps)
    tables = pooled / pooled.sum(axis=-1, keepdims=True)
    return tables[groups]


def _ridge_logistic(features, steps, offset=0.0):
    """Each mother's fitted chance of engaging, from `steps[mother, next state]`."""
    inputs = np.column_stack([np.ones(len(steps)), features])
    penalty = np.diag([INTERCEPT_RIDGE] + [RIDGE] * features.shape[1])
    tries = steps.sum(axis=1)
    weights = np.zeros(inputs.shape[1])
    for _ in range(NEWTON_STEPS):
        chance = expit(offset + inputs @ weights)
        slope = inputs.T @ (steps[:, ENGAGED] - tries * chance) - penalty @ weights
        curvature = (inputs.T * tries * chance * (1 - chance)) @ inputs + penalty
        change = np.linalg.solve(curvature, slope)
        size = np.abs(change).max()
        if size < NEWTON_TOLERANCE:
            return chance
        weights += change * min(1, LARGEST_STEP / size)
    raise RuntimeError("The logistic regression did not converge")


def _regression_prior(steps, columns):
    """One regression for each state and action. A call's builds on her own chances without one."""
    features = ((columns - columns.mean()) / columns.std()).to_numpy(float)
    engage = np.empty(steps.shape[:-1])
    for state in (SILENT, ENGAGED):
        engage[:, state, NO_CALL] = _ridge_logistic(features, steps[:, state, NO_CALL])

    uncalled = _shrunk(steps[:, :, NO_CALL], two_state_chances(engage[:, :, NO_CALL]))
    own_logits = logit(uncalled[..., ENGAGED])
    call_features = np.column_stack([features, own_logits])
    for state in (SILENT, ENGAGED):
        start = own_logits[:, state] + ASSUMED_LIFT
        engage[:, state, CALL] = _ridge_logistic(call_features, steps[:, state, CALL], start)
    return two_state_chances(engage)


def random(trial, rng):
    return rng.choice(trial.eligible, trial.design.budget, replace=False)


def thompson(trial, rng):
    """Flat Dirichlet priors on each mother's own counts: a baseline of Liang et al. 2024."""
    weights = rng.gamma(trial.counts + 1)
    drawn = weights / weights.sum(axis=-1, keepdims=True)
    return _best(trial, drawn, trial.design.budget)


def counts(trial, rng):
    """Her own counts, shrunk toward those of mothers like her. The first week, and some calls after it, are random."""
    if trial.week == 0:
        return random(trial, rng)
    states = trial.counts.shape[-1]
    fit_prior = _regression_prior if states == 2 else _pooled_prior
    chances = _shrunk(trial.counts, fit_prior(trial.counts, trial.mothers.columns))

    random_calls = round(EXPLORATION * trial.design.budget)
    chosen = _best(trial, chances, trial.design.budget - random_calls)
    others = np.setdiff1d(trial.eligible, chosen)
    return np.concatenate([chosen, rng.choice(others, random_calls, replace=False)])


def oracle(trial, rng):
    """Knows the true chances. Its index allows for later calls and the gain does not, so it is not a strict bound."""
    return _best(trial, trial.mothers.chances, trial.design.budget)


BASELINES = {"random": random, "thompson": thompson, "counts": counts, "oracle": oracle}


def play(policy, world, seed, design):
    """Yields the true total gain of each week's list."""
    trial = Trial(world, seed, design)
    rng = np.random.default_rng([seed, POLICY_STREAM])
    for _ in range(design.weeks):
        called = BASELINES[policy](trial, rng)
        yield trial.gain(called)
        trial.step(called)
