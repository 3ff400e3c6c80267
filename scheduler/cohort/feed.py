"""Finds the weeks in which the call log is incomplete, by comparing each week with the weeks near it.

Such a week must not be mistaken for one in which few mothers listened. A week's coverage is the share of enrolled
mothers who have a row in it. `ago` counts weeks back, and 0 is last week.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scheduler.cohort.silence import Silence
from scheduler.records import bits
from scheduler.records.arrays import Flags, Integers, WeekMasks

LAST_WEEK = 0
NEARBY = 8  # weeks on either side
USUAL = 0.75  # the quantile of nearby weeks that counts as usual, so that other outages do not lower it
EVIDENCE = 20  # mothers who must be missing before a gap on some days, or in some ids, is believed
LITTLE_EVIDENCE = 5  # the same for a gap in the whole week

SLICES = 10  # parts of the roster, in id order, since an interrupted load loses a range of ids
ABSENT_SLICE = 0.1  # a slice is absent under this share of the coverage that it should have
SILENT = 0.2  # a week is silent under this share of the usual engagement
NEVER_CONNECTED = 0.01  # if a smaller share of the mothers with rows engaged, the week has failed

BUSY_DAY = 0.25  # share of the busiest day's rows. The fullest of these days sets the week's pace
IDLE_DAY = 0.01  # share of the week's rows. A day that usually has fewer may well be empty
DEAD_AT_THE_END = 0.05  # dead days at the end of a week count if they usually have this share of its rows
DEAD_ANYWHERE = 0.3  # the same for dead days anywhere in the week

CYCLES = (2, 3, 4)  # weeks between a programme's messages, if it does not send them weekly
CYCLES_COMPARED = 4  # the nearest weeks at the same point of the cycle. The log must have at least two
OFF_WEEK = 0.1  # under this share of the best week's coverage, a week of the cycle has no messages
DIP = 0.65  # last week of an activity log has failed if it has under this share of the usual rows


@dataclass(frozen=True)
class _Limits:
    thin: float  # a week is thin under this share of the usual coverage
    dead_day: float  # a day is dead under this share of its usual rows, scaled to the week's pace


_SCHEDULED = _Limits(thin=0.75, dead_day=0.6)
_ACTIVITY = _Limits(thin=0.4, dead_day=0.1)  # its rows thin out in a holiday, so only a collapse counts


@dataclass(frozen=True)
class WeeklyListening:
    """The call log before one Monday, as masks for the roster's mothers."""

    active: WeekMasks
    days: list[WeekMasks]  # Monday to Sunday: the weeks in which she has a row on that day
    brief: WeekMasks
    engaged: WeekMasks
    long: WeekMasks
    ids_last_week: int
    strangers_last_week: int  # how many of those ids are not on the roster
    seen: WeekMasks  # the weeks in which she has any row
    silence: Silence
    row_share: float  # last week's rows, as a share of those in an average week of the month before


@dataclass(frozen=True)
class FeedHealth:
    """The weeks in which the call log is faulty, and those that cannot be used."""

    faults: dict[int, str]  # what is wrong with each faulty week, by weeks ago
    unusable: int  # a mask of the weeks in which even the rows that arrived cannot be used


@dataclass(frozen=True)
class _Fault:
    text: str
    rows_are_sound: bool = False  # the rows that did arrive can still be used


