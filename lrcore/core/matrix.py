"""The sparse matrix that readers make and that training and scoring consume."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrcore import _matrix
from lrcore.core.entries import EntryWriter, RunReader, are_many, gathered, n_blocks
from lrcore.core.errors import InputError
from lrcore.core.simd import kernels
from lrcore.core.tape import Tape
from lrcore.core.threads import Workers, checkpoint, threads_for
from lrcore.core.types import Floats, Ids, Mask, Offsets

__all__ = ["Matrix", "dense", "marked_cells", "offsets", "row_blocks", "runs", "short_runs"]

MAX_FEATURES = 2**31 - 1

# Entries times lanes that one kernel call covers: little enough for Ctrl-C to be prompt.
_WORK_PER_CALL = 2**25
# Each thread that counts has its own table of all the features.
_MOST_COUNTING = 4


def offsets(lengths: NDArray[Any]) -> Offsets:
    """Return the `indptr` of rows with these lengths."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def marked_cells(mask: Mask) -> tuple[Offsets, Offsets]:
    """Return what `np.nonzero` does for a table, several times sooner."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1] or 1)


def runs(n_rows: int, width: int, cells: int = 2**22) -> list[slice]:
    """Cut a table into at least one run of rows, each of about so many cells."""
    step = max(cells // width, 1)
    return [slice(first, min(first + step, n_rows)) for first in range(0, n_rows or 1, step)]


def row_blocks(indptr: Offsets, count: int) -> list[tuple[int, int]]:
    """Cut the rows into at most `count` (first, last) runs with about equally many entries."""
    start, entries = int(indptr[0]), int(indptr[-1] - indptr[0])
    cuts = {int(indptr.searchsorted(start + entries * i // count)) for i in range(count)}
    return list(pairwise(sorted(cuts | {len(indptr) - 1})))


def short_runs(indptr: Offsets, width: int = 1, at_least: int = 1) -> list[tuple[int, int]]:
    """Cut the rows into runs that a kernel finishes in a fraction of a second: a block at most."""
    entries = int(indptr[-1] - indptr[0])
    return row_blocks(
        indptr, max(at_least, 1 + entries * width // _WORK_PER_CALL, n_blocks(entries))
    )


@dataclass(frozen=True, eq=False)
class Matrix:
    """Compressed sparse rows. A row has its columns in any order, and none twice.

    The constructor trusts its arrays. Those from outside go through `checked`.

    The `indices` and `values` of a large matrix may be Tapes on disk, which gives the same results.
    Code that may meet one calls the methods here, or asks for a `window`, `parts` or `loaded`.
    """

    indptr: Offsets
    indices: Ids
    values: Floats | None
    """None when every value is 1."""
    n_features: int

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def nbytes(self) -> int:
        arrays = (self.indptr, self.indices, self.values)
        return sum(array.nbytes for array in arrays if array is not None)

    def __sizeof__(self) -> int:
        return self.nbytes  # a scheduler sends a task to where most of its input's bytes are

    @property
    def is_large(self) -> bool:
        """Whether it is never copied or turned whole. This does not depend on where it is."""
        return are_many(len(self.indices))

    @property
    def is_on_disk(self) -> bool:
        return isinstance(self.indices, Tape)

    @property
    def entry_rows(self) -> Offsets:
        """The row of each entry."""
        return np.repeat(np.arange(self.n_rows, dtype=np.int64), np.diff(self.indptr))

    @property
    def entry_values(self) -> Floats:
        return np.ones(len(self.indices)) if self.values is None else self.values

    @classmethod
    def checked(
        cls, indptr: ArrayLike, indices: ArrayLike, values: ArrayLike | None, n_features: int
    ) -> "Matrix":
        """Validate CSR arrays of any number type and add up repeats, leaving the arrays alone."""
        if not 0 <= n_features <= MAX_FEATURES:
            raise InputError(f"a matrix has 0 to {MAX_FEATURES:,} features, not {n_features:,}")
        columns = _vector(indices, "indices", "iu")
        starts = _checked_indptr(indptr, len(columns))
        used = columns[: starts[-1]]
        if len(used) and not 0 <= int(used.min()) <= int(used.max()) < n_features:
            at = int(np.argmax((used < 0) | (used >= n_features)))
            raise InputError(
                f"row {_row_of(starts, at)} has column {used[at]}, "
                f"out of range for {n_features:,} features"
            )
        numbers = None
        if values is not None:
            given = _vector(values, "values", "biuf")
            if len(given) != len(columns):
                raise InputError(f"there are {len(columns):,} indices but {len(given):,} values")
            numbers = np.require(given[: len(used)], np.float64, ["C", "A"])
        matrix = cls(starts, np.require(used, np.int32, ["C", "A"]), numbers, int(n_features))
        return matrix._without_repeats()._finite()

    @classmethod
    def of_dense(cls, table: NDArray[Any]) -> "Matrix":
        """Take the numbers of a table that are not 0. They keep their type."""
        rows, columns = marked_cells(table != 0)
        indptr = offsets(np.bincount(rows, minlength=len(table)))
        return cls(indptr, columns.astype(np.int32), table[rows, columns], table.shape[1])

    @classmethod
    def stacked(cls, parts: Sequence["Matrix"], n_features: int) -> "Matrix":
        """Put the rows of each part after those of the one before."""
        room = 0 if any(part.is_on_disk for part in parts) else math.inf
        own = (replace(own, n_features=n_features) for part in parts for own, _ in part.parts())
        return cls.written(own, room)

    @staticmethod
    def written(parts: Iterable["Matrix"], room: float, needed: int = 0) -> "Matrix":
        """Stack parts as they come, under the last one's width, with an EntryWriter."""
        writer = EntryWriter(room, needed)
        for part in parts:
            writer.add(part.indptr, part.indices, part.values)
        return Matrix(*writer.finish(), part.n_features)

    def loaded(self) -> "Matrix":
        """Return the same matrix with plain arrays."""
        values = None if self.values is None else self.values[:]
        return replace(self, indices=self.indices[:], values=values) if self.is_on_disk else self

    def window(self, run: tuple[int, int]) -> "Matrix":
        """Return what a kernel may take for this matrix, if it reads only this run of rows."""
        return self.windows()(np.array([run])) if self.is_on_disk else self

    def windows(self) -> Callable[[Offsets], "Matrix"]:
        """Return what makes a window of several rising runs. Each is good until the next."""
        if not self.is_on_disk:
            return lambda _: self
        reader = RunReader(self.indptr, self.indices, self.values)
        return lambda runs: Matrix(*reader.read(runs), self.n_features)

    def trip(
        self, kernel: Callable[..., Any], *others: Any, width: int = 1, threads: int = 1
    ) -> None:
        """Call `kernel(matrix, first, last, *others)` over all the rows, in short runs."""

        def call(run: tuple[int, int]) -> None:
            checkpoint()
            kernel(self.window(run), *run, *others)

        with Workers(threads) as workers:
            workers.map(call, short_runs(self.indptr, width, threads))

    def parts(self) -> Iterator[tuple["Matrix", slice]]:
        """Yield matrices with plain arrays, and which rows each is. Only a large one is cut."""
        if not self.is_large:
            yield self, slice(None)
            return
        for first, last in short_runs(self.indptr):
            checkpoint()
            indptr = self.indptr[first : last + 1]
            own = slice(indptr[0], indptr[-1])
            values = None if self.values is None else self.values[own]
            part = Matrix(indptr - indptr[0], self.indices[own], values, self.n_features)
            yield part, slice(first, last)

    def mapped(self, change: Callable[["Matrix", slice], "Matrix"]) -> "Matrix":
        """Stack what becomes of each of the `parts`. That is kept where this matrix is."""
        changed = (change(*own) for own in self.parts())
        if not self.is_large:
            return next(changed)
        return self.written(changed, 0 if self.is_on_disk else math.inf, 5 * self.nbytes)

    def to_scipy(self) -> Any:
        """Return a copy as a SciPy CSR matrix with sorted indices."""
        from scipy.sparse import csr_matrix

        shape = (self.n_rows, self.n_features)
        own = self.loaded()
        csr = csr_matrix((own.entry_values, own.indices, own.indptr), shape=shape, copy=True)
        csr.sort_indices()
        return csr

    def take(self, rows: ArrayLike | slice) -> "Matrix":
        """Return the rows picked by their numbers, a mask or a slice, in memory."""
        picked: Any = rows if isinstance(rows, slice) else np.asarray(rows) if np.size(rows) else []
        starts = np.ascontiguousarray(self.indptr[:-1][picked])
        indptr = offsets(self.indptr[1:][picked] - starts)
        values = None if self.values is None else gathered(self.values, starts, indptr)
        return Matrix(indptr, gathered(self.indices, starts, indptr), values, self.n_features)

    def renumber(self, columns: ArrayLike, n_features: int) -> "Matrix":
        """Move column j to columns[j], or drop it if that is -1. No two may share a place."""
        columns = np.ascontiguousarray(columns, np.int32)
        if columns.shape != (self.n_features,):
            raise ValueError(f"expected columns of shape ({self.n_features},), not {columns.shape}")

        def renumbered(part: Matrix, _: slice) -> Matrix:
            out = part.blank(np.diff(part.indptr), n_features)
            part.trip(_matrix.renumber_rows, columns, out)
            for array in (out.indices, out.values) if out.values is not None else (out.indices,):
                array.resize(out.indptr[-1], refcheck=False)
            return out

        return self.mapped(renumbered)

    def take_columns(self, columns: ArrayLike | slice) -> "Matrix":
        """Return only these distinct columns, in this order. A number of -1 gives an empty one."""
        ids = np.r_[columns].astype(np.int64)
        places = np.full(self.n_features + 1, -1, np.int32)
        places[ids] = np.arange(len(ids))
        return self.renumber(places[:-1], len(ids))

    def blank(
        self, lengths: Offsets, n_features: int, index_type: type[np.integer[Any]] = np.int32
    ) -> "Matrix":
        """Return unfilled rows of these lengths, which have values if this matrix has."""
        indptr = offsets(lengths)
        indices: NDArray[Any] = np.empty(indptr[-1], index_type)
        values = None if self.values is None else np.empty(len(indices))
        return Matrix(indptr, indices, values, n_features)

    def presence(self) -> "Matrix":
        """Return a matrix with 1 wherever this one is not 0."""
        if self.values is None or all(part.entry_values.all() for part, _ in self.parts()):
            return replace(self, values=None)
        return self.mapped(lambda own, _: replace(own._keep(own.entry_values != 0), values=None))

    def squared(self) -> "Matrix":
        """Return a matrix of the squares of the values."""
        if self.values is None:
            return self
        return self.mapped(lambda own, _: replace(own, values=np.square(own.entry_values)))

    def scaled(
        self,
        column_scale: Floats | None = None,
        unit_rows: bool = False,
        row_scale: Floats | None = None,
    ) -> "Matrix":
        """Multiply the columns by their scales, then the rows by theirs or to a length of 1."""
        column_scale = _scale(column_scale, self.n_features)
        if unit_rows:
            row_scale = self.unit_factors(column_scale)
        row_scale = _scale(row_scale, self.n_rows)

        def scaled(part: Matrix, rows: slice) -> Matrix:
            values = np.empty(len(part.indices))
            own = None if row_scale is None else row_scale[rows]
            part.trip(_matrix.scale_entries, column_scale, own, values)
            return replace(part, values=values)

        return self.mapped(scaled)

    def count(self, marked: Mask, threads: int = 1) -> Offsets:
        """Return how many of the marked columns each row has. One trip."""
        if marked.shape != (self.n_features,):
            raise ValueError(f"expected marks of shape ({self.n_features},), not {marked.shape}")
        if marked.all():
            return np.diff(self.indptr)
        bits, out = np.packbits(marked, bitorder="little"), np.empty(self.n_rows, np.int64)
        self.trip(_matrix.count_marked, bits, out, threads=threads_for(len(self.indices), threads))
        return out

    def row_squares(self, column_scale: Floats | None = None) -> Floats:
        """Return the squared length of each row once the columns are scaled. One trip."""
        column_scale = _scale(column_scale, self.n_features)
        out = np.empty(self.n_rows)
        self.trip(_matrix.row_squares, column_scale, out)
        return out

    def row_norms(self, column_scale: Floats | None = None) -> Floats:
        """Return the Euclidean length of each row once the columns are scaled. It may be 0."""
        return np.sqrt(self.row_squares(column_scale))

    def unit_factors(self, column_scale: Floats | None = None) -> Floats:
        """Return what brings each row to a `row_norms` of 1. An empty row's factor is 1."""
        norms = self.row_norms(column_scale)
        return 1 / np.where(norms > 0, norms, 1.0)

    def unit_rows(self) -> tuple[Floats, "Matrix"]:
        """Return the rows' lengths, and the rows divided by them, for values of any size."""
        lengths, values = np.empty(self.n_rows), np.empty(len(self.indices))
        self.trip(_matrix.unit_rows, lengths, values)
        return lengths, replace(self, values=values)

    def times(self, weights: "ArrayLike | Matrix", threads: int = 1) -> Floats:
        """Return matrix @ weights, for dense or sparse weights (n_features, width). One trip."""
        if isinstance(weights, Matrix):
            return self._times_sparse(weights)
        weights = _table(weights, self.n_features)
        out = np.empty((self.n_rows, weights.shape[1]))
        self.trip(kernels.times, weights, out, width=weights.shape[1], threads=threads)
        return out

    def transposed_times(self, per_row: ArrayLike) -> Floats:
        """Return matrix.T @ per_row, for per_row of shape (n_rows, width). One trip."""
        per_row = _table(per_row, self.n_rows)
        out = np.zeros((self.n_features, per_row.shape[1]))
        self.trip(kernels.add_transposed, per_row, out, width=per_row.shape[1])
        return out

    def column_sums(self, per_row: NDArray[Any]) -> Floats:
        """Add up each column, with a factor for each row. One trip."""
        return self.transposed_times(per_row[:, np.newaxis])[:, 0]

    def column_counts(self, marked: Mask | None = None, threads: int = 1) -> Ids:
        """Return how many entries each column has, in all rows or the marked ones. One trip."""
        ones, every = replace(self, values=None), short_runs(self.indptr, at_least=threads)
        marks = np.ones(self.n_rows, np.bool_) if marked is None else marked
        threads = min(threads_for(len(self.indices), threads), _MOST_COUNTING)

        def count(turn: int) -> Ids:
            counts = np.zeros(self.n_features, np.int32)
            for run in every[turn::threads]:
                checkpoint()
                _matrix.count_entries(ones.window(run), *run, marks.view(np.uint8), counts)
            return counts

        with Workers(threads) as workers:
            return reduce(iadd, workers.map(count, range(threads)))

    def transposed(self, index_type: type[np.integer[Any]] = np.int32) -> "Matrix":
        """Return a matrix with a row for each column, and sorted indices. Two trips."""
        counts = replace(self, values=None).column_sums(np.ones(self.n_rows))
        out = self.blank(counts.astype(np.int64), self.n_rows, index_type)
        self.trip(_matrix.transpose_rows, out.indptr.copy(), out.indices, out.values)
        return out

    def _times_sparse(self, weights: "Matrix") -> Floats:
        if weights.n_rows != self.n_features:
            raise ValueError(f"expected weights with {self.n_features} rows, not {weights.n_rows}")
        out = np.zeros((self.n_rows, weights.n_features))
        self.trip(_matrix.add_times_sparse, weights, out, width=weights.n_features)
        return out

    def _keep(self, entries: Mask) -> "Matrix":
        values = None if self.values is None else self.values[entries]
        return Matrix(offsets(entries)[self.indptr], self.indices[entries], values, self.n_features)

    def _without_repeats(self) -> "Matrix":
        seen_until = np.zeros(self.n_features, np.int64)
        if not any(_matrix.has_repeats(self, *run, seen_until) for run in short_runs(self.indptr)):
            return self
        rows = self.entry_rows
        cells, places = np.unique(rows * self.n_features + self.indices, return_inverse=True)
        rows, columns = np.divmod(cells, self.n_features)
        return Matrix(
            offsets(np.bincount(rows, minlength=self.n_rows)),
            columns.astype(np.int32),
            np.bincount(places, self.values).astype(np.float64),
            self.n_features,
        )

    def _finite(self) -> "Matrix":
        if self.values is not None and not (finite := np.isfinite(self.values)).all():
            at = int(finite.argmin())
            raise InputError(
                f"row {_row_of(self.indptr, at)} has the value {self.values[at]} in column "
                f"{self.indices[at]}; replace NaN and infinity by finite numbers"
            )
        return self


