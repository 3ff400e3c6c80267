"""The callers and must_call tables, as a programme meets them."""

import openpyxl
import pandas as pd
import pytest

from scheduler import stages
from scheduler.config import load
from scheduler.eligibility.reasons import Reason
from tests.helpers import BUDGET, WEEK, assert_whole, weeks_on

TEAM = """caller,capacity,language,call_slots
Asha,25,Hindi,
Bina,20,Hindi;Marathi,Morning;Afternoon
Chitra,20,Marathi,
Devi,15,Telugu;Hindi,
"""
CAPACITY = pd.Series({"Asha": 25, "Bina": 20, "Chitra": 20, "Devi": 15})
SPEAKS = {"Asha": {"Hindi"}, "Bina": {"Hindi", "Marathi"}, "Chitra": {"Marathi"}, "Devi": {"Telugu", "Hindi"}}


def call_list(site, kind="weeks"):
    return pd.read_csv(site.folder(kind=kind) / "call_list.csv", dtype=str).set_index("user_id")


def sheets(site):
    return {
        path.stem.removeprefix(f"{WEEK} "): pd.read_excel(path, dtype=str, engine="openpyxl")
        for path in (site.folder() / "sheets").iterdir()
    }


def assert_valid(site):
    listed = call_list(site)
    assert all(row.language in SPEAKS[row.caller] for row in listed.itertuples())
    assert "Evening" not in set(listed["call_slots"][listed["caller"] == "Bina"])
    assert {name: set(hers["user_id"]) for name, hers in sheets(site).items()} == {
        name: set(hers.index) for name, hers in listed.groupby("caller")
    }
    assert_whole(site.folder())
    return listed


def having(site, reason):
    return [user_id for user_id, hers in site.reasons().items() if hers is reason]


def ask_for(site, ids):
    return site.write("must_call.csv", "user_id\n" + "\n".join(ids) + "\n")


@pytest.fixture
def team(site):
    return site.write("callers.csv", TEAM)


def test_every_mother_has_a_caller_and_the_sheets_come_back(team):
    team.edit([], district="").edit(team.roster["user_id"].astype(str), district="=North")
    team.configure('sheet_columns = ["district"]').run()
    listed = assert_valid(team)
    assert len(listed) == BUDGET
    assert team.json("audit")["passed"]
    assert listed["caller"].value_counts().sub(CAPACITY).max() <= 0
    scores = team.scores()
    assert scores["probability"].sum() == pytest.approx(BUDGET)
    assert (scores["probability"][scores["eligible"]] > 0).all()

    urdu = set(team.roster["user_id"][team.roster["language"] == "Urdu"].astype(str)) & set(scores.index)
    assert sum(team.json("summary")["allocation"]["team"]["unserved"]) == len(urdu)
    assert "No caller can serve" in team.report()
    assert "with concerns" in (team.out / "index.html").read_text()
    assert "Asha" not in team.report() + str(team.json("summary"))
    assert f"Her caller is {listed['caller'].iloc[0]}" in team.do("explain", listed.index[0]).out
    assert "without a caller" in team.do("explain", having(team, Reason.NO_CALLER)[0]).out

    book = openpyxl.load_workbook(team.folder() / "sheets" / f"{WEEK} Asha.xlsx").active
    assert book.auto_filter.ref and book.print_options.gridLines
    assert set(sheets(team)["Asha"]["district"]) == {"=North"}

    for name, hers in sheets(team).items():
        team.hand_in(hers.assign(outcome=["baby died"] + ["not dialled"] * (len(hers) - 1)), f"{name}.xlsx")
    reasons = team.reasons(weeks_on(1), accept_feed_gap=True)
    assert sum(reasons[user_id] is Reason.ON_HOLD for user_id in listed.index) == len(SPEAKS)


