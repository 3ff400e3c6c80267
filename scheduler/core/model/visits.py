"""What a home visit adds beyond a call, learnt from the weeks after past visits. docs/model.md gives the formula.

Most of it comes from mothers who are cut off: their phones have stopped working, so no call can reach them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, ndtri

from scheduler.core.model.effect import LONGEST, Effect
from scheduler.core.model.gains import Gains
from scheduler.core.model.listening import ListeningModel
from scheduler.core.regression import logistic
from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats, Integers, RosterRows, WeekMasks
from scheduler.records.findings import Returns

RETURN_WEEKS = 2  # from a visit, its own included, in which a pick-up counts as her return
CUT_OFF_WEEKS = 8  # with no pick-up, that show her to have been cut off
FOLLOWED_WEEKS = 26  # after her return
SAMPLE = 20_000  # the most weeks that are sampled for each fit
DISCOUNT = 0.98  # 0.99 a week, as for calls, and 0.99 because she might have come back without the visit

# The prior, which is all that a programme with no past visits has.
# Each pair is the mean and the deviation of a weight in the log-odds that a visit brings her back.
_INTERCEPT = (-1.0, 1.5)  # about one in four
_LONG_SILENCE = (-0.4, 0.5)
_NEVER_HEARD = (-0.3, 0.7)
_VISITED_IN_VAIN = (-1.5, 1.0)
_ROSTER_COLUMN = (0.0, 0.4)
_STAYS = (4.0, 0.7)  # the log-odds that her phone goes on working from one week to the next
_AS_A_CALL = (1.0, 0.5)  # for a mother whose phone works, what a visit does as a multiple of what a call does

_USUAL_SILENCE = 1.5  # the log of a number of weeks
_PRIOR_WEEKS = 2  # weeks of average listening that are added to her own, as a prior
_WEEKS_AS_ONE = 4  # this many weeks of one mother count as one independent week
_WEEKLY_VARIANCE = 0.2  # of whether she is engaged
_MISFIT = 0.03  # the error in the share who would have come back anyway is this, plus a quarter of that share
_LEVEL = 0.99  # of the interval, which is high because people look at it every week
_FEWEST_FOLLOWED = 30


class _SilentMothers(NamedTuple):
    """What is known of some silent mothers at the start of a week. Each array has a row for each mother."""

    x: Floats  # the columns that the weights of a visit read
    dead: Floats  # the network's log-odds that her number is dead
    keenness: Floats  # the share of weeks in which she was engaged, up to her last pick-up

    @property
    def with_dead(self) -> Floats:
        """Return the columns `x`, with `dead` as one more column."""
        return np.column_stack([self.x, self.dead]).astype(np.float32)


class _VisitWeeks:
    """The week masks from which the effect of a visit is learnt."""

    def __init__(self, listening: ListeningModel, visited: WeekMasks) -> None:
        self.listening = listening
        self.log = log = listening.features.log
        self.visited = visited
        self.heard = log.engaged | log.brief
        self.logged = log.active & bits.union(log.observed)
        self.after_silence = bits.week_after(bits.without(self.logged, self.heard))
        until_heard = bits.without(log.observed, bits.since(self.heard))
        self._usual = float((bits.count(log.engaged).sum() + 1) / (bits.count(until_heard).sum() + 2))

    def run_starts(self, mask: WeekMasks, weeks: int) -> WeekMasks:
        """Return the weeks that start a run of this many weeks in the mask."""
        starts = mask.copy()
        for later in range(1, weeks):
            starts &= mask << later
        return starts

    def is_heard(self, mothers: RosterRows, ago: Integers, weeks: int) -> Flags:
        """Return whether each mother picked up in the `weeks` weeks that start `ago` weeks ago."""
        return self.heard[mothers] & bits.window(ago, weeks) != 0

    def silence(self, mothers: RosterRows, weeks_back: Integers | int) -> _SilentMothers:
        """Return what was known of these mothers `weeks_back` weeks ago."""
        view = self.listening.view(mothers, weeks_back)
        log = self.log.rewind(mothers, weeks_back)
        since_heard = bits.since(log.engaged | log.brief)
        weeks = bits.count((self.logged[mothers] >> weeks_back) & since_heard).astype(np.float32)
        history = [
            np.ones(len(mothers)),
            np.log(weeks.clip(1)) - _USUAL_SILENCE,
            since_heard == bits.ALL,
            (self.visited[mothers] >> weeks_back) & since_heard != 0,
        ]
        roster = view.rows.inputs[:, : self.listening.features.effect_columns.roster_width]
        before = bits.count(bits.without(log.observed, since_heard))
        return _SilentMothers(
            x=np.column_stack([*history, roster]).astype(np.float32),
            dead=view.habits[:, -1].logit(1e-3).numpy(),
            keenness=(bits.count(log.engaged) + _PRIOR_WEEKS * self._usual) / (before + _PRIOR_WEEKS),
        )

    def fit_no_pick_up(self, weeks: int, rng: np.random.Generator) -> Floats:
        """Return weights for the chance that a silent mother, if nobody contacts her, stays silent for `weeks`."""
        left_alone = self.run_starts(bits.without(self.logged, self.log.contacted), weeks)
        mothers, ago, _ = bits.sample(self.after_silence & left_alone, SAMPLE, rng)
        rows = self.silence(mothers, ago + 1)
        return logistic(rows.with_dead, ~self.is_heard(mothers, ago, weeks), offset=rows.dead)


def _no_pick_up(rows: _SilentMothers, weights: Floats) -> Floats:
    """Return each row's chance of staying silent, by weights from `fit_no_pick_up`."""
    return expit(rows.dead + rows.with_dead @ weights)


