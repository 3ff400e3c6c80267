"""What callers learn on the phone comes back in, and keeps her off every list."""

import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.comments import Comment

from scheduler.eligibility.reasons import Reason
from tests.helpers import WEEK, assert_whole, snapshot, weeks_on

LAST = weeks_on(-1)
ON_HOLD = (Reason.ON_HOLD, Reason.AWAITS_REVIEW)


def returned(site, file="sheet.csv", **cells):
    """Hands in last week's sheet. The first mother has these cells, and the others were reached."""
    sheet = site.sheet(LAST).assign(outcome="reached")
    sheet = sheet.assign(**{column: "" for column in cells if column not in sheet})
    sheet.loc[sheet.index[0], list(cells)] = list(cells.values())
    site.hand_in(sheet, file)
    return sheet.index[0]


def held(site, **options):
    return {user_id for user_id, reason in site.reasons(**options).items() if reason in ON_HOLD}


def lose_the_sheets(site):
    shutil.rmtree(site.data / "interventions")


NOTE = "a caller's note"
HOLDS = [
    ({"notes": "happy with the messages"}, NOTE),
    ({"notes": "mara hua paida hua"}, NOTE),
    ({"outcome": "needs a clinician"}, "needs a clinician"),
    ({"Needs a clinician?": "x", "rank": 1}, "a column that a caller added"),
    ({"phone": "98220 12112"}, NOTE),
    ({"rank": "gone to her village"}, NOTE),
    ({"list_week": "बाळ गेले"}, NOTE),
    ({"intervention_date": "26/05 she wept"}, NOTE),
    ({"kind": "spoke to sister"}, NOTE),
    ({"decision": "take her off"}, "a column that a caller added"),
    ({"outcome": "loss"}, "loss"),
    ({"outcome": "baby died"}, "loss"),
    ({"outcome": "Opted out"}, "opted out"),
    ({"outcome": "wrong number"}, "wrong number"),
    ({"outcome": "gaon gayi"}, NOTE),
    ({"outcome": "husband refused"}, NOTE),
    ({"outcome": "", "notes": "sister answered"}, NOTE),
    ({"outcome": "", "": "sister answered"}, "a column that a caller added"),
    ({"notes": "बच्चे की मौत हो गई"}, NOTE),
    ({"outcome": "not dialled", "Remarks": "ASHA says she miscarried"}, "a column that a caller added"),
    ({"outcome": "not reached", "notes": "wrong no"}, "wrong number"),
    ({"notes": "गलत नंबर है"}, NOTE),
    ({"phone": "wrong number"}, "wrong number"),
    ({"Wrong No": "✓"}, "wrong number"),
    ({"Still pregnant": "no"}, "a column that a caller added"),
    ({"name": "Asha (expired)"}, NOTE),
    ({"intervention_date": "baby died"}, "loss"),
    ({"do_not_call": "x"}, "a column that a caller added"),
    ({"Consent": "No"}, "a column that a caller added"),
    ({"Baby died?": "Y"}, "a column that a caller added"),
    ({"outcome": "no answer", "Outcome 2": "loss"}, "loss"),
    ({"outcome": "no answer", "2nd attempt": "zzz"}, NOTE),
]


@pytest.mark.parametrize(("cells", "why"), HOLDS, ids=str)
def test_it_holds_her_alone_and_says_why(begun, cells, why):
    her = returned(begun, **cells)
    cohort = begun.cohort()
    assert set(cohort.roster.ids[np.isin(cohort.reason, ON_HOLD)]) == {her}
    ((user_id, reason),) = [(entry.user_id, entry.reason) for entry in begun.to_follow_up()]
    assert user_id == her and why in reason and "sheet.csv, row 2" in reason


@pytest.mark.parametrize(
    "cells",
    [
        {"notes": "switched off"},
        {"outcome": "", "caller": "Meena"},
        {"outcome": "-"},
        {"intervention_date": "Tue 26 May"},
        {"phone": "9.19723E+11", "name": "????"},
    ],
    ids=str,
)
def test_it_holds_nobody(begun, cells):
    returned(begun, **cells)
    assert held(begun) == set()


