"""L1 and elastic net, by Newton steps on a working set of features.

A step minimises a quadratic model of the loss plus the exact penalties. Coordinate descent finds
which weights are 0, but crawls when columns are nearly alike. Conjugate gradients on the other
weights then do what it cannot.
"""

import math
from functools import partial

import numpy as np

from lrcore.core.matrix import Matrix, short_runs
from lrcore.core.simd import kernels
from lrcore.core.threads import checkpoint
from lrcore.core.types import Floats, Mask
from lrcore.solvers.compact import Compact
from lrcore.solvers.newton import FindStep
from lrcore.solvers.objective import Objective, Point, reciprocal

__all__ = ["working_set_steps"]

_MAX_SWEEPS = 12
_SWEEPS_BETWEEN_CG = 4
_MAX_CG_STEPS = 200

# A step is done when a sweep gains this share of what the first did, or less near the optimum.
_LOOSEST_FORCING = 0.03


def working_set_steps(objective: Objective, compact: Compact, row_weights: Floats) -> FindStep:
    """Return what finds the Newton steps of an objective that has an L1 penalty."""
    if len(compact.lone):
        raise ValueError("an L1 penalty needs a matrix whose one-row features are not merged")
    return partial(_find_step, objective, compact.columns, row_weights, np.random.default_rng(0))


def _find_step(
    objective: Objective,
    columns: Matrix,
    row_weights: Floats,
    random: "np.random.Generator",
    point: Point,
    budget: int,
) -> Floats:
    model = _Model(objective, point, columns, row_weights, budget)
    gain = model.sweep(random)
    target = gain * min(_LOOSEST_FORCING, math.sqrt(gain / point.cost) if point.cost else 0.0)
    for count in range(1, _MAX_SWEEPS):
        if not gain > target or not model.affords(1):
            break
        if count % _SWEEPS_BETWEEN_CG == 0:
            model.move_nonzeros(target)
        gain = model.sweep(random)
    objective.passes += math.ceil(model.trips)
    step = np.zeros(point.parameters.shape)
    step[model.places] = model.parameters - point.parameters[model.places]
    if len(step[-1]) > 1:
        step[-1] -= step[-1].mean()
    return step


