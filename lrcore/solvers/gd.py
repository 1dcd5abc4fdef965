"""Plain batch gradient descent. Two-class problems share each trip, one in each vector lane."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lrcore.core.fit_report import FitReport, StopReason
from lrcore.core.progress import progress
from lrcore.core.simd import kernels
from lrcore.core.threads import Workers
from lrcore.core.types import Floats
from lrcore.solvers.compact import Compact
from lrcore.solvers.loss import Blocks, RowLoss, signed_weights
from lrcore.solvers.problem import Problem, SolverOptions

__all__ = ["fit_gd"]

# Wider groups are no faster a lane, as they outgrow the cache, and leave fewer to share among
# threads. The grouping must not depend on the threads, because it can change the rounding.
_LANES = 4

# A cost that rises by less than this share has only been rounded differently.
_ROUNDING = 1e-12


def fit_gd(
    compact: Compact, problems: Sequence[Problem], options: SolverOptions
) -> list[tuple[Floats, FitReport]]:
    """Step each problem until its cost falls by no more than `tol`."""
    size = _LANES if compact.width == 1 else 1
    groups = [problems[first : first + size] for first in range(0, len(problems), size)]
    if len(groups) == 1:
        return _fit_group(compact, groups[0], options)
    inner = replace(options, threads=max(1, options.threads // max(1, len(groups))))
    with Workers(options.threads) as workers:
        fitted = workers.map(lambda group: _fit_group(compact, group, inner), groups)
    return [fit for group in fitted for fit in group]


def _fit_group(
    compact: Compact, problems: Sequence[Problem], options: SolverOptions
) -> list[tuple[Floats, FitReport]]:
    """Descend together. When a problem ends, the others carry on in fewer lanes."""
    parameters = [compact.parameters(problem.start) for problem in problems]
    if not options.bias:
        for start in parameters:
            start[-1] = 0
    reports: dict[int, FitReport] = {}
    previous, latest = [math.inf] * len(problems), [math.inf] * len(problems)
    steps = 0
    with (
        Workers(options.threads) as workers,
        progress("descending", options.max_passes, "step") as bar,
        np.errstate(all="ignore"),
    ):
        while active := [i for i in range(len(problems)) if i not in reports]:
            descent = _Descent(
                compact,
                [problems[i] for i in active],
                [parameters[i] for i in active],
                workers,
            )
            while True:
                for i, cost in zip(active, descent.costs(), strict=True):
                    if reason := _stop_reason(previous[i], cost, steps, options):
                        reports[i] = FitReport("gd", steps, cost, None, reason)
                    latest[i] = cost
                if not reports.keys().isdisjoint(active):
                    break
                previous[:] = latest
                descent.step(options.rate, options.bias)
                steps += 1
                bar.update()
            for i, lanes in zip(active, np.hsplit(descent.parameters, len(active)), strict=True):
                parameters[i] = lanes.copy()
    return [(parameters[i], reports[i]) for i in range(len(problems))]


def _stop_reason(
    previous: float, cost: float, steps: int, options: SolverOptions
) -> StopReason | None:
    if not cost <= previous * (1 + _ROUNDING) or cost == math.inf:
        return "rate"
    if previous - cost <= options.tol:
        return "tol"
    return "max_passes" if options.max_passes is not None and steps >= options.max_passes else None


class _Descent:
    """Problems side by side in one array of parameters. `costs` and `step` alternate."""

    def __init__(
        self, compact: Compact, problems: Sequence[Problem], starts: list[Floats], workers: Workers
    ):
        self.parameters = parameters = _aligned(np.hstack(starts))
        self._n_problems = len(problems)
        self._gradient = _aligned(np.zeros(parameters.shape))
        self._penalties = np.repeat([float(p.penalty) for p in problems], compact.width)
        self._l1 = np.repeat([float(p.l1) for p in problems], compact.width)
        self._has_l1 = bool(self._l1.any())
        self._squares = np.square(parameters[:-1]).sum(axis=0)
        row_weights = [compact.arrange(problem.row_weights) for problem in problems]
        evaluator = _two_class_losses if compact.width == 1 else _multinomial_losses
        self._losses = evaluator(compact, row_weights, parameters, self._gradient, workers)

    def costs(self) -> list[float]:
        """Return each problem's cost, and keep the gradient for the next step. One trip."""
        lanes = self._losses() + self._penalties * self._squares / 2
        if self._has_l1:
            lanes += self._l1 * np.abs(self.parameters[:-1]).sum(axis=0)
        costs: list[float] = lanes.tolist()
        return costs if len(costs) == self._n_problems else [sum(costs)]

    def step(self, rate: float, bias: bool) -> None:
        kernels.gradient_step(
            self.parameters, self._gradient, rate, rate * bias, self._penalties, self._squares
        )
        if self._has_l1:
            weights = self.parameters[:-1]
            weights -= np.clip(weights, -rate * self._l1, rate * self._l1)
            self._squares = np.square(weights).sum(axis=0)


def _aligned(array: Floats) -> Floats:
    """Return a copy that starts on a cache line, so that a column's lanes do not straddle two."""
    room = np.empty(array.size + 8)
    copy = room[-room.ctypes.data % 64 // 8 :][: array.size].reshape(array.shape)
    copy[:] = array
    return copy


def _two_class_losses(
    compact: Compact,
    row_weights: Sequence[Floats | None],
    parameters: Floats,
    gradient: Floats,
    workers: Workers,
) -> Callable[[], Floats]:
    """Return a function that gives the loss of each lane and adds to `gradient`."""
    signed = np.column_stack([signed_weights(compact.codes, lane) for lane in row_weights])
    trips = kernels.Trips(compact, compact.n_columns, compact.lone, len(row_weights))
    blocks = Blocks(compact.indptr, len(parameters), len(row_weights), workers)

    def add(first: int, last: int, loss: Floats, slope: Floats) -> None:
        trips.two_class(first, last, parameters, signed, loss, slope, None, None)

    def losses() -> Floats:
        loss = np.zeros(len(row_weights))
        blocks.add(add, loss, gradient)
        return loss

    return losses


def _multinomial_losses(
    compact: Compact,
    row_weights: Sequence[Floats | None],
    parameters: Floats,
    gradient: Floats,
    workers: Workers,
) -> Callable[[], Floats]:
    """The same for one problem with a class a lane. Its loss is put in the first."""
    loss = RowLoss(compact, compact.codes, row_weights[0], compact.width, workers)

    def losses() -> Floats:
        lanes = np.zeros(compact.width)
        lanes[0], gradient[:] = loss.value_and_gradient(parameters)
        return lanes

    return losses
