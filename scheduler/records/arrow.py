"""Conversions between Arrow arrays, pandas text columns and numpy flags."""

import pandas as pd
import pyarrow as pa

from scheduler.records.arrays import Flags


def series(cells: pa.Array) -> pd.Series:
    """Convert an Arrow array to a pandas column of text."""
    return pd.Series(pd.array(cells, dtype="str"))


def arrow(texts: pd.Series | pa.Array) -> pa.Array:
    """Convert a column to one contiguous Arrow array of strings."""
    cells = pa.array(texts) if isinstance(texts, pd.Series) else texts
    return (cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells).cast(pa.string())


def as_flags(flags: pa.Array) -> Flags:
    """Convert Arrow booleans to numpy flags. A null becomes False."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)
