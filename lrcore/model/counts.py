"""What a blend keeps of its training rows, so that an update can add to it. Scoring needs none."""

from dataclasses import dataclass, replace

import numpy as np

from lrcore.core.types import Floats, Offsets
from lrcore.model.weights import DenseWeights, Weights

__all__ = ["Counts"]


@dataclass(frozen=True, eq=False)
class Counts:
    """How many rows of each class had each feature, and how the blend mixed its learners."""

    small: Weights
    """A byte for each feature and class."""
    places: Offsets
    """The features that a byte is too small for, rising."""
    large: Weights
    """The counts of those."""
    class_rows: Floats
    amounts: Floats
    shifts: Floats

    def table(self) -> Floats:
        """(n_features, n_classes)"""
        table = self.small.dense().astype(np.float64)
        table[self.places] = self.large.dense()
        return table

    def take(self, features: Offsets) -> "Counts":
        is_large = np.zeros(self.small.shape[0], np.bool_)
        is_large[self.places] = True
        places = np.flatnonzero(is_large.take(features))
        large = self.large.take(self.places.searchsorted(features[places]))
        return replace(self, small=self.small.take(features), places=places, large=large)

    def swapped(self) -> "Counts":
        """Return those of two classes in the other order."""
        small, large = (DenseWeights(own.dense()[:, ::-1]) for own in (self.small, self.large))
        return Counts(small, self.places, large, self.class_rows[::-1], self.amounts, -self.shifts)
