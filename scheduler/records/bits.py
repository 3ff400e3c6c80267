"""Week masks, which store a mother's past as the bits of one 64-bit integer.

Bit 0 is the week just ended, and bit k is k weeks before that. A bit's position is called `ago`. Going back k weeks is
`mask >> k`, and counting weeks is counting the set bits.
"""

import numpy as np

from scheduler.records.arrays import Flags, Integers, RosterRows, WeekMasks

WEEKS = 62  # fits a signed BIGINT in every SQL engine
ALL = (1 << WEEKS) - 1


def recent(weeks: Integers | int) -> WeekMasks:
    """Return the mask of the last `weeks` weeks."""
    return (np.int64(1) << np.clip(weeks, 0, WEEKS).astype(np.int64)) - 1


def at(mask: WeekMasks, ago: Integers | int) -> Flags:
    """Return whether each mask has the week at position `ago` set."""
    return (mask >> ago) & 1 == 1


def count(mask: WeekMasks) -> Integers:
    """Return the number of weeks that are set in each mask, as unsigned 8-bit integers."""
    return np.bitwise_count(mask)


def weeks_since(mask: WeekMasks) -> Integers:
    """Return the position of each mask's newest set week, or WEEKS if it has none."""
    return count(since(mask))


def unpack(mask: WeekMasks, weeks: int = WEEKS) -> Flags:
    """Return the last `weeks` weeks of each mask as flags along a new last axis, newest first."""
    return at(mask[..., None], np.arange(weeks))


_BITS_OF_BYTE = unpack(np.arange(256), 8).astype(np.int64)
_MASKS_AT_ONCE = 1 << 16  # few enough to fit in the processor's cache


def per_week(mask: WeekMasks) -> Integers:
    """Return, for each week, how many masks have it set.

    For speed, this counts how often each byte value occurs, and then adds up the bits of those values.
    """
    octets = np.ascontiguousarray(mask, "<i8").view(np.uint8).reshape(-1, 8)
    in_use = np.flatnonzero(np.array([union(mask)], "<i8").view(np.uint8))
    counts = np.zeros((8, len(_BITS_OF_BYTE)), np.int64)
    for start in range(0, len(mask), _MASKS_AT_ONCE):
        for byte in in_use:
            counts[byte] += np.bincount(octets[start : start + _MASKS_AT_ONCE, byte], minlength=len(_BITS_OF_BYTE))
    return (counts @ _BITS_OF_BYTE).ravel()[:WEEKS]


def sample(mask: WeekMasks, most: int, rng: np.random.Generator) -> tuple[RosterRows, Integers, float]:
    """Draw a uniform random sample of about `most` of the set bits.

    Return the mother and the week (`ago`) of each drawn bit, and the number of bits that each one represents.
    """
    rate = min(1.0, most / max(1, int(count(mask).sum())))
    mothers = []
    for ago, holders in enumerate(per_week(mask)):
        if rate * 8 < 1 and holders * 8 > len(mask):  # few are drawn from many, so draw before testing bits
            drawn = rng.choice(len(mask), rng.binomial(len(mask), rate), replace=False)
            mothers.append(drawn[at(mask[drawn], ago)])
        else:
            rows = np.flatnonzero(at(mask, ago)) if holders else np.empty(0, np.int64)
            mothers.append(rows[rng.random(len(rows)) < rate])
    return np.concatenate(mothers), np.repeat(np.arange(WEEKS), [len(m) for m in mothers]), 1 / rate


def extend_forward(mask: WeekMasks, weeks: int) -> WeekMasks:
    """Return the masks with each set week extended forward in time, so that it lasts `weeks` weeks."""
    spread = np.zeros_like(mask)
    for k in range(weeks):
        spread |= mask >> k
    return spread


def union(mask: WeekMasks) -> int:
    """Return one mask of the weeks that are set for any mother."""
    return int(np.bitwise_or.reduce(mask))


def positions(mask: int) -> Integers:
    """Return the positions (`ago`) of the weeks that are set in one mask, newest first."""
    return np.flatnonzero(unpack(np.array(mask)))


def mark(size: int, mothers: RosterRows, ago: Integers) -> WeekMasks:
    """Return `size` masks, in which week `ago[i]` is set for mother `mothers[i]`."""
    mask = np.zeros(size, np.int64)
    np.bitwise_or.at(mask, mothers, np.int64(1) << ago)
    return mask


def without(mask: WeekMasks, other: WeekMasks | int) -> WeekMasks:
    """Return the weeks of `mask` that are not in `other`."""
    return mask & ~other


def in_last(mask: WeekMasks, weeks: int) -> Flags:
    """Return whether each mask has any of the last `weeks` weeks set."""
    return mask & recent(weeks) != 0


def week_after(mask: WeekMasks) -> WeekMasks:
    """Return the weeks that directly follow a set week."""
    return mask >> 1


def since(mask: WeekMasks) -> WeekMasks:
    """Return the weeks after each mask's newest set week, or all weeks if it has none."""
    return (mask - 1) & ~mask & ALL


def newest(mask: WeekMasks) -> WeekMasks:
    """Return each mask with only its newest set week."""
    return mask & -mask


def window(first_ago: Integers | int, weeks: int) -> WeekMasks:
    """Return the mask of `weeks` weeks in a row, of which the oldest is at position `first_ago`.

    Weeks that have not ended yet are left out.
    """
    return without(recent(first_ago + 1), recent(first_ago + 1 - weeks))


def only_for(mask: WeekMasks, mothers: Flags) -> WeekMasks:
    """Return the masks of the flagged mothers, and an empty mask for each of the others."""
    return np.where(mothers, mask, 0)
