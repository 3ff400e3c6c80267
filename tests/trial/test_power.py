import numpy as np
import pytest

from scheduler.trial import effect, power


def test_the_planned_power_is_that_of_simulated_trials():
    """Each week lists new mothers, whose chance of engaging is their own. A call adds to that of its week."""
    rng = np.random.default_rng(0)
    weeks, calls, lift, holdout = 6, 200, 0.2, 0.3
    entry = np.repeat(np.arange(weeks), calls)
    listed = np.arange(weeks)[:, None] == entry
    followed = np.arange(weeks)[:, None] >= entry

    def engaged(called):
        return rng.random(listed.shape) < rng.uniform(0.2, 0.7, len(entry)) + lift * listed * called

    each = power.unexplained_variance(listed, engaged(False), [], weeks)
    variance = np.convolve(power.entering(listed, weeks), each)[:weeks]
    planned = power.power(lift * calls * np.arange(1, weeks + 1), np.zeros(weeks), variance, holdout, doubt=0)[-1]

    def shows_a_gain():
        held = rng.random(len(entry)) < holdout
        nothing = np.zeros(len(entry))
        totals = (engaged(~held) & followed).sum(0)
        mothers = effect.Followed(held, np.arange(len(entry)), weeks - entry, 1 * ~held, totals, nothing, nothing)
        return effect.estimate(mothers, passed=1).low > 0

    assert 0.3 < planned < 0.9 and np.mean([shows_a_gain() for _ in range(400)]) == pytest.approx(planned, abs=0.08)
