"""Between Arrow's arrays, pandas' text columns and numpy's flags."""

import pandas as pd
import pyarrow as pa

from scheduler.records.arrays import Array


def series(cells: pa.Array) -> pd.Series:
    return pd.Series(pd.array(cells, dtype="str"))


def arrow(texts: pd.Series | pa.Array) -> pa.Array:
    found = pa.array(texts) if isinstance(texts, pd.Series) else texts
    return (found.combine_chunks() if isinstance(found, pa.ChunkedArray) else found).cast(pa.string())


def true(flags: pa.Array) -> Array:
    """A null is false."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)
