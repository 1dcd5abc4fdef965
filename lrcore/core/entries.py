"""The entries of a large matrix, which may be on disk: how they are written, and read by row."""

import mmap
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore import _matrix
from lrcore.core.tape import Tape
from lrcore.core.types import Floats, Ids, Offsets

__all__ = ["EntryWriter", "RunReader", "are_many", "gathered", "n_blocks"]

# A matrix with more entries is large. It is worked on in blocks of about so many.
_LARGE, _BLOCK = 2**24, 2**22
# Rows on disk that are this few entries apart are fetched together.
_NEAR = 2**14


def are_many(n_entries: int) -> bool:
    return n_entries > _LARGE


def n_blocks(n_entries: int) -> int:
    return 1 + n_entries // _BLOCK


class EntryWriter:
    """Collects rows. Once their entries are many and take over `room` bytes, they go to disk."""

    def __init__(self, room: float, needed: int = 0):
        self._indices, self._values = Tape(np.int32, needed), Tape(np.float64, needed)
        self._lengths: list[Offsets] = [np.zeros(1, np.int64)]
        self._room, self._has_values = room, False

    def add(self, indptr: Offsets, indices: Ids, values: Floats | None) -> None:
        count = len(self._indices) + len(indices)
        self._has_values |= values is not None
        if are_many(count) and count * (4 + 8 * self._has_values) > self._room:
            self._indices.spill()
            self._values.spill()
        if values is not None:
            self._fill_values()
            self._values.append(values)
        self._indices.append(indices)
        self._lengths.append(np.diff(indptr))

    def finish(self) -> tuple[Offsets, Any, Any]:
        """Return the `indptr`, `indices` and `values` of a Matrix."""
        if self._has_values:
            self._fill_values()
        values = self._values.finished() if self._has_values else None
        return np.concatenate(self._lengths).cumsum(), self._indices.finished(), values

    def _fill_values(self) -> None:
        while lacking := len(self._indices) - len(self._values):
            self._values.append(np.ones(min(lacking, _BLOCK)))


class RunReader:
    """Reads runs of rows from the Tapes of indices and of any values.

    The rows keep their numbers. The new `indptr` of the others means nothing. Each read overwrites
    the last, as the system takes longer to clear new memory than to fill it.
    """

    def __init__(self, indptr: Offsets, *tapes: Any):
        self._indptr, self._tapes = indptr, tapes
        # Unlike one of NumPy's, this array takes memory only where it is written.
        self._own = np.frombuffer(mmap.mmap(-1, indptr.nbytes), np.int64)
        self._buffers: dict[Tape, NDArray[Any]] = {}

    def read(self, runs: Offsets) -> tuple[Offsets, Any, Any]:
        """Return the arrays of a Matrix, given each run's first and last row, in rising order."""
        starts, ends = self._indptr[runs].T
        shifts = (ends - starts).cumsum() - ends
        for (first, last), shift in zip(runs.tolist(), shifts.tolist(), strict=True):
            np.add(self._indptr[first : last + 1], shift, out=self._own[first : last + 1])
        indices, values = (self._entries(tape, starts, ends) for tape in self._tapes)
        return self._own, indices, values

    def _entries(self, tape: Tape | None, starts: Offsets, ends: Offsets) -> NDArray[Any] | None:
        if tape is None:
            return None
        if len(starts) == 1:
            return tape[starts[0] : ends[0]]
        size = int((ends - starts).sum())
        if tape not in self._buffers or len(self._buffers[tape]) < size:
            self._buffers[tape] = np.empty(size + size // 16, tape.dtype)
        tape.read_into(self._buffers[tape], starts, ends)
        return self._buffers[tape][:size]


def gathered(source: Any, starts: Offsets, indptr: Offsets) -> NDArray[Any]:
    """Copy rows of an array or a Tape, given where each starts there and in the result."""
    out = np.empty(indptr[-1], source.dtype)
    if not isinstance(source, Tape):
        _matrix.take_rows(starts, indptr, source.view("u1"), out.view("u1"), out.itemsize)
    elif len(starts):
        ends = starts + np.diff(indptr)
        gaps = starts[1:] - ends[:-1]
        is_cut = (gaps < 0) | (gaps > _NEAR) | (np.diff(starts // _BLOCK) != 0)
        for first, last in pairwise([0, *np.flatnonzero(is_cut) + 1, len(starts)]):
            span, own = source[starts[first] : ends[last - 1]], starts[first:last] - starts[first]
            _matrix.take_rows(own, indptr[first:], span.view("u1"), out.view("u1"), out.itemsize)
    return out
