"""Every note goes to one sheet, and a person's decisions on it come back."""

import shutil
from datetime import timedelta

import openpyxl
import pandas as pd
import pytest

from scheduler.config import Settings
from scheduler.eligibility.reasons import Reason
from tests import servers
from tests.helpers import WEEK, assert_whole, unpacked, weeks_on
from tests.tiny import IDS

LATER = weeks_on(5)  # when every rest is over
GRAVE = "mara hua paida hua"
HARMLESS = "refused iron tablets, counselled"


def noted(site, *notes, name="sheet.csv", outcome="reached"):
    """Hand in this week's sheet with these notes from the top, recheck, and return their mothers."""
    listed = site.listed() if site.folder().exists() else site.run()
    sheet = site.sheet(WEEK).assign(outcome=outcome, notes=[*notes, *[""] * (len(listed) - len(notes))])
    site.hand_in(sheet, name).recheck()
    return listed[: len(notes)]


def decide(site, by_text, name="decided.xlsx", tab=0):
    review = site.review(tab=tab)
    return site.hand_in(review.assign(decision=review["text"].map(by_text)), name)


def later(site, *mothers):
    reasons = site.reasons(LATER)
    return [reasons[her] for her in mothers]


def test_a_note_waits_until_it_is_decided_and_the_decision_outlives_the_sheets(tiny):
    mothers = noted(tiny, HARMLESS, GRAVE, "naam kaat do")
    assert later(tiny, *mothers) == [Reason.AWAITS_REVIEW] * 3
    row = tiny.review().set_index("user_id").loc[mothers[1]]
    assert [row[name] for name in ("text", "phone", "date", "decision")] == [
        GRAVE,
        tiny.phone(mothers[1]),
        str(WEEK),
        "",
    ]
    decide(tiny, {HARMLESS: "No concern ", GRAVE: "loss", "naam kaat do": "opted out"}).recheck()
    assert tiny.review().empty and set(tiny.review(tab=1)["user_id"]) == set(mothers[1:])
    assert_whole(tiny.folder())
    shutil.rmtree(tiny.data / "interventions")
    assert not set(mothers[1:]) & set(tiny.run("--accept-feed-gap", "--budget", 10, week=LATER))
    assert mothers[0] in tiny.listed(LATER)


def test_a_decision_settles_only_its_own_item(tiny):
    (her,) = noted(tiny, HARMLESS, outcome=["loss", "", "", ""])
    assert len(tiny.review()) == 2
    decide(tiny, {HARMLESS: "no concern"}).recheck()
    assert later(tiny, her) == [Reason.ON_HOLD] and tiny.review()["text"].tolist() == ["loss"]
    decide(tiny, {"loss": "no concern"}, "second.csv").recheck()
    assert later(tiny, her) == [Reason.NONE]


def test_reinstate_does_not_lift_a_loss_along_with_a_note(tiny):
    (her,) = noted(tiny, HARMLESS, outcome=["loss", "", "", ""])
    assert "still not be listed, because: loss" in tiny.do("reinstate", her).out and later(tiny, her) == [
        Reason.ON_HOLD
    ]


@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("b.csv", "a.csv")])
def test_copies_that_disagree_keep_her_on_hold_until_that_is_lifted(tiny, names):
    (her,) = noted(tiny, GRAVE)
    decide(decide(tiny, {GRAVE: "loss"}, names[0]), {GRAVE: "no concern"}, names[1]).recheck()
    assert later(tiny, her) == [Reason.ON_HOLD]
    decide(tiny, {GRAVE: "no concern"}, "c.csv", tab=1).recheck()
    shutil.rmtree(tiny.out / ".cache")
    assert later(tiny, her) == [Reason.NONE]


@pytest.mark.parametrize("columns", [["user_id", "text", "decision"], None])
def test_an_old_review_does_not_clear_the_same_words_in_a_later_week(tiny, columns):
    (her,) = noted(tiny, HARMLESS)
    review = tiny.review().assign(decision="no concern")
    tiny.hand_in(review[columns] if columns else review, "review.csv").recheck()
    assert later(tiny, her) == [Reason.NONE]
    tiny.write("interventions.csv", f'user_id,intervention_date,notes\n{her},{weeks_on(-9)},"{HARMLESS}"\n').recheck()
    shutil.rmtree(tiny.out / ".cache")
    assert later(tiny, her) == [Reason.AWAITS_REVIEW]


