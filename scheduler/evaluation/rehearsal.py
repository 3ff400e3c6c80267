"""Today's model and policy, played over the last weeks of the log. Nobody is called, but those who are listed rest."""

import numpy as np

from scheduler.cohort.eligibility import weeks_past_warm_up
from scheduler.config import Settings
from scheduler.core.model.gains import Gains, this_week
from scheduler.evaluation.shipped import Shipped
from scheduler.forecast import stored
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Cohort, Forecast

MOST_WEEKS = 20
LEAST_PAST = 4  # logged weeks before the first that is played
MOTHERS = 15_000  # a larger programme is played on a sample of about this many


class Rehearsal:
    """Arrays are [week, sampled mother], with the oldest week first."""

    def __init__(self, settings: Settings, cohort: Cohort, forecast: Forecast, shipped: Shipped) -> None:
        self.settings = settings
        self.shipped = shipped
        self.rng = cohort.rng(settings.seed, "rehearsal")
        self.share = min(1.0, MOTHERS / int(cohort.enrolled.sum()))
        self.mothers = np.flatnonzero(self.rng.random(len(cohort.state)) < self.share)
        self.weeks = int(np.clip(bits.anyone(cohort.log.observed).bit_length() - LEAST_PAST, 0, MOST_WEEKS))
        self.ago = np.arange(self.weeks)[::-1]
        self.engaged = bits.at(cohort.log.engaged[self.mothers], self.ago[:, None])
        self.habit = cohort.log.rewind(self.mothers, self.ago[:, None] + 1).habit

        warm = cohort.log.active & weeks_past_warm_up(cohort.roster, cohort.week, settings)
        self.present = bits.at(warm[self.mothers], self.ago[:, None])
        model = stored.load(forecast.model)
        self.effect = model.effect
        self.listening = model.listening(cohort)
        index = Gains(self.effect)
        self.index = np.zeros(self.present.shape)
        self.no_call = np.zeros(self.present.shape)
        for week, present in enumerate(self.present):
            view = self.listening.view(self.mothers[present], int(self.ago[week]) + 1)
            self.index[week, present] = index(view)
            self.no_call[week, present] = this_week(view, np.zeros(present.sum()), shock=0.0).no_call

    def lists(self, budget: float) -> Array:
        """Who is listed, where the whole programme makes `budget` calls a week."""
        listed = np.zeros(self.present.shape, bool)
        for week, present in enumerate(self.present):
            resting = listed[max(0, week - self.settings.rest_weeks) : week].any(0)
            free = np.flatnonzero(present & ~resting)
            if len(free):
                scores = self.index[week, free]
                chances = self.shipped.chances(self.mothers[free], scores, np.ones(len(free)), self.share * budget)
                listed[week, free] = self.rng.random(len(free)) < chances
        return listed

    def at_random(self, budget: float) -> Array:
        chance = self.share * budget / np.maximum(1, self.present.sum(1, keepdims=True))
        return self.present & (self.rng.random(self.present.shape) < chance)

    def gains(self, listed: Array, horizons: int) -> Array:
        """[horizon - 1]: the engaged weeks that one of these calls adds in that many weeks, if calls do anything."""
        week, mother = np.nonzero(listed)
        view = self.listening.view(self.mothers[mother], self.ago[week] + 1)
        return Gains(self.effect, horizons).by_horizon(view) / self.effect.belief
