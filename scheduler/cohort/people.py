"""All that is known of the mothers without the call log: the roster, service calls, earlier lists and holds."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Self

from scheduler.cohort import continuity, eligibility, holds, resting
from scheduler.cohort.eligibility import Standing
from scheduler.config import Settings
from scheduler.records.holds import Cause, Hold
from scheduler.records.tables import Roster, ServiceCalls
from scheduler.sources.inputs import Tables, holds_in
from scheduler.store.folder import Folder
from scheduler.store.history import History
from scheduler.store.ledger import Entry, Ledger


@dataclass(frozen=True)
class People:
    settings: Settings
    roster: Roster
    calls: ServiceCalls
    history: History
    ledger: Ledger
    sighted: list[Hold]  # the holds that the inputs call for
    unrecorded: list[Hold]  # those of them that the ledger lacks

    @classmethod
    def of(cls, tables: Tables, settings: Settings, first: date, last: date) -> Self:
        """For the weeks from `first` to `last`. Refuses an `out` that is another programme's, or has lost holds."""
        history = History(settings, tables.roster.ids, first, last)
        ledger = Ledger.load(settings)
        newest = history.last_run(date.max)
        continuity.refuse_another_programme(newest, tables.roster, settings)
        continuity.refuse_lost_holds(newest, ledger)
        sighted = tables.holds + holds_in(Folder.at(settings.out, settings), history.typed_in(), settings)
        unrecorded = holds.unrecorded(sighted, ledger, tables.roster, history.numbers_listed)
        return cls(settings, tables.roster, tables.calls, history, ledger, sighted, unrecorded)

    def record_holds(self) -> Self:
        """Stores the new holds, so that they outlive the sheets that they came from."""
        if not self.unrecorded:
            return self
        ledger = self.ledger.add(Entry(written=self.settings.today(), placed=self.unrecorded))
        return replace(self, ledger=ledger, unrecorded=[])

    def holds(self) -> list[tuple[Hold, Cause]]:
        return holds.in_force(self.ledger, self.unrecorded, self.sighted, self.roster, self.calls, self.settings)

    def contact(self, week: date) -> resting.Contact:
        return resting.contact(self.calls.attempts, self.history.past(week), week)

    def standing(self, week: date, contact: resting.Contact | None = None) -> Standing:
        return eligibility.standing(self.roster, self.holds(), contact or self.contact(week), week, self.settings)
