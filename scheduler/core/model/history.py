"""The features of a mother's own past. To add one, add an entry to HISTORY: nothing else needs to change.

The network reads every feature, and a feature's `role` says which other models do. The constants in a formula bring it
to about zero mean and unit spread. A feature's place decides only which initial weights it draws.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from operator import attrgetter

import numpy as np

from scheduler.core.model.transitions import Transitions, transitions
from scheduler.records import bits
from scheduler.records.arrays import Array, Floats, Integers, WeekMasks
from scheduler.records.week import Log

AFTERGLOW = 4  # weeks from a service call whose transitions are counted apart, as it may still be acting
RECENT = 12  # weeks whose transitions are counted apart from the earlier ones


def count(mask: WeekMasks) -> Floats:
    """Return the number of weeks in each mask, as float32."""
    return bits.count(mask).astype(np.float32)


class MotherHistory:
    """Some mothers' pasts at the start of a week, and the quantities that several features share."""

    def __init__(self, log: Log, tenure: Integers, weeks_left: Integers) -> None:
        self.log = log
        self.tenure = tenure
        self.weeks_left = weeks_left
        self.weeks_observed = count(log.observed)
        self.weeks_engaged = count(log.engaged)
        self.silence = self.observed_since(log.engaged)
        self.only_brief = bits.without(log.brief, log.engaged)
        # A message that she hears through is not a chance to pick up briefly.
        self.chances_of_brief = self.weeks_observed - self.weeks_engaged / 2

        masks = transitions(log)
        recent = bits.recent(RECENT)
        afterglow = bits.extend_forward(log.contacted, AFTERGLOW)
        usual = Transitions(*(bits.without(mask, afterglow) for mask in masks))
        self.recent_steps = Transitions(*(count(mask & recent) for mask in usual))
        self.earlier_steps = Transitions(*(count(bits.without(mask, recent)) for mask in usual))
        self.steps_after_calls = Transitions(*(count(mask & afterglow) for mask in masks))
        self.all_steps = Transitions(*map(count, masks))

    def odds_after_calls(self, before: WeekMasks) -> Floats:
        """Return her log-odds of engaging in the week of a call that came just after one of the weeks `before`.

        Calls that are known to have missed her are left out.
        """
        calls = bits.without(self.log.called, self.log.missed) & self.log.observed & bits.week_after(before)
        engaged = count(calls & self.log.engaged)
        return np.log((engaged + 1) / (count(calls) - engaged + 1))

    def observed_since(self, mask: WeekMasks) -> WeekMasks:
        """Return the observed weeks that came after her newest week in `mask`."""
        return self.log.observed & bits.since(mask)


class FeatureRole(Enum):
    """Which models read a feature, besides the network."""

    NETWORK_ONLY = auto()
    EFFECT = auto()  # the model of who answers and responds to a call, and also the models that read CUE
    CUE = auto()  # the model of whom staff chose, and the baseline of the off-policy estimates


@dataclass(frozen=True)
class Feature:
    """One input of the model, computed from a mother's past."""

    name: str
    meaning: str
    value: Callable[[MotherHistory], Array]
    role: FeatureRole = FeatureRole.NETWORK_ONLY
    answering_prior: float = 0.0  # for an EFFECT feature: the prior mean of its weight in the log-odds of answering
    responding_prior: float = 0.0  # the same in her score for responding


def _engaged_in_week(ago: int) -> Feature:
    return Feature(
        name=f"engaged_{ago}_weeks_before_last",
        meaning="Up if she was engaged in that week, down if she was not, and 0 if it was not observed",
        value=lambda h: bits.at(h.log.engaged, ago) - 0.5 * bits.at(h.log.observed, ago),
        role=FeatureRole.CUE,
    )


def _reached_in_week(ago: int) -> Feature:
    return Feature(
        name=f"reached_{ago}_weeks_before_last",
        meaning="A service call reached her in that week",
        value=lambda h: bits.at(h.log.reached, ago),
    )


