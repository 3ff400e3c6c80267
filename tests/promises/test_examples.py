"""One plain example of each way in which a promise could break, on ten mothers."""

import shutil
from datetime import timedelta

import openpyxl
import pandas as pd
import pytest

from scheduler.config import Settings
from scheduler.eligibility.reasons import Reason
from scheduler.stages import publishing
from tests.helpers import WEEK, assert_whole, snapshot, unpacked, weeks_on
from tests.tiny import BUDGET, IDS
from tests.trial.test_trial import plan

NEXT = weeks_on(1)
TEAM = "caller,capacity\nUma,2\nVani,2\n"


def reached(mothers):
    return dict.fromkeys(mothers, "reached")


def traces(site, her):
    return [name for name, data in unpacked(site.out) if her.encode() in data]


def callers(site):
    return site.sheet(WEEK)["caller"]


# 1. The budget counts calls made.


def test_the_place_of_a_dialled_mother_is_not_refilled(tiny):
    first, second, *others = tiny.run()
    tiny.dial(reached([second, *others]) | {first: "opted out"})
    assert tiny.recheck() == [second, *others] and tiny.json("audit")["calls"] == BUDGET


@pytest.mark.parametrize("dialled", [1, 3, 4])
@pytest.mark.filterwarnings("error")
@pytest.mark.fitted
def test_a_replacement_gets_what_is_left_of_the_budget(tiny, dialled):
    done = tiny.run()[:dialled]
    tiny.dial(reached(done)).edit(done[0], do_not_call="yes")
    listed = tiny.run("--replace")
    assert len(listed) == BUDGET - dialled and not set(listed) & set(done)
    assert tiny.json("audit")["calls"] == BUDGET and not tiny.scores()["eligible"][done].any()
    assert tiny.recheck() == listed and tiny.version() == 2


def test_a_sheet_that_comes_back_after_a_replacement_shortens_the_list(tiny):
    tiny.run()
    old = tiny.sheet(WEEK)
    tiny.write("must_call.csv", "user_id\n" + tiny.unlisted()[0]).edit(old.index[:2], do_not_call="yes")
    listed = tiny.run("--replace")
    assert tiny.hand_in(old[:2].assign(outcome="reached")).recheck() == listed[:2]
    assert "past the budget" in tiny.do("explain", listed[-1]).out


def test_a_call_still_counts_when_its_sheet_is_lost_but_not_when_it_is_corrected(tiny):
    done = tiny.run()[:2]
    tiny.dial(reached(done)).recheck()
    (tiny.data / "interventions/sheet.csv").rename(tiny.root / "lost.csv")
    assert len(tiny.run("--replace")) == BUDGET - 2
    tiny.hand_in(pd.read_csv(tiny.root / "lost.csv").replace("reached", "not dialled"))
    assert len(tiny.run("--top-up")) == BUDGET


def test_calls_to_mothers_on_no_list_use_the_budget_too(tiny):
    log = pd.DataFrame({"user_id": IDS, "intervention_date": WEEK})
    assert "uses the budget of 4" in tiny.save(interventions=log[:BUDGET]).refusal()
    shutil.rmtree(tiny.out)
    assert len(tiny.save(interventions=log[:3]).run()) == 1


def test_a_callers_calls_count_toward_her_capacity(tiny):
    tiny.write("callers.csv", TEAM).run()
    umas = callers(tiny).index[callers(tiny) == "Uma"]
    tiny.dial(dict.fromkeys(umas, "opted out")).run("--replace", "--budget", 6)
    assert callers(tiny).tolist() == ["Vani", "Vani"]


def test_only_must_call_passes_the_budget(tiny):
    listed = tiny.run()
    asked, other = tiny.unlisted()[:2]
    tiny.write("must_call.csv", f"user_id\n{asked}\n")
    assert tiny.run("--top-up") == tiny.recheck() == [*listed, asked]
    tiny.edit(asked, do_not_call="yes").write("interventions.csv", f"user_id,intervention_date\n{other},{WEEK}\n")
    assert tiny.recheck() == listed[:-1]


