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
    DOES_NOT_BLOCK,
    END_WITH_THE_PREGNANCY,
    FROM_ANOTHER_MOTHER,
    NOT_FROM_A_CELL,
    REFUSALS,
    Cause,
    FollowUp,
    Hold,
)
from scheduler.holds.coverage import Covered
from scheduler.holds.decisions import Answer, Settlement
from scheduler.holds.exclusions import Exclusions
from scheduler.holds.ledger import Decided, Decision, Ledger, LedgerEntry
from scheduler.records.arrays import Flags, Integers
from scheduler.records.channel import Channel
from scheduler.records.days import NEVER, day_number, sunday_number
from scheduler.records.outcomes import Alarm, Vocabulary
from scheduler.records.phones import NO_NUMBER
from scheduler.records.tables import Roster
from scheduler.store.history import History

STRANGER_WEEKS = 8  # a hold on an id that is not on the roster is followed up this long, in case of a typo

SHARES_OPT_OUT = "her phone number is that of a mother who opted out, or may have"
SAME_MOTHER = "she has the phone number and name of a mother who has left, or is on hold"
SHARES_NOTE = "a note that waits for review is about her phone number, or about her under another id"
UNCLEAR_OPT_OUT = "do_not_call on the roster is neither yes, no nor a date"
IMPOSSIBLE_DATE = "a date on her row of the roster cannot be true of her, or has its day and month swapped"


@dataclass(frozen=True)
class InForce:
    """A hold that nobody has lifted, matched with today's roster and settings."""

    hold: Hold
    cause: Cause  # its cause under today's settings
    row: int  # of the roster, or -1
    alarm: Alarm  # the alarming words in its text

    def __str__(self) -> str:
        return f"{self.cause} ({self.place})" if self.place else str(self.cause)

    @property
    def place(self) -> str:
        """Return the file, row and column that the hold was read from, as text."""
        hold = self.hold
        parts = (
            hold.source,
            hold.row and f"row {hold.row}",
            hold.column and f"column {hold.column.removeprefix('column ')}",
        )
        return ", ".join(str(part) for part in parts if part)

    @property
    def awaits_review(self) -> bool:
        """Return whether the hold is a text that a reviewer has yet to judge."""
        return self.cause in AWAIT_REVIEW

    @property
    def may_be_a_refusal(self) -> bool:
        """Return whether the hold is an opt-out, or a text with a word for refusal."""
        return self.cause in REFUSALS or (self.alarm.refusal and self.cause in (*AWAIT_REVIEW, Cause.KEPT))

    @property
    def until(self) -> int:
        """Return the last registration day that the hold applies to, or NEVER if it covers later enrolments too."""
        if self.cause not in END_WITH_THE_PREGNANCY:
            return NEVER
        if self.cause in NOT_FROM_A_CELL:
            return day_number(self.hold.day) if self.hold.day else NEVER
        return sunday_number(self.hold.when)  # an undated row counts for its sheet's Monday

    def applies(self, roster: Roster) -> bool:
        """Return whether the hold still applies to the mother on the roster.

        A hold for a wrong number ends when her number changes. One about a pregnancy ends when she registers again.
        """
        if self.cause in ABOUT_HER_NUMBER:
            return not self.hold.numbers or not roster.phones.numbers_of(self.row).isdisjoint(self.hold.numbers)
        registered = roster.own_registration[self.row]
        return bool(registered <= self.until or registered == NEVER)

    def numbers(self, roster: Roster) -> set[int]:
        """Return the mother's phone numbers: those stored with the hold, and those on today's roster."""
        on_roster = roster.phones.numbers_of(self.row) if self.row >= 0 else set()
        return {*self.hold.numbers, *on_roster} - {NO_NUMBER}

    def name(self, roster: Roster) -> str:
        """Return the mother's name from the hold, or else from the roster, or else a blank."""
        return self.hold.name or ("" if self.row < 0 or roster.names is None else roster.names.iat[self.row])


def covered_by(holds: list[InForce], roster: Roster) -> tuple[Integers, Covered]:
    """Return the phone numbers of the possible refusals among these holds, and the ids that are the same mothers."""
    refused = [number for hold in holds if hold.may_be_a_refusal for number in hold.numbers(roster)]
    personal = [hold for hold in holds if hold.cause not in (*REFUSALS, *ABOUT_HER_NUMBER, *FROM_ANOTHER_MOTHER)]
    pairs = [(hold, number) for hold in personal for number in hold.numbers(roster)]
    same = coverage.same_mother(
        numbers=np.array([number for _, number in pairs], np.int64),
        names=np.array([hold.name(roster) for hold, _ in pairs], object),
        until=np.array([hold.until for hold, _ in pairs]),
        roster=roster,
    )
    return np.array(refused, np.int64), same


