"""Erasure, judged by searching every stored byte."""

import io
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from scheduler import stages
from scheduler.config import load
from scheduler.erasure import redaction
from scheduler.erasure.record import Subject, belongs_to
from scheduler.stages import writing
from tests.helpers import WEEK, Site, assert_whole, faircall, simulated, snapshot, unpacked, weeks_on, without_features
from tests.trial.test_trial import plan

ROOT = Path(__file__).parents[2]
LAST = weeks_on(-1)


def traces(out, *words):
    return [name for name, data in unpacked(out) if any(word.encode() in data for word in words)]


def details(site, her):
    row = site.roster.set_index(site.roster["user_id"].astype(str)).loc[her]
    return her, row["name"], row["phone"][-10:]


@pytest.fixture(scope="module")
def _lived(tmp_path_factory):
    """One mother is in every kind of file: she was listed, typed about, held, withdrawn and followed in a trial."""
    tables = without_features(simulated(mothers=400)[0])
    tables = {name: frame.assign(user_id="MX" + frame["user_id"].astype(str)) for name, frame in tables.items()}
    roster = tables["beneficiaries"]
    roster["name"] = [f"Asha {chr(65 + k % 26)}{chr(97 + k // 26)}devi" for k in roster.index]
    site = Site(tmp_path_factory.mktemp("lived"), tables).configure(plan(start=LAST))
    site.write("callers.csv", "caller,capacity\nBina,40\nChitra,40\n")
    site.her = site.run(week=LAST)[3]
    book = openpyxl.load_workbook(site.folder(LAST) / "call_list.xlsx")
    notes = [cell.value for cell in book.active[1]].index("notes") + 1
    book.active.cell(2, notes, "spoke to her husband")
    book.active.cell(2, notes - 1, "reached")
    book.save(site.folder(LAST) / "call_list.xlsx")
    sheet = site.sheet(LAST).assign(notes="")
    sheet.loc[site.her, "outcome"] = "opted out"
    site.hand_in(sheet.loc[[site.her]])
    assert "2 withdrawn" in site.do("recheck", week=LAST).out
    assert site.do("backfill", "--from", weeks_on(-2), "--to", weeks_on(-2)).code == 0
    site.run()
    stages.perform_stage("extract", stages.Run(load(site.config), WEEK, replace=True, name="live-failed"))
    return site


@pytest.fixture
def lived(_lived, tmp_path):
    site = Site(tmp_path, {name: frame.copy() for name, frame in _lived.tables.items()})
    shutil.copytree(_lived.root, tmp_path, dirs_exist_ok=True)
    site.her = _lived.her
    return site


def assert_erased(site):
    assert not traces(site.out, *details(site, site.her))
    for folder in (site.folder(LAST), site.folder(), site.folder(weeks_on(-2), "backfill")):
        assert_whole(folder)
        for path in folder.glob("version-*.zip"):
            shutil.unpack_archive(path, site.root / "unzipped")
            assert_whole(site.root / "unzipped")


def test_no_trace_is_left_and_none_comes_back(lived):
    found = " ".join(traces(lived.out, lived.her))
    assert all(part in found for part in (".work", "holds", "edited-", "sheets", "trial.", "withdrawn", "backfill"))
    counts = {name: data for name, (data, _) in snapshot(lived.out).items() if name.endswith(("audit.json", ".html"))}
    others = lived.listed(LAST)
    result = lived.do("forget", lived.her)
    assert result.code == 0 and "the inputs" in result.out and lived.her not in result.out + result.err
    assert_erased(lived)
    assert all((lived.out / name).read_bytes() == data for name, data in counts.items())
    assert lived.listed(LAST) == others and traces(lived.folder(LAST), "spoke to her husband")

    lived.write("must_call.csv", f"user_id\n{lived.her}\n")
    for words, week in [(["run"], LAST), (["recheck"], LAST), (["run", "--replace"], WEEK), (["evaluate"], WEEK)]:
        assert lived.do(*words, week=week).code == 0
    assert lived.do("backfill", "--from", weeks_on(-2), "--to", weeks_on(-2)).code == 0
    lived.run("--accept-feed-gap", week=weeks_on(1))
    assert "not on the roster" not in lived.report()
    assert lived.do("forget", lived.her).code == 0 and lived.do("explain", lived.her).code == 2
    assert_erased(lived)


