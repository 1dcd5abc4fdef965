"""The weightings: how counts become the values that a solver sees.

All that a weighting learns is a function of `ColumnStatistics`, which are sums over rows. The
statistics of separate blocks of rows therefore add up to those of the whole.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lrcore.core.matrix import Matrix, offsets
from lrcore.core.sparse import DenseOrSparse, added, counted
from lrcore.core.threads import Workers
from lrcore.core.types import Codes, Floats, Mask, Picked
from lrcore.model.model import Model
from lrcore.targets.task import Task

__all__ = ["PLAIN_WEIGHTINGS", "ColumnStatistics", "Weighting"]


def _label_matrix(truth: Codes, task: Task, weights: Floats) -> Matrix:
    """Return a matrix with a column for each class, and a row's weight under each that it has."""
    rows, classes = task.memberships(truth)
    used = weights[rows] > 0
    indptr = offsets(np.bincount(rows[used], minlength=len(truth)))
    return Matrix(indptr, classes[used].astype(np.int32), weights[rows[used]], len(task.classes))


@dataclass(frozen=True, eq=False)
class ColumnStatistics:
    """How the features are spread over the training rows. A row counts by its weight."""

    rows: float
    class_rows: Floats
    """(n_classes,): the rows of each class."""
    feature_rows: Floats
    """(n_features,): the rows that have each feature."""
    support: Floats
    """The same, except that a light row still counts as one."""
    inside: DenseOrSparse
    """(n_features, width): the rows that have each feature and each margin's class.

    It is dense for two classes, and otherwise holds only the pairs that occur.
    """

    @classmethod
    def of(
        cls, presence: Matrix, truth: Codes, task: Task, weights: Floats, threads: int = 1
    ) -> "ColumnStatistics":
        """Count over a matrix of ones. With two classes that is one trip through the used rows."""
        column_sums = presence.column_sums
        inside: DenseOrSparse
        if task.width == 1 and not task.is_multi_label:
            shares = task.for_solvers(truth)
            sides = np.array([weights * (1 - shares), weights * shares])
            with Workers(threads) as workers:
                sums, totals = workers.map(column_sums, list(sides)), sides.sum(axis=1)
            feature_rows, inside = np.add(sums[0], sums[1], out=sums[0]), sums[1][:, np.newaxis]
        else:
            feature_rows, totals = column_sums(weights), task.totals(truth, weights)
            inside = counted(presence, _label_matrix(truth, task, weights))
        whole = np.maximum(weights, weights > 0)
        support = feature_rows if np.array_equal(whole, weights) else column_sums(whole)
        return cls(float(weights.sum()), totals, feature_rows, support, inside)

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        return ColumnStatistics(
            self.rows + other.rows,
            self.class_rows + other.class_rows,
            self.feature_rows + other.feature_rows,
            self.support + other.support,
            added(self.inside, other.inside),
        )

    def take(self, features: Picked) -> "ColumnStatistics":
        """Return the statistics of some of the features."""
        inside = (
            self.inside.take(features) if isinstance(self.inside, Matrix) else self.inside[features]
        )
        own = self.feature_rows[features], self.support[features]
        return ColumnStatistics(self.rows, self.class_rows, *own, inside)

    def kept(self, min_count: int) -> Mask:
        """Mark the features that at least `min_count` training rows have."""
        return self.support >= min_count

    def entries(self, kept: Mask) -> tuple[float, Floats]:
        """Count the entries of the kept features: in all the rows, and in each margin's class."""
        marks = kept.astype(np.float64)
        total = float(np.einsum("f,f->", self.feature_rows, marks))
        if isinstance(self.inside, Matrix):
            return total, self.inside.column_sums(marks)
        return total, np.einsum("fk,f->k", self.inside, marks)

    def shares(self) -> Floats:
        """(n_classes,): the sizes of the classes, which add up to 1."""
        shares: Floats = self.class_rows / self.class_rows.sum()
        return shares

    def idf(self) -> Floats:
        """The idf of scikit-learn's TfidfTransformer, smoothed by one row with every feature."""
        idf: Floats = self.feature_rows + 1
        np.log(idf, out=idf)
        np.subtract(np.log(self.rows + 1) + 1, idf, out=idf)
        return idf


def _log_count_ratio(statistics: ColumnStatistics, kept: Mask) -> Floats:
    """The size of Wang and Manning's naive Bayes log-count ratio. The weight absorbs its sign.

    With many classes it is the mean size over the classes, in which large ones count more.
    """
    total, inside_total = statistics.entries(kept)
    smoothing = np.count_nonzero(kept) or 1
    leans = np.log((total - inside_total + smoothing) / (inside_total + smoothing))
    rows, inside = statistics.feature_rows, statistics.inside
    if not isinstance(inside, Matrix):
        sizes: Floats = np.abs(np.log1p(inside[:, 0]) - np.log1p(rows - inside[:, 0]) + leans)
        return sizes

    # Begin as if no class had the feature, and then correct the pairs that occur.
    absent, shares = np.log1p(rows), statistics.shares()
    features, classes, counts = inside.entry_rows, inside.indices, inside.entry_values
    ratios = np.log1p(counts) - np.log1p(rows[features] - counts) + leans[classes]
    corrections = shares[classes] * (np.abs(ratios) - np.abs(leans[classes] - absent[features]))
    return _mean_distances(absent, leans, shares) + np.bincount(features, corrections, len(rows))


def _mean_distances(points: Floats, others: Floats, shares: Floats) -> Floats:
    """Return abs(points[:, None] - others) @ shares, without making that table."""
    order = np.argsort(others)
    below = np.searchsorted(others[order], points)
    mass, moment = (np.append(0, np.cumsum(terms[order])) for terms in (shares, shares * others))
    distances: Floats = points * (2 * mass - mass[-1])[below] - (2 * moment - moment[-1])[below]
    return distances


@dataclass(frozen=True)
class Weighting:
    """Take counts or their presence, scale the columns, then bring the rows to unit length."""

    presence: bool
    learn_scale: Callable[[ColumnStatistics, Mask], Floats] | None = None
    unit_rows: bool = False

    def column_scale(self, statistics: ColumnStatistics, kept: Mask) -> Floats:
        """Return each column's factor, which is 0 for the features that are not kept."""
        if self.learn_scale is None:
            return kept.astype(np.float64)
        return self.learn_scale(statistics, kept) * kept

    def gives_rows_of(self, model: Model) -> bool:
        """Say whether the model's weights multiply the same kind of rows as this weighting's."""
        return (self.presence, self.unit_rows) == (model.presence, model.norm_scale is not None)


PLAIN_WEIGHTINGS = {
    "count": Weighting(presence=False),
    "binary": Weighting(presence=True),
    "tfidf": Weighting(False, lambda statistics, _: statistics.idf(), unit_rows=True),
    "nb": Weighting(presence=True, learn_scale=_log_count_ratio),
}
