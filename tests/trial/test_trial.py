"""A trial, run for real on a small programme."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from scheduler import stages
from scheduler.config import load
from scheduler.eligibility.reasons import Reason
from scheduler.simulation import export
from scheduler.simulation.worlds import WORLDS
from scheduler.trial import effect
from tests.helpers import BUDGET, WEEK, weeks_on


def plan(start=WEEK, end=None, holdout=0.3, compare="no_calls", before=""):
    dates = f"start = {start}\nend = {end or weeks_on(1)}"
    return f'{before}\n[trial]\nname = "pilot"\n{dates}\nholdout = {holdout}\ncompare = "{compare}"'


def held_out(site, week=WEEK):
    cohort = site.cohort(week)
    return set(cohort.roster.ids[cohort.arms.is_control])


def entrants(site, week=WEEK):
    return pd.read_parquet(site.folder(week) / "trial.parquet").set_index("user_id")


def test_a_trial_from_start_to_end(site):
    for table in site.tables:
        site.remove(table)
    programme = export.write(replace(WORLDS["plain"], mothers=900, weeks=12), 0, WEEK, site.data, ahead=4)
    site.configure(plan())
    held = held_out(site)
    lists = []
    for week in map(weeks_on, range(4)):
        lists.append(site.run(week=week))
        assert len(lists[-1]) == BUDGET and site.json("audit", week)["passed"]
        export.simulate_week(programme, pd.Index(programme.ids).get_indexer(list(map(int, lists[-1]))), site.data)
    assert not held & {*lists[0], *lists[1]} and held & set(lists[2])
    assert site.json("trial")["value"] is None
    assert "held out" in site.do("explain", entrants(site).query("held_out").index[0]).out

    # The totals are those of the log, for the trial's two weeks alone.
    table = entrants(site, weeks_on(3))
    calls = pd.read_parquet(site.data / "calls").query("duration >= 30")
    ago = (calls["startdatetime"] - pd.Timestamp(WEEK)).dt.days // 7
    heard = set(zip(calls["user_id"].astype(str), ago, strict=True))
    assert table["engaged"].tolist() == [
        sum((her, k) in heard for k in range(2 - n, 2)) for her, n in table["weeks"].items()
    ]
    assert set(table.index[~table["held_out"]]) == {*lists[0], *lists[1]}
    assert table["calls"].sum() == 2 * BUDGET
    result = site.json("trial", weeks_on(3))
    assert result["low"] < result["value"] < result["high"] and result["ended"]
    assert result == site.json("trial", weeks_on(2))
    assert "has ended" in site.report(weeks_on(3))


def test_mothers_on_one_phone_fall_together_and_must_call_is_never_held_out(site):
    site.save(
        beneficiaries=site.roster.assign(phone=[f"98765{k // 3:05}" for k in site.roster.index], do_not_call=False)
    )
    held = held_out(site.configure(plan()))
    arms = site.roster["user_id"].astype(str).isin(held).groupby(site.roster.index // 3)
    assert (arms.nunique() == 1).all() and 0.2 < arms.first().mean() < 0.4
    her = next(user_id for user_id, why in site.reasons().items() if why is Reason.CONTROL_ARM)
    assert site.write("must_call.csv", f"user_id\n{her}\n").run()[0] == her
    assert her not in entrants(site).index


def test_a_trial_that_has_begun_cannot_be_changed_but_can_be_stopped(site):
    site.configure(plan(end=weeks_on(8))).run()
    later = ["--accept-feed-gap"]
    for changed in (
        "",
        plan(end=weeks_on(9)),
        plan(end=weeks_on(8), holdout=0.2),
        plan(end=weeks_on(8), before="seed = 1"),
    ):
        assert "has begun" in site.configure(changed).refusal(*later, week=weeks_on(1))
    site.configure(plan(end=WEEK)).run(*later, week=weeks_on(1))
    assert "stopped early" in site.report(weeks_on(1))


def test_a_trial_cannot_start_in_the_past(begun):
    assert "trial.start must be later" in begun.configure(plan(start=weeks_on(-1))).refusal()


@pytest.mark.parametrize("compare", ["random", "round_robin"])
def test_the_held_out_get_their_share_by_the_other_method(site, compare):
    site.write("callers.csv", "caller,capacity,language\nA,40,Hindi\nB,40,\n")
    site.configure(plan(compare=compare))
    for stage in stages.STAGES:  # as the DAG does it
        stages.perform_stage(stage, stages.Run(load(site.config), WEEK, name="live-x"))
    listed = site.listed()
    assert len(listed) == BUDGET and site.json("audit")["passed"]
    assert len(held_out(site) & set(listed)) == 18
    assert 0.2 < entrants(site)["held_out"].mean() < 0.4
    assert site.run("--top-up", "--budget", 70)[:BUDGET] == listed
    assert len(held_out(site) & set(site.listed())) == 21


def test_staff_choose_among_held_out_mothers_who_may_be_phoned(site):
    assert len(site.configure(plan(compare="staff")).run()) == BUDGET - 18
    first, *others = pd.read_csv(site.folder() / "for_staff.csv", dtype=str)["user_id"]
    assert {first, *others} <= held_out(site)
    assert "for_staff.csv" in site.edit(first, do_not_call=True).do("recheck").out
    assert pd.read_csv(site.folder() / "for_staff.csv", dtype=str)["user_id"].tolist() == others


def test_with_no_trial_there_is_no_trace_of_one(clean):
    assert not list(clean.folder().glob("trial*")) and json.dumps(clean.json("summary")["trial"]) == "null"


def test_the_interval_covers_a_known_effect_where_households_are_alike():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        household = np.repeat(np.arange(300), 2)
        held = (rng.random(300) < 0.3)[household]
        weeks, habit = rng.integers(1, 9, 600), rng.random(600)
        calls = ~held * (1 + (weeks > 5))
        engaged = weeks * habit + 0.5 * calls + rng.normal(size=300)[household]
        found = effect.estimate(effect.Followed(held, household, weeks, calls, engaged, rng.random(600), habit), 1)
        covered.append(found.low < 0.5 < found.high)
    assert 0.955 <= np.mean(covered) <= 0.995
