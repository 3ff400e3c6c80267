"""Home visits, from the list to the returned sheet."""

import numpy as np
import pandas as pd
import pytest

from scheduler.eligibility.reasons import Reason
from tests.helpers import WEEK, assert_whole, unpacked, weeks_on
from tests.tiny import IDS, Tiny

NEXT = weeks_on(1)


@pytest.fixture
def tiny(tmp_path):
    return Tiny(tmp_path).configure("visit_budget = 3", budget=2)


def visit_list(site, week=WEEK, kind="weeks"):
    path = site.folder(week, kind) / "visit_list.csv"
    return pd.read_csv(path, dtype=str, keep_default_na=False).set_index("user_id")


def visit_sheet(site, name="visit_list.xlsx"):
    return pd.read_excel(site.folder() / name, dtype=str, keep_default_na=False, engine="openpyxl")


def visit_reasons(site, week=WEEK):
    reading = site.reading(week)
    return dict(
        zip(reading.people.roster.ids, map(Reason, reading.people.for_visits().eligibility(week).reason), strict=True)
    )


@pytest.mark.fitted
def test_the_calls_are_as_without_visits_and_each_list_has_its_own_audit_and_chances(site):
    calls = site.run()
    before = {path.name for path in site.folder().iterdir()}
    assert not any("visit" in name for name in before) and "isit" not in site.report()
    assert site.run("--replace", "--visit-budget", 40) == calls
    assert_whole(site.folder())
    visits, scores = visit_list(site), pd.read_parquet(site.folder() / "visit_scores.parquet").set_index("user_id")
    assert len(visits) == 40 and not set(visits.index) & set(calls)
    assert scores["probability"].sum() == pytest.approx(40) and (scores["probability"][calls] == 0).all()
    assert site.json("visit_audit")["passed"] and site.json("visit_audit")["calls"] == 40
    assert "from calls and visits together" in site.report()
    forecast = site.json("summary")["visits"]["allocation"]
    assert forecast["low"] < 0 < forecast["value"] < forecast["high"]
    assert "Home visit: listed at rank 1." in site.do("explain", visits.index[0]).out
    assert site.run("--replace") == calls and visit_list(site).equals(visits)


@pytest.mark.fitted
def test_a_blank_or_wrong_number_is_a_reason_to_visit_and_an_opt_out_is_a_bar(tiny):
    blank, wrong, opted_out = IDS[:3]
    tiny.save(calls=tiny.calls[(tiny.calls["user_id"] != blank) | (tiny.calls["startdatetime"] < weeks_on(-3))])
    tiny.edit([blank, opted_out], phone="").edit(opted_out, do_not_call="yes")
    tiny.write("interventions.csv", f"user_id,intervention_date,outcome\n{wrong},{weeks_on(-6)},wrong number\n")
    tiny.configure("visit_budget = 2\nexploration = 0", budget=2)
    assert not set(tiny.run()) & set(IDS[:3])
    assert set(visit_list(tiny).index) == {blank, wrong}


@pytest.mark.parametrize("lost_columns", [[], ["kind"]])
def test_a_returned_sheet(tiny, lost_columns):
    tiny.run()
    sheet = visit_sheet(tiny).assign(
        outcome=["moved away", "reached", "not visited"], new_phone=["", "98111 22333", ""]
    )
    moved, met, skipped = sheet["user_id"]
    tiny.hand_in(sheet.drop(columns=lost_columns), "visits.xlsx").run(week=NEXT)
    assert tiny.outcomes()[["user_id", "kind", "outcome", "new_phone"]].to_numpy().tolist() == sorted(
        [[moved, "visit", "moved away", ""], [met, "visit", "reached", "98111 22333"]]
    )
    assert tiny.review(NEXT).set_index("user_id")["text"].to_dict() == {moved: "moved away", met: "98111 22333"}
    assert not tiny.cohort(NEXT).log.called.any()
    assert tiny.reasons(NEXT)[moved] is Reason.RESTING_AFTER_OTHER
    assert visit_reasons(tiny, NEXT)[skipped] in (Reason.NONE, Reason.OTHER_LIST)
    later = weeks_on(7)
    assert tiny.reasons(later)[moved] is Reason.NONE and visit_reasons(tiny, later)[moved] is Reason.ON_HOLD


