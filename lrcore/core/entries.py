"""The entries of a large matrix, which may be on disk: how they are written, and read by row."""

import mmap
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.simd import kernels
from lrcore.core.tape import Tape
from lrcore.core.types import Floats, Ids, Offsets

__all__ = ["EntryWriter", "are_many", "gathered", "n_blocks", "read_runs"]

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


def read_runs(
    runs: Sequence[Sequence[int]], indptr: Offsets, *tapes: Any
) -> tuple[Offsets, Any, Any]:
    """Read rising runs of rows from the Tapes of indices and of any values.

    The rows keep their numbers. The new `indptr` of the others takes no memory, and means nothing.
    """
    own, size = np.frombuffer(mmap.mmap(-1, indptr.nbytes), np.int64), 0
    for first, last in runs:
        own[first : last + 1] = indptr[first : last + 1] - indptr[first] + size
        size = own[last]

    def read(tape: Tape) -> NDArray[Any]:
        if len(runs) == 1:
            return tape[indptr[runs[0][0]] : indptr[runs[0][1]]]
        out = np.empty(size, tape.dtype)
        for first, last in runs:
            tape.read_into(out[own[first] : own[last]], indptr[first])
        return out

    indices, values = (None if tape is None else read(tape) for tape in tapes)
    return own, indices, values


def gathered(source: Any, starts: Offsets, indptr: Offsets) -> NDArray[Any]:
    """Copy rows of an array or a Tape, given where each starts there and in the result."""
    out = np.empty(indptr[-1], source.dtype)
    if not isinstance(source, Tape):
        kernels.take_rows(starts, indptr, source.view("u1"), out.view("u1"), out.itemsize)
    elif len(starts):
        ends = starts + np.diff(indptr)
        gaps = starts[1:] - ends[:-1]
        is_cut = (gaps < 0) | (gaps > _NEAR) | (np.diff(starts // _BLOCK) != 0)
        for first, last in pairwise([0, *np.flatnonzero(is_cut) + 1, len(starts)]):
            span, own = source[starts[first] : ends[last - 1]], starts[first:last] - starts[first]
            kernels.take_rows(own, indptr[first:], span.view("u1"), out.view("u1"), out.itemsize)
    return out
