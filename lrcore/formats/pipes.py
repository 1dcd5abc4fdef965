"""Reading a pipe whose writer may be waiting for an answer before it writes more."""

import os
import select
import stat
import time
from collections.abc import Iterator
from typing import Any

__all__ = ["arrivals", "is_live"]

# Long enough for a fast writer to fill a block, and short enough for a person not to notice.
_PATIENCE = 0.01


def is_live(file: Any) -> bool:
    """Whether reading a path or an open file can have to wait for a writer."""
    try:
        mode = os.stat(file.fileno() if hasattr(file, "fileno") else file).st_mode
    except (OSError, ValueError):
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or stat.S_ISCHR(mode)


def arrivals(file: Any, size: int) -> Iterator[bytearray]:
    """Yield chunks of `size` bytes or a little more, or whatever has come after a short wait."""
    # With this much room left, a read goes past the file's own buffer, which `select` cannot see.
    room = bytearray(size + (1 << 18))
    count = 1
    while count:
        _has_input(file, None)
        used, deadline = 0, time.monotonic() + _PATIENCE
        while count := file.readinto1(memoryview(room)[used:]):
            used += count
            if used >= size or not _has_input(file, max(deadline - time.monotonic(), 0)):
                break
        if used:
            yield room[:used]


def _has_input(file: Any, seconds: float | None) -> bool:
    # A thread that waited inside a read would hold the file's lock, which Python needs to exit.
    return bool(select.select([file], [], [], seconds)[0])
