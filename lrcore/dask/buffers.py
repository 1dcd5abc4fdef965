"""Letting a worker reuse the buffers of its batches.

Dask starts workers with MALLOC_TRIM_THRESHOLD_ set low. Under that, glibc hands each large buffer
back to the system as it is freed, and faulting the next one in takes a fifth of a task's time.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["reusing_buffers"]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_USUAL_MMAP, _LARGEST_BUFFER = 128 << 10, 16 << 20

_lock = threading.Lock()
_n_tasks = 0


@contextmanager
def reusing_buffers() -> Iterator[None]:
    """Raise glibc's thresholds while any task is in such a block, and then put them back."""
    _count_task(1)
    try:
        yield
    finally:
        _count_task(-1)


def _count_task(change: int) -> None:
    global _n_tasks
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if (
        not trim.isdecimal()
        or "MALLOC_MMAP_THRESHOLD_" in os.environ
        or platform.libc_ver()[0] != "glibc"
    ):
        return
    with _lock:
        _n_tasks += change
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_BUFFER if _n_tasks else _USUAL_MMAP)
        mallopt(_M_TRIM_THRESHOLD, max(int(trim), 4 * _LARGEST_BUFFER) if _n_tasks else int(trim))
