"""All that is known of the mothers without the call log: the roster, service calls, earlier lists and holds."""

from copy import copy
from dataclasses import replace
from datetime import date
from functools import lru_cache
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from scheduler import sources
from scheduler.cohort import continuity, export
from scheduler.cohort.service_calls import KnownCalls
from scheduler.config import Settings
from scheduler.eligibility import resting
from scheduler.eligibility.assessment import Eligibility
from scheduler.eligibility.reasons import NOT_ENROLLED, Facts
from scheduler.erasure import inputs, shared_phones
from scheduler.erasure.record import Erasures
from scheduler.erasure.used_phones import UsedPhones
from scheduler.holds import cells
from scheduler.holds.causes import Hold
from scheduler.holds.decisions import LIFTING, Answer
from scheduler.holds.in_force import Holds, InForce
from scheduler.holds.ledger import Ledger
from scheduler.records.arrays import Flags, Integers, RosterRows
from scheduler.records.channel import Channel
from scheduler.records.days import NEVER, day_number, monday_number
from scheduler.records.duplicate_ids import Contacts
from scheduler.records.ids import Numbering, find, words_of
from scheduler.records.outcomes import Vocabulary
from scheduler.records.phones import NO_NUMBER
from scheduler.records.team import CallsMade, MustCall, Team
from scheduler.remedies import Line
from scheduler.store.history import History, typed_in, version_numbers
from scheduler.store.versions import published

_NOBODY = np.empty(0, np.int64)
_WEEKS_AT_ONCE = 3  # a backfill works on this many weeks at once, so this many are cached


