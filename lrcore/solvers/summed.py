"""Newton's method on a loss that is summed over shards, whose rows stay where they are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import getitem
from typing import Any

import numpy as np

from lrcore.core.fit_report import FitReport, summed_report
from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Floats, Mask
from lrcore.solvers.loss import Expansion, RowLoss
from lrcore.solvers.memory import require_memory
from lrcore.solvers.objective import Objective
from lrcore.solvers.primal import codes_among, minimise, present_classes, with_absent
from lrcore.solvers.problem import Outputs, SolverOptions

__all__ = ["SummedLoss", "solve_summed"]

_Expanded = Shards[tuple[Expansion, Floats]]
_Solved = tuple[Floats, FitReport]


@dataclass(frozen=True, eq=False)
class SummedLoss:
    """The Loss of all the shards. A trip sends one vector out and sums vectors back."""

    shards: Shards[Shard]
    row_weights: Shards[Floats]

    def expand(self, parameters: Floats) -> tuple[Expansion, _Expanded]:
        expanded = self.shards.map(_expand, self.row_weights, self._sent(parameters))
        # Picking the expansion out first keeps the rows' state where it is.
        expansions: Shards[Expansion] = expanded.map(getitem, 0)
        return expansions.sum(Expansion.plus), expanded

    def hessian_times(self, state: _Expanded, direction: Floats) -> Floats:
        products = self.shards.map(_hessian_times, self.row_weights, state, self._sent(direction))
        return np.array(products.sum())

    def largest_change(self, direction: Floats) -> float:
        return self.shards.map(_largest_change, self.row_weights, self._sent(direction)).sum(max)

    def of_label(self, label: int) -> "SummedLoss":
        """Return the two-class loss of one of several labels."""
        return replace(self, shards=self.shards.map(_one_label, label))

    def _sent(self, vector: Floats) -> Any:
        # The solver changes its vectors in place, and a lost result has to be computed again.
        return self.shards.share(vector.copy())


def solve_summed(
    loss: SummedLoss,
    task: Outputs,
    n_features: int,
    penalties: Sequence[float],
    options: SolverOptions,
) -> list[_Solved]:
    """Return the parameters, with the bias last, and the report for each penalty."""
    if task.is_multi_label:
        labels = map(loss.of_label, range(task.width))
        paths = [_path(label, (n_features + 1, 1), penalties, options) for label in labels]
        return [
            (np.hstack([column for column, _ in fits]), summed_report([r for _, r in fits]))
            for fits in zip(*paths, strict=True)
        ]

    require_memory(n_features, 0, task.width, options.solver, len(penalties))
    present = np.ones(task.width, bool)
    if task.width > 1 and options.bias:
        present = present_classes(loss.shards.map(_totals, loss.row_weights, task.width).sum())
    if not present.all():
        loss = replace(loss, shards=loss.shards.map(_among_classes, present))
    fits = _path(loss, (n_features + 1, int(present.sum())), penalties, options)
    # Newton keeps each row's margins summing to 0, so the largest is never below 0.
    return [(with_absent(present, fitted, 0.0), report) for fitted, report in fits]


def _path(
    loss: SummedLoss, shape: tuple[int, int], penalties: Sequence[float], options: SolverOptions
) -> list[_Solved]:
    """Fit by falling penalty, as each answer is a good start for the next."""
    fitted = zeros = np.zeros(shape)
    found = {}
    for penalty in sorted(penalties, reverse=True):
        # Without a penalty the answer can depend on the start.
        start = fitted if penalty else zeros
        fitted, report, _ = minimise(Objective(loss, penalty, bias=options.bias), start, options)
        found[penalty] = fitted, report
    return [found[penalty] for penalty in penalties]


def _row_loss(shard: Shard, row_weights: Floats, vector: Floats) -> RowLoss:
    return RowLoss(shard.matrix, shard.codes, row_weights, vector.shape[1])


def _expand(shard: Shard, weights: Floats, parameters: Floats) -> tuple[Expansion, Floats]:
    return _row_loss(shard, weights, parameters).expand(parameters)


def _hessian_times(
    shard: Shard, weights: Floats, expanded: tuple[Expansion, Floats], direction: Floats
) -> Floats:
    return _row_loss(shard, weights, direction).hessian_times(expanded[1], direction)


def _largest_change(shard: Shard, weights: Floats, direction: Floats) -> float:
    return _row_loss(shard, weights, direction).largest_change(direction)


def _totals(shard: Shard, weights: Floats, n_classes: int) -> Floats:
    return np.bincount(shard.codes, weights, n_classes).astype(np.float64)


def _one_label(shard: Shard, label: int) -> Shard:
    return replace(shard, codes=shard.codes[:, label].astype(np.int32))


def _among_classes(shard: Shard, present: Mask) -> Shard:
    return replace(shard, codes=codes_among(present, shard.codes))
