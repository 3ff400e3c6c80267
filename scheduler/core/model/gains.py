"""Computes what a call to each mother is worth, from the fitted model."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scheduler.core.model.effect import DISCOUNT, LONGEST, MISSED, REACHED, Effect
from scheduler.core.model.listening import View
from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats
from scheduler.records.week import Log

NO_DISCOUNT = 0.9999  # almost none, since the index needs a discount below 1
STOPPED_WEEKS = 4  # logged weeks with no row, after which her messages may have stopped


class Prospects:
    """Some mothers' chances of answering a call and of each response. They are the same for every horizon."""

    def __init__(self, effect: Effect, view: View) -> None:
        scores = effect.scores(view.x)
        self.rows = view.rows
        self.reached = view.habits * effect.answer_chances(scores)  # [row, habit]: chances
        self.missed = view.habits - self.reached
        self.responses = effect.response_chances(scores)
        engages = self.mean(effect.first_week(self.reached, self.missed, torch.from_numpy(view.rows.state)))
        self.scale = effect.belief * _stretch(view, engages)  # [row]: multiplies the gain by her habits

    def mean(self, by_response: Tensor) -> Tensor:
        """Return each row's mean of `by_response[row, response]`, weighted by her chance of each response."""
        return (by_response * self.responses).sum(1)


class Gains:
    """A function from a view of some mothers to the engaged weeks that a call to each would add.

    With no `horizon` this is the index, which is discounted. With one, it is the plain sum over that many weeks.
    """

    def __init__(self, effect: Effect, horizon: int | None = None) -> None:
        self.effect = effect
        self.horizon = horizon or LONGEST
        self.table = effect.indices(NO_DISCOUNT if horizon else DISCOUNT)  # [weeks left, state, habit, kind]

    def _by_response(self, prospects: Prospects, horizon: int) -> Tensor:
        cells = 2 * prospects.rows.weeks_left.clip(0, horizon).astype(np.int64) + prospects.rows.state
        indices = self.table.flatten(0, 1).index_select(0, torch.from_numpy(cells))
        by_habits = torch.bmm(prospects.reached[:, None], indices[..., REACHED]).squeeze(1)
        by_habits += (prospects.missed * indices[..., MISSED]).sum(1, keepdim=True)
        return by_habits * prospects.scale[:, None]

    def by_response(self, view: View) -> Tensor:
        """Return [row, response]: the gain if she responds in that way, averaged over her habit and her answering."""
        return self._by_response(Prospects(self.effect, view), self.horizon)

    def estimate(self, prospects: Prospects) -> Floats:
        """Return each row's expected gain from a call."""
        return prospects.mean(self._by_response(prospects, self.horizon)).double().numpy()

    def __call__(self, view: View) -> Floats:
        return self.estimate(Prospects(self.effect, view))

    def by_horizon(self, view: View) -> Floats:
        """Return the rows' mean gain over 1 week, over 2 weeks, and so on up to the horizon."""
        prospects = Prospects(self.effect, view)
        horizons = 2 ** np.arange(self.horizon.bit_length() + 1)  # the curve is smooth, so a few will do
        means = [prospects.mean(self._by_response(prospects, int(weeks))).mean() for weeks in horizons]
        return np.interp(np.log(np.arange(1, self.horizon + 1)), np.log(horizons), means)


def _stretch(view: View, engages: Tensor) -> Tensor:
    """Return the factor by which the nudge multiplies a lift, where `engages` is her chance after a call.

    With odds multiplied by n, a chance q becomes n·q / (1 + (n - 1)·q).
    """
    more = view.nudge.expm1()
    return (1 + more) / ((1 + more * view.by_habits) * (1 + more * engages))


class Engaging(NamedTuple):
    """Each row's chance of engaging this week, without and with a call."""

    no_call: Floats
    call: Floats


def this_week(view: View, lift: Floats, shock: Tensor | float) -> Engaging:
    """Return each row's chance of engaging this week, without and with a call.

    `lift` is the chance that a call adds in its first week. The week's `shock` is added to both logits.
    """
    called = view.logit.double().sigmoid() + torch.from_numpy(lift)
    return Engaging(
        no_call=(view.logit.double() + shock).sigmoid().numpy(),
        call=(called.logit(1e-9) + shock).sigmoid().numpy(),
    )


def still_sent(log: Log) -> Floats:
    """Return each mother's chance that messages are still being sent to her. If they are not, a call can add nothing.

    It is 1 unless she has had no row for four logged weeks. Then it is the share of such mothers whose rows resumed.
    """
    logged = 1 << bits.positions(bits.union(log.observed))  # one mask a week, newest first
    last = logged[:STOPPED_WEEKS].sum()
    before = logged[STOPPED_WEEKS : 2 * STOPPED_WEEKS].sum()

    def active_throughout(weeks: int) -> Flags:
        return log.active & weeks == weeks

    silent = (log.observed & last == 0) & active_throughout(last)
    was_silent = (log.observed & before == 0) & active_throughout(last | before) & (before > 0)
    resumed = was_silent & ~silent
    return np.where(silent, (resumed.sum() + 1) / (was_silent.sum() + 1), 1)
