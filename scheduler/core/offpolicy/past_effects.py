"""Estimates what past calls did, by comparing mothers who had the same chance of a call. It uses no fitted effect.

Whether she was called, less her chance of it, is independent of all that came before. So its product with her later
weeks has a mean of zero unless calls do something, however wrong the model of her habits is. That is certain for
Faircall's own draws. Where staff chose, it is so only if they chose on things that the data shows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import expit, logit, ndtri

from scheduler.core.model.listening import ListeningModel
from scheduler.core.offpolicy import decisions
from scheduler.core.offpolicy.annotator import BASELINE_PENALTY, StaffChoice, expected_weeks
from scheduler.core.regression import ridge
from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats, RosterRows, WeekMasks
from scheduler.records.columns import Columns
from scheduler.records.findings import Estimate, PastEffects
from scheduler.records.week import Draws

WEEKS = 3  # from a call, in which its effect is counted. Later ones add more noise than signal
FOCUS = 0.25  # a mother with a chance of 1 in 500 counts a quarter as much as one with an even chance
LEVEL = 0.99  # of the interval, which is high because people look at it every week
LEAST_CALLS = 30  # the fewest calls, among those decided by chance, for an estimate
# If staff's choices had less than this share of a random choice's variance, they followed a rule.
LEAST_LEFT_TO_CHANCE = 0.5
PRIOR_BELIEF = 0.8  # that calls do something
LEAST_BELIEF = 0.01  # so that the index still ranks mothers, and the job goes on learning
MOST_BELIEF = 0.95  # until Faircall's own draws have shown an effect
USUAL_EFFECT = 0.25  # engaged weeks: the prior's deviation for the mean effect
COLUMN_EFFECT = 0.08  # and for what each of her columns adds to it
MOST_ERROR = 0.5


@dataclass(frozen=True)
class _Comparisons(Columns):
    """Past draws and the weeks after them. Each row is one mother in one past week."""

    mothers: RosterRows
    stored: Flags  # False where staff chose, and her chance is estimated
    mass: Floats
    chance: Floats
    acted: Flags  # [row, week from then]: she was listed or, where staff chose, called
    seen: Flags  # [row, week from then]
    surprise: Floats  # [row, week from then]: engaged, less the chance of it with no call. 0 if not seen
    x: Floats  # [row, column]

    @property
    def luck(self) -> Floats:
        """Return each row's weight times (whether she was called - her chance of it).

        Mothers with a small stored chance, whom only exploration could list, have less weight.
        """
        return self.mass * np.where(self.stored, self.chance**FOCUS, 1) * (self.acted[:, 0] - self.chance)


class Evidence(NamedTuple):
    """What past calls show about the effect of a call."""

    effects: PastEffects
    belief: float  # the chance that calls do anything
    error: float  # the standard error of their effect, as a share of it


def _comparisons(listening: ListeningModel, draws: Draws) -> _Comparisons:
    log = listening.features.log
    view = listening.view(draws.mothers, draws.ago + 1)
    weeks = draws.ago[:, None] - np.arange(WEEKS)

    def in_those_weeks(mask: WeekMasks) -> Flags:
        return bits.at(mask[draws.mothers, None], weeks.clip(0)) & (weeks >= 0)

    stored = ~np.isnan(draws.chance)
    acted = np.where(stored[:, None], in_those_weeks(log.listed), in_those_weeks(log.called))
    acted[:, 0] = draws.listed
    seen = in_those_weeks(log.observed)
    logits = logit(expected_weeks(listening.habits, view, WEEKS))
    logits[:, 0] = view.logit.numpy()
    expected = expit(logits + listening.habits.shocks.numpy()[weeks.clip(0)])
    surprise = (in_those_weeks(log.engaged) - expected) * seen
    x = view.x.numpy()
    columns = np.column_stack([x, view.rows.cues, expected, np.ones(len(x))]).astype(np.float32)
    for week in range(WEEKS):
        uncalled = seen[:, week] & ~acted[:, : week + 1].any(axis=1)
        correction = ridge(columns[uncalled], surprise[uncalled, week], BASELINE_PENALTY).astype(np.float32)
        surprise[:, week] -= (columns @ correction) * seen[:, week]
    chance = StaffChoice(log, draws, view).chances(draws, view)
    return _Comparisons(draws.mothers, stored, draws.mass, chance, acted, seen, surprise, x)


def _mean_effect(rows: _Comparisons) -> tuple[float, float]:
    """Return the engaged weeks that a call adds in WEEKS, and its standard error.

    A mother who just misses one list is often on the next, so later calls are taken out. ψ is the effect by week:

        Σ luck · surprise[k] = Σ_j ψ[k - j] · Σ luck · acted[j]
    """
    weeks = rows.seen[rows.acted[:, 0]].sum(axis=0) > 0
    count = int(np.append(weeks, False).argmin())
    luck = rows.luck[:, None] * rows.seen[:, :count]
    calls_by = luck.T @ rows.acted[:, :count]  # [k, j]
    lags = np.tril(toeplitz(np.arange(count)))
    inverse = np.linalg.pinv(np.tril(np.take_along_axis(calls_by, lags, axis=1)))
    effects = inverse @ (luck * rows.surprise[:, :count]).sum(axis=0)
    explained = rows.acted[:, :count] @ np.triu(toeplitz(effects))
    influence = (luck * (rows.surprise[:, :count] - explained)) @ inverse.sum(axis=0)
    # A mother's weeks overlap, so her rows are summed first.
    return float(effects.sum()), float(np.linalg.norm(np.bincount(rows.mothers, influence)))


def _estimate(rows: _Comparisons) -> Estimate:
    """Return the mean effect with its interval, or a note that says why these rows cannot give one."""
    weights = (rows.luck / rows.mass)[rows.acted[:, 0] & rows.seen[:, 0]]
    ess = float(weights.sum() ** 2 / (weights @ weights + 1e-300))
    spread = float(rows.mass @ (rows.chance * (1 - rows.chance)))
    if min(ess, spread) < LEAST_CALLS:
        return Estimate(ess=ess, note="Too few calls so far were left to chance and have enough weeks after them.")
    call_rate = np.average(rows.acted[:, 0], weights=rows.mass)
    if not rows.stored.any() and spread < LEAST_LEFT_TO_CHANCE * rows.mass.sum() * call_rate * (1 - call_rate):
        return Estimate(ess=ess, note="Staff chose by a rule, so there are no similar mothers who were not called.")
    value, error = _mean_effect(rows)
    margin = ndtri((1 + LEVEL) / 2) * error * np.sqrt(ess / (ess - 1))
    return Estimate(ess=ess, value=value, low=value - margin, high=value + margin)


def _log_bayes_factor(rows: _Comparisons) -> float:
    """Return the evidence that calls do something: the same for all mothers or, as likely, linear in their columns."""
    terms = rows.luck * rows.surprise.sum(axis=1)
    calls = rows.luck * rows.acted[:, 0] * rows.seen.mean(axis=1)
    x = np.column_stack([np.ones(len(terms)), rows.x - np.average(rows.x, axis=0, weights=calls)])
    x *= np.append(USUAL_EFFECT, np.full(rows.x.shape[1], COLUMN_EFFECT))
    noise = np.square(np.bincount(rows.mothers, terms)).sum() / calls.sum() + 1e-12
    pull = x.T @ terms / noise
    precision = np.eye(len(pull)) + (x.T * calls) @ x / noise

    def with_columns(count: int) -> float:
        some = precision[:count, :count]
        return float(pull[:count] @ np.linalg.solve(some, pull[:count]) - np.linalg.slogdet(some)[1]) / 2

    return float(np.logaddexp(with_columns(1), with_columns(len(pull))) - np.log(2))


def weigh_evidence(
    listening: ListeningModel, stored: Draws, among: Flags, most: int, rng: np.random.Generator
) -> Evidence:
    """Estimate what past calls did, and how sure it is that they did anything.

    It samples up to `most` of staff's calls and `most` of Faircall's `stored` draws, and as many mothers who were not
    called. Only the mothers flagged in `among` are used.
    """
    draws = decisions.sample(listening.features.log, stored, among, most, rng, weeks_after=1)
    if not len(draws.mothers):
        return Evidence(PastEffects(randomised=None, staff=None), PRIOR_BELIEF, MOST_ERROR)
    rows = _comparisons(listening, draws)
    randomised, staff = (_estimate(rows.take(flags)) if flags.any() else None for flags in (rows.stored, ~rows.stored))
    effects = PastEffects(randomised=randomised, staff=staff)
    is_usable = [estimate is not None and estimate.value is not None for estimate in (randomised, staff)]
    rows = rows.take(np.where(rows.stored, *is_usable))
    if not len(rows.mothers):
        return Evidence(effects, PRIOR_BELIEF, MOST_ERROR)
    belief = expit(logit(PRIOR_BELIEF) + _log_bayes_factor(rows))
    value, error = _mean_effect(rows)
    return Evidence(
        effects=effects,
        belief=float(np.clip(belief, LEAST_BELIEF, 1 if effects.sign_shown else MOST_BELIEF)),
        error=min(MOST_ERROR, error / (abs(value) + 1e-12)),
    )
