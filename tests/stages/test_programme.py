"""Plays a programme through random commands, sheets, edits and kills, beside a plain account of who must not be phoned.

The account shares no code with Faircall. It knows only what was in the inputs when a command could read them.
"""

import os
import random
import re
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta

import pandas as pd
import pytest

from tests.helpers import Site, assert_whole, simulated, weeks_on

REST = 4
RETRY = 1  # weeks of rest after a call that she did not pick up
TYPED = {
    "reached": ["reached", "done", "✓", "हाँ"],
    "missed": ["no-answer", "busy"],
    "call back": ["call back later"],
    "not dialled": ["not dialled"],
    "blank": [""],
    "loss": ["loss", "baby died"],
    "opted out": ["opted out"],
    "wrong number": ["wrong number"],
    "doubt": ["gaon gayi"],
}
WEIGHTS = [8, 4, 1, 2, 3, 1, 1, 1, 0.4]
HOLDS = ("loss", "opted out", "wrong number", "doubt")


@contextmanager
def killed_at(operation, monkeypatch):
    """Stops the command at its nth change to a file."""
    count = iter(range(operation))

    def dying(real):
        def operate(*arguments, **options):
            if next(count, None) is None:
                raise KeyboardInterrupt
            return real(*arguments, **options)

        return operate

    with monkeypatch.context() as patch:
        for name in ("replace", "link", "remove"):
            patch.setattr(os, name, dying(getattr(os, name)))
        yield


