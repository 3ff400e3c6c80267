"""What the roster says about who must not be phoned."""

import pandas as pd
import pytest

from scheduler.eligibility.reasons import Reason
from tests.helpers import WEEK, barred, weeks_on


def row_of(site, user_id):
    return site.roster[site.roster["user_id"].astype(str) == user_id]


def add(site, *rows):
    return site.save(beneficiaries=pd.concat([site.roster, *rows]))


@pytest.mark.parametrize("container", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("column", "usual", "gone"),
    [
        ("Status", "Active", "Miscarriage"),
        ("Baby Died", "N", "Y"),
        ("consent", "yes", "no"),
        ("DND", "", "Y"),
        ("field_7", "Live birth", "Stillbirth"),
        ("stage", "2", "inactive"),
    ],
)
def test_an_unread_exclusion_stops_the_run_until_it_is_read_or_ignored(begun, free, column, usual, gone, container):
    roster = begun.roster.assign(**{column: usual})
    roster.loc[roster["user_id"].astype(str).isin(free[:5]), column] = gone
    begun.write(f"beneficiaries.{container}", getattr(roster, f"to_{container}")(index=False))
    message = begun.configure("keeps_no_exclusions = true").refusal()
    assert column in message and "callable_when" in message and "ignore_columns" in message
    assert barred(begun.configure(f'callable_when."{column.lower()}" = ["{usual.upper()}"]'), free) == set(free[:5])
    assert barred(begun.configure(f'ignore_columns = ["{column}"]'), free) == set()


def test_any_other_value_excludes_her_and_yes_has_many_spellings(begun, free):
    begun.roster["consent"] = "TRUE"
    begun.edit(free[0], consent="").edit(free[1], consent="pending").edit(free[2], consent=" y ")
    assert barred(begun.configure('callable_when.consent = "yes"'), free) == set(free[:2])
    assert barred(begun.configure('callable_when.consent = [true, ""]'), free) == {free[1]}
    assert "no column agreed" in begun.configure('callable_when.agreed = "yes"').refusal()


@pytest.mark.parametrize("column", ["consent", "Opted in", "flag"])
def test_consent_mapped_to_do_not_call_is_refused_with_safe_advice(begun, free, column):
    roster = begun.roster.drop(columns="do_not_call").assign(**{column: "yes"})
    roster.loc[roster["user_id"].astype(str).isin(free[:70]), column] = "no"
    begun.save(beneficiaries=roster).configure(f'columns.beneficiaries.do_not_call = "{column}"')
    message = begun.refusal("--accept-roster-change", "--accept-feed-gap")
    assert "Remove columns.beneficiaries.do_not_call" in message and "callable_when" in message
    begun.configure(f'callable_when."{column}" = ["yes"]')
    assert not set(begun.run("--accept-roster-change")) & set(free[:70])


@pytest.mark.parametrize("cell", ["2026-05-12", "03/04/2026", "12 May 2026", "46154", "2031-01-01 10:00"])
def test_an_opt_out_may_be_a_date(begun, free, cell):
    assert begun.edit(free[0], do_not_call=cell).reasons()[free[0]] is Reason.OPTED_OUT


@pytest.mark.parametrize(
    "cells",
    [
        {"do_not_call": "maybe"},
        {"do_not_call": "#N/A"},
        {"Remarks": "baby died in April"},
        {"Remarks": "wrong number"},
        {"exit_date": "baby expired"},
        {"address": "Room 4 - do not call"},
        {"name": "Asha (deceased)"},
        {"enroll_delivery_status": "Miscarriage"},
        {"registration_date": "2026-03-09", "exit_date": "2026-02-04"},
    ],
    ids=str,
)
def test_doubt_about_one_row_holds_her_alone(begun, free, cells):
    notes = [name for name in cells if name in ("Remarks", "address", "name", "enroll_delivery_status")]
    begun.edit(free[0], **cells).configure(f"note_columns = {notes}")
    assert barred(begun, free) == {free[0]} and [entry.user_id for entry in begun.to_follow_up()] == [free[0]]


def test_a_column_of_unclear_opt_outs_stops_the_run(begun, free):
    assert "'maybe' is not understood" in begun.edit(free[:40], do_not_call="maybe").refusal()