def test_a_fuller_copy_of_a_sheet_reopens_nothing(tiny):
    tiny.run()
    sheet = tiny.sheet(WEEK)
    (her,) = noted(tiny, HARMLESS)
    decide(tiny, {HARMLESS: "no concern"}).recheck()
    tiny.hand_in(sheet.assign(outcome="done", notes=[HARMLESS.upper(), "", "", ""], intervention_date="3/6"), "b.xlsx")
    assert later(tiny, her) == [Reason.NONE]


def test_decisions_that_were_sorted_apart_from_their_items_lift_nothing(tiny):
    first, second = noted(tiny, HARMLESS, GRAVE)
    review = tiny.review().assign(decision=lambda rows: rows["text"].map({HARMLESS: "no concern", GRAVE: "loss"}))
    result = tiny.hand_in(review.assign(item=review["item"].to_numpy()[::-1]), "r.csv").do("recheck")
    assert "changes nothing" in result.err and later(tiny, first, second) == [Reason.AWAITS_REVIEW, Reason.ON_HOLD]


def test_a_decision_that_is_not_understood_changes_nothing(tiny):
    (her,) = noted(tiny, GRAVE)
    assert "Choose one of: no concern" in decide(tiny, {GRAVE: "ok"}).do("recheck").err
    assert later(tiny, her) == [Reason.AWAITS_REVIEW]


def test_a_wrong_number_ends_with_the_number_and_a_kept_hold_does_not(tiny):
    mothers = noted(tiny, "a man answered", "moved to Pune")
    decide(tiny, {"a man answered": "wrong number", "moved to Pune": "keep on hold"}).recheck()
    assert later(tiny, *mothers) == [Reason.ON_HOLD] * 2
    tiny.edit(mothers[0], phone="9822012112").edit(mothers[1], phone="9822012113")
    assert later(tiny, *mothers) == [Reason.NONE, Reason.ON_HOLD]


def test_a_mother_who_rang_in_is_added_by_id_or_by_phone(tiny):
    listed = tiny.run()
    rows = [
        {"user_id": listed[0], "decision": "opted out"},
        {"phone": f"+91 {tiny.phone(listed[1])}", "decision": "baby died", "text": "rang on Tuesday"},
        {"user_id": listed[2], "text": "her sister rang"},
        {"name": "Sunita", "phone": "9822012112", "decision": "loss"},
    ]
    tiny.hand_in(pd.concat([tiny.review(), pd.DataFrame(rows)]), "review.xlsx")
    assert not set(listed[:3]) & set(tiny.recheck())
    assert later(tiny, *listed[:3]) == [Reason.ON_HOLD, Reason.ON_HOLD, Reason.AWAITS_REVIEW]
    assert set(tiny.review()["user_id"]) == {listed[2], ""} and "Sunita" in " ".join(tiny.review()["text"])
    decide(tiny, {"": "no concern"}, "lifted.csv", tab=1).recheck()
    shutil.rmtree(tiny.out / ".cache")
    assert later(tiny, *listed[:2]) == [Reason.NONE, Reason.ON_HOLD]


def test_a_vanished_opt_out_can_be_confirmed_or_lifted(tiny):
    tiny.edit(IDS[:3], do_not_call="yes").run()
    tiny.edit(IDS[:2], do_not_call="").recheck()
    review = tiny.review().set_index("user_id", drop=False).loc[IDS[:2]]
    tiny.hand_in(review.assign(decision=["keep on hold", "no concern"])).recheck()
    assert later(tiny, *IDS[:2]) == [Reason.ON_HOLD, Reason.NONE] and tiny.review().empty


