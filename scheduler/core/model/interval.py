"""How far the forecast of a list's engaged weeks may be from the truth."""

import math

from scheduler.records.bits import Array
from scheduler.records.findings import ModelFindings

MISFIT = 0.2  # the standard deviation of the log of truth over forecast, however many calls there are
DEVIATIONS = 1.96


def spread(error: float) -> float:
    """The standard deviation of the log of truth over forecast."""
    return math.hypot(error, MISFIT)


def interval(chances: Array, index: Array, model: ModelFindings) -> tuple[float, float]:
    """Return about a 95% interval for Σ chance · index.

    If calls do something, the truth is the forecast without its factor `belief`, give or take the `error` of the
    effect's size and MISFIT. Only Faircall's own draws can show that they do, so until then the interval reaches zero.
    """
    if_real = float(chances @ index) / model.belief
    # Where calls harm most mothers, the listed have indices near zero, but are no better known than the others.
    typical = math.sqrt(index @ index / len(index)) * float(chances.sum()) / model.belief
    size = max(abs(if_real), typical)
    reach = DEVIATIONS * spread(model.error)
    low = if_real - size * min(reach, 1)
    high = if_real + size * math.expm1(reach)
    sign = model.effect.sign_shown
    return (low if sign > 0 else min(low, 0.0)), (high if sign < 0 else max(high, 0.0))
