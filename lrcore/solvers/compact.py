"""The training matrix, laid out so that a trip through it moves as few bytes as possible."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore import _matrix
from lrcore.core.cached import cached_property
from lrcore.core.matrix import Matrix, dense, row_blocks, short_runs
from lrcore.core.threads import Workers, checkpoint
from lrcore.core.types import Codes, Floats, Ids, Offsets
from lrcore.solvers.problem import Parameters

__all__ = ["Compact"]

# Sort keys are cut off here, because NumPy sorts 16-bit keys by radix.
_LARGEST_KEY = 2**15 - 1
# A thread is worth starting for this many entries.
_ENTRIES_A_THREAD = 2**20
# Each thread that counts has its own table of all the features.
_MOST_THREADS = 4


class Compact:
    """A matrix and its labels, rearranged for training. Making one takes two trips.

    Columns are numbered by falling frequency, so that the busy weights share cache lines.
    Indices have 16 bits when they fit, and values that are all 1 are left out. Rows are ordered
    by length, so that the CPU predicts where each loop ends.

    With `merge`, features that occur in no row are dropped, and those that occur in one are
    merged. Under an L2 penalty the weights of a row's one-row features are a multiple of their
    values, so they act exactly as one private feature whose value is their Euclidean length.
    Rows that have one come first.

    A matrix that is large, or is to be taken `as_given`, stays as it is and is not copied.

    Solvers work on `parameters` of shape (n_columns + len(lone) + 1, width): the weights of the
    columns, then those of the private features, then the bias.
    """

    features: Offsets
    """The caller's feature of each column."""
    order: Offsets
    """The caller's number of each row."""
    places: Offsets
    """Where each of the caller's rows is."""
    lone: Floats
    """The value of each private feature."""
    merged: Matrix
    """A row of length 1 for each private feature: the caller's features that it stands for."""

    def __init__(
        self,
        matrix: Matrix,
        codes: Codes,
        n_classes: int,
        merge: bool = True,
        threads: int = 1,
        as_given: bool = False,
    ):
        self.n_rows = matrix.n_rows
        self.n_features = self.n_columns = matrix.n_features
        self.width = 1 if n_classes == 2 else int(n_classes)
        self.is_as_given = as_given or matrix.is_large
        if self.is_as_given:
            self.features = np.arange(self.n_features)
            self.order = self.places = np.arange(self.n_rows)
            shared, one_row = matrix, matrix.take([])
        else:
            shared, one_row = self._rearranged(matrix, merge, threads)
        self.codes: Codes = np.asarray(codes)[self.order]
        self.indptr, self.indices, self.values = shared.indptr, shared.indices, shared.values
        self.lone, self.merged = one_row.unit_rows()

    def _rearranged(self, matrix: Matrix, merge: bool, threads: int) -> tuple[Matrix, Matrix]:
        """Settle the order of rows and columns. Return the entries of columns, and the others."""
        if matrix.values is not None and _all_ones(matrix.values):
            matrix = replace(matrix, values=None)
        threads = min(threads, _MOST_THREADS, 1 + len(matrix.indices) // _ENTRIES_A_THREAD)

        tally = _tally(matrix, threads)
        kept = np.flatnonzero(tally > 0) if merge else np.arange(matrix.n_features)
        counts = tally[kept]
        counts[counts < 0] = 1
        self.features = kept[np.argsort(_falling(counts), kind="stable")]
        self.n_columns = len(kept)

        n_merged = np.zeros(self.n_rows, np.int64)
        if merge:
            _matrix.count_one_row_columns(tally, n_merged)
        lengths = np.diff(matrix.indptr) - n_merged
        keys = _falling(lengths) + (n_merged == 0) * np.uint16(_LARGEST_KEY + 1)
        self.order = np.argsort(keys, kind="stable")
        self.places = np.empty_like(self.order)
        self.places[self.order] = np.arange(self.n_rows)

        # The tally is already negative for the features to merge.
        columns = tally
        columns[self.features] = np.arange(self.n_columns, dtype=np.int32)
        shared = matrix.blank(lengths[self.order], self.n_columns, _index_type(self.n_columns))
        one_row = matrix.blank(n_merged[self.order[: np.count_nonzero(n_merged)]], self.n_features)
        matrix.trip(_matrix.split_rows, columns, self.places, shared, one_row, threads=threads)
        return shared, one_row

    @property
    def rows(self) -> Matrix:
        """The columns, good for `take` and products only: the indices may have 16 bits."""
        return Matrix(self.indptr, self.indices, self.values, self.n_columns)

    @cached_property
    def columns(self) -> Matrix:
        """The transpose of `rows`."""
        return self.rows.transposed(_index_type(self.n_rows))

    def arrange(self, per_row: NDArray[Any] | None) -> Floats:
        """Put numbers that follow the caller's rows in the order of the rows here. None is ones."""
        if per_row is None:
            return np.ones(self.n_rows)
        numbers = np.ascontiguousarray(per_row, np.float64)
        return numbers if self.is_as_given else numbers[self.order]

    def parameters(self, start: Parameters | None = None) -> Floats:
        """Return the parameters that give the margins of these weights and bias, or zeros."""
        parameters = np.zeros((self.n_columns + len(self.lone) + 1, self.width))
        if start is not None:
            weights, parameters[-1] = dense(start[0]), start[1]
            parameters[: self.n_columns] = weights[self.features]
            parameters[self.n_columns : -1] = self.merged.times(weights)
        return parameters

    def unpack(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the weights of the caller's features, and the bias."""
        weights = self.merged.transposed_times(parameters[self.n_columns : -1])
        weights[self.features] = parameters[: self.n_columns]
        return weights, parameters[-1].astype(np.float64)


def _all_ones(values: Floats) -> bool:
    # Nearly all matrices with other values show one early.
    return bool((values[:1024] == 1).all() and (values == 1).all())


def _tally(matrix: Matrix, threads: int) -> Ids:
    """Return how many rows each feature is in, or for a feature of one row, -1 - that row."""

    def tally_block(block: tuple[int, int]) -> Ids:
        tally = np.zeros(matrix.n_features, np.int32)
        start, end = block
        for first, last in short_runs(matrix.indptr[start : end + 1]):
            checkpoint()
            _matrix.tally_columns(matrix, start + first, start + last, tally)
        return tally

    with Workers(threads) as workers:
        total, *others = workers.map(tally_block, row_blocks(matrix.indptr, threads) or [(0, 0)])
    for tally in others:
        _matrix.add_tally(tally, total)
    return total


def _falling(sizes: NDArray[Any]) -> NDArray[np.uint16]:
    """Return keys that sort the largest sizes first."""
    keys: NDArray[np.uint16] = _LARGEST_KEY - np.minimum(sizes, _LARGEST_KEY).astype(np.uint16)
    return keys


def _index_type(count: int) -> type[np.integer[Any]]:
    return np.uint16 if count <= 2**16 else np.int32