def test_decisions_typed_where_the_sheet_lies_count(tiny):
    (her,) = noted(tiny, HARMLESS)
    book = openpyxl.load_workbook(tiny.folder() / "review.xlsx")
    book.active.cell(2, 1 + list(tiny.review()).index("decision"), "no concern")
    book.save(tiny.folder() / "review.xlsx")
    tiny.recheck()
    assert later(tiny, her) == [Reason.NONE] and tiny.review().empty and list(tiny.folder().glob("edited-*review.xlsx"))


def test_the_gravest_come_first_and_the_run_ends_with_those_who_need_a_clinician(tiny):
    notes = ["went to market", "not interested", "she says the baby is no more", "=HYPERLINK(1) heavy bleeding"]
    noted(tiny, *notes, outcome=["reached"] * 3 + ["needs a clinician"])
    assert tiny.review()["text"].tolist() == ["needs a clinician", *reversed(notes)]
    for result in (tiny.do("recheck"), tiny.do("run", week=weeks_on(1))):
        assert result.out.splitlines()[-1].startswith("1 mother needs a clinician")
    cells = openpyxl.load_workbook(tiny.folder() / "review.xlsx").active.iter_rows()
    assert all(cell.data_type != "f" for row in cells for cell in row) and notes[2] not in tiny.report()


def test_a_clinicians_reason_is_never_searched_and_overrides_only_an_unreviewed_note(tiny):
    waiting, bereaved = noted(tiny, HARMLESS, GRAVE)
    decide(tiny, {GRAVE: "loss"})
    reason = "previous stillbirth, watch closely"
    tiny.save(must_call=pd.DataFrame({"user_id": [waiting, bereaved], "reason": reason}))
    assert bereaved not in tiny.run(week=weeks_on(1))
    sheet = tiny.sheet(weeks_on(1))
    assert sheet["before_you_dial"][waiting] == f"Clinician: {reason} | Not yet reviewed: {HARMLESS}"
    tiny.remove("must_call")
    tiny.hand_in(sheet.assign(outcome="reached"), "second.xlsx").do("recheck", week=weeks_on(1))
    assert tiny.review(weeks_on(1))["text"].tolist() == [HARMLESS]


@pytest.mark.parametrize(
    ("edited", "reopens"),
    [
        ("Previous stillbirth; prefers mornings. Anaemic", False),
        ("previous stillbirth", False),
        ("previous stillbirth, prefers evenings, baby died", True),
        ("stillbirth, prefers evenings", True),
    ],
)
def test_a_cleared_remark_is_printed_and_reopens_only_if_its_alarming_part_changes(tiny, edited, reopens):
    remark = "previous stillbirth, prefers evenings"
    tiny.configure('note_columns = "remarks"', budget=10).edit(IDS[0], remarks=remark).edit(IDS[1], remarks="is deaf")
    assert IDS[0] not in tiny.run() and tiny.sheet(WEEK)["before_you_dial"][IDS[1]] == "is deaf"
    decide(tiny, {remark: "no concern"}).recheck()
    tiny.edit(IDS[0], remarks=edited).run(week=LATER)
    assert tiny.sheet(LATER)["before_you_dial"].get(IDS[0]) == (None if reopens else edited)


def test_the_report_turns_amber_only_when_a_backlog_keeps_mothers_from_calls(begun, monkeypatch):
    last = weeks_on(-1)
    monkeypatch.setattr(Settings, "today", lambda _: WEEK + timedelta(days=1))
    sheet = begun.sheet(last).assign(notes="at her mother's house")
    begun.hand_in(sheet.assign(outcome="reached")).run()
    queue = begun.json("summary")["review"]
    assert (queue["rows"], queue["longest_wait"], queue["kept_from_calls"]) == (60, 8, 0)
    assert sum(one["rows"] for one in queue["by_label"].values()) == 60
    assert 'id="queue"' in begun.report() and "nobody has reviewed" not in begun.report()
    begun.hand_in(sheet.assign(outcome="not dialled")).run("--replace")
    assert "nobody has reviewed keep 60 mothers" in begun.report() and "Ready, with concerns" in begun.report()


