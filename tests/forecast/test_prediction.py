import numpy as np
import pytest
from sklearn.metrics import log_loss

from scheduler.config import load
from scheduler.core import tuning
from scheduler.core.model import habit_training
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
    assert (np.argmax(found.findings.profile) > 0) == (world == "late")
    assert found.findings.check.used == "network" and found.findings.tuning is not None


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
    monkeypatch.setattr(habit_training, "RATE", 50.0)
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


def test_mothers_whose_messages_have_stopped_rank_last(site):
    finished = site.roster.query("end_date < '2026-05-01'")["user_id"].astype(str)
    site.save(beneficiaries=site.roster.drop(columns="end_date")).configure("exploration = 0").run()
    assert site.scores()["eligible"].reindex(finished).sum() > 50 and not set(site.listed()) & set(finished)
