from datetime import UTC, datetime, timedelta

import pytest

from scheduler.config import load
from scheduler.orchestration import plans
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