def test_numbers_that_a_program_saved_as_decimals_are_no_notes(begun):
    sheet = begun.sheet(LAST)
    sheet["phone"] = sheet["phone"].str.replace(r"\D", "", regex=True) + ".0"
    begun.write("interventions/sheet.csv", "sep=,\n" + sheet.to_csv(index=False))
    assert not begun.reading().people.holds.in_force


def test_a_hold_outlives_the_sheet_and_the_lists_until_she_is_reinstated(begun):
    her = returned(begun, "sheet.xlsx", outcome="loss")
    result = begun.do("run")
    assert "follow_up.csv (1 to follow up)" in result.out and list(begun.follow_up()) == [her]
    assert "why 1 mother cannot be phoned" in begun.report() and her not in begun.report()
    assert "To follow up: loss" in begun.do("explain", her).out
    lose_the_sheets(begun)
    for folder in ("weeks", ".state/weeks"):
        shutil.rmtree(begun.out / folder)
    assert held(begun) == {her}
    assert "Lifted her hold for: loss" in begun.do("reinstate", her).out
    assert held(begun) == set() and any('"lifted": [\n' in p.read_text() for p in begun.out.glob("holds/*.json"))
    before = snapshot(begun.out)
    assert "Nothing changed" in begun.do("reinstate", her).out and snapshot(begun.out) == before
    assert begun.do("reinstate", "nobody").code == 2


def test_an_old_row_does_not_hold_her_again_but_a_new_one_does(begun):
    her = returned(begun, outcome="opted out")
    assert begun.do("reinstate", her).code == 0
    returned(begun, "copy.xlsx", outcome="Opted Out")
    assert held(begun) == set()
    begun.write("interventions.csv", f"user_id,intervention_date,outcome\n{her},{WEEK},opted out\n")
    assert held(begun) == {her}


@pytest.mark.parametrize("day", ["2024-01-08", ""])
def test_a_loss_in_a_log_needs_no_recent_date(begun, day):
    her = begun.listed(LAST)[0]
    begun.edit(her, registration_date="2023-12-01")
    begun.write("interventions.csv", f"user_id,intervention_date,outcome\n{her},{day},loss\n")
    assert held(begun) == {her}


def test_a_run_that_stops_still_stores_the_hold_and_check_does_not(begun):
    her = returned(begun, outcome="loss")
    assert begun.do("check").code == 0 and not list(begun.out.glob("holds/*.json"))
    begun.refusal(week=weeks_on(1))
    lose_the_sheets(begun)
    assert held(begun) == {her}


def test_lost_or_damaged_holds_stop_the_run_whatever_is_accepted(begun):
    returned(begun, outcome="loss")
    begun.run()
    (path,) = begun.out.glob("holds/*.json")
    options = ["--replace", "--accept-feed-gap", "--accept-roster-change"]
    path.write_text("{")
    assert "is damaged" in begun.do("run", *options).err
    path.unlink()
    assert "has vanished" in begun.do("run", *options).err


@pytest.mark.parametrize("corrected_first", [False, True])
def test_a_wrong_number_holds_her_until_it_changes(begun, corrected_first):
    her = returned(begun, outcome="wrong number", phone="9.19723E+11")
    old = begun.sheet(LAST)["phone"][her]
    if not corrected_first:
        begun.do("recheck", week=LAST)
        assert held(begun.edit(her, phone=old.replace(" ", "-"))) == {her}
    assert held(begun.edit(her, phone="9820011111")) == set()
    assert held(begun.edit(her, phone=old)) == {her}


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        ({"outcome": "gaon gayi"}, "Gaon Gayi"),
        ({"outcome": "", "notes": "sister answered"}, "sister answered"),
        ({"notes": "SIM expired."}, "sim expired"),
        ({"outcome": "refused"}, "refused"),
    ],
)
def test_mapping_the_word_lifts_a_stored_doubt_or_settles_it(begun, cells, word):
    her = returned(begun, **cells)
    begun.do("recheck", week=LAST)
    assert held(begun.configure(f'[outcomes]\n"{word}" = "not reached"')) == set()
    lose_the_sheets(begun)
    assert held(begun) == set()
    assert held(begun.configure(f'[outcomes]\n"{word}" = "loss"')) == held(begun.configure()) == {her}


