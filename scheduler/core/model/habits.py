"""How a mother listens when nobody calls her.

One small network gives two answers. The first is her chance of engaging this week. The second is a
distribution over habits: two-state chains, one of them a number that has gone dead. It starts from Bayes'
rule on her own transitions, and is trained on the weeks that follow, so it knows how long a lift would last.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.adamw import adamw

from scheduler.core.model.features import Features, Rows, transitions
from scheduler.records import bits
from scheduler.records.bits import Array

HIDDEN = 48
AHEAD = 16  # weeks on which the habits are trained
BATCH = 512
STEPS = 240
RATE = 0.02
DECAY = 150  # the precision of a normal prior on the network's weights
ANCHOR = 0.01  # holds the habits near their grid, since a short log cannot tell a very sticky one from a dead number
HAZARD = 0.005  # a week's chance that a number dies
HALF_LIFE = 30  # weeks, so that the fit follows drift
_GRID = [(low, low + gap) for low in (-3.3, -1.9, -0.7, 0.7) for gap in (0.3, 1.8, 3.4, 5.4)]
_DEAD = -7.0


def log_chances(logits: Tensor) -> Tensor:
    """From logits[..., state], the log chances of the transitions 00, 01, 10, 11."""
    return F.logsigmoid(torch.stack([-logits, logits], -1).flatten(-2))


class Habits:
    def __init__(self, width: int, rng: np.random.Generator) -> None:
        def normal(rows: int, columns: int) -> Array:
            return rng.normal(0, rows**-0.5, (rows, columns))

        outputs = len(_GRID) + 2
        start = {
            "first": normal(width, HIDDEN), "second": normal(HIDDEN, HIDDEN), "biases": np.zeros((2, HIDDEN)),
            "last": np.zeros((HIDDEN, outputs)), "offsets": np.append(np.zeros(outputs - 1), -3),
            "grid": np.array(_GRID), "trust": np.array([0.9, 0.7]), "weeks": np.zeros(bits.WEEKS),
            "pick_up": np.full(len(_GRID), -0.5),
        }  # fmt: skip
        self.weights = {name: torch.tensor(value, dtype=torch.float32) for name, value in start.items()}

    @property
    def logits(self) -> Tensor:
        """[habit, state], the dead number last."""
        return F.pad(self.weights["grid"], (0, 0, 0, 1), value=_DEAD)

    @property
    def shocks(self) -> Tensor:
        """[ago]: the logits that everyone gained or lost in that week."""
        return self.weights["weeks"]

    def forward(self, inputs: Tensor, counts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """This week's logit, before any shock, and the log chance of each habit."""
        w = self.weights
        hidden = F.silu(torch.addmm(w["biases"][0], inputs, w["first"]))
        hidden = hidden + F.silu(torch.addmm(w["biases"][1], hidden, w["second"]))
        out = torch.addmm(w["offsets"], hidden, w["last"])
        evidence = counts @ (w["trust"][:, None, None] * log_chances(w["grid"]).T).flatten(0, 1)
        dead = out[:, -1:]
        habits = torch.cat([(out[:, :-2] + evidence).log_softmax(1) + F.logsigmoid(-dead), F.logsigmoid(dead)], 1)
        chance = (habits.exp() @ self.logits.sigmoid()).gather(1, state[:, None])[:, 0]
        return chance.logit(1e-6) + out[:, -2], habits

    def future(self, ahead: Tensor, tail: Tensor) -> Tensor:
        """[row, habit]: the log chance of the weeks that followed, allowing that her number died during them."""
        pick_up = F.pad(self.weights["pick_up"], (0, 1), value=_DEAD)
        steps = torch.cat([log_chances(self.logits), log_chances(pick_up[:, None])], 1).T
        # Dying j weeks before the end makes those j silent weeks certain.
        stayed = -(steps[0] + steps[4]) * torch.arange(AHEAD + 1.0)[:, None]
        during = stayed.clamp(max=30).exp().cumsum(0) - 1
        at_stop = (stayed - steps[2] - steps[4]).clamp(max=30).exp()
        dying = (HAZARD * torch.stack([during, during + at_stop], 1).flatten(0, 1)).log1p()
        return torch.addmm(dying.index_select(0, tail), ahead, steps)

    def predict(self, rows: Rows) -> tuple[Tensor, Tensor]:
        return self.forward(*map(torch.from_numpy, (rows.inputs, rows.counts, rows.state.astype(np.int64))))


