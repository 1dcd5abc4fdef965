"""Newton's method, with each step found by preconditioned conjugate gradients."""

import math

import numpy as np

from lrcore.core.fit_report import FitReport
from lrcore.core.simd import kernels
from lrcore.core.types import Floats
from lrcore.solvers.compact import Compact
from lrcore.solvers.objective import Objective, Point, reciprocal
from lrcore.solvers.primal import fit_primal
from lrcore.solvers.problem import Problem, SolverOptions
from lrcore.solvers.stepping import minimise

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
    return minimise(objective, start, options, "newton", _StepFinder(objective, options.tol))


class _StepFinder:
    """Solves Hessian @ step = -gradient by conjugate gradients, only as closely as is useful."""

    def __init__(self, objective: Objective, tol: float):
        self._objective = objective
        self._tol = tol
        self._trusted = math.inf
        self._last_cost: float | None = None
        self._promised = 0.0

    def __call__(self, point: Point, budget: int) -> Floats:
        penalty = self._objective.penalty
        if penalty:
            self._revise_trust(point)
        scales = reciprocal(_DIAGONAL_SHARE * point.diagonal + penalty)
        scales[-1] = reciprocal(_DIAGONAL_SHARE * point.diagonal[-1])
        residual = -point.gradient
        step, direction, scaled = (np.zeros(residual.shape) for _ in range(3))
        size, previous = _precondition(residual, point.means, scales, scaled), math.inf
        # Without a penalty the Hessian may be singular, and solving for rounding errors diverges.
        noise = 0.0 if penalty else _ROUNDING * point.cost
        if not (size > noise and point.cost > 0):
            return step
        target = max(size * min(_LOOSEST_FORCING**2, math.sqrt(size / point.cost)), noise)
        # The residual will be the next gradient. This squared length certifies half of `tol`.
        enough = self._tol * point.cost * penalty
        self._promised = 0.0
        for count in range(min(budget, _MAX_CG_STEPS)):
            kernels.combine(direction, size / previous, scaled, 1.0)
            product = self._objective.hessian_times(point, direction)
            curvature = kernels.inner(direction, product)
            if not 0 < curvature < math.inf:
                return step if count else direction
            length = size / curvature
            kernels.combine(step, 1.0, direction, length)
            kernels.combine(residual, 1.0, product, -length)
            self._promised += length * size / 2
            size, previous = _precondition(residual, point.means, scales, scaled), size
            if not size > target or self._promised > self._trusted:
                break
            if kernels.inner(residual, residual) < enough:
                break
        return step

    def _revise_trust(self, point: Point) -> None:
        """Set how much of a fall the quadratic model may promise before its step is taken.

        Rows that are confidently wrong, as new ones are after a warm start, have a slope and
        hardly any curvature. The model then promises too much, and solving it well is a waste.
        """
        if self._last_cost is None:
            if point.parameters.any():
                self._trusted = point.cost / 5
        elif (fall := self._last_cost - point.cost) < self._promised / 2:
            self._trusted = max(2 * fall, point.cost / 100)
        else:
            self._trusted *= 2
        self._last_cost = point.cost


def _precondition(residual: Floats, means: Floats, scales: Floats, out: Floats) -> float:
    """Set `out` to the preconditioned residual, and return their inner product."""
    # Centring frees the columns from the bias and removes the largest eigenvalue.
    kernels.precondition(residual, means, scales, out)
    if out.shape[1] > 1:
        kernels.centre_classes(out)
    return kernels.inner(residual, out)
