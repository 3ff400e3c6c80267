"""A simulated programme that runs a week at a time, and knows what each call would gain."""

from copy import copy
from datetime import date, timedelta

import numpy as np
import pandas as pd
from scipy.special import ndtr

from scheduler.records.bits import Array
from scheduler.simulation.worlds import World

STAY = 70  # weeks
SETTLE = 12  # unlogged weeks before the history, so that habits have formed
ON, AWAY, LOST = range(3)
_INCOMES = {"0-5k": 16, "5k-10k": 28, "10k-15k": 24, "15k-20k": 13, "20k-25k": 8, "25k-30k": 6, ">30k": 5}
_SCHOOLING = ["None", "Primary", "Secondary", "Higher secondary", "Graduate"]
_LANGUAGES = {"Hindi": 50, "Marathi": 38, "Telugu": 8, "Urdu": 4}


def _labels(codes: Array, names: list[str]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes, pd.Index(names))


class Programme:
    """Starts on the Monday `week`, with `world.weeks` of history behind it and `ahead` weeks of enrolments to come."""

    def __init__(self, world: World, seed: int, week: date, ahead: int = 0) -> None:
        self.world, self.seed, self.start = world, seed, week
        self.rng = rng = np.random.default_rng(seed)
        n = round(world.mothers * (STAY + world.weeks + ahead) / STAY)

        def pick(weights: list[int]) -> Array:
            return rng.choice(len(weights), n, p=np.array(weights) / sum(weights))

        income, language = pick([*_INCOMES.values()]), pick([*_LANGUAGES.values()])
        school = rng.binomial(4, 0.3 + 0.06 * income)
        shared = rng.random(n) < 0.42 - 0.05 * income
        age, births = 18 + rng.binomial(22, 0.33, n), rng.binomial(4, 0.22, n)
        traits = np.array([school - 1.7, (age - 25) / 2.2, births - 0.9, 2.0 * shared - 0.6, language == 1])
        taste, openness = (weights / np.linalg.norm(weights) @ traits for weights in rng.normal(size=(2, 5)))
        # A third of mothers are keen, and the others are spread thin.
        unseen = world.hidden * np.where(rng.random(n) < 0.33, rng.normal(0.6, 0.25, n), rng.normal(-0.3, 0.45, n))
        self.interest = 0.25 + 0.2 * taste + 0.04 * (income - 2) + unseen
        self.habit = 0.55 + 1.3 * world.hidden * (rng.beta(2, 2.5, n) - 0.44)
        wealth = world.income_gap * (income - 2)
        self.answers = np.clip(0.58 + 0.055 * wealth - 0.12 * shared + 0.1 * unseen, 0.05, 0.95)
        by_roster = {
            "trend": np.exp(0.35 * openness + 0.06 * wealth - 0.06),
            "pockets": 0.35 + 1.6 * ((births == 0) ^ (school > 1)) * (age < 28),
            "none": 1.0,
        }[world.responders]
        self.response = by_roster * rng.gamma(8, 1 / 8, n)
        self.joined = rng.integers(-STAY - world.weeks + 1, ahead, n)
        self.leaves = self.joined + rng.geometric(0.0006, n)
        self.ids = 500_000 + rng.permutation(n)
        self.opts_out = rng.random(n) < 0.4
        self.columns = {
            "income_bracket": _labels(np.where(rng.random(n) < 0.03, -1, income), [*_INCOMES]),
            "education": _labels(school, _SCHOOLING),
            "language": _labels(language, [*_LANGUAGES]),
            "phone_owner": _labels(shared.astype(int), ["Mother", "Family"]),
            "call_slots": _labels(pick([3, 4, 3]), ["Morning", "Afternoon", "Evening"]),
            "age": age,
            "p": births,
            "enroll_gest_age": rng.integers(8, 34, n),
        }
        self.now = -world.weeks - SETTLE
        self.engaged, self.phone, self.mood = rng.random(n) < 0.6, np.full(n, ON), np.zeros(n)
        self.shock = 0.0
        self.called, self.reached = np.full((2, n), -1000)
        self.dose = np.zeros(n)  # of the last call that reached her
        self.times_reached = np.zeros(n, int)
        for _ in range(SETTLE):
            self.step(np.empty(0, int), logged=False)

    @property
    def monday(self) -> date:
        return self.start + timedelta(weeks=self.now)

    @property
    def present(self) -> Array:
        return (self.joined <= self.now) & (self.now < np.minimum(self.joined + STAY, self.leaves))

    @property
    def eligible(self) -> Array:
        return self.present & (self.now - self.joined >= 6) & (self.now - self.called > 4)

    def roster(self) -> pd.DataFrame:
        """As it stands on this Monday."""
        joined, gone = (
            np.datetime64(self.start) + 7 * self.joined,
            self.leaves <= np.minimum(self.now, self.joined + STAY),
        )
        left = np.where(gone & ~self.opts_out, np.datetime64(self.start) + 7 * self.leaves - 1, np.datetime64("NaT"))
        dates = {"registration_date": joined, "end_date": joined + 7 * STAY - 1, "exit_date": left}
        frame = pd.DataFrame({"user_id": self.ids, **dates, "do_not_call": gone & self.opts_out, **self.columns})
        # No real number begins like this.
        return frame.assign(phone="+91 00" + frame["user_id"].astype(str).str.zfill(8))[self.joined < self.now]

    def _drift(self, rng: np.random.Generator) -> None:
        world, luck = self.world, rng.random(len(self.ids))
        back = (self.phone == AWAY) & (luck > 0.8)
        fails = self.present & (self.phone == ON)
        changes = [back, fails & (luck < world.phone_lost), fails & (luck > 1 - world.phone_away)]
        self.phone = np.select(changes, [ON, LOST, AWAY], self.phone)
        self.mood = 0.95 * self.mood + 0.31 * world.wander * rng.normal(size=len(luck))
        self.shock = rng.normal(0, world.shocks) - 0.7 * (rng.random() < world.bad_weeks)

    def _chances(self, since: Array, dose: Array) -> Array:
        """[state, mother]: of listening this week, `since` weeks after a call that reached her."""
        profile = np.array([*self.world.effect, 0.0])
        level = self.interest + self.mood + self.shock - 0.005 * (self.now - self.joined)
        level = level + dose * profile[np.minimum(since, len(profile) - 1)]
        reminded = np.minimum(1, self.world.reminder * dose) * (since == 0)
        return (1 - ndtr([self.habit - level, -self.habit - level]) * (1 - reminded)) * (self.phone == ON)

    def _next_dose(self) -> Array:
        return self.response * (1 - self.world.weariness) ** self.times_reached

    def gains(self, horizon: int = 40) -> Array:
        """The engaged weeks that calling each mother now would add: unbiased, from one drawn future of her luck."""
        future, rng = copy(self), np.random.default_rng([self.seed, 1000 + self.now])
        listens, total = np.array([self.engaged] * 2, float), np.zeros(len(self.ids))
        for week in range(horizon):
            called = future._chances(np.full(len(total), week), self._next_dose())
            for row, (low, high) in zip(
                listens, (called, future._chances(future.now - self.reached, self.dose)), strict=True
            ):
                row[:] = low + row * (high - low)
            total += (listens[0] - listens[1]) * future.present
            future.now += 1
            future._drift(rng)
        return total * self.answers * (self.phone == ON)

    def staff_choice(self) -> Array:
        pool = np.flatnonzero(self.eligible)
        waits = self.rng.exponential(size=len(pool)) * np.exp(self.world.triage * self.engaged[pool])
        return pool[np.argsort(waits)[: round(self.world.call_share * self.world.mothers)]]

    def step(self, called: Array, logged: bool = True) -> dict[str, pd.DataFrame]:
        """Lives one week in which these mothers are called, and returns its new rows."""
        rng, monday = self.rng, np.datetime64(self.monday, "s")
        answered = (rng.random(len(called)) < self.answers[called]) & (self.phone[called] == ON)
        reached = called[answered]
        self.called[called], self.reached[reached], self.dose[reached] = self.now, self.now, self._next_dose()[reached]
        self.times_reached[reached] += 1
        chance = np.choose(self.engaged, self._chances(self.now - self.reached, self.dose))
        rows = np.flatnonzero(self.present)
        self.engaged[rows] = rng.random(len(rows)) < chance[rows]
        tables = {"interventions": pd.DataFrame({"user_id": self.ids[called], "intervention_date": monday})}
        if self.world.outcomes:
            tables["interventions"]["outcome"] = pd.array(np.where(answered, "reached", "not reached"), dtype="str")
        if logged and not (self.now < -1 and rng.random() < self.world.outages):
            tables["calls"] = self._messages(rows, monday)
        self.now += 1
        self._drift(rng)
        return tables

    def _messages(self, rows: Array, monday: np.datetime64) -> pd.DataFrame:
        """Two messages a week, on Monday and Thursday."""
        rng, shape = self.rng, (len(rows), 2)
        heard = self.engaged[rows, None] & (rng.integers(0, 3, (len(rows), 1)) != [0, 1])
        picked_up = (self.phone[rows, None] == ON) & (rng.random(shape) < 0.3 * self.answers[rows, None])
        seconds = np.where(heard, 30 + rng.gamma(2, 22, shape), picked_up * rng.uniform(1, 29, shape))
        times = monday + np.array([0, 3 * 86400]) + rng.integers(9 * 3600, 19 * 3600, shape)
        columns = {"startdatetime": times.ravel(), "duration": seconds.ravel().astype(np.int32)}
        return pd.DataFrame({"user_id": np.repeat(self.ids[rows], 2), **columns})
