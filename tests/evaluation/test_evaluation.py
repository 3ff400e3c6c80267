import pandas as pd
import pytest

from scheduler.evaluation.policies import TITLES
from tests.helpers import WEEK, Site, simulated, weeks_on

pytestmark = pytest.mark.fitted


def tables(site):
    assert site.do("evaluate").code == 0
    policies, tradeoff = (
        pd.read_csv(site.folder(kind="evaluation") / f"{name}.csv") for name in ("policies", "tradeoff")
    )
    return policies.query("estimator == 'shrunk_doubly_robust'").set_index("policy"), tradeoff


@pytest.mark.slow
def test_policies_are_ranked_and_the_sweep_lowers_kl(tmp_path):
    site = Site(tmp_path, simulated(mothers=5000, weeks=20)[0]).configure(budget=250)
    policies, tradeoff = tables(site)
    assert list(policies.index) == list(TITLES) and (policies["chances"] == "estimated").all()
    assert policies["value"]["two_stage"] > policies["value"]["random"] > policies["value"]["no_calls"] == 0
    assert list(tradeoff)[:4] == ["fairness", "value", "predictive_loss", "kl"] and tradeoff["fairness"][0] == 0
    assert tradeoff["kl"].iloc[-1] < tradeoff["kl"][0] / 10 and tradeoff["predictive_loss"].between(0.2, 0.69).all()
    assert f"evaluation/{WEEK}/report.html" in (site.out / "index.html").read_text()

    choices = pd.read_csv(site.folder(kind="evaluation") / "choices.csv").set_index(["setting", "option"])
    assert list(choices.index[choices["current"]]) == [
        ("kl_threshold", "0.01"),
        ("target", "population"),
        ("budget", "250"),
    ]
    curve = choices.loc["budget"]
    assert curve["value"].head(4).is_monotonic_increasing and (curve["value"] / curve["calls"]).is_monotonic_decreasing
    assert (choices["least_served_calls"] <= choices["poorest"]).all() and (choices["poorest"] <= 20).all()
    site.run()
    assert choices["value"]["target", "population"] == pytest.approx(site.json("summary")["allocation"]["value"])
    assert policies["kl"]["shipped"] < 0.015 < policies["kl"]["two_stage"]
    assert policies["model_value"]["logged"] == pytest.approx(policies["model_value"]["random"], rel=0.1)
    every = pd.read_csv(site.folder(kind="evaluation") / "policies.csv")
    assert every.query("estimator == 'single_trajectory'")["low"].isna().all()


def test_the_shipped_row_follows_the_settings(site):
    site.configure("exploration = 1.0")
    policies, _ = tables(site)
    forecast = policies["model_value"]
    assert abs(forecast["shipped"] - forecast["random"]) < (forecast["fair_soft_topk"] - forecast["random"]) / 3
    assert "set up here (now)" in site.report(kind="evaluation")


@pytest.mark.slow
def test_it_plans_the_trial_in_the_settings(tmp_path):
    site = Site(tmp_path, simulated(mothers=5000, weeks=20)[0])

    def plans(compare):
        dates = f"start = {weeks_on(4)}\nend = {weeks_on(9)}"
        site.configure(f'[trial]\nname = "a"\n{dates}\nholdout = 0.2\ncompare = "{compare}"', budget=150)
        assert "A trial with 20% in its control arm" in site.do("evaluate").out
        return pd.read_csv(site.folder(kind="evaluation") / "trial_plans.csv").set_index("holdout")

    easy, hard = plans("no_calls"), plans("staff")
    assert easy["current"].tolist() == [False, True, False, False] and easy["power"][0.5] >= 0.8
    assert hard["power"][0.2] < easy["power"][0.2] and easy["weeks"][0.5] <= easy["weeks"][0.25]
    assert (easy["without_a_call"] <= 1.2 * easy.index * 150 * easy["weeks"]).all()


def test_with_no_calls_it_says_why_and_prints_no_number(site):
    site.remove("interventions")
    policies, tradeoff = tables(site)
    assert policies["value"].drop("no_calls").isna().all() and tradeoff["value"].isna().all()
    assert "no service calls" in policies["note"]["random"] and "no value can be" in site.report(kind="evaluation")


@pytest.mark.slow
def test_stored_chances_are_used_where_faircall_made_the_list(site):
    site.remove("interventions")
    site.configure("exploration = 0.8")
    for week in range(-6, 0):
        site.run(week=weeks_on(week))
    policies, _ = tables(site)
    random = policies.loc["random"]
    assert random["chances"] == "stored" and random["low"] < random["value"] < random["high"]
