"""The pages in a real browser, and the call sheet in a real workbook reader."""

import json
import re
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import pytest
from scipy.stats import entropy

from scheduler.config import Settings
from tests import servers
from tests.helpers import WEEK, Site, simulated, weeks_on
from tests.stages.test_run import enrolled

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
INCOMES = ["0-5k", "5k-10k", "10k-15k", "15k-20k", "20k-25k", "25k-30k", ">30k"]
LABELS = {
    "0-5k": "<script>alert(1)</script>",
    "5k-10k": "=1+1",
    "10k-15k": "$x$ {{ 7 * 7 }}",
    "15k-20k": 'कम "आय"',
    ">30k": "w" * 300,
}
NAMES = ["<script>", "=1+1", "$x$", "आशा देवी", "@SUM(A1)", "+1+cmd|x", "-2", "http://example.org"]


@pytest.fixture(scope="module")
def browser():
    with servers.chromium() as found:
        yield found


@pytest.fixture(scope="module")
def pages(tmp_path_factory, clean):
    held, cold, odd = (Site(tmp_path_factory.mktemp(name)) for name in ("held", "cold", "odd"))
    held.do("run", "--budget", 9)
    cold.remove("interventions")
    cold.run()
    k = odd.roster.index
    phones = [f"{['+9198', '098'][i % 2]}{i:08}" for i in k]
    order = [LABELS.get(label, label) for label in INCOMES]
    odd.configure(f"income_order = {json.dumps(order, ensure_ascii=False)}")
    odd.save(beneficiaries=odd.roster.replace(LABELS).assign(name=[NAMES[i % 8] for i in k], phone=phones)).run()
    assert odd.do("evaluate").code == odd.do("backfill", "--from", weeks_on(-1), "--to", weeks_on(-1)).code == 0
    folders = {"ready": clean.folder(), "held": held.folder(), "cold": cold.folder(), "odd": odd.folder()}
    folders |= {"evaluation": odd.folder(kind="evaluation"), "backfill": odd.folder(weeks_on(-1), "backfill")}
    return {name: folder / "report.html" for name, folder in folders.items()} | {"index": odd.out / "index.html"}


def visit(browser, path, width=1200):
    page, noise = browser.new_page(viewport={"width": width, "height": 740}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, noise.append)
    page.on("request", lambda request: request.url == path.as_uri() or noise.append(request.url))
    page.goto(path.as_uri())
    assert noise == []
    page.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    return page


def table(page, name):
    rows = page.eval_on_selector_all(f"#{name} tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))")
    return pd.DataFrame(rows[1:], columns=rows[0]).set_index(rows[0][0])


