"""Judges what is in `out` against the nine promises. It shares no code with Faircall.

It knows only what was in the inputs when a command could read them, and what a person decided.
"""

from collections import Counter, defaultdict
from copy import deepcopy
from datetime import timedelta

import pandas as pd

from tests.promises.world import VISIT_BUDGET, contents, read_table

REST = timedelta(weeks=4)
RETRY_WEEKS = 1


class Oracle:
    def __init__(self, world):
        self.world = world
        self.broken = []  # the promise's number, and what is wrong
        self.calls = set()  # that a command has read
        self.ever_returned = set()
        self.own_holds = set()  # mothers
        self.refusals = set()  # a mother, and a number that she had when she had opted out
        self.reinstated_on = set()  # a mother, and the number that she had then
        self.settled = set()  # calls whose outcome a person has overruled
        self.decisions = set()  # that a command has read
        self.cleared = set()  # notes
        self.erased = {}  # what must be found nowhere, by mother
        self.asked_for = defaultdict(set)  # by week, as are the next six
        self.budgets = defaultdict(set)
        self.ever_listed = defaultdict(set)
        self.ever_to_visit = defaultdict(set)
        self.last_list = {}
        self.enrolled = {}
        self.published = {}  # the counts in tables/weeks.csv
        self.counted_at_last_draw = set()
        self.version = 0
        self.events = []
        self._clean_files = set()
        self._own_names = world.roster["name"].drop_duplicates(keep=False)

    def expect(self, promise, holds, what):
        if not holds:
            self.broken.append((promise, f"week of {self.world.week}: {what}"))

    # What has happened

    def note_inputs(self):
        self.asked_for[self.world.week] |= self.world.must_call
        self.ever_returned |= {call for calls in self.world.files.values() for call in calls}

    def read_inputs(self):
        """A command has ended well, so it has read all that is in the inputs now."""
        roster = self.world.roster
        self.calls |= {call for calls in self.world.files.values() for call in calls}
        for call in self.calls - self.settled:
            if call.outcome in ("loss", "opted out"):
                self.own_holds.add(call.mother)
            if call.outcome == "opted out" and call.from_list:
                self.refusals.add((call.mother, call.phone))
        self._read_decisions()
        opted_out = roster[roster["do_not_call"] == "yes"]
        self.own_holds |= {*opted_out.index, *roster.index[roster["exit_date"] != ""]}
        self.refusals |= set(opted_out["phone"].items())

    def _read_decisions(self):
        for one in self.world.decisions - self.decisions:
            self.cleared.add(one.note)
            if one.decision != "no concern":
                self.own_holds.add(one.mother)
        self.decisions |= self.world.decisions

    def note_list(self):
        if self.world.has_list:
            self.ever_listed[self.world.week] |= set(self.world.call_list().index)
            self.ever_to_visit[self.world.week] |= set(self.world.visit_list().index)

    def on_either_list(self):
        return self.ever_listed[self.world.week] | self.ever_to_visit[self.world.week]

    def reinstate(self, her):
        if notes := self.unreviewed().get(her):  # they are lifted first, and alone
            self.cleared |= notes
            return
        self.settled |= {call for call in self.calls if call.mother == her}
        self.own_holds.discard(her)
        self.refusals = {(mother, number) for mother, number in self.refusals if mother != her}
        self.reinstated_on.add((her, self.world.roster["phone"].get(her)))

    def erase(self, her, with_roster):
        self.erased[her] = [her.encode()]
        if her in self._own_names:
            self.erased[her].append(self._own_names[her].encode())
        if with_roster and her in self.departed():
            self.own_holds |= self.same_mother({her})
        self._clean_files.clear()

    def back_up(self):
        return deepcopy((self.calls, self.counted_at_last_draw, self.published))

    def restore(self, backup):
        """`out` is as it was last Sunday, but for its holds and erasures."""
        self.calls, self.counted_at_last_draw, self.published = deepcopy(backup)
        self.ever_listed.pop(self.world.week, None)
        self.ever_to_visit.pop(self.world.week, None)
        self.version = 0

    def begin_week(self):
        self.version = 0

    # What follows from it

    def same_mother(self, mothers):
        roster = self.world.roster[self.world.roster["phone"] != ""]
        person = roster["phone"] + roster["name"]
        return set(roster.index[person.isin(person[person.index.isin(mothers)])])

    def unreviewed(self):
        """Return the notes that nobody has decided on, by mother."""
        notes = defaultdict(set)
        for call in self.calls:
            if call.note and call.note not in self.cleared and call.mother not in self.erased:
                notes[call.mother].add(call.note)
        return dict(notes)

    def departed(self):
        roster = self.world.roster
        lost = {call.mother for call in self.calls - self.settled if call.outcome == "loss"}
        return (lost | set(roster.index[roster["exit_date"] != ""])) - set(self.erased)

    def excluded_now(self, without_a_phone=True):
        roster = self.world.roster
        refused = roster["phone"][roster["do_not_call"] == "yes"]
        gone = (roster["do_not_call"] == "yes") | (roster["exit_date"] != "") | roster["phone"].isin({*refused} - {""})
        gone |= (roster["phone"] == "") & without_a_phone
        return set(roster.index[gone]) | self.same_mother(self.departed())

    def on_hold(self):
        numbers = {number for _, number in self.refusals}
        phones = self.world.roster["phone"].items()
        return self.own_holds | {pair[0] for pair in phones if pair[1] in numbers and pair not in self.reinstated_on}

    def resting(self):
        week = self.world.week
        rest = {"not reached": timedelta(weeks=RETRY_WEEKS), "call back": timedelta(0)}
        recent = {call.mother for call in self.calls if week - rest.get(call.outcome, REST) <= call.week < week}
        return self.same_mother(recent - set(self.erased))

    def dialled_from_list(self, week, calls):
        return {call.mother for call in calls if call.week == week and not call.is_visit} & self.ever_listed[week]

    # The promises

    def check(self, explain):
        world = self.world
        call_list = world.call_list()
        calls = [call for call in self.calls if call.week == world.week and not call.is_visit]
        # Faircall may know of more calls than a command that ended well has read.
        returned = {call.mother for call in self.ever_returned if call.week == world.week}
        undialled = call_list[~call_list.index.isin(returned)]
        self.check_budget(calls, undialled)
        self.check_phones(calls, undialled, call_list)
        self.check_who_is_listed(call_list, explain)
        self.check_the_past(call_list)
        self.expect(5, not (held := self.on_hold() & set(call_list.index)), f"{held} had opted out or left")
        self.check_notes(call_list)
        if world.has_visits:
            self.check_visits(call_list, undialled, returned, explain)
        self.check_erasures()
        self.check_versions(call_list)

    def check_budget(self, calls, undialled):
        budget = self.world.json("manifest.json")["settings"]["budget"]
        self.expect(1, budget in self.budgets[self.world.week], f"nobody asked for a budget of {budget}")
        asked_for = self.asked_for[self.world.week]
        made = {call.mother for call in calls}
        if set(undialled.index) - asked_for:
            ordinary = (made | set(undialled.index)) - asked_for
            self.expect(1, len(ordinary) <= budget, f"{len(ordinary)} calls on a budget of {budget}")
        for caller, rows in Counter(undialled.get("caller", [])).items():
            load = rows + len({call.mother for call in calls if call.caller == caller})
            self.expect(1, load <= self.world.capacity[caller], f"{caller} has {load} calls")

    def check_phones(self, calls, undialled, call_list):
        phones = self.world.roster["phone"]
        known = [call for call in calls if call.mother not in self.erased]
        used = {phones.get(call.mother) for call in known}
        used |= {call.phone for call in known if call.mother in self.ever_listed[call.week] and call.from_list}
        self.expect(2, call_list["phone"].is_unique, "two rows have one phone")
        self.expect(2, not (again := used & set(undialled["phone"])), f"{again} would be phoned twice")
        week = self.world.week
        resting = self.resting() - self.asked_for[week]
        self.expect(2, not (early := resting & set(undialled.index)), f"{early} should rest")

    def check_visits(self, call_list, undialled, returned, explain):
        """The same promises, for the list of visits."""
        world = self.world
        week, roster = world.week, world.roster
        visit_list = world.visit_list()
        listed = set(visit_list.index)
        to_go = visit_list[~visit_list.index.isin(returned)]
        known = [call for call in self.calls if call.mother not in self.erased]
        made = [call for call in self.calls if call.week == week and call.is_visit]
        count = len({call.mother for call in made} | set(to_go.index))
        self.expect(1, to_go.empty or count <= VISIT_BUDGET, f"{count} visits")
        for visitor, rows in Counter(to_go.get("visitor", [])).items():
            load = rows + len({call.mother for call in made if call.caller == visitor})
            self.expect(1, load <= world.visit_capacity[visitor], f"{visitor} has {load} visits")

        phones = visit_list["phone"][visit_list["phone"] != ""]
        both = listed & set(call_list.index) | set(phones) & set(call_list["phone"])
        self.expect(2, phones.is_unique and not both, f"{both} have a call and a visit")
        phoned = {call.mother for call in known if call.week == week and not call.is_visit}
        self.expect(2, not (both := self.same_mother(phoned) & set(to_go.index)), f"{both} were phoned already")
        visited = self.same_mother({call.mother for call in made} - set(self.erased)) - self.asked_for[week]
        self.expect(2, not (both := visited & set(undialled.index)), f"{both} were visited already")
        self.expect(2, not (early := self.resting() & set(to_go.index)), f"{early} should rest from visits")

        moved = {call.mother for call in self.calls - self.settled if call.outcome == "moved away"}
        barred = self.excluded_now(without_a_phone=False) | (listed - set(roster.index)) | self.on_hold() | moved
        self.expect(3, not (wrong := barred & listed), f"{wrong} must not be visited")
        self.expect(9, not (wrong := listed & set(self.unreviewed())), f"{wrong} have notes that nobody has read")
        for her in sorted(listed)[:1]:
            self.expect(3, "Home visit: listed at rank" in explain(her), f"explain {her}")
        if listed:
            self.expect(4, world.json("visit_audit.json")["calls"] >= len(listed), "the audit leaves out a visit")
        on_sheets = sorted(her for path in world.visit_workbooks() for her in read_table(path)["user_id"])
        self.expect(7, on_sheets == sorted(listed), "the visitors' sheets are not the list")

    def check_who_is_listed(self, call_list, explain):
        roster = self.world.roster
        barred = self.excluded_now() | (set(call_list.index) - set(roster.index))
        self.expect(3, not (wrong := barred & set(call_list.index)), f"{wrong} must not be phoned")
        self.expect(3, call_list["phone"].equals(roster["phone"].reindex(call_list.index)), "a number is out of date")
        of_interest = (self.ever_listed[self.world.week] | self.on_hold()) & set(roster.index) - set(self.erased)
        her = self.world.rng.choice(sorted(of_interest))
        said = explain(her)
        self.expect(3, ("Listed at rank" in said) == (her in call_list.index), f"explain {her}: {said}")
        if her in barred | self.on_hold():
            self.expect(3, "she was eligible" not in said, f"explain {her}: {said}")

    def check_the_past(self, call_list):
        world = self.world
        week = world.week
        erased = set(self.erased)
        self.last_list[week] = set(call_list.index)
        self.enrolled[week] = set(pd.read_parquet(world.folder() / "scores.parquet")["user_id"])
        dialled = self.dialled_from_list(week, self.calls) - erased
        counted = self.last_list[week] | dialled & self.enrolled[week]
        self.expect(4, world.json("audit.json")["calls"] >= len(counted), "the audit leaves out a dialled mother")
        if world.has_trial:
            entrants = set(pd.read_parquet(world.folder() / "trial.parquet")["user_id"])
            for day in self.last_list:
                # A promise to call back is kept without a draw, so it has no counterpart in the other arm.
                promised = {c.mother for c in self.ever_returned if c.outcome == "call back" and c.week < day}
                due = self.dialled_from_list(day, self.calls) - erased - self.asked_for[day] - promised
                self.expect(4, due <= entrants, f"{due - entrants} were dialled, and are not in the trial")

        table = pd.read_csv(world.out / "tables/weeks.csv").set_index("week").fillna(0)
        for day in (day for day in self.last_list if day < week):
            row = table.loc[str(day), ["listed", "dialled", "engaged"]].to_dict()
            at_least = self.dialled_from_list(day, self.counted_at_last_draw) - erased
            at_most = {call.mother for call in self.ever_returned if call.week == day}
            engaged = self.enrolled[day] & world.listeners(day)
            bounds = {
                "listed": (len(self.last_list[day] - erased | at_least), len(self.last_list[day] | at_most | erased)),
                "dialled": (len(at_least), len(at_most)),
                "engaged": (len(engaged - erased), len(engaged)),
            }
            for name, (low, high) in bounds.items():
                self.expect(4, low <= row[name] <= high, f"{name} of {day} is {row[name]}, not {low} to {high}")
                before = self.published.get(day, row)[name]
                self.expect(4, row[name] >= before, f"{name} of {day} fell from {before} to {row[name]}")
            self.published[day] = row

    def check_notes(self, call_list):
        review = read_table(self.world.folder() / "review.xlsx")
        on_sheet = set(zip(review["user_id"], review["text"], strict=True))
        for her, notes in self.unreviewed().items():
            self.expect(9, {(her, note) for note in notes} <= on_sheet, f"a note of {her} is not on the review sheet")
            if her in call_list.index:
                printed = call_list.get("before_you_dial", {}).get(her, "")
                is_overridden = her in self.asked_for[self.world.week] and all(note in printed for note in notes)
                self.expect(9, is_overridden, f"{her} is listed, and nobody has read her note")
        self.expect(9, not (again := self.cleared & set(review["text"])), f"{again} is asked about again")
        still_noted = {call.mother for call in self.ever_returned if call.note and call.note not in self.cleared}
        for her, reason in read_table(self.world.folder() / "follow_up.csv").itertuples(index=False):
            is_for_a_note = reason.startswith(("a caller's note", "a cell in a column"))
            self.expect(9, not is_for_a_note or her in still_noted, f"{her} was cleared, and waits: {reason}")

    def check_erasures(self):
        words = [word for words in self.erased.values() for word in words]
        for path in self.world.out.rglob("*") if words else ():
            if path.is_file() and (data := path.read_bytes()) not in self._clean_files:
                traces = [name for name, text in contents(path.name, data) if any(word in text for word in words)]
                self.expect(6, not traces, f"an erased mother is in {path.parent.name}/{traces}")
                self._clean_files.add(data)

    def check_versions(self, call_list):
        version = self.world.json("manifest.json")["version"]
        self.expect(7, version >= self.version, f"version {version} has come after {self.version}")
        self.version = version
        on_sheets = sorted(her for path in self.world.workbooks() for her in read_table(path)["user_id"])
        self.expect(7, on_sheets == sorted(call_list.index), "the callers' sheets are not the list")

    def check_announcements(self, news):
        """Airflow has just announced these."""
        week = str(self.world.week)
        self.events += news
        events = [event for event in self.events if event["week"] == week]
        keys = [(event["version"], event["list_id"]) for event in events]
        self.expect(8, len(set(keys)) == len(keys), f"a version was announced twice: {keys}")
        versions = {event["version"] for event in events}
        self.expect(8, versions >= set(range(1, self.version + 1)), f"only {versions} of {self.version} were announced")
        newest = self.version, self.world.json("manifest.json")["list_id"]
        self.expect(8, keys[-1] == newest, f"the last announcement is {keys[-1]}, and the list is {newest}")
