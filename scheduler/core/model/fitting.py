"""The whole model: habits with no call, checked against a simple fallback, and the effect of a call."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scheduler.core.model import effect, habits
from scheduler.core.model.effect import DISCOUNT, LONGEST, Calls, Effect
from scheduler.core.model.features import PATTERNS, Features, Rows
from scheduler.core.model.habits import Examples, Habits
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Log


def log_loss(p: Array, y: Array, weight: Array | None = None) -> float:
    return float(-np.average(np.log(np.where(y, p, 1 - p).clip(1e-9)), weights=weight))


@dataclass(frozen=True)
class View:
    """What the model makes of some mothers at the start of a week."""

    rows: Rows
    logit: Tensor  # of engaging with no call, before the week's shock
    habits: Tensor  # [row, habit]: chances
    x: Tensor  # the columns that the effect reads

    def look_up(self, table: Tensor, horizon: int = LONGEST) -> Tensor:
        """Each row's entry in table[weeks left, state, ...]."""
        cells = 2 * self.rows.left.clip(0, horizon).astype(np.int64) + self.rows.state
        return table.flatten(0, 1).index_select(0, torch.from_numpy(cells))


@dataclass(frozen=True)
class Listening:
    """The no-call half of the model."""

    features: Features
    habits: Habits
    fallback: Array | None  # [pattern]: chances to use in place of the network's

    def view(self, mothers: Array, weeks_back: Array | int) -> View:
        return self.see(self.features.at(mothers, weeks_back))

    def see(self, rows: Rows) -> View:
        logit, log_habits = self.habits.predict(rows)
        if self.fallback is not None:
            logit = torch.from_numpy(self.fallback[rows.pattern]).float().logit()
        return View(rows, logit, log_habits.exp(), torch.from_numpy(rows.inputs[:, : len(self.features.blocks)]))

    @property
    def shock(self) -> float:
        """Expected this week: the median of recent weeks, so that a holiday is not carried forward."""
        logged = bits.positions(bits.anyone(self.features.log.observed))[:5]
        return float(np.median(self.habits.shocks.numpy()[logged])) if len(logged) else 0.0


def _effort(features: Features) -> float:
    """Larger programmes get larger samples, up to a bound."""
    return float(np.clip(np.count_nonzero(features.log.active & 1) / 250_000, 1, 4))


def fit_listening(
    features: Features, among: Array, rng: np.random.Generator
) -> tuple[Listening, Examples, dict[str, Any]]:
    """Also the held-out weeks on which it was checked, and the result of the check."""
    held, effort = rng.random(len(among)) < 0.08, _effort(features)
    train = habits.examples(features, among & ~held, int(120_000 * effort), rng)
    test = habits.examples(features, among & held, 20_000, rng)
    engaged, seen = (np.bincount(train.rows.pattern, w, PATTERNS) for w in (train.engaged, None))
    table = (engaged + 2 * np.linspace(0.2, 0.85, PATTERNS)) / (seen + 2)
    simple = Listening(features, Habits(train.rows.inputs.shape[1], rng), table)
    if not len(test.ago):
        return simple, test, {"used": "fallback", "weeks": 0}
    fitted = Listening(features, habits.train(train, int(habits.STEPS * effort), rng), None)
    usual = fitted.habits.shocks[test.ago].mean()
    losses = {
        "network": log_loss((fitted.see(test.rows).logit + usual).sigmoid().double().numpy(), test.engaged),
        "fallback": log_loss(table[test.rows.pattern], test.engaged),
    }
    better = losses["network"] <= losses["fallback"]
    finite = {name: loss if np.isfinite(loss) else None for name, loss in losses.items()}
    check = {"used": "network" if better else "fallback", "weeks": len(test.ago), "log_loss": finite}
    return fitted if better else simple, test, check


def fit_effect(listening: Listening, among: Array, rng: np.random.Generator) -> tuple[Effect, Calls | None]:
    log, calls = listening.features.log, None
    most = int(20_000 * _effort(listening.features))
    # Where the log lacks the week before a call, staff knew more than it shows, and the call would seem to harm.
    usable = log.called & log.active & bits.anyone(log.observed) >> 1
    mothers, ago, _ = bits.sample(usable * among, most, rng)
    if len(mothers):
        view = listening.view(mothers, ago + 1)
        calls = Calls.gather(log, mothers, ago, view.x, view.habits, listening.habits.shocks)
    return effect.fit(listening.habits, calls, listening.features.blocks), calls


class Gains:
    """Turns views into the engaged weeks that a call adds: the index or, with a horizon, a plain sum."""

    def __init__(self, fitted: Effect, horizon: int | None = None) -> None:
        self.effect, self.horizon = fitted, horizon or LONGEST
        self.table = fitted.indices(0.9999 if horizon else DISCOUNT)

    def parts(self, view: View) -> Tensor:
        return self.effect.parts(view.look_up(self.table, self.horizon), view.habits, self.effect.scores(view.x))

    def __call__(self, view: View) -> Array:
        return self.effect.mean(self.parts(view), self.effect.scores(view.x)).double().numpy()


def this_week(view: View, first_week: Gains, shock: Tensor | float) -> tuple[Array, Array]:
    """Chances of engaging this week, with no call and with one."""
    state = torch.from_numpy(view.rows.state.astype(np.int64))
    plain = (view.habits * first_week.effect.logits.sigmoid().T[state]).sum(1)
    called = plain + torch.from_numpy(first_week(view))
    shift = (called.logit(1e-6) - plain.logit(1e-6)).double()
    logit = view.logit.double() + shock
    return logit.sigmoid().numpy(), (logit + shift).sigmoid().numpy()


def still_sent(log: Log) -> Array:
    """Each mother's chance that messages are still being sent to her. If they are not, a call can add nothing.

    It is 1 unless she has had no row for four logged weeks. Then it is the share of such mothers whose rows resumed.
    """
    logged = 1 << bits.positions(bits.anyone(log.observed))
    last, before = logged[:4].sum(), logged[4:8].sum()
    silent = (log.observed & last == 0) & (log.active & last == last)
    was_silent = (log.observed & before == 0) & (log.active & (last | before) == last | before) & (before > 0)
    return np.where(silent, ((was_silent & ~silent).sum() + 1) / (was_silent.sum() + 1), 1)
