"""Decides what a mother's week with no rows in the call log means: that it is unknown, or that she did not listen."""

from dataclasses import dataclass

import numpy as np

from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.arrays import WeekMasks

RECENT = 8  # the latest logged weeks, which decide what kind of log it is
NO_FAILED_CALLS = 0.005  # in a log of all attempts, a larger share of mothers answer nothing in a week
WEEK_EVIDENCE = 200  # an older week is judged alone only if this many mothers have rows in it
GAPS = 0.02  # the share of weeks with no rows, under which it does not matter what they mean


@dataclass(frozen=True)
class Silence:
    """What it means that a mother has no rows in a week of the call log."""

    scheduled: bool  # every mother should have rows every week, unlike in an activity log
    means_not_engaged: int  # a mask of the weeks in which a mother with no rows did not listen
    guess_warning: str | None  # a message for the user, if the meaning was guessed and not set


def meaning(active: WeekMasks, seen: WeekMasks, picked_up: WeekMasks, settings: Settings) -> Silence:
    """Return what a week with no rows means, from the setting `silent_week` or else from the log.

    The masks give the weeks in which each mother was enrolled (`active`), had a row (`seen`) and answered
    (`picked_up`). A log with gaps and almost no failed calls is taken to record only answered calls, so no row means
    that she did not listen.
    """
    if settings.silent_week == "not_engaged":
        return Silence(scheduled=False, means_not_engaged=bits.ALL, guess_warning=None)
    if settings.silent_week == "unknown":
        return Silence(scheduled=True, means_not_engaged=0, guess_warning=None)
    present = bits.per_week(seen & active)
    failed = present - bits.per_week(picked_up & active)
    has_gaps = present < (1 - GAPS) * bits.per_week(active)
    recent = np.flatnonzero(present)[:RECENT]
    if failed[recent].sum() < NO_FAILED_CALLS * present[recent].sum() and has_gaps[recent].mean() > 1 / 2:
        message = (
            "The call log holds only calls that were answered, so a week with no rows was taken to mean that she did "
            'not listen. Set silent_week = "not_engaged" if that is right, or "unknown" if not.'
        )
        return Silence(scheduled=False, means_not_engaged=bits.ALL, guess_warning=message)
    only_answered = np.flatnonzero((failed == 0) & has_gaps & (present >= WEEK_EVIDENCE)).tolist()
    message = "Some weeks of the call log hold only answered calls. In them, a mother with no rows did not listen."
    weeks = sum(1 << ago for ago in only_answered)
    return Silence(scheduled=True, means_not_engaged=weeks, guess_warning=message if weeks else None)
