"""Reading a pipe whose writer may be waiting for an answer before it writes more."""

import os
import queue
import selectors
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

__all__ = ["arrivals", "is_live", "standard_input"]

# A writer that has sent this much is unlikely to be waiting for an answer. It gets a moment to fill
# a chunk, as does any writer at the start, since the first lines show the format.
_BULK, _PATIENCE = 1 << 15, 0.01
_READS_AHEAD = 4
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def is_live(file: Any) -> bool:
    """Whether reading a path or an open file can have to wait for a writer."""
    try:
        mode = os.stat(file.fileno() if hasattr(file, "fileno") else file).st_mode
    except (OSError, ValueError):
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or stat.S_ISCHR(mode)


def standard_input() -> Any:
    """Return its bytes. A parent may have set it not to wait, and a pause would seem the end."""
    if sys.platform != "win32" and is_live(sys.stdin):
        os.set_blocking(sys.stdin.fileno(), True)
    return sys.stdin.buffer


def arrivals(file: Any, size: int) -> Iterator[bytes]:
    """Yield what has come as soon as it has, or from a fast writer, about `size` bytes at once."""
    # Python would abort if it closed stdin during a read, as it does on its way out unless
    # something refers to that.
    _kept_open = sys.stdin
    # This also empties the file's own buffer, which the thread goes past.
    if not (first := file.read1(size)):
        return
    reader = _Reader(file, size)
    try:
        chunk = reader.with_more(first, bulk=0)
        while chunk:
            yield chunk
            chunk = reader.with_more(reader.next(), _BULK)
    finally:
        reader.stop()


class _Reader:
    """A thread that waits on the pipe. Not every system can ask a pipe whether it has input."""

    def __init__(self, file: Any, size: int):
        self._reads: queue.Queue[bytes | OSError] = queue.Queue(_READS_AHEAD)
        self._size, self._has_ended = size, False
        # A thread that waited in the file object would hold its lock, which closing it needs.
        descriptor = os.dup(file.fileno())
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # a larger pipe takes fewer reads
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, size)
        threading.Thread(target=self._read, args=[descriptor], daemon=True).start()

    def next(self) -> bytes:
        """Wait for the next bytes. There are none only at the end."""
        while True:
            with suppress(queue.Empty):  # a wait without a timeout can sleep through a Ctrl-C
                return self._take(0.1)

    def with_more(self, first: bytes, bulk: int) -> bytes:
        """Add what else has come. From `bulk` bytes on, wait a moment for more."""
        parts, count, deadline = [first], len(first), time.monotonic() + _PATIENCE
        with suppress(queue.Empty):
            while parts[-1] and count < self._size:
                parts.append(self._take(max(deadline - time.monotonic(), 0) * (count >= bulk)))
                count += len(parts[-1])
        return b"".join(parts)

    def stop(self) -> None:
        self._has_ended = True
        while not self._reads.empty():
            self._reads.get()

    def _take(self, seconds: float) -> bytes:
        if self._has_ended:
            return b""
        if isinstance(found := self._reads.get(timeout=seconds), OSError):
            raise found
        self._has_ended = not found
        return found

    def _read(self, descriptor: int) -> None:
        try:
            while self._may_read(descriptor) and (data := os.read(descriptor, self._size)):
                self._reads.put(data)
            self._reads.put(b"")
        except OSError as error:
            self._reads.put(error)
        finally:
            os.close(descriptor)

    def _may_read(self, descriptor: int) -> bool:
        """Wait for input, if the system can. What comes after `stop` is the next reader's."""
        if sys.platform != "win32":
            with _Selector() as selector:
                selector.register(descriptor, selectors.EVENT_READ)
                while not (self._has_ended or selector.select(0.1)):
                    pass
        return not self._has_ended
