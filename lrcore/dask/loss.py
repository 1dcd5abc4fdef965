"""The loss of rows that stay on the workers, and Newton's method on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import getitem

import numpy as np

from lrcore.core.fit_report import FitReport
from lrcore.core.types import Floats, Mask
from lrcore.dask.dataset import Partition
from lrcore.dask.graph import Parts, each, share
from lrcore.solvers.loss import Expansion, RowLoss
from lrcore.solvers.newton import newton
from lrcore.solvers.objective import Objective
from lrcore.solvers.primal import NEGLIGIBLE
from lrcore.solvers.problem import SolverOptions

__all__ = ["ClusterLoss", "margins", "solve"]

_Expanded = Parts[tuple[Expansion, Floats]]


@dataclass(frozen=True, eq=False)
class ClusterLoss:
    """The Loss of all the partitions. A trip sends one vector out and sums vectors back."""

    partitions: Parts[Partition]
    row_weights: Parts[Floats]

    def expand(self, parameters: Floats) -> tuple[Expansion, _Expanded]:
        expanded = each(_expand, self.partitions, self.row_weights, self._sent(parameters))
        # Picking the expansion out first keeps the rows' state where it is.
        expansions: Parts[Expansion] = each(getitem, expanded, 0)
        return expansions.total(Expansion.plus), expanded

    def hessian_times(self, state: _Expanded, direction: Floats) -> Floats:
        rows = self.partitions, self.row_weights
        return np.array(each(_hessian_times, *rows, state, self._sent(direction)).total())

    def largest_change(self, direction: Floats) -> float:
        changes = each(_largest_change, self.partitions, self.row_weights, self._sent(direction))
        return changes.total(max)

    def _sent(self, vector: Floats) -> object:
        # The solver changes its vectors in place, and a task may have to run again.
        return share(vector.copy(), self.partitions)


def _row_loss(partition: Partition, row_weights: Floats, vector: Floats) -> RowLoss:
    return RowLoss(partition.matrix, partition.codes, row_weights, vector.shape[1])


def _expand(partition: Partition, weights: Floats, parameters: Floats) -> tuple[Expansion, Floats]:
    return _row_loss(partition, weights, parameters).expand(parameters)


def _hessian_times(
    partition: Partition, weights: Floats, expanded: tuple[Expansion, Floats], direction: Floats
) -> Floats:
    return _row_loss(partition, weights, direction).hessian_times(expanded[1], direction)


def _largest_change(partition: Partition, weights: Floats, direction: Floats) -> float:
    return _row_loss(partition, weights, direction).largest_change(direction)


def solve(
    loss: ClusterLoss,
    n_features: int,
    class_rows: Floats,
    penalties: Sequence[float],
    options: SolverOptions,
) -> list[tuple[Floats, FitReport]]:
    """Return the parameters, with the bias last, and the report for each penalty.

    Of three or more classes, one may have no training rows. It is left out of the fit, and then
    given a bias that makes its probability negligible.
    """
    present = np.ones(1 if len(class_rows) == 2 else len(class_rows), bool)
    if len(present) > 1 and options.bias and 1 < np.count_nonzero(class_rows) < len(present):
        present = class_rows > 0
        loss = replace(loss, partitions=each(_among_classes, loss.partitions, present))

    fitted = zeros = np.zeros((n_features + 1, int(present.sum())))
    found = {}
    for penalty in sorted(penalties, reverse=True):
        # Without a penalty the answer can depend on the start.
        start = fitted if penalty else zeros
        fitted, report = newton(Objective(loss, penalty, bias=options.bias), start, options)
        parameters = np.zeros((n_features + 1, len(present)))
        parameters[:, present] = fitted
        # Newton keeps each row's margins summing to 0, so the largest is never below 0.
        parameters[-1, ~present] = NEGLIGIBLE
        found[penalty] = parameters, report
    return [found[penalty] for penalty in penalties]


def _among_classes(partition: Partition, present: Mask) -> Partition:
    codes = np.maximum(np.cumsum(present, dtype=np.int32) - 1, 0)[partition.codes]
    return replace(partition, codes=codes)


def margins(partitions: Parts[Partition], weights: Floats, bias: Floats) -> Parts[Floats]:
    """Return the margins of all the rows, which stay on the workers."""
    return each(_margins, partitions, share(weights, partitions), bias)


def _margins(partition: Partition, weights: Floats, bias: Floats) -> Floats:
    return partition.matrix.times(weights) + bias