def test_a_top_up_never_lowers_the_budget(tiny):
    listed = tiny.run("--budget", 6)
    assert tiny.run("--top-up") == tiny.recheck() == listed


# 2. One phone gets one call a week, and resting covers her other ids.


@pytest.mark.parametrize("words", [["--replace"], ["--top-up"]])
def test_a_phone_that_was_dialled_is_not_listed_again_even_for_a_clinician(tiny, words):
    her = tiny.run()[0]
    sister = tiny.unlisted()[0]
    tiny.dial(reached([her])).edit(sister, phone=tiny.phone(her)).edit(her, phone="9811122233")
    assert sister not in tiny.write("must_call.csv", f"user_id\n{sister}\n").run(*words, "--budget", 10)
    assert "shares a phone" in tiny.follow_up()[sister]


def test_two_requests_on_one_phone_get_one_call(tiny):
    tiny.edit(IDS[:2], phone="9811122233").write("must_call.csv", f"user_id\n{IDS[0]}\n{IDS[1]}\n")
    (left_out,) = set(IDS[:2]) - set(tiny.run())
    assert list(tiny.follow_up()) == [left_out] and "Nothing changed" in tiny.do("recheck").out


def test_her_other_id_rests_and_her_sister_does_not(tiny):
    her, same, sister = IDS[:3]
    tiny.edit([same, sister], phone=tiny.phone(her)).edit(same, name="asha")
    reasons = tiny.write("interventions.csv", f"user_id,intervention_date\n{her},{weeks_on(-2)}\n").reasons()
    assert [reasons[same], reasons[sister]] == [Reason.RESTING, Reason.NONE]


@pytest.mark.parametrize("change", ["dropped", "another number"])
def test_her_other_id_rests_though_the_row_that_was_dialled_has_changed(tiny, change):
    her = tiny.run()[0]
    same = tiny.unlisted()[0]
    tiny.dial(reached([her])).edit(same, phone=tiny.phone(her), name="")
    tiny.drop(her) if change == "dropped" else tiny.edit(her, phone="9811122233")
    assert tiny.reasons(NEXT)[same] is Reason.RESTING


def test_an_erased_mothers_phone_has_had_its_call(tiny):
    her = tiny.run()[0]
    sister = tiny.unlisted()[0]
    assert tiny.dial(reached([her])).edit(sister, phone=tiny.phone(her)).do("forget", her).code == 0
    assert sister not in tiny.drop(her).run("--replace", "--budget", 10)
    assert sister in tiny.run(week=NEXT) and not list(tiny.out.glob(".state/used-phones/*"))


def test_outcomes_typed_into_the_published_workbook_are_calls(tiny):
    her = tiny.run()[0]
    book = openpyxl.load_workbook(tiny.folder() / "call_list.xlsx")
    book.active.cell(2, 1 + list(tiny.sheet(WEEK)).index("outcome"), "reached")
    book.save(tiny.folder() / "call_list.xlsx")
    listed = tiny.run("--replace")
    assert len(listed) == BUDGET - 1 and her not in listed
    tiny.run(week=NEXT)
    assert [tiny.counts()[name] for name in ("listed", "dialled", "reached")] == [BUDGET, 1, 1]


# 3. After any command that exits 0, nobody on the current list must not be phoned.


@pytest.mark.parametrize("words", [["run"], ["run", "--top-up"], ["reinstate", IDS[0]], ["forget", "unlisted"]])
def test_each_command_withdraws_her(tiny, words):
    her = [mother for mother in tiny.run() if mother != IDS[0]][-1]
    words = [tiny.unlisted()[0] if word == "unlisted" else word for word in words]
    assert "must no longer be phoned" in tiny.edit(her, do_not_call="yes").do("explain", her).out
    assert "1 withdrawn" in tiny.do(*words).out and her not in tiny.listed()


def test_a_run_of_an_old_week_rechecks_the_current_one_and_leaves_its_own(tiny):
    old = tiny.run(week=weeks_on(-1))
    her = tiny.run()[0]
    assert tiny.edit([her, old[0]], do_not_call="yes").run(week=weeks_on(-1)) == old and her not in tiny.listed()


