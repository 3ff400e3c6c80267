"""Adds to past draws what the estimators need: chances, outcomes, a baseline and predicted effects."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit, logit

from scheduler.core.model.effect import Effect
from scheduler.core.model.gains import Gains
from scheduler.core.model.habits import Habits
from scheduler.core.model.listening import ListeningModel, View
from scheduler.core.offpolicy.decisions import Decisions, horizon
from scheduler.core.regression import logistic, ridge
from scheduler.records import bits
from scheduler.records.arrays import Floats
from scheduler.records.week import Draws, Log

BASELINE_PENALTY = 30
# Scaling a column up weakens the regression's prior on its weight.
INTERCEPT_SCALE = 5
SHOCK_SCALE = 10


@dataclass(frozen=True)
class _Outcomes:
    engaged: Floats  # her engaged weeks over the horizon
    guess: Floats  # what her habits predict of that
    x: Floats  # columns with which to correct the guess


class StaffChoice:
    """A logistic model of whom staff chose to call, learnt from the draws that have no stored chance."""

    def __init__(self, log: Log, draws: Draws, view: View) -> None:
        called = bits.per_week(log.eligible & log.called)
        eligible = bits.per_week(log.eligible)
        self.call_logits = logit((called + 1e-3) / (eligible + 2e-3))  # [ago]
        staff = np.isnan(draws.chance)
        acted = draws.listed[staff]
        mass = draws.mass[staff]
        # Calls are over-represented in the sample, which shifts the odds by a known amount.
        shift = np.log(mass[~acted][0] / mass[acted][0]) if 0 < acted.sum() < len(acted) else 0.0
        self.preference = logistic(_cues(view)[staff], acted, offset=self.call_logits[draws.ago[staff]] + shift)

    def chances(self, draws: Draws, view: View) -> Floats:
        """Return each row's stored chance or, where staff chose, an estimate."""
        estimated = expit(self.call_logits[draws.ago] + _cues(view) @ self.preference.astype(np.float32))
        return np.where(np.isnan(draws.chance), estimated, draws.chance)


class Annotator:
    """A function that turns past draws into Decisions.

    It learns a no-call baseline and the chances of staff's calls from one sample of draws, and can then annotate any.
    """

    def __init__(self, listening: ListeningModel, effect: Effect, draws: Draws, view: View) -> None:
        self.log = listening.features.log
        self.habits = listening.habits
        self.horizon = horizon(self.log)
        self.gains = Gains(effect, self.horizon)
        self.correction = self._fit_correction(draws, view)
        self.staff = StaffChoice(self.log, draws, view)

    def __call__(self, draws: Draws, view: View) -> Decisions:
        outcomes = self._outcomes(draws, view)
        return Decisions(
            mothers=draws.mothers,
            ago=draws.ago,
            acted=draws.listed,
            chance=self.staff.chances(draws, view),
            stored=~np.isnan(draws.chance),
            mass=draws.mass,
            outcome=outcomes.engaged,
            baseline=outcomes.guess + outcomes.x @ self.correction.astype(np.float32),
            effect=self.gains(view),
        )

    def _fit_correction(self, draws: Draws, view: View) -> Floats:
        """Return the weights that correct the habits' guess, learnt from the rows that were not listed."""
        outcomes = self._outcomes(draws, view)
        miss = outcomes.engaged - outcomes.guess
        return ridge(outcomes.x[~draws.listed], miss[~draws.listed], penalty=BASELINE_PENALTY)

    def _outcomes(self, draws: Draws, view: View) -> _Outcomes:
        weeks = draws.ago[:, None] - np.arange(self.horizon)
        seen = bits.at(self.log.observed[draws.mothers, None], weeks.clip(0)) & (weeks >= 0)
        expected = expected_weeks(self.habits, view, self.horizon)
        guess = (expected * seen).sum(1)
        share = seen.mean(1, dtype=np.float32, keepdims=True)
        shocks = (expected * (1 - expected) * self.habits.shocks.numpy()[weeks.clip(0)] * seen).sum(1)
        return _Outcomes(
            engaged=bits.count(self.log.engaged[draws.mothers] & bits.window(draws.ago, self.horizon)).astype(float),
            guess=guess,
            x=np.column_stack([share, share * view.x.numpy(), share * view.rows.cues, guess, SHOCK_SCALE * shocks]),
        )


def expected_weeks(habits: Habits, view: View, count: int) -> Floats:
    """Return [row, week]: her chance of engaging with no call in each of the next `count` weeks, by her habits."""
    after_silent, after_engaged = habits.logits.sigmoid().T
    engaged = torch.arange(2.0)[:, None]  # [state now, habit]
    weeks = []
    for _ in range(count):
        engaged = after_silent + (after_engaged - after_silent) * engaged
        weeks.append(engaged)
    if_silent, if_engaged = view.habits @ torch.stack(weeks, 2)
    return np.where(view.rows.state[:, None], if_engaged.numpy(), if_silent.numpy())


def _cues(view: View) -> Floats:
    """Return [row, column]: what staff might have looked at when they chose, and an intercept."""
    intercept = np.full(len(view.x), INTERCEPT_SCALE, np.float32)
    return np.column_stack([view.x.numpy(), view.rows.cues, intercept])
