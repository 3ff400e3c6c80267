from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import log_loss

from scheduler.config import load
from scheduler.core import tuning
from scheduler.core.model import habit_training
from scheduler.forecast import prediction, stored
from tests.helpers import Site, simulated, weeks_on

pytestmark = pytest.mark.fitted


def forecast(tmp_path, world="plain", options=None, **changes):
    tables, programme = simulated(world, **changes)
    site = Site(tmp_path, tables)
    cohort = site.cohort()
    rows = np.argsort(programme.ids)[cohort.roster.ids[cohort.enrolled].astype(int) - programme.ids.min()]
    return prediction.predict(load(site.config, **options or {}), cohort), cohort, programme, rows


@pytest.mark.parametrize("world", ["plain", "late", "reminder", "triage", "drifting"])
@pytest.mark.slow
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
    truth = np.choose(programme.engaged, programme._chances(programme.week_number - programme.reached, programme.dose))[
        rows
    ]
    outcome = np.random.default_rng(0).random(len(rows)) < truth
    by_state = np.where(state, outcome[state].mean(), outcome[~state].mean())
    assert log_loss(outcome, found.no_call) < 0.95 * log_loss(outcome, by_state)
    assert found.no_call.mean() == pytest.approx(truth.mean(), abs=0.03)
    assert (found.call > found.no_call).mean() > 0.95
    ending = cohort.weeks_left[cohort.enrolled] == 1
    assert found.index[ending].mean() < 0.6 * found.index[~ending].mean()


def test_a_refit_worse_than_the_fallback_is_not_used(site, monkeypatch):
    monkeypatch.setattr(habit_training, "RATE", 50.0)
    site.run()
    assert site.json("summary")["model"]["check"]["used"] == "fallback"
    assert "did worse than a simple rule" in site.report()
    assert site.scores()["p_engage_no_call"].nunique() <= 10 and np.isfinite(site.scores()["index"]).all()
    lift = site.scores()["p_engage_call"] - site.scores()["p_engage_no_call"]
    assert lift.mean() > 0.01 and (lift[site.listed()] > 0).mean() > 0.8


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


def test_made_up_calls_forecast_nothing(site):
    site.remove("interventions")
    cohort, rng = site.cohort(), np.random.default_rng(0)
    called = (rng.random((len(cohort.state), 12)) < 0.3) @ (1 << np.arange(12)) & cohort.log.active
    found = prediction.predict(
        load(site.config), replace(cohort, log=replace(cohort.log, called=called, reached=called))
    )
    assert found.findings.belief < 0.5 and abs((found.call - found.no_call).mean()) < 0.01


def test_a_call_that_harms_some_mothers_is_not_given_to_them(site):
    made = site.tables["interventions"]
    harmed = set(site.roster["user_id"][site.roster["language"] == "Marathi"])
    week = site.calls["startdatetime"].dt.to_period("W").dt.start_time
    was_called = site.calls.assign(intervention_date=week).merge(made, how="left")["outcome"].notna()
    after_a_call = np.where(site.calls["user_id"].isin(harmed), 0, 60)
    site.save(calls=site.calls.assign(duration=np.where(was_called, after_a_call, site.calls["duration"])))
    site.save(interventions=made.assign(outcome="reached")).run()
    index = site.scores()["index"]
    is_harmed = index.index.astype(int).isin(harmed)
    assert index[is_harmed].mean() < 0 < index[~is_harmed].mean()


def test_a_stored_model_gives_the_published_scores_and_reads_new_labels(site):
    site.run()
    model = stored.load(site.folder() / "model.safetensors")
    np.testing.assert_array_equal(model.score(site.cohort()).whittle, site.scores()["index"])
    newcomers = site.roster["user_id"].astype(str)[:5]
    scored = model.score(site.edit(newcomers, education="Diploma", age=17).cohort()).whittle
    others = ~site.scores().index.isin(newcomers)
    np.testing.assert_allclose(scored[others], site.scores()["index"][others], atol=1e-6)


def test_the_stored_settings_reproduce_a_cold_start(site):
    site.remove("interventions")
    listed, used = site.run(), site.json("manifest")["settings"]["exploration"]
    assert used == 0.1 and site.configure(f"exploration = {used}").run("--replace") == listed


def test_mothers_on_a_replaced_list_are_no_controls(begun):
    first = set(begun.listed(weeks_on(-1)))
    dropped = first - set(begun.run("--replace", "--seed", 1, week=weeks_on(-1)))
    cohort = begun.cohort()
    assert dropped and not dropped & set(cohort.roster.ids.iloc[cohort.draws.mothers[cohort.draws.mass > 0]])


@pytest.mark.parametrize("seed", range(3))
def test_a_log_in_which_every_call_reached_her_says_nothing_of_who_answers(tmp_path, seed):
    tables = simulated(seed=seed, mothers=3000, weeks=20)[0]
    site = Site(tmp_path, tables | {"interventions": tables["interventions"].assign(outcome="reached")})
    site.run()
    effect = stored.load(site.folder() / "model.safetensors").effect
    assert effect.weights.answer_weights.abs().max() < 2


def test_calls_that_staff_chose_never_take_the_interval_off_zero(tmp_path):
    site = Site(tmp_path, simulated(mothers=5000, weeks=20)[0])
    site.run()
    summary = site.json("summary")
    assert summary["model"]["effect"]["staff"]["low"] > 0 and summary["model"]["belief"] <= 0.95
    assert summary["allocation"]["low"] < 0 < summary["allocation"]["value"] and "Calls help." not in site.report()


def test_silence_in_a_log_with_no_brief_pick_ups_is_not_taken_for_a_dead_number(site):
    rng = np.random.default_rng(0)
    keenness = site.calls["user_id"].map(dict(zip(site.roster["user_id"], rng.uniform(0.05, 0.6, 10**4), strict=False)))
    week = site.calls["startdatetime"].dt.to_period("W")
    calls = site.calls.assign(duration=60 * (rng.random(len(week)) < keenness), week=week)
    site.save(calls=calls.drop_duplicates(["user_id", "week"]).drop(columns="week")).run()
    cohort = site.cohort()
    view = stored.load(site.folder() / "model.safetensors").listening(cohort).view(np.flatnonzero(cohort.eligible), 0)
    assert view.habits[:, -1].mean() < 0.08
