"""Update an earlier model with new rows, as docs/updating.md explains.

This serves any model, with or without Counts. How many of its rows had a feature is estimated from
the new rows, and the more they were, the less that feature's weights move.
"""

from dataclasses import dataclass, replace

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import Matrix, dense
from lrcore.core.shards import Shard, Shards
from lrcore.core.sparse import DenseOrSparse, added, has_weight, placed, times_rows
from lrcore.core.types import Floats, Ids, Mask, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.solvers.around import solve_around
from lrcore.solvers.memory import require_memory
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.solvers.summed import SummedLoss
from lrcore.targets.task import Task
from lrcore.train.bayes import row_energy
from lrcore.train.continuing import Continuation
from lrcore.train.learner import Linear, Training

__all__ = ["CURVATURE", "Update", "columns_as_seen", "is_correctable", "needs_fresh_fit"]

# A typical row's curvature, over all its margins. It turns the old rows into a precision.
CURVATURE = 0.3
# A fit's penalty and smoothing are worth so many rows of a feature. Both fits had them, so the
# weights of rare features add up, and those of common ones are averaged.
_PRIOR_ROWS = 3.0
# The correction learns much of what the fresh fit does, so only this part of that is taken.
_FRESH_PART = 0.7
# The correction holds a dozen dense tables of its features by the margins.
_FEW_MARGINS, _MOST_CELLS = 16, 2**22
# A sparse model takes only the changes that move a typical row's margin this far.
_LEAST_MOVE = 0.01
_LEAST_VARIANCE = 1e-12


def needs_fresh_fit(training: Training, mixes: bool) -> bool:
    """Whether the new rows can be fitted alone, and that gives what the correction does not."""
    is_plain = not (mixes or training.settings.l1) and is_correctable(training)
    n_classes = int(np.count_nonzero(training.statistics.class_rows))
    return not is_plain and n_classes > (0 if training.rows.task.is_multi_label else 1)


def is_correctable(training: Training) -> bool:
    """Whether there is room for dense tables of the new rows' features."""
    width, n_features = training.rows.task.width, np.count_nonzero(training.statistics.support)
    return bool(width <= _FEW_MARGINS or width * n_features <= _MOST_CELLS)


