"""Who is enrolled in a week, who may be called, and why the others may not."""

from datetime import date

import numpy as np
import pandas as pd

from scheduler import bits
from scheduler.bits import Array
from scheduler.config import Settings
from scheduler.labels import phone_digits
from scheduler.records import Roster, day_number, week_rng

# The first that applies is given. Those up to OPTED_OUT mean that she is not enrolled.
REASONS = (
    "eligible",
    "not yet registered",
    "past her planned end date",
    "left the programme",
    "asked not to be called",
    "still in her warm-up weeks",
    "resting after a service call",
    "resting after a list whose outcomes are not in",
    "shares a phone with a mother who won this week's lottery",
)
OPTED_OUT, SHARES_PHONE = 4, 8


def gone(roster: Roster, week: date) -> Array:
    """The reason of each mother who has finished, left or opted out, and 0 for the others."""
    day = day_number(week)
    return np.select([roster.ends < day, roster.exits <= day + 6, roster.do_not_call], np.arange(2, 5, dtype=np.int8))


def absence(roster: Roster, week: date) -> Array:
    """0 for the enrolled, and for the others their reason."""
    return np.where(roster.registered >= day_number(week), np.int8(1), gone(roster, week))


def active_weeks(roster: Roster, week: date) -> Array:
    """The mask of earlier weeks in which she was enrolled, as far as dates tell."""
    day = day_number(week)
    end = np.minimum(roster.ends + 1, roster.exits - 6)  # no Monday from this day on counts
    return bits.recent((day - 1 - roster.registered) // 7) & ~bits.recent((day - end) // 7)


def eligible_weeks(roster: Roster, week: date, active: Array, contacted: Array, settings: Settings) -> Array:
    warm = bits.recent((day_number(week) - roster.registered) // 7 - settings.warm_up_weeks)
    return active & warm & ~(bits.lasting(contacted >> 1, settings.rest_weeks))


def numbers(roster: Roster, rows: Array) -> Array:
    """These mothers' phone numbers as integers, -1 for a blank or a placeholder."""
    if "phone" not in roster.contacts:
        return np.full(len(rows), -1)
    digits = phone_digits(roster.contacts["phone"].iloc[rows])
    repeated = "|".join(f".?{d}+" for d in range(10))
    fake = (digits.str.len() < 7) | digits.str.fullmatch(f"{repeated}|1234567(8|89|890)?|9876543210")
    return digits.mask(fake, "-1").astype("int64[pyarrow]").to_numpy(np.int64)


def repeated(phones: Array) -> Array:
    return pd.Index(phones).duplicated() & (phones >= 0)


def reasons(roster: Roster, week: date, called: Array, pending: Array, settings: Settings) -> Array:
    """Each mother's position in REASONS."""
    rest, absent = bits.recent(settings.rest_weeks), absence(roster, week)
    warming = (day_number(week) - roster.registered) // 7 < settings.warm_up_weeks
    tests = [absent > 0, warming, called & rest > 0, pending & rest > 0]
    reason = np.select(tests, [absent, *np.arange(5, 8, dtype=np.int8)])
    if "phone" in roster.contacts:
        order = week_rng(week, settings.seed, "phones").permutation(np.flatnonzero(reason == 0))
        reason[order[repeated(numbers(roster, order))]] = SHARES_PHONE
    return reason