def _shares_of_last(weeks: int) -> list[Feature]:
    """Return features for how she listened in the last `weeks` weeks: one for each of several masks of the log."""
    window = bits.recent(weeks)
    masks = {
        "long": "listened for long",
        "two_days": "had rows on two days or more",
        "four_days": "had rows on four days or more",
        "weekend": "had a row at the weekend",
        "brief": "picked up briefly",
    }
    if weeks > 1:  # for one week, this is her state
        masks["engaged"] = "was engaged"

    def share(mask: str) -> Callable[[MotherHistory], Floats]:
        return lambda h: count(getattr(h.log, mask) & window) * (2 / (count(h.log.observed & window) + 0.5))

    return [
        Feature(
            name=f"{mask}_in_last_{weeks}",
            meaning=f"The share of those weeks in which she {did}",
            value=share(mask),
        )
        for mask, did in masks.items()
    ]


def _chain(period: str, steps: Callable[[MotherHistory], Transitions[Floats]]) -> list[Feature]:
    """Return features that describe her own two-state chain, from the counts of transitions that `steps` selects."""

    def smoothed_log(counts: Floats) -> Floats:
        return np.log(counts + 0.5)

    return [
        Feature(
            name=f"odds_of_starting_{period}",
            meaning="Her log-odds of engaging after a silent week",
            value=lambda h: smoothed_log(steps(h).starts) - smoothed_log(steps(h).stays_silent),
        ),
        Feature(
            name=f"odds_of_going_on_{period}",
            meaning="Her log-odds of engaging after an engaged week",
            value=lambda h: smoothed_log(steps(h).goes_on) - smoothed_log(steps(h).stops),
        ),
        Feature(
            name=f"stayed_silent_{period}",
            meaning="How many silent weeks followed a silent one",
            value=lambda h: smoothed_log(steps(h).stays_silent) / 2,
        ),
        Feature(
            name=f"went_on_{period}",
            meaning="How many engaged weeks followed an engaged one",
            value=lambda h: smoothed_log(steps(h).goes_on) / 2,
        ),
    ]


