"""Arrow and the C library each keep what they have freed, which is gigabytes that the other cannot use."""

import ctypes
import gc
import platform

import pyarrow as pa

_MANY_MOTHERS = 1_000_000  # for fewer, it is not worth the time


def give_back(mothers: int) -> None:
    """After a step that worked on this many."""
    if mothers < _MANY_MOTHERS:
        return
    gc.collect()  # pandas leaves whole columns in cycles
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":  # numpy and DuckDB allocate through it
        ctypes.CDLL(None).malloc_trim(0)
