"""What the fitted model says that a call is worth."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scheduler.core.model.effect import DISCOUNT, LONGEST, Effect
from scheduler.core.model.listening import View
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Log

NO_DISCOUNT = 0.9999  # the index needs one below 1
STOPPED_WEEKS = 4  # logged weeks with no row, after which her messages may have stopped


class Gains:
    """Turns views into the engaged weeks that a call adds: the index or, with a horizon, a plain sum."""

    def __init__(self, effect: Effect, horizon: int | None = None) -> None:
        self.effect = effect
        self.horizon = horizon or LONGEST
        self.table = effect.indices(NO_DISCOUNT if horizon else DISCOUNT)  # [weeks left, state, habit, kind]

    def by_strength(self, view: View) -> Tensor:
        """[row, strength of response]."""
        cells = 2 * view.rows.weeks_left.clip(0, self.horizon).astype(np.int64) + view.rows.state
        own = self.table.flatten(0, 1).index_select(0, torch.from_numpy(cells))
        return self.effect.by_strength(own, view.habits, self.effect.scores(view.x))

    def __call__(self, view: View) -> Array:
        return self.effect.mean(self.by_strength(view), self.effect.scores(view.x)).double().numpy()


class Engaging(NamedTuple):
    """[row]: chances of engaging this week."""

    no_call: Array
    call: Array


def this_week(view: View, first_week: Gains, shock: Tensor | float) -> Engaging:
    """A call moves the network's logit by as much as it moves the logit that her habits give."""
    state = torch.from_numpy(view.rows.state.astype(np.int64))
    plain = (view.habits * first_week.effect.logits.sigmoid().T[state]).sum(1)
    called = plain + torch.from_numpy(first_week(view))
    shift = (called.logit(1e-6) - plain.logit(1e-6)).double()
    logit = view.logit.double() + shock
    return Engaging(no_call=logit.sigmoid().numpy(), call=(logit + shift).sigmoid().numpy())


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
