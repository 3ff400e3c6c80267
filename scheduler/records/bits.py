"""A mother's past as one 64-bit mask: bit 0 is the week just ended, bit k the week k before that.

Going back k weeks is `mask >> k`, and counting weeks is a population count.
"""

import numpy as np

from scheduler.records.arrays import Array

WEEKS = 62  # fits a signed BIGINT in every SQL engine
ALL = (1 << WEEKS) - 1


def recent(weeks: Array | int) -> Array:
    """The mask of the last `weeks` weeks."""
    return (np.int64(1) << np.clip(weeks, 0, WEEKS).astype(np.int64)) - 1


def at(mask: Array, ago: Array | int) -> Array:
    return (mask >> ago) & 1 == 1


def count(mask: Array) -> Array:
    return np.bitwise_count(mask)


def weeks_since(mask: Array) -> Array:
    """The position of the newest set bit, or WEEKS where there is none."""
    return count(since(mask))


def unpack(mask: Array, weeks: int = WEEKS) -> Array:
    return at(mask[..., None], np.arange(weeks))


_BYTE = unpack(np.arange(256), 8).astype(np.int64)
_IN_CACHE = 1 << 16  # masks


def per_week(mask: Array) -> Array:
    """How many mothers have each bit set. It counts the values of each byte, and then their bits."""
    octets = np.ascontiguousarray(mask, "<i8").view(np.uint8).reshape(-1, 8)
    in_use = np.flatnonzero(np.array([anyone(mask)], "<i8").view(np.uint8))
    counts = np.zeros((8, len(_BYTE)), np.int64)
    for start in range(0, len(mask), _IN_CACHE):
        for byte in in_use:
            counts[byte] += np.bincount(octets[start : start + _IN_CACHE, byte], minlength=len(_BYTE))
    return (counts @ _BYTE).ravel()[:WEEKS]


def sample(mask: Array, most: int, rng: np.random.Generator) -> tuple[Array, Array, float]:
    """About `most` of the set bits, evenly: their mothers, their weeks, and how many bits each stands for."""
    rate = min(1.0, most / max(1, int(count(mask).sum())))
    mothers = []
    for ago, holders in enumerate(per_week(mask)):
        if rate * 8 < 1 and holders * 8 > len(mask):  # cheaper to draw first and test after
            drawn = rng.choice(len(mask), rng.binomial(len(mask), rate), replace=False)
            mothers.append(drawn[at(mask[drawn], ago)])
        else:
            rows = np.flatnonzero(at(mask, ago)) if holders else np.empty(0, np.int64)
            mothers.append(rows[rng.random(len(rows)) < rate])
    return np.concatenate(mothers), np.repeat(np.arange(WEEKS), [len(m) for m in mothers]), 1 / rate


def lasting(mask: Array, weeks: int) -> Array:
    """Each set week, and those after it, `weeks` in all."""
    spread = np.zeros_like(mask)
    for k in range(weeks):
        spread |= mask >> k
    return spread


def anyone(mask: Array) -> int:
    """The weeks in which any mother has her bit set."""
    return int(np.bitwise_or.reduce(mask))


def positions(mask: int) -> Array:
    """The weeks that are set in one mask, newest first."""
    return np.flatnonzero(unpack(np.array(mask)))


def mark(size: int, mothers: Array, ago: Array) -> Array:
    """Masks for `size` mothers, with each of these mothers' weeks set."""
    mask = np.zeros(size, np.int64)
    np.bitwise_or.at(mask, mothers, np.int64(1) << ago)
    return mask


def without(mask: Array, other: Array | int) -> Array:
    """The weeks of `mask` that are not in `other`."""
    return mask & ~other


def in_last(mask: Array, weeks: int) -> Array:
    """Whether any of the last `weeks` weeks is set."""
    return mask & recent(weeks) != 0


def week_after(mask: Array) -> Array:
    """The weeks that follow a set week."""
    return mask >> 1


def since(mask: Array) -> Array:
    """The weeks after the newest set one, or all weeks where there is none."""
    return (mask - 1) & ~mask & ALL


def newest(mask: Array) -> Array:
    """The newest set week alone."""
    return mask & -mask


def window(first_ago: Array | int, weeks: int) -> Array:
    """The week `first_ago` weeks ago and those after it, `weeks` in all, as far as they have ended."""
    return without(recent(first_ago + 1), recent(first_ago + 1 - weeks))


def only_for(mask: Array, mothers: Array) -> Array:
    """The masks of the flagged mothers, and no weeks for the others."""
    return np.where(mothers, mask, 0)