def test_a_refused_answer_is_not_a_refusal_of_calls(begun, free):
    assert barred(begun.edit(free[:9], education="Refused"), free) == set()


@pytest.mark.parametrize("cells", [{"do_not_call": True}, {"consent": "no"}])
def test_an_opt_out_covers_her_number_under_any_id(begun, free, cells):
    begun.roster["consent"] = "yes"
    begun.configure('callable_when.consent = "yes"').edit(free[0], phone="+91 98200 11111", **cells)
    begun.edit(free[1], phone="09820011111")
    assert barred(begun, free) == set(free[:2])
    assert [entry.user_id for entry in begun.to_follow_up()] == [free[1]]


@pytest.mark.parametrize("cells", [{"exit_date": "2026-05-20"}, {"status": "Stillbirth"}])
def test_an_exit_covers_her_name_and_number_but_not_her_family(begun, free, cells):
    begun.roster["status"] = "active"
    begun.configure('callable_when.status = "active"').edit(
        free[:4], phone="9820011111", registration_date="2026-01-05"
    )
    begun.edit(free[0], name="Asha Devi", **cells).edit(free[1], name="Smt. DEVI asha Ramesh").edit(free[2], name="")
    assert barred(begun, free) == set(free[:3])


@pytest.mark.parametrize("same_id", [True, False])
@pytest.mark.parametrize(
    ("earlier", "is_barred"),
    [
        ({"exit_date": pd.Timestamp("2024-03-01")}, False),
        ({"status": "Miscarriage"}, False),
        ({"Remarks": "miscarriage", "exit_date": pd.Timestamp("2024-03-01")}, False),
        ({"do_not_call": True}, True),
        ({"status": "Opted out"}, True),
        ({"exit_date": pd.Timestamp("2026-05-20")}, True),
    ],
    ids=str,
)
def test_a_second_pregnancy_is_a_new_enrolment_but_an_opt_out_stands(begun, free, same_id, earlier, is_barred):
    begun.roster["status"] = "active"
    first = row_of(begun, free[0]).assign(registration_date=pd.Timestamp("2024-01-01"), education="other", **earlier)
    first = first.assign(end_date=pd.Timestamp("2025-05-01"), user_id=first["user_id"] if same_id else 9)
    notes = [name for name in earlier if name == "Remarks"]
    add(begun.configure(f'callable_when.status = "active"\nnote_columns = {notes}'), first)
    assert barred(begun, free) == ({free[0]} if is_barred else set())


def test_a_later_registration_on_the_same_row_is_a_new_enrolment(begun, free):
    assert barred(begun.edit(free[0], exit_date="2024-03-20"), free) == set()


def test_two_registrations_days_apart_are_a_conflict(begun, free):
    hers = row_of(begun, free[0])
    add(begun, hers.assign(registration_date=hers["registration_date"] + pd.Timedelta(days=3)))
    assert "column registration_date: conflicts" in begun.refusal()


def test_no_usable_number_sends_her_to_follow_up(begun, free):
    for user_id, phone in zip(free, ["", "NA", "9999999999", "+91 00000 00000", "12345", "1234567890"], strict=False):
        begun.edit(user_id, phone=phone)
    assert not set(begun.run("--budget", 900)) & set(free[:6])
    assert set(begun.follow_up(WEEK)) == set(free[:6]) and "why 6 mothers cannot be phoned" in begun.report()


def test_exclusions_or_numbers_that_vanish_stop_the_run(begun, free):
    begun.roster["status"] = "active"
    begun.configure('callable_when.status = "active"').edit(free[:20], status="closed").run(
        "--replace", week=weeks_on(-1)
    )
    assert "callable_when excludes 0, down from 20" in begun.edit(free[:20], status="active").refusal()
    assert "column phone has gone blank" in begun.save(beneficiaries=begun.roster.assign(phone="")).refusal()


def test_refusal_columns_make_an_exclusion_cover_her_number(begun, free):
    begun.edit(free[0], muted="true").edit(free[:2], phone="9820011111")
    assert barred(begun.configure('callable_when.muted = [""]'), free) == {free[0]}
    assert barred(begun.configure('callable_when.muted = [""]\nrefusal_columns = ["muted"]'), free) == set(free[:2])
