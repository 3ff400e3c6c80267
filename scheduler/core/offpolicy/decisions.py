"""Turns the log into past decisions: who could have been called, with what chance, and what followed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats, Integers, RosterRows, WeekMasks
from scheduler.records.columns import Columns
from scheduler.records.week import Draws, Log

HORIZON = 8


@dataclass(frozen=True)
class Decisions(Columns):
    """Past decisions to call or not. Each row is one mother in one past week."""

    mothers: RosterRows
    ago: Integers
    acted: Flags  # listed, where Faircall made the list; called, where staff did
    chance: Floats  # of that action
    stored: Flags  # False where the chance is estimated
    mass: Floats  # the rows that this one stands for
    outcome: Floats  # her engaged weeks over the horizon
    baseline: Floats  # the outcome that is predicted with no call
    effect: Floats  # what a call is predicted to add to it

    @cached_property
    def propensity(self) -> Floats:
        """Return each row's chance of the decision that was really made."""
        return np.where(self.acted, self.chance, 1 - self.chance).clip(1e-9)

    @cached_property
    def gains(self) -> Floats:
        """Return each row's doubly robust gain: the predicted effect, corrected by her weighted residual."""
        residual = self.outcome - self.baseline - np.where(self.acted, self.effect, 0)
        return self.effect + np.where(self.acted, residual, -residual) / self.propensity


def horizon(log: Log) -> int:
    """Return the number of weeks over which a call's value is counted.

    It is shorter in a young log, so that half of the log's calls can be used.
    """
    return int(np.clip((bits.union(log.called | log.listed).bit_length() + 1) // 2, 1, HORIZON))


def _with_weeks_after(weeks: int, count: int) -> int:
    """Return the mask `weeks` without those that began fewer than `count` weeks ago."""
    return int(bits.without(np.array(weeks), bits.recent(count - 1)))


def listed_weeks(log: Log) -> int:
    """Return the mask of weeks in which Faircall made the list, and whose horizon has passed."""
    return _with_weeks_after(bits.union(log.listed), horizon(log))


def staff_weeks(log: Log, weeks_after: int | None = None) -> int:
    """Return the mask of weeks in which staff chose, and from which `weeks_after` weeks have passed.

    `weeks_after` defaults to the horizon. The week before must be in the log too, since staff saw it.
    """
    chose = bits.without(np.array(bits.union(log.called)), bits.union(log.listed))
    informed = bits.week_after(np.array(bits.union(log.observed)))
    return _with_weeks_after(int(chose & informed), weeks_after or horizon(log))


def unplanned(weeks: WeekMasks, called: bool, most: int, rng: np.random.Generator) -> Draws:
    """Sample about `most` of the weeks in these masks, as draws with no stored chance that were `called` or not."""
    mothers, ago, mass = bits.sample(weeks, most, rng)
    size = len(mothers)
    return Draws(
        mothers=mothers, ago=ago, listed=np.full(size, called), chance=np.full(size, np.nan), mass=np.full(size, mass)
    )


def staff_draws(log: Log, among: Flags, most: int, rng: np.random.Generator, weeks_after: int | None = None) -> Draws:
    """Sample the weeks in which staff chose: about `most` eligible mothers who were called, and as many who were not.

    Only the mothers flagged in `among` are sampled. `weeks_after` is as in `staff_weeks`.
    """
    pool = bits.only_for(log.eligible & staff_weeks(log, weeks_after), among)
    called = unplanned(pool & log.called, called=True, most=most, rng=rng)
    return Draws.join([called, unplanned(bits.without(pool, log.called), called=False, most=most, rng=rng)])


def sample(
    log: Log, stored: Draws, among: Flags, most: int, rng: np.random.Generator, weeks_after: int | None = None
) -> Draws:
    """Sample past draws, both from the weeks in which staff chose and from Faircall's `stored` draws.

    Each source gives up to about `most` rows that were chosen, and as many that were not. Only the mothers flagged in
    `among` are sampled. `weeks_after` is as in `staff_weeks`.
    """
    weeks_after = weeks_after or horizon(log)
    staff = staff_draws(log, among, most, rng, weeks_after)
    stored = stored.take(among[stored.mothers] & (stored.ago >= weeks_after - 1) & (stored.mass > 0))
    alike = np.where(stored.listed, stored.listed.sum(), (~stored.listed).sum())
    rate = np.minimum(1, most / alike)
    thinned = replace(stored, mass=stored.mass / rate).take(rng.random(len(rate)) < rate)
    return Draws.join([staff, thinned])
