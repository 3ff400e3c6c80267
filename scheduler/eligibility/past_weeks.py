"""The earlier weeks in which a mother was enrolled, past warm-up or eligible, as masks for the model."""

from datetime import date

import numpy as np

from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.arrays import WeekMasks
from scheduler.records.days import day_number
from scheduler.records.tables import Mothers, Roster


def active_weeks(roster: Roster, week: date) -> WeekMasks:
    """Return the earlier weeks in which each mother was enrolled, according to today's roster."""
    day = day_number(week)
    since_registering = bits.recent((day - 1 - roster.registered) // 7)
    first_monday_out = np.minimum(roster.ends + 1, roster.exits - 6)
    since_leaving = bits.recent((day - first_monday_out) // 7)
    return bits.only_for(bits.without(since_registering, since_leaving), ~(roster.do_not_call | roster.ruled_out))


def weeks_past_warm_up(roster: Mothers, week: date, settings: Settings) -> WeekMasks:
    """Return the earlier weeks in which each mother had been registered for at least `warm_up_weeks`."""
    weeks_registered = (day_number(week) - roster.registered) // 7
    return bits.recent(weeks_registered - settings.warm_up_weeks + 1) >> 1  # the shift drops the week being planned


def eligible_weeks(roster: Mothers, week: date, active: WeekMasks, rests: WeekMasks, settings: Settings) -> WeekMasks:
    """Return the earlier weeks in which each mother was enrolled, past warm-up, and not resting.

    `active` are the weeks in which she was enrolled, and `rests` those that started a rest.
    """
    resting = bits.week_after(bits.extend_forward(rests, settings.rest_weeks))
    return bits.without(active & weeks_past_warm_up(roster, week, settings), resting)
