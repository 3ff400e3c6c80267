"""Between Arrow's arrays, pandas' text columns and numpy's flags."""

import pandas as pd
import pyarrow as pa

from scheduler.records.bits import Array


def series(cells: pa.Array) -> pd.Series:
    return pd.Series(pd.array(cells, dtype="str"))


def arrow(texts: pd.Series | pa.Array) -> pa.Array:
    found = pa.array(texts) if isinstance(texts, pd.Series) else texts
    return (found.combine_chunks() if isinstance(found, pa.ChunkedArray) else found).cast(pa.string())


def true(flags: pa.Array) -> Array:
    """A null is false."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def give_back_memory() -> None:
    """After a large step. Otherwise each allocator keeps a gigabyte that it has freed, and the others cannot use."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()  # that is the C library's, which numpy uses
