"""The mathematics that the published-world benchmark is scored by."""

from itertools import product

import numpy as np
import pytest
import torch

from benchmarks.published_worlds import CALL, ENGAGED, NO_CALL, SILENT, WORLDS, Design, Trial, true_gains, whittle
from scheduler.core import whittle_index

DISCOUNT = 0.96
HORIZON = 4


@pytest.mark.parametrize("state", [SILENT, ENGAGED])
@pytest.mark.parametrize("world", ["wang", "harms_some", "no_effect"])
def test_the_solver_matches_the_closed_form_on_two_states(world, state):
    chances = WORLDS[world](200, np.random.default_rng(0)).chances
    expected = whittle_index(torch.from_numpy(chances[..., ENGAGED]), DISCOUNT)[:, state]
    found = whittle(chances, np.full(len(chances), state), DISCOUNT)
    np.testing.assert_allclose(found, expected.numpy(), atol=1e-8)


def reward_over_every_path(chances, start, first_action):
    """Of one mother, who is not called after the first week."""
    states = len(chances)
    actions = [first_action] + [NO_CALL] * (HORIZON - 1)
    total = 0.0
    for path in product(range(states), repeat=HORIZON):
        origins = (start, *path[:-1])
        chance = chances[origins, actions, path].prod()
        total += chance * sum(path) / (states - 1)
    return total


@pytest.mark.parametrize("world", WORLDS)
def test_true_gains_match_an_enumeration_of_paths(world):
    chances = WORLDS[world](6, np.random.default_rng(0)).chances
    np.testing.assert_allclose(chances.sum(axis=-1), 1)
    state = np.arange(len(chances)) % chances.shape[-1]
    expected = [
        reward_over_every_path(own, start, CALL) - reward_over_every_path(own, start, NO_CALL)
        for own, start in zip(chances, state, strict=True)
    ]
    np.testing.assert_allclose(true_gains(chances, state, HORIZON), expected, atol=1e-12)


def test_trials_with_one_seed_differ_on_average_by_the_true_gain():
    design = Design(mothers=20_000, history=1, budget=20_000)
    called = Trial("killian", 0, design)
    left = Trial("killian", 0, design)
    expected = true_gains(called.mothers.chances, called.state, HORIZON).mean()

    nobody = np.empty(0, int)
    added = 0.0
    for week in range(HORIZON):
        called.step(called.eligible if week == 0 else nobody)
        left.step(nobody)
        added += (called.state - left.state).mean() / 2
    assert added == pytest.approx(expected, abs=0.015)
