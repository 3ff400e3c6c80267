"""The first screen's numbers, worked out again from the published files and the inputs."""

import html
import re

import pandas as pd
from scipy.stats import entropy

from tests.helpers import WEEK, weeks_on
from tests.stages.test_run import enrolled

POOREST = "0-5k"


def text(page, name=None, tag="p"):
    part = re.search(rf'id="{name}".*?>(.*?)</{tag}>', page, re.S)[1] if name else page
    return " ".join(html.unescape(re.sub("<.*?>", " ", part)).split())


def places(lived, groups):
    """One row for each place on a list, with what came of it."""
    site = lived.site
    lists = [
        site.scores(week).loc[site.listed(week), ["index"]].reset_index().assign(week=week) for week in lived.weeks
    ]
    rows = pd.concat(lists).merge(lived.calls, how="left")
    past = rows["week"] < WEEK
    return rows.assign(
        group=rows["user_id"].map(groups),
        listed=1,
        dialled=rows["outcome"].isin(["reached", "not reached", ""]),
        reached=rows["outcome"] == "reached",
        no_dialled=past & rows["outcome"].isna(),
        no_reached=past & (rows["outcome"].fillna("") == ""),
    )


def test_every_number(lived):
    site = lived.site
    page = site.report()
    names = {label: group["group"] for group in site.json("audit")["groups"] for label in group["members"]}
    roster = site.roster.astype({"user_id": str})
    groups = roster.set_index("user_id")["income_bracket"].fillna("unknown").map(names)
    then = roster.assign(do_not_call=roster["do_not_call"].astype(bool))
    then.loc[then["user_id"].isin(site.scores().index), "do_not_call"] = False  # the recheck came after the draw
    mothers = (
        pd.concat([groups[enrolled(then, pd.Timestamp(week)).index] for week in lived.weeks[:2]]).value_counts() / 2
    )
    rows = places(lived, groups)
    sums = rows[rows["week"] < WEEK].drop(columns=["user_id", "week", "outcome"]).groupby("group").sum()
    sums, mothers = (
        one.groupby(lambda group: group if group == POOREST else "all others").sum() for one in (sums, mothers)
    )

    bars = re.findall(r'class="who">(.*?)<.*?class="rate">(.*?)<', html.unescape(page), re.S)
    ratios = []
    for k, step in enumerate(["listed", "dialled", "reached", "index"]):
        rates = 100 * sums[step] / mothers
        assert [group for group, _ in bars[2 * k : 2 * k + 2]] == [POOREST, "all others"]
        for group, shown in bars[2 * k : 2 * k + 2]:
            partial = f"no_{step}" in sums and sums[f"no_{step}"][group] > 0
            assert shown == f"{rates[group]:.1f}" + ("+" if partial else "")
        ratios.append(f"{rates[POOREST] / rates['all others']:.2f}")
    assert re.findall(r"\d+\.\d\d", text(page, "words")) == ratios
    assert "over 2 weekly lists" in page and f"Not known: {rows['no_reached'].sum()} outcomes" in page

    now = groups[site.scores().index]
    gap = entropy(now.value_counts().sort_index(), now[site.listed()].value_counts().sort_index())
    verdict = text(page, "verdict", "section")
    assert "60 calls" in verdict and any(f"gap {gap:.{digits}f}, limit 0.01" in verdict for digits in range(4, 9))
    assert "withdrew 3 mothers, added 3" in verdict and "take back the old sheet" in verdict

    times = lived.calls.query("outcome != 'not dialled'").groupby("user_id")["week"].nunique()
    times = times.reindex(now.index, fill_value=0)
    answered = lived.calls.loc[lived.calls["week"] == lived.weeks[0], "user_id"]
    awaited = set(rows.loc[rows["no_dialled"], "user_id"]) | (set(lived.replaced) - set(answered))
    unknown = (times == 0) & now.index.isin(awaited)
    never = (times == 0) & ~unknown
    figures = [len(now), never.sum(), (times > 1).sum(), unknown.sum()]
    assert re.findall(r"\d+", text(page, "never").replace(",", "")) == list(map(str, figures))
    for group, size in now.value_counts().items():
        counts = [flags[now == group].sum() for flags in (never, times == 1, times > 1)]
        cells = " ".join(f"{count} {count / size:.1%}" for count in counts)
        assert f"{group} {cells} {unknown[now == group].sum()}" in text(page, "coverage", "table")


def test_lists_other_calls_and_earlier_calls_are_kept_apart(lived):
    page = lived.site.report()
    assert "All 120 " in text(page, "cumulative", "table")  # not every version of the replaced list
    assert "All 25 25" in text(page, "unlisted", "table")
    assert f"All {(lived.calls['week'] < lived.weeks[0]).sum()} " in text(page, "before", "table")


def test_blank_or_missing_outcomes_are_not_zero(lived):
    latest = text(lived.site.report(), "latest", "table")
    assert re.search(r"All 60 (30\+|not known) not known", latest) and "0.0%" not in latest


def test_a_replacement_says_what_changed(lived):
    week = weeks_on(-2)
    dropped = len(set(lived.replaced) - set(lived.site.listed(week)))
    verdict = text(lived.site.report(week), "verdict", "section")
    assert f"dropped {dropped} mothers, added {dropped} and corrected contact details for 0" in verdict
    assert "take back the old sheet" in verdict


def test_no_link_is_dead(lived):
    for week in lived.weeks:
        links = re.findall(r'<a href="([^"#]+)', lived.site.report(week))
        assert {"../../index.html", "call_list.xlsx"} <= set(links)
        assert all((lived.site.folder(week) / link).exists() for link in links)
