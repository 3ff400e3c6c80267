"""The weekly job, through the command."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy.stats import entropy

from tests.helpers import BUDGET, WEEK, Site, assert_whole, faircall, simulated, snapshot, weeks_on

MONDAY = pd.Timestamp(WEEK)


def enrolled(roster, monday=MONDAY):
    gone = (
        (roster["exit_date"] <= monday + pd.Timedelta(days=6)) | roster["do_not_call"] | (roster["end_date"] < monday)
    )
    return roster[(roster["registration_date"] < monday) & ~gone].astype({"user_id": str}).set_index("user_id")


def test_the_outputs_agree_with_a_recount_of_the_inputs(fitted):
    assert_whole(fitted.folder())
    mothers, scores, made = enrolled(fitted.roster), fitted.scores(), fitted.tables["interventions"]
    rest = pd.to_timedelta(made["outcome"].map({"reached": 28, "not reached": 7}), "D")
    resting = made["user_id"][made["intervention_date"] >= MONDAY - rest].astype(str)
    eligible = (mothers["registration_date"] <= MONDAY - pd.Timedelta(weeks=6)) & ~mothers.index.isin(resting)
    assert scores["eligible"].to_dict() == eligible.to_dict()
    last = fitted.calls[fitted.calls["startdatetime"] >= MONDAY - pd.Timedelta(weeks=1)]
    assert set(scores.index[scores["state"] == 1]) == set(last["user_id"][last["duration"] >= 30].astype(str)) & set(
        mothers.index
    )

    listed, income = fitted.listed(), mothers["income_bracket"].fillna("unknown")
    assert (
        len(set(listed)) == BUDGET and eligible[listed].all() and set(scores.index[scores["selected"]]) == set(listed)
    )
    assert scores["probability"].sum() == pytest.approx(BUDGET) and (scores["probability"] > 0).equals(
        scores["eligible"]
    )
    population, calls = income.value_counts(), income[listed].value_counts()
    assert fitted.json("audit")["kl"] == pytest.approx(entropy(population, calls[population.index]))
    assert fitted.json("audit")["kl"] <= 0.01
    assert list(pd.read_csv(fitted.folder() / "call_list.csv")) == [
        "rank",
        "user_id",
        "phone",
        "language",
        "call_slots",
        "best_time",
        "second_time",
        "last_listened",
        "last_call",
    ]
    assert "effect.profile" in safetensors.numpy.load_file(fitted.folder() / "model.safetensors")


def test_nothing_is_readable_by_the_world(clean):
    assert not [path for path in [clean.out, *clean.out.rglob("*")] if path.stat().st_mode & 0o007]


@pytest.mark.fitted
def test_row_order_format_and_path_do_not_matter_but_the_seed_does(site, fitted):
    for name, frame in site.tables.items():
        site.write(f"{name}.parquet", frame.sample(frac=1, random_state=1).to_parquet(index=False))
    assert site.run("--week", "2026-06-07") == fitted.listed()
    assert site.scores().equals(fitted.scores())
    assert site.run("--seed", 1, "--replace") != fitted.listed()


def test_rows_from_monday_onward_are_not_used(site, clean):
    later = site.calls.tail(500).assign(startdatetime=MONDAY, duration=99)
    made = site.tables["interventions"]
    site.save(
        calls=pd.concat([site.calls, later]), interventions=pd.concat([made, made.assign(intervention_date=MONDAY)])
    )
    assert site.prints() == clean.prints()


def test_a_second_run_changes_nothing(site):
    site.run()
    before = snapshot(site.out)
    site.remove("calls")
    site.run("--budget", 70)
    assert snapshot(site.out) == before


def test_replacing_keeps_the_old_version(site):
    site.run()
    old = (site.folder() / "version-1.zip").read_bytes()
    assert len(site.run("--budget", 70, "--replace")) == 70
    assert (site.folder() / "version-1.zip").read_bytes() == old and site.json("manifest")["version"] == 2
    assert site.do("run", "--budget", 9, "--replace").code == 3
    assert len(site.listed()) == 70 and (site.folder() / "held/report.html").exists()
    assert_whole(site.folder())


def test_a_held_week_has_a_report_and_no_list_until_the_next_run(site):
    result = site.do("run", "--budget", 9)
    assert result.code == 3 and "kl_threshold = " in result.err and "budget = " in result.err
    assert {path.name for path in site.folder().iterdir()} == {
        "report.html",
        "audit.json",
        "summary.json",
        "review.xlsx",
    }
    assert (
        not site.json("audit")["passed"]
        and "Blocked" in site.report()
        and "Blocked" in (site.out / "index.html").read_text()
    )
    site.run()
    assert site.json("audit")["passed"] and not list(site.folder().glob("edited-*"))


def test_the_listed_rest_unless_a_row_says_that_they_were_not_dialled(site):
    made = site.tables["interventions"]
    made = made[made["intervention_date"] < pd.Timestamp(weeks_on(-2))]
    first = site.save(interventions=made).run(week=weeks_on(-2))
    site.run(week=weeks_on(-1))
    assert not site.scores(weeks_on(-1))["eligible"].reindex(first).any()
    rows = pd.DataFrame({"user_id": first[:20], "intervention_date": pd.Timestamp(weeks_on(-2))})
    site.save(interventions=pd.concat([made, rows.assign(outcome=["reached"] * 10 + ["not dialled"] * 10)])).run()
    eligible = site.scores()["eligible"]
    assert not eligible.reindex(first[:10] + first[20:] + site.listed(weeks_on(-1))).dropna().any()
    assert eligible.reindex(first[10:20]).dropna().mean() == 1


def test_a_sheet_split_among_callers_speaks_only_for_its_own_rows(site):
    site.remove("interventions")
    listed = site.run(week=weeks_on(-1))
    part = pd.DataFrame({"user_id": listed[:20], "intervention_date": "", "list_week": str(weeks_on(-1))})
    site.write(
        "interventions/first.csv", part.assign(outcome=["reached", ""] * 5 + ["not dialled"] * 10).to_csv(index=False)
    ).run()
    eligible = site.scores()["eligible"]
    assert eligible.reindex(listed[10:20]).dropna().mean() == 1
    assert eligible.reindex(listed[:10] + listed[20:]).dropna().mean() == 0


def test_an_older_week_is_sent_to_backfill(site):
    site.run()
    assert "faircall backfill --from 2026-05-25" in site.refusal(week=weeks_on(-1))


@pytest.mark.fitted
def test_a_cold_start_runs_on_the_prior_and_explores_more(site):
    site.remove("interventions")
    assert len(site.run()) == BUDGET and "stated prior" in site.report()
    assert site.json("summary")["allocation"]["exploration"] == 0.1


@pytest.mark.parametrize(("mothers", "weeks"), [(3, 1), (12, 2), (300, 1)])
@pytest.mark.fitted
def test_a_tiny_programme_lists_everyone_eligible(tmp_path, mothers, weeks):
    site = Site(tmp_path, simulated(mothers=mothers, weeks=weeks)[0]).configure(budget=500)
    assert len(site.run()) == site.scores()["eligible"].sum() and "a shortfall of" in site.report()


def test_nobody_eligible_is_bad_input(site):
    assert "nobody is eligible" in site.configure("warm_up_weeks = 200").refusal()


def test_one_phone_is_listed_once_and_placeholders_match_nothing(site):
    k = np.arange(len(site.roster))
    numbers = [
        f"{['+91 ', '0', ''][i % 3]}98200{i // 3:05}" if i % 6 > 3 else ["", "9999999999", "NA"][i % 3] for i in k
    ]
    site.save(beneficiaries=site.roster.assign(phone=numbers)).run("--budget", 5000)
    phones = pd.read_csv(site.folder() / "call_list.csv", dtype=str)["phone"].dropna().str[-10:]
    assert phones[phones != "9999999999"].is_unique and (phones == "9999999999").sum() > 50
    assert site.json("summary")["reasons"]["shares a phone with a mother who won this week's lottery"] > 20


def test_two_attributes(site):
    listed = site.configure('[second_attribute]\ncolumn = "education"\nkl_threshold = 0.004', budget=150).run()
    school = enrolled(site.roster)["education"]
    (second,) = site.json("audit")["other_attributes"]
    assert second["kl"] == pytest.approx(
        entropy(school.value_counts().sort_index(), school[listed].value_counts().sort_index())
    )
    assert second["kl"] <= 0.004 and "by education" in site.report()


def test_check_gives_counts_and_publishes_nothing(site):
    result = site.save(beneficiaries=site.roster.assign(district="x")).do("check")
    assert f"calls: {len(site.calls):,} rows" in result.out and "only number the rows: district" in result.out
    assert f"{len(enrolled(site.roster)):,} enrolled" in result.out and not site.out.exists()


def test_explain(clean):
    scores = clean.scores()
    answers = {
        clean.listed()[2]: "Listed at rank 3",
        scores.query("eligible")["index"].idxmin(): "a call should help others in her group more",
        scores.index[scores["reason"] == "resting after a service call"][0]: "resting after a service call",
        clean.roster.query("do_not_call and end_date > @MONDAY")["user_id"].iloc[0]: "asked not to be called",
    }
    for user_id, answer in answers.items():
        assert answer in clean.do("explain", user_id).out
    assert clean.do("explain", "nobody").code == clean.do("explain", "1", week=weeks_on(1)).code == 2


@pytest.mark.slow
@pytest.mark.fitted
def test_simulate_init_and_demo(tmp_path):
    assert faircall("init", tmp_path).code == 0 and (tmp_path / "dags/faircall_weekly.py").exists()
    assert faircall("simulate", tmp_path / "data", "--mothers", 500, "--weeks", 4).code == 0
    assert (
        faircall("simulate", tmp_path / "data").code == faircall("demo", tmp_path).code == 2
    )  # nothing is overwritten
    assert faircall("run", "--config", tmp_path / "faircall.toml", "--budget", 60).code == 0
    demo = faircall("demo", tmp_path / "demo")
    assert all(words in demo.out for words in ("The supervisor decided", "no concern", "loss", "review.xlsx"))
    assert len(list(tmp_path.glob("demo/out/weeks/*/manifest.json"))) == 5


@pytest.mark.parametrize(("module", "heavy"), [("scheduler.cli", "numpy"), ("scheduler.stages", "torch")])
def test_imports_stay_light(module, heavy):
    assert (
        subprocess.run([sys.executable, "-c", f"import sys, {module}; sys.exit('{heavy}' in sys.modules)"]).returncode
        == 0
    )


def test_mothers_on_a_replaced_list_rest_too(site):
    site.remove("interventions")
    listed = site.run(week=weeks_on(-1)) + site.run("--replace", "--seed", 1, week=weeks_on(-1))
    cohort = site.cohort()
    assert len(set(listed)) > BUDGET and not cohort.eligible[cohort.roster.ids.isin(listed)].any()
