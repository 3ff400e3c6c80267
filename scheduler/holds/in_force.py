"""Which holds apply now, and whom they keep off the list."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from scheduler.config import Settings
from scheduler.holds import cells, coverage
from scheduler.holds.causes import (
    ABOUT_HER_NUMBER,
    END_WITH_THE_PREGNANCY,
    NOT_FROM_A_CELL,
    ON_ANOTHERS_ACCOUNT,
    REFUSALS,
    Cause,
    FollowUp,
    Hold,
)
from scheduler.holds.coverage import Covered
from scheduler.holds.exclusions import Exclusions
from scheduler.holds.ledger import Ledger, LedgerEntry
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number, sunday_number
from scheduler.records.outcomes import Vocabulary
from scheduler.records.phones import NO_NUMBER
from scheduler.records.tables import Roster, ServiceCalls

STRANGER_WEEKS = 8  # for which a hold on an id that the roster lacks is followed up, in case the id was mistyped

SHARES_OPT_OUT = "her phone number is that of a mother who opted out, or may have"
SAME_MOTHER = "she has the phone number and name of a mother who has left, or is on hold"
UNCLEAR_OPT_OUT = "do_not_call on the roster is neither yes, no nor a date"
IMPOSSIBLE_DATE = "a date on her row of the roster cannot be true of her, or has its day and month swapped"


@dataclass(frozen=True)
class InForce:
    hold: Hold
    cause: Cause  # what it stands for under today's settings
    row: int  # of the roster, or -1

    def __str__(self) -> str:
        if self.cause in NOT_FROM_A_CELL:
            return str(self.cause)
        return f"{self.cause} ({self.hold.source}, row {self.hold.row}, column {self.hold.column or 'with no header'})"

    @property
    def until(self) -> int:
        """The last day on which she can have registered for the hold to be about this enrolment."""
        if self.cause not in END_WITH_THE_PREGNANCY:
            return NEVER
        if self.cause in NOT_FROM_A_CELL:
            return day_number(self.hold.day) if self.hold.day else NEVER
        return sunday_number(self.hold.when)  # an undated row counts for its sheet's Monday

    def applies(self, roster: Roster) -> bool:
        """Return False once her number has changed, or she has registered again, if that is what ends it."""
        if self.cause in ABOUT_HER_NUMBER:
            return not self.hold.numbers or not roster.phones.of(self.row).isdisjoint(self.hold.numbers)
        registered = roster.own_registration[self.row]
        return bool(registered <= self.until or registered == NEVER)

    def numbers(self, roster: Roster) -> set[int]:
        """Return her numbers, then and now."""
        now = roster.phones.of(self.row) if self.row >= 0 else set()
        return {*self.hold.numbers, *now} - {NO_NUMBER}

    def name(self, roster: Roster) -> str:
        return self.hold.name or ("" if self.row < 0 or roster.names is None else roster.names.iat[self.row])


def covered_by(holds: list[InForce], roster: Roster) -> tuple[Array, Covered]:
    """Return the numbers of those among these holds that are refusals, and the other ids that the rest cover."""
    refused = [number for found in holds if found.cause in REFUSALS for number in found.numbers(roster)]
    about_her = [found for found in holds if found.cause not in (*REFUSALS, *ABOUT_HER_NUMBER, *ON_ANOTHERS_ACCOUNT)]
    pairs = [(found, number) for found in about_her for number in found.numbers(roster)]
    same = coverage.same_mother(
        numbers=np.array([number for _, number in pairs], np.int64),
        names=np.array([found.name(roster) for found, _ in pairs], object),
        until=np.array([found.until for found, _ in pairs]),
        roster=roster,
    )
    return np.array(refused, np.int64), same


@dataclass(frozen=True)
class OnHold:
    """Who is on hold in one week, and what to tell the person who looks into it."""

    own: dict[int, list[str]]  # by the roster's row: her own holds
    indirect: list[tuple[str, Array]]  # other causes, each with a flag for each mother
    strangers: list[FollowUp]  # whose id is not on the roster

    @property
    def flags(self) -> Array:
        found = np.logical_or.reduce([flags for _, flags in self.indirect])
        found[list(self.own)] = True
        return found

    def reasons(self, among: Array) -> dict[int, list[str]]:
        """Return why each of these mothers is on hold, by the roster's row."""
        found = {row: reasons for row, reasons in self.own.items() if among[row]}
        for reason, flags in self.indirect:
            for row in np.flatnonzero(flags & among).tolist():
                found.setdefault(row, [reason])
        return found


