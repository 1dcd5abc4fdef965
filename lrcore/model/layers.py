"""The numbers of a HashedModel, and how they are shown as weights and as shares of a margin."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Ids, Singles
from lrcore.model.weights import DenseWeights, Features, Weights

__all__ = ["Layers", "WordWeights"]


# No sum or product of such numbers overflows, so scoring need not check.
_LARGEST_WEIGHT = 1e12


@dataclass(frozen=True, eq=False)
class Layers:
    """How a text's rows become margins: their mean in `table`, times `projection`, down `tree`."""

    table: Singles
    projection: Singles | None = None
    """None if it has been multiplied into the table."""
    tree: Ids | None = None
    """The left and the right child of each fork. The classes are the first nodes, and the root is
    the last. The product gives each fork's log odds of going right, and a margin is the log of the
    probability of reaching a class.
    """

    @property
    def width(self) -> int:
        """The number of margins."""
        last = self.table if self.projection is None else self.projection
        return int(last.shape[1]) + (self.tree is not None)

    def require_width(self, width: int) -> None:
        """Raise ValueError unless these layers give so many margins, all finite."""
        if not self.table.shape[1] or self.width != width:
            raise ValueError("its weights do not fit its classes")
        matrices = [own for own in (self.table, self.projection) if own is not None]
        bounds = (bound for own in matrices for bound in (own.min(initial=0), own.max(initial=0)))
        if not all(abs(bound) < _LARGEST_WEIGHT for bound in bounds):
            raise ValueError("a weight is not finite, or is impossibly large")
        if self.tree is not None:
            has_each = np.array_equal(np.sort(self.tree, axis=None), np.arange(2 * width - 2))
            if not has_each or (self.tree.max(axis=1) >= width + np.arange(width - 1)).any():
                raise ValueError("its tree does not fit its classes")

    def projected(self, vectors: NDArray[Any], columns: Any = slice(None)) -> Floats:
        found = (
            vectors[:, columns]
            if self.projection is None
            else vectors @ self.projection[:, columns]
        )
        return found.astype(np.float64)

    def shares(self, vectors: Floats) -> Floats:
        """Return what each part of a text's mean adds to each margin, and last what remains."""
        parts = self.projected(vectors)
        if self.tree is None:
            return np.vstack([parts, np.zeros(parts.shape[1])])
        # At a fork, what the odds add to the log of a half is shared out as the odds are.
        odds = parts.sum(axis=0)
        is_even, halves = abs(odds) < 1e-6, np.full(len(odds), -np.log(2))
        right = np.where(is_even, 0.5, (_logs(odds) - halves) / (odds + is_even))
        sides = (np.vstack([parts * slope, halves]) for slope in (right - 1, right))
        return _down(self.tree, *sides)


@dataclass(frozen=True, eq=False)
class WordWeights(Weights):
    """What the first rows of the table would each give as a text by itself: its log odds.

    They are worked out when asked for, as all of them may take far more memory than the table.
    """

    layers: Layers
    n_words: int
    steps: None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_words, self.layers.width

    @property
    def stored(self) -> NDArray[Any]:
        return self.layers.table

    def times(self, rows: Matrix) -> Floats:
        return rows.times(self.dense())

    def take(self, features: Features) -> "WordWeights":
        rows = DenseWeights(self.stored[: self.n_words]).take(features).table
        return WordWeights(replace(self.layers, table=rows), len(rows))

    def column(self, index: int) -> Floats:
        rows, tree = self.stored[: self.n_words], self.layers.tree
        if tree is None:
            return self.layers.projected(rows, [index])[:, 0]
        forks, sides = np.array(_path(tree, index)).T
        return _log_odds(_logs(self.layers.projected(rows, forks) * (2 * sides - 1)).sum(axis=1))

    def stretched(self, factors: Floats) -> DenseWeights:
        return DenseWeights(self.dense() * factors)

    def dense(self) -> Floats:
        found, tree = self.layers.projected(self.stored[: self.n_words]), self.layers.tree
        return found if tree is None else _log_odds(_down(tree, _logs(-found), _logs(found)))

    def matrix(self) -> Matrix:
        return Matrix.of_dense(self.dense())


def _logs(odds: Floats) -> Floats:
    """Turn log odds into the logs of probabilities."""
    return np.negative(np.logaddexp(0, -odds))


def _log_odds(logs: Floats) -> Floats:
    odds: Floats = logs - np.log(np.maximum(-np.expm1(logs), np.finfo(np.float64).tiny))
    return odds


def _down(tree: Ids, left: Floats, right: Floats) -> Floats:
    """Add up, on the way to each class, the column of each fork for the side that is taken."""
    n_classes = len(tree) + 1
    sums = np.zeros((2 * n_classes - 1, len(left)))
    for fork in reversed(range(len(tree))):
        sums[tree[fork]] = sums[n_classes + fork] + [left[:, fork], right[:, fork]]
    return sums[:n_classes].T


def _path(tree: Ids, node: int) -> list[tuple[int, int]]:
    """Return the forks above a node, each with 1 if the node is on its right, and otherwise 0."""
    path = []
    while len(place := np.argwhere(tree == node)):
        path.append(tuple(place[0]))
        node = len(tree) + 1 + place[0, 0]
    return path
