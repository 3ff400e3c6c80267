"""A simulated programme that runs a week at a time, and knows what each call would gain."""

from copy import copy
from datetime import date, timedelta
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from scheduler.records.arrays import Array, Flags, Floats, Integers, Positions
from scheduler.simulation.population import CALLING_HOURS, STAY, draw_population
from scheduler.simulation.worlds import World

SETTLE = 12  # unlogged weeks before the history, so that habits have formed
_LONG_AGO = -1000  # the week of a call that never was
_WARM_UP = 6  # weeks before staff would call her
_REST = 4  # weeks after a call in which staff would not call her again
_ENGAGED_AT_FIRST = 0.6
_STAYS_AWAY = 0.8  # a week's chance that a phone that is away stays so
_MOOD_KEPT = 0.95  # from one week to the next
_MOOD_RENEWED = 0.31  # √(1 − 0.95²), so that the mood's spread stays `world.wander`
_BAD_WEEK = 0.7  # the interest that everyone loses in one
_FADING = 0.005  # the interest that she loses with each week in the programme
_FUTURE_SEEDS = 1000  # keeps the seed of a week before the start from being negative

_HOUR = 3600  # seconds
_MESSAGE_DAYS = np.array([0, 3])  # Monday and Thursday
_CALLING_SECONDS = (CALLING_HOURS[0] * _HOUR, (CALLING_HOURS[-1] + 1) * _HOUR)
_ENGAGED_SECONDS = 30
# Her chance of picking up a message that she will not listen to, as a share of her chance of answering a service call.
_PICKS_UP = 0.3


class Phone(IntEnum):
    """The state of a mother's phone: working, away for a while, or lost for good."""

    ON = 0
    AWAY = 1
    LOST = 2


class _ListeningChances(NamedTuple):
    """Each mother's chance of listening this week, by whether she listened last week."""

    if_lapsed: Floats
    if_engaged: Floats

    def after(self, listened: Array) -> Floats:
        """Return her chance of listening this week, where `listened` is the chance that she did last week."""
        return self.if_lapsed + listened * (self.if_engaged - self.if_lapsed)


