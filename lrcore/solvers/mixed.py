"""Rows that are dealt again, so that each worker has a fair sample of them all.

A file often holds one class, or one month. Workers that each had such rows would pull against
each other for many rounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from lrcore.core.matrix import Matrix
from lrcore.core.shards import Shard, Shards, evenly_spread
from lrcore.core.types import Offsets, Singles

__all__ = ["Mixed"]

# More parts need more rounds. With fewer entries a feature, or fewer rows, a part's pass would take
# less time than sending the weights does.
_ENTRIES_A_FEATURE, _FEWEST_ROWS = 8, 50

_known: "WeakKeyDictionary[Shards[Shard], Mixed]" = WeakKeyDictionary()
_lock = Lock()


@dataclass(frozen=True, eq=False)
class Mixed:
    parts: Shards[Matrix]
    count: int
    """How many parts there are: at most one for each thread of the cluster."""
    firsts: Shards[int]
    """The number of each shard's first row."""
    holders: Singles
    """How many of the parts have each feature, but at least 1."""

    @classmethod
    def of(cls, shards: Shards[Shard], bounds: Sequence[int]) -> "Mixed":
        """Move the rows, once for all the fits of these shards."""
        with _lock:
            if shards not in _known:
                useful = min(
                    shards.map(_entries_a_feature).sum() / _ENTRIES_A_FEATURE,
                    bounds[-1] / _FEWEST_ROWS,
                )
                count = max(min(shards.n_workers, int(useful)), 1)
                firsts = shards.deal(bounds[:-1])
                parts = shards.map(_cut_matrix, firsts, count).regrouped(_stacked, count)
                holders = parts.map(_has_feature).sum().clip(1).astype(np.float32)
                _known[shards] = cls(parts, count, firsts, holders)
            return _known[shards]

    def mixed(self, of_rows: Shards[NDArray[Any]]) -> Shards[NDArray[Any]]:
        """Send a value for each row to where that row went."""
        return of_rows.map(_cut, self.firsts, self.count).regrouped(np.concatenate, self.count)


def _entries_a_feature(shard: Shard) -> float:
    return len(shard.matrix.indices) / shard.matrix.n_features


def _dealt(first: int, n_rows: int, count: int) -> list[Offsets]:
    parts = (evenly_spread(first, n_rows) * count).astype(np.uint16)
    return np.split(parts.argsort(kind="stable"), np.bincount(parts, minlength=count).cumsum()[:-1])


def _cut(values: NDArray[Any], first: int, count: int) -> list[NDArray[Any]]:
    return [values[rows] for rows in _dealt(first, len(values), count)]


def _cut_matrix(shard: Shard, first: int, count: int) -> list[Matrix]:
    return list(map(shard.matrix.take, _dealt(first, shard.matrix.n_rows, count)))


def _stacked(parts: Sequence[Matrix]) -> Matrix:
    return Matrix.stacked(parts, parts[0].n_features)


def _has_feature(matrix: Matrix) -> NDArray[np.uint16]:
    return (matrix.column_counts() > 0).astype(np.uint16)