def test_explain_knows_of_a_hold_since_the_draw(tiny):
    tiny.run()
    her = tiny.unlisted()[0]
    said = tiny.edit(her, name="Asha (baby died)").configure('note_columns = ["name"]').do("explain", her).out
    assert "on hold" in said and "was eligible" not in said
    tiny.recheck()
    assert not tiny.scores()["eligible"][her]


def test_a_replacement_that_fails_still_withdraws_her(tiny):
    her = tiny.run()[0]
    tiny.edit(her, do_not_call="yes").remove("calls")
    result = tiny.do("run", "--replace")
    assert result.code == 2 and "1 withdrawn" in result.err and her not in tiny.listed()


def test_an_opt_out_while_the_version_is_written_is_not_missed(tiny, monkeypatch):
    write_version = publishing.write_version

    def after_an_opt_out(week, number, draft, *others, **options):
        monkeypatch.undo()
        tiny.edit(draft.call_list["user_id"][0], do_not_call="yes")
        return write_version(week, number, draft, *others, **options)

    monkeypatch.setattr(publishing, "write_version", after_an_opt_out)
    assert not set(tiny.run()) & set(tiny.roster.query("do_not_call == 'yes'")["user_id"]) and tiny.version() == 2


def test_inputs_that_never_stop_changing_end_the_command(tiny, monkeypatch):
    tiny.run()
    monkeypatch.setattr(publishing.People, "has_changed", lambda *_: True)
    result = tiny.do("recheck")
    assert result.code == 1 and "kept changing" in result.err


# 4. The past does not change.


def test_she_counts_though_she_was_withdrawn_or_replaced_and_has_left_the_roster(tiny):
    first, second = tiny.configure(plan(holdout=0.1)).run()[:2]
    tiny.dial({first: "opted out", second: "not reached"}).recheck()
    tiny.run("--replace")
    tiny.drop(first).run(week=NEXT)
    assert [tiny.counts()[name] for name in ("listed", "dialled", "reached")] == [BUDGET, 2, 1]
    assert "not on that week's list" not in tiny.report(NEXT).replace("&#39;", "'")
    calls = pd.read_parquet(tiny.folder(NEXT) / "trial.parquet").set_index("user_id")["calls"]
    assert calls[[first, second]].tolist() == [1, 1]


def test_a_sheet_that_comes_late_counts_after_an_erasure_too(tiny):
    erased, *others = tiny.run()
    tiny.run(week=NEXT)
    assert tiny.do("forget", erased, week=NEXT).code == 0
    tiny.dial(reached(others)).run("--replace", week=NEXT)
    assert [tiny.counts()[name] for name in ("listed", "dialled")] == [BUDGET, len(others)]


def test_engaged_stays_when_mothers_leave_and_rises_with_late_rows(tiny):
    tiny.run()
    in_week = tiny.calls[pd.to_datetime(tiny.calls["startdatetime"]).dt.to_period("W").dt.start_time == str(WEEK)]
    late, opts_out, purged, erased, *others = in_week.query("duration > 0")["user_id"]
    tiny.save(calls=tiny.calls.drop(in_week.index[in_week["user_id"] == late]))
    tiny.edit(opts_out, do_not_call="yes").drop(purged).run(week=NEXT)
    assert tiny.counts()["engaged"] == len(others) + 3
    tiny.save(calls=tiny.calls).run("--replace", week=NEXT)
    assert tiny.do("forget", erased).code == 0
    tiny.edit(others[0], do_not_call="yes").configure("rest_weeks = 0").run(week=weeks_on(2))
    assert tiny.counts()["engaged"] == len(others) + 4


# 5. An opt-out or loss is never forgotten without a person's decision.