class Programme:
    """A simulated programme, with `world.weeks` of history before the Monday `week` and `ahead` weeks after it.

    `week_number` counts weeks from `week`, and is at first at the start of the history. Seeded results depend on the
    order in which random numbers are drawn.
    """

    def __init__(self, world: World, seed: int, week: date, ahead: int = 0) -> None:
        self.world = world
        self.seed = seed
        self.start = week
        self.rng = np.random.default_rng(seed)
        self.mothers = draw_population(world, ahead, self.rng)
        self.ids = self.mothers.ids
        size = len(self.ids)
        self.week_number = -world.weeks - SETTLE
        self.engaged = self.rng.random(size) < _ENGAGED_AT_FIRST
        self.phone = np.full(size, Phone.ON)
        self.mood = np.zeros(size)
        self.shock = 0.0  # this week's luck, which all share
        self.called = np.full(size, _LONG_AGO)  # the week of her last call
        self.reached = np.full(size, _LONG_AGO)  # and of the last that reached her
        self.dose = np.zeros(size)  # the strength of that call
        self.times_reached = np.zeros(size, int)
        for _ in range(SETTLE):
            self.step(np.empty(0, int), logged=False)

    @property
    def monday(self) -> date:
        """Return the first day of the current week."""
        return self.start + timedelta(weeks=self.week_number)

    @property
    def present(self) -> Flags:
        """Return whether each mother is enrolled this week."""
        joined = self.mothers.joined
        return (joined <= self.week_number) & (self.week_number < np.minimum(joined + STAY, self.mothers.leaves))

    @property
    def eligible(self) -> Flags:
        """Return whether staff would call each mother: she is enrolled, past her warm-up, and not resting."""
        warmed_up = self.week_number - self.mothers.joined >= _WARM_UP
        rested = self.week_number - self.called > _REST
        return self.present & warmed_up & rested

    @property
    def reach(self) -> Floats:
        """Return each mother's chance of answering a service call this week."""
        return np.where(self.phone == Phone.ON, self.mothers.answers, 0)

    def reach_at(self, rows: Positions, hours: Integers | None) -> Floats:
        """Return these mothers' chances of answering a service call at these hours, or at any hour."""
        if hours is None or self.mothers.by_hour is None:
            return self.reach[rows]
        return self.mothers.by_hour[rows, hours - CALLING_HOURS[0]] * (self.phone[rows] == Phone.ON)

    def roster(self) -> pd.DataFrame:
        """Return the table `beneficiaries` as it stands on this Monday."""
        mothers = self.mothers
        start = np.datetime64(self.start)
        registered = start + 7 * mothers.joined
        gone = mothers.leaves <= np.minimum(self.week_number, mothers.joined + STAY)
        last_day = start + 7 * mothers.leaves - 1
        frame = pd.DataFrame(
            {
                "user_id": self.ids,
                "registration_date": registered,
                "end_date": registered + 7 * STAY - 1,
                "exit_date": np.where(gone & ~mothers.opts_out, last_day, np.datetime64("NaT")),
                "do_not_call": gone & mothers.opts_out,
                **mothers.columns,
            }
        )
        frame["phone"] = "+91 00" + frame["user_id"].astype(str).str.zfill(8)  # no real number begins like this
        return frame[mothers.joined < self.week_number]

    def gains(self, horizon: int = 40) -> Floats:
        """Return the engaged weeks that a call to each mother now would add, over `horizon` weeks.

        The estimate is unbiased. It uses one random future of phones, moods and shocks.
        """
        future = copy(self)
        rng = np.random.default_rng([self.seed, _FUTURE_SEEDS + self.week_number])
        if_called = if_left = self.engaged.astype(float)
        total = np.zeros(len(self.ids))
        for week in range(horizon):
            if_called = future._chances(np.full(len(total), week), self._next_dose()).after(if_called)
            if_left = future._chances(future.week_number - self.reached, self.dose).after(if_left)
            total += np.where(future.present, if_called - if_left, 0)
            future._next_week(rng)
        return total * self.reach

    def staff_choice(self) -> Positions:
        """Draw the mothers whom staff would call this week, as positions in `ids`."""
        pool = np.flatnonzero(self.eligible)
        waits = self.rng.exponential(size=len(pool)) * np.exp(self.world.triage * self.engaged[pool])
        return pool[np.argsort(waits)[: round(self.world.call_share * self.world.mothers)]]

    def step(self, called: Positions, logged: bool = True, hours: Integers | None = None) -> dict[str, pd.DataFrame]:
        """Simulate one week, and return its new rows by table.

        `called` are positions in `ids`. They are called at these `hours`, or at any hour. Without `logged`, the week
        has no call log.
        """
        monday = np.datetime64(self.monday, "s")
        tables = {"interventions": self._dial(called, hours, monday)}
        present = np.flatnonzero(self.present)
        self._listen(present)
        if logged and not self._log_is_lost():
            tables["calls"] = self._messages(present, monday)
        self._next_week(self.rng)
        return tables

    def _dial(self, called: Positions, hours: Integers | None, monday: np.datetime64) -> pd.DataFrame:
        answered = self.rng.random(len(called)) < self.reach_at(called, hours)
        reached = called[answered]
        self.called[called] = self.week_number
        self.reached[reached] = self.week_number
        self.dose[reached] = self._next_dose()[reached]
        self.times_reached[reached] += 1
        rows = pd.DataFrame({"user_id": self.ids[called], "intervention_date": monday})
        if self.world.outcomes:
            rows["outcome"] = pd.array(np.where(answered, "reached", "not reached"), dtype="str")
        return rows

    def _listen(self, present: Positions) -> None:
        chances = self._chances(self.week_number - self.reached, self.dose)
        chance = np.where(self.engaged, chances.if_engaged, chances.if_lapsed)
        self.engaged[present] = self.rng.random(len(present)) < chance[present]

    def _log_is_lost(self) -> bool:
        """Draw whether this week's log is lost. The week before the start is never lost, since a run needs it."""
        return self.week_number < -1 and self.rng.random() < self.world.outages

    def _next_dose(self) -> Floats:
        """Return how strongly the next call that reaches each mother would move her."""
        return self.mothers.response * (1 - self.world.weariness) ** self.times_reached

    def _chances(self, since: Integers, dose: Floats) -> _ListeningChances:
        """Return the chances of listening, `since` weeks after a call of strength `dose` reached her."""
        mothers = self.mothers
        effect = np.array([*self.world.effect, 0.0])
        level = mothers.interest + self.mood + self.shock - _FADING * (self.week_number - mothers.joined)
        level = level + dose * effect[np.minimum(since, len(effect) - 1)]
        reminded = np.where(since == 0, np.minimum(1, self.world.reminder * dose), 0)

        def chance(hurdle: Floats) -> Floats:
            misses = ndtr(hurdle - level) * (1 - reminded)
            return np.where(self.phone == Phone.ON, 1 - misses, 0)

        return _ListeningChances(if_lapsed=chance(mothers.habit), if_engaged=chance(-mothers.habit))

    def _next_week(self, rng: np.random.Generator) -> None:
        """Move to the next week, and draw its phones, moods and shock.

        Arrays are replaced and not changed in place, because `gains` runs this on a shallow copy.
        """
        self.week_number += 1
        world = self.world
        luck = rng.random(len(self.ids))
        in_use = self.present & (self.phone == Phone.ON)
        comes_back = (self.phone == Phone.AWAY) & (luck > _STAYS_AWAY)
        is_lost = in_use & (luck < world.phone_lost)
        goes_away = in_use & (luck > 1 - world.phone_away)
        self.phone = np.select([comes_back, is_lost, goes_away], [Phone.ON, Phone.LOST, Phone.AWAY], self.phone)
        self.mood = _MOOD_KEPT * self.mood + _MOOD_RENEWED * world.wander * rng.normal(size=len(luck))
        self.shock = rng.normal(0, world.shocks)
        if rng.random() < world.bad_weeks:
            self.shock -= _BAD_WEEK

    def _messages(self, rows: Positions, monday: np.datetime64) -> pd.DataFrame:
        """Return the week's call log for these mothers, who each get two messages.

        A mother who is engaged misses the first, the second or neither.
        """
        rng = self.rng
        messages = len(_MESSAGE_DAYS)
        shape = (len(rows), messages)
        missed = rng.integers(0, messages + 1, (len(rows), 1))
        heard = self.engaged[rows, None] & (missed != np.arange(messages))
        willing = rng.random(shape) < _PICKS_UP * self.mothers.answers[rows, None]
        picked_up = willing & (self.phone[rows, None] == Phone.ON)
        long = _ENGAGED_SECONDS + rng.gamma(shape=2, scale=22, size=shape)
        brief = rng.uniform(1, _ENGAGED_SECONDS - 1, shape)
        clock = rng.integers(*_CALLING_SECONDS, shape)
        if self.mothers.by_hour is not None:
            chances = self.reach_at(rows[:, None], clock // _HOUR)
            picked_up = rng.random(shape) < chances
            # One who is engaged but misses both hears the one that suits her better.
            is_better = chances.argmax(axis=1, keepdims=True) == np.arange(messages)
            heard = self.engaged[rows, None] & np.where(picked_up.any(axis=1, keepdims=True), picked_up, is_better)
        seconds = np.select([heard, picked_up], [long, brief], 0)
        times = monday + _MESSAGE_DAYS * 24 * _HOUR + clock
        return pd.DataFrame(
            {
                "user_id": np.repeat(self.ids[rows], messages),
                "startdatetime": times.ravel(),
                "duration": seconds.ravel().astype(np.int32),
            }
        )
