"""How far the forecast of a list's engaged weeks may be from the truth."""

import math

from scheduler.records.arrays import Floats
from scheduler.records.findings import ModelFindings

MISFIT = 0.2  # the standard deviation of the log of truth over forecast, however many calls there are
DEVIATIONS = 1.96


def spread(error: float) -> float:
    """Return the standard deviation of log(truth / forecast), given the effect's relative standard `error`."""
    return math.hypot(error, MISFIT)


def interval(chances: Floats, index: Floats, model: ModelFindings) -> tuple[float, float]:
    """Return about a 95% interval for Σ chance · index.

    If calls do something, the truth is the forecast without its factor `belief`, give or take the `error` of the
    effect's size and MISFIT. Until Faircall's own draws have shown its sign, the interval goes past zero.
    """
    if_real = float(chances @ index) / model.belief
    # Where calls harm most mothers, the listed have indices near zero, but are no better known than the others.
    typical = math.sqrt(index @ index / len(index)) * float(chances.sum()) / model.belief
    size = max(abs(if_real), typical)
    log_margin = DEVIATIONS * spread(model.error)
    toward_zero = size * min(log_margin, 1)
    away_from_zero = size * math.expm1(log_margin)
    down, up = (toward_zero, away_from_zero) if if_real >= 0 else (away_from_zero, toward_zero)
    past_zero = size * DEVIATIONS * model.error
    sign = model.sign_shown
    low = if_real - down if sign > 0 else min(if_real - down, -past_zero)
    high = if_real + up if sign < 0 else max(if_real + up, past_zero)
    return low, high