@pytest.mark.parametrize(
    ("column", "excluding", "later"),
    [
        ("do_not_call", "yes", ""),
        ("do_not_call", "2026-05-04", "no"),
        ("exit_date", "2026-05-04", ""),
        ("exit_date", "2026-05-04", str(Settings.model_construct().today() + timedelta(weeks=8))),
        ("status", "gone", "active"),
    ],
)
def test_an_exclusion_that_vanishes_holds_her_each_time_until_she_is_reinstated(tiny, column, excluding, later):
    her = IDS[0]
    tiny.edit(IDS, status="active").edit(IDS[1], do_not_call="yes", exit_date="2026-05-04")
    tiny.configure('callable_when.status = "active"')
    for _ in range(2):
        tiny.edit(her, **{column: excluding}).run()
        tiny.edit(her, **{column: later}).recheck()
        assert "and no longer does" in tiny.follow_up()[her] and tiny.reasons()[her] is Reason.ON_HOLD
        assert tiny.do("reinstate", her).code == 0 and tiny.reasons()[her] is Reason.NONE


def test_what_is_no_forgetting(tiny):
    new_pregnancy, consent_came, rule_changed = IDS[:3]
    tiny.edit(IDS, status="active").edit(consent_came, status="").edit(rule_changed, status="paused")
    tiny.edit([new_pregnancy, IDS[3]], exit_date="2026-02-02").configure('callable_when.status = "active"').run()
    tiny.edit(new_pregnancy, exit_date="", registration_date="2026-03-02").edit(consent_came, status="active")
    assert {tiny.reasons()[her] for her in (new_pregnancy, consent_came)} == {Reason.NONE}
    reasons = tiny.configure('callable_when.status = ["active", "paused"]').reasons()
    assert reasons[rule_changed] is Reason.NONE


def test_a_status_that_passes_during_her_warm_up_holds_nobody(tiny):
    tiny.edit(IDS, status="active").edit(IDS[0], status="pending", registration_date=str(weeks_on(-1)))
    tiny.configure('callable_when.status = "active"').run()
    assert tiny.edit(IDS[0], status="active").reasons()[IDS[0]] is Reason.WARMING_UP


def test_a_lifted_remark_stays_lifted_in_next_weeks_export(tiny):
    tiny.edit(IDS[0], remarks="her father died").remove("beneficiaries")
    tiny.configure('tables.beneficiaries = "roster-*.csv"\nnote_columns = ["remarks"]')
    tiny.roster.to_csv(tiny.data / "roster-2026-06-01.csv", index=False)
    assert "Lifted" in tiny.do("reinstate", IDS[0]).out
    (tiny.data / "roster-2026-06-01.csv").rename(tiny.data / "roster-2026-06-08.csv")
    assert tiny.reasons()[IDS[0]] is Reason.NONE


def test_a_column_that_was_the_wrong_way_round_for_a_day_holds_nobody(tiny):
    tiny.run()
    tiny.edit(IDS, do_not_call="yes").do("recheck")
    assert Reason.ON_HOLD not in tiny.edit(IDS, do_not_call="").reasons().values()


@pytest.mark.parametrize("second", ["a further file", "in place of the first", "a further row", "a new note"])
def test_a_second_opt_out_in_the_week_of_a_reinstatement(tiny, second):
    her = tiny.run()[0]
    row = tiny.sheet(WEEK)[:1].assign(outcome="opted out")
    assert tiny.hand_in(row).do("reinstate", her).code == 0 and her in tiny.recheck()
    if second == "in place of the first":
        (tiny.data / "interventions/sheet.csv").unlink()
    if second == "a further row":
        tiny.hand_in(pd.concat([row, row]))
    elif second == "a new note":
        tiny.hand_in(row.assign(notes="she rang to say it herself"))
    else:
        tiny.hand_in(row, "second.csv")
    assert her not in tiny.recheck()


def test_a_lifted_row_stays_lifted_while_its_sheet_is_filled_in_and_moved(tiny):
    her, *others = tiny.run()
    assert tiny.dial({her: "opted out"}).do("reinstate", her).code == 0
    tiny.dial({her: "opted out"} | reached(others))
    (tiny.data / "interventions/done").mkdir()
    (tiny.data / "interventions/sheet.csv").rename(tiny.data / "interventions/done/sheet.csv")
    assert her in tiny.recheck()


