"""The fitted model of how mothers listen with no call."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scheduler.core.model.features import Features, MotherWeeks
from scheduler.core.model.habits import Habits
from scheduler.records import bits
from scheduler.records.arrays import Floats, Integers, RosterRows

NUDGE_LIMIT = 3.0
SHOCK_WEEKS = 5  # the logged weeks from which this week's shock is expected


@dataclass(frozen=True)
class View:
    """The model's predictions for some mothers at the start of a week."""

    rows: MotherWeeks
    logit: Tensor  # of engaging with no call, before the week's shock
    habits: Tensor  # [row, habit]: chances
    by_habits: Tensor  # her chance of engaging, by her habits alone
    x: Tensor  # the columns that the effect reads

    @property
    def nudge(self) -> Tensor:
        """Return the network's logit for this week, less the logit that her habits alone give."""
        return (self.logit - self.by_habits.logit(1e-6)).clamp(-NUDGE_LIMIT, NUDGE_LIMIT)


@dataclass(frozen=True)
class ListeningModel:
    """The network of habits, with the features that it reads."""

    features: Features
    habits: Habits
    fallback: Floats | None  # [pattern]: chances to use in place of the network's

    def view(self, mothers: RosterRows, weeks_back: Integers | int) -> View:
        """Return the predictions for these mothers as they were `weeks_back` weeks ago, where 0 is now."""
        return self.see(self.features.at(mothers, weeks_back))

    def see(self, rows: MotherWeeks) -> View:
        """Return the predictions for rows whose inputs are already computed."""
        logit, log_habits = self.habits.predict(rows)
        if self.fallback is not None:
            logit = torch.from_numpy(self.fallback[rows.pattern]).float().logit()
        habits = log_habits.exp()
        if_silent, if_engaged = (habits @ self.habits.logits.sigmoid()).T
        return View(
            rows=rows,
            logit=logit,
            habits=habits,
            by_habits=torch.where(torch.from_numpy(rows.state), if_engaged, if_silent),
            x=torch.from_numpy(self.features.effect_columns.values(rows)),
        )

    @property
    def shock(self) -> float:
        """Return the shift in everyone's logit that is expected this week.

        It is the median of recent weeks, so that a holiday is not carried forward.
        """
        logged = bits.positions(bits.union(self.features.log.observed))[:SHOCK_WEEKS]
        return float(np.median(self.habits.shocks.numpy()[logged])) if len(logged) else 0.0
