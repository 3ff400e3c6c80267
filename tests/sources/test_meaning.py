"""A run takes meaning only from Faircall's own names and the settings. Anything else stops it, or holds one mother."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from scheduler.eligibility.reasons import Reason
from tests.helpers import WEEK, barred, weeks_on


def phone_of(site, user_id):
    return site.roster["phone"][site.roster["user_id"].astype(str) == user_id].item()


def workbook(**tabs):
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as book:
        for name, frame in tabs.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("column", "usual", "marked"),
    [("Entry_Type", 1, 9), ("muted", "false", "true"), ("reminders", "yes", "no"), ("end_reason___2", 0, 1)],
)
def test_a_column_with_no_role_stops_the_run_and_the_advice_works(begun, free, column, usual, marked):
    begun.roster[column] = usual
    message = begun.edit(free[0], **{column: marked}).refusal()
    line = next(line for line in message.splitlines() if f'callable_when."{column}"' in line)
    assert barred(begun.configure(line.replace("…", str(usual))), free) == {free[0]}


@pytest.mark.parametrize("table", ["beneficiaries", "calls", "interventions"])
def test_a_column_that_is_constant_or_numbers_the_rows_is_only_mentioned(site, clean, table):
    frame = site.tables[table].assign(project="A", nothing="").sample(frac=1, random_state=0)
    result = site.write(f"{table}.csv", frame.to_csv()).do("run")
    assert "number the rows, and are not read: column 1, project, nothing" in result.err
    assert site.listed() == clean.listed()


def test_a_column_that_only_one_file_has_is_not_constant(site):
    site.write("beneficiaries/a.csv", site.roster[:-5].to_csv(index=False))
    site.write("beneficiaries/b.csv", site.roster[-5:].assign(gone="yes").to_csv(index=False))
    assert "these columns mean: gone" in site.refusal()


def test_a_recheck_that_must_ask_still_withdraws_whom_it_can(tiny):
    opted_out, by_table, *_ = tiny.run()
    tiny.edit(opted_out, do_not_call="yes", muted="true").write("deaths.csv", "id\n1\n")
    result = tiny.write("opt_outs.csv", f"user_id,why\n{by_table},moved\n").do("recheck")
    assert result.code == 2 and all(name in result.err for name in ("muted", "deaths.csv", "why"))
    assert not {opted_out, by_table} & set(tiny.listed()) and len(tiny.listed()) == 2


def test_ignoring_a_name_on_the_roster_hides_neither_her_phone_nor_a_callers_note(tiny):
    her = tiny.configure('ignore_columns = ["phone", "notes", "Remarks"]').run()[0]
    sheet = tiny.sheet(WEEK).assign(outcome="reached", Remarks="")
    sheet.loc[her, "Remarks"] = "baby died"
    assert "phone" in sheet and tiny.hand_in(sheet).reasons()[her] is Reason.AWAITS_REVIEW


def test_opt_outs_by_id_or_by_phone_are_read_and_remembered(begun, free):
    begun.edit(free[2], phone=phone_of(begun, free[0]))
    begun.edit(free[1], phone="+91 98200 55555").write("opt_outs.csv", f"user_id,phone\n{free[0]},\n,09820055555\n")
    assert barred(begun, free) == set(free[:3])
    begun.run()
    begun.remove("opt_outs")
    assert barred(begun, free) == set(free[:3])


def test_opt_outs_whose_ids_are_in_another_form_stop_the_run_but_those_of_mothers_who_are_gone_do_not(begun, free):
    prefixed = "".join(f"BEN-{user_id}\n" for user_id in free[:9])
    assert "written like those of the roster" in begun.write("opt_outs.csv", f"user_id\n{prefixed}").refusal()
    no_numbers = prefixed.replace("\n", ",\n")
    assert "written like those of the roster" in begun.write("opt_outs.csv", f"user_id,phone\n{no_numbers}").refusal()
    gone = "".join(f"{999_000 + k}\n" for k in range(9))
    assert barred(begun.write("opt_outs.csv", f"user_id\n{gone}"), free) == set()


def test_a_column_of_masked_phone_numbers_is_reported(begun):
    begun.save(beneficiaries=begun.roster.assign(phone="98XXXX0123"))
    assert "cannot tell who shares a phone" in begun.do("check", "--accept-roster-change").out


def test_opt_outs_with_nine_digits_with_rounding_or_with_no_phones_to_match(begun, free):
    begun.edit(free[0], phone="+254 712 345670")
    assert barred(begun.write("opt_outs.csv", "phone\n0712345670\n"), free) == {free[0]}
    assert "not a whole phone number" in begun.write("opt_outs.csv", "phone\n9.19723E+11\n").refusal()
    begun.write("opt_outs.csv", "phone\n9820055555\n").save(beneficiaries=begun.roster.drop(columns="phone"))
    assert "the roster has no phones" in begun.refusal()


@pytest.mark.parametrize("columns", [2, 1])
def test_a_second_tab_that_names_her(begun, free, columns):
    losses = pd.DataFrame({"id": [free[0]], "what": "baby died"} if columns == 2 else {"Losses": [f"{free[0]} died"]})
    about = pd.DataFrame({"Read me": ["Exported on Monday"]})
    message = begun.write("beneficiaries.xlsx", workbook(All=begun.roster, Losses=losses, About=about)).refusal()
    assert 'ignore_files = ["beneficiaries.xlsx/Losses"]' in message
    assert barred(begun.configure('ignore_files = "beneficiaries.xlsx/Losses"'), free) == set()


def test_ids_are_never_taken_for_phone_numbers(site):
    def salesforce(frame, end):
        return frame.assign(user_id="0035g000" + frame["user_id"].astype(str).str[-4:] + "ABx" + end)

    site.remove("interventions")
    site.save(beneficiaries=salesforce(site.roster, ""), calls=salesforce(site.calls, "AAA"))
    assert "not on the roster" in site.refusal() and "in the same form as the roster's" in site.refusal()


def test_a_log_with_an_id_and_a_number_is_joined_by_id(site, clean):
    log = site.calls.assign(MSISDN=9800000000 + site.calls["user_id"]).rename(columns={"user_id": "Beneficiary ID"})
    assert "no column user_id" in site.save(calls=log).refusal()
    site.set_up()
    assert site.prints(ignore_columns="MSISDN") == clean.prints()


def test_a_status_is_matched_whole(site, clean):
    heard = site.calls["duration"] > 0
    log = site.calls.assign(
        duration=site.calls["duration"].mask(~heard, 40), callStatus=np.where(heard, "failed (hangup)", "not delivered")
    )
    message = site.save(calls=log).refusal()
    assert '"failed (hangup)" =' in message and '"not delivered" =' in message
    site.configure('[outcomes]\n"failed (hangup)" = "reached"\n"not delivered" = "not reached"')
    assert site.prints() == clean.prints()


def test_a_machine_that_answers(site, clean):
    heard = site.calls["duration"] > 0
    log = site.calls.assign(duration=site.calls["duration"].mask(~heard, 50), status="completed")
    assert (
        'status_columns = ["answered_by"]'
        in site.save(calls=log.assign(answered_by=np.where(heard, "human", "machine"))).refusal()
    )
    site.configure('status_columns = ["answered_by"]\n[outcomes]\nhuman = "reached"\nmachine = "not reached"')
    assert site.prints() == clean.prints()


def test_a_mapping_is_never_overridden(site, clean):
    site.save(calls=site.calls.assign(billable_seconds=site.calls["duration"] + 60))
    site.configure('ignore_columns = "billable_seconds"\ncolumns.calls.duration = "duration"').set_up()
    assert site.prints() == clean.prints()


def test_date_order_decides_a_short_year(begun, free):
    begun.write("must_call.csv", f"user_id,until\n{free[0]},26/01/27\n")
    assert "date_order" in begun.refusal()
    assert free[0] == begun.configure('date_order = "day_first"').run()[0]


@pytest.mark.parametrize(
    "cells",
    [
        {"exit_date": "2083-06-15"},
        {"end_date": "1907-07-07"},
        {"end_date": "2024-01-31"},
        {"registration_date": "2082-11-03"},
    ],
    ids=str,
)
def test_a_date_that_cannot_be_true_holds_her(begun, free, cells):
    assert begun.edit(free[0], **cells).reasons()[free[0]] is Reason.ON_HOLD
    assert [(entry.user_id, "cannot be true" in entry.reason) for entry in begun.to_follow_up()] == [(free[0], True)]


def test_a_column_of_impossible_dates_is_named(site):
    assert "column end_date: most dates" in site.save(beneficiaries=site.roster.assign(end_date="2099-12-31")).refusal()


def test_an_import_that_resets_registrations_brings_nobody_back(tiny):
    left, bereaved, *_ = tiny.roster["user_id"]
    tiny.edit(left, exit_date="2026-02-17")
    tiny.write("interventions.csv", f"user_id,intervention_date,outcome\n{bereaved},2026-02-17,loss\n").run()
    tiny.save(beneficiaries=tiny.roster.assign(registration_date="2026-03-16"))
    reasons = tiny.reasons(accept_roster_change=True)
    assert (reasons[left], reasons[bereaved]) == (Reason.LEFT, Reason.ON_HOLD)


def test_only_notes_are_searched_on_the_roster_or_on_a_sheet(begun, free):
    begun.edit(free, language="Varli", **{"Obstetrics history": "Still Birth"})
    listed = begun.configure('sheet_columns = ["Obstetrics history"]').run()
    begun.hand_in(begun.sheet(WEEK).assign(outcome="reached"))
    assert set(listed) & set(free) and Reason.ON_HOLD not in begun.reasons().values()


def test_a_header_is_never_taken_for_an_exclusion(site):
    roster = site.roster.assign(exclusive_bf=site.roster.index % 2, hiv_disclosed=site.roster.index % 3)
    site.save(beneficiaries=roster).configure('features = ["exclusive_bf", "hiv_disclosed", "education"]')
    assert {"exclusive_bf", "hiv_disclosed"} <= set(site.parsed().features)


def test_callers_are_not_totals(site):
    site.write("callers.csv", "caller,capacity\nयोगिता,30\nSum,20\nAsha,10\nकुल,60\n")
    assert site.reading().people.callers.names == ["Asha", "Sum", "योगिता"]


@pytest.mark.parametrize("label", ["Prefer not to say", "UNK"])
def test_a_label_that_is_no_bracket_is_asked_about(site, clean, label):
    site.save(beneficiaries=site.roster.fillna({"income_bracket": label}))
    assert f'unknown_incomes = ["{label}"]' in site.refusal()
    site.set_up()
    assert site.prints() == clean.prints()


def test_income_order_says_who_is_poorest(site):
    names = dict(zip(site.parsed().income.names, "ZZYYXXX", strict=False))
    site.save(beneficiaries=site.roster.replace({"income_bracket": names}))
    assert "these labels mean: X" in site.configure('income_order = ["Z", "Y"]').refusal()
    site.configure('income_order = ["Z", "Y", "X"]').run()
    assert site.parsed().income.names == ["Z", "Y", "X", "unknown"] and "poorest" in site.report()


def test_a_phone_under_another_header_stops_the_run_and_then_covers_her_number(begun, free):
    begun.edit(free[:2], phone="9820011111").edit(free[0], do_not_call="yes")
    assert (
        "mother_details/phone"
        in begun.save(beneficiaries=begun.roster.rename(columns={"phone": "mother_details/phone"})).refusal()
    )
    begun.set_up()
    assert barred(begun, free) == set(free[:2])


@pytest.mark.parametrize("table", ["calls", "interventions"])
def test_blank_ids_are_called_blank(site, table):
    blanks = site.tables[table].sample(5000, replace=True, random_state=0).assign(user_id="")
    message = site.save(**{table: pd.concat([site.tables[table], blanks])}).refusal()
    assert "5,000 rows with no user_id" in message and "not on the roster" not in message


def test_a_formatted_empty_cell_far_away(site, clean):
    book = openpyxl.load_workbook(io.BytesIO(workbook(All=site.roster)))
    book.active["AN1048576"].number_format = "0.0"
    book.save(site.write("beneficiaries.xlsx", "").data / "beneficiaries.xlsx")
    assert site.prints() == clean.prints()


def test_her_last_day_follows_from_her_due_date_or_registration(tiny):
    by_due, by_registration, stated, *others = tiny.roster["user_id"]
    tiny.edit(by_due, due_date=str(weeks_on(-11))).edit(others, due_date=str(weeks_on(-10)))
    tiny.edit(stated, due_date=str(weeks_on(-30)), end_date=str(weeks_on(1)))
    reasons = tiny.configure("weeks_after_due_date = 10\nweeks_after_registration = 20").reasons()
    assert {her for her in reasons if reasons[her] is Reason.ENDED} == {by_due, by_registration}


def test_a_visit_is_no_call(tiny):
    called, visited, *_ = tiny.roster["user_id"]
    tiny.write(
        "interventions.csv",
        f"user_id,intervention_date,kind\n{called},{weeks_on(-1)},\n{visited},{weeks_on(-1)},Visit\n",
    )
    assert [tiny.reasons()[her] for her in (called, visited)] == [Reason.RESTING, Reason.RESTING_AFTER_OTHER]
    assert tiny.cohort().past_calls == 1


def test_a_part_of_the_roster_that_is_named_for_a_loss(begun, free):
    hers = begun.roster["user_id"].astype(str).isin(free[:3])
    tabs = {"Active": begun.roster[~hers], "Miscarriage": begun.roster[hers]}
    assert "sheet Miscarriage: its name" in begun.write("beneficiaries.xlsx", workbook(**tabs)).refusal()
    tabs["Miscarriage"] = tabs["Miscarriage"].assign(exit_date="2026-05-20")
    assert barred(begun.write("beneficiaries.xlsx", workbook(**tabs)), free) == set(free[:3])


def test_a_tab_of_opt_outs_is_read_once_the_advice_is_followed(begun, free):
    tabs = {"All": begun.roster, "Do not call": pd.DataFrame({"user_id": free[:2]})}
    line = 'tables.opt_outs = "beneficiaries.xlsx/Do not call"'
    assert line in begun.write("beneficiaries.xlsx", workbook(**tabs)).refusal()
    assert barred(begun.configure(line), free) == set(free[:2])


def test_a_status_that_is_an_opt_out_holds_her(begun, free):
    her_last = begun.calls.index[begun.calls["user_id"].astype(str) == free[0]][0]
    begun.save(calls=begun.calls.assign(key=pd.Series({her_last: "9"})))
    assert '"9" =' in begun.configure('status_columns = "key"').refusal()
    assert barred(begun.configure('status_columns = "key"\noutcomes.9 = "opted out"'), free) == {free[0]}
