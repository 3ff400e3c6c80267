"""The weights of the model of a call's effect, and their priors."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from scheduler.core.model.features import EffectColumns
from scheduler.records.arrays import Floats

PRIOR_PROFILE = (0.8, 0.2, 0.1, 0.0, 0.0, 0.0, 0.0, 0.0)
PROFILE_DEVIATION = (0.6, 0.5, 0.35, 0.25, 0.2, 0.15, 0.1, 0.1)
DEAD_NUMBER_ANSWERS = -2.0  # logits
SILENT_NUMBER_ANSWERS = -0.5
PINNED = 1e-3  # the deviation of a column's weight, until the evidence sets it

WAKING_DEVIATION = (1e-3, 0.5, 0.3, 0.2, 0.15, 0.1, 0.1, 0.1)

T = TypeVar("T")


@dataclass(frozen=True)
class Response:
    """One way in which a mother can respond to a call that reaches her."""

    name: str
    openness: float  # how much likelier it becomes, in logits, as her score for responding rises by 1
    prior: float  # its logit for a typical mother, before any call
    deviation: float


RESPONSES = (
    Response("put_off", openness=-1.5, prior=-4.0, deviation=1.5),  # she is less likely to listen that week
    Response("unmoved", openness=0.0, prior=0.0, deviation=0.7),
    Response("nudged", openness=1.0, prior=0.4, deviation=0.7),  # her logits rise by the profile
    Response("stirred", openness=2.0, prior=-0.2, deviation=0.7),  # by twice the profile
    Response("woken", openness=1.5, prior=-2.2, deviation=2.0),  # she listens that week, whatever her habit
)


class Weights(NamedTuple, Generic[T]):
    """One value, or one prior, for each weight. The names are those in model.safetensors."""

    profile: T  # [lag]: logits that a call which reaches her adds, week by week
    by_state: T  # this weight and the next two multiply the profile, and are on a log scale
    by_logit: T
    by_habit: T  # [habit, state]
    unanswered: T  # the share of the shift that a missed call has
    after_waking: T  # [lag]: logits added in the later weeks, if the call woke her
    revived: T  # the logit of going on listening, for a dormant mother who was woken
    responses: T  # [response]: the logit of each, for a typical mother
    answers: T  # the intercept of the logit of answering
    answers_by_logit: T
    answers_by_habit: T  # [habit]
    response_weights: T  # [column]
    answer_weights: T  # [column]


@dataclass(frozen=True)
class Normal:
    """A normal prior for a weight."""

    mean: Floats
    deviation: Floats | float
    information: float = 0.03  # roughly what one call says about the weight. It only scales the optimiser's steps


def prior(habits: int, columns: EffectColumns) -> Weights[Normal]:
    """Return the prior of every weight, for a model with this number of habits, of which the last is dormant."""
    dormant = np.arange(habits) == habits - 1
    # Silence means a dead number only where the log would have shown a brief pick-up.
    dormant_answers = DEAD_NUMBER_ANSWERS if columns.shows_pick_ups else SILENT_NUMBER_ANSWERS
    return Weights(
        profile=Normal(mean=np.array(PRIOR_PROFILE), deviation=np.array(PROFILE_DEVIATION)),
        by_state=Normal(mean=np.array([-0.2]), deviation=0.4),
        by_logit=Normal(mean=np.zeros(1), deviation=0.12, information=0.1),
        by_habit=Normal(mean=np.zeros((habits, 2)), deviation=0.1, information=0.002),
        unanswered=Normal(mean=np.zeros(1), deviation=0.1),
        after_waking=Normal(mean=np.zeros(len(WAKING_DEVIATION)), deviation=np.array(WAKING_DEVIATION)),
        revived=Normal(mean=np.array([1.0]), deviation=1.0, information=0.02),
        responses=Normal(
            mean=np.array([response.prior for response in RESPONSES]),
            deviation=np.array([response.deviation for response in RESPONSES]),
            information=0.01,
        ),
        answers=Normal(mean=np.array([0.3]), deviation=1.5, information=0.2),
        answers_by_logit=Normal(mean=np.array([0.1]), deviation=0.2, information=0.2),
        answers_by_habit=Normal(
            mean=np.where(dormant, dormant_answers, 0.0), deviation=np.where(dormant, 1.5, 0.45), information=0.005
        ),
        response_weights=Normal(mean=columns.responding_prior, deviation=PINNED, information=0.01),
        answer_weights=Normal(mean=columns.answering_prior, deviation=PINNED, information=0.08),
    )
