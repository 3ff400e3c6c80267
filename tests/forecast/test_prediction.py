import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from scheduler.config import load
from scheduler.core import regression, tuning
from scheduler.core.model import effect, habits
from scheduler.forecast import prediction
from tests.helpers import Site, simulated


def forecast(tmp_path, world="plain", options=None, **changes):
    tables, programme = simulated(world, **changes)
    site = Site(tmp_path, tables)
    cohort = site.cohort()
    rows = np.argsort(programme.ids)[cohort.roster.ids[cohort.enrolled].astype(int) - programme.ids.min()]
    return prediction.predict(load(site.config, **options or {}), cohort), cohort, programme, rows


@pytest.mark.parametrize("world", ["plain", "late", "reminder", "triage", "drifting"])
def test_the_best_indices_gain_twice_as_much_as_chance(tmp_path, world):
    found, cohort, programme, rows = forecast(tmp_path, world, mothers=5000, weeks=20)
    eligible = cohort.eligible[cohort.enrolled]
    gains = programme.gains()[rows][eligible]
    assert gains[np.argsort(-found.index[eligible])[:150]].mean() > 2 * gains.mean()
    assert (np.argmax(found.facts["profile"]) > 0) == (world == "late")
    assert found.facts["check"]["used"] == "network" and found.facts["tuning"] is not None


def test_predictions_are_calibrated_and_beat_her_state_alone(tmp_path):
    found, cohort, programme, rows = forecast(tmp_path, mothers=5000, weeks=20)
    state = cohort.state[cohort.enrolled]
    truth = np.choose(programme.engaged, programme._chances(programme.now - programme.reached, programme.dose))[rows]
    outcome = np.random.default_rng(0).random(len(rows)) < truth
    by_state = np.where(state, outcome[state].mean(), outcome[~state].mean())
    assert log_loss(outcome, found.no_call) < 0.95 * log_loss(outcome, by_state)
    assert found.no_call.mean() == pytest.approx(truth.mean(), abs=0.03)
    assert (found.call > found.no_call).all()
    ending = cohort.weeks_left[cohort.enrolled] == 1
    assert found.index[ending].mean() < 0.6 * found.index[~ending].mean()


def test_a_refit_worse_than_the_fallback_is_not_used(site, monkeypatch):
    monkeypatch.setattr(habits, "RATE", 50.0)
    site.run()
    assert site.json("summary")["model"]["check"]["used"] == "fallback"
    assert "did worse than a simple rule" in site.report()
    assert site.scores()["p_engage_no_call"].nunique() <= 10 and np.isfinite(site.scores()["index"]).all()


@pytest.mark.parametrize(("margin", "learner"), [(1e9, "fair_decision_focused"), (-1e9, "two_stage")])
def test_the_manifest_says_whether_the_tuning_was_kept(site, monkeypatch, margin, learner):
    monkeypatch.setattr(tuning, "VALUE_MARGIN", margin)
    monkeypatch.setattr(tuning, "LIKELIHOOD_MARGIN", margin)
    site.run()
    assert site.json("manifest")["learner"] == learner


def test_indices_equal_the_gain_summed_over_every_path():
    model = effect.fit(habits.Habits(3, np.random.default_rng(0)), None, np.arange(3))
    model = replace(model, weights=model.weights | {"profile": torch.tensor([0.3, 1, 0.5, 0, -0.2, 0, 0, 0])})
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


def test_ascent_reaches_the_edge_of_the_ellipsoid():
    precision, slope = torch.diag(torch.tensor([4.0, 1.0])), torch.tensor([2.0, 1.0])
    found = tuning.ascend(lambda w: w @ slope, torch.zeros(2), precision, radius=2**0.5, steps=3)
    np.testing.assert_allclose(found, [0.5, 1], atol=1e-6)


def test_logistic_regression_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 4))
    y = rng.logistic(size=2000) < x @ [1, -2, 0, 0.5]
    expected = LogisticRegression(fit_intercept=False, tol=1e-9).fit(x, y).coef_[0]
    np.testing.assert_allclose(regression.logistic(x, y, np.zeros(2000)), expected, atol=2e-3)


def test_shrinkage_silences_a_block_of_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 22))
    y = x[:, :2] @ [0.5, -0.5] + rng.normal(size=500)
    weights, _ = regression.shrinkage(x.T @ x, x.T @ y, np.repeat([0, 1], [2, 20]), typical=0.02)
    plain = np.linalg.lstsq(x, y)[0]
    assert np.abs(weights[2:]).sum() < 0.8 * np.abs(plain[2:]).sum()
    np.testing.assert_allclose(weights[:2], plain[:2], rtol=0.05)


def test_mothers_whose_messages_have_stopped_rank_last(site):
    finished = site.roster.query("end_date < '2026-05-01'")["user_id"].astype(str)
    site.save(beneficiaries=site.roster.drop(columns="end_date")).configure("exploration = 0").run()
    assert site.scores()["eligible"].reindex(finished).sum() > 50 and not set(site.listed()) & set(finished)
