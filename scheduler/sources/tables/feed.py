"""The weekly query's result, lined up with the roster as a few masks a mother."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number
from scheduler.records.ids import find
from scheduler.sources.cells import values
from scheduler.sources.chunk import Tally
from scheduler.sources.tables.calls import MASKS, MaskName

_NO_FIRST_DAY = -2 * NEVER  # as days ago, this is later than NEVER whatever the week


def _weeks_between(earlier: date, later: date) -> int:
    return (later - earlier).days // 7


@dataclass(frozen=True)
class Feed:
    """The call log as it stands before the Monday `week`."""

    week: date
    masks: dict[MaskName, Array]  # [block, mother]; past the roster's mothers come the ids that it lacks
    first_day: Array  # [mother]

    def mask(self, name: MaskName, week: date) -> Array:
        """A mask as it stood on an earlier Monday, or on this one."""
        block, shift = divmod(_weeks_between(week, self.week), bits.WEEKS)
        blocks = self.masks[name]
        if not shift:
            return blocks[block]
        newer_weeks = blocks[block] >> shift
        older_weeks = (blocks[block + 1] & bits.recent(shift)) << (bits.WEEKS - shift)
        return newer_weeks | older_weeks


def _column(states: pa.Table, name: str, blank: int = 0) -> Array:
    return states[name].cast(pa.int64()).fill_null(blank).to_numpy()


def _count_rows(states: pa.Table, known: Array, block: Array, tally: Tally) -> None:
    """Each row that is left out is counted under one reason."""
    rows = _column(states, "all_rows")
    future = _column(states, "future_rows")
    negative = _column(states, "negative_rows")
    sound = rows - future - negative
    has_date = block != NEVER
    tally.rows = tally.rows or int(rows.sum())  # a database counts only here
    tally.doubtful["rows whose user_id is not on the roster"] += int(rows[~known].sum())
    tally.doubtful["rows with no startdatetime"] += int(rows[known & ~has_date].sum())
    tally.doubtful["rows with a negative duration"] += int(negative[known & has_date].sum())
    tally.doubtful["rows dated after today"] += int(future[known].sum())
    tally.skipped["rows from the week's Monday onward"] += int(sound[known & (block < 0)].sum())


def _first_days(states: pa.Table, mothers: Array, size: int, week: date) -> Array:
    known = mothers >= 0
    sunday = day_number(week) - 1
    days = sunday - _column(states, "first_days_ago", _NO_FIRST_DAY)
    first_day = np.full(size, NEVER)
    np.minimum.at(first_day, mothers[known], days[known])
    return first_day


def _masks(states: pa.Table, block: Array, mothers: Array, blocks: int, size: int) -> dict[MaskName, Array]:
    """Rows share a cell where one mother's id was written in several ways."""
    kept = np.flatnonzero((block >= 0) & (block < blocks))
    cells = block[kept] * size + mothers[kept]
    shared = np.flatnonzero(np.bincount(cells)[cells] > 1)
    masks = {}
    for name in MASKS:
        found = _column(states, name)[kept]
        flat = np.zeros(blocks * size, np.int64)
        flat[cells] = found
        np.bitwise_or.at(flat, cells[shared], found[shared])  # slow, so kept for the rows that need it
        masks[name] = flat.reshape(blocks, size)
    return masks


def gather(states: pa.Table, roster_ids: pd.Series, first: date, week: date, tally: Tally) -> Feed:
    """Lines the query's rows up with the roster, keeping the blocks that the weeks from `first` on need."""
    ids = values.unwrap(values.text(states["user_id"].combine_chunks()))
    mothers = find(roster_ids, ids)
    known = mothers >= 0
    unknown_ids = ids.filter(~known)
    if values.is_rounded(unknown_ids).any():
        tally.refuse(f"{tally.origin}, column user_id: an id {values.ROUNDED}")
    block = _column(states, "block", NEVER)
    _count_rows(states, known, block, tally)
    first_day = _first_days(states, mothers, len(roster_ids), week)

    strangers = pc.dictionary_encode(unknown_ids)
    mothers[~known] = len(roster_ids) + strangers.indices.to_numpy()
    size = len(roster_ids) + len(strangers.dictionary)
    blocks = 1 + math.ceil(_weeks_between(first, week) / bits.WEEKS)
    return Feed(week=week, masks=_masks(states, block, mothers, blocks, size), first_day=first_day)
