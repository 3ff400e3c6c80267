"""Why a mother is not eligible in a week. A new reason is one entry of Reason."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from scheduler.config import Settings
from scheduler.eligibility.resting import Contact, OtherChannel, is_tried_enough
from scheduler.holds.in_force import OnHold
from scheduler.records import bits, duplicate_ids
from scheduler.records.arrays import Array
from scheduler.records.channel import Channel
from scheduler.records.days import day_number, sunday_number
from scheduler.records.phones import NO_NUMBER
from scheduler.records.tables import Roster

CAP_WEEKS = 26  # in which she is listed at most `max_calls` times, this week included


@dataclass(frozen=True)
class Facts:
    """What the reasons are worked out from. Each array has an entry for each row of the roster."""

    roster: Roster
    week: date
    settings: Settings
    contact: Contact  # it goes on past those, for the ids that the roster lacks
    listed_as: duplicate_ids.Contacts  # on the lists after which mothers may be resting
    on_hold: OnHold
    channel: Channel
    other: OtherChannel | None  # None in a programme that has only calls

    @property
    def monday(self) -> int:
        return day_number(self.week)

    @cached_property
    def has_not_left(self) -> Array:
        """Whether she is enrolled, or will be once her registration has begun."""
        final = [reason for reason in Reason if not reason.rule.enrolled and not reason.rule.may_stay]
        return ~np.logical_or.reduce([reason.rule.applies(self) for reason in final if reason.rule.applies])

    @cached_property
    def lacks_a_number(self) -> Array:
        """A roster on which most mothers have no number is not the one that callers dial from."""
        lacks = self.has_not_left & (self.roster.numbers == NO_NUMBER)
        return lacks & (lacks.sum() < self.has_not_left.sum() / 2)

    def is_resting_after(self, contacts: Array, listed_as: duplicate_ids.Contacts | None = None) -> Array:
        """Return whether she has had one of these contacts within `rest_weeks`, under any of her ids."""
        rests = bits.in_last(contacts, self.settings.rest_weeks)
        return duplicate_ids.with_other_ids(rests, listed_as or self.listed_as, self.roster.phones, self.roster.names)

    def that_start_a_rest(self, contact: Contact) -> Array:
        """Return the weeks of calls that do. One that she did not pick up counts only for `retry_weeks`."""
        return contact.rests_after_call | (contact.unanswered & bits.recent(self.settings.retry_weeks))

    @property
    def is_resting_after_the_other(self) -> Array:
        if not self.other:
            return np.zeros(len(self.roster.ids), bool)
        contact = self.other.contact
        return self.is_resting_after(self.that_start_a_rest(contact) | contact.rests_after_list, self.other.listed_as)

    @property
    def is_listed_enough(self) -> Array:
        times = bits.count(self.contact.listed[: len(self.roster.ids)] & bits.recent(CAP_WEEKS - 1))
        return times >= (self.settings.max_calls or CAP_WEEKS)


@dataclass(frozen=True)
class Rule:
    text: str  # as it is stored and shown
    applies: Callable[[Facts], Array] | None = None  # None if it depends on the list, and is given while that is made
    enrolled: bool = True  # she still counts in the audit's population
    clinician_overrides: bool = False  # a request in must_call sets it aside
    may_stay: bool = False  # it keeps her out of a draw, but does not take her off a list
    is_a_blank: bool = False  # it follows from what the inputs lack, so inputs that look broken cannot show it


class Reason(IntEnum):
    """Why she is not eligible. The first that applies is given."""

    rule: Rule

    def __new__(cls, rule: Rule) -> Self:
        code = len(cls.__members__)
        member = int.__new__(cls, code)
        member._value_ = code
        member.rule = rule
        return member

    NONE = Rule("eligible", may_stay=True)
    # She may stay, since a blank registration date looks the same to a recheck, which does not read the call log.
    NOT_REGISTERED = Rule(
        "not yet registered", lambda now: now.roster.registered >= now.monday, enrolled=False, may_stay=True
    )
    ENDED = Rule("past her planned end date", lambda now: now.roster.ends < now.monday, enrolled=False)
    LEFT = Rule("left the programme", lambda now: now.roster.exits <= sunday_number(now.week), enrolled=False)
    OPTED_OUT = Rule("asked not to be called", lambda now: now.roster.do_not_call, enrolled=False)
    RULED_OUT = Rule("excluded by the setting callable_when", lambda now: now.roster.ruled_out, enrolled=False)
    ON_HOLD = Rule("on hold", lambda now: now.on_hold.has_hold)
    AWAITS_REVIEW = Rule(
        "on hold until a note is reviewed", lambda now: now.on_hold.awaits_review, clinician_overrides=True
    )
    NO_NUMBER = Rule(
        "without a usable phone number", lambda now: now.lacks_a_number & (now.channel is Channel.CALL), is_a_blank=True
    )
    WARMING_UP = Rule(
        "still in her warm-up weeks",
        lambda now: now.roster.registered > now.monday - 7 * now.settings.warm_up_weeks,
        clinician_overrides=True,
        may_stay=True,
    )
    RESTING = Rule(
        "resting after a service call",
        lambda now: now.is_resting_after(now.that_start_a_rest(now.contact)),
        clinician_overrides=True,
    )
    AWAITING_OUTCOME = Rule(
        "resting after a list whose outcomes are not in",
        lambda now: now.is_resting_after(now.contact.rests_after_list),
        clinician_overrides=True,
    )
    RESTING_AFTER_OTHER = Rule(
        "resting, since a call and a visit share one rest",
        lambda now: now.is_resting_after_the_other,
        clinician_overrides=True,
    )
    OTHER_LIST = Rule(
        "given only one of a call and a visit in a week",
        lambda now: now.other.this_week if now.other else np.zeros(len(now.roster.ids), bool),
        clinician_overrides=True,
    )
    TRIED_ENOUGH = Rule(
        "resting after three calls in a row that nobody picked up",
        lambda now: is_tried_enough(now.contact, now.roster.phones),
        clinician_overrides=True,
    )
    SHARES_PHONE = Rule("shares a phone with a mother who won this week's lottery")
    LISTED_ENOUGH = Rule(
        "listed as often as max_calls allows", lambda now: now.is_listed_enough, clinician_overrides=True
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
        return self.rule.text

    @classmethod
    def where(cls, holds: Callable[[Rule], bool]) -> list["Reason"]:
        """Return the reasons whose rule has a property."""
        return [reason for reason in cls if holds(reason.rule)]


NOT_ENROLLED = Reason.where(lambda rule: not rule.enrolled)


def count_reasons(reasons: Array) -> dict[str, int]:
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

    def first(self, mothers: Array | slice, must_call: Array, ignoring: Callable[[Rule], bool] | None = None) -> Array:
        """Return each of these mothers' first Reason, but for those that a clinician overrides or that are ignored."""
        ignored = sum(1 << reason for reason in Reason.where(ignoring)) if ignoring else 0
        overridden = sum(1 << reason for reason in Reason.where(lambda rule: rule.clinician_overrides))
        found = self._bits[mothers] & ~np.where(must_call, np.int32(ignored | overridden), np.int32(ignored))
        lowest_bit = np.bitwise_count((found & -found) - 1)
        return np.where(found == 0, Reason.NONE.value, lowest_bit).astype(np.int8)
