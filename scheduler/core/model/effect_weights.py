"""The weights of a call's effect, and what is believed of them before any call."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from scheduler.records.bits import Array

PRIOR_PROFILE = (0.8, 0.2, 0.1, 0.0, 0.0, 0.0, 0.0, 0.0)
PROFILE_DEVIATION = (0.6, 0.5, 0.35, 0.25, 0.2, 0.15, 0.1, 0.1)
PINNED = 1e-3  # the deviation of a column's weight, until the evidence sets it

T = TypeVar("T")


class Weights(NamedTuple, Generic[T]):
    """One value, or one prior, for each weight. The names are those in model.safetensors."""

    profile: T  # [lag]: logits that a call which reaches her adds, week by week
    by_state: T  # this and the next two scale the shift, on a log scale
    by_logit: T
    by_habit: T  # [habit, state]
    unanswered: T  # the share of the shift that a missed call has
    responds: T  # the intercept of the logit of responding
    answers: T  # the intercept of the logit of answering
    answers_by_logit: T
    answers_by_habit: T  # [habit]
    response_weights: T  # [column]
    answer_weights: T  # [column]


@dataclass(frozen=True)
class Normal:
    mean: Array
    deviation: Array | float
    information: float = 0.03  # roughly what one call says about the weight. It only scales the optimiser's steps


def prior(habits: int, answering: Array) -> Weights[Normal]:
    """`answering[column]` is the mean of each column's weight in answering."""
    dead = np.arange(habits) == habits - 1
    return Weights(
        profile=Normal(mean=np.array(PRIOR_PROFILE), deviation=np.array(PROFILE_DEVIATION)),
        by_state=Normal(mean=np.array([-0.2]), deviation=0.4),
        by_logit=Normal(mean=np.zeros(1), deviation=0.12, information=0.1),
        by_habit=Normal(mean=np.zeros((habits, 2)), deviation=0.1, information=0.002),
        unanswered=Normal(mean=np.zeros(1), deviation=0.1),
        responds=Normal(mean=np.zeros(1), deviation=0.7),
        answers=Normal(mean=np.array([0.3]), deviation=1.5, information=0.2),
        answers_by_logit=Normal(mean=np.array([0.1]), deviation=0.2, information=0.2),
        answers_by_habit=Normal(mean=np.where(dead, -2.0, 0.0), deviation=np.where(dead, 1.5, 0.45), information=0.005),
        response_weights=Normal(mean=np.zeros(len(answering)), deviation=PINNED, information=0.01),
        answer_weights=Normal(mean=answering, deviation=PINNED, information=0.08),
    )
