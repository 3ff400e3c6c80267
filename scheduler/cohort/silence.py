"""What a week with no rows means for a mother: that nothing is known of it, or that she did not listen."""

from dataclasses import dataclass

import numpy as np

from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.arrays import Array

RECENT = 8  # logged weeks, which decide what kind of log it is
NO_FAILED_CALLS = 0.005  # a log of all attempts has more mothers than this who picked up nothing in a week
WEEK_EVIDENCE = 200  # mothers with rows, for one older week to be judged alone
GAPS = 0.02  # the share of weeks with no rows, under which it does not matter what they mean


@dataclass(frozen=True)
class Silence:
    scheduled: bool  # every mother should have rows every week, unlike in an activity log
    means_not_engaged: int  # the weeks in which a mother with no rows did not listen
    worked_out: str | None  # what to tell the user, if no setting said so


def meaning(active: Array, seen: Array, picked_up: Array, settings: Settings) -> Silence:
    """A log with no calls that failed holds only those that were answered, so the others are missing from it."""
    if settings.silent_week == "not_engaged":
        return Silence(scheduled=False, means_not_engaged=bits.ALL, worked_out=None)
    if settings.silent_week == "unknown":
        return Silence(scheduled=True, means_not_engaged=0, worked_out=None)
    present = bits.per_week(seen & active)
    failed = present - bits.per_week(picked_up & active)
    has_gaps = present < (1 - GAPS) * bits.per_week(active)
    recent = np.flatnonzero(present)[:RECENT]
    if failed[recent].sum() < NO_FAILED_CALLS * present[recent].sum() and has_gaps[recent].mean() > 1 / 2:
        said = (
            "The call log holds only calls that were answered, so a week with no rows was taken to mean that she did "
            'not listen. Set silent_week = "not_engaged" if that is right, or "unknown" if not.'
        )
        return Silence(scheduled=False, means_not_engaged=bits.ALL, worked_out=said)
    only_answered = np.flatnonzero((failed == 0) & has_gaps & (present >= WEEK_EVIDENCE)).tolist()
    said = "Some weeks of the call log hold only answered calls. In them, a mother with no rows did not listen."
    weeks = sum(1 << ago for ago in only_answered)
    return Silence(scheduled=True, means_not_engaged=weeks, worked_out=said if weeks else None)
