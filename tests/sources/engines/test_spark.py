import pytest

from tests.helpers import WEEK
from tests.sources.engines.test_databases import at_the_edges
from tests.sources.forms import rewrite

pytestmark = pytest.mark.heavy


def test_spark_and_duckdb_give_the_same_list(tmp_path):
    site = at_the_edges(tmp_path)
    expected, counts = site.run(), site.do("check").out
    with_times = site.sheet(WEEK)
    site.configure('engine = "spark"')
    assert site.do("check").out == counts
    site.calls["duration"] = site.calls["duration"].fillna(0)
    rewrite(site, "calls", folder=True, dates="day first with offset", separator=";", decimals="comma", total=True)
    assert site.run("--replace") == expected
    assert "best_time" in with_times and site.sheet(WEEK).equals(with_times)
    assert (
        "calls/c.csv, row 2, column duration"
        in site.write("calls/c.csv", "user_id,startdatetime,duration\n1,2026-05-01,x").do("check").err
    )


def test_with_no_java_it_says_so(site, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(site.root))
    assert "needs Java" in site.configure('engine = "spark"').refusal()
