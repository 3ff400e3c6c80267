import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import scheduler
from scheduler.config import load
from scheduler.orchestration import plans
from scheduler.orchestration.wording import for_the_form
from scheduler.records.days import monday

SETTINGS = load(data="data", budget=1, timezone="UTC")
NOW = monday(SETTINGS.today())
LAST = NOW - timedelta(weeks=1)


def plan(kind, week, /, **form):
    return plans.plan(plans.Trigger("id", kind, datetime(*week.timetuple()[:3], tzinfo=UTC)), form, SETTINGS)


@pytest.mark.parametrize(
    ("kind", "own", "form", "week", "is_replay"),
    [
        ("scheduled", NOW, {}, NOW, False),
        ("scheduled", LAST, {}, LAST, True),
        ("manual", NOW, {"week": str(LAST)}, LAST, False),
        ("manual", NOW, {"backfill": True}, NOW, True),
        ("backfill", LAST, {"week": "2020-01-01"}, LAST, True),
        ("backfill", NOW, {"backfill": True}, NOW, False),
    ],
)
def test_which_week_and_whether_it_is_live(kind, own, form, week, is_replay):
    found = plan(kind, own, **form)
    assert (found["week"], found["backfill"]) == (str(week), is_replay)


def test_a_backfills_form_cannot_change_the_live_list():
    form = {"replace": True, "budget": 5, "kl_threshold": 0, "accept_feed_gap": False}
    assert plan("backfill", LAST, **form)["options"] == {"budget": 5, "kl_threshold": 0}
    assert not plan("backfill", NOW, **form)["options"] and not plan("backfill", NOW, **form)["replace"]


def test_only_a_new_version_of_this_week_is_news():
    outcome = {"week": str(NOW), "backfill": False, "version": 2, "is_new": True}
    earlier = [{"week": str(NOW), "version": 1}, {"week": str(LAST), "version": 5}, {}]
    assert plans.why_not_news(outcome, earlier, NOW) is None
    for change in ({"week": str(LAST), "version": 6}, {"backfill": True}, {"is_new": False}, {"version": 1}):
        assert plans.why_not_news(outcome | change, earlier, NOW)


def test_no_message_of_a_stage_keeps_a_flag():
    for path in Path(scheduler.__file__).parent.rglob("*.py"):
        if path.parent.name in ("cohort", "stages", "allocate", "fairness") and path.name != "replays.py":
            for line in path.read_text().splitlines():
                assert not re.search(r"--[a-z]", for_the_form(line)), line
