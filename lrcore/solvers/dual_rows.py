"""What dual coordinate descent needs to know of the rows. All the problems of one call share it."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lrcore.core.simd import load
from lrcore.core.types import Floats
from lrcore.solvers.compact import Compact

if TYPE_CHECKING:
    from lrcore import _dual_scalar as kernels
else:
    kernels = load("dual")

__all__ = ["RowWeights", "Rows", "kernels"]


class RowWeights(NamedTuple):
    """Row weights in the compact matrix's order, and their sum in each class."""

    each: Floats
    negative: float
    positive: float
    largest: float


class Rows:
    """A two-class matrix, with each row's sign and squared length."""

    def __init__(self, matrix: Compact):
        self.matrix = matrix
        self.n_entries = int(matrix.indptr[-1])
        self.signs = 2.0 * matrix.codes - 1
        self.squares = np.empty(matrix.n_rows)
        kernels.row_squares(matrix, self.squares)
        self.own_squares = np.zeros(matrix.n_rows)
        with np.errstate(all="ignore"):
            self.own_squares[: len(matrix.lone)] = np.square(matrix.lone)
            self.mean_square = float(self.squares.mean())
            self.largest_square = float((self.squares + self.own_squares).max())
        self._weights: dict[int, tuple[Floats | None, RowWeights]] = {}

    def weights(self, given: Floats | None) -> RowWeights:
        """Arrange a problem's row weights, once for all the problems that share the array."""
        if id(given) not in self._weights:
            arranged = self.matrix.arrange(given)
            each = np.ones(self.matrix.n_rows) if arranged is None else arranged
            negative, positive = np.bincount(self.matrix.codes, each, 2).tolist()
            # Keeping `given` alive keeps its id from being used again.
            self._weights[id(given)] = given, RowWeights(each, negative, positive, each.max())
        return self._weights[id(given)][1]
