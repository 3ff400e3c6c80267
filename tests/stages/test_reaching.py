"""Promises to call back, trying again, second numbers and the supervisor's tab."""

import openpyxl
import pandas as pd
import pytest

from scheduler.eligibility.reasons import Reason
from tests.helpers import BUDGET, WEEK, weeks_on
from tests.tiny import IDS

LAST, NEXT = weeks_on(-1), weeks_on(1)


def logged(site, rows):
    table = [(her, weeks_on(week), outcome) for her, week, outcome in rows]
    return site.save(interventions=pd.DataFrame(table, columns=["user_id", "intervention_date", "outcome"]))


def test_every_promise_is_kept_first_and_is_no_part_of_the_draw(begun):
    sheet = begun.sheet(LAST)[:20].assign(outcome="call back", intervention_date="26/5")
    listed = begun.hand_in(sheet).run()
    assert set(listed[:20]) == set(sheet.index) and len(listed) == BUDGET and begun.json("audit")["passed"]
    assert set(begun.sheet(WEEK)["last_call"][:20]) == {"2026-05-26 call back"}
    assert begun.sheet(WEEK)["call_back"].tolist() == ["yes"] * 20 + [""] * 40
    assert (pd.read_parquet(begun.folder() / "draw.parquet").set_index("user_id")["mass"][sheet.index] == 0).all()
    assert "asked to be called back" in begun.do("explain", listed[0]).out


def test_promises_that_would_break_the_audit_or_the_budget_wait(site):
    poorest = site.roster[site.roster["income_bracket"] == "0-5k"]["user_id"].astype(str)
    logged(site, [(her, -1, "call back") for her in poorest]).run()
    promised = site.scores().query("call_back")
    assert len(promised) > BUDGET == len(site.listed()) and site.json("audit")["passed"]
    assert promised["selected"].sum() == site.scores().query("selected and income == '0-5k'").shape[0] >= 11


def test_a_promise_stands_until_she_is_dialled(tiny):
    rows = [(IDS[0], -3, "call back"), (IDS[1], -6, "call back"), (IDS[2], -3, "call back"), (IDS[2], -2, "busy")]
    cohort = logged(tiny, rows).cohort()
    assert cohort.roster.ids[cohort.call_back].tolist() == [IDS[0]]


@pytest.mark.parametrize("retry_weeks", [0, 2, 4])
def test_only_a_call_that_rang_out_has_the_shorter_rest(tiny, retry_weeks):
    rows = [(her, -1 - k, "no answer") for k, her in enumerate(IDS[:5])]
    rows += [(IDS[5], -3, ""), (IDS[6], -3, "reached"), (IDS[6], -3, "busy")]
    reasons = logged(tiny, rows).reasons(retry_weeks=retry_weeks)
    assert [her for her in IDS if reasons[her] is Reason.RESTING] == [*IDS[:retry_weeks], IDS[5], IDS[6]]


def test_one_number_is_tried_three_times_in_a_quarter_whoever_it_is_for(tiny):
    tiny.edit(IDS[1], phone=tiny.phone(IDS[0]))
    rows = [(IDS[0], -12, "busy"), (IDS[1], -9, "busy"), (IDS[0], -6, "busy")]
    rows += [(IDS[2], week, "busy") for week in (-13, -9, -6)]
    rows += [(IDS[3], week, "busy") for week in (-12, -9, -6)] + [(IDS[3], -8, "reached")]
    reasons = logged(tiny, rows).reasons()
    assert [her for her in IDS if reasons[her] is Reason.TRIED_ENOUGH] == IDS[:2]


def test_a_second_number_is_printed_and_an_opt_out_covers_it(tiny):
    tiny.edit(IDS[:2], second_phone=["9000012345", "+91 90000 54321", *[""] * 8]).configure(budget=10)
    tiny.write("opt_outs.csv", "phone\n9000054321\n")
    assert IDS[1] not in tiny.run()
    assert tiny.sheet(WEEK)["phone"][IDS[0]] == f"{tiny.phone(IDS[0])} / 9000012345"


def test_the_supervisor_sees_each_callers_last_week_and_can_return_that_workbook(tiny):
    tiny.write("callers.csv", "caller,capacity\nUma,3\nVani,1\n").run()
    uma = tiny.sheet(WEEK).query("caller == 'Uma'").index
    tiny.dial(dict(zip(uma, ["reached", "busy", "not dialled"], strict=True))).run(week=NEXT)
    book = openpyxl.load_workbook(tiny.folder(NEXT) / "call_list.xlsx")
    assert [row[1:] for row in book["Last week"].values] == [
        ("caller", "rows", "dialled", "reached", "not dialled", "left blank"),
        ("Uma", 3, 2, 1, 1, 0),
        ("Vani", 1, 0, 0, 0, 1),
        ("all callers", 4, 2, 1, 1, 1),
    ]
    book["Last week"]["I2"] = f"{uma[0]} lost her baby"
    book.save(tiny.data / "interventions" / "whole.xlsx")
    assert tiny.do("recheck", week=NEXT).code == 0
    assert tiny.review(NEXT)[["user_id", "text"]].to_numpy().tolist() == [[uma[0], f"{uma[0]} lost her baby"]]
