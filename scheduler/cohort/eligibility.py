"""Who is enrolled in a week, who may be called, and why the others may not.

A new reason for exclusion is a member of Reason, and one line in `gone` or in `standing`.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np

from scheduler.cohort import holds
from scheduler.cohort.holds import Held
from scheduler.cohort.resting import Contact
from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.days import day_number, sunday_number, week_rng
from scheduler.records.holds import FollowUp
from scheduler.records.labels import NO_NUMBER
from scheduler.records.reasons import Reason
from scheduler.records.tables import Roster

CAP_WEEKS = 26  # in which she is listed at most `max_calls` times, this week included
THIS_WEEK = 0  # in the masks that start with the week being planned, and not with the one just ended


@dataclass(frozen=True)
class Standing:
    """Who must not be phoned in a week. It needs no call log, so a recheck can afford it."""

    reason: Array  # [mother]: a Reason
    follow_up: list[FollowUp]
    contact: Contact


def _first(tests: dict[Reason, Array]) -> Array:
    """Each mother's first reason that applies."""
    return np.select(list(tests.values()), [np.int8(reason) for reason in tests], np.int8(Reason.NONE))


def gone(roster: Roster, week: date) -> Array:
    """The reason of each mother who has finished, left or opted out."""
    return _first(
        {
            Reason.ENDED: roster.ends < day_number(week),
            Reason.LEFT: roster.exits <= sunday_number(week),
            Reason.OPTED_OUT: roster.do_not_call,
            Reason.RULED_OUT: roster.ruled_out,
        }
    )


def active_weeks(roster: Roster, week: date) -> Array:
    """The earlier weeks in which she was enrolled, as far as the roster tells."""
    day = day_number(week)
    since_registering = bits.recent((day - 1 - roster.registered) // 7)
    first_monday_out = np.minimum(roster.ends + 1, roster.exits - 6)
    since_leaving = bits.recent((day - first_monday_out) // 7)
    return bits.of(bits.without(since_registering, since_leaving), ~(roster.do_not_call | roster.ruled_out))


def _warm_weeks(roster: Roster, week: date, settings: Settings) -> Array:
    """From THIS_WEEK back: those in which she had been registered for `warm_up_weeks`."""
    weeks_registered = (day_number(week) - roster.registered) // 7
    return bits.recent(weeks_registered - settings.warm_up_weeks + 1)


def _resting_weeks(contacts: Array, settings: Settings) -> Array:
    """From THIS_WEEK back: those that come within `rest_weeks` after one of these contacts."""
    return bits.lasting(contacts, settings.rest_weeks)


def eligible_weeks(roster: Roster, week: date, active: Array, contact: Contact, settings: Settings) -> Array:
    """The earlier weeks in which she was enrolled, past warm-up, and not resting."""
    free = bits.without(_warm_weeks(roster, week, settings), _resting_weeks(contact.rests, settings))
    return active & (free >> 1)  # drops THIS_WEEK


def _follow_up(roster: Roster, held: Held, no_number: Array) -> list[FollowUp]:
    reasons = {row: [holds.NO_PHONE] for row in np.flatnonzero(no_number).tolist()} | held.reasons
    rows = sorted(reasons)
    ids = roster.ids.iloc[rows]
    return [FollowUp(user_id, "; ".join(reasons[row])) for user_id, row in zip(ids, rows, strict=True)] + held.strangers


def standing(
    roster: Roster, in_force: list[holds.InForce], contact: Contact, week: date, settings: Settings
) -> Standing:
    departed = gone(roster, week)
    present = departed == Reason.NONE
    held = holds.held(in_force, roster, present, week, settings.today())
    has_number = roster.numbers != NO_NUMBER
    most_have_numbers = has_number[present].sum() > present.sum() / 2
    no_number = present & ~has_number & most_have_numbers
    barred = _first(
        {
            Reason.HELD: held.flags(len(present)),
            Reason.NO_NUMBER: no_number,
            Reason.RESTING: bits.at(_resting_weeks(contact.rests_after_call, settings), THIS_WEEK),
            Reason.AWAITING_OUTCOME: bits.at(_resting_weeks(contact.rests_after_list, settings), THIS_WEEK),
            Reason.LISTED_ENOUGH: bits.count(contact.listed & bits.recent(CAP_WEEKS - 1))
            >= (settings.max_calls or CAP_WEEKS),
        }
    )
    return Standing(np.where(present, barred, departed), _follow_up(roster, held, no_number), contact)


def reasons(roster: Roster, barred: Standing, week: date, settings: Settings) -> Array:
    """Each mother's Reason, once warm-up and the lottery among those who share a phone are counted too."""
    reason = barred.reason.copy()
    warming_up = ~bits.at(_warm_weeks(roster, week, settings), THIS_WEEK)
    free_or_resting = np.isin(reason, (Reason.NONE, Reason.RESTING, Reason.AWAITING_OUTCOME))
    reason[warming_up & free_or_resting] = Reason.WARMING_UP
    reason[roster.registered >= day_number(week)] = Reason.NOT_REGISTERED
    if "phone" in roster.contacts:
        order = week_rng(week, settings.seed, "phones").permutation(np.flatnonzero(reason == Reason.NONE))
        reason[order[roster.phones.take(order).repeated()]] = Reason.SHARES_PHONE
    return reason