def _fit_returns(rows: _SilentMothers, came_back: Flags, anyway: Floats, cut_off: Floats) -> Floats:
    """Return the most probable weights, where P(she comes back) = anyway + cut_off · sigmoid(x · weights)."""
    priors = [_INTERCEPT, _LONG_SILENCE, _NEVER_HEARD, _VISITED_IN_VAIN]
    mean, deviation = np.array(priors + [_ROSTER_COLUMN] * (rows.x.shape[1] - len(priors))).T

    def loss(z_scores: Floats) -> tuple[float, Floats]:
        brought = expit(rows.x @ (mean + deviation * z_scores))
        back = (anyway + cut_off * brought).clip(1e-6, 1 - 1e-6)
        slope = (came_back - back) / (back * (1 - back)) * cut_off * brought * (1 - brought)
        total = z_scores @ z_scores / 2 - np.log(np.where(came_back, back, 1 - back)).sum()
        return float(total), z_scores - deviation * (slope @ rows.x)

    return mean + deviation * minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B").x


def _fit_staying_chance(weeks: _VisitWeeks, mothers: RosterRows, ago: Integers, keenness: Floats) -> float:
    """Return the most probable weekly chance that a mother's phone goes on working, after a visit brought her back."""
    lags = np.arange(RETURN_WEEKS, FOLLOWED_WEEKS)
    week = ago[:, None] - lags
    seen = (week >= 0) & bits.at(weeks.logged[mothers, None], week.clip(0))
    engaged = bits.at(weeks.log.engaged[mothers, None], week.clip(0))
    mean, deviation = _STAYS

    def log_posterior(odds: float) -> float:
        chance = (keenness[:, None] * expit(odds) ** lags).clip(1e-3, 1 - 1e-3)
        likelihood = np.log(np.where(engaged, chance, 1 - chance))[seen].sum() / _WEEKS_AS_ONE
        return float(likelihood - ((odds - mean) / deviation) ** 2 / 2)

    return float(expit(max(np.linspace(-1, 6, 36), key=log_posterior)))


