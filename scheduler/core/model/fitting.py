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
from scheduler.records.arrays import Array
from scheduler.records.findings import FitCheck, Losses

VALIDATION_SHARE = 0.08  # the share of mothers on whom the network is checked
TEST_WEEKS = 20_000
TRAINING_WEEKS = 120_000  # at an effort of 1
TRAINING_CALLS = 20_000  # likewise
FALLBACK_MARGIN = 2  # standard errors by which the table must beat the network
MOTHERS_PER_EFFORT = 250_000
MOST_EFFORT = 4
FALLBACK_PRIOR = np.linspace(0.2, 0.85, PATTERNS)  # chances of engaging
FALLBACK_PRIOR_WEEKS = 2  # the evidence that it is worth


class ListeningFit(NamedTuple):
    listening: ListeningModel
    validation: Examples
    check: FitCheck


class EffectFit(NamedTuple):
    effect: Effect
    calls: Calls | None  # that it was learnt from


def losses(p: Array, y: Array) -> Array:
    """Each row's log-loss."""
    return -np.log(np.where(y, p, 1 - p).clip(1e-9))


def fit_listening(features: Features, among: Array, rng: np.random.Generator) -> ListeningFit:
    """The network or, if held-out mothers find it worse, a table of her last four weeks."""
    held = rng.random(len(among)) < VALIDATION_SHARE
    effort = _effort(features)
    train = habit_training.examples(features, among & ~held, int(TRAINING_WEEKS * effort), rng)
    test = habit_training.examples(features, among & held, TEST_WEEKS, rng)
    table = _fallback_table(train)
    simple = ListeningModel(features, habits=Habits(train.rows.inputs.shape[1], rng), fallback=table)
    if not len(test.ago):
        return ListeningFit(simple, validation=test, check=FitCheck(used="fallback", weeks=0))

    habits = habit_training.train(train, int(habit_training.STEPS * effort), rng)
    network = ListeningModel(features, habits=habits, fallback=None)
    usual_shock = habits.shocks[test.ago].mean()
    of_network = losses((network.see(test.rows).logit + usual_shock).sigmoid().double().numpy(), test.engaged)
    of_table = losses(table[test.rows.pattern], test.engaged)
    network_loss = float(of_network.mean())
    fallback_loss = float(of_table.mean())
    better = network_loss <= fallback_loss + FALLBACK_MARGIN * (of_network - of_table).std() / len(of_table) ** 0.5
    check = FitCheck(
        used="network" if better else "fallback",
        weeks=len(test.ago),
        log_loss=Losses(network=_if_finite(network_loss), fallback=_if_finite(fallback_loss)),
    )
    return ListeningFit(network if better else simple, validation=test, check=check)


def fit_effect(listening: ListeningModel, among: Array, rng: np.random.Generator) -> EffectFit:
    log = listening.features.log
    chains = listening.habits.logits
    columns = listening.features.effect_columns
    # Where the log lacks the week before a call, staff knew more than it shows, and the call would seem to harm.
    usable = log.called & log.active & bits.week_after(np.array(bits.anyone(log.observed)))
    mothers, ago, _ = bits.sample(bits.only_for(usable, among), int(TRAINING_CALLS * _effort(listening.features)), rng)
    if not len(mothers):
        return EffectFit(effect_fitting.before_any_call(chains, columns), calls=None)
    calls = Calls.gather(listening, mothers, ago)
    return EffectFit(effect_fitting.fit(chains, calls, columns), calls)


def _effort(features: Features) -> float:
    """Larger programmes get larger samples, up to a bound."""
    mothers = np.count_nonzero(bits.at(features.log.active, 0))
    return float(np.clip(mothers / MOTHERS_PER_EFFORT, 1, MOST_EFFORT))


def _fallback_table(train: Examples) -> Array:
    """[pattern]: the share of weeks that were engaged, drawn toward the prior."""
    engaged = np.bincount(train.rows.pattern, train.engaged, minlength=PATTERNS)
    seen = np.bincount(train.rows.pattern, minlength=PATTERNS)
    return (engaged + FALLBACK_PRIOR_WEEKS * FALLBACK_PRIOR) / (seen + FALLBACK_PRIOR_WEEKS)


def _if_finite(loss: float) -> float | None:
    return loss if np.isfinite(loss) else None