@dataclass(frozen=True, eq=False)
class Update:
    """An earlier model, the new rows, and perhaps the weights of a `fresh` fit to those alone."""

    earlier: Continuation
    training: Training
    fresh: Linear | None

    @cached_property
    def used(self) -> Mask:
        """Marks the data's columns that the updated model has."""
        is_new = np.ones(len(self.earlier.known), np.bool_)
        if self.earlier.is_thinned:
            is_new = self._counts > 1
        if self.fresh is not None and self.training.settings.l1:
            is_new &= has_weight(self._fresh_weights)
        return self.earlier.known | (self.training.kept & is_new)

    @cached_property
    def norm_scale(self) -> Floats | None:
        """The old features keep theirs, and a new one gets that of the rarest."""
        scale, ids = self.earlier.old.norm_scale, self.earlier.old_ids
        return None if scale is None else np.append(scale, scale.max(initial=1))[ids] * self.used

    @cached_property
    def continuation(self) -> Continuation:
        """The features that a thinned model gains make its rows longer, so its weights grow too."""
        old, scale = self.earlier.old, self.norm_scale
        if scale is None or not self.earlier.is_thinned:
            return self.earlier
        squares = self.training.statistics.feature_rows * np.square(scale)
        longer = np.sqrt(squares.sum() / (squares[self.earlier.known].sum() or squares.sum() or 1))
        weights = old.weights.stretched(np.full(old.task.width, longer or 1))
        return replace(self.earlier, old=replace(old, weights=weights))

    def old_rows(self, features: Vocabulary) -> Floats:
        """Estimate how many of the old rows had each of the updated model's features."""
        counts = self._counts[self.earlier.known]
        n_unseen = len(self.earlier.old.vocabulary) - np.count_nonzero(counts)
        unseen = max(self.times * np.count_nonzero(counts == 1) / (n_unseen or 1), 1)
        rows = np.where(self._counts > 0, self._old_rows, unseen)
        return np.append(rows, unseen)[self.training.rows.header.vocabulary.locate(features)]

    def parts(self, penalty: float, options: SolverOptions) -> tuple[list[Parameters], FitReport]:
        """Return the old model as averaged with the fresh one, and then the correction to it."""
        weights, bias = self.continuation.start(self.used)
        no_weights = placed(Matrix.of_dense(np.zeros((0, len(bias)))), slice(0), len(self.used))
        averaging = correction = no_weights, np.zeros(len(bias))
        corrects = self.fresh is None or is_correctable(self.training)
        if self.fresh is not None:
            averaging = self._averaging(weights, _FRESH_PART if corrects else 1)
            report = self.fresh.report
        if corrects:
            correction, report = self._correction(weights, bias, penalty, options)
        first, second = (
            (own, self._held(own, by) * options.bias) for own, by in (averaging, correction)
        )
        return [(added(weights, first[0]), bias + first[1]), second], report

    def _averaging(self, weights: DenseOrSparse, part: float) -> Parameters:
        """Return the change toward the fresh fit, which knows only the classes of the new rows."""
        task, (lost, gained) = self.training.rows.task, self._shares() * part
        has_rows = np.sign(self.training.statistics.class_rows[-task.width :])
        change = added(times_rows(weights, -lost), times_rows(self._fresh_weights, gained))
        change = change.scaled(has_rows) if isinstance(change, Matrix) else change * has_rows
        # What it adds to all of those alike means nothing to a softmax of them.
        common = self.of_mean_row(change, 0 * has_rows).sum() / has_rows.sum()
        return change, -common * has_rows * task.is_softmax

    @cached_property
    def _fresh_weights(self) -> DenseOrSparse:
        assert self.fresh is not None
        return self.fresh.parameters()[0]

    @cached_property
    def times(self) -> float:
        """How many times the new rows the old ones are."""
        return self.earlier.rows(self.training.statistics) / self.training.statistics.rows

    @cached_property
    def _counts(self) -> Ids:
        """How many of the new rows have each column, whatever their weights."""
        shards = self.training.rows.presence().shards
        return shards.map(Shard.rows_with, self.training.weights).sum()

    @cached_property
    def _old_rows(self) -> Floats:
        """For each column. By Good and Turing, as many other rows have a rare one less often."""
        statistics, known = self.training.statistics, self.earlier.known
        rows, again = self._counts, np.zeros(len(known))
        for among in (known, ~known) if self.earlier.is_thinned else (known,):
            once, twice = (np.count_nonzero(among & (rows == count)) for count in (1, 2))
            again[among] = np.maximum(rows[among] - 1 + min((2 * twice + 1) / (once + 2), 1), 0)
        again *= self.times * statistics.feature_rows / rows.clip(1)
        return np.maximum(again, known, out=again)

    @cached_property
    def _columns(self) -> Offsets:
        """Those that the correction moves."""
        return np.flatnonzero(self.used & (self.training.statistics.feature_rows > 0))

    @cached_property
    def _shards(self) -> Shards[Shard]:
        rows = self.training.rows
        layout = rows.shards.share((self._columns, self.norm_scale))
        return rows.shards.map(columns_as_seen, rows.task, layout)

    @cached_property
    def _means(self) -> Floats:
        """Each of the `_columns`' mean value in the rows that have it, above its mean square."""
        sums: Floats = self._shards.map(_column_sums, self.training.weights).sum()
        return sums / self.training.statistics.feature_rows[self._columns]

    def _correction(
        self, weights: DenseOrSparse, bias: Floats, penalty: float, options: SolverOptions
    ) -> tuple[Parameters, FitReport]:
        """Fit the old model's errors. The old rows add to the penalty on each change."""
        task, columns, (_, squares) = self.training.rows.task, self._columns, self._means
        require_memory(len(columns), 0, task.width, options.solver)
        curvature = CURVATURE / (task.width if task.is_softmax else 2)
        held = np.append(self._old_rows[columns] * squares, self.times * self.training.total_weight)
        spreads = (np.append((penalty or 1) / self._variances(), 0) + curvature * held) ** -0.5
        spreads[-1] *= options.bias
        own = dense(weights.take(columns)) if isinstance(weights, Matrix) else weights[columns]
        loss = SummedLoss(self._shards, self.training.weights)
        change, report = solve_around(loss, task, np.vstack([own, bias]), spreads, options)
        table: DenseOrSparse = change[:-1]
        if isinstance(weights, Matrix):
            moves = abs(change[:-1]) * np.sqrt(squares)[:, np.newaxis]
            table = Matrix.of_dense(change[:-1] * (moves >= _LEAST_MOVE))
        return (placed(table, columns, len(self.used)), change[-1]), report

    def _variances(self) -> Floats:
        """Return how freely each weight would move at a penalty of 1, with no old rows."""
        training, columns, new = self.training, self._columns, self.training.statistics
        if training.settings.weighting != "blend":
            scale = (
                np.ones(len(self.used)) if training.column_scale is None else training.column_scale
            )
            return np.square(scale[columns]) + _LEAST_VARIANCE
        rows, feature_rows = new.rows * (1 + self.times), new.feature_rows + self._old_rows
        rarity = np.square(replace(new, rows=rows, feature_rows=feature_rows).idf()[columns])
        energy = (new.feature_rows[columns] * self._means[1] * rarity).sum() / new.rows
        return np.asarray(rarity * (row_energy(training.rows.task) / (energy or 1)))

    def _shares(self) -> Floats:
        """Return the part that each old weight loses, above the part it gains of a fresh one."""
        old, new = self._old_rows, self.training.statistics.feature_rows
        shares = np.array([new, new + _PRIOR_ROWS]) / (old + new + _PRIOR_ROWS)
        # Only a prior gives a weight to a word that no row has.
        of_prior = np.where(self.earlier.known, 1 / (self.times + 1), 1)
        return np.where(new > 0, shares, of_prior) * (self.used & self.training.kept)

    def of_mean_row(self, weights: DenseOrSparse, bias: Floats) -> Floats:
        """Return the margins that some parameters give to the mean old row."""
        row, columns = np.zeros(len(self.used)), self._columns
        row[columns] = self._old_rows[columns] * self._means[0]
        row /= self.times * self.training.total_weight
        if isinstance(weights, Matrix):
            return weights.column_sums(row) + bias
        return np.asarray(np.einsum("f,fk", row, weights) + bias)

    def _held(self, change: DenseOrSparse, shift: Floats) -> Floats:
        """Return a shift of the bias under which the mean old row keeps most of its old margins.

        Each weight is held by itself, so new rows of mostly one class would move them all its way.
        """
        moved = self.of_mean_row(change, shift)[: self.earlier.n_old_classes]
        moved -= moved.mean() * self.training.rows.task.is_softmax
        return shift - np.pad(moved, (0, len(shift) - len(moved))) * self.times / (self.times + 1)


def columns_as_seen(shard: Shard, task: Task, layout: tuple[Offsets, Floats | None]) -> Shard:
    """Return some columns as the weights meet them."""
    columns, norm_scale = layout
    matrix = shard.matrix.take_columns(columns)
    if norm_scale is not None:
        matrix = matrix.scaled(row_scale=shard.matrix.unit_factors(norm_scale))
    return replace(shard, matrix=matrix, codes=task.for_solvers(shard.codes))


def _column_sums(shard: Shard, weights: Floats) -> Floats:
    return np.array([own.column_sums(weights) for own in (shard.matrix, shard.matrix.squared())])
