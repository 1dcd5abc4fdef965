"""The training matrix, laid out so that a trip through it moves as few bytes as possible."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import Matrix, dense, offsets, short_runs
from lrcore.core.simd import kernels
from lrcore.core.types import Floats, Ids, Offsets
from lrcore.solvers.problem import Parameters, Solution

__all__ = ["Compact"]

# Sort keys are cut off here, because NumPy sorts 16-bit keys by radix.
_LARGEST_KEY = 2**15 - 1


class Compact:
    """A matrix and its labels, rearranged for training. Making one takes two trips.

    Columns are numbered by falling frequency, so that the busy weights share cache lines.
    Indices have 16 bits when they fit, and values that are all 1 are left out. Rows are ordered
    by length, so that the CPU predicts where each loop ends.

    With `fold`, features that occur in no row are dropped, and those that occur in one are
    folded. Under an L2 penalty the weights of a row's one-row features are a multiple of their
    values, so they act exactly as one private feature whose value is their Euclidean length.
    Rows that have one come first, and `lone` holds those values.

    Solvers work on `parameters` of shape (n_columns + len(lone) + 1, width): the weights of the
    columns, then those of the private features, then the bias.
    """

    def __init__(self, matrix: Matrix, codes: Ids, n_classes: int, fold: bool = True):
        if matrix.values is not None and _all_ones(matrix.values):
            matrix = replace(matrix, values=None)
        self.n_rows = matrix.n_rows
        self.n_features = matrix.n_features
        self.width = 1 if n_classes == 2 else int(n_classes)

        counts, last_rows = _tally(matrix)
        kept = np.flatnonzero(counts > 1) if fold else np.arange(matrix.n_features)
        self._features = kept[np.argsort(_falling(counts[kept]), kind="stable")]
        self._counts = counts[self._features]
        self.n_columns = len(kept)
        self._folded = np.flatnonzero(counts == 1) if fold else kept[:0]
        owners = last_rows[self._folded]

        n_folded = np.bincount(owners, minlength=self.n_rows)
        lengths = np.diff(matrix.indptr) - n_folded
        keys = _falling(lengths) + (n_folded == 0) * np.uint16(_LARGEST_KEY + 1)
        self._order = np.argsort(keys, kind="stable")
        self._places = np.empty_like(self._order)
        self._places[self._order] = np.arange(self.n_rows)
        self.codes: Ids = np.asarray(codes, np.int32)[self._order]

        columns = np.full(matrix.n_features, -1, np.int32)
        columns[self._features] = np.arange(self.n_columns, dtype=np.int32)
        columns[self._folded] = np.arange(-1, -1 - len(owners), -1, dtype=np.int32)
        self.indptr = offsets(lengths[self._order])
        self.indices, self.values, dropped = matrix.copy_entries(
            columns, self.indptr[self._places], lengths, _index_type(self.n_columns)
        )

        self._owners = self._places[owners]
        self.lone, self._shares = _fold(
            self._owners, None if matrix.values is None else dropped[: len(owners)]
        )

    def arrange(self, per_row: Floats | None) -> Floats | None:
        """Put numbers that follow the caller's rows in the order of the rows here."""
        return None if per_row is None else np.asarray(per_row, np.float64)[self._order]

    def parameters(self, start: Parameters | None = None) -> Floats:
        """Return the parameters that give the margins of these weights and bias, or zeros."""
        parameters = np.zeros((self.n_columns + len(self.lone) + 1, self.width))
        if start is not None:
            given, parameters[-1] = start
            weights = dense(given)
            parameters[: self.n_columns] = weights[self._features]
            for lane, folded in enumerate(weights[self._folded].T):
                private = np.bincount(self._owners, folded * self._shares)
                parameters[self.n_columns : -1, lane] = private
        return parameters

    def unpack(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the weights of the caller's features, and the bias."""
        weights = np.zeros((self.n_features, self.width))
        for lane, out in zip(parameters.T, weights.T, strict=True):
            out[self._features] = lane[: self.n_columns]
            out[self._folded] = lane[self.n_columns :][self._owners] * self._shares
        return weights, parameters[-1].copy()

    def margins(self, parameters: Floats) -> Floats:
        """Return the margins of the rows, in their order here. One trip."""
        width = parameters.shape[1]
        trips = kernels.Trips(self, self.n_columns, self.lone, width)
        margins = np.empty((self.n_rows, width))
        for first, last in short_runs(self.indptr, width):
            trips.margins(first, last, parameters, margins)
        return margins

    def solution(
        self, parameters: Floats, report: FitReport, margins: Floats | None = None
    ) -> Solution:
        """Restate a solver's answer in the caller's rows and features."""

        def margins_of(rows: Offsets | None = None) -> Floats:
            every = self.margins(np.ascontiguousarray(parameters)) if margins is None else margins
            return every.take(self._places if rows is None else self._places[rows], axis=0)

        return Solution(report, partial(self.unpack, parameters), margins_of)

    @cached_property
    def columns(self) -> Matrix:
        """The transpose, good for `take` and products only: its indices may have 16 bits."""
        indptr = offsets(self._counts)
        indices = np.empty(len(self.indices), _index_type(self.n_rows))
        values = None if self.values is None else np.empty(len(indices))
        places = indptr.copy()
        for first, last in short_runs(self.indptr):
            kernels.transpose_rows(self, first, last, places, indices, values)
        return Matrix(indptr, indices, values, self.n_rows)


def _all_ones(values: Floats) -> bool:
    # Nearly all matrices with other values show one early.
    return bool((values[:1024] == 1).all() and (values == 1).all())


def _tally(matrix: Matrix) -> tuple[Ids, Ids]:
    """Return how many rows each feature is in, and the last of them."""
    tally = np.zeros((matrix.n_features, 2), np.int32)
    for first, last in short_runs(matrix.indptr):
        kernels.tally_columns(matrix, first, last, tally)
    return tally[:, 0].copy(), tally[:, 1]


def _falling(sizes: NDArray[Any]) -> NDArray[np.uint16]:
    """Return keys that sort the largest sizes first."""
    keys: NDArray[np.uint16] = _LARGEST_KEY - np.minimum(sizes, _LARGEST_KEY).astype(np.uint16)
    return keys


def _index_type(count: int) -> type[np.integer[Any]]:
    return np.uint16 if count <= 2**16 else np.int32


def _fold(owners: Offsets, values: Floats | None) -> tuple[Floats, Floats]:
    """Return the value of each private feature, and each one-row feature's share of its own."""
    if values is None:
        lone = np.sqrt(np.bincount(owners))
        return lone, (1 / lone)[owners]
    # Dividing by the sum of a row's sizes first keeps the squares from overflowing or vanishing.
    sizes = np.maximum(np.bincount(owners, np.abs(values)), np.finfo(np.float64).tiny)
    values /= sizes[owners]
    norms = np.sqrt(np.bincount(owners, np.square(values)))
    return sizes * norms, values / np.where(norms > 0, norms, 1.0)[owners]
