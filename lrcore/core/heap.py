"""How glibc's allocator uses the system's memory. This holds for the whole process."""

import ctypes
import platform

__all__ = ["set_thresholds", "share_one_heap"]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h


def share_one_heap() -> None:
    """Let a thread use the memory that others have freed, in place of new pages."""
    _set(_M_ARENA_MAX, 1)


def set_thresholds(largest: int, spare: int) -> None:
    """Keep buffers of up to `largest` bytes in the heap, which holds on to `spare` free ones."""
    _set(_M_MMAP_THRESHOLD, largest)
    _set(_M_TRIM_THRESHOLD, spare)


def _set(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)
