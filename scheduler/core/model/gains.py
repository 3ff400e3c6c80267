"""What the fitted model says that a call is worth."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scheduler.core.model.effect import DISCOUNT, LONGEST, MISSED, REACHED, Effect
from scheduler.core.model.listening import View
from scheduler.records import bits
from scheduler.records.arrays import Array
from scheduler.records.week import Log

NO_DISCOUNT = 0.9999  # the index needs one below 1
STOPPED_WEEKS = 4  # logged weeks with no row, after which her messages may have stopped


class Prospects:
    """What a call to some mothers would meet, whatever the horizon."""

    def __init__(self, effect: Effect, view: View) -> None:
        scores = effect.scores(view.x)
        self.rows = view.rows
        self.reached = view.habits * effect.answer_chances(scores)  # [row, habit]: chances
        self.missed = view.habits - self.reached
        self.responses = effect.response_chances(scores)
        engages = self.mean(effect.first_week(self.reached, self.missed, torch.from_numpy(view.rows.state)))
        self.scale = effect.belief * _stretch(view, engages)  # of whatever her habits say that it adds

    def mean(self, by_response: Tensor) -> Tensor:
        return (by_response * self.responses).sum(1)


class Gains:
    """Turns views into the engaged weeks that a call adds: the index or, with a horizon, a plain sum."""

    def __init__(self, effect: Effect, horizon: int | None = None) -> None:
        self.effect = effect
        self.horizon = horizon or LONGEST
        self.table = effect.indices(NO_DISCOUNT if horizon else DISCOUNT)  # [weeks left, state, habit, kind]

    def _by_response(self, prospects: Prospects, horizon: int) -> Tensor:
        cells = 2 * prospects.rows.weeks_left.clip(0, horizon).astype(np.int64) + prospects.rows.state
        own = self.table.flatten(0, 1).index_select(0, torch.from_numpy(cells))
        by_habits = torch.bmm(prospects.reached[:, None], own[..., REACHED]).squeeze(1)
        by_habits += (prospects.missed * own[..., MISSED]).sum(1, keepdim=True)
        return by_habits * prospects.scale[:, None]

    def by_response(self, view: View) -> Tensor:
        """[row, response]: the mean over habit and answering."""
        return self._by_response(Prospects(self.effect, view), self.horizon)

    def estimate(self, prospects: Prospects) -> Array:
        return prospects.mean(self._by_response(prospects, self.horizon)).double().numpy()

    def __call__(self, view: View) -> Array:
        return self.estimate(Prospects(self.effect, view))

    def by_horizon(self, view: View) -> Array:
        """[horizon - 1]: the rows' mean gain, over each number of weeks up to its own."""
        prospects = Prospects(self.effect, view)
        horizons = 2 ** np.arange(self.horizon.bit_length() + 1)  # the curve is smooth, so a few will do
        means = [prospects.mean(self._by_response(prospects, int(weeks))).mean() for weeks in horizons]
        return np.interp(np.log(np.arange(1, self.horizon + 1)), np.log(horizons), means)


def _stretch(view: View, engages: Tensor) -> Tensor:
    """How much the nudge stretches a lift. With odds multiplied by n, a chance q becomes n·q / (1 + (n - 1)·q)."""
    more = view.nudge.expm1()
    return (1 + more) / ((1 + more * view.by_habits) * (1 + more * engages))


class Engaging(NamedTuple):
    """[row]: chances of engaging this week."""

    no_call: Array
    call: Array


def this_week(view: View, lift: Array, shock: Tensor | float) -> Engaging:
    """`lift` is what a call adds in its first week. The week's shock moves both logits alike."""
    called = view.logit.double().sigmoid() + torch.from_numpy(lift)
    return Engaging(
        no_call=(view.logit.double() + shock).sigmoid().numpy(),
        call=(called.logit(1e-9) + shock).sigmoid().numpy(),
    )


def still_sent(log: Log) -> Array:
    """Each mother's chance that messages are still being sent to her. If they are not, a call can add nothing.

    It is 1 unless she has had no row for four logged weeks. Then it is the share of such mothers whose rows resumed.
    """
    logged = 1 << bits.positions(bits.anyone(log.observed))  # one mask a week, newest first
    last = logged[:STOPPED_WEEKS].sum()
    before = logged[STOPPED_WEEKS : 2 * STOPPED_WEEKS].sum()

    def active_throughout(weeks: int) -> Array:
        return log.active & weeks == weeks

    silent = (log.observed & last == 0) & active_throughout(last)
    was_silent = (log.observed & before == 0) & active_throughout(last | before) & (before > 0)
    resumed = was_silent & ~silent
    return np.where(silent, (resumed.sum() + 1) / (was_silent.sum() + 1), 1)
