"""Turns the log into past decisions: who could have been called, with what chance, and what followed."""

import numpy as np
import torch
from scipy.special import expit, logit

from scheduler.core.model.effect import Effect
from scheduler.core.model.fitting import Gains, Listening, View
from scheduler.core.offpolicy.estimators import Decisions
from scheduler.core.regression import logistic, ridge
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Draws, Log

HORIZON = 8


def horizon(log: Log) -> int:
    """Weeks over which value is counted: fewer in a young log, so that half of its calls can be used."""
    return int(np.clip((bits.anyone(log.called | log.listed).bit_length() + 1) // 2, 1, HORIZON))


def staff_weeks(log: Log) -> int:
    """Weeks in which staff chose, with a horizon after them. The week before must be in the log, as staff saw it."""
    chose = bits.anyone(log.called) & ~bits.anyone(log.listed)
    return chose & bits.anyone(log.observed) >> 1 & ~int(bits.recent(horizon(log) - 1))


def staff_draws(log: Log, among: Array, most: int, rng: np.random.Generator) -> Draws:
    """From the weeks in which staff chose: up to `most` of the eligible who were called, and as many who were not."""
    pool = (log.eligible & staff_weeks(log)) * among
    parts = []
    for acted, mask in ((True, pool & log.called), (False, pool & ~log.called)):
        mothers, ago, mass = bits.sample(mask, most, rng)
        parts.append(Draws(mothers, ago, *(np.full(len(ago), x) for x in (acted, np.nan, mass))))
    return Draws.join(parts)


def sample(log: Log, stored: Draws, among: Array, most: int, rng: np.random.Generator) -> Draws:
    """Staff's weeks and Faircall's together."""
    stored = stored.take(among[stored.mothers] & (stored.ago >= horizon(log) - 1) & (stored.mass > 0))
    rate = np.minimum(1, most / np.bincount(stored.listed, minlength=2).clip(1))[stored.listed.astype(int)]
    thinned = Draws(stored.mothers, stored.ago, stored.listed, stored.chance, stored.mass / rate)
    return Draws.join([staff_draws(log, among, most, rng), thinned.take(rng.random(len(rate)) < rate)])


class Annotator:
    """Adds what the estimators need: outcomes, a baseline, the predicted effect, and the chances of staff's calls."""

    def __init__(self, listening: Listening, effect: Effect, draws: Draws, view: View) -> None:
        self.log, self.habits = listening.features.log, listening.habits
        self.horizon = horizon(self.log)
        self.gains = Gains(effect, self.horizon)
        outcome, guess, x = self._outcomes(draws, view)
        self.correction = ridge(x[~draws.listed], (outcome - guess)[~draws.listed], penalty=30)

        called, eligible = (bits.per_week(self.log.eligible & mask) for mask in (self.log.called, bits.ALL))
        self.rates = logit((called + 1e-3) / (eligible + 2e-3))
        staff = np.isnan(draws.chance)
        acted, mass = draws.listed[staff], draws.mass[staff]
        # Calls are over-represented in the sample, which shifts the odds by a known amount.
        shift = np.log(mass[~acted][0] / mass[acted][0]) if 0 < acted.sum() < len(acted) else 0.0
        self.preference = logistic(self._cues(view)[staff], acted, self.rates[draws.ago[staff]] + shift)

    @staticmethod
    def _cues(view: View) -> Array:
        return np.column_stack([view.x.numpy(), view.rows.cues, np.full(len(view.x), 5, np.float32)])

    def _outcomes(self, draws: Draws, view: View) -> tuple[Array, Array, Array]:
        """Her engaged weeks, what her habits predict, and columns with which to correct that."""
        window = bits.recent(draws.ago + 1) & ~bits.recent(draws.ago + 1 - self.horizon)
        weeks = draws.ago[:, None] - np.arange(self.horizon)
        seen = bits.at(self.log.observed[draws.mothers, None], weeks.clip(0)) & (weeks >= 0)
        low, high = self.habits.logits.sigmoid().T
        paths = [torch.arange(2.0)[:, None].expand(2, len(low))]
        for _ in range(self.horizon):
            paths.append(low + (high - low) * paths[-1])
        expected = np.where(view.rows.state[:, None], *(view.habits @ torch.stack(paths[1:], 2)).numpy()[::-1])
        guess, share = (expected * seen).sum(1), seen.mean(1, dtype=np.float32, keepdims=True)
        shocks = (expected * (1 - expected) * self.habits.shocks.numpy()[weeks.clip(0)] * seen).sum(1)
        x = np.column_stack([share, share * view.x.numpy(), share * view.rows.cues, guess, 10 * shocks])
        return bits.count(self.log.engaged[draws.mothers] & window).astype(float), guess, x

    def __call__(self, draws: Draws, view: View) -> Decisions:
        outcome, guess, x = self._outcomes(draws, view)
        stored = ~np.isnan(draws.chance)
        estimated = expit(self.rates[draws.ago] + self._cues(view) @ self.preference.astype(np.float32))
        chance, baseline = np.where(stored, draws.chance, estimated), guess + x @ self.correction.astype(np.float32)
        return Decisions(
            draws.mothers, draws.ago, draws.listed, chance, stored, draws.mass, outcome, baseline, self.gains(view)
        )
