import numpy as np
from scipy.stats import binom

from scheduler.core.offpolicy import baselines


def test_fa_ir_keeps_a_minimum_in_every_prefix():
    groups = np.arange(400) % 2
    scores = np.random.default_rng(0).random(400) + groups
    for size in (5, 20, 80):
        chosen = baselines.fa_ir(scores, groups, np.array([0.5, 0.5]), size)
        assert chosen.sum() == size and chosen[groups == 0].sum() == binom.ppf(0.1, size, 0.5)
