"""How figures are rounded and worded, so that each reads the same wherever it appears."""

from dataclasses import dataclass

import numpy as np

from scheduler.records.arrays import Array

NOT_KNOWN = "not known"
_GAP_DIGITS = 4
_MOST_DIGITS = 14
_NOISE_DIGITS = 10  # beyond these, two ways of working out one share may differ


def whole(value: float) -> str:
    return f"{round(value):,}".replace("-", "−")


def signed(value: float) -> str:
    return f"+{whole(value)}" if round(value) > 0 else whole(value)


def tenths(value: float) -> str:
    return f"{value:z,.1f}".replace("-", "−")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{round(share, _NOISE_DIGITS):.1%}"


def plural(count: float, one: str, many: str | None = None) -> str:
    noun = one if abs(round(count)) == 1 else many or f"{one}s"
    return f"{whole(count)} {noun}"


def exact(value: float) -> str:
    return np.format_float_positional(value, trim="-")


def gap(value: float | None, limit: float | None = None) -> str:
    """A KL, with enough digits to show on which side of its limit it lies."""
    if value is None:
        return "a group had none"
    digits = _GAP_DIGITS
    if limit is not None:
        while digits < _MOST_DIGITS and np.sign(round(value, digits) - limit) != np.sign(value - limit):
            digits += 1
    return f"{value:.{digits}f}"


def apportion(amounts: Array, total: int) -> list[int]:
    """Whole numbers in proportion to `amounts` that sum to `total`, by largest remainder."""
    quotas = amounts * total / (amounts.sum() or 1)
    counts = np.floor(quotas).astype(int)
    largest_first = np.argsort(counts - quotas, kind="stable")
    counts[largest_first[: total - counts.sum()]] += 1
    return counts.tolist()


@dataclass(frozen=True)
class Count:
    """What is recorded, and for how many more mothers nothing is."""

    known: float
    unknown: int = 0

    @property
    def is_blank(self) -> bool:
        return self.unknown > 0 and not self.known

    def __str__(self) -> str:
        if self.is_blank:
            return NOT_KNOWN
        return f"{whole(self.known)}+" if self.unknown else whole(self.known)
