"""The weightings: how counts become the values that a solver sees.

All that a weighting learns is a function of `ColumnStatistics`, which are sums over rows. The
statistics of separate blocks of rows therefore add up to those of the whole.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lrcore._types import Floats, Ids, Mask
from lrcore.data.matrix import Matrix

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


def _inverse_frequency(statistics: ColumnStatistics, kept: Mask) -> Floats:
    """The idf of scikit-learn's TfidfTransformer, smoothed by one row that has every feature."""
    rows = statistics.feature_rows.sum(axis=1)
    idf: Floats = np.log((1 + statistics.class_rows.sum()) / (1 + rows)) + 1
    return idf * kept


def _log_count_ratio(statistics: ColumnStatistics, kept: Mask) -> Floats:
    """The naive Bayes log-count ratio between the classes that use a feature most and least.

    With two classes that is the size of Wang and Manning's ratio, whose sign the weight absorbs.
    """
    counts = statistics.feature_rows[kept] + 1
    ratio = np.zeros(len(kept))
    ratio[kept] = np.ptp(np.log(counts / counts.sum(axis=0)), axis=1)
    return ratio


@dataclass(frozen=True)
class Weighting:
    """Take counts or their presence, scale the columns, then bring the rows to unit length."""

    presence: bool
    learn_scale: Callable[[ColumnStatistics, Mask], Floats] | None = None
    unit_rows: bool = False

    def column_scale(self, statistics: ColumnStatistics, kept: Mask) -> Floats:
        """Return each column's factor, which is 0 for the features that are not kept."""
        return self.learn_scale(statistics, kept) if self.learn_scale else kept.astype(np.float64)


PLAIN_WEIGHTINGS = {
    "count": Weighting(presence=False),
    "binary": Weighting(presence=True),
    "tfidf": Weighting(presence=False, learn_scale=_inverse_frequency, unit_rows=True),
    "nb": Weighting(presence=True, learn_scale=_log_count_ratio),
}
