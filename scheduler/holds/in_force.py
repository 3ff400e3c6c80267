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
    AWAIT_REVIEW,
    END_WITH_THE_PREGNANCY,
    NO_BAR_TO,
    NOT_FROM_A_CELL,
    ON_ANOTHERS_ACCOUNT,
    REFUSALS,
    Cause,
    FollowUp,
    Hold,
)
from scheduler.holds.coverage import Covered
from scheduler.holds.decisions import Answer, Settlement
from scheduler.holds.exclusions import Exclusions
from scheduler.holds.ledger import Decided, Decision, Ledger, LedgerEntry
from scheduler.records.arrays import Array
from scheduler.records.channel import Channel
from scheduler.records.days import NEVER, day_number, sunday_number
from scheduler.records.outcomes import Alarm, Vocabulary
from scheduler.records.phones import NO_NUMBER
from scheduler.records.tables import Roster
from scheduler.store.history import History

STRANGER_WEEKS = 8  # for which a hold on an id that the roster lacks is followed up, in case the id was mistyped

SHARES_OPT_OUT = "her phone number is that of a mother who opted out, or may have"
SAME_MOTHER = "she has the phone number and name of a mother who has left, or is on hold"
SHARES_NOTE = "a note that waits for review is about her phone number, or about her under another id"
UNCLEAR_OPT_OUT = "do_not_call on the roster is neither yes, no nor a date"
IMPOSSIBLE_DATE = "a date on her row of the roster cannot be true of her, or has its day and month swapped"


@dataclass(frozen=True)
class InForce:
    hold: Hold
    cause: Cause  # what it stands for under today's settings
    row: int  # of the roster, or -1
    alarm: Alarm  # of its text

    def __str__(self) -> str:
        return f"{self.cause} ({self.place})" if self.place else str(self.cause)

    @property
    def place(self) -> str:
        hold = self.hold
        parts = (
            hold.source,
            hold.row and f"row {hold.row}",
            hold.column and f"column {hold.column.removeprefix('column ')}",
        )
        return ", ".join(str(part) for part in parts if part)

    @property
    def awaits_review(self) -> bool:
        return self.cause in AWAIT_REVIEW

    @property
    def may_be_a_refusal(self) -> bool:
        return self.cause in REFUSALS or (self.alarm.refusal and self.cause in (*AWAIT_REVIEW, Cause.KEPT))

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
            return not self.hold.numbers or not roster.phones.numbers_of(self.row).isdisjoint(self.hold.numbers)
        registered = roster.own_registration[self.row]
        return bool(registered <= self.until or registered == NEVER)

    def numbers(self, roster: Roster) -> set[int]:
        """Return her numbers, then and now."""
        now = roster.phones.numbers_of(self.row) if self.row >= 0 else set()
        return {*self.hold.numbers, *now} - {NO_NUMBER}

    def name(self, roster: Roster) -> str:
        return self.hold.name or ("" if self.row < 0 or roster.names is None else roster.names.iat[self.row])


def covered_by(holds: list[InForce], roster: Roster) -> tuple[Array, Covered]:
    """Return the numbers of those among these holds that are refusals, and the other ids that the rest cover."""
    refused = [number for found in holds if found.may_be_a_refusal for number in found.numbers(roster)]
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
    has_hold: Array  # a flag for each mother, as is the next
    awaits_review: Array
    current: list[InForce]  # the holds that apply, and those on other ids that are still worth a look

    def reasons(self, among: Array) -> dict[int, list[str]]:
        """Return why each of these mothers is on hold, by the roster's row."""
        found = {row: reasons for row, reasons in self.own.items() if among[row]}
        for reason, flags in self.indirect:
            for row in np.flatnonzero(flags & among).tolist():
                found.setdefault(row, [reason])
        return found