def _fit_as_a_call(weeks: _VisitWeeks, effect: Effect, rng: np.random.Generator) -> float:
    """Return what a visit adds in its own week, as a multiple of what a call would add.

    It is learnt from visits to mothers who picked up in the week before.
    """
    mothers, ago, _ = bits.sample(weeks.visited & weeks.log.observed & bits.week_after(weeks.heard), SAMPLE, rng)
    view = weeks.listening.view(mothers, ago + 1)
    of_a_call = Gains(effect, horizon=1)(view)
    expected = (view.logit + weeks.listening.habits.shocks[ago]).sigmoid().numpy()
    surprise = bits.at(weeks.log.engaged[mothers], ago) - expected
    mean, deviation = _AS_A_CALL
    prior = _WEEKLY_VARIANCE / deviation**2
    return float((of_a_call @ surprise + prior * mean) / (of_a_call @ of_a_call + prior))


def _summarise_returns(came_back: Flags, anyway: Floats) -> Returns | None:
    """Compare the share who came back after a visit with their chance of doing so `anyway`.

    Return None if there were too few visits.
    """
    if len(came_back) < _FEWEST_FOLLOWED:
        return None
    share, expected = float(came_back.mean()), float(anyway.mean())
    larger = max(share, expected)
    error = np.hypot((larger * (1 - min(share, expected)) / len(came_back)) ** 0.5, _MISFIT + expected / 4)
    margin = float(ndtri((1 + _LEVEL) / 2) * error)
    return Returns(visits=len(came_back), came_back=share, expected=expected, error=float(error), margin=margin)


@dataclass(frozen=True)
class VisitEffect:
    """The fitted model of what a visit does."""

    weeks: _VisitWeeks
    cut_off_weights: Floats
    return_weights: Floats
    stays: float
    as_a_call: float
    returns: Returns | None

    def beyond_a_call(self, mothers: RosterRows, has_no_phone: Flags, call_index: Floats) -> Floats:
        """Return the discounted engaged weeks that a visit to each of these mothers adds, less those of a call."""
        weeks = self.weeks
        gains = (self.as_a_call - 1) * call_index.clip(0)
        is_silent = bits.newest(weeks.logged[mothers]) & weeks.heard[mothers] == 0
        maybe_cut_off = np.flatnonzero(is_silent | has_no_phone)
        rows = weeks.silence(mothers[maybe_cut_off], 0)
        cut_off = np.where(has_no_phone[maybe_cut_off], 1, _no_pick_up(rows, self.cut_off_weights))
        carry = DISCOUNT * self.stays
        weeks_left = weeks.listening.features.weeks_left[mothers[maybe_cut_off]].clip(0, LONGEST)
        ahead = (1 - carry**weeks_left) / (1 - carry)
        gains[maybe_cut_off] += cut_off * expit(rows.x @ self.return_weights) * rows.keenness * ahead
        return gains


def fit(listening: ListeningModel, effect: Effect, visited: WeekMasks, rng: np.random.Generator) -> VisitEffect:
    """Fit the model of a visit from each mother's `visited` weeks. `effect` is the effect of a call."""
    weeks = _VisitWeeks(listening, visited)
    briefly_weights = weeks.fit_no_pick_up(RETURN_WEEKS, rng)
    cut_off_weights = weeks.fit_no_pick_up(CUT_OFF_WEEKS, rng)
    mothers, ago, _ = bits.sample(
        visited & weeks.after_silence & weeks.run_starts(weeks.logged, RETURN_WEEKS), SAMPLE, rng
    )
    rows = weeks.silence(mothers, ago + 1)
    came_back = weeks.is_heard(mothers, ago, RETURN_WEEKS)
    anyway = 1 - _no_pick_up(rows, briefly_weights)
    cut_off = np.minimum(_no_pick_up(rows, cut_off_weights), 1 - anyway)
    was_brought = came_back & (cut_off > anyway)
    return VisitEffect(
        weeks=weeks,
        cut_off_weights=cut_off_weights,
        return_weights=_fit_returns(rows, came_back, anyway, cut_off),
        stays=_fit_staying_chance(weeks, mothers[was_brought], ago[was_brought], rows.keenness[was_brought]),
        as_a_call=_fit_as_a_call(weeks, effect, rng),
        returns=_summarise_returns(came_back, anyway),
    )
