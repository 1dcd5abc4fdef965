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
from lrcore.solvers.newton import newton
from lrcore.solvers.objective import Objective
from lrcore.solvers.primal import NEGLIGIBLE
from lrcore.solvers.problem import SolverOptions
from lrcore.solvers.room import require_room
from lrcore.targets.task import SeveralLabels, Task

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

    def _sent(self, vector: Floats) -> Any:
        # The solver changes its vectors in place, and a lost result has to be computed again.
        return self.shards.share(vector.copy())


def solve_summed(
    loss: SummedLoss,
    task: Task,
    n_features: int,
    penalties: Sequence[float],
    options: SolverOptions,
) -> list[_Solved]:
    """Return the parameters, with the bias last, and the report for each penalty."""
    if isinstance(task, SeveralLabels):
        labels = (replace(loss, shards=loss.shards.map(_one_label, i)) for i in range(task.width))
        paths = [_path(label, (n_features + 1, 1), penalties, options) for label in labels]
        return [
            (np.hstack([column for column, _ in fits]), summed_report([r for _, r in fits]))
            for fits in zip(*paths, strict=True)
        ]

    require_room(n_features, 0, task.width, options, len(penalties))
    # The best bias of a class with no training rows is minus infinity, so it is left out.
    present = np.ones(task.width, bool)
    if task.width > 2 and options.bias:
        seen = loss.shards.map(_class_totals, loss.row_weights, task).sum() > 0
        if 1 < seen.sum() < task.width:
            present, loss = seen, replace(loss, shards=loss.shards.map(_among_classes, seen))
    solved = []
    for fitted, report in _path(loss, (n_features + 1, int(present.sum())), penalties, options):
        parameters = np.zeros((n_features + 1, task.width))
        parameters[:, present] = fitted
        # Newton keeps each row's margins summing to 0, so the largest is never below 0.
        parameters[-1, ~present] = NEGLIGIBLE
        solved.append((parameters, report))
    return solved


def _path(
    loss: SummedLoss, shape: tuple[int, int], penalties: Sequence[float], options: SolverOptions
) -> list[_Solved]:
    """Fit by falling penalty, as each answer is a good start for the next."""
    fitted = zeros = np.zeros(shape)
    found = {}
    for penalty in sorted(penalties, reverse=True):
        # Without a penalty the answer can depend on the start.
        start = fitted if penalty else zeros
        fitted, report = newton(Objective(loss, penalty, bias=options.bias), start, options)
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


def _class_totals(shard: Shard, weights: Floats, task: Task) -> Floats:
    return task.totals(shard.codes, weights)


def _one_label(shard: Shard, label: int) -> Shard:
    return replace(shard, codes=shard.codes[:, label].astype(np.int32))


def _among_classes(shard: Shard, present: Mask) -> Shard:
    return replace(shard, codes=np.maximum(np.cumsum(present, dtype=np.int32) - 1, 0)[shard.codes])
