"""Pruning: when a model is too large to keep every weight, and which of them it keeps."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.simd import kernels
from lrcore.core.types import Floats, Ids, Offsets, Singles
from lrcore.solvers.problem import Fitted, Problem, Solution, SolverOptions
from lrcore.solvers.scaling import Scaled
from lrcore.solvers.softmax_weights import LISTED_CLASSES, DualWeights, TrainingRows

__all__ = ["drop_small_weights", "softmax_savings", "store_for"]

# With so few classes, most of the weights matter.
_FEW_CLASSES = 16
# A pruned softmax model drops a weight that moves no margin of a typical row by this much.
_LEAST_EFFECT = 0.1


def softmax_savings(rows: TrainingRows, may_prune: bool) -> tuple[bool, bool]:
    """Say whether rows list only a few of their classes, and whether the model is pruned."""
    size, limits = rows.conditioning, rows.limits
    must_prune = size.cells > limits.cells
    if size.n_classes <= _FEW_CLASSES or not (may_prune or must_prune):
        return False, False
    stored_cells = (int(np.count_nonzero(rows.counts > 1)) + rows.matrix.n_rows) * size.n_classes
    listed = stored_cells > limits.stored_cells and size.n_classes > 2 * LISTED_CLASSES
    large = size.n_features * size.n_classes > limits.unpruned_weights
    return listed, listed or must_prune or large


def drop_small_weights(weights: DualWeights) -> None:
    """Set to 0 the weights of a softmax model that move a margin too little to matter."""
    rows = weights.rows
    square = rows.squares.sum() / len(rows.training) or 1.0
    # Under a strong penalty all the weights are small, and the small ones still decide.
    least = _LEAST_EFFECT * rows.stiffness / (rows.stiffness + 10) / math.sqrt(square)
    _drop_small(weights.table, np.full(len(weights.table), least))
    value = math.sqrt(rows.squares.sum() / max(int(rows.counts.sum()), 1))
    _drop_small(weights.residuals, least / (rows.reach * value))


def _drop_small(table: Singles, least: Floats) -> None:
    """Set to 0 the numbers under their row's `least`, in blocks that stay in the cache."""
    step = 2**16 // table.shape[1] + 1
    for first in range(0, len(table), step):
        block = table[first : first + step]
        block *= np.abs(block) >= least[first : first + step, None].astype(np.float32)


# With several labels, sizes are in weights, features x labels. A fit that may be pruned is cut down
# past the first, and any fit past the second. The labels then have equal parts of the third.
_MOST_UNPRUNED_WEIGHTS = 2**25
_MOST_WEIGHTS = 2**27
_KEPT_WEIGHTS = 2**23
_MOST_BIAS_STEPS = 20


class AllWeights:
    """Every weight of every label."""

    def __init__(self, matrix: Scaled):
        self._matrix = matrix
        self._parameters: dict[int, NDArray[Any]] = {}

    def add(self, label: int, codes: Ids, fit: Fitted) -> FitReport:
        """Keep a label's model, and return the report on what was kept."""
        # An uncertified fit has no bound that rounding could spoil.
        estimated = fit.report.solver == "dual" and fit.report.bound is None
        self._parameters[label] = fit.parameters[:, 0].astype("f4" if estimated else "f8")
        return fit.report

    def solution(self, report: FitReport) -> Solution:
        by_label = [self._parameters.pop(label) for label in range(len(self._parameters))]
        return self._matrix.solution(Fitted(np.array(by_label).T, report))


