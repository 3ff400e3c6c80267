import os
import shutil

import pytest

from scheduler.config import Settings, load
from scheduler.orchestration import announcing
from tests.helpers import WEEK, weeks_on


@pytest.fixture
def news(tiny, monkeypatch):
    tiny.save(calls=tiny.calls[tiny.calls["startdatetime"] < WEEK])
    monkeypatch.setattr(Settings, "today", lambda _: WEEK)
    return lambda announced, run="one": announcing.claim_new_events(load(tiny.config), announced, run)


def versions(events):
    return [event["version"] for event in events]


def test_each_version_of_this_week_is_news_once(tiny, news):
    tiny.run(week=weeks_on(-1))
    assert tiny.do("backfill", "--from", WEEK, "--to", WEEK).code == 0 and news([]) == []
    tiny.edit(tiny.run()[0], do_not_call="yes").recheck()
    events = news([{"week": str(weeks_on(-1)), "version": 5}, {}])
    assert versions(events) == [1, 2] and versions(news(events[:1])) == [2] and news(events) == []
    assert news([{"week": str(WEEK), "version": 2}]) == []  # as release 0.2.0 announced it


def test_only_one_run_announces_it_unless_that_one_never_ends(tiny, news):
    tiny.run()
    assert versions(news([])) == versions(news([])) == [1] and news([], "two") == []
    for claim in tiny.out.glob(".state/announcing/*"):
        os.utime(claim, (0, 0))
    assert versions(news([], "two")) == [1]


def test_another_list_with_the_same_number_is_news(tiny, news):
    done = tiny.run()[0]
    events = news([])
    tiny.dial({done: "reached"})
    shutil.rmtree(tiny.out)
    tiny.run()
    assert versions(news(events)) == [1]
