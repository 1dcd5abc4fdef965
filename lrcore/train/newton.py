"""Newton's method, with each step found by preconditioned conjugate gradients."""

import math
from collections.abc import Callable

import numpy as np

from lrcore._progress import progress
from lrcore._simd import kernels
from lrcore._threads import Workers
from lrcore._types import Floats
from lrcore.train.compact import Compact
from lrcore.train.loss import RowLoss
from lrcore.train.objective import Objective, Point, reciprocal
from lrcore.train.problem import FitReport, Problem, SolverOptions, StopReason

__all__ = ["fit_newton", "newton"]

MAX_PASSES = 20_000
_MAX_CG_STEPS = 500
_ROUNDING = 1e-13
DAMP = 0.01
ETA = 0.1


def fit_newton(
    compact: Compact, problem: Problem, options: SolverOptions, start: Floats | None = None
) -> tuple[Floats, FitReport]:
    """Fit one problem without an L1 penalty. `start`, if given, replaces the problem's."""
    with Workers(options.threads) as workers:
        row_weights = compact.arrange(problem.row_weights)
        loss = RowLoss(compact, compact.codes, row_weights, compact.width, workers)
        objective = Objective(loss, problem.penalty, bias=options.bias)
        return newton(
            objective, compact.parameters(problem.start) if start is None else start, options
        )


def newton(objective: Objective, start: Floats, options: SolverOptions) -> tuple[Floats, FitReport]:
    """Minimise the objective, and say why that stopped."""
    with np.errstate(all="ignore"), progress("fitting", unit="pass") as bar:
        point = objective.begin(start)
        limit = options.max_passes or MAX_PASSES
        while True:
            bound = objective.bound(point) if objective.penalty else None
            reason = "tol"
            if bound is not None and bound <= options.tol:
                break
            reason = "max_passes"
            if objective.passes >= limit:
                break
            step = conjugate_gradient(
                objective, point, options.tol * point.cost * objective.penalty
            )
            new = line_search(objective, point, step)
            reason = "stalled"
            if new is None:
                break
            point = new
    return point.parameters, FitReport("newton", objective.passes, point.cost, bound, reason)


def line_search(objective, point, step):
    slope = kernels.inner(point.gradient, step)
    length = 1.0
    for _ in range(30):
        new = objective.at(point.parameters + length * step)
        if new.cost - point.cost <= 0.01 * length * slope + _ROUNDING * point.cost:
            return new
        length /= 2


def conjugate_gradient(objective, point, enough):
    scales = point.diagonal * DAMP + objective.penalty
    scales[-1] = point.diagonal[-1] * DAMP + objective.penalty * objective.bias
    scales = reciprocal(scales)
    residual = -point.gradient
    step, direction, scaled = (np.zeros(residual.shape) for _ in range(3))
    previous = math.inf
    for i in range(_MAX_CG_STEPS):
        kernels.precondition(residual, point.means, scales, scaled)
        if residual.shape[1] > 1:
            kernels.centre_classes(scaled)
        size = kernels.inner(residual, scaled)
        if i == 0:
            first = size
        elif size <= ETA**2 * first or kernels.inner(residual, residual) < enough:
            break
        kernels.combine(direction, size / previous, scaled, 1.0)
        product = objective.hessian_times(point, direction)
        length = size / kernels.inner(direction, product)
        kernels.combine(step, 1.0, direction, length)
        kernels.combine(residual, 1.0, product, -length)
        previous = size
    return step
