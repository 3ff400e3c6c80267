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
from scheduler.records.phones import NO_NUMBER
from scheduler.records.reasons import Reason
from scheduler.records.tables import Mothers, Roster
from scheduler.records.team import NOBODY, Kept, Team
from scheduler.sources import Tables

ASKED_FOR = "in must_call, but not listed"
CAP_WEEKS = 26  # in which she is listed at most `max_calls` times, this week included
THIS_WEEK = 0  # in the masks that start with the week being planned, and not with the one just ended


@dataclass(frozen=True)
class Standing:
    """Who must not be phoned in a week. It needs no call log, so a recheck can afford it."""

    reason: Array  # [mother]: a Reason
    follow_up: list[FollowUp]
    contact: Contact
    must_call: Array  # [mother]: asked for, whether or not she may be phoned
    unmet: int  # requests in must_call that cannot be met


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


def _warm_weeks(roster: Mothers, week: date, settings: Settings) -> Array:
    """From THIS_WEEK back: those in which she had been registered for `warm_up_weeks`."""
    weeks_registered = (day_number(week) - roster.registered) // 7
    return bits.recent(weeks_registered - settings.warm_up_weeks + 1)


def _resting_weeks(contacts: Array, settings: Settings) -> Array:
    """From THIS_WEEK back: those that come within `rest_weeks` after one of these contacts."""
    return bits.lasting(contacts, settings.rest_weeks)


def weeks_past_warm_up(roster: Mothers, week: date, settings: Settings) -> Array:
    """Of the earlier weeks."""
    return _warm_weeks(roster, week, settings) >> 1  # drops THIS_WEEK


def eligible_weeks(roster: Mothers, week: date, active: Array, contact: Contact, settings: Settings) -> Array:
    """The earlier weeks in which she was enrolled, past warm-up, and not resting."""
    resting = _resting_weeks(contact.rests, settings) >> 1
    return bits.without(active & weeks_past_warm_up(roster, week, settings), resting)


def _follow_up(roster: Roster, held: Held, no_number: Array, not_called: dict[int, str]) -> list[FollowUp]:
    reasons = {row: [holds.NO_PHONE] for row in np.flatnonzero(no_number).tolist()} | held.reasons
    for row, why in not_called.items():
        reasons[row] = [*reasons.get(row, []), f"{ASKED_FOR}: {why}"]
    rows = sorted(reasons)
    ids = roster.ids.iloc[rows]
    return [FollowUp(user_id, "; ".join(reasons[row])) for user_id, row in zip(ids, rows, strict=True)] + held.strangers


def unserved(team: Team | None, asked: Array, given: Array) -> Array:
    """Those whom no caller can serve, and those who are `asked` for when their callers are full."""
    if not team:
        return np.zeros(len(asked), bool)
    found = ~team.can_serve
    if asked.any():
        from scheduler.core.allocate.dealing import deal  # the solver is slow to import

        found[asked] |= deal(team, np.flatnonzero(asked), given) == NOBODY
    return found


def standing(
    tables: Tables, in_force: list[holds.InForce], contact: Contact, week: date, settings: Settings
) -> Standing:
    roster = tables.roster
    departed = gone(roster, week)
    present = departed == Reason.NONE
    held = holds.held(in_force, roster, present, week, settings.today())
    on_hold = held.flags(len(present))
    has_number = roster.numbers != NO_NUMBER
    most_have_numbers = has_number[present].sum() > present.sum() / 2
    no_number = present & ~has_number & most_have_numbers
    asked = tables.must_call.until >= day_number(week)
    is_new = roster.registered >= day_number(week)
    may_be_called = asked & present & ~(on_hold | no_number | is_new)
    times_listed = bits.count(contact.listed & bits.recent(CAP_WEEKS - 1))
    barred = _first(
        {
            Reason.HELD: on_hold,
            Reason.NO_NUMBER: no_number,
            Reason.NOT_REGISTERED: asked & is_new,
            Reason.RESTING: ~asked & bits.at(_resting_weeks(contact.rests_after_call, settings), THIS_WEEK),
            Reason.AWAITING_OUTCOME: ~asked & bits.at(_resting_weeks(contact.rests_after_list, settings), THIS_WEEK),
            Reason.LISTED_ENOUGH: ~asked & (times_listed >= (settings.max_calls or CAP_WEEKS)),
            Reason.NO_CALLER: unserved(tables.team, may_be_called, given=np.empty(0, np.int64)),
        }
    )
    reason = np.where(present, barred, departed)
    not_called = {row: Reason(reason[row]).text for row in np.flatnonzero(asked & (reason != Reason.NONE)).tolist()}
    follow_up = _follow_up(roster, held, no_number, not_called)
    strangers = [user_id for user_id, until in tables.must_call.strangers.items() if until >= day_number(week)]
    follow_up += [FollowUp(user_id, f"{ASKED_FOR}: not on the roster") for user_id in sorted(strangers)]
    unmet = len(not_called) + len(strangers)
    return Standing(reason=reason, follow_up=follow_up, contact=contact, must_call=asked, unmet=unmet)


def reasons(roster: Roster, barred: Standing, kept: Kept, week: date, settings: Settings) -> Array:
    """Each mother's Reason, once warm-up and the lottery among those who share a phone are counted too."""
    reason = barred.reason.copy()
    warming_up = ~bits.at(_warm_weeks(roster, week, settings), THIS_WEEK) & ~barred.must_call
    waiting = np.isin(reason, (Reason.NONE, Reason.RESTING, Reason.AWAITING_OUTCOME, Reason.NO_CALLER))
    reason[warming_up & waiting] = Reason.WARMING_UP
    reason[roster.registered >= day_number(week)] = Reason.NOT_REGISTERED
    reason[kept.passed_over & (reason == Reason.NONE)] = Reason.TAKEN
    reason[kept.no_room] = Reason.NO_CALLER
    reason[kept.mothers] = Reason.NONE  # a recheck has just passed them
    if roster.has_phones:
        fixed = barred.must_call.copy()
        fixed[kept.mothers] = True
        order = week_rng(week, settings.seed, "phones").permutation(np.flatnonzero(reason == Reason.NONE))
        order = np.append(order[fixed[order]], order[~fixed[order]])
        reason[order[roster.phones.take(order).repeated() & ~fixed[order]]] = Reason.SHARES_PHONE
    return reason
