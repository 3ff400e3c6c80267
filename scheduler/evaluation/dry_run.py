"""Today's model and policy, played over the last weeks of the log. Nobody is called, but those who are listed rest."""

import numpy as np

from scheduler.config import Settings
from scheduler.core.model.gains import Gains, still_sent, this_week
from scheduler.eligibility.past_weeks import weeks_past_warm_up
from scheduler.evaluation.replay import ForecastCheck
from scheduler.evaluation.weekly_policy import WeeklyPolicy
from scheduler.forecast import stored
from scheduler.records import bits
from scheduler.records.arrays import Array
from scheduler.records.week import Cohort, Forecast

MOST_WEEKS = 20
LEAST_PAST = 4  # logged weeks before the first that is played
MOTHERS = 15_000  # a larger programme is played on a sample of about this many
LEAST_CALLS = 100  # a week, or the sample is larger


class DryRun:
    """Arrays are [week, sampled mother], with the oldest week first."""

    def __init__(
        self, settings: Settings, cohort: Cohort, forecast: Forecast, weekly: WeeklyPolicy, borne_out: ForecastCheck
    ) -> None:
        self.borne_out = borne_out
        self.settings = settings
        self.weekly = weekly
        self.rng = cohort.rng(settings.seed, "rehearsal")
        self.share = min(1.0, max(MOTHERS / int(cohort.enrolled.sum()), LEAST_CALLS / settings.budget))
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
            back = int(self.ago[week]) + 1
            view = self.listening.view(self.mothers[present], back)
            is_sent = still_sent(cohort.log.rewind(self.mothers, back))
            self.index[week, present] = index(view) * is_sent[present]
            self.no_call[week, present] = this_week(view, np.zeros(present.sum()), shock=0.0).no_call

    def _played(self, budget: float) -> tuple[Array, Array]:
        """Each one's chance, and who is listed, where the whole programme makes `budget` calls a week."""
        chances = np.zeros(self.present.shape)
        listed = np.zeros(self.present.shape, bool)
        for week, present in enumerate(self.present):
            resting = listed[max(0, week - self.settings.rest_weeks) : week].any(0)
            free = np.flatnonzero(present & ~resting)
            if len(free):
                scores = self.index[week, free]
                hers = self.weekly.chances(self.mothers[free], scores, np.ones(len(free)), self.share * budget)
                chances[week, free] = hers
                listed[week, free] = self.rng.random(len(free)) < hers
        return chances, listed

    def lists(self, budget: float) -> Array:
        _, listed = self._played(budget)
        return listed

    @property
    def can_settle(self) -> bool:
        return self.weeks > self.settings.rest_weeks and bool(self.present[-1].any())

    def settled_value(self, budget: int) -> float:
        """The engaged weeks that a week's list adds, over the last round of rests."""
        weeks = min(self.settings.rest_weeks + 1, self.weeks - self.settings.rest_weeks)
        chances, _ = self._played(budget)
        return self.borne_out.listed * float((chances * self.index)[-weeks:].sum() / weeks / self.share)

    def at_random(self, budget: float) -> Array:
        chance = self.share * budget / np.maximum(1, self.present.sum(1, keepdims=True))
        return self.present & (self.rng.random(self.present.shape) < chance)

    def gains(self, listed: Array, horizons: int) -> Array:
        """[horizon - 1]: the engaged weeks that one of these calls adds in that many weeks, if calls do anything."""
        week, mother = np.nonzero(listed)
        view = self.listening.view(self.mothers[mother], self.ago[week] + 1)
        return Gains(self.effect, horizons).by_horizon(view) / self.effect.belief
