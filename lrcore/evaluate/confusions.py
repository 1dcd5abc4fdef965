"""Which classes are taken for which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrcore.core.types import Codes, Offsets

__all__ = ["Confusions"]


@dataclass(frozen=True, eq=False)
class Confusions:
    """The cells of a confusion matrix that are not zero. Thousands of classes have few."""

    truth: Offsets
    predicted: Offsets
    rows: Offsets

    @classmethod
    def of(cls, truth: Codes, predicted: Codes, rows: Offsets | None = None) -> "Confusions":
        cells = truth.astype(np.int64) << 32 | predicted
        if rows is None:
            cells, counts = np.unique(cells, return_counts=True)
        else:
            cells, places = np.unique(cells, return_inverse=True)
            counts = np.bincount(places, rows, len(cells)).astype(np.int64)
        return cls(cells >> 32, cells & 0xFFFFFFFF, counts)

    def __add__(self, other: "Confusions") -> "Confusions":
        return self.of(*map(np.append, vars(self).values(), vars(other).values()))

    def among(self, codes: Sequence[int] | Offsets) -> Offsets:
        """Return the matrix of these classes, in their order."""
        size = max(self.truth.max(initial=0), self.predicted.max(initial=0), max(codes)) + 1
        place = np.full(size, -1)
        place[codes] = np.arange(len(codes))
        truth, predicted = place[self.truth], place[self.predicted]
        shown = (truth >= 0) & (predicted >= 0)
        matrix = np.zeros((len(codes), len(codes)), np.int64)
        matrix[truth[shown], predicted[shown]] = self.rows[shown]
        return matrix

    def commonest(self, count: int | None = None) -> list[tuple[int, int, int]]:
        """List the mistakes, commonest first, each as its true class, predicted class and rows."""
        wrong = np.flatnonzero(self.truth != self.predicted)
        cells = wrong[np.argsort(-self.rows[wrong], kind="stable")[:count]]
        return list(zip(*(column[cells].tolist() for column in vars(self).values()), strict=True))
