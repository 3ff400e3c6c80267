"""Trains the network of habits on weeks with no service call."""

import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.adam import adam

from scheduler.core.model.features import Features, MotherWeeks
from scheduler.core.model.habits import AHEAD, DEAD_LOGIT, GRID, Event, Habits
from scheduler.core.model.transitions import Transitions, transitions
from scheduler.records import bits
from scheduler.records.arrays import Array, Flags, Integers, RosterRows

BATCH = 512
STEPS = 240
EPOCHS = 6  # a small log stops after this many passes, and SPARE_STEPS more
SPARE_STEPS = 20
WARM_UP_STEPS = 15
RATE = 0.02
DECAY = 150  # the precision of a normal prior on the layers' weights
SHOCK_PENALTY = 1e-3
# Keeps the habits near their grid, since a short log cannot tell a very steady silent habit from a dead number.
ANCHOR = 0.01
EXAMPLE_HALF_LIFE = 30  # weeks, of an example's weight, so that the fit follows drift


@dataclass(frozen=True)
class Examples:
    """Weeks with no service call, and what followed."""

    rows: MotherWeeks
    mothers: RosterRows
    ago: Integers
    engaged: Flags
    ahead: Integers  # [row, event]: how often each habits.Event came
    tail: Integers  # twice the weeks of her last run with no pick-up, plus 1 if it began from an engaged week


class _Batch(NamedTuple):
    """Examples as tensors."""

    inputs: Tensor
    counts: Tensor
    state: Tensor
    ago: Tensor
    engaged: Tensor
    ahead: Tensor
    tail: Tensor
    weight: Tensor

    def take(self, rows: Tensor) -> "_Batch":
        """Return the examples at these positions."""
        return _Batch(*(column.index_select(0, rows) for column in self))


class _Adam:
    """The Adam optimiser, on torch's functional form.

    Torch's class Adam would import the compiler, which takes longer than the training.
    """

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = weights
        self.means = [torch.zeros_like(weight) for weight in weights]
        self.squares = [torch.zeros_like(weight) for weight in weights]
        self.steps = [torch.zeros(()) for _ in weights]

    def step(self, rate: float) -> None:
        """Update the weights from their gradients, at this learning rate."""
        gradients = [cast(Tensor, weight.grad) for weight in self.weights]
        with torch.no_grad():
            adam(
                self.weights,
                gradients,
                exp_avgs=self.means,
                exp_avg_sqs=self.squares,
                max_exp_avg_sqs=[],
                state_steps=self.steps,
                lr=rate,
                beta1=0.9,
                beta2=0.99,
                eps=1e-8,
                weight_decay=0,
                amsgrad=False,
                maximize=False,
                foreach=True,
            )


def examples(features: Features, among: Flags, most: int, rng: np.random.Generator) -> Examples:
    """Sample up to about `most` observed weeks with no contact, from the mothers flagged in `among`."""
    log = features.log
    uncalled = bits.without(log.observed & log.active, log.contacted)
    mothers, ago, _ = bits.sample(bits.only_for(uncalled, among), most, rng)
    sampled = log.rewind(mothers, 0)
    window = bits.window(ago, AHEAD)
    steps = Transitions(*(mask & window for mask in transitions(sampled)))
    silent = steps.stays_silent | steps.stops
    events = [*steps, bits.without(silent, sampled.brief), silent & sampled.brief]
    last_run = silent & bits.since((sampled.engaged | sampled.brief) & window)
    began_engaged = last_run & steps.stops != 0
    return Examples(
        rows=features.at(mothers, ago + 1),
        mothers=mothers,
        ago=ago,
        engaged=bits.at(sampled.engaged, ago),
        ahead=np.column_stack([bits.count(mask) for mask in events]),
        tail=2 * bits.count(last_run & steps.stays_silent) + began_engaged,
    )


def train(data: Examples, steps: int, rng: np.random.Generator) -> Habits:
    """Return a network trained by Adam for at most `steps`, at a rate that warms up and then falls along a cosine."""
    model = Habits(data.rows.inputs.shape[1], rng)
    size = len(data.ago)
    if not size:
        return model
    # From a fixed start, a log with no brief pick-ups would at first make every silent mother look like a dead number.
    no_pick_up, brief = data.ahead[:, [Event.NO_PICK_UP, Event.BRIEF_PICK_UP]].sum(axis=0) + 1
    model.pick_up.fill_(max(DEAD_LOGIT, math.log(brief / no_pick_up)))
    steps = min(steps, EPOCHS * size // BATCH + SPARE_STEPS)

    def pace(step: int) -> float:
        return min((step + 1) / WARM_UP_STEPS, 1) * (1 + math.cos(math.pi * step / steps)) / 2

    model.requires_grad_(True)
    optimiser = _Adam(list(model.parameters()))
    everything = _tensors(data)
    for step, rows in enumerate(torch.from_numpy(np.resize(rng.permutation(size), (steps, BATCH)))):
        model.zero_grad()
        for layer in (model.first, model.second, model.last):
            layer.grad = DECAY / size * layer.detach()  # the prior's gradient, to which the loss's is added
        _loss(model, everything.take(rows)).backward()
        optimiser.step(RATE * pace(step))
    return model.requires_grad_(False)


def _loss(model: Habits, batch: _Batch) -> Tensor:
    """Return the mean of -log P(this week) - log Σ P(habit) · P(the weeks ahead | habit), plus two penalties."""
    logit, log_habits = model(batch.inputs, batch.counts, batch.state)
    this_week = F.binary_cross_entropy_with_logits(logit + model.shocks[batch.ago], batch.engaged, reduction="none")
    weeks_ahead = -(log_habits + model.future(batch.ahead, batch.tail)).logsumexp(1)
    return (
        (this_week + weeks_ahead) @ batch.weight / batch.weight.sum()
        + SHOCK_PENALTY * model.shocks.square().sum()
        + ANCHOR * (model.grid - torch.tensor(GRID)).square().sum()
    )


def _tensors(data: Examples) -> _Batch:
    def real(values: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, np.float32))

    def whole(values: Flags | Integers) -> Tensor:
        return torch.from_numpy(values.astype(np.int64))

    return _Batch(
        inputs=real(data.rows.inputs),
        counts=real(data.rows.counts),
        state=whole(data.rows.state),
        ago=whole(data.ago),
        engaged=real(data.engaged),
        ahead=real(data.ahead),
        tail=whole(data.tail),
        weight=real(0.5 ** (data.ago / EXAMPLE_HALF_LIFE)),
    )
