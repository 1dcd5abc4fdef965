"""Update a blend that has its Counts, as docs/updating.md explains.

Naive Bayes is worked out anew from the old and the new counts. What is left of the old weights is
the regression. That goes on to fit the new rows, and to keep its answers to made-up old ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.cached import cached_property
from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import Matrix, dense, offsets, runs
from lrcore.core.shards import Shard
from lrcore.core.sparse import added, placed, times_rows
from lrcore.core.types import Floats, Mask, Picked
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset
from lrcore.model.counts import Counts
from lrcore.model.model import Model
from lrcore.model.weights import DenseWeights, SparseWeights, Weights
from lrcore.solvers.around import Anchor, solve_around
from lrcore.solvers.memory import require_memory
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.solvers.summed import SummedLoss
from lrcore.targets.task import Task
from lrcore.train.bayes import Evidence, FeatureCounts
from lrcore.train.blend import score_held_out
from lrcore.train.inheriting import widened
from lrcore.train.learner import MarginsOf, Training
from lrcore.train.mixing import HeldOut, Mix, Prior, fit_mix
from lrcore.train.trials import rough, trial_folds
from lrcore.train.updating import CURVATURE, columns_as_seen
from lrcore.train.weighting import ColumnStatistics

__all__ = ["Earlier", "counts_of", "rehearsed"]

_LARGEST_BYTE, _CACHED_NUMBERS = 255, 2**15
_FEW_CLASSES = 4  # up to so many, a full table of counts is as small as a sparse one, and quicker
# The made-up rows are at most this many times the new ones, or a few thousand, and are not large.
_TIMES_THE_NEW, _FEW_ROWS, _MOST_CELLS = 2, 4000, 2**22
_COMMONEST = 0.99  # share of a class's rows
_OFF = 1e3  # a margin so far below the others has no probability


def counts_of(statistics: ColumnStatistics, mix: Mix) -> Counts | None:
    """Round the counts to whole rows, unless the rows are so light that little would be left."""
    inside, rows = statistics.inside, statistics.feature_rows
    if statistics.support is not rows and 2 * rows.sum() < statistics.support.sum():
        return None
    places = np.flatnonzero(rows > _LARGEST_BYTE)
    if isinstance(inside, Matrix):
        small, large = _of_many(inside, np.uint8), _of_many(inside.take(places), np.uint32)
    else:
        small = _of_two(rows, inside, np.uint8)
        large = _of_two(rows[places], inside[places], np.uint32)
    return Counts(small, places, large, statistics.class_rows, mix.amounts, mix.shifts)


def _of_many(inside: Matrix, kind: type[np.integer]) -> Weights:
    values = _round(inside.entry_values, np.empty(len(inside.indices), kind))
    if inside.n_features > _FEW_CLASSES:
        return SparseWeights(inside.indptr, inside.indices, values, inside.n_features)
    table = np.zeros((inside.n_rows, inside.n_features), kind)
    table[inside.entry_rows, inside.indices] = values
    return DenseWeights(table)


def _of_two(rows: Floats, inside: Floats, kind: type[np.integer]) -> Weights:
    table = np.empty((len(rows), 2), kind)
    for run in runs(len(rows), 1, _CACHED_NUMBERS):
        _round(rows[run] - inside[run, 0], table[run, 0])
        _round(inside[run, 0], table[run, 1])
    return DenseWeights(table)


def _round(counts: Floats, out: NDArray[Any]) -> NDArray[Any]:
    return np.clip(counts + 0.5, 0, np.iinfo(out.dtype).max, out=out, casting="unsafe")


@dataclass(frozen=True, eq=False)
class Earlier:
    """An earlier blend, taken apart. Its features are the data's columns, and then its others."""

    vocabulary: Vocabulary
    known: Mask
    counts: Matrix
    """(n_features, n_classes)"""
    class_rows: Floats
    regression: tuple[Floats, Floats]
    mix: Mix

    @classmethod
    def of(cls, old: Model, data: Dataset) -> "Earlier":
        assert old.counts is not None
        counts, task = old.counts, data.task
        table, (amount, *of_bayes) = Matrix.of_dense(counts.table()), counts.amounts
        statistics = _statistics(table, counts.class_rows, old.task)
        every = np.ones(table.n_rows, np.bool_)
        bayes = FeatureCounts(old.task, statistics, every, old.vocabulary.single_words).evidence
        weights = added(old.weights.dense(), bayes.table(-np.array(of_bayes)))
        base = old.task.margins_of_shares(statistics.shares())
        bias = base + (old.bias - base - counts.shifts) / amount
        regression = widened(replace(old, weights=DenseWeights(weights / amount), bias=bias), task)
        shifts = widened(replace(old, bias=counts.shifts), task).bias

        vocabulary, ids = data.vocabulary.united(old.vocabulary)
        known = np.zeros(len(vocabulary), np.bool_)
        known[ids], more = True, (0, len(task.classes) - len(old.classes))
        order = np.argsort(ids)
        spread = placed(table.take(order), known, len(known))
        assert isinstance(spread, Matrix)
        return cls(
            vocabulary,
            known,
            replace(spread, n_features=len(task.classes)),
            np.pad(counts.class_rows, more),
            (
                dense(placed(regression.weights.of_features(order), known, len(known))),
                regression.bias,
            ),
            Mix(counts.amounts, shifts),
        )

    def made_up(self, share: float) -> tuple[Matrix, Floats]:
        """Deal each class's features at random to a share of its rows. Return their weights too."""
        random, counts = np.random.RandomState(len(self.known)), self.counts
        sizes = np.ceil(self.class_rows * share).astype(np.int64)
        rates = np.minimum(counts.entry_values / self.class_rows[counts.indices], _COMMONEST)
        # Some draws fall on a row that has the feature already.
        draws = -np.log1p(-rates) * sizes[counts.indices] + random.random_sample(len(rates))
        each = partial(np.repeat, repeats=draws.astype(np.int64))
        starts, width = offsets(sizes), counts.n_rows
        cells = random.randint(each(sizes[counts.indices]), dtype=np.int64) * width
        cells += each(starts[counts.indices] * width + counts.entry_rows)
        cells.sort()
        cells = np.delete(cells, np.flatnonzero(cells[1:] == cells[:-1]))
        indptr = cells.searchsorted(np.arange(starts[-1] + 1) * width)
        matrix = Matrix(indptr, (cells % width).astype(np.int32), None, width)
        return matrix, np.repeat(self.class_rows / sizes.clip(1), sizes)


