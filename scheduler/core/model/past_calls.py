"""Past service calls and the weeks after each, laid out for the effect's likelihood."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scheduler.core.model.listening import ListeningModel
from scheduler.core.model.transitions import KINDS
from scheduler.records import bits
from scheduler.records.arrays import Flags, Integers, RosterRows
from scheduler.records.week import Log

LAGS = 8  # weeks in which a call acts, its own included
CALL_HALF_LIFE = 80  # weeks, of a past call's weight
BLOCK = 64  # calls


@dataclass(frozen=True)
class Calls:
    """Past calls in blocks that share a week, so that a block's likelihood is one product of matrices."""

    mothers: RosterRows
    x: Tensor  # [call, column]
    habits: Tensor  # [call, habit]: chances, from before the call
    state: Tensor  # [call]
    nudge: Tensor  # [call]: by how much the network's logit for the call's week is above her habits'
    steps: Tensor  # [block, call, lag · transition]: 1 for the transition seen in each week from the call on
    shocks: Tensor  # [week, lag]
    weeks: Tensor  # [block]
    maybe_missed: Tensor  # [call]: 0 if it is known to have reached her
    maybe_reached: Tensor  # [call]: 0 if it is known to have missed her
    weight: Tensor  # [call]: 0 for padding

    @classmethod
    def gather(cls, listening: ListeningModel, mothers: RosterRows, ago: Integers) -> Self:
        """Return the calls that were made to these mothers in these weeks."""
        weeks, sizes = np.unique(ago, return_counts=True)
        blocks = np.ceil(sizes / BLOCK).astype(np.int64)
        # Each week is padded to whole blocks with copies of its first call.
        padded = blocks * BLOCK
        place = np.arange(padded.sum()) - np.repeat(np.cumsum(padded) - padded, padded)
        real = place < np.repeat(sizes, padded)
        first = np.repeat(np.cumsum(sizes) - sizes, padded)
        rows = np.argsort(ago, kind="stable")[first + np.where(real, place, 0)]
        log = listening.features.log.rewind(mothers[rows], 0)
        ago = ago[rows]
        view = listening.view(mothers[rows], ago + 1)
        shocks = listening.habits.shocks
        return cls(
            mothers=mothers[rows],
            x=view.x,
            habits=view.habits,
            state=torch.from_numpy(view.rows.state),
            nudge=torch.where(torch.from_numpy(bits.at(log.observed, ago)), view.nudge, 0),
            steps=torch.from_numpy(_steps_after(log, ago)).float().view(-1, BLOCK, LAGS * KINDS),
            shocks=shocks[torch.from_numpy((weeks[:, None] - np.arange(LAGS)).clip(0))],
            weeks=torch.from_numpy(np.repeat(np.arange(len(weeks)), blocks)),
            maybe_missed=torch.from_numpy(~bits.at(log.reached, ago)).float(),
            maybe_reached=torch.from_numpy(~bits.at(log.missed, ago)).float(),
            weight=torch.from_numpy(np.where(real, 0.5 ** (ago / CALL_HALF_LIFE), 0)).float(),
        )

    def part(self, number: int, parts: int) -> Self:
        """Split the blocks into `parts` runs, and return the calls of the run with this `number`.

        The result keeps only its own weeks, since the likelihood builds a table for each week.
        """
        first, end = (len(self.steps) * k // parts for k in (number, number + 1))
        by_call = ("mothers", "x", "habits", "state", "nudge", "maybe_missed", "maybe_reached", "weight")
        rows = {name: getattr(self, name)[first * BLOCK : end * BLOCK] for name in by_call}
        used_weeks, weeks = self.weeks[first:end].unique(return_inverse=True)
        return replace(self, steps=self.steps[first:end], shocks=self.shocks[used_weeks], weeks=weeks, **rows)


def _steps_after(log: Log, ago: Integers) -> Flags:
    """Return [call, lag, transition]: whether that transition was seen. `log` has the mother's row for each call."""
    # The weeks from her next contact on say nothing about this call.
    later = bits.extend_forward(log.contacted & bits.recent(ago), LAGS)
    week = ago[:, None] - np.arange(LAGS)
    ended = week >= 0
    week = week.clip(0)
    seen = ended & bits.at(bits.without(log.observed, later)[:, None], week)
    seen[:, 1:] &= bits.at(log.observed[:, None], week[:, :-1])  # a transition needs the week before it too
    after = bits.at(log.engaged[:, None], week)
    state_when_called = log.rewind(slice(None), ago + 1).state
    before = np.column_stack([state_when_called, after[:, :-1]])
    return ((2 * before + after)[..., None] == np.arange(KINDS)) & seen[..., None]
