"""A model's weights. No other module knows how they are stored."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats

__all__ = ["DenseWeights", "Weights"]


class Weights(ABC):
    """A table with a row for each feature and a column for each of the task's margins."""

    @abstractmethod
    def times(self, rows: Matrix) -> Floats:
        """Return the product of some rows with the weights: (n_rows, width)."""

    @abstractmethod
    def of_features(self, features: ArrayLike | slice) -> Floats:
        """Return the weights of some features: (n_features, width)."""

    @abstractmethod
    def column(self, index: int) -> Floats:
        """Return every feature's weight in one margin."""

    def dense(self) -> Floats:
        """Return the whole table. With many classes that can be large."""
        return self.of_features(slice(None))


@dataclass(frozen=True, eq=False)
class DenseWeights(Weights):
    """Every weight, as a float."""

    table: Floats

    def times(self, rows: Matrix) -> Floats:
        return rows.times(self.table)

    def of_features(self, features: ArrayLike | slice) -> Floats:
        return self.table[features if isinstance(features, slice) else np.asarray(features)]

    def column(self, index: int) -> Floats:
        return self.table[:, index]
