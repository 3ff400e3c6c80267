"""Drives random programmes through weeks that go wrong, and recounts what the pages, tables and commands say.

The recount uses the inputs, the lists and scores.parquet, and no code of the report. For more: SEEDS=10-40 pytest ...
"""

import functools
import http.server
import io
import os
import random
import re
import shutil
import threading
from collections import Counter
from datetime import timedelta
from html import unescape
from urllib.parse import urljoin
from urllib.request import urlopen

import pandas as pd
import pytest
from scipy.stats import entropy

from scheduler.config import Settings
from tests.helpers import Site, simulated, weeks_on, without_features
from tests.report.test_first_screen import text

POOREST = "0-5k"
FIRST = weeks_on(-4)
HELD = 3


def numbers(words):
    return [float(number.replace(",", "")) for number in re.findall(r"(?<![\w>.-])\d[\d,]*(?:\.\d+)?(?![\w-])", words)]


def table(page, name):
    rows = re.findall(r"<tr.*?</tr>", re.search(rf'<table id="{name}".*?</table>', page, re.S)[0], re.S)
    cells = [[text(cell) for cell in re.findall(r"<t[hd].*?</t[hd]>", row, re.S)] for row in rows]
    return pd.DataFrame(cells[1:], columns=cells[0]).set_index(cells[0][0])


def as_shown(known, unknown):
    return "not known" if unknown and not known else f"{known}{'+' * bool(unknown)}"


