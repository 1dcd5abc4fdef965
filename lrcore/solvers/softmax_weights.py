"""The rows and the weights of a softmax problem, in the form that dual ascent works on."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lrcore.core import simd
from lrcore.core.matrix import Matrix, offsets, short_runs
from lrcore.core.threads import checkpoint
from lrcore.core.types import Floats, Ids, Mask, Offsets, Singles
from lrcore.solvers.blocks import in_blocks
from lrcore.solvers.choice import Conditioning
from lrcore.solvers.memory import aligned_zeros
from lrcore.solvers.problem import Limits, Problem

if TYPE_CHECKING:
    from lrcore import _softmax_scalar as loops
else:
    loops = simd.load("softmax")

__all__ = ["LISTED_CLASSES", "DualWeights", "TrainingRows", "loops"]


LISTED_CLASSES = 32
"""The most classes that a row keeps a share for, when it does not keep them all."""
_LEAST_RUN = 32


class TrainingRows:
    """One problem's view of the shared matrix, which is never copied. Making one takes a trip."""

    def __init__(
        self, matrix: Matrix, codes: Ids, n_classes: int, problem: Problem, limits: Limits
    ):
        self.matrix, self.problem, self.limits = matrix, problem, limits
        self.codes: Ids = np.require(codes, np.int32, ["C", "A"])
        self.n_classes = n_classes
        self.width = -(-n_classes // loops.LANES) * loops.LANES
        self.column_scale = _or_ones(problem.column_scale, matrix.n_features)
        self.row_scale = _or_ones(problem.row_scale, matrix.n_rows)
        self.reach = _or_ones(problem.row_weights, matrix.n_rows) / problem.penalty
        """A row's weight over the penalty."""
        self.training: Offsets = np.flatnonzero(self.reach)
        self.class_reach: Floats = np.bincount(self.codes, self.reach, self.width).astype(float)
        self.counts = np.zeros(matrix.n_features, np.int32)
        """How many training rows have each feature."""
        self.squares = np.zeros(matrix.n_rows)
        self.places: Ids = np.empty(0, np.int32)
        """Each feature's row in the table of weights, or a negative code for why it has none."""
        for window, run in self.visit(self.training):
            loops.count_features(self, window, run, self.counts, self.squares)
        self.stiffness = float((self.reach * self.squares).sum()) / max(len(self.training), 1)
        present = self.class_reach[self.class_reach > 0]
        self.conditioning = Conditioning(
            n_classes,
            n_rows=len(self.training),
            n_features=int(np.count_nonzero(self.counts)),
            row_length=len(matrix.indices) / max(matrix.n_rows, 1),
            stiffness=self.stiffness,
            largest_stiffness=float((self.reach * self.squares).max(initial=0)),
            smallest_scale=float(present.min()) if len(present) > 1 else 0.0,
            largest_scale=float(max(self.reach.max(initial=0), self.squares.max(initial=0))),
        )

    @property
    def has_floor(self) -> bool:
        """Finding a floor under the optimum copies the matrix, so a large one has none."""
        return not self.matrix.is_large

    def runs(self, rows: Offsets) -> list[Offsets]:
        """Cut row numbers into runs that a kernel finishes in a fraction of a second."""
        length = len(self.matrix.indices) // max(self.matrix.n_rows, 1) + 8
        size = max(self.limits.ascent_work // (length * self.width), _LEAST_RUN)
        return [rows[first : first + size] for first in range(0, len(rows), size)]

    def visit(self, rows: Offsets) -> Iterator[tuple[Matrix, Offsets]]:
        """Yield such runs block by block, each with a window that has its entries."""
        for window, places in in_blocks(self.matrix, rows):
            for run in self.runs(rows[places]):
                checkpoint()
                yield window, run

    def columns(self, features: Mask) -> Matrix:
        """Return value * reach with a row for each feature, empty unless marked. One trip."""
        indptr = offsets(self.counts * features)
        size = indptr[-1]
        columns = Matrix(indptr, np.empty(size, np.int32), np.empty(size), self.matrix.n_rows)
        cursors = np.where(features, indptr[:-1], -1)
        for window, run in self.visit(self.training):
            loops.fill_columns(self, window, run, cursors, columns)
        return columns


@dataclass(frozen=True, eq=False)
class DualWeights:
    """Weights as sums of the rows' residuals. src/softmax/model.h describes the arrays."""

    rows: TrainingRows
    table: Singles
    rare: Matrix
    residuals: Singles
    classes: NDArray[np.uint16] | None = None
    lengths: Ids | None = None

    @classmethod
    def zeros(cls, rows: TrainingRows, listed: bool) -> "DualWeights":
        """With `listed`, each row has residuals for a few classes only."""
        most_rare_rows = max(rows.width // rows.limits.weights_per_rare_row, 1) if listed else 1
        tabled, capacity = rows.counts > most_rare_rows, rows.limits.table_weights // rows.width
        if listed and np.count_nonzero(tabled) > capacity:
            tabled = rows.counts > np.sort(rows.counts[tabled])[-capacity - 1]
        kinds = np.array([loops.UNUSED_PLACE, loops.LONE_PLACE, loops.RARE_PLACE], np.int32)
        rows.places = kinds.take(rows.counts, mode="clip")
        n_tabled = int(np.count_nonzero(tabled))
        rows.places[tabled] = np.arange(n_tabled, dtype=np.int32)
        table, n_rows = aligned_zeros(n_tabled, rows.width, np.float32), rows.matrix.n_rows
        residuals = aligned_zeros(n_rows, LISTED_CLASSES if listed else rows.width, np.float32)
        if not listed:
            return cls(rows, table, rows.columns(~tabled), residuals)
        classes = aligned_zeros(n_rows, LISTED_CLASSES, np.uint16)
        classes[:, 0] = rows.codes
        return cls(rows, table, rows.columns(~tabled), residuals, classes, np.ones(n_rows, "i4"))

    @classmethod
    def tabled(cls, rows: TrainingRows) -> "DualWeights":
        """Give every feature a row of the table, as it needs if other workers have it too."""
        rows, (n_features, n_rows) = copy(rows), (len(rows.counts), rows.matrix.n_rows)
        rows.places = np.arange(n_features, dtype=np.int32)
        table, residuals = (aligned_zeros(n, rows.width, np.float32) for n in (n_features, n_rows))
        return cls(rows, table, rows.matrix.take([]), residuals)

    def margins(self, bias: Floats, chosen: Offsets | None = None) -> Floats:
        """Return the margins of the chosen rows, or of all. One trip through them."""
        numbers = np.arange(self.rows.matrix.n_rows, dtype=np.int64)
        numbers = numbers if chosen is None else numbers[chosen]
        out = np.empty((len(numbers), self.rows.n_classes))
        for window, places in in_blocks(self.rows.matrix, numbers):
            for run in self.rows.runs(np.arange(len(out))[places]):
                checkpoint()
                loops.margins(self, bias, window, numbers[run], own := out[run])
                out[run] = own
        return out

    def finished(self) -> "DualWeights":
        """Return the same weights without the residuals that only further ascent would need."""
        needed = np.bincount(self.rare.indices, minlength=len(self.residuals)) > 0
        if 2 * np.count_nonzero(needed) > len(needed):
            return self
        places = np.cumsum(needed, dtype=np.int32) - 1
        rare = replace(self.rare, indices=places[self.rare.indices])
        return replace(self, rare=rare, residuals=self.residuals[needed])

    def dense(self) -> Floats:
        """Return the weights of the unscaled columns."""
        out = np.zeros((self.rare.n_rows, self.rows.n_classes))
        for first, last in self._feature_runs():
            loops.dense_weights(self, first, last, out)
        return out

    def sparse(self) -> Matrix:
        """Return those of the same weights that are not 0."""
        by_row = np.count_nonzero(self.residuals, axis=1)
        size = np.count_nonzero(self.table) + int(by_row[self.rare.indices].sum())
        classes, values = np.empty(size, np.int32), np.empty(size)
        lengths, used = np.zeros(self.rare.n_rows, np.int64), 0
        for first, last in self._feature_runs():
            used += loops.sparse_weights(self, first, last, lengths, classes[used:], values[used:])
        return Matrix(offsets(lengths), classes[:used], values[:used], self.rows.n_classes)

    def _feature_runs(self) -> list[tuple[int, int]]:
        return short_runs(offsets(np.minimum(self.rows.counts, 2)), self.residuals.shape[1])


def _or_ones(values: Floats | None, length: int) -> Floats:
    """Kernels trust shapes, so a wrong one must stop here."""
    if values is None:
        return np.ones(length)
    if np.shape(values) != (length,):
        raise ValueError(f"expected an array of shape ({length},), not {np.shape(values)}")
    return np.require(values, np.float64, ["C", "A"])