def test_stages_in_other_processes_and_a_backfill_give_the_same_callers(team):
    ask_for(team, having(team, Reason.RESTING)[:2])
    for stage in stages.STAGES:
        stages.perform_stage(stage, stages.Run(load(team.config), WEEK, name="live-x"))
    assert team.do("backfill", "--from", WEEK, "--to", WEEK).code == 0
    assert call_list(team, "backfill")["caller"].to_dict() == assert_valid(team)["caller"].to_dict()


def test_a_small_team_lists_what_it_can_and_says_why(site):
    site.write("callers.csv", "caller,capacity\nAsha,21\nBina,14\n")
    assert len(site.run()) == 35
    assert "capacity adds up to 35" in site.report()


def test_a_team_that_can_only_fill_the_budget_unfairly_gets_a_shorter_fair_list(site):
    poor = site.roster["income_bracket"].isin(["0-5k", "5-10k"])
    site.save(beneficiaries=site.roster.assign(language=poor.map({True: "Urdu", False: "Hindi"})))
    few = round(0.6 * BUDGET * poor.mean())
    site.write("callers.csv", f"caller,capacity,language\nAsha,{few},Urdu\nBina,100,Hindi\n")
    assert BUDGET / 2 <= len(site.run()) < BUDGET
    assert site.json("audit")["passed"]
    assert "A longer list would fail the audit" in site.report()

    site.write("callers.csv", "caller,capacity,language\nAsha,1,Urdu\nBina,100,Hindi\n")
    held = site.do("run", "--replace")
    assert held.code == 3 and "calls a week for mothers with language Urdu" in held.err
    site.write("callers.csv", "caller,capacity,language\nBina,100,Hindi\n")
    assert site.do("run", "--replace").code == 3 and "passes the audit" not in site.report()


def test_the_report_names_the_language_that_is_short(site):
    site.write(
        "callers.csv", "caller,capacity,language\nAsha,40,Marathi;Telugu;Urdu\nBina,40,Marathi\nChitra,2,Hindi\n"
    )
    site.run()
    assert site.json("summary")["allocation"]["team"]["bottleneck"]["value"] == "Hindi"


@pytest.mark.parametrize(
    "typed",
    [
        '\ufeffCaller;Capacity;Language;Call Slots\r\nDevi;15;"Telugu;Hindi";\r\nAsha;25,0;hindi ;any\r\n'
        "Bina;20;Hindi, Marathi;Morning / Afternoon\r\nChitra;20;MARATHI;-\r\n;;;\r\nTeam total;80;;\r\n",
        "Our team\n\n"
        + TEAM.replace("call_slots\n", "call_slots,Phone,Notes\n")
        .replace(",\n", ",,9876543210,new\n")
        .replace("noon\n", "noon,,\n"),
    ],
)
def test_a_table_as_people_type_it_is_the_same_team(team, typed):
    clean = team.prints()
    assert team.write("callers.csv", typed).prints() == clean


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("caller,capacity\nAsha,\n", "whole number"),
        ("caller,capacity\nAsha,-3\n", "whole number"),
        ("caller,capacity\n,30\n", "name each caller"),
        ("caller,capacity\nAsha,30\nasha,20\n", "two rows"),
        ("caller,capacity\n", "no callers"),
        ("caller,capacity,language,Language\nAsha,30,Hindi,Urdu\n", "one header"),
        ("caller,capacity,language\nAsha,30,Hindi\n,,Urdu\n", "name each caller"),
        ("caller,capacity,languages\nAsha,30,Hindi\n", "no such columns to match: languages"),
        ("caller,capacity,language\nAsha,30,Tamil\n", "without a caller"),
    ],
)
def test_a_table_that_cannot_be_understood_is_refused(site, typed, cause):
    assert cause in site.write("callers.csv", typed).refusal()


def test_numbers_match_across_formats(site):
    site.save(beneficiaries=site.roster.assign(ward=site.roster.index % 3))
    pd.DataFrame({"caller": ["A", "B"], "capacity": [5, 5], "ward": [0.0, 1.0]}).to_parquet(
        site.data / "callers.parquet"
    )
    cohort = site.cohort()
    served = dict(zip(cohort.roster.ids, cohort.team.can_serve, strict=True))
    assert [served[str(user_id)] for user_id in site.roster["user_id"]] == list(site.roster.index % 3 < 2)


