"""Letting a worker reuse the buffers of its batches.

Dask starts workers with MALLOC_TRIM_THRESHOLD_ set low. Under that, glibc hands each large buffer
back to the system as it is freed, and faulting the next one in takes a fifth of a task's time.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lrcore.core.heap import set_thresholds

__all__ = ["reusing_buffers"]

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
    if not trim.isdecimal() or "MALLOC_MMAP_THRESHOLD_" in os.environ:
        return
    with _lock:
        _n_tasks += change
        if _n_tasks:
            set_thresholds(_LARGEST_BUFFER, max(int(trim), 4 * _LARGEST_BUFFER))
        else:
            set_thresholds(_USUAL_MMAP, int(trim))
