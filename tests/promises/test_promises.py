"""Plays a programme through random moves, and checks the nine promises of docs/code.md after each.

A move changes the inputs or damages `out`, and then runs a command. For a longer search: SEEDS=100-140 pytest ...
"""

import os
import random
import shutil
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta

import pytest

from scheduler.config import Settings, load
from tests.helpers import faircall
from tests.promises.oracle import Oracle
from tests.promises.world import BUDGET, CALLERS, FIRST_WEEK, VISITORS, WEEKS, Call, Decision, World, read_table

OUTCOMES = {"reached": 8, "not reached": 4, "call back": 2, "opted out": 2, "loss": 1}
AFTER_A_VISIT = {"reached": 6, "not reached": 3, "moved away": 2, "opted out": 1, "loss": 1}
NOTES = {"": 8, "mara hua paida hua": 1, "refused iron, counselled": 1, "मायके गई है": 1, "take her name off": 1}
DECISIONS = {"no concern": 4, "loss": 1, "opted out": 1}
ACCEPT = ("--accept-feed-gap", "--accept-roster-change")
BLOCKED_BY_THE_AUDIT = 3
# Refusals that a play can rightly meet. The published list must be up to date all the same.
RIGHT_REFUSALS = ("which uses the budget", "nobody is eligible", "Another command published", "no hold of her own")
WRITES = ("replace", "link", "remove")
READS_AND_WRITES = (*WRITES, "scandir")


@contextmanager
def at_operation(number, names, action):
    """Do something just before the nth of these operations on files."""
    count = iter(range(10**6))

    def watched(real):
        def operate(*arguments, **options):
            if next(count) == number:
                action()
            return real(*arguments, **options)

        return operate

    with pytest.MonkeyPatch.context() as patch:
        for name in names:
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