@pytest.mark.parametrize("folder", ["holds", "erased"])
def test_a_lost_record_is_noticed_though_no_version_names_it(tiny, folder):
    tiny.run()
    first, second = tiny.unlisted()[:2]
    assert tiny.edit(first, do_not_call="yes").do("forget", second).code == 0 and tiny.version() == 1
    shutil.rmtree(tiny.out / folder)
    for words in (["run"], ["recheck"], ["forget", first], ["reinstate", first]):
        assert "has vanished" in tiny.do(*words).err
    (tiny.out / folder).mkdir()
    for receipt in tiny.out.glob(f".state/{folder}/*"):
        (tiny.out / folder / f"{receipt.stem}.lost").touch()
    tiny.recheck()


@pytest.mark.parametrize(
    "cause",
    [
        "roster opt-out",
        *(pytest.param(cause, marks=pytest.mark.slow) for cause in ("sheet opt-out", "roster exit", "sheet loss")),
    ],
)
@pytest.mark.parametrize("twist", ["left the roster", "number blanked", "own hold once", "no data"])
def test_forgetting_her_frees_no_other_id(tiny, cause, twist):
    her = tiny.run()[0]
    other, marked = tiny.unlisted()[:2]
    tiny.edit(other, phone=tiny.phone(her), name="").edit(marked, do_not_call="yes", exit_date="2026-05-04")
    where, what = cause.split()
    if where == "sheet":
        tiny.dial({her: {"opt-out": "opted out", "loss": "loss"}[what]})
    else:
        tiny.edit(her, **({"do_not_call": "yes"} if what == "opt-out" else {"exit_date": "2026-05-04"}))
    if twist == "own hold once":
        tiny.write("interventions.csv", f"user_id,intervention_date,outcome\n{other},2025-11-03,loss\n")
    tiny.recheck()
    if twist == "no data":
        tiny.remove("beneficiaries")
    elif twist != "own hold once":
        tiny.drop(her) if twist == "left the roster" else tiny.edit(her, phone="")
    assert tiny.do("forget", her).code == 0
    shutil.rmtree(tiny.data / "interventions", ignore_errors=True)
    assert tiny.drop(her).reasons()[other] is Reason.ON_HOLD and not traces(tiny, her)
    assert tiny.do("reinstate", other).code == 0 and tiny.reasons()[other] is Reason.NONE


@pytest.mark.parametrize("handed_in", [True, False])
def test_an_opt_out_that_comes_back_after_her_erasure_covers_her_phone(tiny, handed_in):
    her = tiny.run()[0]
    sister = tiny.unlisted()[0]
    row = tiny.sheet(WEEK)[:1].assign(outcome="opted out")
    assert tiny.edit(sister, phone=tiny.phone(her)).do("forget", her).code == 0
    tiny.hand_in(row) if handed_in else row.to_excel(tiny.folder() / "call_list.xlsx", index=False)
    assert len(tiny.drop(her).run("--top-up")) == BUDGET - 1
    shutil.rmtree(tiny.data / "interventions", ignore_errors=True)
    assert tiny.reasons()[sister] is Reason.ON_HOLD and not traces(tiny, her)


# 6. Erasure is final.


def test_a_backup_that_is_copied_over_out_does_not_bring_her_back(tiny):
    her = tiny.write("callers.csv", TEAM).run()[0]
    tiny.dial({her: "loss"}).recheck()
    shutil.copytree(tiny.out, tiny.root / "backup")
    assert tiny.do("forget", her).code == 0
    shutil.copytree(tiny.root / "backup", tiny.out, dirs_exist_ok=True)
    assert tiny.do("explain", her).code == 2
    tiny.recheck()
    assert not traces(tiny, her)
    assert_whole(tiny.folder())


