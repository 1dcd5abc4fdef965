"""The cost that every solver minimises: a loss plus the penalties."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.simd import kernels
from lrcore.core.threads import checkpoint
from lrcore.core.types import Floats, Mask
from lrcore.solvers.loss import Expansion, Loss

__all__ = ["Objective", "Point", "penalty_cost", "reciprocal", "solve_for_classes"]

# A variance below this share of the mean square is lost in the rounding of their difference.
_SMALLEST_VARIANCE = 1e-13


def penalty_cost(weights: Floats, penalty: float, l1: float = 0.0) -> float:
    """Return what the penalties add to the cost of (n, width) weights."""
    cost = penalty * kernels.inner(weights, weights) / 2 if penalty else 0.0
    return cost + l1 * float(np.abs(weights).sum()) if l1 else cost


@dataclass(frozen=True, eq=False)
class Point:
    """The objective around one value of the parameters."""

    parameters: Floats
    cost: float
    gradient: Floats
    """Of the loss and the L2 penalty. It is 0 for a bias that is not being fitted."""
    expansion: Expansion
    state: Any
    has_bias: bool

    @cached_property
    def means(self) -> Floats:
        """Each column's mean, with the rows weighted by curvature. Zeros without a bias.

        Moving a weight by 1 and the bias by minus this mean leaves the slope along the bias
        as it was. Solvers work in these centred coordinates.
        """
        moments = self.expansion.first_moments
        return moments * (reciprocal(moments[-1]) if self.has_bias else 0.0)

    @cached_property
    def diagonal(self) -> Floats:
        """The loss's curvature along each centred column, and along the bias."""
        squares = self.expansion.second_moments
        diagonal = squares - self.means * self.expansion.first_moments
        np.maximum(diagonal, _SMALLEST_VARIANCE * squares, out=diagonal)
        diagonal[-1] = squares[-1] if self.has_bias else 0.0
        return diagonal


def reciprocal(values: Floats) -> Floats:
    """Return 1 / values, with 0 where that would not be a finite positive number."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 1e-308)


class Objective:
    """A Loss with the penalties. It counts its trips in `passes`, but not those of a bound."""

    def __init__(self, loss: Loss[Any], penalty: float, l1: float = 0.0, bias: bool = True):
        self.loss = loss
        self.penalty = penalty
        self.l1 = l1
        self.bias = bias
        self.passes = 0

    def at(self, parameters: Floats) -> Point:
        """Evaluate the objective. One trip."""
        self._count_trip()
        expansion, state = self.loss.expand(parameters)
        cost = expansion.loss + penalty_cost(parameters[:-1], self.penalty, self.l1)
        gradient = self._with_penalty(expansion.gradient.copy(), parameters)
        return Point(parameters, cost, gradient, expansion, state, self.bias)

    def begin(self, start: Floats) -> Point:
        """Evaluate `start`, or zeros if they cost less: far out, curvature is no guide."""
        parameters = np.array(start, np.float64, order="C")
        if not self.bias:
            parameters[-1] = 0
        point = self.at(parameters)
        if parameters.any() and not point.cost <= self.cost_of_zeros(point):
            self.passes = 0
            return self.at(np.zeros(parameters.shape))
        return point

    def cost_of_zeros(self, point: Point) -> float:
        return point.expansion.total_weight * math.log(max(point.parameters.shape[1], 2))

    def hessian_times(self, point: Point, direction: Floats) -> Floats:
        """Return the Hessian of the loss and the L2 penalty times `direction`. One trip."""
        self._count_trip()
        return self._with_penalty(self.loss.hessian_times(point.state, direction), direction)

    def largest_change(self, direction: Floats) -> float:
        """Return the most that a step moves the log odds of a training row. One trip."""
        self._count_trip()
        return self.loss.largest_change(direction)

    def bound(self, point: Point) -> float:
        """Return an upper bound on (cost - optimum) / cost. One trip with several classes.

        It is a duality gap. The dual point is the rows' probabilities, moved to where the bias
        has no slope. For a dual point at which the loss has the slopes v, the gap is the
        divergence of its probabilities from the model's, plus, for each weight w,
        penalty(w) + conjugate penalty(v) + w * v.
        """
        slopes, divergence = self._balanced_slopes(point)
        weights = point.parameters[:-1]
        gap = math.inf
        if self.penalty:
            gap = divergence + self._penalty_gap(weights, slopes)
        if self.l1:
            # Mixing the probabilities with the labels shrinks the slopes to within l1, where
            # the conjugate is 0. Divergence is convex, and that of the labels is the loss.
            share = self.l1 / max(float(np.abs(slopes).max(initial=0)), self.l1)
            mixed = share * divergence + (1 - share) * point.expansion.loss
            mixed += float((self.l1 * np.abs(weights) + share * slopes * weights).sum())
            gap = min(gap, mixed + penalty_cost(weights, self.penalty))
        if point.cost == 0:
            return 0.0
        # No cost is below 0, so 1 is always a bound.
        return max(gap / point.cost, 0.0) if gap < point.cost else 1.0

    def _penalty_gap(self, weights: Floats, slopes: Floats) -> float:
        """The penalties' part of the gap, as a sum of terms that are never negative."""
        excess = slopes + self.penalty * weights
        gap = 0.0
        if self.l1:
            absorbed = np.clip(slopes, -self.l1, self.l1)
            excess -= absorbed
            gap = float((self.l1 * np.abs(weights) + absorbed * weights).sum())
        return gap + kernels.inner(excess, excess) / (2 * self.penalty)

    def _balanced_slopes(self, point: Point) -> tuple[Floats, float]:
        """Return the loss's slopes at the dual point, and a bound on that point's divergence.

        The probabilities move linearly, by one Newton step on the bias alone. They stay within
        [0, 1] if that step changes no log odds by over 1, and chi-squared bounds the divergence.
        """
        gradient, hessian = point.expansion.gradient, point.expansion.bias_hessian
        slopes, bias_slope = gradient[:-1], gradient[-1]
        if not self.bias or not bias_slope.any():
            return slopes, 0.0
        if len(bias_slope) == 1:
            if not abs(bias_slope[0]) <= hessian[0, 0]:
                return slopes, math.inf
            step = float(bias_slope[0] / hessian[0, 0])
            return slopes - step * point.expansion.first_moments[:-1], step * float(bias_slope[0])
        direction = np.zeros(gradient.shape)
        direction[-1] = solve_for_classes(hessian, bias_slope, np.ones(len(bias_slope), bool))
        if not np.ptp(direction[-1]) <= 1:
            return slopes, math.inf
        change = self.loss.hessian_times(point.state, direction)
        return slopes - change[:-1], float((direction[-1] * bias_slope).sum())

    def _with_penalty(self, derivative: Floats, along: Floats) -> Floats:
        """Add the L2 penalty's part, in place."""
        bias_part = derivative[-1].copy() if self.bias else 0.0
        kernels.combine(derivative, 1.0, along, self.penalty)
        derivative[-1] = bias_part
        return derivative

    def _count_trip(self) -> None:
        checkpoint()
        self.passes += 1


def solve_for_classes(hessian: Floats, slope: Floats, among: Mask) -> Floats:
    """Solve hessian @ step = slope for some classes. Only differences matter, so one is held at 0.

    The step is infinite if there is no solution.
    """
    free = among & (np.arange(len(slope)) != hessian.diagonal().argmax())
    step = np.zeros(len(slope))
    try:
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], slope[free])
    except np.linalg.LinAlgError:
        step[free] = math.inf
    return step
