"""The cost of a softmax model, and a floor that the optimum is proved not to be under.

Any shares that balance every class give a floor: their entropy less the penalty of the weights
that they imply. Dual ascent balances the classes only in the limit, so the shares are first moved.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.matrix import Matrix, short_runs
from lrcore.core.threads import Workers
from lrcore.core.types import Floats
from lrcore.solvers.objective import solve_for_classes
from lrcore.solvers.softmax_weights import DualWeights, loops

__all__ = ["cost_of", "floor_of"]


def cost_of(weights: DualWeights, bias: Floats, workers: Workers) -> float:
    """Return the cost, over the penalty. One trip."""
    rows = weights.rows
    # A class's rows share features, whose weights then stay in the cache.
    by_class = rows.training[rows.codes[rows.training].astype(np.uint16).argsort(kind="stable")]
    losses = [*workers.stream(lambda own: loops.losses(weights, bias, *own), rows.visit(by_class))]
    tabled = float(np.einsum("fc,fc->", weights.table, weights.table, dtype=np.float64))
    rare = _squares(weights, weights.rare, weights.residuals, None, np.zeros(rows.width), workers)
    return math.fsum(losses) + (tabled + rare) / 2


def floor_of(weights: DualWeights, columns: Matrix, has_bias: bool, workers: Workers) -> float:
    """Return the floor, over the penalty. One trip through all the `columns`."""
    rows = weights.rows
    how = _balancing(weights, has_bias)
    residuals, pooled = np.empty(weights.residuals.shape), np.zeros(len(rows.reach))
    entropies = workers.map(
        lambda run: loops.balance_rows(weights, how, run, residuals, pooled),
        rows.runs(rows.training),
    )
    pools = pooled if pooled.any() else None
    return math.fsum(entropies) - _squares(weights, columns, residuals, pools, how[2], workers) / 2


def _balancing(weights: DualWeights, has_bias: bool) -> Floats:
    """Return the tilts, outflows and inflows of src/softmax/certificate.h, a row for each.

    Tilting lowers the floor by the square of the imbalance, but reaches only so far. A flow from
    the classes with too much to those with too little always works, and lowers it in proportion.
    """
    rows = weights.rows
    imbalances, nothing = np.zeros((2, rows.width))
    may_tilt = has_bias and weights.classes is None and rows.width <= rows.limits.tilted_classes
    flows = np.zeros((rows.width, rows.width)) if may_tilt else None
    for run in rows.runs(rows.training):
        loops.add_imbalances(weights, run, imbalances, flows)
    if flows is not None:
        links = flows + flows.T
        degrees = links.sum(axis=1)
        involved = (degrees > 0) | (imbalances != 0)
        tilts = solve_for_classes(np.diag(degrees) - links, imbalances, involved)
        # Larger tilts would take a share out of its range.
        if np.ptp(tilts) < 1:
            return np.array([tilts, nothing, nothing])
    surplus, lack = np.maximum(-imbalances, 0), np.maximum(imbalances, 0)
    outflows = surplus / np.where(surplus > 0, rows.class_reach + surplus, 1) * has_bias
    inflows = lack if lack.any() else rows.class_reach
    return np.array([nothing, outflows, inflows / inflows.sum()])


def _squares(
    weights: DualWeights,
    columns: Matrix,
    residuals: NDArray[Any],
    pooled: Floats | None,
    inflows: Floats,
    workers: Workers,
) -> float:
    def of_run(run: tuple[int, int]) -> float:
        return loops.squares(weights, columns, *run, residuals, pooled, inflows)

    return math.fsum(workers.map(of_run, short_runs(columns.indptr, residuals.shape[1])))
