"""The search for the least fairness weight λ at which a policy meets its KL limit."""

from collections.abc import Callable, Iterable

PRECISION = 1.01  # a bisection ends when its bounds are within this factor


def least_weight(meets: Callable[[float], bool], ladder: Iterable[float], bisect_from: float | None = None) -> float:
    """Return the first weight of the rising `ladder` that `meets` the limit, or the last if none does.

    With `bisect_from`, a larger weight is then lowered toward that bound, by bisection on a log scale.
    """
    *lower, highest = map(float, ladder)
    high = next(filter(meets, lower), highest)
    if bisect_from is None:
        return high
    low = bisect_from
    while high > PRECISION * low:
        middle = (low * high) ** 0.5
        if meets(middle):
            high = middle
        else:
            low = middle
    return high
