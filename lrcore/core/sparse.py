"""Tables with a row for each feature and a column for each margin, dense or sparse.

With thousands of classes only the sparse form fits in memory. Its columns rise within each row.
"""

from dataclasses import replace
from functools import reduce
from typing import TypeAlias

import numpy as np

from lrcore import _matrix
from lrcore.core.matrix import Matrix, offsets, runs
from lrcore.core.types import Floats, Ids, Mask, Offsets, Picked

__all__ = [
    "DenseOrSparse",
    "added",
    "compacted",
    "counted",
    "has_weight",
    "placed",
    "times_rows",
]

DenseOrSparse: TypeAlias = Floats | Matrix

_CACHED_NUMBERS = 1 << 15


def counted(presence: Matrix, labels: Matrix) -> Matrix:
    """Return presence.T @ labels, for a matrix of ones and labels with values above 0.

    That is one trip through each row for each of its labels.
    """
    return reduce(added, (_counted(part, labels.take(rows)) for part, rows in presence.parts()))  # type: ignore[arg-type]


def _counted(presence: Matrix, labels: Matrix) -> Matrix:
    groups = labels.transposed()
    entries = replace(groups, values=None).times(np.diff(presence.indptr)[:, np.newaxis])
    out = _room(groups.n_rows, int(np.minimum(entries, presence.n_features).sum()) + 1)
    _matrix.count_columns(groups, presence, np.zeros(presence.n_features), *out)
    return _filled(*out, presence.n_features).transposed()


def has_weight(table: DenseOrSparse) -> Mask:
    """Mark the rows that have an entry."""
    return np.asarray(
        np.diff(table.indptr) if isinstance(table, Matrix) else table.any(axis=1), bool
    )


def times_rows(table: DenseOrSparse, factors: Floats | float, reuse: bool = False) -> DenseOrSparse:
    """Multiply each row by its own factor, or all by the same. It may `reuse` the table."""
    if not isinstance(table, Matrix):
        scaled: Floats = np.multiply(table, np.reshape(factors, (-1, 1)), table if reuse else None)
        return scaled
    each = np.repeat(factors, np.diff(table.indptr)) if np.ndim(factors) else factors
    return replace(table, values=table.entry_values * each)


def placed(table: DenseOrSparse, ids: Picked | Mask, n_features: int) -> DenseOrSparse:
    """Put a table's rows at these rising places, among rows of zeros."""
    if isinstance(table, Matrix):
        lengths = np.zeros(n_features, np.int64)
        lengths[ids] = np.diff(table.indptr)
        return replace(table, indptr=offsets(lengths))
    whole = np.zeros((n_features, table.shape[1]))
    whole[ids] = table
    return whole


def compacted(table: DenseOrSparse, ids: Offsets) -> DenseOrSparse:
    """Return the rows at these rising places. A dense table is reused, as it may be very large."""
    if isinstance(table, Matrix):
        return table.take(ids)
    for run in runs(len(ids), table.shape[1], _CACHED_NUMBERS):
        table[run] = table.take(ids[run], axis=0)
    return table[: len(ids)]


def added(one: DenseOrSparse, other: DenseOrSparse, reuse: bool = False) -> DenseOrSparse:
    """Return the sum, which is sparse if both tables are. It may `reuse` a dense table for it."""
    if not isinstance(other, Matrix):
        return added(other, one, reuse) if isinstance(one, Matrix) else one + other
    if not isinstance(one, Matrix):
        total = one if reuse else one.copy()
        total[other.entry_rows, other.indices] += other.entry_values
        return total
    out = _room(one.n_rows, len(one.indices) + len(other.indices))
    _matrix.add_rows(one, other, *out)
    return _filled(*out, one.n_features)


def _room(n_rows: int, n_entries: int) -> tuple[Offsets, Ids, Floats]:
    """The entries that a kernel leaves unused are never touched, and so take no memory."""
    return np.zeros(n_rows + 1, np.int64), np.empty(n_entries, np.int32), np.empty(n_entries)


def _filled(indptr: Offsets, indices: Ids, values: Floats, n_columns: int) -> Matrix:
    return Matrix(indptr, indices[: indptr[-1]], values[: indptr[-1]], n_columns)
