"""Tells a feed that failed from a week in which few mothers listened, by comparing each week with those near it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scheduler.cohort.silence import Silence
from scheduler.records import bits
from scheduler.records.arrays import Array

LAST_WEEK = 0
NEARBY = 8  # weeks on either side
USUAL = 0.75  # the quantile of nearby weeks that counts as usual, so that other outages do not lower it
EVIDENCE = 20  # mothers who must be missing before a gap on some days, or in some ids, is believed
LITTLE_EVIDENCE = 5  # the same for a gap in the whole week

SLICES = 10  # of the roster, in id order: a load that broke off loses a run of ids
ABSENT_SLICE = 0.1  # of the coverage that a slice should have, given the week's
SILENT = 0.2  # of the usual engagement
NEVER_CONNECTED = 0.01  # of those with rows, whatever is usual

BUSY_DAY = 0.25  # of the busiest day's rows. The best of such days sets the week's pace
IDLE_DAY = 0.01  # of the week's rows. Such a day says nothing by being empty
DEAD_AT_THE_END = 0.05  # of the week's rows, usually on the dead days that end it
DEAD_ANYWHERE = 0.3  # the same for dead days in any place

CYCLES = (2, 3, 4)  # weeks between a programme's messages, if it does not send them weekly
CYCLES_COMPARED = 4  # the nearest weeks at the same point of the cycle, of which the log must have two
OFF_WEEK = 0.1  # of the coverage in the cycle's best week
DIP = 0.65  # of the usual rows, under which last week of an activity log has failed


@dataclass(frozen=True)
class _Limits:
    thin: float  # of the usual coverage
    dead_day: float  # of a day's usual rows, at the week's pace


_SCHEDULED = _Limits(thin=0.75, dead_day=0.6)
_ACTIVITY = _Limits(thin=0.4, dead_day=0.1)  # its rows thin out in a holiday, so only a collapse counts


@dataclass(frozen=True)
class WeeklyListening:
    """The call log before one Monday, as masks for the roster's mothers."""

    active: Array
    days: list[Array]  # Monday to Sunday: the weeks in which she has a row on that day
    brief: Array
    engaged: Array
    long: Array
    ids_last_week: int
    strangers_last_week: int  # those of them that the roster lacks
    seen: Array  # the weeks in which she has any row
    silence: Silence
    row_share: float  # last week's rows, as a share of those in an average week of the month before


@dataclass(frozen=True)
class FeedHealth:
    faults: dict[int, str]  # by weeks ago
    unusable: int  # the weeks in which even the rows that came cannot be trusted


@dataclass(frozen=True)
class _Fault:
    text: str
    rows_are_sound: bool = False  # those that came


class _FeedWeeks:
    """Counts and rates for each past week, among the mothers who were enrolled in it."""

    def __init__(self, log: WeeklyListening) -> None:
        edges = np.linspace(0, len(log.active), SLICES + 1).astype(int)

        def by_slice(mask: Array) -> Array:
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

    def _near(self, ago: int) -> Array:
        """The nearest other weeks that have rows or, with none, the week itself."""
        others = self.logged[self.logged != ago]
        wanted = NEARBY if ago == LAST_WEEK else 2 * NEARBY
        near = others[np.argsort(np.abs(others - ago), kind="stable")[:wanted]]
        return near if len(near) else np.array([ago])

    def _lacks_days(self, ago: int, near: Array) -> bool:
        """Whether days that usually have rows have none, and the rows did not just move to other days."""
        days = self.coverage_by_day[:, ago] * self.expected[ago]
        usual = np.median(self.coverage_by_day[:, near], axis=1) * self.expected[ago]
        busy = usual > BUSY_DAY * usual.max()
        pace = min(1.0, (days / np.maximum(usual, 1e-9))[busy].max())
        dead = days < self.limits.dead_day * pace * usual
        dead_or_idle = dead | (usual < IDLE_DAY * usual.sum())
        until_sunday = np.logical_and.accumulate(dead_or_idle[::-1])[::-1]

        def lost_on(these: Array, least_share: float) -> float:
            return (usual - days)[these].sum() if usual[these].sum() > least_share * usual.sum() else 0.0

        lost = max(lost_on(dead & until_sunday, DEAD_AT_THE_END), lost_on(dead, DEAD_ANYWHERE))
        mostly_not_made_up = days.sum() < usual.sum() - lost / 2
        return bool(lost >= EVIDENCE and mostly_not_made_up)

    def _lacks_ids(self, ago: int, near: Array, usual_coverage: float) -> bool:
        """Whether a run of ids has almost no rows, though the others have theirs."""
        due = np.median(self.coverage_by_slice[:, near], axis=1) * self.coverage[ago] / (usual_coverage or 1)
        large_enough = due * self.expected_by_slice[:, ago] >= EVIDENCE
        return bool((large_enough & (self.coverage_by_slice[:, ago] < ABSENT_SLICE * due)).any())

    def in_step(self, ago: int) -> Array | None:
        """The nearest weeks at this one's point of a cycle, if they are all thinner than the weeks between them."""
        length = self.logged.max(initial=0) + 1
        for cycle in CYCLES:
            same = [week for week in range(ago % cycle, length, cycle) if week != ago]
            near = np.array(sorted(same, key=lambda week: abs(week - ago))[:CYCLES_COMPARED], int)
            best = np.array([self.coverage[max(0, week - cycle + 1) : week + cycle].max() for week in near])
            if len(near) > 1 and (self.coverage[near] < self.limits.thin * best).all():
                return near
        return None

    def is_off(self, ago: int) -> bool:
        """Whether the programme sends nothing in such a week, but for a few retries."""
        near = self.in_step(ago)
        if near is None:
            return False
        return bool(self.coverage[[ago, *near]].max() < OFF_WEEK * self.coverage[: near.max() + 1].max())

    def fault(self, ago: int) -> _Fault | None:
        if not self.present[ago]:
            return _Fault("has no rows")
        in_step = self.in_step(ago)
        near = self._near(ago) if in_step is None or not self.present[in_step].all() else in_step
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

    With many rows a day, only their count shows the loss. With few, the days do.
    """
    days = weeks.coverage_by_day.sum(0)
    before = weeks.logged[weeks.logged != LAST_WEEK][:NEARBY]
    if log.silence.scheduled or not len(before) or weeks.in_step(LAST_WEEK) is not None:
        return None
    share = min(log.row_share, days[LAST_WEEK] / np.median(days[before]))
    return _Fault(f"has only {share:.0%} of the usual rows") if share < DIP else None


def inspect(log: WeeklyListening) -> FeedHealth:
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
