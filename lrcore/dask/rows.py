"""The rows of one fit, and what a weighting does to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lrcore.core.fit_report import FitReport
from lrcore.core.types import Floats, Ids
from lrcore.dask.dataset import Partition
from lrcore.dask.graph import Parts, each, share
from lrcore.dask.loss import ClusterLoss, solve
from lrcore.solvers.problem import SolverOptions
from lrcore.train.weighting import ColumnStatistics

__all__ = ["TrainingRows"]


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Partitions with the weights to train them under. A row of weight 0 is held out."""

    partitions: Parts[Partition]
    row_weights: Parts[Floats]
    n_features: int
    n_classes: int

    def statistics(self) -> ColumnStatistics:
        return each(_statistics, self.partitions, self.row_weights, self.n_classes).total()

    def without(self, of_row: Parts[Ids], fold: int) -> "TrainingRows":
        weights = each(_weights_outside, self.partitions, self.row_weights, of_row, fold)
        return replace(self, row_weights=weights)

    def presence(self) -> "TrainingRows":
        return replace(self, partitions=each(_presence, self.partitions))

    def scaled(self, column_scale: Floats, unit_rows: bool = False) -> "TrainingRows":
        if not unit_rows and (column_scale == 1).all():
            return self
        scale = share(column_scale, self.partitions)
        return replace(self, partitions=each(_scaled, self.partitions, scale, unit_rows))

    def solve(
        self, statistics: ColumnStatistics, penalties: Sequence[float], options: SolverOptions
    ) -> list[tuple[Floats, FitReport]]:
        """Return the parameters, with the bias last, and the report for each penalty."""
        loss = ClusterLoss(self.partitions, self.row_weights)
        return solve(loss, self.n_features, statistics.class_rows, penalties, options)


def _statistics(partition: Partition, weights: Floats, n_classes: int) -> ColumnStatistics:
    return ColumnStatistics.of(partition.matrix.presence(), partition.codes, n_classes, weights)


def _weights_outside(_near: Partition, weights: Floats, of_row: Ids, fold: int) -> Floats:
    # Naming the partition has the scheduler make these where they will be used.
    outside: Floats = weights * (of_row != fold)
    return outside


def _presence(partition: Partition) -> Partition:
    return replace(partition, matrix=partition.matrix.presence())


def _scaled(partition: Partition, column_scale: Floats, unit_rows: bool) -> Partition:
    return replace(partition, matrix=partition.matrix.scaled(column_scale, unit_rows))