def test_her_call_keeps_its_place_in_the_budget_and_callers_get_a_new_version(tiny):
    her, *others = tiny.run()
    assert tiny.dial(reached([her])).do("forget", her).code == 0 and tiny.version() == 2
    shutil.rmtree(tiny.data / "interventions")
    assert tiny.drop(her).run("--top-up") == others
    tiny.run(week=NEXT)
    assert not traces(tiny, "erased-")


def test_an_erasure_with_no_roster_gives_callers_a_new_version_at_the_next_recheck(tiny):
    her, *others = tiny.run()
    tiny.remove("beneficiaries")
    assert "not rechecked" in tiny.do("forget", her).out and tiny.listed() == others
    assert "was erased from the list" in tiny.drop(her).do("recheck").out and tiny.version() == 2
    assert "Nothing changed" in tiny.do("recheck").out


# 7. Damage never rolls a week back.


def test_the_newest_archive_is_deleted(tiny):
    her = tiny.run()[0]
    listed = tiny.edit(her, do_not_call="yes").run("--top-up", "--budget", 6)
    (tiny.folder() / "version-2.zip").unlink()
    assert tiny.run() == listed and tiny.version() == 2
    (tiny.folder() / "manifest.json").unlink()
    result = tiny.do("run")
    assert result.code == 1 and "damaged or missing" in result.err and tiny.listed() == listed


@pytest.mark.parametrize("week", [WEEK, NEXT])
def test_a_week_whose_whole_folder_is_deleted_is_missed(tiny, week):
    tiny.edit(tiny.run()[0], do_not_call="yes").recheck()
    shutil.rmtree(tiny.folder())
    assert f"the list of the week of {WEEK} has vanished" in tiny.refusal(week=week)
    assert tiny.run("--accept-feed-gap", week=week) == tiny.run("--replace", week=week)


def test_a_damaged_older_archive_leaves_no_old_sheet(tiny):
    tiny.write("callers.csv", TEAM).run()
    (tiny.folder() / "version-1.zip").write_bytes(b"junk")
    tiny.write("callers.csv", "caller,capacity\nVani,4\n").recheck()
    assert [path.name for path in tiny.folder().glob("sheets/*")] == [f"{WEEK} Vani.xlsx"]


@pytest.mark.parametrize("typed_in", [False, True])
def test_an_old_workbook_that_is_saved_over_the_new_one_is_replaced(tiny, typed_in):
    her = tiny.run()[0]
    path = tiny.folder() / "call_list.xlsx"
    old, sheet = path.read_bytes(), tiny.sheet(WEEK)
    listed = tiny.edit(her, do_not_call="yes").recheck()
    sheet.assign(outcome="not dialled").to_excel(path, index=False) if typed_in else path.write_bytes(old)
    assert tiny.recheck() == tiny.sheet(WEEK).index.tolist() == listed
    assert len(list(tiny.folder().glob("edited-*"))) == typed_in


def test_last_sundays_backup_is_restored_on_wednesday(tiny):
    tiny.configure("rest_weeks = 0").run(week=weeks_on(-1))
    shutil.copytree(tiny.out, tiny.root / "sunday")
    done = tiny.run()[:3]
    tiny.dial(reached(done))
    shutil.rmtree(tiny.out)
    (tiny.root / "sunday").rename(tiny.out)
    listed = tiny.run()
    assert len(listed) == 1 and listed[0] not in done and tiny.json("audit")["calls"] == BUDGET


# Also


def test_a_usage_error_leaves_the_week_as_it_is(tiny):
    tiny.run()
    before = snapshot(tiny.out)
    assert tiny.do("run", "--replace", "--top-up").code == tiny.do("recheck", week=NEXT).code == 2
    assert snapshot(tiny.out) == before


def test_the_manifest_names_no_caller_and_still_guards_her_sheet(tiny):
    tiny.write("callers.csv", TEAM).run()
    assert "Uma" not in (tiny.folder() / "manifest.json").read_text()
    sheet = tiny.folder() / f"sheets/{WEEK} Uma.xlsx"
    published = sheet.read_bytes()
    sheet.unlink()
    tiny.run()
    assert sheet.read_bytes() == published
