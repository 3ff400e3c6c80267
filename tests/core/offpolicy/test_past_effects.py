"""The comparison of called and uncalled mothers, in made-up programmes whose effect is known."""

from dataclasses import replace

import numpy as np
import pytest

from scheduler.core.offpolicy import past_effects
from scheduler.core.offpolicy.past_effects import WEEKS

EFFECT = np.array([0.3, 0.15, 0.05])  # week by week


def programme(seed, strength=1.0, by_column=False, mothers=600, weeks=12):
    """Those who seem worse off are likelier to be called, and then rest. Their expected weeks are wrong."""
    rng = np.random.default_rng(seed)
    need = rng.random((mothers, 1))
    column = rng.normal(size=(mothers, 1))
    acted = np.zeros((mothers, weeks + WEEKS), bool)
    chance = np.zeros((mothers, weeks))
    surprise = -0.5 * need + rng.normal(0, 0.45, acted.shape)
    for week in range(weeks):
        chance[:, week] = 0.6 * need[:, 0] * ~acted[:, max(0, week - 4) : week].any(axis=1)
        acted[:, week] = rng.random(mothers) < chance[:, week]
        surprise[:, week : week + WEEKS] += strength * acted[:, [week]] * EFFECT * (column if by_column else 1)
    rows, starts = np.nonzero(chance)
    ahead = starts[:, None] + np.arange(WEEKS)
    seen = ahead < weeks
    ones = np.ones(len(rows))
    by_week = (acted[rows[:, None], ahead], seen, surprise[rows[:, None], ahead] * seen)
    return past_effects._Comparisons(rows, ones > 0, ones, chance[rows, starts], *by_week, column[rows])


@pytest.mark.parametrize("strength", [0, 1, -1])
def test_the_interval_covers_the_effect_though_the_uncalled_are_called_soon_after(strength):
    found = [past_effects._estimate(programme(seed, strength)) for seed in range(200)]
    truth = strength * EFFECT.sum()
    assert np.mean([one.value for one in found]) == pytest.approx(truth, abs=0.02)
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.97
    assert not strength or all(one.low > 0 or one.high < 0 for one in found)


def test_the_evidence_is_against_no_effect_and_finds_one_whose_mean_is_zero():
    assert np.mean([past_effects._log_bayes_factor(programme(seed, 0)) < 0 for seed in range(50)]) > 0.85
    assert all(past_effects._log_bayes_factor(programme(seed, by_column=True, mothers=2000)) > 5 for seed in range(10))


def test_staff_who_choose_by_a_rule_leave_nobody_to_compare_with():
    rows = programme(0, mothers=6000)
    by_staff = replace(rows, stored=~rows.stored)
    assert past_effects._estimate(by_staff).value is not None
    by_rule = replace(by_staff, chance=np.where(rows.acted[:, 0], 0.98, 0.01))
    assert "by a rule" in past_effects._estimate(by_rule).note