class _FeedWeeks:
    """Counts and rates for each past week, among the mothers who were enrolled in it."""

    def __init__(self, log: WeeklyListening) -> None:
        edges = np.linspace(0, len(log.active), SLICES + 1).astype(int)

        def by_slice(mask: WeekMasks) -> Integers:
            return np.array([bits.per_week(mask[start:end]) for start, end in pairwise(edges)])

        self.scheduled = log.silence.scheduled
        self.limits = _SCHEDULED if log.silence.scheduled else _ACTIVITY
        self.expected_by_slice = by_slice(log.active)
        present_by_slice = by_slice(log.seen & log.active)
        self.expected = np.maximum(self.expected_by_slice.sum(0), 1)
        self.present = present_by_slice.sum(0)
        self.coverage = self.present / self.expected
        self.coverage_by_slice = present_by_slice / np.maximum(self.expected_by_slice, 1)
        self.coverage_by_day = np.array([bits.per_week(day & log.active) for day in log.days]) / self.expected
        observed = np.maximum(self.present, 1) if log.silence.scheduled else self.expected
        self.engagement = bits.per_week(log.engaged & log.active) / observed
        self.logged = np.flatnonzero(self.present)

    def _near(self, ago: int) -> Integers:
        """Return the nearest other weeks that have rows or, if there are none, the week itself."""
        others = self.logged[self.logged != ago]
        wanted = NEARBY if ago == LAST_WEEK else 2 * NEARBY
        near = others[np.argsort(np.abs(others - ago), kind="stable")[:wanted]]
        return near if len(near) else np.array([ago])

    def _lacks_days(self, ago: int, near: Integers) -> bool:
        """Return whether some days have far fewer rows than in the `near` weeks, with no rise on other days."""
        days = self.coverage_by_day[:, ago] * self.expected[ago]
        usual = np.median(self.coverage_by_day[:, near], axis=1) * self.expected[ago]
        busy = usual > BUSY_DAY * usual.max()
        pace = min(1.0, (days / np.maximum(usual, 1e-9))[busy].max())
        dead = days < self.limits.dead_day * pace * usual
        dead_or_idle = dead | (usual < IDLE_DAY * usual.sum())
        until_sunday = np.logical_and.accumulate(dead_or_idle[::-1])[::-1]

        def lost_on(on_days: Flags, least_share: float) -> float:
            return (usual - days)[on_days].sum() if usual[on_days].sum() > least_share * usual.sum() else 0.0

        lost = max(lost_on(dead & until_sunday, DEAD_AT_THE_END), lost_on(dead, DEAD_ANYWHERE))
        mostly_not_made_up = days.sum() < usual.sum() - lost / 2
        return bool(lost >= EVIDENCE and mostly_not_made_up)

    def _lacks_ids(self, ago: int, near: Integers, usual_coverage: float) -> bool:
        """Return whether a range of ids has almost no rows, although the other ids have theirs."""
        due = np.median(self.coverage_by_slice[:, near], axis=1) * self.coverage[ago] / (usual_coverage or 1)
        large_enough = due * self.expected_by_slice[:, ago] >= EVIDENCE
        return bool((large_enough & (self.coverage_by_slice[:, ago] < ABSENT_SLICE * due)).any())

    def same_phase_weeks(self, ago: int) -> Integers | None:
        """Return the nearest weeks at the same point of a message cycle, or None unless that is a low point.

        It is a low point if those weeks all have much less coverage than the weeks around them.
        """
        length = self.logged.max(initial=0) + 1
        for cycle in CYCLES:
            same = [week for week in range(ago % cycle, length, cycle) if week != ago]
            near = np.array(sorted(same, key=lambda week: abs(week - ago))[:CYCLES_COMPARED], int)
            best = np.array([self.coverage[max(0, week - cycle + 1) : week + cycle].max() for week in near])
            if len(near) > 1 and (self.coverage[near] < self.limits.thin * best).all():
                return near
        return None

    def is_off(self, ago: int) -> bool:
        """Return whether the programme's cycle sends no messages in this week, except for a few retries."""
        near = self.same_phase_weeks(ago)
        if near is None:
            return False
        return bool(self.coverage[[ago, *near]].max() < OFF_WEEK * self.coverage[: near.max() + 1].max())

    def fault(self, ago: int) -> _Fault | None:
        """Return what is wrong with the log of this week, or None."""
        if not self.present[ago]:
            return _Fault("has no rows")
        same_phase = self.same_phase_weeks(ago)
        near = self._near(ago) if same_phase is None or not self.present[same_phase].all() else same_phase
        if self._lacks_days(ago, near):
            return _Fault("stops midweek or lacks days that usually have rows")

        engaged = self.engagement[ago]
        usually_engaged = np.quantile(self.engagement[near], USUAL)
        silent = engaged < SILENT * usually_engaged and usually_engaged * self.present[ago] > LITTLE_EVIDENCE
        never_connected = engaged < NEVER_CONNECTED and self.present[ago] >= EVIDENCE
        if self.scheduled and (silent or never_connected):
            return _Fault(f"shows that almost no call connected ({engaged:.0%} engaged, usually {usually_engaged:.0%})")

        covered = self.coverage[ago]
        usually_covered = float(np.quantile(self.coverage[near], USUAL))
        missing = (usually_covered - covered) * self.expected[ago]
        thin = covered < self.limits.thin * usually_covered and missing > LITTLE_EVIDENCE
        if thin or self._lacks_ids(ago, near, usually_covered):
            text = f"covers only part of the roster ({covered:.0%} have rows, usually {usually_covered:.0%})"
            return _Fault(text, rows_are_sound=self.scheduled)
        if silent:
            return _Fault(f"shows that almost nobody engaged ({engaged:.0%}, usually {usually_engaged:.0%})")
        return None


def _dip(log: WeeklyListening, weeks: _FeedWeeks) -> _Fault | None:
    """Return a fault if last week of an activity log has far fewer rows than usual. A holiday looks the same.

    Two measures are used. If mothers have many rows a day, only the number of rows shows a loss. If they have few, the
    number of days with a row shows it.
    """
    days = weeks.coverage_by_day.sum(0)
    before = weeks.logged[weeks.logged != LAST_WEEK][:NEARBY]
    if log.silence.scheduled or not len(before) or weeks.same_phase_weeks(LAST_WEEK) is not None:
        return None
    share = min(log.row_share, days[LAST_WEEK] / np.median(days[before]))
    return _Fault(f"has only {share:.0%} of the usual rows") if share < DIP else None


def inspect(log: WeeklyListening) -> FeedHealth:
    """Check every week of the call log, and return the faults and the weeks that cannot be used."""
    weeks = _FeedWeeks(log)
    length = int(weeks.logged.max(initial=-1)) + 1
    off = [ago for ago in range(length) if weeks.is_off(ago)]
    faults = {ago: fault for ago in range(max(length, 1)) if ago not in off and (fault := weeks.fault(ago))}
    if LAST_WEEK not in faults and (dip := _dip(log, weeks)):
        faults = {LAST_WEEK: dip} | faults
    before_the_log = bits.ALL & ~int(bits.recent(length))
    spoilt = [ago for ago, fault in faults.items() if not fault.rows_are_sound]
    return FeedHealth(
        faults={ago: fault.text for ago, fault in faults.items()},
        unusable=sum(1 << ago for ago in (*spoilt, *off)) | before_the_log,
    )
