"""The outer loop of the Newton methods: how far to step, when to stop, and why."""

import math
from collections.abc import Callable

import numpy as np

from lrcore.core.fit_report import FitReport, StopReason
from lrcore.core.progress import progress
from lrcore.core.simd import kernels
from lrcore.core.types import Floats
from lrcore.solvers.objective import Objective, Point, reciprocal
from lrcore.solvers.problem import SolverOptions

__all__ = ["FindStep", "minimise"]

FindStep = Callable[[Point, int], Floats]
"""Proposes a step from a point, in at most so many trips, of which there is at least one."""

_MAX_PASSES = 50_000
_MAX_BACKTRACKS = 30

# Costs that differ by less than the first share are equal. Below the second, rounding may decide
# which is larger, because margins can be small differences of large terms.
_ROUNDING = 1e-14
_NOISE = 1e-9

# How many steps must show a stall, or weights that grow for ever, before it is believed.
_PATIENCE = 5

# Until a step promises less than this share of the cost of zeros, the way to a far optimum looks
# the same as the way to none.
_FLAT = 1e-6


def minimise(
    objective: Objective, start: Floats, options: SolverOptions, name: str, find_step: FindStep
) -> tuple[Floats, FitReport]:
    """Take steps until the objective is within `tol` of its optimum, or cannot get there."""
    limit = _MAX_PASSES if options.max_passes is None else options.max_passes
    penalised = objective.penalty > 0 or objective.l1 > 0
    stall, flat = _StallWatch(), _FlatWatch(objective, options.tol)
    reason: StopReason | None = None
    # Extreme data may overflow. That fails every test of progress, and is reported as a stall.
    with np.errstate(all="ignore"), progress("fitting", unit="pass") as bar:
        # The trips that measure the last step's model are not counted.
        point, passes = objective.begin(start), 1
        while True:
            shown = objective.passes
            bound = objective.bound(point) if penalised else None
            if bound is not None and bound <= options.tol:
                reason = "tol"
            elif reason is None and objective.passes > limit:
                reason = "max_passes"
            elif reason is None and stall.seen(point.cost, bound):
                reason = "stalled"
            if reason is not None:
                return point.parameters, FitReport(name, passes, point.cost, bound, reason)
            budget = limit - objective.passes
            step = find_step(point, budget) if budget else _diagonal_step(objective, point)
            if not penalised and objective.passes < limit:
                reason = flat.verdict(point, step)
            passes = objective.passes
            reached = _line_search(objective, point, step)
            if reached is None:
                reason = reason or "stalled"
            else:
                point = reached
            bar.update(objective.passes - shown)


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
            if end_slope <= abs(slope) / 2 or abs(slope) <= _ROUNDING * point.cost:
                return trial
        # The lowest point of the parabola that fits, within reason.
        lowest = -slope * length / (2 * (rise - slope * length)) if slope < 0 else 0.0
        length *= min(lowest, 0.5) if lowest > 0.1 else 0.1
    return None


class _StallWatch:
    """Notices when neither the cost nor the bound has improved for several steps."""

    def __init__(self) -> None:
        self._cost = self._bound = math.inf
        self._idle = 0

    def seen(self, cost: float, bound: float | None) -> bool:
        self._idle += 1
        if cost < self._cost * (1 - _ROUNDING):
            self._cost, self._idle = cost, 0
        if bound is not None and bound < 0.9 * self._bound:
            self._bound, self._idle = bound, 0
        return self._idle > _PATIENCE


class _FlatWatch:
    """Without a penalty, tells an optimum from a slope that flattens for ever.

    The gradient vanishes in both. But Newton's steps vanish near an optimum, whereas when there
    is none, each moves the log odds of some row by at least 1.
    """

    def __init__(self, objective: Objective, tol: float):
        self._objective = objective
        self._tol = max(tol, 100 * _ROUNDING)
        self._long_steps = 0

    def verdict(self, point: Point, step: Floats) -> StopReason | None:
        promised = -kernels.inner(point.gradient, step)
        scale = self._objective.cost_of_zeros(point)
        if not promised <= max(self._tol, _FLAT) * scale:
            return None
        if self._objective.largest_change(step) >= 0.5:
            self._long_steps += promised <= _FLAT * scale
            certain = self._long_steps >= _PATIENCE and promised <= self._tol * scale
            return "unbounded" if certain else None
        if point.gradient[reciprocal(point.diagonal) == 0].any():
            # A feature's curvature has underflowed or overflowed, and no step moves its weight.
            return "stalled"
        return "tol" if promised <= self._tol * point.cost else None
