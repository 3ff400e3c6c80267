"""Why a mother is not eligible in a week. A new reason is one entry of Reason."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from scheduler.config import Settings
from scheduler.eligibility.resting import Contact, OtherChannel, is_unanswered_too_often
from scheduler.holds.in_force import OnHold
from scheduler.records import bits, duplicate_ids
from scheduler.records.arrays import Flags, Integers, RosterRows, WeekMasks
from scheduler.records.channel import Channel
from scheduler.records.days import day_number, sunday_number
from scheduler.records.phones import NO_NUMBER
from scheduler.records.tables import Roster

CAP_WEEKS = 26  # `max_calls` limits how often a mother is listed in this many weeks, this week included


@dataclass(frozen=True)
class Facts:
    """The data from which the reasons are computed. Each array has an entry for each row of the roster."""

    roster: Roster
    week: date
    settings: Settings
    contact: Contact  # longer than the roster: it also has the ids that the roster lacks
    listed_as: duplicate_ids.Contacts  # the phones and names on the recent lists, to find a mother's other ids
    on_hold: OnHold
    channel: Channel
    other: OtherChannel | None  # None in a programme that has only calls

    @property
    def monday(self) -> int:
        """Return the day number of the week's Monday."""
        return day_number(self.week)

    @cached_property
    def has_not_left(self) -> Flags:
        """Flag each mother who is enrolled, or will be once her registration date has passed."""
        final = [reason for reason in Reason if not reason.rule.enrolled and not reason.rule.may_stay]
        return ~np.logical_or.reduce([reason.rule.applies(self) for reason in final if reason.rule.applies])

    @cached_property
    def lacks_a_number(self) -> Flags:
        """Flag each mother who has not left and has no phone number.

        Nobody is flagged if half or more have none, since callers must then get the numbers from somewhere else.
        """
        lacks = self.has_not_left & (self.roster.numbers == NO_NUMBER)
        return lacks & (lacks.sum() < self.has_not_left.sum() / 2)

    def is_resting_after(self, contacts: WeekMasks, listed_as: duplicate_ids.Contacts | None = None) -> Flags:
        """Flag each mother who has had one of these `contacts` within `rest_weeks`, under any of her ids.

        `listed_as` has the phones and names by which her other ids are found. The default is this channel's.
        """
        rests = bits.in_last(contacts, self.settings.rest_weeks)
        return duplicate_ids.with_other_ids(rests, listed_as or self.listed_as, self.roster.phones, self.roster.names)

    def weeks_starting_rest(self, contact: Contact) -> WeekMasks:
        """Return the weeks whose calls start a rest. An unanswered call counts only for `retry_weeks`."""
        return contact.rests_after_call | (contact.unanswered & bits.recent(self.settings.retry_weeks))

    @property
    def is_resting_after_other_channel(self) -> Flags:
        """Flag each mother who is resting after the other kind of contact: a visit for a call list, or the reverse."""
        if not self.other:
            return np.zeros(len(self.roster.ids), bool)
        contact = self.other.contact
        return self.is_resting_after(self.weeks_starting_rest(contact) | contact.rests_after_list, self.other.listed_as)

    @property
    def has_reached_max_calls(self) -> Flags:
        """Flag each mother who has already been listed `max_calls` times within CAP_WEEKS."""
        times = bits.count(self.contact.listed[: len(self.roster.ids)] & bits.recent(CAP_WEEKS - 1))
        return times >= (self.settings.max_calls or CAP_WEEKS)


@dataclass(frozen=True)
class Rule:
    """The text, the test and the properties of one Reason."""

    text: str  # as it is stored and shown
    applies: Callable[[Facts], Flags] | None = None  # None for a reason that is given while a list is made
    enrolled: bool = True  # she still counts in the audit's population
    clinician_overrides: bool = False  # a request in must_call sets it aside
    may_stay: bool = False  # it keeps her out of a draw, but does not take her off a list
    is_a_blank: bool = False  # it follows from missing data, so it is ignored if the inputs look broken