@dataclass(frozen=True)
class Examples:
    """Weeks with no service call, and what followed."""

    rows: Rows
    mothers: Array
    ago: Array
    engaged: Array
    ahead: Array  # [row, 6]: transitions, then silent weeks without and with a brief pick-up
    tail: Array  # twice the weeks of her last run with no pick-up, plus 1 if it began from an engaged week


def examples(features: Features, among: Array, most: int, rng: np.random.Generator) -> Examples:
    log = features.log
    mothers, ago, _ = bits.sample((log.observed & log.active & ~log.called & ~log.awaited) * among, most, rng)
    window = bits.recent(ago + 1) & ~bits.recent(ago + 1 - AHEAD)
    own = log.rewind(mothers, 0)
    stays, starts, stops, goes_on = (mask & window for mask in transitions(own))
    silent = stays | stops
    masks = [stays, starts, stops, goes_on, silent & ~own.brief, silent & own.brief]
    ahead = np.column_stack([bits.count(mask) for mask in masks])
    alive = (own.engaged | own.brief) & window
    unheard = silent & (alive - 1) & ~alive
    tail = 2 * bits.count(unheard & stays) + (unheard & stops > 0)
    return Examples(features.at(mothers, ago + 1), mothers, ago, bits.at(log.engaged[mothers], ago), ahead, tail)


def train(data: Examples, steps: int, rng: np.random.Generator) -> Habits:
    model = Habits(data.rows.inputs.shape[1], rng)
    floats = (data.rows.inputs, data.rows.counts, data.engaged, data.ahead, 0.5 ** (data.ago / HALF_LIFE))
    columns = [torch.from_numpy(np.ascontiguousarray(x, np.float32)) for x in floats]
    columns += [torch.from_numpy(x.astype(np.int64)) for x in (data.rows.state, data.ago, data.tail)]
    size = len(data.ago)
    steps = min(steps, 6 * size // BATCH + 20) if size else 0
    # All weights are views of one vector, so that a step of the optimiser is a few operations.
    shapes = {name: value.shape for name, value in model.weights.items()}
    flat = torch.cat([value.flatten() for value in model.weights.values()]).requires_grad_()
    sizes = [shape.numel() for shape in shapes.values()]
    decays = torch.cat(
        [torch.full((n,), float(name in ("first", "second", "last"))) for name, n in zip(shapes, sizes, strict=True)]
    )
    decays *= DECAY / max(size, 1)
    mean, square, count = torch.zeros_like(flat), torch.zeros_like(flat), torch.tensor(0.0)

    def unflatten(vector: Tensor) -> dict[str, Tensor]:
        return {name: part.view(shapes[name]) for name, part in zip(shapes, vector.split(sizes), strict=True)}

    grid = torch.tensor(_GRID)
    order = torch.from_numpy(np.resize(rng.permutation(size), (steps, BATCH)))
    for step, batch in enumerate(order):
        inputs, counts, engaged, ahead, weight, state, ago, tail = (column.index_select(0, batch) for column in columns)
        model.weights = unflatten(flat)
        logit, habits = model.forward(inputs, counts, state)
        loss = F.binary_cross_entropy_with_logits(logit + model.shocks[ago], engaged, reduction="none")
        loss = loss - (habits + model.future(ahead, tail)).logsumexp(1)
        (gradient,) = torch.autograd.grad(
            loss @ weight / weight.sum()
            + 1e-3 * model.shocks.square().sum()
            + ANCHOR * (model.weights["grid"] - grid).square().sum(),
            flat,
        )
        rate = RATE * min((step + 1) / 15, 1) * (1 + math.cos(math.pi * step / steps)) / 2
        with torch.no_grad():  # the function, because the optimiser classes import a compiler for a second
            adamw(
                [flat], [gradient + decays * flat], [mean], [square], [], [count], foreach=False, amsgrad=False,
                beta1=0.9, beta2=0.99, lr=rate, weight_decay=0, eps=1e-8, maximize=False,
            )  # fmt: skip
    model.weights = unflatten(flat.detach())
    return model