def _statistics(counts: Matrix, class_rows: Floats, task: Task) -> ColumnStatistics:
    rows = counts.times(np.ones((len(class_rows), 1)))[:, 0]
    inside = counts if task.is_softmax else dense(counts)[:, 1:]
    return ColumnStatistics(float(class_rows.sum()), class_rows, rows, rows, inside)


@dataclass(frozen=True, eq=False)
class _Rehearsal:
    """An earlier blend and some new rows."""

    earlier: Earlier
    training: Training

    @cached_property
    def kept(self) -> Mask:
        known, kept = self.earlier.known, self.training.kept
        return known | np.pad(kept, (0, len(known) - len(kept)))

    @cached_property
    def old(self) -> ColumnStatistics:
        return _statistics(self.earlier.counts, self.earlier.class_rows, self.training.rows.task)

    @cached_property
    def statistics(self) -> ColumnStatistics:
        """Of the old rows and the new."""
        new, size = self.training.statistics, len(self.kept)
        rows = np.pad(new.feature_rows, (0, size - len(new.feature_rows)))
        inside = placed(new.inside, slice(len(new.feature_rows)), size)
        return self.old + ColumnStatistics(new.rows, new.class_rows, rows, rows, inside)

    @cached_property
    def evidence(self) -> Evidence:
        task, words = self.training.rows.task, self.earlier.vocabulary.single_words
        return FeatureCounts(task, self.statistics, self.kept, words).evidence

    @property
    def base(self) -> Floats:
        return self.training.rows.task.margins_of_shares(self.statistics.shares())

    def regression(self, penalty: float, options: SolverOptions) -> tuple[Parameters, FitReport]:
        """Move the weights of the new rows' features. The bias is returned less the `base`."""
        training, old, (weights, bias) = self.training, self.old, self.earlier.regression
        rows, task, new = training.rows, training.rows.task, training.statistics
        columns = np.flatnonzero(self.kept[: len(new.support)] & (new.feature_rows > 0))
        require_memory(len(columns), 0, task.width, options.solver)
        size = old.feature_rows.sum() + old.rows * task.width
        share = min(max(_TIMES_THE_NEW * new.rows, _FEW_ROWS) / old.rows, _MOST_CELLS / size, 1)
        ones, row_weights = self.earlier.made_up(share)
        matrix = ones.scaled(unit_rows=True)
        margins = matrix.times(weights) + bias
        chances = task.probabilities(margins - _OFF * (old.class_rows[-task.width :] == 0))
        anchor = Anchor(matrix.take_columns(columns), row_weights, margins, chances)

        square = old.rows / (old.feature_rows.sum() or 1)
        # The old rows that are not made up add to the penalty instead.
        held = (1 - share) * CURVATURE / len(task.classes) * square * old.feature_rows[columns]
        spreads = np.append(((penalty or 1) / self.evidence.scale[columns] ** 2 + held) ** -0.5, 1)
        layout = rows.shards.share((columns, self.kept[: len(new.support)].astype(np.float64)))
        loss = SummedLoss(rows.shards.map(columns_as_seen, task, layout), training.weights)
        centre = np.vstack([weights[columns], bias])
        change, report = solve_around(loss, task, centre, spreads, options, anchor)
        weights = weights.copy()
        weights[columns] += change[:-1]
        return (weights, bias + change[-1] - self.base), report


