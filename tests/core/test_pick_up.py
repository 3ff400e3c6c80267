"""The chances of picking up, against a made-up population whose truth is known."""

import numpy as np

from scheduler.core import pick_up
from scheduler.records.times import PickUps

MOTHERS = 8000


def tried_often(truth, tries, rng):
    answered = rng.binomial(tries, truth)
    return PickUps(answered, tries - answered)


def test_it_is_as_accurate_as_bayes_rule_on_the_true_population():
    rng = np.random.default_rng(0)
    kinds = np.array([[0.7, 0.6, 0.3, 0.2], [0.2, 0.3, 0.6, 0.7], [0.5, 0.5, 0.5, 0.5]])
    truth = kinds[rng.integers(3, size=MOTHERS)]
    counts = tried_often(truth, rng.integers(0, 6, truth.shape), rng)
    likelihood = np.exp(counts.answered @ np.log(kinds).T + counts.missed @ np.log1p(-kinds).T)
    exact = likelihood / likelihood.sum(1, keepdims=True) @ kinds
    found = pick_up.chances(counts, np.ones(truth.shape, bool), [], rng).individual
    assert np.mean((found - truth) ** 2) < 1.1 * np.mean((exact - truth) ** 2)


def test_a_mother_who_was_never_tried_takes_after_those_like_her():
    rng = np.random.default_rng(1)
    label = rng.integers(2, size=MOTHERS)
    truth = np.array([[0.7, 0.3], [0.3, 0.7]])[label]
    tries = np.where(np.arange(MOTHERS)[:, None] < 10, 0, np.full(truth.shape, 3))
    column = label, np.eye(2, dtype=np.float32) - 0.5
    found = pick_up.chances(tried_often(truth, tries, rng), np.ones(truth.shape, bool), [column], rng).individual
    assert np.abs(found - truth)[:10].max() < 0.03


def test_a_time_with_only_answered_rows_is_not_one_at_which_the_programme_tries():
    counts = PickUps(answered=np.array([[5, 3], [4, 6]]), missed=np.array([[4, 0], [0, 5]]))
    assert pick_up.is_tried(counts, np.array([0, 1])).tolist() == [[True, False], [False, True]]
