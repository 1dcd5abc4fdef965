"""Newton's method: a step from conjugate gradients, or from L1's finder, then a line search."""

import math
from collections.abc import Callable

import numpy as np

from lrcore.core.fit_report import StopReason
from lrcore.core.simd import kernels
from lrcore.core.types import Floats
from lrcore.solvers.objective import Objective, Point, reciprocal
from lrcore.solvers.problem import SolverOptions
from lrcore.solvers.stopping import EQUAL_COSTS, Measure, Step

__all__ = ["FindStep", "Newton"]

FindStep = Callable[[Point, int], Floats]
"""Proposes a step from a point, in at most so many trips, of which there is at least one."""


class Newton:
    """One model, at `point`. An objective with an L1 penalty needs a `find_step` of its own."""

    _MAX_PASSES = 50_000
    # Until a step promises less than this share of the cost of zeros, the way to a far optimum
    # looks the same as the way to none. Then so many long steps show that there is none.
    _FLAT = 1e-6
    _MOST_LONG_STEPS = 5

    def __init__(
        self,
        objective: Objective,
        start: Floats,
        options: SolverOptions,
        find_step: FindStep | None,
    ):
        if start.shape[1] > 1 and not objective.l1:
            # Adding one number to all the classes changes no probability, and zero is cheapest.
            # Steps keep that sum, so they need not find it along the flattest directions there are.
            start = start - start.mean(axis=1, keepdims=True)
        self.name = "l1" if objective.l1 else "newton"
        self.point = objective.begin(start)
        self.passes = 1.0
        self._objective = objective
        self._find_step = find_step or _ConjugateGradients(objective, options.tol)
        self._penalised = objective.penalty > 0 or objective.l1 > 0
        self._limit = options.max_passes or self._MAX_PASSES
        self._tol = max(options.tol, 100 * EQUAL_COSTS)
        self._long_steps = 0

    def measure(self, certify: bool) -> dict[int, Measure]:
        bound = self._objective.bound(self.point) if self._penalised else None
        return {0: Measure(self.point.cost, bound)}

    def step(self) -> Step:
        objective, point, stop = self._objective, self.point, None
        budget = self._limit - objective.passes
        step = self._find_step(point, budget) if budget else _diagonal_step(objective, point)
        if not self._penalised and objective.passes < self._limit:
            stop = self._unpenalised_stop(step)
        # The trips that measure the last step's model are not counted.
        self.passes = objective.passes
        if (reached := _line_search(objective, point, step)) is None:
            return Step(stop or "stalled")
        self.point = reached
        return Step(stop or ("max_passes" if objective.passes > self._limit else None))

    def _unpenalised_stop(self, step: Floats) -> StopReason | None:
        """Tell an optimum from a slope that flattens for ever.

        The gradient vanishes in both. But Newton's steps vanish near an optimum, whereas when there
        is none, each moves the log odds of some row by at least 1.
        """
        point = self.point
        promised = -kernels.inner(point.gradient, step)
        scale = self._objective.cost_of_zeros(point)
        if not promised <= max(self._tol, self._FLAT) * scale:
            return None
        if self._objective.largest_change(step) >= 0.5:
            self._long_steps += promised <= self._FLAT * scale
            certain = self._long_steps >= self._MOST_LONG_STEPS and promised <= self._tol * scale
            return "unbounded" if certain else None
        if point.gradient[reciprocal(point.diagonal) == 0].any():
            # A feature's curvature has underflowed or overflowed, and no step moves its weight.
            return "stalled"
        return "tol" if promised <= self._tol * point.cost else None


def _diagonal_step(objective: Objective, point: Point) -> Floats:
    """Move each weight as if the others stayed put. It takes no trip."""
    gradient, scales = point.gradient, reciprocal(point.diagonal + objective.penalty)
    step: Floats = (point.means * gradient[-1] - gradient) * scales
    step -= np.clip(point.parameters + step, -objective.l1 * scales, objective.l1 * scales)
    step[-1] = -gradient[-1] * reciprocal(point.diagonal[-1]) - (point.means * step)[:-1].sum(0)
    if step.shape[1] > 1:
        # What all the classes share changes no probability. Under L1, zeros must stay zeros.
        centred = step[-1:] if objective.l1 else step
        centred -= centred.mean(axis=1, keepdims=True)
    return step


# Below this share, rounding may decide which of two costs is larger, because margins can be small
# differences of large terms.
_NOISE = 1e-9
_MAX_BACKTRACKS = 30


def _line_search(objective: Objective, point: Point, step: Floats) -> Point | None:
    """Return the first point along the step, backing off from its end, that is clearly better."""
    l1_change = 0.0
    if objective.l1:
        old = point.parameters[:-1]
        l1_change = objective.l1 * float((np.abs(old + step[:-1]) - np.abs(old)).sum())
    slope = kernels.inner(point.gradient, step) + l1_change
    if not math.isfinite(slope) or not step.any():
        return None
    # No cost is below 0, so a step that promises far more than the whole cost is too long.
    length = 1.0 if -slope <= 4 * point.cost else 4 * point.cost / -slope
    for _ in range(_MAX_BACKTRACKS):
        trial = objective.at(point.parameters + length * step)
        rise = trial.cost - point.cost
        if rise <= 0.01 * length * min(slope, 0):
            return trial
        # Near the optimum the slopes still tell what the costs no longer can.
        if rise <= _NOISE * point.cost:
            end_slope = kernels.inner(trial.gradient, step) + l1_change
            if end_slope <= abs(slope) / 2 or abs(slope) <= EQUAL_COSTS * point.cost:
                return trial
        # The lowest point of the parabola that fits, within reason.
        lowest = -slope * length / (2 * (rise - slope * length)) if slope < 0 else 0.0
        length *= min(lowest, 0.5) if lowest > 0.1 else 0.1
    return None


class _ConjugateGradients:
    """Solves Hessian @ step = -gradient, only as closely as is useful."""

    _MAX_STEPS = 400
    # With more features than rows, most of the Hessian's eigenvalues equal the penalty. The whole
    # diagonal as a preconditioner would spread them out, so it gets only this share.
    _DIAGONAL_SHARE = 0.2
    # Each step cuts the gradient to at most this share, and to less as the optimum nears.
    _LOOSEST_FORCING = 0.2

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
        scales = reciprocal(self._DIAGONAL_SHARE * point.diagonal + penalty)
        scales[-1] = reciprocal(self._DIAGONAL_SHARE * point.diagonal[-1])
        residual = -point.gradient
        step, direction, scaled = (np.zeros(residual.shape) for _ in range(3))
        size, previous = _precondition(residual, point.means, scales, scaled), math.inf
        # Without a penalty the Hessian may be singular, and solving for rounding errors diverges.
        noise = 0.0 if penalty else 1e-16 * point.cost
        if not (size > noise and point.cost > 0):
            return step
        target = max(size * min(self._LOOSEST_FORCING**2, math.sqrt(size / point.cost)), noise)
        # The residual will be the next gradient. This squared length certifies half of `tol`.
        enough = self._tol * point.cost * penalty
        self._promised = 0.0
        for count in range(min(budget, self._MAX_STEPS)):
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