class _Model:
    """The quadratic model around a point, and `parameters` that move toward its optimum.

    It covers the working set: the bias, the weights that are not 0, and those whose slope is
    steep enough to leave 0. `places` says where they are among all the parameters.
    """

    def __init__(
        self, objective: Objective, point: Point, columns: Matrix, row_weights: Floats, budget: int
    ):
        self._penalty, self._l1 = objective.penalty, objective.l1
        gradient = point.expansion.gradient
        steep = np.abs(gradient - point.means * gradient[-1]) > self._l1
        working = steep | (point.parameters != 0)
        working[-1] = True
        self.places = np.flatnonzero(working.any(axis=1))
        self._chosen = [np.flatnonzero(lane[:-1]) for lane in working[self.places].T]
        self._columns = columns.take(self.places[:-1])
        self._share = len(self._columns.indices) / max(len(columns.indices), 1)
        self.trips, self._budget = 0.0, budget

        self.parameters = point.parameters[self.places]
        self._gradient = gradient[self.places]
        self._means = point.means[self.places]
        self._diagonal = point.diagonal[self.places]
        self._bias_scale = reciprocal(self._diagonal[-1])

        # From here on a lane is a row, because a sweep works on one at a time.
        state = np.ascontiguousarray(point.state.T)
        self._probabilities = state if len(state) > 1 else None
        self._spread = state * row_weights if len(state) > 1 else state
        self._curvatures = self._spread * (1 - state) if len(state) > 1 else state
        self._flexibility = reciprocal(self._curvatures)
        self._margin_changes = np.zeros(state.shape)

    def affords(self, count: int) -> bool:
        """Say whether the budget has room for so many more trips through the working set."""
        return self.trips + count * self._share <= self._budget - 1e-9

    def sweep(self, random: "np.random.Generator") -> float:
        """Minimise along each weight once, in random order, and return about what that gained."""
        self.trips += self._share
        gain = 0.0
        mean_change = self._mean(self._margin_changes)
        for lane, changes in enumerate(self._margin_changes):
            before = self._spread[lane] * (changes - mean_change)
            after = before.copy()
            lane_gain, bias_change = self._sweep_lane(lane, after, random)
            gain += lane_gain
            moved = (after - before) * self._flexibility[lane] + bias_change
            changes += moved
            if self._probabilities is not None:
                mean_change += self._probabilities[lane] * moved
        if self._probabilities is not None:
            weights = self.parameters[:-1]
            weights -= _cheapest_shift(weights, self._penalty, self._l1)
        return gain

    def _sweep_lane(
        self, lane: int, residuals: Floats, random: "np.random.Generator"
    ) -> tuple[float, float]:
        """Sweep one class, updating `residuals`. Return the gain, and how the bias moved."""
        bias_slope, gain = self._gradient[-1, lane] + residuals.sum(), 0.0
        n_calls = len(short_runs(self._columns.indptr))
        for chosen in np.array_split(random.permutation(self._chosen[lane]), n_calls or 1):
            checkpoint()
            bias_slope, part = kernels.sweep_columns(
                self._columns,
                chosen,
                self._gradient[:, lane],
                self._means[:, lane],
                self._diagonal[:, lane],
                self._curvatures[lane],
                self._penalty,
                self._l1,
                self.parameters[:, lane],
                residuals,
                bias_slope,
            )
            gain += part
        bias_change = -bias_slope * self._bias_scale[lane]
        self.parameters[-1, lane] += bias_change
        return gain, bias_change

    def move_nonzeros(self, target: float) -> None:
        """Move the nonzero weights by conjugate gradients. One that reaches 0 stays there.

        Ends when the squared slopes, as the preconditioner measures them, fall to `target`.
        """
        parameters, start = self.parameters, self.parameters.copy()
        signs = np.sign(parameters)
        signs[-1] = 0
        slopes = self._gradient + self._slope_changes(self._margin_changes) + self._l1 * signs
        slopes[:-1] += self._penalty * parameters[:-1]
        scales = reciprocal(self._diagonal + self._penalty) * np.abs(signs)
        scales[-1] = self._bias_scale
        scaled, direction, product = (np.zeros(slopes.shape) for _ in range(3))
        curvature = 1.0
        for _ in range(_MAX_CG_STEPS):
            kernels.precondition(slopes, self._means, scales, scaled)
            # A step takes up to two products, and a sweep follows the last.
            if not kernels.inner(slopes, scaled) > target or not self.affords(3):
                break
            # Hestenes and Stiefel's formula, which survives weights dropping out along the way.
            keep = max(kernels.inner(scaled, product) / curvature, 0.0)
            kernels.combine(direction, keep, scaled, -1.0)
            if not kernels.inner(slopes, direction) < 0:
                direction = -scaled
            product = self._hessian_times(direction)
            curvature = kernels.inner(direction, product)
            if not 0 < curvature < math.inf:
                break
            length = -kernels.inner(slopes, direction) / curvature
            step, change = length * direction, length * product
            if ((parameters + step) * signs < 0).any():
                step, change, stopped = self._stop_at_zero(signs, slopes, step, change)
                step[stopped] = -parameters[stopped]
                scales[stopped] = direction[stopped] = signs[stopped] = 0
            parameters += step
            slopes += change
        self._margin_changes += self._margins(parameters - start)

    def _stop_at_zero(
        self, signs: Floats, slopes: Floats, step: Floats, change: Floats
    ) -> tuple[Floats, Floats, Mask]:
        """Amend a step that takes weights past 0, and its `change` of the slopes.

        Either all of those weights stop at 0 or the whole step stops at the first, whichever
        gains more. Also returns which weights stop.
        """
        crossing = (self.parameters + step) * signs < 0
        reach = np.where(crossing, -self.parameters / step, 1.0)
        share = float(reach.min())
        if crossing.sum() > 1:
            clipped = np.where(crossing, -self.parameters, step)
            clipped[-1] -= (self._means * (clipped - step)).sum(axis=0)
            clipped_change = self._hessian_times(clipped)
            rise = kernels.inner(clipped, slopes + clipped_change / 2)
            if rise < share * kernels.inner(step, slopes + share * change / 2):
                return clipped, clipped_change, crossing
        return share * step, share * change, crossing & (reach == share)

    def _hessian_times(self, direction: Floats) -> Floats:
        checkpoint()
        self.trips += self._share
        product = self._slope_changes(self._margins(direction))
        product[:-1] += self._penalty * direction[:-1]
        return product

    def _margins(self, direction: Floats) -> Floats:
        margins: Floats = self._columns.transposed_times(direction[:-1]) + direction[-1]
        return margins.T

    def _slope_changes(self, margin_changes: Floats) -> Floats:
        residuals = self._spread * (margin_changes - self._mean(margin_changes))
        return np.vstack([self._columns.times(residuals.T), residuals.sum(axis=1)])

    def _mean(self, margin_changes: Floats) -> Floats | float:
        """Return the part of each row's changes that moves all classes alike, to no effect."""
        if self._probabilities is None:
            return 0.0
        mean: Floats = (self._probabilities * margin_changes).sum(axis=0)
        return mean


def _cheapest_shift(weights: Floats, penalty: float, l1: float) -> Floats:
    """Return what to take from all the classes of each feature to make its penalties least.

    That changes no probability, so no single weight's slope leads there. The answer is the median
    of the weights and of the points at which the L2 slope balances each possible L1 slope.
    """
    width = weights.shape[1]
    points = weights
    if penalty:
        balances = weights.mean(axis=1, keepdims=True) + np.linspace(-l1, l1, width + 1) / penalty
        points = np.hstack([weights, balances])
    median: Floats = np.sort(points, axis=1)[:, points.shape[1] // 2, None]
    return median