def dense(table: Floats | Matrix) -> Floats:
    """Return a table as an array, whichever way it is stored."""
    if not isinstance(table, Matrix):
        return table
    out = np.zeros((table.n_rows, table.n_features))
    out[table.entry_rows, table.indices] = table.entry_values
    return out


def _vector(array: ArrayLike, name: str, kinds: str) -> NDArray[Any]:
    vector = np.asarray(array)
    if vector.ndim != 1 or (len(vector) and vector.dtype.kind not in kinds):
        wanted = "real numbers" if "f" in kinds else "integers"
        raise InputError(
            f"{name} must be a flat array of {wanted}, not {vector.dtype} of shape {vector.shape}"
        )
    return vector


def _checked_indptr(indptr: ArrayLike, n_entries: int) -> Offsets:
    starts: Offsets = np.require(_vector(indptr, "indptr", "iu"), np.int64, ["C", "A"])
    if not len(starts) or starts[0] != 0:
        raise InputError("indptr must start at 0")
    if (falls := starts[1:] < starts[:-1]).any():
        raise InputError(f"indptr falls at row {falls.argmax()}; it must never decrease")
    if starts[-1] > n_entries:
        raise InputError(f"indptr ends at {starts[-1]:,}, past the {n_entries:,} indices")
    return starts


def _row_of(indptr: Offsets, entry: int) -> int:
    return int(np.searchsorted(indptr, entry, "right")) - 1


def _scale(scale: Floats | None, length: int) -> Floats | None:
    return None if scale is None else _table(np.asarray(scale)[:, np.newaxis], length)[:, 0]


def _table(array: ArrayLike, length: int) -> Floats:
    """Kernels trust shapes, so a wrong one must stop here."""
    table = np.ascontiguousarray(array, np.float64)
    if table.ndim != 2 or len(table) != length:
        raise ValueError(f"expected an array of shape ({length}, width), not {table.shape}")
    return table
