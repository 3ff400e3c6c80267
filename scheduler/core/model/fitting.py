"""Fits the whole model: habits with no call, checked against a simple fallback, and the effect of a call."""

from typing import NamedTuple

import numpy as np

from scheduler.core.model import effect_fitting, habit_training
from scheduler.core.model.effect import Effect
from scheduler.core.model.features import PATTERNS, Features
from scheduler.core.model.habit_training import Examples
from scheduler.core.model.habits import Habits
from scheduler.core.model.listening import ListeningModel
from scheduler.core.model.past_calls import Calls
from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats
from scheduler.records.findings import FitCheck, Losses

VALIDATION_SHARE = 0.08  # the share of mothers on whom the network is checked
VALIDATION_WEEKS = 20_000
TRAINING_WEEKS = 120_000  # at an effort of 1; see _effort
TRAINING_CALLS = 20_000  # at an effort of 1
FALLBACK_MARGIN = 2  # standard errors by which the table must beat the network
MOTHERS_PER_EFFORT = 250_000
MOST_EFFORT = 4
FALLBACK_PRIOR = np.linspace(0.2, 0.85, PATTERNS)  # chances of engaging
FALLBACK_PRIOR_WEEKS = 2  # the weight of that prior, in weeks


class ListeningFit(NamedTuple):
    """The fitted model of listening with no call, its validation set, and how it did on that set."""

    listening: ListeningModel
    validation: Examples
    check: FitCheck


class EffectFit(NamedTuple):
    """The fitted effect of a call, and the calls that it was learnt from, if there were any."""

    effect: Effect
    calls: Calls | None


def losses(p: Floats, y: Flags) -> Floats:
    """Return each row's log-loss, where `p` is the predicted chance that `y` is true."""
    return -np.log(np.where(y, p, 1 - p).clip(1e-9))


def fit_listening(features: Features, among: Flags, rng: np.random.Generator) -> ListeningFit:
    """Fit how mothers listen with no call, from the mothers flagged in `among`.

    The result uses the network, unless a simple table of her last four weeks is clearly better on the validation set.
    """
    in_validation = rng.random(len(among)) < VALIDATION_SHARE
    effort = _effort(features)
    train = habit_training.examples(features, among & ~in_validation, int(TRAINING_WEEKS * effort), rng)
    validation = habit_training.examples(features, among & in_validation, VALIDATION_WEEKS, rng)
    table = _fallback_table(train)
    simple = ListeningModel(features, habits=Habits(train.rows.inputs.shape[1], rng), fallback=table)
    if not len(validation.ago):
        return ListeningFit(simple, validation=validation, check=FitCheck(used="fallback", weeks=0))

    habits = habit_training.train(train, int(habit_training.STEPS * effort), rng)
    network = ListeningModel(features, habits=habits, fallback=None)
    usual_shock = habits.shocks[validation.ago].mean()
    predicted = (network.see(validation.rows).logit + usual_shock).sigmoid().double().numpy()
    of_network = losses(predicted, validation.engaged)
    of_table = losses(table[validation.rows.pattern], validation.engaged)
    network_loss = float(of_network.mean())
    fallback_loss = float(of_table.mean())
    better = network_loss <= fallback_loss + FALLBACK_MARGIN * (of_network - of_table).std() / len(of_table) ** 0.5
    check = FitCheck(
        used="network" if better else "fallback",
        weeks=len(validation.ago),
        log_loss=Losses(network=_if_finite(network_loss), fallback=_if_finite(fallback_loss)),
    )
    return ListeningFit(network if better else simple, validation=validation, check=check)


def fit_effect(listening: ListeningModel, among: Flags, rng: np.random.Generator) -> EffectFit:
    """Fit the effect of a call, from a sample of past calls to the mothers flagged in `among`."""
    log = listening.features.log
    chains = listening.habits.logits
    columns = listening.features.effect_columns
    # Where the log lacks the week before a call, staff knew more than it shows, and the call would seem to harm.
    usable = log.called & log.active & bits.week_after(np.array(bits.union(log.observed)))
    mothers, ago, _ = bits.sample(bits.only_for(usable, among), int(TRAINING_CALLS * _effort(listening.features)), rng)
    if not len(mothers):
        return EffectFit(effect_fitting.before_any_call(chains, columns), calls=None)
    calls = Calls.gather(listening, mothers, ago)
    return EffectFit(effect_fitting.fit(chains, calls, columns), calls)


def _effort(features: Features) -> float:
    """Return the factor by which samples and training grow in a large programme, from 1 to MOST_EFFORT."""
    mothers = np.count_nonzero(bits.at(features.log.active, 0))
    return float(np.clip(mothers / MOTHERS_PER_EFFORT, 1, MOST_EFFORT))


def _fallback_table(train: Examples) -> Floats:
    """Return for each pattern the share of weeks that were engaged, shrunk toward the prior."""
    engaged = np.bincount(train.rows.pattern, train.engaged, minlength=PATTERNS)
    seen = np.bincount(train.rows.pattern, minlength=PATTERNS)
    return (engaged + FALLBACK_PRIOR_WEEKS * FALLBACK_PRIOR) / (seen + FALLBACK_PRIOR_WEEKS)


def _if_finite(loss: float) -> float | None:
    return loss if np.isfinite(loss) else None
