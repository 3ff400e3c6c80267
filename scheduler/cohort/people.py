"""All that is known of the mothers without the call log: the roster, service calls, earlier lists and holds."""

from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd

from scheduler import sources
from scheduler.cohort import continuity, eligibility, holds, resting
from scheduler.cohort.eligibility import Standing
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.bits import Array
from scheduler.records.days import day_number
from scheduler.records.holds import Hold
from scheduler.records.ids import find
from scheduler.records.labels import key
from scheduler.records.reasons import NEVER_PHONED, Reason
from scheduler.records.team import NOBODY, Kept
from scheduler.store.folder import Folder
from scheduler.store.formats import CALL_LIST, LedgerEntry
from scheduler.store.history import History
from scheduler.store.ledger import Ledger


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
        # A backfill finishes with one week before it asks for the next.
        self.past = lru_cache(maxsize=1)(self.history.past)
        self.standing = lru_cache(maxsize=1)(self._standing)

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

    def callers_on(self, call_list: pd.DataFrame) -> Array:
        """Each row's caller in today's table, or NOBODY."""
        if not self.tables.callers or "caller" not in call_list:
            return np.full(len(call_list), NOBODY)
        return pd.Index(list(map(key, self.tables.callers.names))).get_indexer(pd.Index(call_list["caller"].map(key)))

    def names_of(self, callers: Array, ids: pd.Series, published: pd.DataFrame | None) -> Array | None:
        """None with no team. A mother who was dialled by a caller who has since gone keeps the `published` name."""
        if not self.tables.callers:
            return None
        earlier = {} if published is None else dict(published.set_index("user_id").get("caller", {}))
        names = self.tables.callers.names
        pairs = zip(callers, ids, strict=True)
        return np.array([earlier.get(user_id, "") if caller == NOBODY else names[caller] for caller, user_id in pairs])

    def kept(self, week: date) -> Kept:
        """The week's published list, for a top-up."""
        call_list = self.history.versions[week].get(CALL_LIST)
        standing = self.standing(week)
        mothers = find(self.roster.ids, call_list["user_id"])
        if (mothers < 0).any() or np.isin(standing.reason[mothers], NEVER_PHONED).any():
            raise InputError("the inputs changed while the list was being topped up; run the command again")
        passed_over = np.where(standing.must_call, self.dialled_since(week), self.taken(week))
        passed_over[mothers] = True
        asked = standing.must_call & (standing.reason == Reason.NONE) & ~passed_over
        callers = self.callers_on(call_list)
        no_room = asked & eligibility.unserved(self.tables.team, asked, given=callers)
        return Kept(mothers=mothers, callers=callers, passed_over=passed_over, no_room=no_room)

    def _standing(self, week: date) -> Standing:
        contact = resting.contact(self.calls.attempts, self.past(week), week)
        return eligibility.standing(self.tables, self.holds(), contact, week, self.settings)
