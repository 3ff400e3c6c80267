"""Call logs as telephony systems export them give the clean list, or a refusal that names the cause."""

import numpy as np
import pandas as pd
import pytest

from scheduler.records import bits
from tests.helpers import WEEK, weeks_on

RINGING = 45  # seconds


def rang(calls):
    return calls["duration"].replace(0, RINGING)


def status(calls, answered, unanswered):
    return np.where(calls["duration"] > 0, answered, unanswered)


def spelled(pattern):
    return lambda c: c.assign(duration=[pattern.format(*divmod(seconds, 60)) for seconds in c["duration"]])


def after(calls, seconds):
    return calls["startdatetime"] + pd.to_timedelta(seconds, "s")


LOGS = {
    "status": lambda c: c.assign(duration=rang(c), callStatus=status(c, "ANSWERED", "NO ANSWER")),
    "Twilio": lambda c: c.assign(duration=rang(c), Status=status(c, "completed", "no-answer")),
    "unsuccessful": lambda c: c.assign(duration=rang(c), disposition=status(c, "Call Successful", "Unsuccessful")),
    "a code": lambda c: c.assign(callStatus=status(c, "answered", "2002")),
    "Asterisk": lambda c: c.assign(duration=c["duration"] + 25, billsec=c["duration"]),
    "milliseconds by header": lambda c: c.assign(duration_ms=c["duration"] * 1000).drop(columns="duration"),
    "minutes by header": lambda c: c.assign(**{"Duration (min)": c["duration"] / 60}).drop(columns="duration"),
    "1m 5s": spelled("{}m {}s"),
    "1 min 5 secs": spelled("{} mins {} secs"),
    "ISO": spelled("PT{}M{}S"),
    "1:05": spelled("{}:{:02}"),
    "saved as hours": spelled("{:02}:{:02}:00"),
    "start and end": lambda c: c.assign(end_time=after(c, c["duration"])).drop(columns="duration"),
    "answer and end": lambda c: c.assign(
        answer=after(c, 20).where(c["duration"] > 0).dt.strftime("%d/%m/%Y %I:%M:%S %p"),
        end=after(c, 20 + c["duration"]).dt.strftime("%d/%m/%Y %I:%M:%S %p"),
    ).drop(columns="duration"),
    "keyed by phone": lambda c: c.assign(
        user_id=[f"{['+91 00', '9100', '00'][k % 3]}{user_id:08}" for k, user_id in enumerate(c["user_id"])]
    ).rename(columns={"user_id": "Mobile"}),
}


NEED_SETUP = [
    "a code",
    "Asterisk",
    "milliseconds by header",
    "minutes by header",
    "start and end",
    "answer and end",
    "keyed by phone",
]


@pytest.mark.parametrize("container", ["csv", "parquet"])
@pytest.mark.parametrize("form", LOGS)
def test_the_clean_list(site, clean, form, container):
    roster = site.roster.assign(phone="+91 98" + site.roster["user_id"].astype(str).str.zfill(8))
    log = LOGS[form](site.calls)
    if "Mobile" in log:
        log["Mobile"] = log["Mobile"].str.replace(r"00(\d{8})$", r"98\1", regex=True)
    site.save(beneficiaries=roster).write(f"calls.{container}", getattr(log, f"to_{container}")(index=False))
    if form in NEED_SETUP:
        assert "faircall setup" in site.refusal()
        site.set_up()
    assert site.prints() == clean.prints()


@pytest.mark.parametrize(("scale", "unit"), [(1000, "milliseconds"), (1 / 60, "minutes")])
def test_an_implausible_unit_is_named_and_is_no_feed_gap(site, clean, scale, unit):
    message = site.save(calls=site.calls.assign(duration=site.calls["duration"] * scale)).refusal("--accept-feed-gap")
    assert f'duration_unit = "{unit}"' in message and "feed" not in message
    assert site.prints(duration_unit=unit) == clean.prints()


def test_one_file_in_milliseconds_among_others(site):
    site.write("calls/old.csv", site.calls[:-1500].to_csv(index=False))
    site.write("calls/new.csv", site.calls[-1500:].assign(duration=lambda c: c["duration"] * 1000).to_csv(index=False))
    message = site.refusal()
    assert "calls/new.csv, row" in message and "far too long" in message and "old.csv" not in message


