"""Arrays that may be too large for memory."""

import errno
import math
import mmap
import os
import tempfile
import weakref
from contextlib import suppress
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lrcore.core.sizes import size_text
from lrcore.core.types import Offsets

__all__ = ["Tape"]


class Tape:
    """A flat array that is written from start to end, and read in slices by any number of threads.

    It is in memory until it is told to `spill` to a temporary file. That has no name, so it ends
    with the Tape or with the process, however that ends. `needed` is about how much disk the whole
    job takes, for the user who has too little.
    """

    def __init__(self, dtype: DTypeLike, needed: int = 0):
        self.dtype, self.nbytes, self._needed = np.dtype(dtype), 0, needed
        self._held = bytearray()
        self._file: IO[bytes] | None = None

    def append(self, items: NDArray[Any], room: float = math.inf) -> None:
        """With over `room` bytes, spill first."""
        data = np.ascontiguousarray(items, self.dtype).data
        self.nbytes += data.nbytes
        if self.nbytes > room:
            self.spill()
        if self._file is None:
            self._held += data
        else:
            self._write(data)

    def spill(self) -> None:
        if self._file is None:
            self._write(self._held)
            self._held = bytearray()

    def _write(self, data: bytearray | memoryview) -> None:
        folder = os.environ.get("TMPDIR") or tempfile.gettempdir()  # which would pass over a typo
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
                weakref.finalize(self, _close, self._file)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise OSError(
                    f"the temporary folder {folder} cannot be used ({error.strerror}); set TMPDIR"
                ) from None
            raise OSError(
                f"the temporary folder {folder} is full, and these rows need about "
                f"{size_text(max(self._needed, 2 * self.nbytes))} there; free that much, or set "
                "TMPDIR to a folder on a larger disk"
            ) from None

    def finished(self) -> Any:
        """Return a plain array if all of it is in memory, and otherwise the Tape."""
        return self if self._file else self[:]

    def __len__(self) -> int:
        return self.nbytes // self.dtype.itemsize

    def __getitem__(self, items: slice) -> NDArray[Any]:
        """A slice of the file takes memory only for as long as it is referred to."""
        start, end, _ = items.indices(len(self))
        if self._file is None or start >= end:
            return np.frombuffer(self._held, self.dtype)[items]
        first, last = start * self.dtype.itemsize, end * self.dtype.itemsize
        page = first - first % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(self._file.fileno(), last - page, offset=page, access=mmap.ACCESS_READ)
        return np.frombuffer(mapped, self.dtype, offset=first - page)

    def read_into(self, out: NDArray[Any], starts: Offsets, ends: Offsets) -> None:
        """Copy some slices end to end. For short ones, this is twice as fast as taking them."""
        rest, width = out.data, out.itemsize
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            own, rest = rest[: end - start], rest[end - start :]
            if self._file is None or not hasattr(os, "preadv"):
                np.asarray(own)[:] = self[start:end]
            elif os.preadv(self._file.fileno(), [own], start * width) < own.nbytes:
                raise OSError("a temporary file was cut short")

    def __reduce__(self) -> Any:
        return np.asarray, (self[:],)  # the array then travels with no copy


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # a full disk refuses the rest of the buffer again
        file.close()
