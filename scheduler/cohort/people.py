"""All that is known of the mothers without the call log: the roster, service calls, earlier lists and holds."""

from datetime import date
from functools import lru_cache

import numpy as np

from scheduler import sources
from scheduler.cohort import continuity, eligibility, holds, resting
from scheduler.cohort.eligibility import Standing
from scheduler.config import Settings
from scheduler.records.bits import Array
from scheduler.records.days import day_number
from scheduler.records.holds import Hold
from scheduler.store.folder import Folder
from scheduler.store.formats import LedgerEntry
from scheduler.store.history import History
from scheduler.store.ledger import Ledger

_WEEKS_AT_ONCE = 3  # that a backfill works on


class People:
    """For the weeks from `first` to `last`. Refuses an `out` that is another programme's, or has lost its holds."""

    def __init__(self, tables: sources.Tables, settings: Settings, first: date, last: date) -> None:
        self.settings = settings
        self.tables = tables
        self.roster = tables.roster
        self.calls = tables.calls
        self.history = History(settings, self.roster.ids, first, last)
        self.ledger = Ledger(settings)
        newest = self.history.last_run(date.max)
        continuity.refuse_another_programme(newest, self.roster, settings)
        continuity.refuse_lost_holds(newest, self.ledger)
        continuity.refuse_lost_erasures(newest, tables.erasures)

        typed_in = sources.holds_in(Folder.out(settings), self.history.typed_in(), settings)
        self._sighted = sources.without_erased(tables.holds + typed_in, self.roster, tables.erasures)
        self._unrecorded = holds.unrecorded(self._sighted, self.ledger, self.roster, self.history.numbers_listed)
        self.past = lru_cache(maxsize=_WEEKS_AT_ONCE)(self.history.past)
        self.standing = lru_cache(maxsize=_WEEKS_AT_ONCE)(self._standing)

    def record_holds(self) -> None:
        """Stores the new holds, so that they outlive the sheets that they came from."""
        if self._unrecorded:
            self.ledger.add(LedgerEntry(written=self.settings.today(), placed=self._unrecorded))
            self._unrecorded = []

    def lift(self, lifted: list[Hold]) -> None:
        self.ledger.add(LedgerEntry(written=self.settings.today(), lifted=lifted))
        self.standing.cache_clear()

    def holds(self) -> list[holds.InForce]:
        return holds.in_force(self.ledger, self._unrecorded, self._sighted, self.roster, self.calls, self.settings)

    def dialled_since(self, week: date) -> Array:
        """[mother]: she has had a service call in this week or a later one."""
        attempts = self.calls.attempts
        dialled = np.zeros(len(self.roster.ids), bool)
        dialled[attempts.mothers[attempts.dialled & (attempts.days >= day_number(week))]] = True
        return dialled

    def taken(self, week: date) -> Array:
        """[mother]: she, or someone on her phone, has been listed or dialled in this week or a later one."""
        taken = self.dialled_since(week)
        taken[self.history.listed_since(week)] = True
        return taken | self.roster.phones.sharing_with(np.flatnonzero(taken))

    def _standing(self, week: date) -> Standing:
        contact = resting.contact(self.calls.attempts, self.past(week), week)
        return eligibility.standing(self.tables, self.holds(), contact, week, self.settings)
