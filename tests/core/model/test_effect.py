import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from scheduler.core.model import effect_fitting
from scheduler.core.model.effect_weights import RESPONSES
from scheduler.core.model.features import EffectColumns
from scheduler.core.model.habits import Habits
from scheduler.core.model.past_calls import LAGS, Calls


def prior():
    zeros = np.zeros(3)
    columns = EffectColumns(0, np.arange(3), np.arange(3), zeros, zeros, shows_pick_ups=True)
    return effect_fitting.before_any_call(Habits(3, np.random.default_rng(0)).logits, columns)


@pytest.mark.parametrize("habit", [6, 16])
@pytest.mark.parametrize("kind", range(6))
def test_indices_equal_the_gain_summed_over_every_path(habit, kind):
    model = prior()
    model = replace(model, weights=model.weights._replace(profile=torch.tensor([0.3, 1, 0.5, 0, -0.2, 0, 0, 0])))
    weeks = 6

    def engaged_weeks(state, shifts):
        chances, total = (model.logits[habit] + shifts).sigmoid().numpy(), 0
        for path in itertools.product((0, 1), repeat=weeks):
            up = chances[np.arange(weeks), [state, *path[:-1]]]
            total += np.where(path, up, 1 - up).prod() * (path @ 0.9 ** np.arange(1, weeks + 1))
        return total

    for state in (0, 1):
        shifts = model.shifts[:weeks, habit, kind]
        expected = engaged_weeks(state, shifts) - engaged_weeks(state, 0 * shifts)
        assert model.indices(0.9)[weeks, state, habit, kind].item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("state", [0, 1])
def test_the_likelihood_is_a_distribution_whose_first_week_without_an_effect_is_the_networks(state):
    model, nudge = prior(), 0.7
    paths = np.array(list(itertools.product((0, 1), repeat=LAGS)))
    before = np.column_stack([np.full(len(paths), state), paths[:, :-1]])
    habits = torch.from_numpy(np.random.default_rng(0).dirichlet(np.ones(17))).float()
    calls = Calls(
        mothers=None,
        x=torch.ones(len(paths), 3),
        habits=habits.expand(len(paths), -1),
        state=torch.full((len(paths),), bool(state)),
        nudge=torch.tensor(nudge),
        steps=torch.from_numpy((2 * before + paths)[..., None] == np.arange(4)).float().view(1, len(paths), -1),
        shocks=torch.zeros(1, LAGS),
        weeks=torch.zeros(1, dtype=torch.long),
        maybe_missed=torch.ones(1),
        maybe_reached=torch.ones(1),
        weight=None,
    )

    def chances(effect):  # the fit leaves out the factor that no weight changes
        return np.exp(effect.log_likelihood(calls, effect.scores(calls.x)).numpy() + nudge * paths[:, 0])

    by_network = ((habits @ model.logits.sigmoid()[:, state]).logit() + nudge).sigmoid().item()
    assert chances(model).sum() == pytest.approx(1, abs=1e-4) and chances(model) @ paths[:, 0] > by_network
    unmoved = torch.tensor([0.0 if response.name == "unmoved" else -torch.inf for response in RESPONSES])
    no_effect = replace(model, weights=model.weights._replace(responses=unmoved))
    assert chances(no_effect) @ paths[:, 0] == pytest.approx(by_network, abs=1e-4)
