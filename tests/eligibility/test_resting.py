"""A listed mother rests unless a row says that she was not dialled."""

import shutil
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pytest

from scheduler.config import load
from scheduler.eligibility.reasons import Reason
from scheduler.records.days import date_of, day_number
from scheduler.sources.interventions.sheet_dates import read_sheet_dates
from tests.helpers import WEEK, weeks_on

LAST = weeks_on(-1)


def free_again(site, **options):
    reasons = site.reasons(**options)
    return [user_id for user_id in site.listed(LAST) if reasons[user_id] is Reason.NONE]


def test_a_stray_row_or_a_blank_one_releases_nobody(begun):
    begun.write("interventions.csv", f"user_id,intervention_date\n{begun.listed(LAST)[0]},{LAST}\n")
    assert free_again(begun) == free_again(begun.hand_in(begun.sheet(LAST))) == []


def test_a_sheet_that_is_not_dialled_throughout_releases_everyone_but_those_dialled_elsewhere(begun):
    sheet = begun.sheet(LAST).assign(outcome="not dialled")
    assert free_again(begun.hand_in(sheet)) == begun.listed(LAST)
    begun.hand_in(sheet[:2].assign(outcome="done", intervention_date=[str(LAST), str(WEEK)]), "second.csv")
    assert free_again(begun) == begun.listed(LAST)[2:]


def test_call_back_shortens_her_rest_unless_she_was_then_reached(begun):
    sheet = begun.sheet(LAST)[:4].assign(outcome=["call back later", "call back", "not dialled", "no answer"])
    begun.hand_in(sheet.assign(**{"outcome 2": ["", "done", "done", "done"], "date 2": ["", "28/5", "", ""]}))
    cohort = begun.cohort()
    assert free_again(begun) == [sheet.index[0]]
    assert set(cohort.roster.ids[cohort.log.reached == 1]) == set(sheet.index[1:])


@pytest.mark.parametrize(
    ("week", "typed", "day"),
    [
        ("2025-10-13", "13/10", "2025-10-13"),
        ("2025-10-13", "10/15", "2025-10-15"),
        ("2025-10-13", "14 Oct", "2025-10-14"),
        ("2025-10-13", "Oct 16th", "2025-10-16"),
        ("2025-10-13", "15.10 4:30 pm", "2025-10-15"),
        ("2025-10-13", "21/10", "2025-10-21"),
        ("2025-10-13", "Tuesday", "2025-10-13"),
        ("2025-10-13", "2025-09-20", "2025-10-13"),
        ("2025-10-13", "2099-01-20", "2025-10-13"),
        ("2025-11-03", "2025-03-11", "2025-11-03"),
        ("2025-11-03", "04/11/2025", "2025-11-04"),
        ("2025-11-03", "11/05/25", "2025-11-05"),
        ("2026-03-09", "2026-11-03", "2026-03-11"),
        ("2025-12-29", "2/1", "2026-01-02"),
        ("2025-12-29", "2026-12-30", "2025-12-30"),
    ],
)
def test_the_sheets_week_settles_a_date(week, typed, day):
    weeks = pd.Series([day_number(date.fromisoformat(week))]).to_numpy()
    assert str(date_of(read_sheet_dates(pa.array([typed]), weeks, load(data="unused", budget=1)).days[0])) == day


def test_dates_that_a_spreadsheet_changed_release_nobody(begun):
    dates = [datetime(2026, 3, 5), "26/5", "02/05/2026", "yesterday"] * 15
    begun.hand_in(begun.sheet(LAST).assign(outcome="done", intervention_date=dates, list_week="5/25/26"), "a.xlsx")
    cohort = begun.cohort()
    assert free_again(begun) == [] and set(cohort.roster.ids[cohort.log.called == 1]) == set(begun.listed(LAST))


def test_a_sheets_week_is_the_reading_that_is_a_monday(begun):
    begun.run()
    begun.hand_in(begun.sheet(WEEK).assign(outcome="done", list_week="06/01/2026"))
    assert (begun.cohort(weeks_on(1), accept_feed_gap=True).log.called == 1).sum() == 60


@pytest.mark.parametrize("kept", [0, 10])
def test_vanished_service_calls_stop_the_run_and_accepting_that_frees_nobody(begun, kept):
    called = [user_id for user_id, reason in begun.reasons().items() if reason is Reason.NONE][:30]
    log = pd.DataFrame({"user_id": called, "intervention_date": weeks_on(-2)})
    begun.save(interventions=log).run("--replace", week=LAST)
    begun.save(interventions=log[:kept]) if kept else begun.remove("interventions")
    assert f"service calls of the week of {weeks_on(-2)}, which the last run read, have vanished" in begun.refusal()
    begun.run("--accept-feed-gap")
    assert not begun.scores()["eligible"][called].any() and "have vanished" in begun.report()
    assert begun.do("run", "--replace").code == 0


def test_an_export_may_drop_its_oldest_weeks(begun):
    log = pd.DataFrame({"user_id": begun.listed(LAST)[:20], "intervention_date": [weeks_on(-53), weeks_on(-52)] * 10})
    begun.save(interventions=log).run("--replace", week=LAST)
    assert begun.save(interventions=log[1::2]).do("check").code == 0


def test_a_vanished_list_stops_the_run_and_its_sheet_still_makes_them_rest(begun):
    listed = begun.listed(LAST)
    begun.hand_in(begun.sheet(LAST))
    shutil.rmtree(begun.out)
    assert f"the list of the week of {LAST} has vanished" in begun.refusal()
    assert not set(begun.run("--accept-feed-gap")) & set(listed)
    assert begun.do("run", "--replace").code == 0


def test_a_vanished_list_that_a_later_one_refers_to(begun):
    begun.run()
    shutil.rmtree(begun.folder(LAST))
    assert "has vanished" in begun.do("run", "--replace").err


def test_a_recheck_withdraws_a_mother_whose_call_is_logged_late(begun):
    her = begun.listed(LAST)[0]
    begun.write("interventions.csv", f"user_id,intervention_date\n{her},{weeks_on(-2)}\n")
    assert "1 withdrawn" in begun.do("recheck", week=LAST).out and her not in begun.listed(LAST)
