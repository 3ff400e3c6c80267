import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from scheduler.core.model import effect_fitting
from scheduler.core.model.features import EffectColumns
from scheduler.core.model.habits import Habits


def test_indices_equal_the_gain_summed_over_every_path():
    columns = EffectColumns(places=np.arange(3), blocks=np.arange(3), answering_prior=np.zeros(3))
    model = effect_fitting.fit(Habits(3, np.random.default_rng(0)), None, columns)
    model = replace(model, weights=model.weights._replace(profile=torch.tensor([0.3, 1, 0.5, 0, -0.2, 0, 0, 0])))
    weeks, habit, kind = 6, 6, 3

    def engaged_weeks(state, shifts):
        chances, total = (model.logits[habit] + shifts).sigmoid().numpy(), 0
        for path in itertools.product((0, 1), repeat=weeks):
            up = chances[np.arange(weeks), [state, *path[:-1]]]
            total += np.where(path, up, 1 - up).prod() * (path @ 0.9 ** np.arange(1, weeks + 1))
        return total

    for state in (0, 1):
        shifts = model.shifts()[:weeks, habit, kind]
        expected = engaged_weeks(state, shifts) - engaged_weeks(state, 0 * shifts)
        assert model.indices(0.9)[weeks, state, habit, kind].item() == pytest.approx(expected, abs=1e-5)
