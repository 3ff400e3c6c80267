"""Whatever goes wrong, a week is whole or unpublished, and the next run recovers."""

import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from scheduler import stages
from scheduler.config import load
from scheduler.errors import BlockedByAudit, ConcurrentChange, InputError
from scheduler.store.formats import Provenance
from scheduler.store.versions import Kind, Week
from tests.helpers import WEEK, assert_whole, snapshot, weeks_on

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_fifty_kills(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "tests.killer", tmp_path, "52"], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert len(set(json.loads(result.stdout))) > 5  # the kills left many different numbers of files


@pytest.mark.parametrize("room", [0, 1, 3, 5, 9, 18, 19])
def test_a_full_disk(site, clean, monkeypatch, room):
    writes = iter(range(room))

    def fsync(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        result = site.do("run")
    assert result.code == 1 and "No space left" in result.err
    assert (site.folder() / "manifest.json").exists() == (room == 19) and not list(site.out.rglob(".draft*"))
    assert site.run() == clean.listed() and (site.out / "index.html").exists()
    assert_whole(site.folder())


def test_unwritable_storage(site):
    site.out.write_text("a file is in the way")
    result = site.do("run")
    assert result.code == 1 and str(site.out) in result.err


@pytest.mark.parametrize("name", ["manifest.json", "draw.parquet", "summary.json", "call_list.csv", "version-1.zip"])
def test_a_corrupt_stored_file(site, name):
    week = weeks_on(-1)
    site.run(week=week)
    expected, path = site.prints(), site.folder(week) / name
    path.write_bytes(path.read_bytes()[:200])
    assert site.prints() == expected
    site.run(week=week)
    assert_whole(site.folder(week))


def test_when_both_copies_are_corrupt_it_says_so(site):
    site.run(week=weeks_on(-1))
    for name in ("draw.parquet", "version-1.zip"):
        (site.folder(weeks_on(-1)) / name).write_bytes(b"junk")
    result = site.do("run")
    assert result.code == 1 and "draw.parquet" in result.err and os.listdir(site.folder()) == ["failed.txt"]


def test_of_racing_claims_one_wins(site):
    week = Week.at(load(site.config), Kind.LIVE, WEEK)
    made = Provenance(week=WEEK, backfill=False, settings={}, inputs={}, learner="two_stage")
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda k: week.claim(dict.fromkeys("abc", b"%d" % k), made, 1), range(8)))
    assert sum(won) == 1 and {(site.folder() / name).read_bytes() for name in "abc"} == {b"%d" % won.index(True)}


def staged(site, *names):
    """As the DAG does it: each stage knows only what is stored."""
    for name in names:
        stages.perform_stage(name, stages.Run(load(site.config), WEEK, name="live-test"))


def test_separate_stages_give_the_same_files_and_store_no_contacts(site, clean):
    site.save(beneficiaries=site.roster.assign(name="Asha"))
    staged(site, "extract", "predict", "allocate", "audit")
    assert not any(b"+91" in content or b"Asha" in content for content, _ in snapshot(site.out).values())
    site.save(beneficiaries=site.roster)
    staged(site, "publish", "publish")
    assert site.json("manifest")["files"] == clean.json("manifest")["files"] and not snapshot(site.out / ".work")


def test_settings_that_change_between_stages(site):
    staged(site, "extract", "predict")
    with pytest.raises(InputError, match="budget has changed"):
        staged(site.configure(budget=70), "allocate")
    staged(site, *stages.STAGES)
    assert len(site.listed()) == 70


def test_a_stage_whose_records_are_gone_does_the_earlier_ones_again(site):
    site.configure(budget=9)
    for names in (["extract", "predict", "allocate", "audit"], ["audit"], ["publish"]):
        with pytest.raises(BlockedByAudit, match="would pass with"):
            staged(site, *names)
    staged(site.configure("kl_threshold = 1", budget=9), "audit", "publish")
    assert len(site.listed()) == 9


def test_a_replacement_that_is_overtaken_fails_and_a_retried_one_does_not(site):
    def stage(name, run):
        return stages.perform_stage(name, stages.Run(load(site.config), WEEK, replace=True, name=run))

    site.run()
    for name in list(stages.STAGES)[:-1]:
        stage(name, "live-one")
        stage(name, "live-two")
    assert [(done.version, done.is_new) for done in map(stage, ["publish"] * 2, ["live-one"] * 2)] == [(2, True)] * 2
    with pytest.raises(ConcurrentChange, match="version 2"):
        stage("publish", "live-two")
    assert site.json("manifest")["version"] == 2 and not snapshot(site.out / ".work")


def test_a_corrupt_stage(site):
    staged(site, "extract")
    next(site.out.rglob("cohort.zip")).write_bytes(b"junk")
    with pytest.raises(InputError, match="again from extract"):
        staged(site, "predict")


def test_an_opt_out_between_stages_is_never_listed(site, clean):
    staged(site, "extract", "predict", "allocate", "audit")
    her = clean.listed()[0]
    site.save(
        beneficiaries=site.roster.assign(do_not_call=site.roster["do_not_call"] | (site.roster["user_id"] == int(her)))
    )
    staged(site, "publish")
    assert her not in site.listed() and len(site.listed()) == 60


def test_an_earlier_list_published_between_stages_still_rests(site):
    site.remove("interventions")
    staged(site, "extract", "predict", "allocate", "audit")
    earlier = site.run(week=weeks_on(-1))
    staged(site, "publish")
    assert not set(earlier) & set(site.listed())
