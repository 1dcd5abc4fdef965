"""Newton's method, with each step found by preconditioned conjugate gradients."""

import math
from functools import partial

import numpy as np

from lrcore._simd import kernels
from lrcore._types import Floats
from lrcore.train.compact import Compact
from lrcore.train.objective import Objective, Point, reciprocal
from lrcore.train.primal import fit_primal
from lrcore.train.problem import FitReport, Problem, SolverOptions
from lrcore.train.stepping import minimise

__all__ = ["fit_newton", "newton"]

_MAX_CG_STEPS = 400
_ROUNDING = 1e-16

# With more features than rows, most of the Hessian's eigenvalues equal the penalty. The whole
# diagonal as a preconditioner would spread them out, so it gets only this share.
_DIAGONAL_SHARE = 0.2

# Each step cuts the gradient to at most this share, and to less as the optimum nears.
_LOOSEST_FORCING = 0.2


def fit_newton(
    compact: Compact, problem: Problem, options: SolverOptions, start: Floats | None = None
) -> tuple[Floats, FitReport]:
    """Fit one problem that has no L1 penalty. `start`, if given, replaces the problem's."""
    return fit_primal(newton, compact, problem, options, start)


def newton(objective: Objective, start: Floats, options: SolverOptions) -> tuple[Floats, FitReport]:
    """Minimise an objective that has no L1 penalty, and say why that stopped."""
    if start.shape[1] > 1:
        # Adding one number to all the classes changes no probability, and zero is cheapest.
        # Steps keep that sum, so they need not find it along the flattest directions there are.
        start = start - start.mean(axis=1, keepdims=True)
    find_step = partial(_find_step, objective, options.tol)
    return minimise(objective, start, options, "newton", find_step)


def _find_step(objective: Objective, tol: float, point: Point, budget: int) -> Floats:
    """Solve Hessian @ step = -gradient by conjugate gradients, only as closely as is useful."""
    scales = reciprocal(_DIAGONAL_SHARE * point.diagonal + objective.penalty)
    scales[-1] = reciprocal(_DIAGONAL_SHARE * point.diagonal[-1])
    residual = -point.gradient
    step, direction, scaled = (np.zeros(residual.shape) for _ in range(3))

    def precondition() -> float:
        """Set `scaled` from the residual, and return their inner product."""
        # Centring frees the columns from the bias and removes the largest eigenvalue.
        kernels.precondition(residual, point.means, scales, scaled)
        if scaled.shape[1] > 1:
            kernels.centre_classes(scaled)
        return kernels.inner(residual, scaled)

    size, previous = precondition(), math.inf
    # Without a penalty the Hessian may be singular, and solving for rounding errors diverges.
    noise = 0.0 if objective.penalty else _ROUNDING * point.cost
    if not (size > noise and point.cost > 0):
        return step
    target = max(size * min(_LOOSEST_FORCING**2, math.sqrt(size / point.cost)), noise)
    # The residual will be the next gradient. This squared length certifies half of `tol`.
    enough = tol * point.cost * objective.penalty
    for count in range(min(budget, _MAX_CG_STEPS)):
        kernels.combine(direction, size / previous, scaled, 1.0)
        product = objective.hessian_times(point, direction)
        curvature = kernels.inner(direction, product)
        if not 0 < curvature < math.inf:
            return step if count else direction
        kernels.combine(step, 1.0, direction, size / curvature)
        kernels.combine(residual, 1.0, product, -size / curvature)
        size, previous = precondition(), size
        if not size > target or kernels.inner(residual, residual) < enough:
            break
    return step