class Play:
    def __init__(self, root, seed, monkeypatch):
        tables = simulated(mothers=250, weeks=14, call_share=0)[0]
        del tables["interventions"]
        self.site = Site(root, tables).configure("kl_threshold = 1", budget=15)
        self.site.roster["exit_date"] = pd.NaT
        self.site.save(beneficiaries=self.site.roster)
        self.rng = random.Random(seed)
        self.monkeypatch = monkeypatch
        self.week = weeks_on(-8)
        self.lists = {}  # by week: everyone on any version
        self.sheets = {}  # by file: its week, and each mother's outcome and number
        self.out_with_callers = []
        self.holds = set()  # (mother, outcome, week, number), once a command has read them
        self.calls = set()  # the same. Faircall remembers what came of a call, though its sheet is then lost
        self.lifted = set()
        self.done = Counter()

    @property
    def roster(self):
        return self.site.roster.set_index(self.site.roster["user_id"].astype(str))

    def in_sheets(self):
        return {(her, kind, week, number) for week, rows in self.sheets.values() for her, kind, number in rows}

    def must_not_be_phoned(self):
        roster = self.roster
        gone = roster["do_not_call"].astype(bool) | roster["exit_date"].notna() | (roster["phone"] == "")
        barred = set(roster.index[gone])
        refused = set(roster["phone"][roster["do_not_call"].astype(bool)])
        for her, kind, _, number in self.holds - self.lifted:
            if kind != "wrong number" or roster["phone"][her] == number:
                barred.add(her)
            if kind == "opted out":
                refused.add(number)
        barred |= set(roster.index[roster["phone"].isin(refused)])
        for back in range(1, REST + 1):
            week = self.week - timedelta(weeks=back)
            said = {(her, kind) for her, kind, day, _ in self.in_sheets() | self.calls if day == week}
            frees = ("not dialled", "call back", "missed") if back > RETRY else ("not dialled", "call back")
            barred |= self.lists.get(week, set()) - {her for her, kind in said if kind in frees}
        return barred

    def state(self):
        folder = self.site.folder(self.week)
        names = ("manifest.json", "call_list.csv", "follow_up.csv")
        return {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}

    def note_the_list(self):
        if "call_list.csv" in self.state():
            self.lists.setdefault(self.week, set()).update(self.site.listed(self.week))

    def read_the_sheets(self):
        self.holds |= {row for row in self.in_sheets() if row[1] in HOLDS}
        self.calls |= {row for row in self.in_sheets() if row[1] in ("missed", "call back")}

    def command(self, *words):
        before = self.state()
        result = self.site.do(*words, week=self.week)
        if "have vanished" in result.err and "--accept-feed-gap" not in words:  # once accepted, it is a warning
            assert result.code == 2 and self.state() == before
            self.done["vanished"] += 1
            return self.command(*words, "--accept-feed-gap")
        assert result.code == 0, result.err
        self.note_the_list()
        assert_whole(self.site.folder(self.week))
        return result.out + result.err, before, self.state()

    def check_the_list(self):
        self.read_the_sheets()
        listed = self.site.sheet(self.week)
        assert not sorted(set(listed.index) & self.must_not_be_phoned())
        assert listed["phone"].is_unique and listed["phone"].to_dict() == self.roster["phone"][listed.index].to_dict()
        enrolled = set(self.site.scores(self.week).index) - set(self.roster.index[self.roster["exit_date"].notna()])
        certain = {her for her, kind, *_ in self.holds - self.lifted if kind == "loss"}
        assert (certain & enrolled) - set(self.roster.query("do_not_call").index) <= set(self.site.follow_up(self.week))

    def run(self, *words):
        said, before, after = self.command("run", *words)
        assert ("and stands" in said) == (before == after)
        if "Published version" in said:
            self.check_the_list()
        else:
            self.recheck()

    def replace(self):
        self.run("--replace", "--seed", self.rng.randrange(99))

    def recheck(self):
        listed = set(self.site.listed(self.week)) if "call_list.csv" in self.state() else set()
        said, before, after = self.command("recheck")
        assert ("Nothing changed" in said) == (before == after)
        if "interrupted" not in said:
            assert ("Give callers the new list" in said) == (before["call_list.csv"] != after["call_list.csv"])
            now = set(self.site.listed(self.week))
            counts = re.search(r"(\d+) withdrawn and (\d+) added", said)
            assert tuple(map(int, counts.groups() if counts else (0, 0))) == (len(listed - now), len(now - listed))
            self.done["withdrawn"] += len(listed - now)
        self.check_the_list()

    def kill(self):
        words = self.rng.choice(
            [["recheck"], ["run", "--replace", "--accept-feed-gap", "--seed", self.rng.randrange(99)]]
        )
        self.edit()
        with killed_at(self.rng.randrange(14), self.monkeypatch):
            self.done["killed"] += self.site.do(*words, week=self.week).code == 1
        self.note_the_list()
        self.rng.choice([self.run, self.recheck])()

    def next_week(self):
        if self.week < weeks_on(0):
            self.week += timedelta(7)
        self.run()
        if not any(sheet["list_week"].iloc[0] == str(self.week) for sheet in self.out_with_callers):
            sheet = self.site.sheet(self.week)
            self.out_with_callers += [sheet[:8], sheet[8:]]

    def return_a_sheet(self):
        """Any caller's part of any week's, so late and partial ones too."""
        waiting = [sheet for sheet in self.out_with_callers if sheet.index[0] not in self.done]
        if not waiting:
            return
        sheet = self.rng.choice(waiting)
        self.done[sheet.index[0]] += 1
        week = pd.Timestamp(sheet["list_week"].iloc[0]).date()
        kinds = self.rng.choices(list(TYPED), WEIGHTS, k=len(sheet))
        if week.toordinal() in self.done or kinds.count("doubt") > 1:  # more would stop the run
            kinds = ["reached" if kind == "doubt" else kind for kind in kinds]
        self.done[week.toordinal()] += 1
        dates = [
            self.rng.choice(["", f"{week:%d/%m}", "2026-01-02"]) if kind in ("reached", "missed") else ""
            for kind in kinds
        ]
        name = f"{week}-{sheet.index[0]}{self.rng.choice(['.csv', '.xlsx'])}"
        outcomes = [self.rng.choice(TYPED[kind]) for kind in kinds]
        self.site.hand_in(sheet.assign(outcome=outcomes, intervention_date=dates), name)
        self.sheets[name] = week, list(zip(sheet.index, kinds, sheet["phone"], strict=True))

    def lose_a_sheet(self):
        if self.sheets:
            name = self.rng.choice(sorted(self.sheets))
            del self.sheets[name]
            (self.site.data / "interventions" / name).unlink()

    def edit(self):
        her = self.rng.choice(self.site.listed(self.week) + sorted(her for her, *_ in self.holds))
        changes = [
            {"do_not_call": True},
            {"exit_date": pd.Timestamp(self.week)},
            {"phone": f"98{self.rng.randrange(10**8):08}"},
            {"phone": self.rng.choice(self.roster["phone"].tolist())},
            {"phone": ""},
        ]
        self.site.edit(her, **self.rng.choice(changes))

    def reinstate(self):
        self.read_the_sheets()
        lasting = sorted(hold for hold in self.holds - self.lifted if hold[1] != "wrong number")
        self.site.do("reinstate", "nobody", week=self.week)  # it has read the sheets all the same
        if lasting:
            her = self.rng.choice(lasting)[0]
            assert "Lifted her hold" in self.site.do("reinstate", her, week=self.week).out
            self.lifted |= {hold for hold in self.holds if hold[0] == her}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAYS", 2))))
def test_nobody_held_excluded_or_resting_is_listed_and_messages_are_true(tmp_path, monkeypatch, seed):
    play = Play(tmp_path, seed, monkeypatch)
    moves = {play.next_week: 3, play.return_a_sheet: 7, play.recheck: 4, play.edit: 4, play.replace: 1, play.run: 1}
    moves |= {play.kill: 2, play.lose_a_sheet: 1.5, play.reinstate: 1}
    play.next_week()
    for move in play.rng.choices(list(moves), list(moves.values()), k=60):
        move()
    assert play.holds and play.done["withdrawn"] and len(play.lists) > 2
