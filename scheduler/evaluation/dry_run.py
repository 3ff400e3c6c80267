"""Today's model and policy, played over the last weeks of the log. Nobody is called, but those who are listed rest."""

import numpy as np

from scheduler.config import Settings
from scheduler.core.model.gains import Gains, still_sent, this_week
from scheduler.eligibility.past_weeks import weeks_past_warm_up
from scheduler.evaluation.replay import ForecastCheck
from scheduler.evaluation.weekly_policy import WeeklyPolicy
from scheduler.forecast import stored
from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats
from scheduler.records.week import Cohort, Forecast

MOST_WEEKS = 20
LEAST_PAST = 4  # logged weeks before the first that is played
MOTHERS = 15_000  # a larger programme is played on a sample of about this many
LEAST_CALLS = 100  # the sample is made larger if it would get fewer calls a week than this


class DryRun:
    """A dry run on a sample of the mothers. Arrays are [week, sampled mother], with the oldest week first."""

    def __init__(
        self,
        settings: Settings,
        cohort: Cohort,
        forecast: Forecast,
        weekly: WeeklyPolicy,
        forecast_check: ForecastCheck,
    ) -> None:
        self.forecast_check = forecast_check
        self.settings = settings
        self.weekly = weekly
        self.rng = cohort.rng(settings.seed, "rehearsal")
        self.share = min(1.0, max(MOTHERS / int(cohort.enrolled.sum()), LEAST_CALLS / settings.budget))
        self.mothers = np.flatnonzero(self.rng.random(len(cohort.state)) < self.share)
        self.weeks = int(np.clip(bits.union(cohort.log.observed).bit_length() - LEAST_PAST, 0, MOST_WEEKS))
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

    def _play(self, budget: float) -> tuple[Floats, Flags]:
        """Return each mother's chances and whether she is listed, for `budget` calls a week in the whole programme."""
        chances = np.zeros(self.present.shape)
        listed = np.zeros(self.present.shape, bool)
        for week, present in enumerate(self.present):
            resting = listed[max(0, week - self.settings.rest_weeks) : week].any(0)
            free = np.flatnonzero(present & ~resting)
            if len(free):
                scores = self.index[week, free]
                mass = np.ones(len(free))
                chances[week, free] = self.weekly.chances(self.mothers[free], scores, mass, self.share * budget)
                listed[week, free] = self.rng.random(len(free)) < chances[week, free]
        return chances, listed

    def lists(self, budget: float) -> Flags:
        """Draw every week's list, for `budget` calls a week in the whole programme. Return who is listed."""
        _, listed = self._play(budget)
        return listed

    @property
    def can_settle(self) -> bool:
        """Return whether the dry run is long enough for the number of resting mothers to become steady."""
        return self.weeks > self.settings.rest_weeks and bool(self.present[-1].any())

    def settled_value(self, budget: int) -> float:
        """Return the engaged weeks that a week's list adds once the number of resting mothers is steady."""
        weeks = min(self.settings.rest_weeks + 1, self.weeks - self.settings.rest_weeks)
        chances, _ = self._play(budget)
        return self.forecast_check.listed * float((chances * self.index)[-weeks:].sum() / weeks / self.share)

    def at_random(self, budget: float) -> Flags:
        """Draw every week's list at random, for `budget` calls a week in the whole programme. Return who is listed."""
        chance = self.share * budget / np.maximum(1, self.present.sum(1, keepdims=True))
        return self.present & (self.rng.random(self.present.shape) < chance)

    def gains(self, listed: Flags, horizons: int) -> Floats:
        """Return the mean engaged weeks that a call to the `listed` adds in 1, 2, … `horizons` weeks.

        It assumes that calls have an effect, so it is not scaled by the model's belief in that.
        """
        week, mother = np.nonzero(listed)
        view = self.listening.view(self.mothers[mother], self.ago[week] + 1)
        return Gains(self.effect, horizons).by_horizon(view) / self.effect.belief
