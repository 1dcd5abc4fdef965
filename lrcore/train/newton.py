"""Newton's method, with each step found by preconditioned conjugate gradients."""

import math
from functools import partial
from itertools import islice

from lrcore._simd import kernels
from lrcore._types import Floats
from lrcore.train.cg import conjugate_gradients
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
    """Solve Hessian @ step = -gradient, only as closely as is useful."""
    scales = reciprocal(_DIAGONAL_SHARE * point.diagonal + objective.penalty)
    scales[-1] = reciprocal(_DIAGONAL_SHARE * point.diagonal[-1])
    iterates = conjugate_gradients(
        partial(objective.hessian_times, point),
        point.gradient,
        point.means,
        scales,
        zero_sum=scales.shape[1] > 1,
    )
    step, _, size = next(iterates)
    # Without a penalty the Hessian may be singular, and solving for rounding errors diverges.
    noise = 0.0 if objective.penalty else _ROUNDING * point.cost
    if not (size > noise and point.cost > 0):
        return step
    target = max(size * min(_LOOSEST_FORCING**2, math.sqrt(size / point.cost)), noise)
    # The residual will be the next gradient. This squared length certifies half of `tol`.
    enough = tol * point.cost * objective.penalty
    for _, residual, size in islice(iterates, min(budget, _MAX_CG_STEPS)):
        if not size > target or kernels.inner(residual, residual) < enough:
            break
    return step