class Play:
    def __init__(self, root, seed, monkeypatch):
        self.root = root
        self.rng = random.Random(seed)
        compare = [None, "no_calls", "random"][seed % 3]
        self.world = World(root, self.rng, has_team=bool(seed % 2), compare=compare, has_visits=seed % 4 in (1, 2))
        self.oracle = Oracle(self.world)
        self.printed = []  # the sheets that callers hold, each with its week
        self.reviews = []  # the sheets that the supervisor holds
        self.notes = {}  # the mother of each. No two are the same
        self.dialled = set()  # a week and a mother
        self.backup = None
        self.made = Counter()
        self.story = []
        monkeypatch.setattr(Settings, "today", lambda _: self.world.week + timedelta(days=2))

    # Commands

    def faircall(self, *words):
        self.oracle.note_inputs()
        result = faircall(*words, "--config", self.world.config)
        if result.code == 2 and any(flag in result.err for flag in ACCEPT):
            result = faircall(*words, "--config", self.world.config, *ACCEPT)
        self.story.append(f"{' '.join(map(str, words))} -> {result.code}")
        self.oracle.note_list()
        return result

    def command(self, *words):
        """Run a command, and return whether it ended well."""
        result = self.faircall(*words)
        is_right = result.code in (0, BLOCKED_BY_THE_AUDIT) or any(cause in result.err for cause in RIGHT_REFUSALS)
        self.oracle.expect(0, is_right, f"{words}: {result.err}")
        if result.code == 0:
            self.oracle.read_inputs()
        return result.code == 0

    def run(self, *words, budget=BUDGET):
        self.oracle.budgets[self.world.week].add(budget)
        known = set(self.oracle.calls)
        draws = not self.world.has_list or "--replace" in words
        ended_well = self.command("run", "--budget", budget, *words)
        if ended_well and draws:
            self.oracle.counted_at_last_draw = known
        return ended_well

    def recheck(self):
        return self.command("recheck")

    def replace(self):
        return self.run("--replace", budget=self.rng.choice([BUDGET - 2, BUDGET, BUDGET + 1]))

    def top_up(self):
        return self.run("--top-up", budget=self.rng.choice([BUDGET, BUDGET + 3, BUDGET + 6]))

    def reinstate(self):
        held = sorted(self.oracle.on_hold() & set(self.world.roster.index) - set(self.oracle.erased))
        her = self.rng.choice(held)
        self.oracle.read_inputs()
        self.oracle.reinstate(her)
        return self.command("reinstate", her)

    def forget(self, with_roster=True):
        recent = {call.mother for call in self.oracle.ever_returned if call.outcome in ("loss", "opted out")}
        pool = self.rng.choice([self.oracle.on_either_list(), recent, self.oracle.own_holds])
        her = self.rng.choice(sorted(pool - set(self.oracle.erased)) or [self.anyone()])
        if with_roster:
            self.oracle.read_inputs()
        self.oracle.erase(her, with_roster)
        result = self.faircall("forget", her)
        self.oracle.expect(0, result.code == 0, f"forget: {result.err}")
        return with_roster

    def any_command(self):
        commands = {self.recheck: 5, self.run: 2, self.replace: 2, self.top_up: 2, self.reinstate: 1, self.forget: 1}
        return self.pick(commands)()

    def pick(self, weights):
        (choice,) = self.rng.choices(list(weights), list(weights.values()))
        self.made[choice.__name__] += 1
        self.story.append(choice.__name__)
        return choice

    # Changes to the inputs

    def anyone(self):
        """Return a mother on the roster, most often one who is on the list or shares a phone with one."""
        roster = self.world.roster.drop(index=list(self.oracle.erased), errors="ignore")
        listed = roster.index.isin(self.oracle.on_either_list())
        near = roster.index[roster["phone"].isin(roster["phone"][listed])]
        return self.rng.choice(list(near if len(near) and self.rng.random() < 0.8 else roster.index))

    def _calls_from(self, sheet, week):
        rows = [row for row in sheet.to_dict("records") if (week, row["user_id"]) not in self.dialled]
        rows = rows[: self.rng.choice([2, 4, BUDGET])]
        self.dialled |= {(week, row["user_id"]) for row in rows}
        is_visit = "kind" in sheet
        usual = AFTER_A_VISIT if is_visit else OUTCOMES
        outcomes = self.rng.choices(list(usual), list(usual.values()), k=len(rows))
        pairs = zip(rows, outcomes, strict=True)
        return [
            Call(
                week,
                her,
                row["phone"],
                row.get("caller", row.get("visitor", "")),
                said,
                True,
                self._note_on(her),
                is_visit,
            )
            for row, said in pairs
            for her in [row["user_id"]]
        ]

    def _note_on(self, her):
        (note,) = self.rng.choices(list(NOTES), list(NOTES.values()))
        if note:
            note = f"{note} ({len(self.notes)})"
            self.notes[note] = her
        return note

    def _review(self, sheet):
        """She may skip a row, or decide one again on another copy."""
        notes = [text for text in sheet["text"] if text in self.notes and self.rng.random() < 0.8]
        decided = {one.note: one.decision for one in self.world.decisions}
        choices = self.rng.choices(list(DECISIONS), list(DECISIONS.values()), k=len(notes))
        pairs = zip(notes, choices, strict=True)
        self.world.return_review(
            sheet, [Decision(self.notes[note], note, decided.get(note, new)) for note, new in pairs]
        )

    def return_a_review(self):
        self._review(self.reviews[-1])

    def return_a_late_review(self):
        self._review(self.rng.choice(self.reviews))

    def return_a_sheet(self):
        """It may be of an older version, or of last week."""
        week, sheet = self.rng.choice(self.printed[-8:])
        if calls := self._calls_from(sheet, week):
            self.world.hand_in(sheet, calls)

    def type_into_the_workbook(self):
        for path in self.rng.choice([self.world.workbooks(), self.world.visit_workbooks() or self.world.workbooks()])[
            :1
        ]:
            self.world.type_into(path, self._calls_from(read_table(path), self.world.week))

    def opt_out_again(self):
        calls = [call for call in self.oracle.settled if call.outcome == "opted out" and call.week == self.world.week]
        for call in sorted(calls, key=str)[:1]:
            path = self.world.data / "interventions" / f"{self.rng.getrandbits(40):x}.csv"
            path.write_text(f"user_id,intervention_date,outcome,list_week\n{call.mother},,opted out,{call.week}\n")
            self.world.files[path] = [Call(call.week, call.mother, "", "", "opted out", False)]
            self.oracle.settled.discard(self.world.files[path][0])

    def call_someone_else(self):
        her, week = self.anyone(), self.world.week
        if (week, her) not in self.dialled:
            self.dialled.add((week, her))
            path = self.world.data / "interventions" / f"{self.rng.getrandbits(40):x}.csv"
            path.write_text(f"user_id,intervention_date,outcome\n{her},{week},reached\n")
            self.world.files[path] = [Call(week, her, "", "", "reached", False)]

    def lose_a_sheet(self):
        for path in [path for path in self.world.files if self.world.data in path.parents][-1:]:
            path.unlink()
            del self.world.files[path]

    def edit_the_roster(self):
        roster = self.world.roster
        column, value = self.rng.choice(
            [
                ("do_not_call", "yes"),
                ("exit_date", str(self.world.week)),
                ("phone", f"97{self.rng.randrange(10**8):08}"),
                ("phone", roster["phone"][self.anyone()]),
                ("phone", ""),
            ]
        )
        roster.loc[self.anyone(), column] = value

    def blank_exclusions(self):
        roster = self.world.roster
        column = self.rng.choice(["do_not_call", "exit_date"])
        marked = list(roster.index[roster[column] != ""])
        roster.loc[self.rng.sample(marked, len(marked) // 3), column] = ""

    def purge_the_roster(self):
        gone = sorted((self.oracle.own_holds | set(self.oracle.erased)) & set(self.world.roster.index))
        self.world.roster = self.world.roster.drop(index=self.rng.sample(gone, min(len(gone), 2)))

    def change_the_team(self):
        if self.world.capacity:
            self.world.capacity |= {CALLERS[0]: 7, self.rng.choice(CALLERS[1:]): self.rng.choice([0, 2, 5, 8])}
        if self.world.visit_capacity:
            self.world.visit_capacity[VISITORS[1]] = self.rng.choice([0, 1, 3])

    def ask_for_someone(self):
        self.world.must_call = {*sorted(self.world.must_call)[: self.rng.randrange(3)], self.anyone()}

    def change_the_inputs(self):
        changes = {self.return_a_sheet: 7, self.type_into_the_workbook: 2, self.edit_the_roster: 5}
        changes |= {self.blank_exclusions: 1, self.purge_the_roster: 1.5, self.change_the_team: 2}
        changes |= {self.ask_for_someone: 2, self.lose_a_sheet: 1.5, self.call_someone_else: 1, self.opt_out_again: 2}
        changes |= {self.return_a_review: 4, self.return_a_late_review: 2}
        self.pick(changes)()
        self.world.save()

    # Moves. Each returns whether its last command ended well.

    def an_ordinary_day(self):
        self.change_the_inputs()
        return self.any_command()

    def next_week(self):
        weeks = self.rng.choice([1, 1, 1, 2])  # or one is skipped
        if self.world.week + timedelta(weeks=weeks) >= FIRST_WEEK + timedelta(weeks=WEEKS):
            return self.recheck()
        shutil.rmtree(self.root / "sunday", ignore_errors=True)
        shutil.copytree(self.world.out, self.root / "sunday")
        self.backup = self.oracle.back_up()
        self.world.begin_week(self.world.week + timedelta(weeks=weeks))
        self.oracle.begin_week()
        return self.run()

    def copy_a_backup_over(self):
        shutil.copytree(self.world.out, self.root / "earlier")
        self.settle(self.an_ordinary_day() and self.forget())
        shutil.copytree(self.root / "earlier", self.world.out, dirs_exist_ok=True)
        shutil.rmtree(self.root / "earlier")
        return self.any_command()

    def restore_last_sunday(self):
        """As the manual says: the newest holds and erasures are kept."""
        if not self.backup:
            return self.recheck()
        out = self.world.out
        out.rename(self.root / "broken")
        shutil.copytree(self.root / "sunday", out)
        for name in ("holds", "erased"):
            if (self.root / "broken" / name).exists():
                shutil.copytree(self.root / "broken" / name, out / name, dirs_exist_ok=True)
        shutil.rmtree(self.root / "broken")
        files = self.world.files
        self.world.files = {path: files[path] for path in files if self.world.folder() not in path.parents}
        self.oracle.restore(self.backup)
        return self.run()

    def damage_the_week(self):
        folder = self.world.folder()
        archives = sorted(folder.glob("version-*.zip"), key=lambda path: int(path.stem.partition("-")[2]))
        version = self.world.json("manifest.json")["version"]
        if not archives or archives[-1].name != f"version-{version}.zip":  # only one copy is left
            return self.recheck()
        before = self.world.call_list()
        lost = self.rng.choice([archives[-1], archives[0], folder / "manifest.json", folder / "call_list.csv"])
        lost.write_bytes(b"junk") if self.rng.random() < 0.5 else lost.unlink()
        ended_well = self.run()
        self.oracle.expect(7, self.world.call_list().equals(before), f"the list changed when {lost.name} was lost")
        return ended_well

    def lose_a_record(self):
        self.settle(self.an_ordinary_day())
        for folder in (self.world.out / name for name in self.rng.sample(["holds", "erased"], 2)):
            if folder.exists():
                folder.rename(self.root / "lost")
                noticed = self.faircall("recheck").code != 0
                self.oracle.expect(5, noticed, f"the loss of {folder.name}/ went unnoticed")
                shutil.copytree(self.root / "lost", folder, dirs_exist_ok=True)
                shutil.rmtree(self.root / "lost")
        return self.recheck()

    def forget_with_no_roster(self):
        (self.world.data / "beneficiaries.csv").unlink()
        self.forget(with_roster=False)
        self.purge_the_roster()
        self.world.save()
        return self.any_command()

    def kill_a_command(self):
        def kill():
            raise KeyboardInterrupt

        self.change_the_inputs()
        self.oracle.budgets[self.world.week].add(BUDGET + 3)
        words = self.rng.choice([["recheck"], ["run", "--replace"], ["run", "--top-up", "--budget", BUDGET + 3]])
        with at_operation(self.rng.randrange(16), WRITES, kill):
            self.faircall(*words)
        return self.rng.choice([self.run, self.recheck])()

    def two_commands_at_once(self):
        """The second runs from start to end, at a chosen point of the first."""
        ended_well = []

        def second():
            self.story.append("meanwhile")
            if self.world.has_list:
                self.pick({self.return_a_sheet: 1, self.edit_the_roster: 1, self.ask_for_someone: 0.3})()
                self.world.save()
            ended_well.append(self.pick({self.recheck: 2, self.replace: 1, self.top_up: 1, self.forget: 3})())

        self.change_the_inputs()
        names, last = self.rng.choice([(WRITES, 16), (READS_AND_WRITES, 150)])
        with at_operation(self.rng.randrange(last), names, second):
            ended_well.append(self.any_command())
        return all(ended_well)

    def settle(self, ended_well):
        """Check the promises. After a command that was refused, a person runs another."""
        if not ended_well:
            ended_well = self.recheck() if self.world.has_list else self.run(budget=4 * BUDGET)
        assert ended_well, self.oracle.broken
        self.oracle.check(explain=lambda her: faircall("explain", her, "--config", self.world.config).out)
        for path in self.world.workbooks() + self.world.visit_workbooks():
            self.printed.append((self.world.week, read_table(path).assign(outcome="")))
        self.reviews.append(read_table(self.world.folder() / "review.xlsx"))
        self.printed = self.printed or [(self.world.week, self.world.call_list())]

    def announce(self):
        from scheduler.orchestration import announcing

        self.oracle.check_announcements(
            announcing.claim_new_events(load(self.world.config), self.oracle.events, "a DAG run")
        )

    def play(self, count):
        moves = {self.an_ordinary_day: 14, self.next_week: 4, self.two_commands_at_once: 5, self.kill_a_command: 1.5}
        moves |= {self.copy_a_backup_over: 1, self.restore_last_sunday: 1.5, self.damage_the_week: 2}
        moves |= {self.lose_a_record: 0.7, self.forget_with_no_roster: 0.7}
        self.settle(self.run())
        for _ in range(count):
            self.settle(self.pick(moves)())
            self.announce()
            assert not self.oracle.broken, self.story[-14:]


def _seeds():
    if "SEEDS" in os.environ:
        first, last = map(int, os.environ["SEEDS"].split("-"))
        return [(seed, 40) for seed in range(first, last + 1)]
    # These four seeds play with and without a team, and with and without visits.
    return [(1, 15), *(pytest.param(seed, 25, marks=pytest.mark.slow) for seed in (2, 3, 4))]


@pytest.mark.parametrize(("seed", "moves"), _seeds())
def test_the_promises_hold_after_every_move(tmp_path, monkeypatch, seed, moves):
    play = Play(tmp_path, seed, monkeypatch)
    play.play(moves)
    assert play.oracle.calls and len(play.made) > 10
    assert any(play.oracle.ever_to_visit.values()) == play.world.has_visits