class Reason(IntEnum):
    """A reason why a mother is not eligible. If several apply, the first is shown."""

    rule: Rule

    def __new__(cls, rule: Rule) -> Self:
        code = len(cls.__members__)
        member = int.__new__(cls, code)
        member._value_ = code
        member.rule = rule
        return member

    NONE = Rule("eligible", may_stay=True)
    # It takes nobody off a list: to a recheck, which reads no call log, a blank registration date looks the same.
    NOT_REGISTERED = Rule(
        "not yet registered", lambda facts: facts.roster.registered >= facts.monday, enrolled=False, may_stay=True
    )
    ENDED = Rule("past her planned end date", lambda facts: facts.roster.ends < facts.monday, enrolled=False)
    LEFT = Rule("left the programme", lambda facts: facts.roster.exits <= sunday_number(facts.week), enrolled=False)
    OPTED_OUT = Rule("asked not to be called", lambda facts: facts.roster.do_not_call, enrolled=False)
    RULED_OUT = Rule("excluded by the setting callable_when", lambda facts: facts.roster.ruled_out, enrolled=False)
    ON_HOLD = Rule("on hold", lambda facts: facts.on_hold.has_hold)
    AWAITS_REVIEW = Rule(
        "on hold until a note is reviewed", lambda facts: facts.on_hold.awaits_review, clinician_overrides=True
    )
    NO_NUMBER = Rule(
        "without a usable phone number",
        lambda facts: facts.lacks_a_number & (facts.channel is Channel.CALL),
        is_a_blank=True,
    )
    WARMING_UP = Rule(
        "still in her warm-up weeks",
        lambda facts: facts.roster.registered > facts.monday - 7 * facts.settings.warm_up_weeks,
        clinician_overrides=True,
        may_stay=True,
    )
    RESTING = Rule(
        "resting after a service call",
        lambda facts: facts.is_resting_after(facts.weeks_starting_rest(facts.contact)),
        clinician_overrides=True,
    )
    AWAITING_OUTCOME = Rule(
        "resting after a list whose outcomes are not in",
        lambda facts: facts.is_resting_after(facts.contact.rests_after_list),
        clinician_overrides=True,
    )
    RESTING_AFTER_OTHER = Rule(
        "resting, since a call and a visit share one rest",
        lambda facts: facts.is_resting_after_other_channel,
        clinician_overrides=True,
    )
    OTHER_LIST = Rule(
        "given only one of a call and a visit in a week",
        lambda facts: facts.other.this_week if facts.other else np.zeros(len(facts.roster.ids), bool),
        clinician_overrides=True,
    )
    TRIED_ENOUGH = Rule(
        "resting after three calls in a row that nobody picked up",
        lambda facts: is_unanswered_too_often(facts.contact, facts.roster.phones),
        clinician_overrides=True,
    )
    SHARES_PHONE = Rule("shares a phone with a mother who won this week's lottery")
    LISTED_ENOUGH = Rule(
        "listed as often as max_calls allows", lambda facts: facts.has_reached_max_calls, clinician_overrides=True
    )
    NO_CALLER = Rule("without a caller who can take her")
    TAKEN = Rule("listed or phoned earlier this week, or shares a phone with one who was")
    CONTROL_ARM = Rule("held out for the trial")
    PHONE_IN_USE = Rule("shares a phone with another mother who is listed or was phoned this week")
    OVER_BUDGET = Rule("past the budget, which calls already made have used")
    WAS_ON_HOLD = Rule("on hold when the list was drawn, but no longer")
    OFF_ROSTER = Rule("no longer on the roster", enrolled=False, is_a_blank=True)

    @property
    def text(self) -> str:
        """Return the words that are stored and shown for this reason."""
        return self.rule.text

    @classmethod
    def where(cls, predicate: Callable[[Rule], bool]) -> list["Reason"]:
        """Return the reasons for whose rule `predicate` is true."""
        return [reason for reason in cls if predicate(reason.rule)]


NOT_ENROLLED = Reason.where(lambda rule: not rule.enrolled)


def count_reasons(reasons: Integers) -> dict[str, int]:
    """Return how many mothers have each Reason, by its text."""
    counts = np.bincount(reasons, minlength=len(Reason))
    return {reason.text: int(counts[reason]) for reason in Reason}


class ReasonSets:
    """All the reasons that apply to each mother, as the bits of one integer."""

    def __init__(self, facts: Facts) -> None:
        self._bits = np.zeros(len(facts.roster.ids), np.int32)
        for reason in Reason:
            if reason.rule.applies:
                self._bits[reason.rule.applies(facts)] |= 1 << reason

    def first(
        self, mothers: RosterRows | slice, must_call: Flags, ignoring: Callable[[Rule], bool] | None = None
    ) -> Integers:
        """Return the first Reason that applies to each of these mothers, or NONE.

        A reason is skipped if `ignoring` is true of its rule, or if she is flagged in `must_call` and a clinician's
        request overrides it.
        """
        ignored = sum(1 << reason for reason in Reason.where(ignoring)) if ignoring else 0
        overridden = sum(1 << reason for reason in Reason.where(lambda rule: rule.clinician_overrides))
        applying = self._bits[mothers] & ~np.where(must_call, np.int32(ignored | overridden), np.int32(ignored))
        lowest_bit = np.bitwise_count((applying & -applying) - 1)
        return np.where(applying == 0, Reason.NONE.value, lowest_bit).astype(np.int8)
