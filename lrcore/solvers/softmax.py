"""Dual ascent on one problem of three or more classes."""

import math
from functools import partial

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import Matrix
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Mask, Offsets
from lrcore.solvers.problem import NEGLIGIBLE, Solution, SolverOptions
from lrcore.solvers.pruning import drop_small_weights, softmax_savings
from lrcore.solvers.softmax_certificate import cost_of, floor_of
from lrcore.solvers.softmax_weights import DualWeights, TrainingRows, loops
from lrcore.solvers.stopping import Measure, Step

__all__ = ["Ascent", "centred", "first_bias"]

# The square of the constant feature that stands for the bias, over that of a typical row. A larger
# one balances the classes in fewer rounds, and shortens every step.
_BIAS_SHARE = 0.05
# Below this stiffness the rows hardly interact, so the bias may take up the rest of it.
_FREE_STIFFNESS = 0.25
# After the first round, steps overshoot by taking the shared features to be this much shorter.
_DAMPING = 0.7
# After a few passes most of the gap is in a few rows, such as like texts with unlike labels. So
# each later round begins with short sweeps, of this share of the rows, drawn by their gaps.
_PLAIN_PASSES = 3
_SHORT_SWEEP = 0.125
# A class is only sampled, and not listed, when its share could move no margin by this much.
_LEAST_PULL = 0.01


def first_bias(
    reach: Floats, stiffness: float, n_rows: int, has_bias: bool
) -> tuple[Floats, float]:
    """Return the bias to begin with, and the square of its feature, given each class's reach."""
    if not has_bias:
        return np.zeros(len(reach)), 0.0
    # A class without training rows has no best bias, so it takes no part.
    bias = np.log(reach, out=np.full(len(reach), loops.ABSENT), where=reach > 0)
    return bias, max(_BIAS_SHARE * stiffness, _FREE_STIFFNESS) / (float(reach.sum()) / n_rows)


def centred(bias: Floats, present: Mask) -> Floats:
    """Return a bias with a mean of 0 in the present classes, and no chance for the others."""
    # A row's margins then have a mean of 0 too, so its largest is no less.
    return np.where(present, bias - bias[present].mean(), NEGLIGIBLE)


class Ascent:
    """Shares for every row, with the weights and the bias that follow from them."""

    name = "dual"

    def __init__(
        self,
        rows: TrainingRows,
        options: SolverOptions,
        weights: DualWeights | None = None,
        seed: int = 0,
    ):
        listed, self.pruned = softmax_savings(rows, options.may_prune)
        self.weights = weights or DualWeights.zeros(rows, listed)
        self._options = options
        self._short_sweeps = [_SHORT_SWEEP] * options.limits.short_sweeps
        self.passes = 0.0
        self.bias = np.full(rows.width, loops.ABSENT, np.float32)
        self.imbalance = np.zeros(rows.width, np.float32)
        self.damping = 1.0
        self.least_share = _LEAST_PULL / (10 + rows.stiffness)
        self.gaps, self.costs = np.zeros((2, rows.matrix.n_rows), np.float32)
        self._rows = rows
        self._random = np.random.default_rng(seed)
        n_variates = rows.width + loops.VARIATE_SHIFTS
        self.variates = self._random.standard_exponential(n_variates, np.float32)
        reach = rows.class_reach[: rows.n_classes]
        self._present = (reach > 0) | (not options.bias)
        self.bias[: rows.n_classes], self.bias_square = first_bias(
            reach, rows.stiffness, len(rows.training), options.bias
        )

    def step(self) -> Step:
        """Improve every row, and estimate the relative gap before that."""
        training, most_passes = self._rows.training, self._options.max_passes or math.inf
        if _PLAIN_PASSES <= self.passes <= most_passes - 1 - sum(self._short_sweeps):
            for share in self._short_sweeps:
                ends, count = self.gaps[training].cumsum(dtype=np.float64), share * len(training)
                drawn = ends.searchsorted(np.arange(0.5, count) * (ends[-1] / count))
                self._sweep(training.take(drawn, mode="clip"), share)
        # The method of multipliers: this removes the penalty on the constant feature's weight.
        self.bias += self.bias_square * self.imbalance
        self._sweep(training, 1)
        self.damping = _DAMPING
        gap = float(self.gaps.sum(dtype=np.float64) / self.costs.sum(dtype=np.float64))
        return Step(self._options.out_of_passes(self.passes), [gap])

    def measure(self, certify: bool) -> dict[int, Measure]:
        """A model that is to be pruned is pruned here, so ascent cannot go on after that."""
        weights, penalty = self.weights, self._rows.problem.penalty
        certify = certify or self._options.out_of_passes(self.passes) is not None
        with Workers(self._options.threads) as workers:
            floor = 0.0
            if certify and self._rows.has_floor:
                floor = floor_of(weights, self._columns, self._options.bias, workers)
            if self.pruned:
                drop_small_weights(weights)
            if not certify:
                return {0: Measure(float(self.costs.sum(dtype=np.float64)) * penalty)}
            cost, bound = Measure.above(floor, cost_of(weights, self._model_bias(), workers))
        return {0: Measure(cost * penalty, bound)}

    def solution(self, report: FitReport) -> Solution:
        """Return the model as it was last measured."""
        rows, bias = self._rows, self._model_bias()
        own_bias = bias[: rows.n_classes]
        if self.pruned:
            return Solution.of_sparse(
                report, rows.matrix, rows.problem, self.weights.sparse(), own_bias
            )
        kept = self.weights.finished()
        return Solution(
            report, lambda: (kept.dense(), own_bias.copy()), partial(kept.margins, bias)
        )

    @cached_property
    def _columns(self) -> Matrix:
        return self._rows.columns(self._rows.counts > 0)

    def _model_bias(self) -> Floats:
        bias, classes = self.bias.astype(np.float64), slice(self._rows.n_classes)
        bias[classes] = centred(bias[classes], self._present)
        return bias

    def _sweep(self, rows: Offsets, passes: float) -> None:
        for window, run in self._rows.visit(self._random.permutation(rows)):
            loops.improve_rows(self.weights, window, run, self)
        self.passes += passes
