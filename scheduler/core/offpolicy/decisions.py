"""Turns the log into past decisions: who could have been called, with what chance, and what followed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scheduler.records import bits
from scheduler.records.arrays import Array
from scheduler.records.columns import Columns
from scheduler.records.week import Draws, Log

HORIZON = 8


@dataclass(frozen=True)
class Decisions(Columns):
    """Each row is one mother in one past week."""

    mothers: Array
    ago: Array
    acted: Array  # listed, where Faircall made the list; called, where staff did
    chance: Array  # of that action
    stored: Array  # False where the chance is estimated
    mass: Array  # the rows that this one stands for
    outcome: Array  # her engaged weeks over the horizon
    baseline: Array  # predicted with no call
    effect: Array  # predicted

    @cached_property
    def propensity(self) -> Array:
        """The chance of what happened."""
        return np.where(self.acted, self.chance, 1 - self.chance).clip(1e-9)

    @cached_property
    def gains(self) -> Array:
        """Each row's doubly robust gain: the predicted effect, corrected by her weighted residual."""
        residual = self.outcome - self.baseline - np.where(self.acted, self.effect, 0)
        return self.effect + np.where(self.acted, residual, -residual) / self.propensity


def horizon(log: Log) -> int:
    """Weeks over which value is counted: fewer in a young log, so that half of its calls can be used."""
    return int(np.clip((bits.anyone(log.called | log.listed).bit_length() + 1) // 2, 1, HORIZON))


def _with_weeks_after(weeks: int, count: int) -> int:
    """Those of the weeks from which `count` have ended, their own included."""
    return int(bits.without(np.array(weeks), bits.recent(count - 1)))


def listed_weeks(log: Log) -> int:
    """Weeks in which Faircall chose, with a horizon after them."""
    return _with_weeks_after(bits.anyone(log.listed), horizon(log))


def staff_weeks(log: Log, weeks_after: int | None = None) -> int:
    """Weeks in which staff chose, with a horizon after them. The week before must be in the log, as staff saw it."""
    chose = bits.without(np.array(bits.anyone(log.called)), bits.anyone(log.listed))
    informed = bits.week_after(np.array(bits.anyone(log.observed)))
    return _with_weeks_after(int(chose & informed), weeks_after or horizon(log))


def unplanned(weeks: Array, called: bool, most: int, rng: np.random.Generator) -> Draws:
    """About `most` of the weeks in these masks, as rows with no stored chance."""
    mothers, ago, mass = bits.sample(weeks, most, rng)
    size = len(mothers)
    return Draws(
        mothers=mothers, ago=ago, listed=np.full(size, called), chance=np.full(size, np.nan), mass=np.full(size, mass)
    )


def staff_draws(log: Log, among: Array, most: int, rng: np.random.Generator, weeks_after: int | None = None) -> Draws:
    """From the weeks in which staff chose: up to `most` of the eligible who were called, and as many who were not."""
    pool = bits.only_for(log.eligible & staff_weeks(log, weeks_after), among)
    called = unplanned(pool & log.called, called=True, most=most, rng=rng)
    return Draws.join([called, unplanned(bits.without(pool, log.called), called=False, most=most, rng=rng)])


def sample(
    log: Log, stored: Draws, among: Array, most: int, rng: np.random.Generator, weeks_after: int | None = None
) -> Draws:
    """Staff's weeks and Faircall's together. Of each, about `most` who were chosen and as many who were not."""
    weeks_after = weeks_after or horizon(log)
    staff = staff_draws(log, among, most, rng, weeks_after)
    stored = stored.take(among[stored.mothers] & (stored.ago >= weeks_after - 1) & (stored.mass > 0))
    alike = np.where(stored.listed, stored.listed.sum(), (~stored.listed).sum())
    rate = np.minimum(1, most / alike)
    thinned = replace(stored, mass=stored.mass / rate).take(rng.random(len(rate)) < rate)
    return Draws.join([staff, thinned])
