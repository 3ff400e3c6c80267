"""What a page may and may not say, rendered from edited summaries."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from scheduler.records.labels import poorest_first, rank
from scheduler.records.summary import Summary
from scheduler.report import figures, weekly
from scheduler.store.formats import SUMMARY
from tests.report.test_first_screen import text

GREEN = 'id="verdict" class="box ready"'


@pytest.fixture
def stored(clean):
    return clean.json("summary")


def render(stored):
    return weekly.render(Summary.model_validate_json(json.dumps(stored))).decode()


@pytest.mark.parametrize(
    "labels",
    [
        ["0-5000", "5001-10000", "10001 to 30000", "30000 and above"],
        ["less than 5,000", "Rs. 5-10k", "10k to 1 lakh", "1L or more"],
        ["up to 5000", "5000 to under 9000", "9000 plus"],
        ["very low", "low", "middle", "high", "very high"],
    ],
)
def test_a_certain_order(labels):
    assert poorest_first(labels[::-1]) == labels == sorted(labels[::-1], key=rank)


@pytest.mark.parametrize(
    "labels",
    ["1|2|7", "A|B|C", "101|102", "1001|1002", "Q1|Q2", "BPL|5k-10k|>10k", "0-9k|5k-20k", "5k a day|9k a year"],
)
def test_an_uncertain_order(labels):
    assert poorest_first(labels.split("|")) == []


def test_codes_name_nobody_poorest(stored):
    for code, group in enumerate(stored["audit"]["groups"], 1):
        group["members"] = [str(code)]
    page = render(stored)
    assert "the poorest" not in page and "least-listed group" in page


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda s: s["audit"]["groups"][0].update(calls=0, eligible=0, floor=0), "nobody in it is eligible"),
        (lambda s: s["audit"]["groups"][2].update(calls=0, floor=0), "gets no calls"),
        (lambda s: s["allocation"].update(value=-7), "−7"),
        (lambda s: s["model"].update(belief=0.1), "may do nothing"),
        (lambda s: s["model"]["effect"].update(randomised={"ess": 9, "value": -2, "low": -3, "high": -1}), "harm"),
    ],
)
def test_not_green(stored, edit, said):
    stored["model"].update(belief=1, effect={"randomised": None, "staff": None})
    stored["allocation"]["value"] = 20
    assert GREEN in render(stored)
    edit(stored)
    assert GREEN not in render(stored) and said in text(render(stored), "verdict", "section")


def second(stored, **changes):
    stored["audit"]["other_attributes"] = [stored["audit"] | {"attribute": "education"} | changes]
    stored["unnamed"] *= 2
    stored["settings"]["second_attribute"] = {"target": "population"}


def test_not_green_when_nothing_was_audited(stored):
    second(stored, groups=stored["audit"]["groups"][:1], other_attributes=[])
    assert GREEN not in render(stored) and "Nothing was audited on education" in render(stored)


def test_a_hold_quotes_what_failed(stored):
    groups = [group | {"floor": 99 if k == 1 else 0} for k, group in enumerate(stored["audit"]["groups"])]
    second(stored, kl=0.000104, threshold=0.0001, groups=groups, other_attributes=[])
    stored["audit"]["passed"] = False
    verdict = text(render(stored), "verdict", "section")
    assert "education, the gap from the targets is 0.000104, and the limit is 0.0001." in verdict
    assert re.search(r"5k-10k gets \d+ calls, under its minimum of 99", verdict) and "income" not in verdict


def test_a_held_replacement_leaves_the_old_list(site):
    site.run()
    assert site.do("run", "--budget", 9, "--replace").code == 3
    page = (site.folder() / "held/report.html").read_text()
    assert "the old list stands" in page and "There is no call list" not in page
    assert all((site.folder() / "held" / link).exists() for link in re.findall(r'<a href="([^"#]+)', page))


@pytest.mark.parametrize(("change", "advised"), [(-2, False), (0, False), (5, True)])
def test_advice_must_help_the_poorest(stored, change, advised):
    calls = [group["calls"] for group in stored["audit"]["groups"]]
    stored["allocation"]["unconstrained_calls"] = [calls[0] + 20, *calls[1:]]
    stored["alternatives"] = [{"setting": "other", "calls": [calls[0] + change, *calls[1:]]}]
    assert ("With other" in text(render(stored), "poorest", "section")) == advised


def test_what_is_set_is_not_advised(site):
    site.configure('target = "need"').run()
    assert not any("need" in option["setting"] for option in site.json("summary")["alternatives"])


def test_withdrawals_are_not_charged_to_fairness(stored):
    before = text(render(stored), "shifts", "table")
    stored |= {"as_drawn": json.loads(json.dumps(stored["audit"])), "withdrawn": 5}
    stored["audit"]["groups"][0]["calls"] -= 5
    row = re.search(r"0-5k \S+ \S+ \S+", before)[0]
    assert f"{row} −5" in text(render(stored), "shifts", "table")


def test_a_backfill_leads_with_the_real_calls(stored):
    size = len(stored["audit"]["groups"])
    page = render(stored | {"backfill": True, "calls_made": [[20] * size, [0] * size]})
    assert GREEN not in page and text(page, "verdict", "section").startswith("! The real calls were uneven")
    assert "not known" in text(page, "made", "table") and "links/backfill-before-2026-06-01.html" in page


@pytest.mark.parametrize("target", ["reached", "benefit"])
def test_every_target_is_explained(stored, target):
    stored["settings"]["target"] = target
    assert "the same expected" in render(stored)


def test_a_summary_of_format_1_invents_nothing():
    path = Path(__file__).parents[1] / "stored/format-1/out/weeks/2026-05-25/summary.json"
    page = weekly.render(SUMMARY.decode(path.read_bytes())).decode()
    assert 'id="coverage"' not in page and page.count('class="step"') == 1


TRIAL = {"name": "t", "compare": "no_calls", "weeks": 6, "planned_weeks": 8, "ended": False, "by_income": {}}
TRIAL |= {"listed": 900, "held_out": 300}


@pytest.mark.parametrize("field", ["trial", "past_trial"])
def test_a_trial_answers_whether_calls_help(stored, field):
    stored["model"].update(
        belief=0.1, effect={"randomised": {"ess": 9, "value": 0, "low": -1, "high": 1}, "staff": None}
    )
    page = render(stored | {field: TRIAL | {"value": 29, "low": 14, "high": 43}})
    assert GREEN in page and "did better than no calls" in text(page, "answer") and "Too early" not in page
    page = render(stored | {field: TRIAL | {"value": -29, "low": -43, "high": -14}})
    assert GREEN not in page and "by −29 against no calls" in text(page, "verdict", "section")


def test_figures():
    assert sum(figures.apportion(np.array([66.4, 66.3, 67.3]), 200)) == 200
    assert [figures.plural(n, "call") for n in (0, 1, 1200)] == ["0 calls", "1 call", "1,200 calls"]
    assert figures.gap(0.009996, 0.01) == "0.009996"
