import os
from unittest.mock import Mock

import pandas as pd
import pytest

from tests.helpers import assert_whole, snapshot, weeks_on

LAST = weeks_on(-1)


def change(site, ids, **cells):
    site.roster.loc[site.roster["user_id"].astype(str).isin(ids), list(cells)] = list(cells.values())
    return site.save(beneficiaries=site.roster)


def test_she_is_withdrawn_and_replaced_from_her_group(site):
    before, audit = site.run(), site.json("audit")
    change(site, before[:1], do_not_call=True)
    assert change(site, before[5:6], exit_date=pd.Timestamp("2026-06-03")).do("recheck").code == 0
    after = site.listed()
    assert [k for k in range(60) if before[k] != after[k]] == [0, 5] and site.json("audit") == audit
    assert site.scores()["eligible"][after].all() and set(site.scores().query("selected").index) == set(after)
    assert "withdrawn by a recheck" in site.do("explain", before[0]).out and "recheck withdrew" in site.report()

    site.save(beneficiaries=site.roster[site.roster["user_id"].astype(str) != after[0]]).do("recheck")
    withdrawn = pd.read_csv(site.folder() / "withdrawn.csv", dtype=str)
    assert sorted(withdrawn["user_id"]) == sorted([before[0], before[5], after[0]]) and site.json("audit") == audit
    assert_whole(site.folder())
    assert len(list(site.folder().glob("version-*.zip"))) == 3

    done = snapshot(site.out)
    assert "Nothing changed" in site.do("recheck").out and site.run() == site.listed() and snapshot(site.out) == done


def test_replacements_rest(site):
    week = weeks_on(-1)
    site.remove("interventions")
    change(site, site.run(week=week)[:3], do_not_call=True).do("recheck", week=week)
    cohort = site.cohort()
    assert not cohort.eligible[cohort.roster.ids.isin(site.listed(week))].any()


def test_she_is_withdrawn_whatever_the_audit_says(site):
    site.run()
    richest = site.roster.query("income_bracket == '25k-30k'")["user_id"].astype(str)
    result = change(site, richest, do_not_call=True).do("recheck")
    assert result.code == 0 and not set(site.listed()) & set(richest) and len(site.listed()) == 60
    assert not site.json("audit")["passed"] and "no longer passes" in result.out and "no longer passes" in site.report()


def test_a_broken_roster_withdraws_only_those_it_marks(site):
    before = site.run()
    change(site, before[:1], do_not_call=True)
    site.save(beneficiaries=site.roster[(site.roster.index % 2 == 0) | site.roster["do_not_call"]])
    result = site.do("recheck")
    assert result.code == 2 and "has shrunk" in result.err and site.listed() == before[1:]


def test_a_sheet_that_callers_typed_in_is_kept(site):
    listed, sheet = site.run(), site.folder() / "call_list.xlsx"
    pd.read_excel(sheet, engine="openpyxl").assign(outcome="reached").to_excel(sheet, index=False)
    typed = sheet.read_bytes()
    site.run()
    assert sheet.read_bytes() == typed
    change(site, listed[:1], do_not_call=True).do("recheck")
    assert [path.read_bytes() for path in site.folder().glob("edited-*")] == [typed]


def test_an_unpublished_week(site):
    assert "not published" in site.do("recheck").err


def test_ids_that_stop_matching_do_not_empty_the_list(site):
    before = site.run()
    result = site.save(beneficiaries=site.roster.assign(user_id=site.roster["user_id"] + 10**6)).do("recheck")
    assert result.code == 2 and "no longer on it" in result.err and site.listed() == before


@pytest.mark.parametrize("command", [["recheck"], ["run", "--top-up", "--budget", 70]])
@pytest.mark.parametrize("kept", [0.85, 0.95])
def test_a_roster_that_was_cut_short_withdraws_nobody(begun, kept, command):
    begun.configure("max_doubtful_share = 0.5")
    before = snapshot(begun.folder(LAST))
    result = begun.save(beneficiaries=begun.roster[: int(kept * len(begun.roster))]).do(*command, week=LAST)
    after = snapshot(begun.folder(LAST))
    assert result.code == 2 and "no longer on it" in result.err
    assert after.pop("failed.txt") and after == before


def test_a_corrected_number_reaches_the_sheet_and_a_new_spelling_changes_nothing(begun):
    listed = begun.listed(LAST)
    assert "corrected for 1" in begun.edit(listed[3], phone="98200 11111").do("recheck", week=LAST).out
    assert begun.listed(LAST) == listed and begun.sheet(LAST)["phone"][listed[3]] == "98200 11111"
    assert "corrected contact details" in begun.report(LAST)
    assert "Nothing changed" in begun.edit(listed[3], phone="+919820011111").do("recheck", week=LAST).out


def test_a_number_that_is_now_blank_or_anothers_withdraws_her(begun):
    listed = begun.listed(LAST)
    begun.edit(listed[0], phone="").edit(listed[1:3], phone="9820011111").do("recheck", week=LAST)
    assert set(listed) - set(begun.listed(LAST)) == {listed[0], listed[2]}


def test_once_a_later_list_is_published_nobody_is_added_and_the_counts_stand(begun):
    begun.run()
    audit = begun.json("audit", LAST)
    begun.edit(begun.listed(LAST)[:10], do_not_call=True).do("recheck", week=LAST)
    assert len(begun.listed(LAST)) == 50 and begun.json("audit", LAST) == audit


def test_a_retry_after_a_kill_says_that_the_list_changed(begun, monkeypatch):
    her = begun.listed(LAST)[0]
    begun.edit(her, do_not_call=True)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", Mock(side_effect=KeyboardInterrupt))
        assert begun.do("recheck", week=LAST).code == 1 and her in begun.listed(LAST)
    result = begun.do("recheck", week=LAST)
    assert "Give callers the new list" in result.out and "Nothing changed" not in result.out
    assert her not in begun.listed(LAST)


def test_a_replacement_leaves_out_those_who_were_dialled_this_week(site):
    dialled = site.run()[:5]
    site.hand_in(site.sheet(weeks_on(0)).loc[dialled].assign(outcome="reached"))
    listed = site.run("--replace")
    assert len(listed) == 55 and site.json("audit")["calls"] == 60 and not set(dialled) & set(listed)
