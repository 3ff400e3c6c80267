"""When the sheet says to phone her, on call logs that are written by hand."""

import numpy as np
import pandas as pd
import pytest

from scheduler.cohort.asked_hours import hours_in_text
from tests.helpers import WEEK, Site, weeks_on

MOTHERS = 300
IDS = np.array([f"M{k:03}" for k in range(MOTHERS)])
IS_EARLY = np.arange(MOTHERS) % 2 == 0


def programme(root, chance, hours=range(9, 19), days=(1, 4), **columns):
    """Each mother is tried on these days at random hours, and picks up with `chance(mother, day, hour)`."""
    rng = np.random.default_rng(0)
    mother, week, day = (grid.ravel() for grid in np.meshgrid(np.arange(MOTHERS), np.arange(-20, 0), days))
    hour = rng.choice(hours, len(mother))
    started = pd.Timestamp(WEEK) + pd.to_timedelta(60 * (24 * (7 * week + day) + hour) + 10, "min")
    seconds = 60 * (rng.random(len(mother)) < chance(mother, day, hour))
    calls = pd.DataFrame({"user_id": IDS[mother], "startdatetime": started, "duration": seconds})
    roster = {"user_id": IDS, "registration_date": "2026-01-05", "income_bracket": "0-5k", "do_not_call": ""}
    return Site(root, {"beneficiaries": pd.DataFrame(roster | columns), "calls": calls})


def early_or_late(mother, day, hour):
    return np.where(IS_EARLY[mother] == (hour < 13), 0.9, 0.15)


def even(mother, day, hour):
    return 0.5


def hints(site):
    cohort = site.cohort()
    return pd.DataFrame({name: np.array(texts.names)[texts.codes] for name, texts in cohort.hints.items()})


def test_her_own_log_overrules_the_slot_that_she_asked_for(tmp_path):
    found = hints(programme(tmp_path, early_or_late, call_slots="Morning"))
    assert ((found["best_time"] < "13") == IS_EARLY).mean() > 0.98
    assert (found["second_time"] != found["best_time"]).all() and (found["second_time"] != "").all()
    assert found["best_time"].min() >= "09:00" and found["best_time"].str[6:].max() <= "19:00"


def test_where_the_log_says_little_the_slot_that_she_asked_for_stands(tmp_path):
    asked = np.where(IS_EARLY, "10:00-11:00", "Evening")
    found = hints(programme(tmp_path, even, call_slots=asked))
    assert (found["best_time"] == np.where(IS_EARLY, "10:00-11:00", "17:00-19:00")).mean() > 0.85
    assert (found["best_day"] == "").mean() > 0.9


def test_a_caller_who_works_in_one_slot_gets_no_other(tmp_path):
    site = programme(tmp_path, early_or_late, call_slots="Morning")
    site.write("callers.csv", "caller,capacity,call_slots\nUma,60,Morning\n")
    assert set(hints(site)["best_time"]) == {"09:00-11:00", "11:00-12:00"}


def test_her_best_day(tmp_path):
    site = programme(tmp_path, lambda mother, day, hour: np.where(IS_EARLY[mother] == (day == 1), 0.9, 0.2))
    assert (hints(site)["best_day"] == np.where(IS_EARLY, "Tuesday", "Friday")).mean() > 0.98


def test_service_calls_with_a_time_are_evidence(tmp_path):
    site = programme(tmp_path, early_or_late)
    site.save(calls=site.calls[~site.calls["user_id"].isin(IDS[:2]) | (site.calls["startdatetime"] < "2026-01-15")])
    rows = [
        (her, f"{weeks_on(-week)} {hour}:30", "reached" if is_early == (hour < 13) else "not reached")
        for her, is_early in zip(IDS[:2], (False, True), strict=True)
        for week in range(14, 18)
        for hour in (10, 17)
    ]
    site.save(interventions=pd.DataFrame(rows, columns=["user_id", "intervention_date", "outcome"]))
    assert (hints(site)["best_time"][:2] < "13").tolist() == [False, True]


@pytest.mark.parametrize(
    "form",
    [
        lambda times: times.dt.strftime("%d/%m/%Y %I:%M %p"),
        lambda times: (times - pd.Timedelta("5.5h")).dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        lambda times: (times - pd.Timestamp("1970-01-01 05:30")).dt.total_seconds().astype(int),
    ],
)
def test_any_form_of_the_times_and_repeated_rows_give_the_same(tmp_path, form):
    site = programme(tmp_path, early_or_late)
    expected = hints(site)
    calls = pd.concat([site.calls, site.calls[::3]])
    assert hints(site.save(calls=calls.assign(startdatetime=form(calls["startdatetime"])))).equals(expected)


@pytest.mark.parametrize("clock", ["", " 00:00:00", " 12:00:00"])
def test_a_log_with_no_times_adds_no_column(tmp_path, clock):
    site = programme(tmp_path, early_or_late)
    site.save(calls=site.calls.assign(startdatetime=site.calls["startdatetime"].dt.strftime(f"%Y-%m-%d{clock}")))
    assert list(hints(site)) == ["last_listened"]


def test_the_sheet_is_in_order_of_time_and_a_recheck_keeps_the_hints(tmp_path):
    site = programme(tmp_path, early_or_late)
    site.write("must_call.csv", f"user_id\n{IDS[1]}\n")
    first = site.run()
    site.edit(first[5], do_not_call="yes").do("recheck")
    whole = site.sheet(WEEK)
    sheet = pd.read_excel(site.folder() / f"call_list-{WEEK}.xlsx", dtype=str, keep_default_na=False, engine="openpyxl")
    assert whole["rank"].is_monotonic_increasing and set(sheet["user_id"]) == set(whole.index) != set(first)
    assert sheet.loc[0, ["user_id", "must_call"]].tolist() == [IDS[1], "yes"]
    assert sheet["best_time"][1:].is_monotonic_increasing and (sheet["best_time"] != "").all()
    listened = site.calls[site.calls["duration"] > 0].groupby("user_id")["startdatetime"].max().dt.date.astype(str)
    assert whole["last_listened"].to_dict() == listened[whole.index].to_dict()


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("Evening", [17, 18, 19, 20]),
        ("8:30 AM - 10:30 AM", [9]),
        ("11-1 pm", [11, 12]),
        ("3 to 5 p.m.", [15, 16]),
        ("Morning (09:00-11:00)", [9, 10]),
        ("11:00-1:00", [11, 12]),
        ("2:00-4:00", [14, 15]),
        ("06:00-09:00", [6, 7, 8]),
        ("1-2", []),
        ("4", []),
    ],
)
def test_the_hours_that_a_slot_spells(text, hours):
    assert np.flatnonzero(hours_in_text(text)).tolist() == hours
