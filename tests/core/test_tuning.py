from dataclasses import replace

import numpy as np
import torch

from scheduler.config import load
from scheduler.core import tuning
from scheduler.core.model.gains import Gains
from scheduler.fairness.standard import standards
from scheduler.forecast.learning import goal_for, learn
from scheduler.forecast.scoring import one_thread


def test_ascent_reaches_the_edge_of_the_ellipsoid():
    precision, slope = torch.diag(torch.tensor([4.0, 1.0])), torch.tensor([2.0, 1.0])
    found = tuning.ascend(lambda w: w @ slope, torch.zeros(2), precision, radius=2**0.5, steps=3)
    np.testing.assert_allclose(found, [0.5, 1], atol=1e-6)


def test_tuning_changes_the_weights_and_raises_its_objective(site):
    cohort = site.cohort()
    with one_thread():
        learnt = learn(cohort, np.ones(len(cohort.state), bool), np.random.default_rng(0))
        scores = Gains(learnt.effect)(learnt.view)
        goal = goal_for(cohort, standards(load(site.config), cohort, None)[0], learnt.decisions, scores)
        goal = replace(goal, fairness=goal.temperature)
        tuned = tuning.tune(learnt.effect, Gains(learnt.effect).by_response(learnt.view), learnt.view.x, goal)

    before = learnt.effect.weights._asdict()
    moved = [name for name, after in tuned.weights._asdict().items() if not torch.equal(after, before[name])]
    assert moved == ["response_weights"]
    assert goal(torch.from_numpy(Gains(tuned)(learnt.view))) > goal(torch.from_numpy(scores)) + 0.01