@pytest.mark.parametrize("column", ["income_bracket", "Income Bracket", "education", "outcome", "nowhere"])
def test_sheets_never_show_an_audited_column(site, column):
    site.configure(f'sheet_columns = ["{column}"]\n[second_attribute]\ncolumn = "education"')
    assert "sheet_columns" in site.refusal()


def test_a_column_on_the_sheets_can_be_searched_for_losses_too(site):
    her = having(site, Reason.NONE)[0]
    site.edit(her, remarks="baby died").configure('sheet_columns = ["remarks"]\nnote_columns = ["remarks"]')
    assert site.reasons()[her] is Reason.AWAITS_REVIEW


def test_callers_names_are_safe_as_file_names(site):
    site.write("callers.csv", "caller,capacity\n../x,20\n.._x,20\nCON,20\nसुनीता,20\n")
    site.run()
    assert set(sheets(site)) == {".._x", ".._x (2)", "CON", "सुनीता"}


def test_must_call_skips_waiting_but_never_an_exclusion_or_a_hold(site):
    resting, new, gone, free = (
        having(site, why) for why in (Reason.RESTING, Reason.WARMING_UP, Reason.LEFT, Reason.NONE)
    )
    site.edit(free[1], do_not_call=True)
    site.hand_in(pd.DataFrame({"user_id": [free[0]], "intervention_date": weeks_on(-1), "outcome": "loss"}))
    rows = [f"{user_id}," for user_id in (resting[0], new[0], gone[0], free[0], free[1], "nobody")]
    rows += [f"{resting[1]},{WEEK}", f"{resting[2]},{weeks_on(-1)}"]
    listed = site.write("must_call.csv", "user_id,until\n" + "\n".join(rows)).run()
    asked = {resting[0], resting[1], new[0]}
    assert set(listed[:3]) == asked and len(listed) == BUDGET
    assert not {gone[0], free[0], free[1], resting[2]} & set(listed)
    assert {user_id for user_id, why in site.follow_up().items() if "must_call" in why} == {
        gone[0],
        free[0],
        free[1],
        "nobody",
    }
    assert site.json("audit")["passed"]
    assert set(site.scores()["probability"][list(asked)]) == {1}
    draw = pd.read_parquet(site.folder() / "draw.parquet").set_index("user_id")
    assert set(draw["mass"][list(asked)]) == {0}
    assert "must_call" in site.do("explain", new[0]).out

    site.remove("must_call")
    assert site.do("recheck").code == 0
    assert site.listed() == listed


def test_mothers_who_alone_break_the_audit_are_still_called(site):
    poorest = set(site.roster["user_id"][site.roster["income_bracket"] == "0-5k"].astype(str))
    asked = [user_id for user_id in having(site, Reason.NONE) if user_id in poorest][:40]
    listed = ask_for(site, asked).run()
    assert set(listed[:40]) == set(asked) and len(listed) == BUDGET
    assert not site.json("audit")["passed"]
    assert "break the audit by themselves" in site.report()
    assert "must be called" in (site.out / "index.html").read_text()


def test_a_recheck_moves_only_the_undialled_mothers_of_a_caller_who_has_gone(team):
    team.run()
    before = call_list(team)
    hers = sheets(team)["Bina"]
    team.hand_in(hers.head(3).assign(outcome="reached"))
    opted_out = before.index[before["caller"] == "Asha"][0]
    team.edit(opted_out, do_not_call=True)
    team.write("callers.csv", "\n".join(line for line in TEAM.splitlines() if not line.startswith("Bina")) + "\n")
    assert team.do("recheck").code == 0
    after = assert_valid(team)
    others = before[before["caller"] != "Bina"].drop(opted_out)
    assert after.loc[others.index, ["rank", "caller"]].equals(others[["rank", "caller"]])
    assert set(after.index[after["caller"] == "Bina"]) == set(hers["user_id"][:3])
    assert len(after) == BUDGET and opted_out not in after.index
    assert after["caller"].value_counts().sub(CAPACITY).max() <= 0
    assert "Nothing changed" in team.do("recheck").out

    team.remove("callers")
    assert "put it back" in team.do("recheck").err
    assert call_list(team).equals(after)


