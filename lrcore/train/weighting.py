"""The weightings: how counts become the values that a solver sees.

All that a weighting learns is a function of `ColumnStatistics`, which are sums over rows. The
statistics of separate blocks of rows therefore add up to those of the whole.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Ids, Mask
from lrcore.model.model import Model

__all__ = ["PLAIN_WEIGHTINGS", "ColumnStatistics", "Weighting"]


@dataclass(frozen=True, eq=False)
class ColumnStatistics:
    """How the features are spread over the training rows. A row counts by its weight."""

    class_rows: Floats
    """(n_classes,): the rows of each class."""
    feature_rows: Floats
    """(n_features, n_classes): the rows of each class that have each feature."""
    support: Floats
    """(n_features,): the rows that have each feature, where a light row still counts as one."""

    @classmethod
    def of(
        cls, presence: Matrix, codes: Ids, n_classes: int, row_weights: Floats | None
    ) -> "ColumnStatistics":
        """Count over a matrix of ones, in one trip."""
        weights = np.ones(len(codes)) if row_weights is None else row_weights
        per_row = np.zeros((len(codes), n_classes + 1))
        per_row[np.arange(len(codes)), codes] = weights
        per_row[:, -1] = np.maximum(weights, weights > 0)
        sums = presence.transposed_times(per_row)
        return cls(per_row[:, :-1].sum(axis=0), sums[:, :-1], sums[:, -1])

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        return ColumnStatistics(
            self.class_rows + other.class_rows,
            self.feature_rows + other.feature_rows,
            self.support + other.support,
        )

    def kept(self, min_count: int) -> Mask:
        """Mark the features that at least `min_count` training rows have."""
        return self.support >= min_count

    def of_features(self, kept: Mask) -> "ColumnStatistics":
        """Return the statistics of the marked features alone."""
        if kept.all():
            return self
        return ColumnStatistics(
            self.class_rows, self.feature_rows.compress(kept, axis=0), self.support[kept]
        )

    def total_rows(self) -> Floats:
        """(n_features,): the rows of any class that have each feature."""
        rows: Floats = np.einsum("fc->f", self.feature_rows)
        return rows

    def idf(self) -> Floats:
        """The idf of scikit-learn's TfidfTransformer, smoothed by one row with every feature."""
        idf: Floats = np.log((1 + self.class_rows.sum()) / (1 + self.total_rows())) + 1
        return idf

    def sides(self) -> tuple[Floats, Floats]:
        """(n_features, width) twice: the rows with each feature inside a class, and outside it."""
        rows = self.feature_rows
        if len(self.class_rows) == 2:
            return rows[:, 1:], rows[:, :1]
        return rows, self.total_rows()[:, np.newaxis] - rows

    def strength(self, ratios: Floats) -> Floats:
        """Reduce each feature's ratios to their mean size, in which large classes count more."""
        if ratios.shape[1] == 1:
            return np.abs(ratios[:, 0])
        sizes: Floats = np.einsum(
            "fc,c->f", np.abs(ratios), self.class_rows / self.class_rows.sum()
        )
        return sizes


def _log_count_ratio(statistics: ColumnStatistics) -> Floats:
    """The size of Wang and Manning's naive Bayes log-count ratio. The weight absorbs its sign."""
    inside, outside = (rows + 1 for rows in statistics.sides())
    ratios = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
    return statistics.strength(ratios)


@dataclass(frozen=True)
class Weighting:
    """Take counts or their presence, scale the columns, then bring the rows to unit length."""

    presence: bool
    learn_scale: Callable[[ColumnStatistics], Floats] | None = None
    unit_rows: bool = False

    def column_scale(self, statistics: ColumnStatistics, kept: Mask) -> Floats:
        """Return each column's factor, which is 0 for the features that are not kept."""
        scale = kept.astype(np.float64)
        if self.learn_scale:
            scale[kept] = self.learn_scale(statistics.of_features(kept))
        return scale

    def gives_rows_of(self, model: Model) -> bool:
        """Say whether the model's weights multiply the same kind of rows as this weighting's."""
        return (self.presence, self.unit_rows) == (model.presence, model.norm_scale is not None)


PLAIN_WEIGHTINGS = {
    "count": Weighting(presence=False),
    "binary": Weighting(presence=True),
    "tfidf": Weighting(presence=False, learn_scale=ColumnStatistics.idf, unit_rows=True),
    "nb": Weighting(presence=True, learn_scale=_log_count_ratio),
}