def test_visitors_keep_to_their_areas_and_only_they_see_the_address(tiny):
    tiny.edit(IDS, village=["North", "South"] * 5, address=[f"{k} Mill Lane" for k in range(10)])
    tiny.write("visitors.csv", "visitor,capacity,village\nUma,2,North\nVani,1,South\n").run()
    villages = tiny.roster.set_index("user_id")["village"]
    assert (
        visit_list(tiny)["visitor"].to_dict()
        == villages[visit_list(tiny).index].map({"North": "Uma", "South": "Vani"}).to_dict()
    )
    sheet = visit_sheet(tiny, f"visit_sheets/{WEEK} visits Uma.xlsx")
    assert len(sheet) == 2 and sheet["address"].str.endswith("Mill Lane").all() and "address" not in tiny.sheet(WEEK)
    assert "Nothing changed" in tiny.hand_in(sheet, "blank.xlsx").do("recheck").out


def test_a_recheck_and_an_erasure_reach_the_visits(tiny):
    calls = tiny.run()
    opted_out, erased, stays = visit_list(tiny).index
    said = tiny.edit(opted_out, do_not_call="yes").do("recheck").out
    assert "The list of visits changed, with 1 withdrawn" in said and tiny.listed() == calls
    assert len(visit_list(tiny)) == 3 and opted_out not in visit_list(tiny).index
    assert "list of visits changed" in tiny.do("forget", erased).out
    assert stays in visit_list(tiny).index and not any(erased.encode() in data for _, data in unpacked(tiny.out))


def test_visits_that_cannot_pass_do_not_stop_the_calls_and_the_advice_works(site):
    said = site.do("run", "--visit-budget", 9)
    assert said.code == 0 and not (site.folder() / "visit_list.csv").exists() and "with concerns" in said.out
    (needed,) = [
        one["visit_budget"]
        for one in site.json("summary")["visits"]["allocation"]["would_pass"]
        if "visit_budget" in one
    ]
    calls = site.listed()
    assert site.run("--top-up", "--visit-budget", int(needed)) == calls
    assert len(visit_list(site)) == needed and site.json("visit_audit")["passed"]


def test_a_clinicians_request_takes_her_from_the_visits_in_a_top_up(tiny):
    tiny.run()
    her = visit_list(tiny).index[0]
    assert her in tiny.write("must_call.csv", f"user_id\n{her}\n").run("--top-up")
    assert her not in visit_list(tiny).index and len(visit_list(tiny)) == 3


def test_a_backfill_replays_the_visits_whatever_was_done_that_week(tiny):
    rows = "".join(f"{her},{WEEK},visit\n" for her in IDS)
    tiny.write("interventions.csv", f"user_id,intervention_date,kind\n{rows}")
    assert tiny.do("backfill", "--from", WEEK, "--to", WEEK).code == 0
    visits = visit_list(tiny, kind="backfill")
    assert list(visits) == ["rank"] and len(visits) == 3 and len(tiny.listed(kind="backfill")) == 2


@pytest.mark.parametrize("mends", [0.0, 0.7])
@pytest.mark.fitted
def test_it_learns_whom_a_visit_brings_back(site, mends):
    """Some phones stop. Those of mothers who live near can be mended."""
    rng = np.random.default_rng(0)
    ids = site.roster["user_id"].to_numpy()
    is_near = rng.random(len(ids)) < 0.5
    stops = np.where(rng.random(len(ids)) < 0.4, rng.integers(-24, -2, len(ids)), 0)
    visited = np.where((stops < -8) & (rng.random(len(ids)) < 0.7), stops + 6, 0)
    resumes = np.where((visited < 0) & is_near & (rng.random(len(ids)) < mends), visited, 0)
    weeks = np.arange(-30, 0)[:, None]
    listens = ((weeks < stops) | (weeks >= resumes)) & (rng.random((30, len(ids))) < 0.8)
    days = pd.Timestamp(WEEK) + pd.to_timedelta(np.repeat(7 * weeks, len(ids)), "D")
    visits = pd.DataFrame({"user_id": ids, "intervention_date": pd.Timestamp(WEEK) + pd.to_timedelta(7 * visited, "D")})
    site.roster = site.roster.assign(
        registration_date="2025-09-01", end_date="2027-01-01", exit_date="", do_not_call=""
    )
    site.save(
        beneficiaries=site.roster.assign(ChannelType=np.where(is_near, "near", "far")),
        calls=pd.DataFrame({"user_id": np.tile(ids, 30), "startdatetime": days, "duration": 60 * listens.ravel()}),
        interventions=visits[visited < 0].assign(kind="visit"),
    )
    site.run("--visit-budget", 40)
    forecast = site.json("summary")["visits"]["allocation"]
    listed = np.isin(ids.astype(str), visit_list(site).index)
    if mends:
        is_cut_off = (stops < 0) & (resumes == 0)
        assert listed[is_cut_off & is_near].mean() > 3 * listed[is_cut_off & ~is_near].mean() and forecast["low"] > 0
    else:
        assert forecast["low"] < 0 < forecast["high"] and forecast["value"] < 40