class Holds:
    """The holds in the ledger, with those that the inputs call for now."""

    def __init__(
        self,
        ledger: Ledger,
        in_cells: list[Hold],
        roster: Roster,
        calls: ServiceCalls,
        numbers_listed: cells.NumbersListed,
        week: date,
        settings: Settings,
    ) -> None:
        self.ledger = ledger
        self.exclusions = Exclusions(ledger, roster, week, settings)
        self._roster = roster
        self._calls = calls
        self._settings = settings
        self._in_cells = cells.numbered(in_cells, ledger, roster)
        self.unrecorded = cells.unrecorded(self._in_cells, ledger, roster, numbers_listed)

    def _candidates(self) -> Iterator[Hold]:
        yield from self.ledger.placed
        yield from self.unrecorded
        yield from self.exclusions.holds()
        blocked = coverage.on_blocked_numbers(self.ledger.blocked_numbers, self._roster)
        yield from blocked.holds(self._roster, Cause.PASSED_ON, self.ledger.today)

    @cached_property
    def in_force(self) -> list[InForce]:
        """The holds that nobody has lifted, mapped or corrected."""
        vocabulary = Vocabulary.of(self._settings.outcomes)
        holds = list({hold.key: hold for hold in self._candidates() if not self.ledger.is_lifted(hold)}.values())
        rows = cells.rows_of(self._in_cells, self._roster)
        still_there = {(row, hold.cause) for row, hold in zip(rows, self._in_cells, strict=True)}
        found = []
        for hold, row in zip(holds, cells.rows_of(holds, self._roster), strict=True):
            may_be_corrected = hold.cause in cells.ENDED_BY_A_CORRECTION and (row, hold.cause) not in still_there
            if may_be_corrected and cells.is_corrected(hold, row, self._calls):
                continue
            if cause := cells.cause_now(hold, vocabulary, self._settings):
                found.append(InForce(hold, cause, row))
        return found

    def in_week(self, week: date) -> OnHold:
        roster = self._roster
        own: dict[int, list[str]] = {}
        strangers = []
        recent = min(week, self.ledger.today) - timedelta(weeks=STRANGER_WEEKS)
        for found in self.in_force:
            if found.row >= 0 and found.applies(roster):
                own[found.row] = list(dict.fromkeys([*own.get(found.row, []), str(found)]))
            elif found.row < 0 and found.hold.when > recent and found.cause not in NOT_FROM_A_CELL:
                strangers.append(FollowUp(found.hold.user_id, f"not on the roster, but has: {found}"))
        refused, same = covered_by(self.in_force, roster)
        is_same = roster.twin_exits <= sunday_number(week)
        is_same[same.mothers] = True
        indirect = [
            (UNCLEAR_OPT_OUT, roster.unclear_opt_out),
            (IMPOSSIBLE_DATE, roster.impossible_date),
            (SHARES_OPT_OUT, roster.shares_opt_out | roster.phones.on(refused)),
            (SAME_MOTHER, is_same),
        ]
        return OnHold(own, indirect, sorted(strangers, key=astuple))

    def lift(self, holds: list[Hold], open_week: date) -> None:
        """Store a person's decision to lift these holds. Callers are working on the list of `open_week`."""
        self.ledger.add(LedgerEntry(written=self.ledger.today, lifted=holds, open_week=open_week))
        self.in_force = [found for found in self.in_force if not self.ledger.is_lifted(found.hold)]
