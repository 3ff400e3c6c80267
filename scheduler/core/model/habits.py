"""How a mother listens when nobody calls her.

One small network gives two answers. The first is her chance of engaging this week. The second is a
distribution over habits: two-state chains, one of them a number that has gone dead. It starts from Bayes'
rule on her own transitions, and is trained on the weeks that follow, so it knows how long a lift would last.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional as F

from scheduler.core.model.features import MotherWeeks
from scheduler.core.model.transitions import log_chances
from scheduler.records import bits

HIDDEN = 48
AHEAD = 16  # weeks on which the habits are trained
HAZARD = 0.005  # a week's chance that a number dies
# Where each living habit starts: its logits of engaging after a silent week, and after an engaged one.
GRID = [(low, low + gap) for low in (-3.3, -1.9, -0.7, 0.7) for gap in (0.3, 1.8, 3.4, 5.4)]
DEAD_LOGIT = -7.0  # of engaging, or picking up, on a dead number
LARGEST_EXPONENT = 30  # keeps sums of exponentials finite


class Event(IntEnum):
    """What is counted in the weeks ahead: the four transitions, then the two kinds of silent week."""

    STAYS_SILENT = 0
    STARTS = 1
    STOPS = 2
    GOES_ON = 3
    NO_PICK_UP = 4
    BRIEF_PICK_UP = 5


class Prediction(NamedTuple):
    """The network's two answers."""

    logit: Tensor  # [row]: of engaging this week, before any shock
    log_habits: Tensor  # [row, habit]: log chances


def _parameter(start: ArrayLike) -> nn.Parameter:
    return nn.Parameter(torch.tensor(np.asarray(start), dtype=torch.float32), requires_grad=False)


class Habits(nn.Module):
    """The network, frozen except while it is trained. Its parameters' names are those in model.safetensors."""

    def __init__(self, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.first = _parameter(rng.normal(0, width**-0.5, (width, HIDDEN)))
        self.second = _parameter(rng.normal(0, HIDDEN**-0.5, (HIDDEN, HIDDEN)))
        self.biases = _parameter(np.zeros((2, HIDDEN)))  # of those two layers
        # The outputs: a score for each living habit, a nudge to this week's logit, and the logit of a dead number.
        self.output_widths = [len(GRID), 1, 1]
        self.last = _parameter(np.zeros((HIDDEN, sum(self.output_widths))))
        self.offsets = _parameter(np.repeat([0, 0, -3], self.output_widths))  # few numbers are dead
        self.grid = _parameter(GRID)
        self.trust = _parameter([0.9, 0.7, 0.8])  # in her recent transitions, the earlier ones, and those after calls
        self.weeks = _parameter(np.zeros(bits.WEEKS))  # see `shocks`
        self.pick_up = _parameter(np.full(len(GRID), -0.5))  # [habit]: the logit of a brief pick-up in a silent week

    @property
    def logits(self) -> Tensor:
        """Return [habit, state]: the logits of engaging next week. The last habit is the dead number."""
        return F.pad(self.grid, (0, 0, 0, 1), value=DEAD_LOGIT)

    @property
    def shocks(self) -> Tensor:
        """Return for each past week, newest first, the logits that everyone gained or lost in it."""
        return self.weeks

    def forward(self, inputs: Tensor, counts: Tensor, state: Tensor) -> Prediction:
        """Return her logit of engaging and her habit's distribution. With the outputs `score`, `nudge` and `dead`,

        P(habit) = (1 - sigmoid(dead)) · softmax(score + Σ trust · count · log P(transition | habit))
        logit    = logit(Σ P(habit) · P(engage | habit, state)) + nudge
        """
        first_bias, second_bias = self.biases
        hidden = F.silu(torch.addmm(first_bias, inputs, self.first))
        hidden = hidden + F.silu(torch.addmm(second_bias, hidden, self.second))
        score, nudge, dead = torch.addmm(self.offsets, hidden, self.last).split(self.output_widths, 1)
        evidence = counts @ (self.trust[:, None, None] * log_chances(self.grid).T).flatten(0, 1)
        living = (score + evidence).log_softmax(1) + F.logsigmoid(-dead)
        log_habits = torch.cat([living, F.logsigmoid(dead)], 1)
        chance = (log_habits.exp() @ self.logits.sigmoid()).gather(1, state[:, None]).squeeze(1)
        return Prediction(logit=chance.logit(1e-6) + nudge.squeeze(1), log_habits=log_habits)

    def future(self, ahead: Tensor, tail: Tensor) -> Tensor:
        """Return [row, habit]: the log chance of the weeks that followed, allowing that her number died during them.

        Dying j weeks before the end makes those j unanswered weeks certain, so

            log P = Σ count · log P(event | habit) + log(1 + HAZARD · Σ_j 1 / P(her last j weeks | habit))

        `ahead` counts the events, and `tail` says how far j runs. See habit_training.Examples.
        """
        pick_up = F.pad(self.pick_up, (0, 1), value=DEAD_LOGIT)
        events = torch.cat([log_chances(self.logits), log_chances(pick_up[:, None])], 1).T
        log_unanswered_week = events[Event.STAYS_SILENT] + events[Event.NO_PICK_UP]
        surprise = -log_unanswered_week * torch.arange(AHEAD + 1.0)[:, None]  # [j, habit]
        died_in_silence = surprise.clamp(max=LARGEST_EXPONENT).exp().cumsum(0) - 1
        died_at_stop = (surprise - events[Event.STOPS] - events[Event.NO_PICK_UP]).clamp(max=LARGEST_EXPONENT).exp()
        by_tail = torch.stack([died_in_silence, died_in_silence + died_at_stop], 1).flatten(0, 1)
        return torch.addmm((HAZARD * by_tail).log1p().index_select(0, tail), ahead, events)

    def predict(self, rows: MotherWeeks) -> Prediction:
        """Run the network on these rows."""
        state = torch.from_numpy(rows.state.astype(np.int64))
        return self(torch.from_numpy(rows.inputs), torch.from_numpy(rows.counts), state)