def rehearsed(
    earlier: Earlier,
    training: Training,
    priors: Sequence[Prior],
    penalty: float,
    options: SolverOptions,
) -> tuple[Mask, ColumnStatistics, Mix, Parameters, FitReport]:
    """Return which features the updated blend has, the statistics of all rows, and its fit."""
    whole = _Rehearsal(earlier, training)
    mix = _mix(whole, priors, penalty, options)
    (weights, bias), report = whole.regression(penalty, options)
    weights = times_rows(weights, mix.amounts[0], reuse=True)
    table = added(weights, whole.evidence.table(mix.amounts[1:]), reuse=True)
    bias = bias * mix.amounts[0] + whole.base + mix.shifts
    return whole.kept, whole.statistics, mix, (table, bias), report


def _mix(whole: _Rehearsal, priors: Sequence[Prior], penalty: float, options: SolverOptions) -> Mix:
    """Average the old mix with that of inner folds, as far as the new rows stand for all rows."""
    earlier, training, task = whole.earlier, whole.training, whole.training.rows.task
    new, every = training.statistics, whole.statistics
    present = new.class_rows > 0
    factors = np.minimum(every.shares() / np.where(present, new.shares(), 1), 1)
    part = (factors * new.class_rows).sum() / every.rows * every.shares()[present].sum() ** 2
    trainings, sample = trial_folds(training)
    inner: list[MarginsOf] = [
        partial(_margins, own.regression(penalty, rough(options))[0], own.evidence, own.kept)
        for own in map(partial(_Rehearsal, earlier), trainings)
    ]
    if not (scored := score_held_out(training, inner, sample, lambda rows: rows)):
        return earlier.mix
    base, old = whole.base + earlier.mix.shifts, earlier.mix
    factors /= np.concatenate([run.weights for run in scored]).mean()
    cells = [
        HeldOut.of(task, truth, weights * factors[truth], keys, margins, base, old)
        for truth, weights, keys, margins in scored
    ]
    found = fit_mix(HeldOut.joined(cells), task, priors, bool(present.all()))
    return Mix(old.amounts + part * (found.amounts - old.amounts), old.shifts + part * found.shifts)


def _margins(
    regression: Parameters, evidence: Evidence, kept: Mask, shard: Shard, rows: Picked
) -> Floats:
    """Score the regression, and then each component of naive Bayes."""
    (weights, bias), matrix = regression, replace(shard.matrix.take(rows), n_features=len(kept))
    margins = np.array([matrix.times(weights), *evidence.margins(np.eye(3), matrix)])
    margins *= matrix.unit_factors(kept.astype(np.float64))[:, np.newaxis]
    margins[0] += bias
    return margins