@dataclass(frozen=True)
class OnHold:
    """Who is on hold in one week, and what to tell the person who looks into it."""

    own: dict[int, list[str]]  # by the roster's row: her own holds
    indirect: list[tuple[str, Flags]]  # other causes, each with the mothers to whom it applies
    strangers: list[FollowUp]  # holds whose id is not on the roster
    has_hold: Flags
    awaits_review: Flags
    current: list[InForce]  # the holds that apply, and those on unknown ids that still need to be followed up

    def reasons(self, among: Flags) -> dict[int, list[str]]:
        """Return why each mother flagged in `among` is on hold, by roster row. Those not on hold are left out."""
        by_row = {row: reasons for row, reasons in self.own.items() if among[row]}
        for reason, flags in self.indirect:
            for row in np.flatnonzero(flags & among).tolist():
                by_row.setdefault(row, [reason])
        return by_row


class Holds:
    """The holds in the ledger, with the holds and decisions that the inputs add.

    `ledger.commit` stores the additions.
    """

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
        cell_holds = cells.without_known_remarks(cells.numbered(in_cells, ledger, roster), ledger, self._vocabulary)
        new = cells.unrecorded(cell_holds, ledger, roster, history.numbers_listed)
        ledger.stage(LedgerEntry(written=ledger.today, placed=new))
        if answers:
            settlement = Settlement([*ledger.lifted, *self._candidates()], self._cause_now, ledger, roster)
            settlement.take(answers)
            placed = cells.unrecorded(settlement.entry.placed, ledger, roster, history.numbers_listed)
            ledger.stage(settlement.entry.model_copy(update={"placed": placed, "open_week": self._open_week}))

    def _cause_now(self, hold: Hold) -> Cause | None:
        return cells.cause_now(hold, self._vocabulary, self._settings)

    def _candidates(self) -> Iterator[Hold]:
        """Yield every hold that may be in force, including those that were lifted."""
        yield from self.ledger.placed
        yield from self.exclusions.holds()
        blocked = coverage.on_blocked_numbers(self.ledger.blocked_numbers, self._roster)
        yield from blocked.holds(self._roster, Cause.PASSED_ON, self.ledger.today)

    @cached_property
    def in_force(self) -> list[InForce]:
        """Return the holds that nobody has lifted, except those that today's settings show to be harmless."""
        holds = list({hold.key: hold for hold in self._candidates() if not self.ledger.is_lifted(hold)}.values())
        return [
            InForce(hold, cause, row, self._vocabulary.alarm(hold.text))
            for hold, row in zip(holds, cells.rows_of(holds, self._roster), strict=True)
            if (cause := self._cause_now(hold))
        ]

    def _covered(self, holds: list[InForce]) -> tuple[Flags, Flags]:
        """Flag the mothers who share a number with a refusal among these holds, and those on hold under another id."""
        refused, same = covered_by(holds, self._roster)
        is_same = np.zeros(len(self._roster.ids), bool)
        is_same[same.mothers] = True
        return self._roster.phones.has_any_of(refused), is_same

    def in_week(self, week: date, channel: Channel = Channel.CALL) -> OnHold:
        """Return who is on hold in this week, for calls or for visits, and why."""
        roster = self._roster
        blocking = [entry for entry in self.in_force if entry.cause not in DOES_NOT_BLOCK[channel]]
        recent = min(week, self.ledger.today) - timedelta(weeks=STRANGER_WEEKS)
        own = [entry for entry in self.in_force if entry.row >= 0 and entry.applies(roster)]
        off_roster = [
            entry
            for entry in self.in_force
            if entry.row < 0 and (entry.awaits_review or entry.hold.when > recent)
            if entry.cause not in NOT_FROM_A_CELL
        ]
        on_number, is_same = self._covered([entry for entry in blocking if not entry.awaits_review])
        indirect = [
            (UNCLEAR_OPT_OUT, roster.unclear_opt_out),
            (IMPOSSIBLE_DATE, roster.impossible_date),
            (SHARES_OPT_OUT, roster.shares_opt_out | on_number),
            (SAME_MOTHER, is_same | (roster.other_id_exits <= sunday_number(week))),
        ]
        has_hold = np.logical_or.reduce([flags for _, flags in indirect])
        waits = np.logical_or(*self._covered([entry for entry in self.in_force if entry.awaits_review]))
        reasons: dict[int, list[str]] = {}
        for entry in own:
            if entry.cause in DOES_NOT_BLOCK[channel]:
                continue
            (waits if entry.awaits_review else has_hold)[entry.row] = True
            reasons[entry.row] = list(dict.fromkeys([*reasons.get(entry.row, []), str(entry)]))
        strangers = [FollowUp(entry.hold.user_id, f"not on the roster, but has: {entry}") for entry in off_roster]
        return OnHold(
            own=reasons,
            indirect=[*indirect, (SHARES_NOTE, waits)],
            strangers=sorted((stranger for stranger in strangers if stranger.user_id), key=astuple),
            has_hold=has_hold,
            awaits_review=waits,
            current=own + off_roster,
        )

    def lift(self, holds: list[Hold], source: str) -> None:
        """Store a person's decision to lift these holds. `source` says where the decision came from."""
        today = self.ledger.today
        decided = [Decided(hold.user_id, Decision.NO_CONCERN, today, hold.item, hold.text, source) for hold in holds]
        self.ledger.add(LedgerEntry(written=today, lifted=holds, decided=decided, open_week=self._open_week))
        self.in_force = [entry for entry in self.in_force if not self.ledger.is_lifted(entry.hold)]
