"""Arrow and the C library each keep what they have freed, which is gigabytes that the other cannot use."""

import ctypes
import platform

import pyarrow as pa


def give_back() -> None:
    """After a large step."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":  # numpy and DuckDB allocate through it
        ctypes.CDLL(None).malloc_trim(0)
