"""A mother's steps from one week's state to the next, in weeks with no service call."""

from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from scheduler.records import bits
from scheduler.records.arrays import WeekMasks
from scheduler.records.week import Log

KINDS = 4  # of transition

T = TypeVar("T")


class Transitions(NamedTuple, Generic[T]):
    """One value for each transition. Along an array's axis they lie in this order: 2 · state before + state after."""

    stays_silent: T
    starts: T
    stops: T
    goes_on: T


def transitions(log: Log) -> Transitions[WeekMasks]:
    """Return for each transition the weeks in which it ended. Weeks with any contact are left out."""
    both_observed = log.observed & bits.week_after(log.observed)
    steps = bits.without(both_observed, log.contacted)
    from_engaged = steps & bits.week_after(log.engaged)
    from_silent = bits.without(steps, from_engaged)
    return Transitions(
        stays_silent=bits.without(from_silent, log.engaged),
        starts=from_silent & log.engaged,
        stops=bits.without(from_engaged, log.engaged),
        goes_on=from_engaged & log.engaged,
    )


def log_chances(logits: Tensor) -> Tensor:
    """Return the log chances [..., transition], from the `logits[..., state]` of engaging next week."""
    return F.logsigmoid(torch.stack([-logits, logits], -1).flatten(-2))