class Programme:
    def __init__(self, root, seed, monkeypatch):
        self.rng = rng = random.Random(seed)
        tables = without_features(simulated(call_share=0)[0])
        del tables["interventions"]
        roster = tables["beneficiaries"].assign(registration_date="2025-10-06", end_date="2027-06-01", exit_date="")
        roster["language"] = (roster["income_bracket"] == POOREST).map({True: "Urdu", False: "Hindi"})
        tables["beneficiaries"] = roster.assign(do_not_call="", user_id=roster["user_id"].astype(str))
        self.site = Site(root / "site", tables)
        self.income = self.site.roster.set_index("user_id")["income_bracket"].fillna("unknown")
        self.week = FIRST
        self.team = (
            {"Uma": (rng.choice([0, 3, 15]), "Urdu"), "Vani": (30, "Hindi"), "Zoya": (30, "Hindi")} if seed % 2 else {}
        )
        compare = [None, None, "staff", "no_calls", "random"][seed % 5]
        self.trial = (
            f'[trial]\nname = "t"\nstart = {FIRST}\nend = {weeks_on(-2)}\nholdout = 0.25\ncompare = "{compare}"'
            * bool(compare)
        )
        self.had_trial = bool(compare)
        self.must_call = set()
        self.out_with_callers = {}  # sheets, by week
        self.outcomes = {}  # by week: those that had come back when the newest list was drawn
        self.returned = {}
        self.made = Counter()
        monkeypatch.setattr(Settings, "today", lambda _: self.week + timedelta(2))

    def save(self, site, budget, settings="", team=None):
        site.configure(f"{settings}\n{self.trial}", budget)
        site.write("calls.parquet", site.calls[site.calls["startdatetime"] < str(self.week)].to_parquet())
        site.write("must_call.csv", "\n".join(["user_id", *sorted(self.must_call), ""]))
        if team := team or self.team:
            rows = [f"{name},{capacity},{language}" for name, (capacity, language) in team.items()]
            site.write("callers.csv", "\n".join(["caller,capacity,language", *rows, ""]))

    def command(self, *words, budget=60):
        self.save(self.site, budget)
        result = self.site.do(*words, week=self.week)
        assert result.code in (0, HELD) or "uses the budget" in result.err, result.err
        if result.code == HELD:
            self.made["held"] += 1
            self.follow_advice(result.err, words, budget)
        elif result.code == 0 and words[0] == "run" and "Published" in result.err:
            self.outcomes = dict(self.returned)
        self.check(result)
        return result.code == 0

    def follow_advice(self, said, words, budget):
        """Try each remedy on a copy of the programme."""
        remedies = [{"settings": f"kl_threshold = {value}"} for value in re.findall(r"kl_threshold = ([\d.]*\d)", said)]
        remedies += [{"budget": int(value)} for value in re.findall(r"budget = (\d+)", said)]
        for calls, languages in re.findall(r"(\d+) more calls? a week for mothers with language (.*?)\.", said):
            remedies.append({"team": self.team | {"New": (int(calls), languages.replace(" or ", ";"))}})
        if "with both" in said:
            remedies = [remedies[0] | remedies[1]]
        assert remedies, said
        for remedy in remedies:
            copy = self.site.root.parent / "copy"
            shutil.copytree(self.site.root, copy)
            site = Site(copy, self.site.tables)
            self.save(site, **({"budget": budget} | remedy))
            result = site.do(*words, week=self.week)
            assert result.code == 0, (said, remedy, result.err)
            shutil.rmtree(copy)
            self.made[f"advice on {next(iter(remedy))}"] += 1

    # The recount

    def check(self, result):
        site, week = self.site, self.week
        page, index = site.report(week), (site.out / "index.html").read_text()
        heading = re.search(r'id="verdict" class="box (\w+)">\s*<h2>. (.*?)</h2>', page)
        on_index = re.search(r'id="verdict" class="box (\w+)".*?<h2>. (.*?)</h2>', index, re.S)
        assert on_index[2].partition(";")[0] == heading[2] and (on_index[1] == heading[1] or ";" in on_index[2])
        assert "infinite" not in page + index and "would add little" not in page
        if not (site.folder(week) / "call_list.csv").exists():
            assert heading.groups() == ("bad", "Blocked by the audit: no list") and "passes the audit" not in page
            return
        if result.code == 0:
            assert re.search(rf"Version {site.json('manifest', week)['version']}:[^\n]* {heading[2]}\.", result.out)
        scores = site.scores(week)
        passed = self.check_audit(page, scores)
        assert (heading[1] != "bad" and "break the audit" not in heading[2]) == passed == ("passes the audit" in page)
        assert (heading[1] == "ready") == (
            passed and "<li>" not in re.search('id="verdict".*?</section>', page, re.S)[0]
        )
        self.check_the_list(page, scores, is_current=result.code == 0)
        self.check_earlier_weeks(page, index)
        assert (
            ("In the trial t" in page or "The trial t" in page)
            == self.had_trial
            == ("he trial t" in text(index, "answer"))
        )

    def groups(self, week):
        """Return each mother's group in a week's audit."""
        audit = self.site.json("audit", week)
        return self.income.map({label: group["group"] for group in audit["groups"] for label in group["members"]})

    def check_audit(self, page, scores):
        audit = self.site.json("audit", self.week)
        groups = self.groups(self.week)
        shown = table(page, "groups-1")
        counted = {*self.site.listed(self.week), *scores.index[scores["dialled"]]}
        calls = groups[sorted(counted)].value_counts().reindex(shown.index, fill_value=0)
        enrolled = groups[scores.index].value_counts()[shown.index]
        expected = [
            enrolled.map("{:,}".format),
            *[(enrolled / len(scores)).map("{:.1%}".format)] * 2,
            calls.astype(str),
        ]
        expected += [(calls / len(counted)).map("{:.1%}".format), (100 * calls / enrolled).map("{:.1f}".format)]
        assert shown.T.to_numpy().tolist() == [column.tolist() for column in expected]
        assert numbers(text(page, "counts", "div>\n</div"))[::2] == [len(scores), len(counted)]
        gap = entropy(enrolled, calls)
        floors = [group["floor"] for group in audit["groups"]]
        passed = bool(gap <= audit["threshold"] and (calls >= floors).all())
        if passed:
            assert numbers(re.search(r"has [\d,]+ calls? and passes.*?limit", text(page))[0]) == pytest.approx(
                [len(counted), gap], abs=6e-5
            )
        return passed

    def check_the_list(self, page, scores, is_current):
        site, week = self.site, self.week
        asked = int((scores["must_call"] & scores["selected"]).sum())
        assert numbers(text(page, "must-call"))[0] == asked if asked else 'id="must-call"' not in page
        path = site.folder(week) / "withdrawn.csv"
        if path.exists():
            reasons = pd.read_csv(path)["reason"].value_counts()
            said = text(page, "withdrawn")
            assert numbers(said)[0] == reasons.sum() and all(f"{count} {why}" in said for why, count in reasons.items())
        if follow_up := len(site.follow_up(week)):
            assert numbers(text(page, "follow-up")) == [follow_up]
        if self.team and is_current:
            capacities = [capacity for capacity, _ in self.team.values() if capacity]
            assert numbers(text(page, "capacity"))[:2] == [len(capacities), sum(capacities)]
        if not site.json("summary", week)["topped_up"] and not scores["dialled"].any():
            assert numbers(text(page, "cost"))[0] == round(scores["probability"] @ scores["index"])
            assert (
                POOREST not in set(self.groups(week))
                or numbers(text(page, "fairness"))[-1] == (self.income[scores.index[scores["drawn"]]] == POOREST).sum()
            )
        else:
            assert ("topped up" in text(page, "cost")) == site.json("summary", week)["topped_up"]

    def check_earlier_weeks(self, page, index):
        weeks = [week for week in self.out_with_callers if week < self.week]
        if not weeks:
            return
        places = pd.concat(
            pd.DataFrame(
                {"week": week, "user_id": sorted({*self.site.listed(week), *said.index[said.isin(["done", "busy"])]})}
            ).assign(outcome=lambda rows, said=said: rows["user_id"].map(said).fillna(""))
            for week in weeks
            for said in [self.outcomes.get(week, pd.Series(dtype="str"))]
        )
        places = places.assign(
            group=places["user_id"].map(self.groups(self.week)),
            listed=1,
            dialled=places["outcome"].isin(["done", "busy"]),
            reached=places["outcome"] == "done",
            unknown=places["outcome"] == "",
        )

        def counts(rows):
            unknown = rows["unknown"].sum()
            return [str(len(rows)), as_shown(rows["dialled"].sum(), unknown), as_shown(rows["reached"].sum(), unknown)]

        steps = ["Listed", "Dialled", "Reached"]
        for shown, rows in (
            (table(index, "reached"), places),
            (table(page, "latest"), places[places["week"] == weeks[-1]]),
        ):
            assert shown.loc["All", steps].tolist() == counts(rows)
            assert all(shown.loc[group, steps].tolist() == counts(own) for group, own in rows.groupby("group"))
        flat = pd.read_csv(self.site.out / "tables/groups.csv", dtype=str, keep_default_na=False).set_index(
            ["week", "group"]
        )
        for week, rows in places.groupby("week"):
            for group, own in rows.groupby(rows["user_id"].map(self.groups(week))):
                expected = [cell.replace("not known", "").rstrip("+") for cell in counts(own)] + [
                    str(own["unknown"].sum())
                ]
                assert flat.loc[(str(week), group), ["listed", "dialled", "reached", "no_outcome"]].tolist() == expected

        focus = unescape(re.search('class="label">(.*?)<', page)[1])
        in_focus = self.groups(self.week) == focus
        assert ("How the poorest fare" in page) == (focus == POOREST) or POOREST in focus.split(" + ")
        sizes = pd.concat(in_focus[self.site.scores(week).index] for week in weeks).value_counts()
        listed = in_focus[places["user_id"]].value_counts().reindex([True, False], fill_value=0) / sizes
        assert numbers(text(page, "words"))[0] == pytest.approx(listed[True] / listed[False], abs=0.0051)
        not_back = places["unknown"][places["week"] == self.week - timedelta(weeks=1)].sum()
        assert numbers(text(page, "not-back")) == [not_back] if not_back else "not-back" not in page
        assert not (not_back and "raised no warning" in page)
        served = numbers(text(index, "quarter", "div>\n</div"))
        assert served[1:] == [places["user_id"][places["reached"]].nunique(), places["dialled"].sum()]

    # The moves

    def begin_week(self):
        while not self.command("run", budget=self.rng.choice([60, 60, 9, 14])):
            if self.team and self.rng.random() < 0.5:
                self.team["Uma"] = (15, "Urdu")

    def next_week(self):
        self.out_with_callers[self.week] = self.site.sheet(self.week)
        for week, sheet in self.out_with_callers.items():  # some come late, and some never
            if week not in self.returned and self.rng.random() < 0.6:
                sheet = sheet.assign(
                    outcome=self.rng.choices(["done", "busy", "not dialled", ""], [5, 3, 1, 1], k=len(sheet))
                )
                self.site.hand_in(sheet, f"{week}.csv")
                self.returned[week] = sheet["outcome"]
        self.week += timedelta(weeks=1)
        self.must_call = set()
        if self.week > weeks_on(-1):
            self.trial = ""
        self.begin_week()

    def opt_out(self):
        self.site.edit(self.rng.sample(self.site.listed(self.week), 2), do_not_call="yes")
        self.command("recheck")

    def change_the_team(self):
        if self.team:
            self.team["Uma"] = (self.rng.choice([0, 3, 15, 15]), "Urdu")
        self.command("recheck")

    def top_up(self):
        self.must_call.add(self.rng.choice(self.site.scores(self.week).query("not selected").index))
        self.command("run", "--top-up", budget=70)

    def hold_a_replacement(self):
        self.command("run", "--replace", budget=9)

    def play(self):
        self.begin_week()
        while True:
            for move in self.rng.choices(
                [self.opt_out, self.change_the_team, self.top_up, self.hold_a_replacement], k=2
            ):
                move()
            if self.week == weeks_on(0):
                return
            self.next_week()