class People:
    """The roster, service calls, published lists and holds, for the weeks from `first` to `last`.

    Creating it raises an error if `out` belongs to another programme, or has lost its records.
    """

    def __init__(
        self, tables: sources.Tables, stamps: dict[str, str], settings: Settings, first: date, last: date
    ) -> None:
        """Join the tables with what `out` stores. `stamps` identify the input files as they were before reading."""
        self.settings = settings
        self.week = last
        self.is_replay = False  # a replay is drawn as if nothing had happened in its week
        self.faults: list[Line] = []  # faults in the inputs, other than those that make the roster unreadable
        self._stamps = stamps
        versions = published(settings)  # read first, since a version names the records that were stored before it
        self.erasures = Erasures(settings)
        self.ledger = Ledger(settings)
        self.used_phones = UsedPhones(settings)

        typed = sources.read_edited_workbooks(typed_in(versions), tables, settings)
        self._caches = [tables.cache, typed.cache]
        self.roster, self.erased_rows = inputs.from_roster(tables.roster, self.erasures)
        self.callers = tables.callers
        self._visitors = tables.visitors
        self.requests = inputs.from_requests(tables.must_call, self.erased_rows, self.erasures)
        self.calls_in_data = inputs.from_calls(tables.calls, self.erased_rows, self.erasures, last)
        calls = self.calls_in_data.joined_with(inputs.from_calls(typed.calls, self.erased_rows, self.erasures, last))

        self.history = History(versions, Numbering(self.roster.ids), first, last)
        newest = self.history.last_run(date.max)
        continuity.refuse_another_programme(newest, self.roster, settings)
        if newest:
            self.ledger.journal.require(newest.summary.hold_files)
            self.erasures.journal.require(newest.summary.erasure_files)
        with_visits = {day: version.visits for day, version in versions.items() if version.visits}
        self._visit_history = History(with_visits, self.history.numbering, first, last)
        self.calls = KnownCalls(calls, {Channel.CALL: self.history, Channel.VISIT: self._visit_history}, settings)

        in_cells, answers = self._without_erased(
            tables.holds + typed.holds, tables.answers + typed.answers, tables.roster.ids
        )
        self.holds = Holds(self.ledger, in_cells, answers, self.roster, self.history, settings)
        self.channel = Channel.CALL
        self._on_call_list = _NOBODY  # in the view for visits: the mothers who get a call instead
        self._start_caches()
        self.other: People | None = None  # the same people for the other channel, in a programme that has both
        if settings.visit_budget or with_visits or len(self.calls.by_channel[Channel.VISIT].days):
            self.other = self.for_visits()

    def _start_caches(self) -> None:
        self.contact = lru_cache(maxsize=_WEEKS_AT_ONCE)(self._contact)
        self.past = lru_cache(maxsize=_WEEKS_AT_ONCE)(self.history.past)
        self.eligibility = lru_cache(maxsize=_WEEKS_AT_ONCE)(self._eligibility)
        self.calls_made = lru_cache(maxsize=1)(self._calls_made)

    @property
    def team(self) -> Team | None:
        """Return the team of callers, or None if the programme has no callers table."""
        return self.callers.team if self.callers else None

    def for_visits(self, call_list: Integers = _NOBODY) -> Self:
        """Return a view of the same people with visits instead of calls, and visitors instead of callers.

        The mothers on the `call_list` get no visit.
        """
        view = copy(self)
        view.channel = Channel.VISIT
        view.other = self
        view.settings = self.settings.for_visits()
        view.callers = self._visitors
        view.requests = MustCall(until=np.zeros_like(self.requests.until), unknown_ids={}, reasons={})
        view.history = self._visit_history
        view.calls = self.calls.for_channel(Channel.VISIT)
        view._on_call_list = self.on_roster(call_list)
        view._start_caches()
        return view

    @classmethod
    def read(cls, settings: Settings, week: date) -> Self:
        """Read every input except the call log.

        A fault outside the roster is added to `faults` and not raised, so that the other inputs can still withdraw a
        mother who has had a loss.
        """
        stamps = sources.file_stamps(settings)
        tables, faults = sources.read_despite_faults(settings)
        people = cls(tables, stamps, settings, week, week)
        people.faults += faults
        return people

    def _without_erased(
        self, holds: list[Hold], answers: list[Answer], true_ids: pd.Series
    ) -> tuple[list[Hold], list[Answer]]:
        """Return the holds and answers that are not about erased mothers. `true_ids` are the roster's ids as read.

        The others are kept in `_holds_of_erased`, since they may apply to a phone number that is shared.
        """
        self._holds_of_erased: list[InForce] = []
        everything = [*holds, *(answer.as_added_row() for answer in answers)]
        ids = pd.Series([hold.user_id for hold in everything], dtype="str")
        erased = self.erasures.flags(ids)
        # A text that names nobody on the roster may name a mother who has been erased from it.
        words = words_of(pd.Series({k: hold.text for k, hold in enumerate(holds) if not hold.user_id}, dtype="str"))
        erased[words.index[self.erasures.flags(words)].to_numpy(int)] = True
        if not erased.any():
            return holds, answers
        rows = find(true_ids, ids)
        erased &= (rows < 0) | np.isin(rows, self.erased_rows)  # otherwise she has registered again since the erasure
        vocabulary = Vocabulary.with_own_words(self.settings.outcomes)
        lifts = [False] * len(holds) + [answer.decision in LIFTING for answer in answers]
        for k in np.flatnonzero(erased & ~np.array(lifts)):
            hold = replace(everything[k], numbers=(everything[k].number_on_row or NO_NUMBER,))
            if cause := cells.cause_now(hold, vocabulary, self.settings):
                self._holds_of_erased.append(InForce(hold, cause, int(rows[k]), vocabulary.alarm(hold.text)))
        return list(compress(holds, ~erased)), list(compress(answers, ~erased[len(holds) :]))

    def record(self) -> None:
        """Store the new holds, decisions, exclusions and calls, so that they outlive the rows that they came from."""
        self.ledger.journal.write_receipts()
        self.erasures.journal.write_receipts()
        self.ledger.commit()
        shown = self.holds.exclusions.shown
        shared_phones.pass_on(
            self._holds_of_erased, shown[shown["row"].isin(self.erased_rows)], self.roster, self.ledger
        )
        self.record_exclusions(roster_is_checked=False)
        self.calls.record(self.week)
        self.used_phones.remove_before(self.week)

    def write_cache_and_export(self) -> None:
        """Write the cache of returned sheets, and outcomes.csv. Call `record` first, since the cache has no holds."""
        for cache in self._caches:
            cache.store(self.ledger.journal.names, self.erasures.flags)
        export.write(self.calls, self.history.numbering, self.ledger, self.settings)

    def record_exclusions(self, roster_is_checked: bool) -> None:
        """Store the roster's new opt-outs and exits.

        If they exclude most mothers, a column may be read inverted, and each exclusion would become a hold when that is
        fixed. So in that case nothing is stored until `roster_is_checked` against the call log.
        """
        new = self.holds.exclusions.unrecorded()
        new = new[~new["row"].isin(self.erased_rows)]
        if len(new) and not roster_is_checked:
            excluded = int((self.roster.exits[new["row"].unique()] == NEVER).sum())
            enrolled = int((~np.isin(self.eligibility(self.week).reason, NOT_ENROLLED)).sum())
            if excluded > max(enrolled, sources.FEW):
                return
        self.holds.exclusions.record(new)

    def lift(self, holds: list[Hold], source: str) -> None:
        """Lift these holds and store the decision. `source` says where the decision came from."""
        self.holds.lift(holds, source)
        self.write_cache_and_export()
        self.eligibility.cache_clear()

    def has_changed(self, own_versions: dict[date, int] | None = None) -> bool:
        """Return whether an input file, a stored record or a list has changed since this was read.

        `own_versions` are the version numbers, by week, that this command wrote. They do not count as a change.
        """
        expected = version_numbers(self.history.versions) | (own_versions or {})
        return (
            self.erasures.journal.has_changed()
            or self.ledger.journal.has_changed()
            or self.calls.store.has_changed()
            or version_numbers(published(self.settings)) != expected
            or sources.file_stamps(self.settings) != self._stamps
        )

    def on_roster(self, mothers: Integers) -> RosterRows:
        """Return those of these mothers' numbers that are rows of the roster."""
        return mothers[(mothers >= 0) & (mothers < len(self.roster.ids))]

    def phoned(self, week: date) -> Flags:
        """Flag each mother who was dialled in this week or a later one, or who shares a phone with one who was."""
        rows = self.on_roster(self.calls.since(week))
        return self._with_phone_sharers(rows) | self.roster.phones.has_any_of(self.calls_made(week).numbers)

    def _with_phone_sharers(self, rows: RosterRows) -> Flags:
        """Flag these mothers, and everyone who shares a phone with one of them."""
        flags = self.roster.phones.sharing_with(rows)
        flags[rows] = True
        return flags

    def listed_or_phoned(self, week: date) -> Flags:
        """Flag each mother who was dialled, or on either list, in this week or later, and all who share her phone."""
        listed = [people.history.listed_since(week) for people in (self, self.other) if people]
        return self.phoned(week) | self._with_phone_sharers(self.on_roster(np.concatenate(listed)))

    def _calls_made(self, week: date) -> CallsMade:
        made = self.calls.made_in(week, self.roster, self.callers)
        return replace(made, numbers=np.append(made.numbers, self.used_phones.in_week(week, self.roster)))

    def _contact(self, week: date) -> tuple[resting.Contact, Contacts]:
        listed_as = self.history.contacts_listed(week, self.settings.rest_weeks)
        return resting.contact(self.calls.attempts, self.past(week), week), listed_as

    def _eligibility(self, week: date) -> Eligibility:
        other = None
        if self.other:
            made = self.other.calls.attempts
            this_week = made.mothers[made.dialled & (monday_number(made.days) == day_number(week))]
            busy = self._on_call_list
            if not self.is_replay:
                busy = np.append(busy, self.on_roster(this_week))
            other = resting.OtherChannel(*self.other.contact(week), this_week=self._with_phone_sharers(busy))
        on_hold = self.holds.in_week(week, self.channel)
        facts = Facts(self.roster, week, self.settings, *self.contact(week), on_hold, self.channel, other)
        return Eligibility(facts, self.team, self.requests)