class Holds:
    """The holds in the ledger, with the holds and decisions that the inputs add. `ledger.commit` stores those."""

    def __init__(
        self,
        ledger: Ledger,
        in_cells: list[Hold],
        answers: list[Answer],
        roster: Roster,
        history: History,
        settings: Settings,
    ) -> None:
        self.ledger = ledger
        self.exclusions = Exclusions(ledger, roster, history.last, settings)
        self._roster = roster
        self._settings = settings
        self._vocabulary = Vocabulary.with_own_words(settings.outcomes)
        self._open_week = max(history.versions, default=history.last)  # callers are working on its list
        found = cells.without_known_remarks(cells.numbered(in_cells, ledger, roster), ledger, self._vocabulary)
        new = cells.unrecorded(found, ledger, roster, history.numbers_listed)
        ledger.stage(LedgerEntry(written=ledger.today, placed=new))
        if answers:
            settlement = Settlement([*ledger.lifted, *self._candidates()], self._cause_now, ledger, roster)
            settlement.take(answers)
            placed = cells.unrecorded(settlement.entry.placed, ledger, roster, history.numbers_listed)
            ledger.stage(settlement.entry.model_copy(update={"placed": placed, "open_week": self._open_week}))

    def _cause_now(self, hold: Hold) -> Cause | None:
        return cells.cause_now(hold, self._vocabulary, self._settings)

    def _candidates(self) -> Iterator[Hold]:
        yield from self.ledger.placed
        yield from self.exclusions.holds()
        blocked = coverage.on_blocked_numbers(self.ledger.blocked_numbers, self._roster)
        yield from blocked.holds(self._roster, Cause.PASSED_ON, self.ledger.today)

    @cached_property
    def in_force(self) -> list[InForce]:
        """The holds that nobody has lifted, and that the settings do not explain."""
        holds = list({hold.key: hold for hold in self._candidates() if not self.ledger.is_lifted(hold)}.values())
        return [
            InForce(hold, cause, row, self._vocabulary.alarm(hold.text))
            for hold, row in zip(holds, cells.rows_of(holds, self._roster), strict=True)
            if (cause := self._cause_now(hold))
        ]

    def _covered(self, holds: list[InForce]) -> tuple[Array, Array]:
        """Flag the mothers on the number of a refusal among these holds, and those who are held under another id."""
        refused, same = covered_by(holds, self._roster)
        is_same = np.zeros(len(self._roster.ids), bool)
        is_same[same.mothers] = True
        return self._roster.phones.on(refused), is_same

    def in_week(self, week: date, channel: Channel = Channel.CALL) -> OnHold:
        roster = self._roster
        bars = [found for found in self.in_force if found.cause not in NO_BAR_TO[channel]]
        recent = min(week, self.ledger.today) - timedelta(weeks=STRANGER_WEEKS)
        own = [found for found in self.in_force if found.row >= 0 and found.applies(roster)]
        others = [
            found
            for found in self.in_force
            if found.row < 0 and (found.awaits_review or found.hold.when > recent)
            if found.cause not in NOT_FROM_A_CELL
        ]
        on_number, is_same = self._covered([found for found in bars if not found.awaits_review])
        indirect = [
            (UNCLEAR_OPT_OUT, roster.unclear_opt_out),
            (IMPOSSIBLE_DATE, roster.impossible_date),
            (SHARES_OPT_OUT, roster.shares_opt_out | on_number),
            (SAME_MOTHER, is_same | (roster.twin_exits <= sunday_number(week))),
        ]
        held = np.logical_or.reduce([flags for _, flags in indirect])
        waits = np.logical_or(*self._covered([found for found in self.in_force if found.awaits_review]))
        reasons: dict[int, list[str]] = {}
        for found in (found for found in own if found.cause not in NO_BAR_TO[channel]):
            (waits if found.awaits_review else held)[found.row] = True
            reasons[found.row] = list(dict.fromkeys([*reasons.get(found.row, []), str(found)]))
        strangers = [FollowUp(one.hold.user_id, f"not on the roster, but has: {one}") for one in others]
        return OnHold(
            own=reasons,
            indirect=[*indirect, (SHARES_NOTE, waits)],
            strangers=sorted((entry for entry in strangers if entry.user_id), key=astuple),
            has_hold=held,
            awaits_review=waits,
            current=own + others,
        )

    def lift(self, holds: list[Hold], source: str) -> None:
        """Store a person's decision to lift these holds."""
        today = self.ledger.today
        decided = [Decided(hold.user_id, Decision.NO_CONCERN, today, hold.item, hold.text, source) for hold in holds]
        self.ledger.add(LedgerEntry(written=today, lifted=holds, decided=decided, open_week=self._open_week))
        self.in_force = [found for found in self.in_force if not self.ledger.is_lifted(found.hold)]
