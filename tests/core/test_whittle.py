import numpy as np
import pytest
import torch
from markovianbandit import markovianbandit

from scheduler.core import whittle_index


@pytest.mark.parametrize("discount", [0.5, 0.9, 0.99])
def test_matches_markovianbandit(discount):
    engage = np.random.default_rng(0).uniform(0.01, 0.99, (150, 2, 2))  # half of the lifts are negative
    reward, expected = np.array([0.0, 1.0]), []
    for p in engage:
        passive, active = (np.column_stack([1 - p[:, a], p[:, a]]) for a in (0, 1))
        bandit = markovianbandit.restless_bandit_from_P0P1_R0R1(passive, active, reward, reward)
        expected.append(bandit.whittle_indices(discount=discount))
    np.testing.assert_allclose(whittle_index(torch.tensor(engage), discount), expected, rtol=0, atol=1e-9)


def test_gradcheck():
    engage = torch.tensor(np.random.default_rng(1).uniform(0.05, 0.95, (12, 2, 2)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda p: whittle_index(p, 0.95), engage)


@pytest.mark.parametrize("left", [0, 1, 2, 7, 300])
def test_weeks_left_give_the_gain_of_one_call_over_those_weeks(left):
    plain, lift, called, uncalled, gain = np.array([0.2, 0.7]), 0.15, 0.35, 0.2, 0
    for week in range(left):
        gain += 0.9 ** (week + 1) * (called - uncalled)
        called, uncalled = (plain[0] + p * (plain[1] - plain[0]) for p in (called, uncalled))
    engage = torch.tensor(np.column_stack([plain, plain + lift]))[None]
    assert whittle_index(engage, 0.9, torch.tensor([left]))[0, 0].item() == pytest.approx(gain)