def test_only_a_person_ends_a_doubt_even_if_the_cell_is_corrected(begun):
    her = returned(begun, outcome="reched")
    begun.do("recheck", week=LAST)
    sheet = begun.sheet(LAST).assign(outcome="reached")
    sheet.loc[her] = {"user_id": her, "outcome": "reached", "list_week": str(LAST)}
    assert held(begun.hand_in(sheet)) == {her}


@pytest.mark.parametrize(("unclear", "is_a_log", "stops"), [(12, True, False), (13, True, True), (60, False, False)])
def test_only_a_log_with_over_a_fifth_not_understood_stops_the_run(begun, unclear, is_a_log, stops):
    sheet = begun.sheet(LAST).assign(outcome=["zhala"] * unclear + ["done"] * (60 - unclear))
    begun.hand_in(sheet[["user_id", "outcome"]].assign(intervention_date=LAST) if is_a_log else sheet)
    if stops:
        assert "13 of that week's 60 outcomes are not understood, such as 'zhala'" in begun.refusal()
    else:
        assert len(held(begun)) == unclear
    assert held(begun.configure('outcomes.zhala = "Reached"')) == set()


def test_a_hold_reaches_her_other_ids(begun):
    sheet = begun.sheet(LAST).assign(outcome=["opted out", "loss"] + ["reached"] * 58)
    refused, bereaved = sheet.iloc[0], sheet.iloc[1]
    others = [user_id for user_id, reason in begun.reasons().items() if reason is Reason.NONE]
    begun.hand_in(sheet).edit(others[0], phone=refused["phone"]).edit(others[1], phone=bereaved["phone"])
    begun.edit(others[2], phone=bereaved["phone"], name=bereaved["name"].upper())
    begun.do("recheck", week=LAST)
    assert held(begun) == {*sheet.index[:2], others[0], others[2]}
    assert "no hold of her own" in begun.do("reinstate", others[0]).err
    begun.save(beneficiaries=begun.roster[~begun.roster["user_id"].astype(str).isin(sheet.index[:2])])
    assert held(begun) == {others[0], others[2]}


def test_a_mistyped_id_holds_by_the_sheets_phone(begun):
    her = returned(begun, outcome="opted out", user_id="77")
    assert held(begun) == {her} and "not on the roster" in begun.to_follow_up()[-1].reason


def test_a_second_pregnancy_ends_a_loss_but_not_an_opt_out(begun):
    bereaved, refused = begun.listed(LAST)[:2]
    begun.edit([bereaved, refused], registration_date="2025-12-01")
    rows = pd.DataFrame({"user_id": [bereaved, refused], "intervention_date": "2025-03-04"})
    assert held(begun.save(interventions=rows.assign(outcome=["loss", "opted out"]))) == {refused}


def test_a_recheck_withdraws_her_at_once_and_follow_up_follows_the_roster(begun):
    her = returned(begun, outcome="loss")
    assert "1 withdrawn and 0 added" in begun.do("recheck", week=LAST).out
    assert her not in begun.listed(LAST) and list(begun.follow_up(LAST)) == [her]
    assert "withdrawn by a recheck: on hold" in begun.do("explain", her, week=LAST).out
    listed = begun.listed(LAST)
    result = begun.edit(her, exit_date=str(LAST)).do("recheck", week=LAST)
    assert "The list stands" in result.out and begun.follow_up(LAST) == {} and begun.listed(LAST) == listed
    assert_whole(begun.folder(LAST))


def test_one_bad_file_does_not_hide_a_loss_from_a_recheck(begun):
    her = returned(begun, outcome="loss")
    (begun.data / "interventions/a.xlsx").write_text("cut short")
    result = begun.do("recheck", week=LAST)
    assert result.code == 2 and "1 withdrawn and 0 added" in result.err and her not in begun.listed(LAST)


def test_replacements_replays_and_second_runs_heed_it(begun):
    her = returned(begun, outcome="loss")
    assert "1 withdrawn" in begun.do("run", week=LAST).out and her not in begun.listed(LAST)
    begun.hand_in(begun.sheet(LAST).assign(outcome="not dialled"))
    assert her not in begun.run("--replace", week=LAST)
    assert begun.do("backfill", "--from", LAST, "--to", LAST).code == 0
    assert not begun.scores(LAST, "backfill")["eligible"][her]


