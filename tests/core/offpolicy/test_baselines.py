import numpy as np
from scipy.stats import binom

from scheduler.core.offpolicy import baselines


def test_fa_ir_keeps_a_minimum_in_every_prefix():
    groups = np.arange(400) % 2
    scores = np.random.default_rng(0).random(400) + groups
    for size in (5, 20, 80):
        chosen = baselines.fa_ir(scores, np.ones(400), groups, np.array([0.5, 0.5]), size)
        assert chosen.sum() == size and chosen[groups == 0].sum() == binom.ppf(0.1, size, 0.5)


def test_a_row_with_mass_is_as_good_as_so_many_rows():
    rng = np.random.default_rng(0)
    scores, strata, mass = rng.integers(20, size=200), rng.integers(3, size=200), rng.integers(1, 5, 200)
    calls = np.array([7, 0, 1000])
    chances = baselines.top(scores, mass, strata, calls)
    for stratum, budget in enumerate(calls):
        own = strata == stratum
        best = np.sort(np.repeat(scores[own], mass[own]))[::-1][:budget]
        assert np.allclose(np.bincount(scores[own], (chances * mass)[own], 20), np.bincount(best, minlength=20))
