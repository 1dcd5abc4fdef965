"""A model's weights. Only the model files and the scorer look at how they are stored."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrcore.core.matrix import Matrix, dense
from lrcore.core.types import Floats, Ids, Offsets

__all__ = ["DenseWeights", "Features", "SparseWeights", "Weights", "stacked", "weights_of"]

Features = ArrayLike | slice

# Sparse weights are slower to score, so they must save about half of the memory.
_DENSEST_SPARSE = 1 / 3


class Weights(ABC):
    """A table with a row for each feature and a column for each of the task's margins.

    The numbers stored are float64 if `steps` is None. Otherwise they are int8, and a weight is
    its number times the step of its margin.
    """

    steps: Floats | None

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The number of features, and of margins."""

    @property
    @abstractmethod
    def stored(self) -> NDArray[Any]:
        """The numbers that are stored."""

    @abstractmethod
    def times(self, rows: Matrix) -> Floats:
        """Return the product of some rows with the weights: (n_rows, width)."""

    @abstractmethod
    def take(self, features: Features) -> "Weights":
        """Return the weights of some features, stored in the same way."""

    @abstractmethod
    def column(self, index: int) -> Floats:
        """Return every feature's weight in one margin."""

    @abstractmethod
    def dense(self) -> Floats:
        """Return the whole table. With many classes that can be large."""

    @abstractmethod
    def matrix(self) -> Matrix:
        """Return the weights that are not zero, with a row for each feature."""

    @abstractmethod
    def stretched(self, factors: Floats) -> "Weights":
        """Multiply each margin's weights by its factor, and store them in the same way."""

    def of_features(self, features: Features) -> Floats:
        """Return the weights of some features: (n_features, width)."""
        return self.take(features).dense()

    def _floats(self, stored: NDArray[Any], margins: Any = slice(None)) -> Floats:
        return stored if self.steps is None else stored * self.steps[margins]


@dataclass(frozen=True, eq=False)
class DenseWeights(Weights):
    """Every weight, with those of one feature side by side."""

    table: NDArray[Any]
    steps: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape[0], self.table.shape[1]

    @property
    def stored(self) -> NDArray[Any]:
        return self.table

    def times(self, rows: Matrix) -> Floats:
        return self._floats(rows.times(self.table))

    def take(self, features: Features) -> "DenseWeights":
        index = _index(features)
        table = self.table[index] if isinstance(index, slice) else self.table.take(index, axis=0)
        return replace(self, table=table)

    def column(self, index: int) -> Floats:
        return self._floats(self.table[:, index], index)

    def stretched(self, factors: Floats) -> "DenseWeights":
        if self.steps is None:
            return replace(self, table=self.table * factors)
        return replace(self, steps=self.steps * factors)

    def dense(self) -> Floats:
        return self._floats(self.table)

    def matrix(self) -> Matrix:
        stored = Matrix.of_dense(self.table)
        return replace(stored, values=self._floats(stored.entry_values, stored.indices))


@dataclass(frozen=True, eq=False)
class SparseWeights(Weights):
    """The weights that are not zero, as compressed sparse rows with a row for each feature."""

    indptr: Offsets
    indices: Ids
    """The margin of each value. Within a feature they rise."""
    values: NDArray[Any]
    width: int
    steps: Floats | None = None

    @classmethod
    def checked(
        cls,
        indptr: Offsets,
        margins: NDArray[Any],
        values: NDArray[Any],
        width: int,
        steps: Floats | None = None,
    ) -> "SparseWeights":
        """Take margins from a file, or raise ValueError."""
        in_range = 0 <= margins.min(initial=0) <= margins.max(initial=0) < width
        if not in_range or not _rise(indptr, margins):
            raise ValueError("its sparse weights do not fit its classes")
        return cls(indptr, margins.astype(np.int32), values, width, steps)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, self.width

    @property
    def stored(self) -> NDArray[Any]:
        return self.values

    def times(self, rows: Matrix) -> Floats:
        return rows.times(self.matrix())

    def take(self, features: Features) -> "SparseWeights":
        # Matrix.take moves values of any type.
        taken = Matrix(self.indptr, self.indices, self.values, self.width).take(features)
        return replace(self, indptr=taken.indptr, indices=taken.indices, values=taken.entry_values)

    def column(self, index: int) -> Floats:
        entries = np.flatnonzero(self.indices == index)
        weights = np.zeros(self.shape[0])
        features = self.indptr.searchsorted(entries, "right") - 1
        weights[features] = self._floats(self.values[entries], index)
        return weights

    def stretched(self, factors: Floats) -> "SparseWeights":
        if self.steps is None:
            return replace(self, values=self.values * factors[self.indices])
        return replace(self, steps=self.steps * factors)

    def dense(self) -> Floats:
        return dense(self.matrix())

    def matrix(self) -> Matrix:
        values = self._floats(self.values, self.indices)
        return Matrix(self.indptr, self.indices, values, self.width)


def weights_of(weights: Floats | Matrix, steps: Floats | None = None) -> Weights:
    """Store a table or a Matrix of features by margins, densely unless most of it is zero.

    With `steps`, each weight is rounded to a whole number of its margin's steps, in 8 bits.
    """
    if not isinstance(weights, Matrix):
        if _is_dense(int(np.count_nonzero(weights)), *weights.shape):
            table = np.ascontiguousarray(weights, np.float64)
            return DenseWeights(table if steps is None else _in_8_bits(table / steps), steps)
        weights = DenseWeights(weights).matrix()
    if _is_dense(len(weights.indices), weights.n_rows, weights.n_features):
        table = dense(weights)
        return DenseWeights(table if steps is None else _in_8_bits(table / steps), steps)
    values: NDArray[Any]
    margins, values = weights.indices, weights.entry_values
    if not _rise(weights.indptr, margins):
        order = np.lexsort((margins, weights.entry_rows))
        margins, values = margins[order], values[order]
    if steps is not None:
        values = _in_8_bits(values / steps[margins])
    return SparseWeights(weights.indptr, margins, values, weights.n_features, steps)


def stacked(*parts: Weights) -> Weights:
    """Return the features of each part in turn."""
    if all(isinstance(part, DenseWeights) for part in parts):
        return DenseWeights(np.concatenate([part.dense() for part in parts]))
    matrices = [part.matrix() for part in parts]
    return weights_of(Matrix.stacked(matrices, matrices[0].n_features))


def _is_dense(n_entries: int, n_features: int, width: int) -> bool:
    return width == 1 or n_entries >= _DENSEST_SPARSE * n_features * width


def _in_8_bits(steps: Floats) -> NDArray[np.int8]:
    return np.rint(steps).clip(-127, 127).astype(np.int8)


def _index(features: Features) -> Any:
    """Return a slice, or ids, which `take` gathers far faster than indexing does."""
    if isinstance(features, slice):
        return features
    ids = np.asarray(features)
    return np.flatnonzero(ids) if ids.dtype == bool or not ids.size else ids


def _rise(indptr: Offsets, margins: NDArray[Any]) -> bool:
    """Say whether the margins rise within every feature."""
    fine = np.ones(len(margins) + 1, np.bool_)
    fine[1:-1] = margins[1:] > margins[:-1]
    fine[indptr] = True
    return bool(fine.all())
