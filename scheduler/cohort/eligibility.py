"""Who is enrolled in a week, who may be called, and why the others may not."""

from dataclasses import dataclass
from datetime import date
from enum import IntEnum

import numpy as np
import pandas as pd

from scheduler.cohort import holds
from scheduler.cohort.resting import Contact
from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.days import day_number, week_rng
from scheduler.records.holds import Cause, FollowUp, Hold
from scheduler.records.labels import NO_NUMBER
from scheduler.records.tables import Roster


class Reason(IntEnum):
    """Why she is not eligible. The first that applies is given."""

    NONE = 0
    NOT_REGISTERED = 1
    ENDED = 2
    LEFT = 3
    OPTED_OUT = 4
    RULED_OUT = 5
    HELD = 6
    NO_NUMBER = 7
    WARMING_UP = 8
    RESTING = 9
    AWAITING_OUTCOME = 10
    SHARES_PHONE = 11

    @property
    def text(self) -> str:
        """As it is stored and shown."""
        return _TEXTS[self]


_TEXTS = {
    Reason.NONE: "eligible",
    Reason.NOT_REGISTERED: "not yet registered",
    Reason.ENDED: "past her planned end date",
    Reason.LEFT: "left the programme",
    Reason.OPTED_OUT: "asked not to be called",
    Reason.RULED_OUT: "excluded by the setting callable_when",
    Reason.HELD: "on hold",
    Reason.NO_NUMBER: "without a usable phone number",
    Reason.WARMING_UP: "still in her warm-up weeks",
    Reason.RESTING: "resting after a service call",
    Reason.AWAITING_OUTCOME: "resting after a list whose outcomes are not in",
    Reason.SHARES_PHONE: "shares a phone with a mother who won this week's lottery",
}
NOT_ENROLLED = (Reason.NOT_REGISTERED, Reason.ENDED, Reason.LEFT, Reason.OPTED_OUT, Reason.RULED_OUT)


def _first(tests: dict[Reason, Array]) -> Array:
    return np.select(list(tests.values()), [np.int8(reason) for reason in tests], np.int8(Reason.NONE))


def gone(roster: Roster, week: date) -> Array:
    """The reason of each mother who has finished, left or opted out."""
    day = day_number(week)
    return _first(
        {
            Reason.ENDED: roster.ends < day,
            Reason.LEFT: roster.exits <= day + 6,
            Reason.OPTED_OUT: roster.do_not_call,
            Reason.RULED_OUT: roster.ruled_out,
        }
    )


def active_weeks(roster: Roster, week: date) -> Array:
    """The mask of earlier weeks in which she was enrolled, as far as the roster tells."""
    day = day_number(week)
    end = np.minimum(roster.ends + 1, roster.exits - 6)  # no Monday from this day on counts
    active = bits.recent((day - 1 - roster.registered) // 7) & ~bits.recent((day - end) // 7)
    return np.where(roster.do_not_call | roster.ruled_out, 0, active)


def eligible_weeks(roster: Roster, week: date, active: Array, contact: Contact, settings: Settings) -> Array:
    warm = bits.recent((day_number(week) - roster.registered) // 7 - settings.warm_up_weeks)
    return active & warm & ~bits.lasting(contact.rests >> 1, settings.rest_weeks)


def repeated(numbers: Array) -> Array:
    """Which numbers have already occurred."""
    return pd.Index(numbers).duplicated() & (numbers != NO_NUMBER)


@dataclass(frozen=True)
class Standing:
    """Who must not be phoned in a week. It needs no call log, so a recheck can afford it."""

    reason: Array  # [mother]: a Reason
    follow_up: list[FollowUp]


def standing(
    roster: Roster, in_force: list[tuple[Hold, Cause]], contact: Contact, week: date, settings: Settings
) -> Standing:
    departed = gone(roster, week)
    present = departed == Reason.NONE
    held = holds.held(in_force, roster, present, week, settings.today())
    has_number = roster.numbers != NO_NUMBER
    no_number = present & ~has_number & (has_number[present].sum() > present.sum() / 2)
    rest = bits.recent(settings.rest_weeks)
    barred = _first(
        {
            Reason.HELD: held.flags(len(present)),
            Reason.NO_NUMBER: no_number,
            Reason.RESTING: contact.rests_after_call & rest != 0,
            Reason.AWAITING_OUTCOME: contact.rests_after_list & rest != 0,
        }
    )
    reasons = {row: [holds.NO_PHONE] for row in np.flatnonzero(no_number).tolist()} | held.reasons
    rows = sorted(reasons)
    follow_up = [
        FollowUp(user_id, "; ".join(reasons[row])) for user_id, row in zip(roster.ids.iloc[rows], rows, strict=True)
    ]
    follow_up += [FollowUp(*stranger) for stranger in sorted(held.strangers)]
    return Standing(np.where(present, barred, departed), follow_up)


def reasons(roster: Roster, barred: Standing, week: date, settings: Settings) -> Array:
    """Each mother's Reason, once warm-up and the lottery among those who share a phone are counted too."""
    reason = barred.reason.copy()
    weeks_enrolled = (day_number(week) - roster.registered) // 7
    unbarred_or_resting = np.isin(reason, (Reason.NONE, Reason.RESTING, Reason.AWAITING_OUTCOME))
    reason[unbarred_or_resting & (weeks_enrolled < settings.warm_up_weeks)] = Reason.WARMING_UP
    reason[roster.registered >= day_number(week)] = Reason.NOT_REGISTERED
    if "phone" in roster.contacts:
        order = week_rng(week, settings.seed, "phones").permutation(np.flatnonzero(reason == Reason.NONE))
        reason[order[repeated(roster.numbers[order])]] = Reason.SHARES_PHONE
    return reason