def _seeds():
    if "SEEDS" in os.environ:
        first, last = map(int, os.environ["SEEDS"].split("-"))
        return list(range(first, last + 1))
    # These seeds play with no trial, and with each of three comparisons.
    return [7, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 3, 4))]


@pytest.mark.parametrize("seed", _seeds())
def test_the_pages_tables_and_commands_stay_true_and_their_advice_works(tmp_path, monkeypatch, seed):
    programme = Programme(tmp_path, seed, monkeypatch)
    programme.play()
    assert programme.made["held"]


class _NoFolders(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if os.path.isdir(self.translate_path(self.path)):
            self.send_error(404)
            return io.BytesIO()
        return super().send_head()

    def log_message(self, *_):
        pass


@pytest.mark.slow
@pytest.mark.fitted
def test_every_link_works_on_a_server_that_lists_no_folders(site):
    site.write("callers.csv", "caller,capacity\nUma #1,40\nआशा,40\n").configure("visit_budget = 40")
    site.do("backfill", "--from", weeks_on(-5), "--to", weeks_on(-4))
    site.do("run", "--budget", 9, week=weeks_on(-2))
    site.run(week=weeks_on(-1))
    site.edit(site.run()[:2], do_not_call=True).do("recheck")
    assert site.do("run", "--replace", "--budget", 30, "--visit-budget", 9, "--seed", 1).code in (0, 2, HELD)
    site.configure("kl_threshold = 0").do("run", "--replace")
    assert site.configure().do("evaluate").code == 0

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_NoFolders, directory=site.out))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    root = f"http://127.0.0.1:{server.server_port}/"
    pages, due = {}, [f"{root}index.html"]
    try:
        while due:
            url, _, anchor = due.pop().partition("#")
            if url not in pages:
                with urlopen(url) as response:
                    pages[url] = response.read().decode() if url.endswith(".html") else ""
                due += [urljoin(url, unescape(href)) for href in re.findall('<a href="(.*?)"', pages[url])]
            assert not anchor or f'id="{anchor}"' in pages[url]
    finally:
        server.shutdown()
    assert {root + str(path.relative_to(site.out)) for path in site.out.rglob("*.html")} <= set(pages)
    assert f"{root}weeks/{weeks_on(0)}/held/report.html" in pages and sum("/sheets/" in url for url in pages) == 4
    assert f"url=../weeks/{weeks_on(0)}/report.html" in pages[f"{root}links/weeks-after-{weeks_on(-1)}.html"]