def test_a_week_that_the_audit_holds_still_has_its_follow_up(begun):
    her = returned(begun, outcome="loss")
    assert begun.do("run", "--budget", 9).code == 3 and list(begun.follow_up()) == [her]


def test_a_renamed_outcome_column_is_read_once_it_is_mapped(begun):
    begun.configure('columns.interventions.outcome = "Call result"')
    sheet = begun.sheet(LAST).assign(outcome=["gaon gayi", "loss"] + ["done"] * 58)
    assert held(begun.hand_in(sheet.rename(columns={"outcome": "Call result"}))) == set(sheet.index[:2])


@pytest.mark.parametrize("handed_in", [True, False])
def test_comments_added_tabs_and_the_published_workbook_itself(begun, handed_in):
    listed, published = begun.listed(LAST), begun.folder(LAST) / "call_list.xlsx"
    book = openpyxl.load_workbook(published)
    book.active["B2"].comment = Comment("baby died", "caller")
    book.active.cell(3, 1 + list(begun.sheet(LAST)).index("outcome"), "opted out")
    for row in (["user_id", "remark"], [listed[2], "stillbirth"], [listed[3], ""]):
        (book["Losses"] if "Losses" in book else book.create_sheet("Losses")).append(row)
    book.save(begun.data / "interventions.xlsx" if handed_in else published)
    assert "4 withdrawn" in begun.do("recheck", week=LAST).out and held(begun) == set(listed[:4])


def test_a_second_number_neither_lifts_a_wrong_one_nor_hides_an_opt_out(begun):
    her = returned(begun, outcome="wrong number")
    sheet = begun.sheet(LAST)
    begun.do("recheck", week=LAST)
    assert held(begun.edit(her, phone=f"{sheet['phone'][her]} / 9822012112")) == {her}
    sister = sheet.index[1]
    begun.edit(her, phone=f"9822012112 / {sheet['phone'][sister]}", do_not_call=True).do("recheck", week=LAST)
    assert sister not in begun.listed(LAST)


@pytest.mark.parametrize("setting", ["Staff log.csv", "Staff log", "Staff*.csv"])
def test_sheets_are_read_beside_a_log_with_its_own_name(begun, setting):
    her = returned(begun, outcome="loss")
    other = next(user_id for user_id, reason in begun.reasons().items() if reason is Reason.NONE)
    begun.write("Staff log.csv", f"user_id,intervention_date\n{other},{LAST}\n")
    reasons = begun.configure(f'tables.interventions = "{setting}"').reasons()
    assert (reasons[her], reasons[other]) == (Reason.ON_HOLD, Reason.RESTING)


def test_sheets_that_a_setting_turns_off_are_pointed_out(begun):
    returned(begun, outcome="loss")
    assert "remove that setting" in " ".join(begun.cohort(tables={"interventions": ""}).findings.warnings)


def test_a_sheet_that_is_left_beside_the_tables_is_read(begun):
    her = returned(begun, "call_list (1).xlsx", outcome="loss")
    shutil.move(begun.data / "interventions/call_list (1).xlsx", begun.data)
    assert held(begun) == {her}


def test_service_calls_under_another_name_are_not_passed_over_in_silence(begun):
    begun.write("Counsellor Calls.csv", "user_id,intervention_date\n")
    assert "No table reads these files or tabs of data: Counsellor Calls.csv" in begun.refusal()


@pytest.mark.parametrize("command", [["recheck"], ["run", "--top-up", "--budget", 70]])
def test_a_new_version_marks_those_who_were_dialled(begun, command):
    sheet = begun.sheet(LAST)
    assert "already_dialled" not in sheet
    sheet["outcome"] = ["loss", "reached", "not reached", "not dialled", *[""] * (len(sheet) - 4)]
    assert begun.hand_in(sheet).do(*command, week=LAST).code == 0
    again = begun.sheet(LAST)
    assert again.index[again["already_dialled"] == "yes"].tolist() == sheet.index[1:3].tolist()
    assert held(begun.hand_in(again, "again.xlsx")) == {sheet.index[0]}
