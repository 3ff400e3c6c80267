import pandas as pd
import pytest
from scipy.stats import entropy

from tests.helpers import Site, simulated, snapshot, weeks_on
from tests.stages.test_run import enrolled


def replay(site, first, last, *words):
    return site.do("backfill", "--from", weeks_on(first), "--to", weeks_on(last), *words)


@pytest.mark.fitted
def test_a_replay_equals_the_live_run_and_touches_nothing_published(site):
    live = site.run()
    before = snapshot(site.out / "weeks")
    assert replay(site, -1, 0).code == 0
    assert site.listed(kind="backfill") == live and snapshot(site.out / "weeks") == before
    assert list(pd.read_csv(site.folder(kind="backfill") / "call_list.csv")) == ["rank", "user_id"]
    assert "reads the roster as it stands" in site.report(kind="backfill")
    assert "(backfill)" in (site.out / "index.html").read_text()


def test_a_replay_is_not_calls_made(site, clean):
    replay(site, -1, -1)
    assert site.run() == clean.listed()


@pytest.mark.fitted
@pytest.mark.slow
def test_later_rows_do_not_change_a_replay(tmp_path):
    tables, week = simulated(mothers=400, weeks=70)[0], weeks_on(-3)  # longer than one block of weeks
    whole, monday = Site(tmp_path / "whole", tables), pd.Timestamp(week)
    assert replay(whole, -3, -1).code == 0
    cut = Site(tmp_path / "cut", tables).save(
        calls=tables["calls"].query("startdatetime < @monday"),
        interventions=tables["interventions"][tables["interventions"]["intervention_date"] < monday],
    )
    assert replay(cut, -3, -3).code == 0
    for name in ("call_list.csv", "scores.parquet", "audit.json", "model.safetensors"):
        assert (cut.folder(week, "backfill") / name).read_bytes() == (
            whole.folder(week, "backfill") / name
        ).read_bytes()


def test_it_resumes_and_redoes_only_what_is_out_of_date(site):
    replay(site, -1, -1)
    before = snapshot(site.folder(weeks_on(-1), "backfill"))
    assert replay(site, -2, -1).code == 0 and snapshot(site.folder(weeks_on(-1), "backfill")) == before
    assert replay(site, -1, -1, "--budget", 70).code == 0 and len(site.listed(weeks_on(-1), "backfill")) == 70


def test_the_report_audits_the_calls_really_made(site):
    replay(site, -2, -2)
    monday, made = pd.Timestamp(weeks_on(-2)), site.tables["interventions"]
    income = enrolled(site.roster, monday)["income_bracket"].fillna("unknown")
    called = income.reindex(made["user_id"][made["intervention_date"] == monday].astype(str)).value_counts()
    gap = entropy(income.value_counts(), called.reindex(income.value_counts().index, fill_value=0))
    assert f"shares of mothers is <b>{gap:.4f}".replace("inf", "infinite") in site.report(weeks_on(-2), "backfill")


def test_a_bad_week_does_not_stop_the_others(site):
    result = replay(site, 0, 1)
    assert result.code == 2 and "2026-06-08: " in result.err and len(site.listed(kind="backfill")) == 60


@pytest.mark.parametrize(("first", "last", "message"), [(0, -1, "is after"), (0, 5000, "has not begun")])
def test_bad_ranges(site, first, last, message):
    assert message in replay(site, first, last).err
