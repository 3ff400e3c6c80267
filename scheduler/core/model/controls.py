"""Mothers and weeks with no call that are as like the called as the data shows."""

from typing import NamedTuple

import numpy as np

from scheduler.core.model.features import PATTERNS, pattern
from scheduler.core.model.history import AFTERGLOW
from scheduler.core.model.listening import Listening
from scheduler.core.model.past_calls import Calls
from scheduler.core.regression import logistic
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Log

CONTROLS_A_CALL = 4
LEAST_CONTROLS = 6_000
MOST_CONTROLS = 16_000
THINNING = 2.5  # candidates for each that is kept, at each of the two steps


class MotherWeeks(NamedTuple):
    mothers: Array
    ago: Array

    def thinned(self, odds: Array, wanted: float, rng: np.random.Generator) -> "MotherWeeks":
        kept = rng.random(len(odds)) * odds.sum() < wanted * odds
        return MotherWeeks(self.mothers[kept], self.ago[kept])


def _by_pattern(log: Log, among: Array, called: MotherWeeks, wanted: float, rng: np.random.Generator) -> MotherWeeks:
    """From the calls' own weeks, and with their patterns of recent listening, which cost little to find."""
    free = bits.without(log.active & log.observed, bits.lasting(log.called | log.awaited, AFTERGLOW))
    weeks_of_calls = int(np.bitwise_or.reduce(np.int64(1) << called.ago))
    mothers, ago, _ = bits.sample(bits.of(free & weeks_of_calls, among), int(THINNING * wanted), rng)
    theirs = np.bincount(pattern(log.rewind(called.mothers, called.ago + 1)), minlength=PATTERNS)
    patterns = pattern(log.rewind(mothers, ago + 1))
    offered = np.bincount(patterns, minlength=PATTERNS)
    return MotherWeeks(mothers, ago).thinned(theirs[patterns] / offered[patterns], wanted, rng)


def matched(
    listening: Listening, among: Array, called: MotherWeeks, calls: Calls, rng: np.random.Generator
) -> MotherWeeks:
    """The job calls those whose habits look most promising, and so picks the habits' errors too. So must controls."""
    wanted = float(np.clip(CONTROLS_A_CALL * len(called.ago), LEAST_CONTROLS, MOST_CONTROLS))
    candidates = _by_pattern(listening.features.log, among, called, THINNING * wanted, rng)
    if not len(candidates.ago):
        return candidates
    theirs = calls.habits[calls.weight > 0].sqrt().numpy()
    offered = listening.view(candidates.mothers, candidates.ago + 1).habits.sqrt().numpy()
    was_called = np.arange(len(theirs) + len(offered)) < len(theirs)
    usual_odds = np.full(len(was_called), np.log(len(theirs) / len(offered)))
    weights = logistic(np.vstack([theirs, offered]), was_called, offset=usual_odds)
    return candidates.thinned(np.exp(offered @ weights), wanted, rng)
