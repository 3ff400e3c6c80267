"""The index and the flat tables, against the published files and the inputs."""

import numpy as np
import pandas as pd
import pytest

from scheduler.eligibility.reasons import Reason
from tests.helpers import WEEK, Site, simulated, weeks_on

LAST = weeks_on(-1)


def top_of_index(site):
    page = (site.out / "index.html").read_text()
    return page[page.index('id="verdict"') : page.index("</section>")]


def test_a_failed_run_is_on_top_until_it_is_mended(begun):
    begun.remove("calls")
    begun.refusal()
    assert "Run failed" in top_of_index(begun) and "box bad" in top_of_index(begun)
    begun.save(calls=begun.calls).run()
    assert "Ready" in top_of_index(begun) and not (begun.folder() / "failed.txt").exists()


def test_a_held_week_and_a_held_replacement(begun):
    begun.do("run", "--budget", 9, "--replace", week=LAST)
    assert "its replacement was blocked" in top_of_index(begun)
    begun.run("--replace", week=LAST)
    assert "Ready" in top_of_index(begun) and not (begun.folder(LAST) / "held").exists()
    begun.do("run", "--budget", 9)
    assert "Blocked by the audit: no list" in top_of_index(begun) and "box bad" in top_of_index(begun)


def test_a_recheck_that_fails_or_breaks_the_audit_stays_on_the_chart(begun):
    begun.write("beneficiaries.csv", "junk").do("recheck", week=LAST)
    assert "last run or recheck failed" in top_of_index(begun)
    richest = begun.roster.query("income_bracket == '25k-30k'")["user_id"].astype(str)
    begun.edit(richest, do_not_call=True).do("recheck", week=LAST)
    assert "no longer passes" in top_of_index(begun) and 'class="tick"' in (begun.out / "index.html").read_text()


def test_a_backfill_shows_the_calls_really_made_and_a_missed_week_shows(site):
    site.do("backfill", "--from", LAST, "--to", LAST)
    site.run(week=weeks_on(-2))
    site.run()
    page = (site.out / "index.html").read_text()
    assert "The real calls were uneven" in page and "Passed" not in page and "Not run" in page


def test_max_calls(begun):
    begun.configure("rest_weeks = 0\nmax_calls = 2")
    twice = set(begun.listed(LAST)) & set(begun.run())
    reasons = begun.reasons(weeks_on(1), accept_feed_gap=True)
    assert twice and {her for her in reasons if reasons[her] is Reason.LISTED_ENOUGH} == twice


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_every_number_in_the_tables_against_a_recount(tmp_path, seed):
    tables, rng = simulated(seed=seed, mothers=500, call_share=0)[0], np.random.default_rng(seed)
    del tables["interventions"]
    site, weeks, sheets = Site(tmp_path, tables), [weeks_on(k) for k in range(-4, 1)], {}
    words = [["done", "busy", "not dialled", ""], [""], ["done", "not dialled"]]
    for week, choices in zip(weeks, [*rng.permutation(np.array(words, object)), None, None], strict=True):
        site.run(week=week)
        if rng.random() < 0.4:
            site.run("--replace", "--seed", 9, week=week)
        if choices:
            sheets[week] = site.sheet(week).assign(outcome=rng.choice(choices, 60))
    for week, sheet in sheets.items():  # all of them late
        site.hand_in(sheet, f"{week}.csv")
    site.run("--replace")

    income = site.roster.set_index(site.roster["user_id"].astype(str))["income_bracket"].fillna("unknown")
    groups = pd.read_csv(site.out / "tables/groups.csv")
    totals = pd.read_csv(site.out / "tables/weeks.csv").set_index("week")
    for week in weeks:
        scores = site.scores(week)
        said = sheets[week]["outcome"] if week in sheets else pd.Series(dtype=str)
        in_week = site.calls[site.calls["startdatetime"].dt.to_period("W").dt.start_time == str(week)]
        heard = in_week["user_id"][in_week["duration"] >= 30].astype(str)
        mothers = {
            "enrolled": scores.index,
            "eligible": scores.index[scores["eligible"]],
            "listed": site.listed(week),
            "dialled": said.index[said.isin(["done", "busy"])] if (said != "").any() else None,
            "reached": said.index[said == "done"] if (said != "").any() else None,
            "engaged": scores.index.intersection(heard) if week < WEEK else None,
        }
        rows = groups[groups["week"] == str(week)].set_index("group")
        for name, ids in mothers.items():
            if ids is None:
                assert rows[name].isna().all() and pd.isna(totals[name][str(week)])
                continue
            named = {title: [label for label in title.split(" + ") if label in set(income)] for title in rows.index}
            unnamed = set(income) - {label for labels in named.values() for label in labels}
            counts = {t: income[ids].isin([*named[t], *(unnamed if "small" in t else [])]).sum() for t in rows.index}
            shown = rows[name].mask(rows[name].isna() & (rows["no_outcome"] > 0), 0)  # a blank is no zero
            assert name != "reached" or not ((rows[name] == 0) & (rows["no_outcome"] > 0)).any()
            assert shown.to_dict() == counts and totals[name][str(week)] == len(ids)