class LargestWeights:
    """For each label, the weights that move the training margins most, and a refitted bias."""

    def __init__(
        self,
        original: Matrix,
        matrix: Scaled,
        problem: Problem,
        n_labels: int,
        options: SolverOptions,
    ):
        self._original = original
        self._matrix = matrix
        self._problem = problem
        self._options = options
        self._capacity = max(_KEPT_WEIGHTS // n_labels, 1)
        self._bias = np.empty(n_labels)
        self._kept: dict[int, tuple[Ids, Floats]] = {}

        compact = matrix.compact
        self._row_weights = compact.arrange(problem.row_weights)
        self._merged = matrix.merged().scaled(problem.column_scale)
        # A private feature takes the space of all the features that it stands for.
        self._sizes = np.r_[np.ones(compact.n_columns, np.int64), np.diff(self._merged.indptr)]
        self._worth = matrix.column_squares(self._row_weights) / self._sizes

    def add(self, label: int, codes: Ids, fit: Fitted) -> FitReport:
        """Keep the best of a label's model, and return the report on what was kept."""
        weights, report = fit.parameters[:-1, 0], fit.report
        chosen = self._choose(weights)
        self._kept[label] = self._by_feature(chosen, weights[chosen])
        self._bias[label] = fit.parameters[-1, 0]
        if len(chosen) == np.count_nonzero(weights):
            return report

        kept = np.zeros_like(fit.parameters)
        kept[chosen, 0] = weights[chosen]
        margins = self._matrix.margins(kept)[:, 0]
        if self._options.bias:
            self._bias[label] = self._best_bias(margins, codes, self._bias[label])
        if report.bound is None:
            return report
        kernels.two_class_losses(margins + self._bias[label], codes, losses := np.empty(len(codes)))
        sizes = np.abs(weights[chosen])
        cost = float((self._row_weights * losses).sum())
        cost += float((sizes * (self._problem.penalty * sizes / 2 + self._problem.l1)).sum())
        bound = max(1 - report.cost * (1 - report.bound) / cost, 0.0)
        spoilt = report.reason == "tol" and bound > self._options.tol
        reason = self._options.pruned_reason if spoilt else report.reason
        return replace(report, cost=cost, bound=bound, reason=reason)

    def solution(self, report: FitReport) -> Solution:
        bias, original = self._bias, self._original
        features, values = zip(*(self._kept.pop(label) for label in range(len(bias))), strict=True)
        indptr = offsets(np.array([len(each) for each in features]))
        weights = Matrix(
            indptr, np.concatenate(features), np.concatenate(values), original.n_features
        ).transposed()
        return Solution.of_sparse(report, original, self._problem, weights, bias)

    def _choose(self, weights: Floats) -> Offsets:
        """Return the numbers of the parameters to keep, in order."""
        effects = np.square(weights) * self._worth
        best = np.arange(len(effects))
        if len(effects) > self._capacity:
            best = np.argpartition(effects, -self._capacity)[-self._capacity :]
        best = best[np.lexsort((best, -effects[best]))]
        best = best[weights[best] != 0]
        return np.sort(best[np.cumsum(self._sizes[best]) <= self._capacity])

    def _by_feature(self, chosen: Offsets, weights: Floats) -> tuple[Ids, Floats]:
        """Restate parameters as the caller's features and their weights."""
        compact = self._matrix.compact
        cut = chosen.searchsorted(compact.n_columns)
        columns = chosen[:cut]
        merged = self._merged.take(chosen[cut:] - compact.n_columns).scaled(row_scale=weights[cut:])
        features = np.r_[compact.features[columns], merged.indices].astype(np.int32)
        return features, np.r_[weights[:cut] * self._matrix.column_scale[columns], merged.values]

    def _best_bias(self, margins: Floats, codes: Ids, bias: float) -> float:
        """Most small weights speak against a label, so losing them raises every margin."""
        positive, chances = (self._row_weights * codes).sum(), np.empty(len(codes))
        for _ in range(_MOST_BIAS_STEPS):
            kernels.sigmoids(margins + bias, chances)
            weighted = self._row_weights * chances
            curvature = (weighted * (1 - chances)).sum() + np.finfo(float).tiny
            step = float(np.clip(positive - weighted.sum(), -curvature, curvature) / curvature)
            bias += step
            if abs(step) < 0.01:
                break
        return bias


def store_for(
    original: Matrix, matrix: Scaled, problem: Problem, n_labels: int, options: SolverOptions
) -> AllWeights | LargestWeights:
    """Choose what to keep of a problem's weights. `original` is the caller's matrix."""
    most = _MOST_UNPRUNED_WEIGHTS if options.may_prune else _MOST_WEIGHTS
    if original.n_features * n_labels <= most:
        return AllWeights(matrix)
    return LargestWeights(original, matrix, problem, n_labels, options.of(problem))