@pytest.mark.parametrize("writes", [1, 2, 4, 7, 10, 13, 16])
@pytest.mark.slow
def test_after_a_kill_the_next_command_finishes(lived, monkeypatch, writes):
    left = iter(range(writes))
    replace = os.replace

    def dying(*paths):
        if next(left, None) is None:
            raise KeyboardInterrupt
        replace(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", dying)
        assert lived.do("forget", lived.her).code == 1
    assert lived.do("recheck").code == 0
    assert_erased(lived)
    assert len(list(lived.folder(LAST).glob("edited-*"))) == 1


@pytest.mark.slow
def test_a_real_kill_where_the_archives_were_deleted(lived):
    for path in lived.out.rglob("version-*.zip"):
        path.unlink()
    code = """if True:
        import os, sys
        from scheduler import cli
        def die(event, paths):
            if event == "os.rename" and str(paths[1]).endswith("manifest.json"):
                os.kill(os.getpid(), 9)
        sys.addaudithook(die)
        cli.main(sys.argv[1:])"""
    command = [sys.executable, "-c", code, "forget", lived.her, "--config", lived.config]
    assert subprocess.run(command, stdin=subprocess.DEVNULL).returncode == -signal.SIGKILL
    assert lived.do("forget", lived.her).code == 0
    assert_erased(lived)


def test_her_opt_out_goes_on_covering_her_phone(lived):
    number = lived.roster.set_index("user_id")["phone"][lived.her]
    sister = lived.listed()[0]
    lived.edit(sister, phone=number)
    assert "hold of their own" in lived.do("forget", lived.her).out
    lived.save(beneficiaries=lived.roster[lived.roster["user_id"] != lived.her])
    assert "erased" in {entry.user_id: entry.reason for entry in lived.to_follow_up()}[sister]
    assert "Lifted" in lived.do("reinstate", sister).out and not traces(lived.out / "holds", number[-6:])


def test_files_that_people_saved_there(lived):
    listed = pd.read_csv(io.BytesIO(zipfile.ZipFile(lived.folder(LAST) / "version-1.zip").read("call_list.csv")))
    listed["notes"] = "déjà"
    for encoding, separator in (("utf-16", "\t"), ("cp1252", ";"), ("utf-8-sig", ",")):
        listed.to_csv(lived.folder(LAST) / f"{encoding}.csv", sep=separator, encoding=encoding, index=False)
    (lived.folder(LAST) / "scan.pdf").write_bytes(b"%PDF")
    (lived.folder(LAST) / "notes.txt").write_text(lived.her)
    (lived.out / "copy.csv").write_text(lived.her)
    said = lived.do("forget", lived.her).out
    assert all(name in said for name in ("scan.pdf", "notes.txt", "copy.csv")) and said.count(", which ") == 3
    for encoding, separator in (("utf-16", "\t"), ("cp1252", ";"), ("utf-8-sig", ",")):
        rest = pd.read_csv(lived.folder(LAST) / f"{encoding}.csv", sep=separator, encoding=encoding)
        assert rest.equals(listed[listed["user_id"] != lived.her].reset_index(drop=True))


def test_an_id_that_a_program_saved_as_a_decimal():
    edit = redaction.without_rows(partial(belongs_to, [Subject(user_id="7", day=WEEK)]))
    assert redaction.table("a.csv", b"rank,user_id\n7.0,70.0\n8.0,7.0\n", edit) == b"rank,user_id\r\n7.0,70.0\r\n"


@pytest.mark.parametrize("erased", [[0], [9], [2, 3, 7], [0, 1, 8, 9], list(range(10))])
def test_the_other_rows_of_a_workbook_stay_whole_and_in_order(erased):
    rows = pd.DataFrame(
        {"user_id": [f"M{k}" for k in range(10)], "notes": [f"note {k}" if k % 3 else "" for k in range(10)]}
    )
    rows.to_excel(saved := io.BytesIO(), index=False)
    subjects = [Subject(user_id=f"M{k}", day=WEEK) for k in erased]
    edited = redaction.table("a.xlsx", saved.getvalue(), redaction.without_rows(partial(belongs_to, subjects)))
    left = pd.read_excel(io.BytesIO(edited), dtype=str, keep_default_na=False, engine="openpyxl")
    assert left.to_dict("list") == rows.drop(index=erased).to_dict("list")


def test_an_unknown_id_changes_nothing_and_a_lost_record_stops_the_run(lived):
    before = snapshot(lived.out)
    assert lived.do("forget", "MX0").code == 2 and snapshot(lived.out) == before
    lived.do("forget", lived.her)
    lived.run("--replace")
    shutil.rmtree(lived.out / "erased")
    assert "erased" in lived.do("run", "--replace").err


def test_an_id_that_was_only_ever_asked_for(site):
    site.write("must_call.csv", "user_id\nMX77\n").run()
    assert traces(site.out, "MX77") and site.do("forget", "MX77").code == 0
    site.run("--replace")
    assert not traces(site.out, "MX77")


@pytest.mark.slow
def test_it_asks_in_a_terminal(lived):
    controller, terminal = os.openpty()
    os.write(controller, b"no\n")
    command = [sys.executable, "-m", "scheduler", "forget", lived.her, "--config", lived.config]
    assert subprocess.run(command, stdin=terminal).returncode == 2 and not (lived.out / "erased").exists()


def test_a_namesake_stays_and_a_later_registration_is_new(site):
    first, second = map(int, site.run()[:2])
    names = {first: "007", second: "7"}
    site = Site(site.root / "twins", {n: f.assign(user_id=f["user_id"].replace(names)) for n, f in site.tables.items()})
    site.run()
    assert site.do("forget", "7").code == 0
    assert "007" in site.scores().index and "7" not in site.scores().index
    assert "007" in site.reasons() and "7" not in site.reasons()
    assert "7" in site.edit("7", registration_date=str(datetime.now().date() + timedelta(2))).reasons()


def test_a_run_that_read_her_before_the_erasure_does_not_bring_her_back(site, clean, monkeypatch):
    her = clean.listed()[0]
    files = writing._week_files

    def then_forget_her(*draft):
        monkeypatch.undo()
        return files(*draft), site.do("forget", her)

    monkeypatch.setattr(writing, "_week_files", lambda *draft: then_forget_her(*draft)[0])
    assert her not in site.run() and not traces(site.out, f'"{her}"', f",{her},", f">{her}<")


def test_several_at_once_or_none(tiny):
    first, second, *others = tiny.run()
    assert "id 2 of 2" in tiny.do("forget", first, "nobody").err and first in tiny.listed()
    assert "Erased 2 mothers" in tiny.do("forget", first, second).out
    assert tiny.listed() == others and not traces(tiny.out, first, second)


def test_format_1(tmp_path):
    root = Path(shutil.copytree(ROOT / "tests/stored/format-1", tmp_path / "site"))
    week, config = root / "out/weeks/2026-05-25", ["--config", root / "faircall.toml"]
    her = pd.read_csv(week / "call_list.csv", dtype=str).iloc[0]
    assert faircall("forget", her["user_id"], *config).code == 0
    assert faircall("run", *config, "--week", "2026-05-25").code == faircall("run", *config, "--week", WEEK).code == 0
    assert_whole(week)
    assert not [name for name in traces(root / "out", her["user_id"], her["phone"]) if not name.endswith(".json")]


def test_old_lists_lose_their_contacts_only_if_asked(lived):
    name = lived.sheet(LAST)["name"].iloc[0]
    lived.run("--accept-feed-gap", week=weeks_on(1))
    assert traces(lived.folder(LAST), name)
    listed = lived.listed(LAST)
    shutil.copy(lived.folder(LAST) / "call_list.csv", lived.folder(LAST) / "call_list - Copy.csv")
    lived.configure(plan(start=LAST, before="keep_contacts_weeks = 1")).run(week=weeks_on(1))
    assert not traces(lived.folder(LAST), "Asha", "+91") and traces(lived.folder(), "Asha")
    assert lived.listed(LAST) == listed and traces(lived.folder(LAST), "spoke to her husband")
    assert_whole(lived.folder(LAST))
    assert "keep_contacts_weeks" in lived.do("recheck", week=LAST).err
    lived.run("--accept-feed-gap", "--replace", week=weeks_on(1))
