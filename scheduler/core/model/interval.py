"""How far the forecast of a list's engaged weeks may be from the truth."""

import math

from scheduler.records.bits import Array

MISFIT = 0.2  # the standard deviation of the log of truth over forecast, however many calls there are
DEVIATIONS = 1.96
TAIL = 0.025


def spread(error: float) -> float:
    """The standard deviation of the log of truth over forecast."""
    return math.hypot(error, MISFIT)


def interval(chances: Array, index: Array, belief: float, error: float) -> tuple[float, float]:
    """About 95%, for Σ chance · index.

    If calls do something, the truth is the forecast without its factor `belief`, give or take the `error` of the
    effect's size and MISFIT. If they may do nothing, the interval reaches zero.
    """
    if_real = float(chances @ index) / belief
    # Where calls harm most mothers, the listed have indices near zero, but are no better known than the others.
    typical = math.sqrt(index @ index / len(index)) * float(chances.sum()) / belief
    size = max(abs(if_real), typical)
    reach = DEVIATIONS * spread(error)
    low = if_real - size * min(reach, 1)
    high = if_real + size * math.expm1(reach)
    if belief < 1 - TAIL:
        return min(low, 0.0), max(high, 0.0)
    return low, high
