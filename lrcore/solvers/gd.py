"""Plain batch gradient descent. Two-class problems share each trip, one in each vector lane."""

from collections.abc import Sequence

import numpy as np

from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.simd import kernels
from lrcore.core.threads import Workers
from lrcore.core.types import Floats
from lrcore.solvers.compact import Compact
from lrcore.solvers.loss import RowLoss
from lrcore.solvers.memory import aligned_zeros
from lrcore.solvers.problem import Fitted, Problem, SolverOptions
from lrcore.solvers.stopping import Measure, Step

__all__ = ["GradientDescent", "counts_as_repeats"]

# Reading values makes a trip about this much longer than reading columns alone.
_COST_OF_VALUES = 1.25


def counts_as_repeats(matrix: Matrix) -> Matrix:
    """Write each count as that many entries of 1, if that makes trips shorter.

    Rows then repeat columns, so the result is good for margins and gradients and nothing else.
    """
    counts, most = matrix.values, _COST_OF_VALUES * len(matrix.indices)
    if counts is None or not 0 <= counts.min(initial=0) <= counts.max(initial=0) <= most:
        return matrix
    repeats = counts.astype(np.int64)
    if repeats.sum() > most or not np.array_equal(repeats, counts):
        return matrix
    indptr = offsets(repeats)[matrix.indptr]
    return Matrix(indptr, matrix.indices.repeat(repeats), None, matrix.n_features)


class GradientDescent:
    """Two-class problems side by side in one array of parameters, or one with a class a lane.

    `measure` finds the gradient that the next `step` follows, so the two must alternate.
    """

    name = "gd"

    def __init__(
        self,
        compact: Compact,
        problems: Sequence[Problem],
        options: SolverOptions,
        workers: Workers,
    ):
        self.passes = 0.0
        self._compact, self._options, self._workers = compact, options, workers
        self._problems = dict(enumerate(problems))
        self._lay_out([compact.parameters(problem.start) for problem in problems])
        if not options.bias:
            self._parameters[-1] = 0

    def _lay_out(self, starts: list[Floats]) -> None:
        compact, problems = self._compact, self._problems.values()
        shape = len(starts[0]), len(starts) * compact.width
        self._parameters = np.concatenate(starts, axis=1, out=aligned_zeros(*shape, np.float64))
        self._gradient = aligned_zeros(*shape, np.float64)
        self._squares = np.square(self._parameters[:-1]).sum(axis=0)
        self._penalties = np.repeat([float(p.penalty) for p in problems], compact.width)
        l1 = np.repeat([float(p.l1) for p in problems], compact.width)
        self._l1 = l1 if l1.any() else None
        weights = np.column_stack([compact.arrange(p.row_weights) for p in problems])
        self._loss = RowLoss(
            compact,
            compact.codes,
            weights,
            compact.width,
            self._workers,
            self._options.limits.block_work,
        )

    def measure(self, certify: bool) -> dict[int, Measure]:
        """One trip. There is never a bound."""
        lanes = self._loss.add_gradient(self._parameters, self._gradient)
        lanes += self._penalties * self._squares / 2
        if self._l1 is not None:
            lanes += self._l1 * np.abs(self._parameters[:-1]).sum(axis=0)
        costs = lanes.tolist() if self._compact.width == 1 else [sum(lanes.tolist())]
        return dict(zip(self._problems, map(Measure, costs), strict=True))

    def step(self) -> Step:
        rate, bias_rate = self._options.rate, self._options.rate * self._options.bias
        kernels.gradient_step(
            self._parameters, self._gradient, rate, bias_rate, self._penalties, self._squares
        )
        if self._l1 is not None:
            weights = self._parameters[:-1]
            weights -= np.clip(weights, -rate * self._l1, rate * self._l1)
            self._squares = np.square(weights).sum(axis=0)
        self.passes += 1
        return Step(self._options.out_of_passes(self.passes))

    def remove(self, reports: dict[int, FitReport]) -> dict[int, Fitted]:
        """Return the models that have ended, and give up their lanes."""
        parts = np.hsplit(self._parameters, len(self._problems))
        models = dict(zip(self._problems, parts, strict=True))
        self._problems = {i: problem for i, problem in self._problems.items() if i not in reports}
        if self._problems:
            self._lay_out([models[i] for i in self._problems])
        return {i: Fitted(models[i].copy(), report) for i, report in reports.items()}
