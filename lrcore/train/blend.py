"""The `blend` weighting: logistic regression and naive Bayes, mixed and calibrated.

Naive Bayes is the better model of short or few texts, and logistic regression of long or many.
Both are linear in the same rows, the presence of features brought to unit length, so any mix of
them is still one weight vector. The mix is fitted on inner folds of the training rows, which also
makes the probabilities calibrated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lrcore.core.matrix import Matrix
from lrcore.core.task import one_label_task
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Ids, Mask, Offsets
from lrcore.solvers.problem import Problem, Solution, SolverOptions
from lrcore.solvers.solve import solve
from lrcore.train.components import N_COMPONENTS, Bayes, base_margins, blended_parameters, mix_of
from lrcore.train.mixing import Mix
from lrcore.train.weighting import ColumnStatistics, Weighting

__all__ = ["BLEND_ROWS", "Blender", "inner_folds", "inner_options", "row_signatures"]

BLEND_ROWS = Weighting(presence=True, unit_rows=True)
"""The rows that a blend's weights multiply."""

_INNER_FOLDS = 5
# The inner fits only settle the mix, so their tolerance is this much looser, up to a limit.
_INNER_SLACK = 1000
_LOOSEST_INNER_TOL = 1e-3
# With fewer distinct rows than this, inner folds would mislead, and the prior stands.
_FEWEST_ROWS = 20
# Held-out rows, besides those of the largest class, that settle the mix's few numbers.
_ENOUGH_ROWS = 4000


@dataclass(frozen=True, eq=False)
class _Trained:
    """The components as trained on one set of rows, with a regression for each penalty."""

    bayes: Bayes
    base: Floats
    regressions: list[Solution]
    bayes_margins: Floats

    def margins(self, regression: Solution) -> Floats:
        """(n_rows, width, N_COMPONENTS): every component's margins."""
        return np.dstack([regression.margins() - self.base, self.bayes_margins])

    def blended(self, regression: Solution, mix: Mix) -> Solution:
        bayes, base = self.bayes, self.base
        margins = mix.of(self.margins(regression)) + mix.shifts + base
        return Solution(
            regression.report,
            lambda: blended_parameters(*regression.parameters(), bayes, base, mix),
            lambda rows=None: margins if rows is None else margins[rows],
        )


@dataclass(frozen=True, eq=False)
class Blender:
    """Fits blends on one matrix of ones, a blend for each penalty."""

    presence: Matrix
    words: Mask
    """Marks the columns that are single words."""
    codes: Ids
    n_classes: int
    penalties: Sequence[float]
    keep: Callable[[ColumnStatistics], Mask]
    """Chooses the features to use, given the statistics of the training rows."""
    options: SolverOptions

    def fit(self, row_weights: Floats | None, statistics: ColumnStatistics) -> list[Solution]:
        """Return weights for `BLEND_ROWS`, given the training rows and their statistics."""
        weights = np.ones(len(self.codes)) if row_weights is None else row_weights
        signatures = row_signatures(self.presence, statistics)
        folds = inner_folds(signatures, self.codes, weights > 0)
        whole, components = self._train_all(weights, statistics, folds)
        rows = np.concatenate([np.empty(0, np.int64), *folds])
        held_out = (self.codes[rows], weights[rows], signatures[rows])
        return [
            whole.blended(regression, mix_of(margins, whole.base, *held_out, self.options.bias))
            for regression, margins in zip(whole.regressions, components, strict=True)
        ]

    def _train_all(
        self, weights: Floats, statistics: ColumnStatistics, folds: Sequence[Offsets]
    ) -> tuple[_Trained, Floats]:
        """Train on all the rows and, beside that, score each inner fold's rows without them."""
        side_by_side = min(self.options.threads, 1 + len(folds))
        options = replace(self.options, threads=self.options.threads // side_by_side)
        tasks: list[Callable[[], Any]] = [partial(self._train, weights, statistics, options)]
        tasks += [partial(self._score, weights, rows, inner_options(options)) for rows in folds]
        with Workers(side_by_side) as workers:
            whole, *scored = workers.map(lambda task: task(), tasks)
        no_rows = np.empty((len(self.penalties), 0, len(whole.base), N_COMPONENTS))
        return whole, np.concatenate([no_rows, *scored], axis=1)

    def _score(self, weights: Floats, rows: Offsets, options: SolverOptions) -> Floats:
        """Train without `rows`, and return their components' margins at each penalty."""
        weights = weights.copy()
        weights[rows] = 0
        statistics = ColumnStatistics.of(self.presence, self.codes, self.n_classes, weights)
        trained = self._train(weights, statistics, options)
        return np.array([trained.margins(regression)[rows] for regression in trained.regressions])

    def _train(
        self, weights: Floats, statistics: ColumnStatistics, options: SolverOptions
    ) -> _Trained:
        kept = self.keep(statistics)
        bayes = Bayes.of(statistics, kept, self.words)
        # Lengths count the kept features, so a row with none is empty at any length.
        lengths = np.maximum(self.presence.row_norms(kept.astype(np.float64)), 1)
        values = bayes.scale[self.presence.indices]
        values /= np.repeat(lengths, np.diff(self.presence.indptr))
        problems = [Problem(penalty, row_weights=weights) for penalty in self.penalties]
        matrix = replace(self.presence, values=values)
        task = one_label_task(range(self.n_classes))
        regressions = solve(matrix, self.codes, task, problems, options)
        base = base_margins(statistics.class_rows) * options.bias
        margins = bayes.margins(self.presence) / lengths[:, np.newaxis, np.newaxis]
        return _Trained(bayes, base, regressions, margins)


def inner_options(options: SolverOptions) -> SolverOptions:
    """Loosen the tolerance for the inner fits."""
    loose = min(options.tol * _INNER_SLACK, _LOOSEST_INNER_TOL)
    return replace(options, tol=max(options.tol, loose))


def row_signatures(presence: Matrix, statistics: ColumnStatistics) -> Offsets:
    """Hash each row by how common its features are in training.

    Equal rows get equal hashes, whatever the order of the rows and the columns, and whatever the
    held-out rows hold. The terms are small whole numbers, so that their sums are exact.
    """
    bits = np.rint(statistics.support).view(np.uint64)
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0x9E3779B97F4A7C15)
    terms = (bits >> np.uint64(38)).astype(np.float64)
    return presence.times(terms[:, np.newaxis])[:, 0].astype(np.int64)


def inner_folds(signatures: Offsets, codes: Ids, training: Mask) -> list[Offsets]:
    """Return the rows to hold out in turn, in as few folds as the mix needs.

    Copies of a row stay together, as they would if they were one row with a larger weight.
    """
    if len(np.unique(signatures[training])) < _FEWEST_ROWS:
        return []
    folds = []
    counts = np.bincount(codes[training], minlength=codes.max() + 1)
    minor_rows = 0
    for fold in range(_INNER_FOLDS):
        held_out = training & (signatures % _INNER_FOLDS == fold)
        # A class is never held out whole, as no model could then be trained for it.
        held_out &= (np.bincount(codes[held_out], minlength=len(counts)) < counts)[codes]
        if held_out.any() and minor_rows < _ENOUGH_ROWS:
            folds.append(np.flatnonzero(held_out))
            minor_rows += int(np.count_nonzero(codes[held_out] != counts.argmax()))
    return folds
