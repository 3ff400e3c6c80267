"""Formats numbers, so that a figure reads the same wherever it appears."""

from dataclasses import dataclass

import numpy as np

from scheduler.records.arrays import Floats

NOT_KNOWN = "not known"
_GAP_DIGITS = 4
_MOST_DIGITS = 14
_NOISE_DIGITS = 10  # later digits of a share are floating-point noise


def whole(value: float) -> str:
    """Format a number as a whole number, with commas and a true minus sign."""
    return f"{round(value):,}".replace("-", "−")


def signed(value: float) -> str:
    """Format a number as a whole number, with a + if it is positive."""
    return f"+{whole(value)}" if round(value) > 0 else whole(value)


def tenths(value: float) -> str:
    """Format a number with one decimal place."""
    return f"{value:z,.1f}".replace("-", "−")


def percent(share: float | None) -> str:
    """Format a share as a percentage with one decimal place, or None as a dash."""
    return "–" if share is None else f"{round(share, _NOISE_DIGITS):.1%}"


def plural(count: float, singular: str, many: str | None = None) -> str:
    """Format a count with its noun, as in "1 call" or "2 calls". `many` is the plural, if it is irregular."""
    noun = singular if abs(round(count)) == 1 else many or f"{singular}s"
    return f"{whole(count)} {noun}"


def exact(value: float) -> str:
    """Format a number with all its digits, and no exponent."""
    return np.format_float_positional(value, trim="-")


def gap(value: float | None, limit: float | None = None) -> str:
    """Format a KL divergence with enough digits to show on which side of `limit` it is. None means infinite."""
    if value is None:
        return "a group had none"
    digits = _GAP_DIGITS
    if limit is not None:
        while digits < _MOST_DIGITS and np.sign(round(value, digits) - limit) != np.sign(value - limit):
            digits += 1
    return f"{value:.{digits}f}"


def apportion(amounts: Floats, total: int) -> list[int]:
    """Return whole numbers in proportion to `amounts` that sum to `total`, by the largest remainder method."""
    quotas = amounts * total / (amounts.sum() or 1)
    counts = np.floor(quotas).astype(int)
    largest_first = np.argsort(counts - quotas, kind="stable")
    counts[largest_first[: total - counts.sum()]] += 1
    return counts.tolist()


@dataclass(frozen=True)
class Count:
    """A count that may be incomplete: what is recorded, and the number of mothers whose outcome is unknown."""

    known: float
    unknown: int = 0

    @property
    def is_blank(self) -> bool:
        """Return whether nothing is recorded and some outcomes are unknown, so that 0 would mislead."""
        return self.unknown > 0 and not self.known

    def __str__(self) -> str:
        if self.is_blank:
            return NOT_KNOWN
        return f"{whole(self.known)}+" if self.unknown else whole(self.known)
