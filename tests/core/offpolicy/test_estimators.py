from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from scheduler.core.offpolicy import estimators
from scheduler.core.offpolicy.decisions import Decisions


def top(scores, budget):
    return 1.0 * (np.argsort(np.argsort(-scores)) < budget)


def world(seed, n=4000, weeks=5, strength=1.0):
    """Mothers who are doing badly are called more often. The predicted effect and baseline are both wrong."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=n * weeks)
    effect, chance = strength * expit(-level), 0.1 * expit(-level)
    acted = rng.random(len(level)) < chance
    outcome = 3 + level + acted * effect + rng.normal(size=len(level))
    rows = np.arange(len(level))
    stored, mass = np.ones(len(level), bool), np.ones(len(level))
    return Decisions(
        rows % n, rows // n, acted, chance, stored, mass, outcome, 3 + 0.8 * level, 0.3 - 0.1 * level
    ), effect


@pytest.mark.parametrize("estimator", ["shrunk_doubly_robust", "doubly_robust", "per_decision"])
def test_intervals_cover_the_truth(estimator):
    covered, errors = [], []
    for seed in range(150):
        data, effect = world(seed)
        policy = top(effect, 1000)
        found, truth = estimators.estimate(data, policy, estimator), policy @ effect / 1000
        covered.append(found.low <= truth <= found.high)
        errors.append(found.value - truth)
    assert np.mean(covered) >= 0.9 and abs(np.mean(errors)) < 0.07


def test_single_trajectory_on_a_case_worked_by_hand():
    n = 20  # copies of one mother, who was called in the first of two weeks
    ones, first = np.ones(2 * n), np.arange(2 * n) < n
    data = Decisions(
        np.arange(2 * n) % n, 1 * ~first, first, ones / 2, ones > 0, ones, np.where(first, 3.0, 1), ones, ones
    )
    # Ratios 1.5 and 1, over their mean of 1.25, give 4.4. With no calls, 0 and 2 give 2. It makes 1.25 calls.
    assert estimators.estimate(data, np.where(first, 0.75, 0.5), "single_trajectory").value == pytest.approx(2.4 / 1.25)


@pytest.mark.parametrize("estimator", estimators.ESTIMATORS)
def test_no_number_where_the_log_cannot_support_one(estimator):
    data, effect = world(0)
    ruled = effect > 0.8
    by_rule = replace(data, acted=ruled, chance=np.where(ruled, 0.999, 1e-5), stored=~data.stored)
    cases = {
        "no chance": (by_rule, top(-effect, 500)),
        "always called": (by_rule, top(effect, 500)),
        "Too few": (data, top(effect, 20)),
        "no service calls": (replace(data, acted=ruled & False), top(effect, 500)),
    }
    for reason, (logged, policy) in cases.items():
        found = estimators.estimate(logged, policy, estimator)
        assert found.value is None and reason in found.note