def test_a_blank_duration_column(site):
    message = site.save(calls=site.calls.assign(duration="")).refusal()
    assert "column duration: no call has a duration" in message and "accept" not in message


def test_codes_that_matter_must_be_mapped(site, clean):
    site.save(calls=site.calls.assign(duration=rang(site.calls), callStatus=status(site.calls, 16, 19)))
    assert '"16" =' in site.refusal() and "[outcomes]" in site.refusal()
    assert site.configure('[outcomes]\n16 = "reached"\n19 = "not reached"').prints() == clean.prints()


def test_times_with_no_seconds_give_no_length(site):
    log = LOGS["start and end"](site.calls).to_csv(index=False, date_format="%Y-%m-%d %H:%M")
    site.configure('columns.calls.enddatetime = "end_time"')
    assert "no time to the second" in site.write("calls.csv", log).refusal()


def test_an_inverted_consent_column_is_no_feed_gap(site):
    site.roster["consent"] = np.where(site.roster["do_not_call"], "no", "yes")
    site.save(beneficiaries=site.roster.drop(columns="do_not_call")).configure('callable_when.consent = "no"')
    message = site.refusal("--accept-feed-gap", "--accept-roster-change")
    assert "the wrong way round" in message and "--accept" not in message


@pytest.mark.parametrize("least", [1, 30], ids=["answered", "engaged"])
def test_a_log_of_only_some_calls_is_recognised(site, clean, least):
    cohort, truth = site.save(calls=site.calls[site.calls["duration"] >= least]).cohort(), clean.cohort()
    assert (cohort.state == truth.state)[
        truth.enrolled
    ].all() and "only calls that were answered" in cohort.findings.warnings[0]
    assert site.cohort(silent_week="unknown").state.sum() > cohort.state.sum() and truth.findings.warnings == []


def weeks_ago(calls):
    return (pd.Timestamp(WEEK) - calls["startdatetime"]).dt.days // 7


@pytest.mark.parametrize("cycle", [2, 3])
def test_a_programme_that_skips_weeks_runs_in_its_off_week_but_not_without_its_last_messages(site, cycle):
    sent = site.calls[weeks_ago(site.calls) % cycle == cycle - 1]
    assert len(site.save(calls=sent).run()) == 60 and site.json("summary")["warnings"] == []
    assert "has no rows" in site.refusal(week=weeks_on(1))


def test_unequal_halves_that_take_turns(site):
    site.save(calls=site.calls[(site.calls["user_id"] % 3 == 0) == (weeks_ago(site.calls) % 2 == 0)])
    assert site.cohort().findings.warnings == []


@pytest.mark.parametrize("copies", [1, 10])
def test_an_activity_log_that_lost_half_its_rows_stops_the_run(site, copies):
    rows = pd.concat([site.calls[site.calls["duration"] > 0]] * copies, ignore_index=True)
    lost = (weeks_ago(rows) == 0) & (np.random.default_rng(0).random(len(rows)) < 0.5)
    assert site.save(calls=rows).cohort(silent_week="not_engaged").findings.warnings == []
    message = site.save(calls=rows[~lost]).configure('silent_week = "not_engaged"').refusal()
    assert "of the usual rows" in message and "holiday, go on with --accept-feed-gap" in message
    cohort = site.cohort(accept_feed_gap=True)
    assert "of the usual rows" in cohort.findings.warnings[0] and not bits.at(cohort.log.observed, 0).any()


def test_check_shows_what_it_understood_and_validates_every_setting(site):
    shown = (
        site.save(calls=site.calls.rename(columns={"duration": "billsec"}))
        .configure('columns.calls.duration = "billsec"')
        .do("check")
        .out
    )
    assert f"duration: from billsec, read as seconds, 0 to {site.calls['duration'].max()}" in shown
    assert "% engaged" in shown and "% picked up" in shown and "% silent" in shown
    assert "no group is called '0-5'" in site.save(calls=site.calls).configure('may_exceed = ["0-5"]').do("check").err
