"""Weeks that have not begun, other programmes, and what must not be left behind or echoed."""

import os
import shutil
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

from scheduler import stages
from scheduler.config import Settings, load
from scheduler.errors import InputError
from tests.helpers import WEEK, Site, assert_whole, faircall, simulated, snapshot, weeks_on

LAST = weeks_on(-1)
ACCEPT = ["--accept-feed-gap", "--accept-roster-change"]


def today_is(monkeypatch, day):
    monkeypatch.setattr(Settings, "today", lambda self: day)


def test_a_week_that_has_not_begun_is_refused_everywhere(site, monkeypatch):
    today_is(monkeypatch, WEEK - timedelta(1))
    assert "has not begun" in site.refusal(*ACCEPT) and "has not begun" in site.do("recheck").err
    assert "has not begun" in site.do("backfill", "--from", WEEK, "--to", WEEK, *ACCEPT).err
    settings = load(site.config, accept_feed_gap=True)
    for backfill in (False, True):
        with pytest.raises(InputError, match="has not begun"):
            stages.complete(stages.Run(settings, WEEK, backfill))
        with pytest.raises(InputError, match="has not begun"):
            stages.perform_stage("extract", stages.Run(settings, WEEK, backfill, name="as-the-dag-does"))
    assert not site.out.exists()


def test_a_folder_that_holds_a_future_week_recovers(begun, monkeypatch):
    stale = begun.run("--accept-feed-gap", week=weeks_on(1))
    today_is(monkeypatch, WEEK)
    begun.run()
    assert_whole(begun.out / "set-aside/weeks" / str(weeks_on(1)))
    assert str(weeks_on(1)) not in (begun.out / "index.html").read_text()
    today_is(monkeypatch, weeks_on(1))
    assert begun.run("--accept-feed-gap", week=weeks_on(1)) != stale


def test_a_format_1_list_that_was_made_early_is_made_again_in_its_week(tmp_path, monkeypatch):
    root = Path(shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "site"))
    os.utime(root / f"out/weeks/{LAST}/version-1.zip", (0, datetime(2026, 5, 20).timestamp()))
    today_is(monkeypatch, LAST + timedelta(6))
    assert "Published version 1" in faircall("run", "--config", root / "faircall.toml").err


@pytest.mark.parametrize("day", [date(2026, 6, 2), datetime(2026, 6, 7, 23)])
def test_the_library_takes_any_day_of_the_week(site, clean, day):
    assert str(stages.complete(stages.Run(load(site.config), day))).endswith(str(WEEK))
    assert site.listed() == clean.listed()


def other_programme(begun, tmp_path, kind):
    tables = {name: table.copy() for name, table in begun.tables.items()}
    if kind == "the same ids with other phones":
        tables["beneficiaries"]["phone"] = [f"98200{k:05}" for k in begun.roster.index]
    else:
        tables = simulated(seed=5, mothers=400)[0]
    if kind == "other ids":
        tables = {name: table.assign(user_id=table["user_id"] + 10**6) for name, table in tables.items()}
        tables["beneficiaries"]["phone"] = [f"98200{k:05}" for k in tables["beneficiaries"].index]
    return Site(tmp_path / "other", tables)


@pytest.mark.parametrize("kind", ["other ids", "the same ids with other phones", "the same ids and phones"])
def test_a_second_programme_is_refused(begun, tmp_path, kind):
    other, before = other_programme(begun, tmp_path, kind), snapshot(begun.out)
    commands = [("run", LAST), ("run", WEEK), ("recheck", LAST), ("check", WEEK)]
    for command, week in commands:
        result = other.do(command, "--out", begun.out, *ACCEPT, week=week)
        assert result.code == 2 and "another programme's" in result.err
    assert other.do("run", "--replace", "--out", begun.out, week=LAST).code == 2 and snapshot(begun.out) == before


def test_the_same_programme_may_move_its_data_or_change_all_its_numbers(begun):
    begun.run("--data", shutil.copytree(begun.data, begun.root / "moved"))
    begun.roster["phone"] = [f"98200{k:05}" for k in begun.roster.index]
    begun.roster.to_csv(begun.root / "moved/beneficiaries.csv", index=False)
    assert begun.do("recheck", "--data", begun.root / "moved").code == 2
    assert "corrected for 60" in begun.do("recheck", "--data", begun.root / "moved", "--accept-roster-change").out


@pytest.mark.parametrize("option", ["--data", "--out"])
@pytest.mark.parametrize(
    "value",
    [
        "me:hunter2@db/programme",
        "postgresql:/me:hunter2@db/programme",
        "host=db user=me password=hunter2",
        "Server=db;Uid=me;Pwd=hunter2;",
        "sqlserver://db;user=me;password=hunter2",
    ],
)
def test_a_mistyped_login_is_not_echoed(site, option, value):
    result = site.do("run", option, value)
    assert result.code == 2 and "hunter2" not in result.err + result.out


@pytest.mark.parametrize("value", ["me/hunter2@db", "db:5432:programme:me:hunter2"])
def test_nor_is_one_that_could_be_a_folder(site, value):
    assert "hunter2" not in site.refusal("--data", value)


def test_drafts_and_abandoned_stages_are_swept(begun):
    left = [begun.folder(LAST) / ".draft-a", begun.out / "backfill/2026-05-04/.draft-b", begun.out / ".work/old/x.zip"]
    for path in left:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("+91")
    os.utime(left[-1], (0, 0))
    begun.do("recheck", week=LAST)
    assert not any(path.exists() for path in left) and not (begun.out / ".work").exists()


def test_a_failed_replay_leaves_no_work(site):
    def stage(name):
        stages.perform_stage(name, stages.Run(load(site.config), WEEK, backfill=True, name="replay-test"))

    stage("extract")
    site.configure(budget=70)
    with pytest.raises(InputError):
        stage("predict")
    assert not (site.out / ".work").exists()
