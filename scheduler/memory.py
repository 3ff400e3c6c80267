"""Returns freed memory to the system. Arrow and the C library each keep gigabytes that the other cannot use."""

import ctypes
import gc
import platform

import pyarrow as pa

_MANY_MOTHERS = 1_000_000  # for fewer, it is not worth the time


def release_memory(mothers: int) -> None:
    """Return freed memory to the operating system, after a step that worked on this many `mothers`.

    It does nothing for a small programme.
    """
    if mothers < _MANY_MOTHERS:
        return
    gc.collect()  # pandas leaves whole columns in cycles
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":  # numpy and DuckDB allocate through it
        ctypes.CDLL(None).malloc_trim(0)
