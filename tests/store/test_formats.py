"""What each release stored still opens."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from scheduler.cohort import Reading
from scheduler.config import load
from scheduler.forecast import stored as stored_model
from tests.helpers import WEEK, assert_whole, faircall, weeks_on

ROOT = Path(__file__).parents[2]


@pytest.mark.fitted
def test_format_1_still_opens(tmp_path):
    """tests/stored/format-1 was written by release 0.1.0. Never regenerate it."""
    root = Path(shutil.copytree(ROOT / "tests/stored/format-1", tmp_path / "site"))
    week, config = root / "out/weeks/2026-05-25", ["--config", root / "faircall.toml"]
    listed = [line.split(",")[1] for line in (week / "call_list.csv").read_text().splitlines()[1:]]
    assert json.loads((week / "manifest.json").read_bytes())["format_version"] == 1
    assert "Listed at rank 1" in faircall("explain", listed[0], *config, "--week", "2026-05-25").out
    assert faircall("run", *config, "--week", WEEK).code == faircall("evaluate", *config, "--week", WEEK).code == 0
    reasons = pd.read_parquet(root / f"out/weeks/{WEEK}/scores.parquet").set_index("user_id")["reason"]
    assert set(reasons.reindex(listed).dropna()) == {"resting after a list whose outcomes are not in"}
    roster = root / "data/beneficiaries.csv"
    roster.write_text("".join(line for line in roster.read_text().splitlines(True) if not line.startswith(listed[0])))
    assert "1 withdrawn" in faircall("recheck", *config, "--week", "2026-05-25").out
    assert_whole(week)


@pytest.mark.fitted
def test_format_2_still_opens(tmp_path):
    """tests/stored/format-2 was written by release 0.2.0. Never regenerate it."""
    root = Path(shutil.copytree(ROOT / "tests/stored/format-2", tmp_path / "site"))
    week, config = root / "out/weeks/2026-05-25", ["--config", root / "faircall.toml"]
    held, erased = "500003", "500086"
    listed = pd.read_csv(week / "call_list.csv", dtype=str)["user_id"]
    assert json.loads((week / "manifest.json").read_bytes())["format_version"] == 2
    assert "Her caller is" in faircall("explain", listed[0], *config, "--week", "2026-05-25").out
    sheet = pd.read_csv(root / "data/interventions/sheet.csv", dtype=str)
    sheet.assign(outcome="reached").to_csv(root / "data/interventions/sheet.csv", index=False)
    assert (
        faircall("recheck", *config, "--week", "2026-05-25").code == faircall("run", *config, "--week", WEEK).code == 0
    )
    now = root / f"out/weeks/{WEEK}"
    scores = pd.read_parquet(now / "scores.parquet").set_index("user_id")
    assert scores["reason"][held] == "on hold" and erased not in scores.index
    assert held in pd.read_excel(now / "review.xlsx", dtype=str)["user_id"].tolist()
    assert not scores["eligible"].reindex(listed).any()
    entrants = pd.read_parquet(now / "trial.parquet")
    assert (entrants["weeks"] == 1).sum() == len(pd.read_parquet(week / "trial.parquet"))
    assert_whole(week)


@pytest.mark.fitted
def test_format_3_still_opens(tmp_path):
    """tests/stored/format-3 was written by release 0.3.0. Never regenerate it."""
    root = Path(shutil.copytree(ROOT / "tests/stored/format-3", tmp_path / "site"))
    week, config = root / "out/weeks/2026-05-25", ["--config", root / "faircall.toml"]
    opted_out, awaits_review, cleared, erased = "500027", "500028", "500163", "500030"
    listed, to_visit = (pd.read_csv(week / f"{name}_list.csv", dtype=str)["user_id"] for name in ("call", "visit"))
    assert json.loads((week / "manifest.json").read_bytes())["format_version"] == 3
    assert "Home visit: listed" in faircall("explain", to_visit[0], *config, "--week", "2026-05-25").out
    cohort = Reading(load(root / "faircall.toml"), WEEK, WEEK).cohort(WEEK)
    no_call, *_ = stored_model.load(week / "model.safetensors").score(cohort)
    assert ((no_call > 0) & (no_call < 1)).all()
    shutil.rmtree(root / "data/interventions")  # from here on, only `out` knows what came back
    assert faircall("run", *config, "--week", WEEK).code == 0
    now = root / f"out/weeks/{WEEK}"
    reasons = pd.read_parquet(now / "scores.parquet").set_index("user_id")["reason"]
    assert reasons[opted_out] == "on hold" and "note is reviewed" in reasons[awaits_review]
    assert "resting" in reasons[cleared] and erased not in reasons.index
    assert not set(pd.read_csv(now / "call_list.csv", dtype=str)["user_id"]) & {*listed, *to_visit}
    entrants = pd.read_parquet(now / "trial.parquet")
    assert (entrants["weeks"] == 1).sum() == len(pd.read_parquet(week / "trial.parquet"))
    assert_whole(week)


def test_a_newer_format_is_refused(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("scheduler.store.formats.FORMAT", 99)
        site.run(week=weeks_on(-1))
    assert "newer Faircall" in site.refusal()


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_a_week_of_an_older_format_can_be_changed_in_every_way(tmp_path, stored):
    root = Path(shutil.copytree(ROOT / "tests/stored" / stored, tmp_path / "site"))
    week, options = root / "out/weeks/2026-05-25", ["--config", root / "faircall.toml", "--week", "2026-05-25"]
    shutil.rmtree(root / "data/interventions", ignore_errors=True)
    listed = pd.read_csv(week / "call_list.csv", dtype=str)["user_id"]
    sheet = pd.DataFrame({"user_id": listed[:5], "outcome": "reached", "intervention_date": "2026-05-26"})
    sheet.to_csv(root / "data/interventions.csv", index=False)
    for words in (["forget", listed[6]], ["run", "--top-up", "--budget", 25], ["run", "--replace", "--budget", 20]):
        assert faircall(*words, *options).code == 0
        assert_whole(week)
    now = pd.read_csv(week / "call_list.csv", dtype=str)["user_id"]
    assert len(now) == 15 and not set(now) & {*listed[:5], listed[6]}