@pytest.mark.parametrize("width", [340, 1280])
@pytest.mark.parametrize("name", ["ready", "held", "cold", "odd", "evaluation", "backfill", "index"])
def test_opens_cleanly(browser, pages, name, width):
    page = visit(browser, pages[name], width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width and pages[name].stat().st_size < 10**6
    assert page.locator("svg").count() == page.locator("svg[role=img][aria-label]").count() > 0
    assert page.locator("script").count() == (name == "index")
    if name in ("ready", "held", "cold"):
        verdict = page.locator("#verdict")
        assert sum(verdict.bounding_box()[side] for side in ("y", "height")) < 740
        assert (
            "Blocked" if name == "held" else "Ready"
        ) in verdict.inner_text() and "What to do next" in verdict.inner_text()


def test_figures_match_the_inputs_and_the_list(browser, pages, clean):
    page, income = visit(browser, pages["ready"]), enrolled(clean.roster)["income_bracket"].fillna("unknown")
    shown = table(page, "groups-1")
    assert list(shown.index) == ["0-5k", "5k-10k", "10k-15k", "15k-20k", "20k-25k", "25k-30k", ">30k", "unknown"]
    mothers, calls = (x.value_counts()[shown.index] for x in (income, income[clean.listed()]))
    expected = [mothers.map("{:,}".format), *[(mothers / len(income)).map("{:.1%}".format)] * 2, calls.astype(str)]
    expected += [(calls / 60).map("{:.1%}".format), (100 * calls / mothers).map("{:.1f}".format)]
    assert shown.T.to_numpy().tolist() == [column.tolist() for column in expected]
    gap = re.search(r"gap 0\.(\d+)", page.inner_text("#verdict"))[1]
    assert f"{entropy(mothers, calls):.{len(gap)}f}" == f"0.{gap}"
    assert page.inner_text("#counts").split()[::2] == [f"{len(income):,}", str(clean.scores()["eligible"].sum()), "60"]
    assert table(page, "reasons")["Mothers"].astype(int).sum() == len(clean.roster) - 60

    scores = clean.scores()
    assert f"add {scores['probability'] @ scores['index']:.0f} engaged weeks" in page.inner_text("#cost")
    best = (
        income[scores.query("eligible")["index"].nlargest(57).index].value_counts().reindex(shown.index, fill_value=0)
    )
    assert (table(page, "shifts")["Calls with no limit"].astype(int) - best).abs().max() <= 3

    made = clean.tables["interventions"].merge(clean.roster).fillna({"income_bracket": "unknown"})
    counts = (
        made.assign(Dialled=1, Reached=made["outcome"] == "reached")
        .groupby("income_bracket")[["Dialled", "Reached"]]
        .sum()
    )
    assert (
        table(page, "before")
        .loc[shown.index, list(counts)]
        .astype(int)
        .equals(counts.reindex(shown.index, fill_value=0))
    )
    assert page.locator("#latest, #cumulative").count() == 0  # calls from before Faircall are no list's
    assert table(page, "shifts")["Calls with no limit"].astype(int).sum() == 60


def test_text_stays_text(browser, pages):
    page, folder = visit(browser, pages["odd"]), pages["odd"].parent
    for label in list(LABELS.values())[:4]:
        assert label in table(page, "groups-1").index and label in page.inner_text(".bars")
    cells = pd.DataFrame(openpyxl.load_workbook(folder / "call_list.xlsx").active.iter_rows(min_row=2))
    assert {cell.data_type for cell in cells.loc[:, 1:3].to_numpy().flat} == {"s"} and not any(
        c.hyperlink for c in cells[2]
    )
    assert {cell.value for cell in cells[2]} == set(NAMES)
    listed = pd.read_csv(folder / "call_list.csv", dtype=str)
    assert set(listed["name"]) == {"'" * (name[0] in "=+-@") + name for name in NAMES}
    assert listed["phone"].tolist() == [cell.value for cell in cells[3]] and set(listed["phone"].str[:3]) == {
        "+91",
        "098",
    }


def test_nothing_about_one_mother_or_a_small_group(site):
    site.roster.loc[site.roster["user_id"].astype(str).isin(enrolled(site.roster).index[:6]), "income_bracket"] = "rare"
    site.configure(f"income_order = {json.dumps([*INCOMES, 'rare'])}")
    site.save(beneficiaries=site.roster).run("--budget", 400)
    assert "rare" in [group["group"] for group in site.json("audit")["groups"]]
    assert "rare" not in site.report() and "unknown + 1 small group" in site.report()
    assert not any(user_id in site.report() for user_id in site.scores().index)


@pytest.mark.fitted
def test_taking_calls_from_the_poorest_is_prominent(site):
    poorest = site.roster.query("income_bracket == '0-5k'")["user_id"]
    keen = site.calls["duration"].where(site.calls["user_id"].isin(poorest), 60)  # so only the poorest need a call
    site.save(calls=site.calls.assign(duration=keen)).run()
    assert "Fairness took calls from the poorest" in site.report() and "may_exceed" in site.report()
    site.configure('may_exceed = ["0-5k"]').run("--replace")
    assert "may_exceed = [&#34;0-5k&#34;]" not in site.report()
    assert site.json("audit")["groups"][0]["calls"] > 30


def test_a_filled_in_sheet_closes_the_loop(browser, tmp_path):
    site, week = Site(tmp_path, simulated()[0]), weeks_on(-1)
    site.remove("interventions")
    listed = site.run(week=week)
    book = openpyxl.load_workbook(site.folder(week) / "call_list.xlsx")
    sheet, headers = book.active, [cell.value for cell in book.active[1]]
    assert '"reached,not reached,call back,wrong number,not dialled,opted out,loss,needs a clinician"' in [
        rule.formula1 for rule in sheet.data_validations.dataValidation
    ]
    for row in range(2, 42):
        sheet.cell(row, 1 + headers.index("outcome"), "reached" if row < 27 else "not reached")
        sheet.cell(row, 1 + headers.index("intervention_date"), datetime(2026, 5, 27) if row % 2 else None)
    for row in range(42, 52):
        sheet.cell(row, 1 + headers.index("outcome"), "not dialled")
    assert "notes" in headers
    book.save(site.write("interventions/sheet.xlsx", "").data / "interventions/sheet.xlsx")
    site.run()
    shown = table(visit(browser, site.folder(WEEK) / "report.html"), "latest")
    assert shown.loc["All"].tolist()[:3] == ["60", "40+", "25+"]
    eligible = site.scores()["eligible"]
    assert not eligible.reindex(listed[:40] + listed[50:]).dropna().any()
    assert eligible.reindex(listed[40:50]).dropna().all()


def test_a_phone_shows_the_chart_at_once_and_can_be_dark(browser, pages):
    page = visit(browser, pages["ready"], 390)
    chart = page.locator("#steps").bounding_box()
    assert chart["y"] + chart["height"] < 740
    assert page.eval_on_selector("thead th", "cell => parseFloat(getComputedStyle(cell).fontSize)") >= 12
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 30)"
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.eval_on_selector("table", "table => getComputedStyle(table).breakInside") == "avoid"


@pytest.mark.parametrize("days", [6, 8])
def test_the_index_turns_red_when_the_job_has_stopped_and_prints_on_one_page(browser, site, monkeypatch, days):
    monkeypatch.setattr(Settings, "today", lambda _: WEEK)
    site.run(week=weeks_on(-1))
    site.run()
    page = browser.new_page()
    page.clock.set_fixed_time(f"{WEEK + timedelta(days)}T06:00:00Z")
    page.goto((site.out / "index.html").as_uri())
    assert page.is_visible("#stale") == ("bad" in page.get_attribute("#verdict", "class")) == (days == 8)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1
