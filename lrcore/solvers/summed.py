"""Newton's method on a loss that is summed over shards, whose rows stay where they are."""

from dataclasses import dataclass, replace
from operator import getitem
from typing import Any

import numpy as np

from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Codes, Floats, Mask
from lrcore.solvers.loss import Expansion, RowLoss
from lrcore.solvers.memory import require_memory
from lrcore.solvers.objective import Objective
from lrcore.solvers.primal import codes_among, minimise, present_classes, with_absent
from lrcore.solvers.problem import Fitted, SolverOptions

__all__ = ["SummedLoss", "codes_of_label", "solve_summed"]

_Expanded = Shards[tuple[Expansion, Floats]]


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
        return replace(self, shards=self.shards.map(_with_label, label))

    def _sent(self, vector: Floats) -> Any:
        # The solver changes its vectors in place, and a lost result has to be computed again.
        return self.shards.share(vector.copy())


def solve_summed(
    loss: SummedLoss,
    shape: tuple[int, int],
    penalty: float,
    options: SolverOptions,
    start: Floats | None,
) -> Fitted:
    """Fit parameters of this shape, with the bias last, for two classes or under a softmax."""
    require_memory(shape[0], 0, width := shape[1], options.solver)
    present = np.ones(width, bool)
    if width > 1 and options.bias:
        present = present_classes(loss.shards.map(_totals, loss.row_weights, width).sum())
    if not present.all():
        loss = replace(loss, shards=loss.shards.map(_among_classes, present))
    start = (np.zeros(shape) if start is None else start)[:, present]
    fitted, report, _ = minimise(Objective(loss, penalty, bias=options.bias), start, options)
    # Newton keeps each row's margins summing to 0, so the largest is never below 0.
    return Fitted(with_absent(present, fitted, 0.0), report)


def codes_of_label(codes: Codes, label: int) -> Codes:
    """Return the two-class codes of one of several labels."""
    return codes[:, label].astype(np.int32)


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


def _with_label(shard: Shard, label: int) -> Shard:
    return replace(shard, codes=codes_of_label(shard.codes, label))


def _among_classes(shard: Shard, present: Mask) -> Shard:
    return replace(shard, codes=codes_among(present, shard.codes))
