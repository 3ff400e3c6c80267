"""When two ids are the same mother's."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records.arrow import arrow, true
from scheduler.records.bits import Array

_STRIPPED_FILE = 10  # ids; a spreadsheet strips the zeros of a whole file, never of fewer


def without_zeros(ids: pa.Array) -> pa.Array:
    return pc.ascii_ltrim(ids, "0")


def find(roster_ids: pd.Series, wanted: pa.Array | pd.Series) -> Array:
    """Each id's row in the roster, or -1.

    A spreadsheet may have stripped the zeros from one file, so `7` matches `007`, unless the roster has both.
    """
    known = arrow(roster_ids)
    ids = arrow(wanted)
    rows = pc.index_in(ids, known).fill_null(-1).to_numpy().astype(np.int64)
    lost = (rows < 0) & true(pc.not_equal(ids, ""))
    if lost.any():
        bare = without_zeros(known)
        twin = true(pc.equal(bare[1:], bare[:-1]))  # twins are neighbours in the roster's order
        free = ~(np.append(twin, False) | np.append(False, twin))
        loose = pc.index_in(without_zeros(ids.filter(lost)), bare).fill_null(-1).to_numpy()
        loose = np.where((loose >= 0) & free[loose], loose, -1)
        # A stray `7` beside her own `007` is somebody else.
        doubled = np.isin(loose, rows[rows >= 0])
        stray = len(np.unique(loose[doubled])) < _STRIPPED_FILE
        rows[lost] = np.where(doubled & stray, -1, loose)
    return rows


def find_one(roster_ids: pd.Series, user_id: str) -> int | None:
    (row,) = find(roster_ids, pa.array([user_id])).tolist()
    return row if row >= 0 else None
