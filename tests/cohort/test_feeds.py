"""Feeds that fail, and rosters that change."""

import numpy as np
import pandas as pd
import pytest

from scheduler.records import bits
from tests.helpers import WEEK, weeks_on

FAULTS = {
    "has no rows": lambda rows: rows[:0],
    "stops midweek": lambda rows: rows[rows["startdatetime"].dt.day_of_week < 3],
    "stops midweek or": lambda rows: rows[
        (rows["startdatetime"].dt.day_of_week < 3) | (rows["startdatetime"].dt.hour < 12)
    ],
    "covers only part": lambda rows: rows[rows["user_id"] % 5 < 3],
    "only part of the roster": lambda rows: rows[rows["user_id"] < rows["user_id"].quantile(0.85)],
    "almost no call connected": lambda rows: rows.assign(duration=rows["duration"] * (rows["user_id"] % 40 == 0)),
}


def spoil(site, ago, fault):
    start = pd.Timestamp(weeks_on(-ago - 1))
    week = site.calls["startdatetime"].between(start, start + pd.Timedelta(days=7))
    return site.save(calls=pd.concat([site.calls[~week], fault(site.calls[week])]))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_gap_in_the_last_week_stops_unless_accepted(site, clean, fault):
    message = spoil(site, 0, FAULTS[fault]).refusal()
    assert fault in message and "2026-05-25" in message and "--accept-feed-gap" in message
    cohort, truth = site.cohort(accept_feed_gap=True), clean.cohort()
    unseen = cohort.log.observed & 1 == 0
    assert unseen[cohort.enrolled].any() and fault in cohort.findings.warnings[0]
    assert (cohort.state == np.where(unseen, truth.log.rewind(slice(None), 1).state, truth.state)).all()


# In an activity log, a thin day or a thin week looks like a holiday.
PAST = [(f, "unknown") for f in FAULTS] + [
    (f, "not_engaged") for f in FAULTS if f not in ("stops midweek or", "covers only part")
]


@pytest.mark.parametrize(("fault", "silent_week"), PAST)
def test_a_past_outage_is_unobserved_not_disengaged(site, clean, fault, silent_week):
    cohort, truth = spoil(site, 3, FAULTS[fault]).cohort(silent_week=silent_week), clean.cohort()
    disengaged = bits.at(cohort.log.observed & ~cohort.log.engaged, 3)
    assert not (disengaged & bits.at(truth.log.engaged, 3)).any() and "2026-05-04" in cohort.findings.warnings[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(duration=rows["duration"] * (rows["user_id"] % 2)),
        lambda rows: rows.assign(startdatetime=rows["startdatetime"] + pd.Timedelta(days=1)),
    ],
    ids=["holiday", "other days"],
)
def test_an_unusual_week_runs(site, change):
    assert spoil(site, 0, change).cohort().findings.warnings == []


def test_ids_that_stop_matching(site):
    message = spoil(
        site, 0, lambda rows: rows.assign(user_id=rows["user_id"] + 10**6 * (rows["user_id"] % 8 == 0))
    ).refusal()
    assert "of last week's" in message and "not on the roster" in message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r[::2], "has shrunk"),
        (lambda r: r.assign(income_bracket=""), "income_bracket has gone blank"),
        (lambda r: r.assign(exit_date=""), "exit_date has gone blank"),
        (lambda r: r.assign(do_not_call=""), "do_not_call has gone blank"),
        (lambda r: r.assign(do_not_call="no"), "do_not_call marks 0"),
        (lambda r: r.drop(columns="do_not_call"), "do_not_call has disappeared"),
        (lambda r: r.replace("0-5k", "under 5000"), "never seen before"),
    ],
)
def test_a_sudden_change_in_the_roster_stops_unless_accepted(site, change, message):
    site.configure("max_doubtful_share = 0.1").run(week=weeks_on(-1))
    roster = change(site.roster)
    site.save(
        beneficiaries=roster, **{n: site.tables[n].merge(roster[["user_id"]]) for n in ("calls", "interventions")}
    )
    assert message in site.refusal()
    assert message in " ".join(site.cohort(WEEK, accept_roster_change=True).findings.warnings)


def test_a_few_new_income_labels_are_reported(site):
    site.run(week=weeks_on(-1))
    site.roster.loc[:1, "income_bracket"] = "5k-1Ok"
    site.save(beneficiaries=site.roster).run()
    assert "2 rows have an income label never seen before" in site.report()