HISTORY = (
    Feature(
        name="state",
        meaning="Engaged in her last observed week",
        value=lambda h: 2 * (h.log.state - 0.5),
        role=FeatureRole.EFFECT,
    ),
    Feature(
        name="silent_run",
        meaning="Weeks since she was last engaged",
        value=lambda h: np.log1p(count(h.silence)) - 0.6,
        role=FeatureRole.EFFECT,
    ),
    Feature(
        name="engaged_share",
        meaning="The share of her observed weeks in which she was engaged",
        value=lambda h: 4 * (h.weeks_engaged + 1) / (h.weeks_observed + 2) - 2,
        role=FeatureRole.EFFECT,
    ),
    Feature(
        name="tenure",
        meaning="Weeks since she registered, up to two years",
        value=lambda h: np.minimum(h.tenure, 104) / 26 - 1.3,
        role=FeatureRole.EFFECT,
    ),
    Feature(
        name="calls_reached",
        meaning="Service calls that reached her, up to three",
        value=lambda h: count(h.log.reached).clip(0, 3),
        role=FeatureRole.EFFECT,
        answering_prior=0.2,
    ),
    Feature(
        name="calls_missed",
        meaning="Service calls that missed her, up to three",
        value=lambda h: count(h.log.missed).clip(0, 3),
        role=FeatureRole.EFFECT,
        answering_prior=-0.2,
    ),
    Feature(
        name="reached_lately",
        meaning="A service call reached her in the last eight weeks",
        value=lambda h: 2 * bits.in_last(h.log.reached, 8),
        role=FeatureRole.EFFECT,
    ),
    Feature(
        name="unanswered_run",
        meaning="Weeks since she last picked up a message at all",
        value=lambda h: np.log1p(count(h.observed_since(h.log.engaged | h.log.brief))) - 0.5,
        role=FeatureRole.EFFECT,
        answering_prior=-0.2,
    ),
    Feature(
        name="brief_share",
        meaning="How often she picks up a message only briefly",
        value=lambda h: 8 * (count(h.log.brief) + 1) / (h.chances_of_brief + 5) - 1.6,
        role=FeatureRole.EFFECT,
        answering_prior=0.2,
    ),
    Feature(
        name="only_brief_last_week",
        meaning="She picked up last week, but not for long enough",
        value=lambda h: 2 * bits.at(h.only_brief, 0),
        role=FeatureRole.EFFECT,
    ),
    Feature(
        name="just_enough_last_week",
        meaning="She was engaged last week, but did not listen for long",
        value=lambda h: 2 * bits.at(bits.without(h.log.engaged, h.log.long), 0),
        role=FeatureRole.EFFECT,
    ),
    Feature(
        name="woken_before",
        meaning="Her log-odds of engaging when she was called after a silent week",
        value=lambda h: h.odds_after_calls(bits.without(h.log.observed, h.log.engaged)),
        role=FeatureRole.EFFECT,
        responding_prior=0.2,
    ),
    Feature(
        name="kept_before",
        meaning="Her log-odds of engaging when she was called after an engaged week",
        value=lambda h: h.odds_after_calls(h.log.engaged),
        role=FeatureRole.EFFECT,
        responding_prior=0.05,
    ),
    Feature(
        name="engaged_run",
        meaning="Weeks since she was last silent",
        value=lambda h: np.log1p(count(h.observed_since(bits.without(h.log.observed, h.log.engaged)))) - 0.8,
        role=FeatureRole.CUE,
    ),
    Feature(
        name="weeks_observed",
        meaning="How much of her past the log shows",
        value=lambda h: np.log1p(h.weeks_observed) - 2.5,
        role=FeatureRole.CUE,
    ),
    Feature(
        name="last_week_unobserved",
        meaning="The log says nothing of her in the week just ended",
        value=lambda h: ~bits.at(h.log.observed, 0),
        role=FeatureRole.CUE,
    ),
    Feature(
        name="brief_in_silence",
        meaning="Weeks of her present silence in which she picked up briefly",
        value=lambda h: np.log1p(count(h.silence & h.only_brief)),
        role=FeatureRole.CUE,
    ),
    Feature(
        name="unanswered_in_silence",
        meaning="Weeks of her present silence in which she did not pick up",
        value=lambda h: np.log1p(count(bits.without(h.silence, h.only_brief))) - 0.5,
        role=FeatureRole.CUE,
    ),
    Feature(
        name="long_silence",
        meaning="Weeks since she was last engaged, on a straight scale up to 24",
        value=lambda h: (count(h.silence) / 8).clip(0, 3),
        role=FeatureRole.CUE,
    ),
    *(_engaged_in_week(ago) for ago in (1, 2, 3)),
    *_shares_of_last(weeks=1),
    *_shares_of_last(weeks=3),
    *_shares_of_last(weeks=8),
    *_shares_of_last(weeks=20),
    Feature(
        name="brief_when_silent",
        meaning="The share of her silent weeks with a brief pick-up",
        value=lambda h: 4 * (count(h.only_brief) + 0.5) / (h.weeks_observed - h.weeks_engaged + 2) - 1,
    ),
    Feature(
        name="brief_when_engaged",
        meaning="The share of her engaged weeks that also had a brief pick-up",
        value=lambda h: 4 * (count(h.log.brief & h.log.engaged) + 0.5) / (h.weeks_engaged + 2) - 1,
    ),
    *_chain("recently", attrgetter("recent_steps")),
    *_chain("ever", attrgetter("all_steps")),
    *(_reached_in_week(ago) for ago in (0, 1, 2)),
    Feature(
        name="called_lately",
        meaning="How many of the last three weeks had a service call, made or awaited",
        value=lambda h: count(h.log.contacted & bits.recent(3)),
    ),
    Feature(
        name="just_joined",
        meaning="1 when she registers, fading over a few weeks",
        value=lambda h: np.exp(-np.clip(h.tenure, 0, 60) / 3),
    ),
    Feature(
        name="about_to_end",
        meaning="Rises to 1 over her last few weeks in the programme",
        value=lambda h: np.exp(-np.clip(h.weeks_left, 0, 60) / 3),
    ),
)