def test_a_week_that_the_audit_holds_still_has_its_review(begun):
    sheet = begun.sheet(weeks_on(-1))[:1].assign(outcome="needs a clinician")
    result = begun.hand_in(sheet).do("run", "--budget", 9)
    assert result.code == 3 and "1 mother needs a clinician" in result.err and len(begun.review()) == 1


def test_the_export_has_each_attempt_and_decision_once_and_erasure_covers_it(tiny):
    listed = tiny.run()
    sheet = tiny.sheet(WEEK).assign(outcome=["busy", "loss", "not dialled", ""], notes=[HARMLESS, "", "", ""])
    sheet["outcome 2"] = ["busy", "", "", ""]
    tiny.hand_in(sheet).hand_in(sheet, "copy.xlsx")
    tiny.write("interventions.csv", f"user_id,intervention_date,kind\n{listed[3]},{WEEK},visit\n").recheck()
    decide(tiny, {HARMLESS: "no concern"}).recheck()
    assert sorted(tiny.outcomes()[["user_id", "kind", "outcome"]].itertuples(index=False)) == sorted(
        [
            *[(listed[0], "call", "not reached")] * 2,
            (listed[0], "decision", "no concern"),
            (listed[1], "call", "loss"),
            (listed[3], "visit", ""),
        ]
    )
    assert tiny.do("forget", listed[0]).code == 0
    for _ in range(2):
        words = (listed[0].encode(), HARMLESS.encode())
        assert not [name for name, data in unpacked(tiny.out) if any(word in data for word in words)]
        shutil.rmtree(tiny.out / ".cache")
        tiny.recheck()
    assert len(tiny.outcomes()) == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["xlsx", "ods", "csv"])
def test_a_review_that_libreoffice_saved_sorted_and_filtered_still_reads(tiny, kind):
    mothers = noted(tiny, HARMLESS, "बाळ गेले", "12/3")
    book = openpyxl.load_workbook(tiny.folder() / "review.xlsx")
    review = tiny.review().sort_values("user_id", ascending=False)
    review["decision"] = review["text"].map({HARMLESS: "no concern", "बाळ गेले": "loss", "12/3": "no concern"})
    for number, row in enumerate(review.itertuples(index=False), start=2):
        for column, cell in enumerate(row, start=1):
            book.active.cell(number, column, cell)
    book.active.auto_filter.add_filter_column(list(review).index("decision"), ["loss"])
    for number in (review["decision"] != "loss").to_numpy().nonzero()[0]:
        book.active.row_dimensions[number + 2].hidden = True
    book.save(tiny.root / "mine.xlsx")
    servers.save_with_libreoffice(tiny.root / "mine.xlsx", kind, tiny.data / "interventions")
    assert later(tiny, *mothers) == [Reason.NONE, Reason.ON_HOLD, Reason.NONE]


def test_the_export_and_the_scores_follow_a_change_of_mind(tiny):
    tiny.configure('note_columns = "remarks"').edit(IDS[0], remarks="previous stillbirth").run()
    first = tiny.review()
    tiny.hand_in(first.assign(decision="no concern")).recheck()
    assert tiny.scores()["reason"][IDS[0]] == Reason.WAS_ON_HOLD.text
    tiny.hand_in(first.assign(decision="loss")).recheck()
    assert tiny.outcomes()[["outcome", "stands"]].to_numpy().tolist() == [["no concern", "no"], ["loss", "yes"]]


def test_erasure_finds_her_id_on_a_line_under_a_published_table(tiny):
    tiny.run()
    her = tiny.unlisted()[0]
    book = openpyxl.load_workbook(tiny.folder() / "call_list.xlsx")
    book.active["D12"] = f"({her}) is at her mother's place"
    book.save(tiny.folder() / "call_list.xlsx")
    tiny.hand_in(tiny.sheet(WEEK), "copy.xlsx").recheck()
    assert tiny.do("forget", her).code == 0
    shutil.rmtree(tiny.out / ".cache")
    tiny.drop(her).recheck()
    assert not [name for name, data in unpacked(tiny.out) if her.encode() in data]