def test_what_was_typed_into_the_sheet_of_a_caller_who_has_gone_is_kept(team):
    team.run()
    hers = sheets(team)["Bina"]
    hers.assign(outcome=["baby died"] + [""] * (len(hers) - 1)).to_excel(
        team.folder() / f"sheets/{WEEK} Bina.xlsx", index=False
    )
    team.write("callers.csv", TEAM.replace("Bina,20", "Bina,0"))
    assert team.do("recheck").code == 0
    assert hers["user_id"][0] not in team.listed()
    assert "Bina" not in sheets(team)
    assert len(list(team.folder().glob("edited-*Bina.xlsx"))) == 1


@pytest.mark.parametrize("has_team", [False, True])
def test_a_top_up_drops_nobody(site, has_team):
    if has_team:
        site.write("callers.csv", TEAM)
    site.run("--budget", 50)
    before, chances = call_list(site), site.scores()["probability"]
    hindi = set(site.roster["user_id"][site.roster["language"] == "Hindi"].astype(str))
    asked = next(user_id for user_id in having(site, Reason.RESTING) if user_id in hindi)
    assert "--top-up" in ask_for(site, [asked]).do("recheck").out

    listed = site.run("--top-up", "--budget", 70)
    after = assert_valid(site) if has_team else call_list(site)
    assert after.head(50)[before.columns].equals(before) and listed[50] == asked
    assert after["rank"].astype(int).tolist() == list(range(1, 71))
    assert site.json("audit")["passed"]
    assert site.scores()["probability"].equals(chances)
    assert "A top-up added 20 mothers" in site.report()

    version = site.json("manifest")["version"]
    assert site.run("--top-up", "--budget", 70) == listed
    assert site.json("manifest")["version"] == version


def test_a_top_up_withdraws_a_mother_who_must_not_be_phoned(site):
    first, *others = site.run()
    listed = site.edit(first, do_not_call=True).run("--top-up", "--budget", 80)
    assert len(listed) == 80 and first not in listed and set(others) <= set(listed)


def test_a_clinicians_reason_is_not_searched_and_another_column_is_asked_about(site):
    her = having(site, Reason.NONE)[0]
    assert site.write("must_call.csv", f"user_id,reason\n{her},previous stillbirth\n").reasons()[her] is Reason.NONE
    message = site.write("must_call.csv", f"user_id,valid till\n{her},2026-01-01\n").refusal()
    assert 'columns.must_call.until = "valid till"' in message


def test_a_mother_who_must_be_called_outlasts_her_caller_and_a_full_team_is_not_topped_up(site):
    asked = having(site, Reason.RESTING)[:6]
    ask_for(site, asked).write("callers.csv", "caller,capacity\nAsha,30\nBina,30\n").run()
    assert set(call_list(site)["caller"][asked]) == {"Asha", "Bina"}
    assert site.write("callers.csv", "caller,capacity\nBina,30\n").do("recheck").code == 0
    assert set(asked) <= set(site.listed()) and len(site.listed()) == 30
    version = site.json("manifest")["version"]
    site.run("--top-up")
    assert site.json("manifest")["version"] == version


def test_too_many_pairs_of_groups_are_refused(site):
    rows = site.roster.index
    site.save(beneficiaries=site.roster.assign(income_bracket=[f"band {k % 31}" for k in rows], ward=rows % 30))
    assert "900 pairs" in site.configure('[second_attribute]\ncolumn = "ward"').refusal()
