"""Naive Bayes as a learner, and the column scale that it suggests to the regression.

A feature's *ratio* for a class is the log of how much more often it occurs inside the class than
outside it. With many classes, only the pairs of feature and class that occur get a weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.matrix import Matrix
from lrcore.core.shards import Shard
from lrcore.core.sparse import DenseOrSparse, times_rows
from lrcore.core.types import Floats, Mask, Picked
from lrcore.solvers.problem import SolverOptions
from lrcore.targets.task import Task
from lrcore.train.learner import Components, Training
from lrcore.train.mixing import Prior
from lrcore.train.weighting import ColumnStatistics

__all__ = ["Evidence", "FeatureCounts", "NaiveBayes", "row_energy", "telling_scale"]

# Every rate is raised by this many entries out of all. Smoothing the rates, and not the counts,
# keeps a rare feature from favouring a small class.
_SMOOTHING = 2.0
# The mean squared length of the regression's rows, set so that a penalty of 1 suits most corpora.
_ROW_ENERGY = 50.0
# A label is on few of the rows, and is often left off a row that it fits, so it needs more care.
# So do soft labels, which leave no row without a pull on the weights.
_CAREFUL_ROW_ENERGY = 15.0


class NaiveBayes:
    """The learner that only counts. It is the better model of short or few texts."""

    priors = (
        Prior(0.7, 1.0, least=0.0),  # all its features
        Prior(0.5, 1.0),  # its single words, whose evidence the n-grams partly repeat
        Prior(0.0, 1.0),  # its common features, which the regression estimates better
    )

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        return [[_components(training)] * len(penalties) for training in trainings]


def row_energy(task: Task) -> float:
    return _CAREFUL_ROW_ENERGY if task.is_multi_label or task.is_number else _ROW_ENERGY


def telling_scale(training: Training) -> Floats:
    """Return the column scale under which rare and telling features are penalised least."""
    return training.derived(_counts).evidence.scale


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the counts of some features give."""

    ratios: DenseOrSparse
    rarity: Floats
    """The idf, as a share of that of the rarest kept feature. It is 0 for those not kept."""
    words: Mask
    scale: Floats

    def table(self, amounts: Floats) -> DenseOrSparse:
        """Return the weights, given the amounts of the three components."""
        return times_rows(self.ratios, _factors(amounts, self.rarity, self.words))

    def margins(self, mixes: Floats, matrix: Matrix) -> Floats:
        """Score the rows under each row of amounts, with no table made."""
        of_entries = self.rarity.take(matrix.indices), self.words.take(matrix.indices)
        values = (_factors(amounts, *of_entries) for amounts in mixes)
        if matrix.values is not None:
            values = (factors * matrix.values for factors in values)
        return np.array([replace(matrix, values=own).times(self.ratios) for own in values])


@dataclass(frozen=True, eq=False)
class FeatureCounts:
    """How the features of one text are spread over the training rows."""

    task: Task
    statistics: ColumnStatistics
    kept: Mask
    words: Mask
    """Marks the single words."""

    @cached_property
    def evidence(self) -> Evidence:
        return _evidence(self)


def _counts(training: Training) -> FeatureCounts:
    words = training.rows.header.vocabulary.single_words
    return FeatureCounts(training.rows.task, training.statistics, training.kept, words)


def _evidence(counts: FeatureCounts) -> Evidence:
    statistics, kept = counts.statistics, counts.kept
    rows, inside = statistics.feature_rows, statistics.inside
    total, inside_total = statistics.entries(kept)
    # These turn a count inside a class, or outside it, into a rate in units of the smoothing.
    units = [
        np.divide(total / _SMOOTHING, side, out=np.zeros(len(side)), where=side > 1e-12 * total)
        for side in (inside_total, total - inside_total)
    ]
    weights: DenseOrSparse
    if not isinstance(inside, Matrix):
        weights = _ratios(inside, rows[:, np.newaxis], *units)
        strength = np.abs(weights[:, 0])
    else:
        features, classes = inside.entry_rows, inside.indices
        ratios = _ratios(inside.entry_values, rows[features], *(unit[classes] for unit in units))
        if counts.task.is_multi_label:
            # One scale serves all the labels, so a feature that tells of any one is set free.
            weights = replace(inside, values=ratios)
            strength = _largest(weights)
        else:
            # A class that lacks the feature has a ratio of about -absent. A softmax is blind to
            # what all the classes share, so adding that to each leaves those at 0.
            absent = np.log1p(rows / _SMOOTHING)
            weights = replace(inside, values=ratios + absent[features])
            excess = statistics.shares()[classes] * (np.abs(ratios) - absent[features])
            strength = absent + np.bincount(features, excess, len(rows))

    rarity = statistics.idf()
    rarity *= kept
    rarity /= rarity.max(initial=1.0)
    scale = np.add(strength, 1, out=strength)
    scale *= rarity
    squares = np.einsum("f,f,f->", rows, scale, scale)
    scale *= np.sqrt(row_energy(counts.task) * total / squares) if squares else 1.0
    return Evidence(weights, rarity, counts.words, scale)


def _ratios(inside: Floats, rows: Floats, inside_unit: Floats, outside_unit: Floats) -> Floats:
    """Return log((1 + rate inside) / (1 + rate outside)), with few arrays of that size made."""
    ratios, outside = inside * inside_unit, rows - inside
    ratios += 1
    outside *= outside_unit
    outside += 1
    ratios /= outside
    return np.log(ratios, out=ratios)


def _largest(table: Matrix) -> Floats:
    """Return the largest value in each row, or 0 if that is more."""
    largest, filled = np.zeros(table.n_rows), np.diff(table.indptr) > 0
    largest[filled] = np.maximum.reduceat(table.entry_values, table.indptr[:-1][filled])
    return np.maximum(largest, 0, out=largest)


def _components(training: Training) -> Components:
    evidence, no_bias = training.derived(_counts).evidence, np.zeros(training.rows.task.width)
    margins = partial(_margins, evidence, training.norm_scale)
    return Components(
        partial(margins, np.eye(len(NaiveBayes.priors))),
        lambda amounts: (evidence.table(amounts), no_bias),
        shortcut=partial(partial, margins),
    )


def _factors(amounts: Floats, rarity: Floats, words: Mask) -> Floats:
    """Return what multiplies each feature's ratios, given the amounts of the three components."""
    factors: Floats = rarity * -amounts[2]
    factors += amounts[0] + amounts[2]
    if amounts[1]:
        factors += words * amounts[1]
    factors *= rarity
    return factors


def _margins(
    evidence: Evidence, norm_scale: Floats | None, amounts: Floats, shard: Shard, rows: Picked
) -> Floats:
    """Score one mix of the components, or one for each row of `amounts`."""
    matrix = shard.matrix.take(rows)
    margins = evidence.margins(np.atleast_2d(amounts), matrix)
    margins *= matrix.unit_factors(norm_scale)[:, np.newaxis]
    return margins if amounts.ndim > 1 else margins[0]
