"""The learners that a blend of several columns mixes.

They are naive Bayes on each text, and two regressions, which see all the columns so that none takes
credit for what another explains. The bold one treats text as the blend of a single text does. It
learns the training rows nearly by heart, which leaves the other columns little to learn from. So
the cautious one sees only single words, and those faintly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, islice, product
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore.core.matrix import Matrix
from lrcore.core.shards import Shard, Shards
from lrcore.core.sparse import DenseOrSparse, added, placed, times_rows
from lrcore.core.types import Floats, Mask, Offsets, Picked
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.rows import Rows
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.train.bayes import Evidence, FeatureCounts, NaiveBayes
from lrcore.train.learner import Components, Learner, Linear, Training
from lrcore.train.mixing import Prior
from lrcore.train.regression import regress
from lrcore.train.weighting import ColumnStatistics, Weighting

__all__ = ["TextPart", "learners", "plain_scale"]

# Of the freedom that a single text would have, that of several together and that of each alone.
_JOINED_SHARE, _OWN_SHARE = 1.0, 0.1
# A column's true weights vary this much more than they seem to while the others are left out.
_HIDDEN_SPREAD = 3.0
_WIDEST_SPREAD = 3.0
# The mean squared length of a text in the cautious regression.
_CAUTIOUS_ENERGY = 1.0
_ALONE = Prior(1.0, 4.0, least=0.1)


@dataclass(frozen=True, eq=False)
class TextPart:
    """The features of one of a table's texts."""

    ids: Picked
    words: Mask
    """Marks those of them that are single words."""
    squares: Shards[Floats]
    """The squared length of each row's part."""

    @classmethod
    def of(cls, rows: Rows, ids: Picked, names: Vocabulary) -> "TextPart":
        return cls(ids, names.single_words, rows.shards.map(_squares, rows.shards.share(ids)))

    def counts(self, training: Training) -> FeatureCounts:
        """Return what the training rows would show if this text were all that they had."""
        statistics, kept = training.statistics.take(self.ids), training.kept[self.ids]
        return FeatureCounts(training.rows.task, statistics, kept, self.words)

    def unit(self, weights: Shards[Floats]) -> float:
        """Return the factor that brings this text's rows to a length of about 1."""
        squares, rows = self.squares.map(_weighted_squares, weights).sum()
        return float(np.sqrt(rows / squares)) if squares else 1.0


def _squares(shard: Shard, ids: Picked) -> Floats:
    marks = np.zeros(shard.matrix.n_features)
    marks[ids] = 1
    return shard.matrix.row_squares(marks)


def _weighted_squares(squares: Floats, weights: Floats) -> Floats:
    return np.array([(squares * weights).sum(), weights[squares > 0].sum()])


def learners(texts: list[TextPart], groups: list[Offsets]) -> list[Learner]:
    """`groups` has the features of each category column, and the knots of each number."""
    if not texts:
        return [_Regressions([], groups, [_Manner(_word_scale, _ALONE, _ALONE)])]
    bold = _Manner(attrgetter("evidence.scale"), Prior(0.5, 4.0, 0.0), Prior(0.3, 4.0, 0.0))
    cautious = _Manner(_word_scale, bold.of_texts, Prior(0.6, 4.0, least=0.0))
    return [_Regressions(texts, groups, [bold, cautious]), _Bayes(texts)]


def _spread(statistics: ColumnStatistics, ids: Offsets) -> float:
    """Estimate how far apart the true weights of one column's categories are.

    Their classes' shares differ by chance too, and that much is taken off. So a column of noise, or
    of identifiers, gets weights near zero, however many categories it has.
    """
    rows, inside = statistics.feature_rows[ids], statistics.inside
    inside = inside.take(ids) if isinstance(inside, Matrix) else Matrix.of_dense(inside[ids])
    if (n_levels := np.count_nonzero(rows)) < 2:
        return 1.0
    counts, total = inside.entry_values, rows.sum()
    shares = np.bincount(inside.indices, counts) / total
    variances = shares * (1 - shares)
    found = (counts**2 / rows[inside.entry_rows]).sum() - total * (shares**2).sum()
    excess = max(found - (n_levels - 1) * variances.sum(), 0) / ((variances**2).sum() * total or 1)
    return min(float(np.sqrt(_HIDDEN_SPREAD * excess + 1 / n_levels)), _WIDEST_SPREAD)


def _word_scale(counts: FeatureCounts) -> Floats:
    """Give all single words one small scale, and leave out the n-grams."""
    words = counts.words & counts.kept
    rows = counts.statistics.feature_rows
    entries, word_entries = (rows * counts.kept).sum(), rows[words].sum()
    scale: Floats = words * np.sqrt(_CAUTIOUS_ENERGY * entries / (word_entries or 1))
    return scale


class _Manner(NamedTuple):
    """How one regression scales a text's features, and how much of its parts a blend expects."""

    text_scale: Callable[[FeatureCounts], Floats]
    of_texts: Prior
    of_others: Prior


@dataclass(frozen=True, eq=False)
class _Regressions:
    """The learner that fits all the columns together. Each text's part is a component."""

    texts: list[TextPart]
    groups: list[Offsets]
    manners: list[_Manner]

    @property
    def priors(self) -> list[Prior]:
        each = ([own.of_others, *[own.of_texts] * len(self.texts)] for own in self.manners)
        return list(chain(*each))

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        part_of = np.zeros(len(trainings[0].rows.header.vocabulary), np.int16)
        for index, text in enumerate(self.texts, 1):
            part_of[text.ids] = index

        def components(training: Training, fits: Sequence[Linear]) -> Components:
            tables, biases = zip(*(fit.parameters() for fit in fits), strict=True)
            parts = _Parts(tables, np.array(biases) - training.base, part_of, 1 + len(self.texts))
            return Components(parts.margins, parts.parameters, fits[0].report)

        scales = [partial(self._scale, manner) for manner in self.manners]
        grid = iter(regress(list(product(trainings, scales)), penalties, options))
        return [
            [components(training, fits) for fits in zip(*islice(grid, len(scales)), strict=True)]
            for training in trainings
        ]

    def _scale(self, manner: _Manner, training: Training) -> Floats:
        scale = training.kept.astype(np.float64)
        for ids, spread in zip(self.groups, training.derived(self._spreads), strict=True):
            scale[ids] *= spread
        for index, text in enumerate(self.texts):
            share = _OWN_SHARE if index else _JOINED_SHARE if self.texts[1:] else 1
            factor = text.unit(training.weights) * share**0.5
            scale[text.ids] = manner.text_scale(training.derived(text.counts)) * factor
        return scale

    def _spreads(self, training: Training) -> list[float]:
        return [_spread(training.statistics, ids) for ids in self.groups]


@dataclass(frozen=True, eq=False)
class _Parts:
    """Some regressions, each cut into parts by column. Its bias goes with the first."""

    tables: Sequence[DenseOrSparse]
    biases: Floats
    part_of: NDArray[np.int16]
    n_parts: int

    def margins(self, shard: Shard, rows: Picked) -> Floats:
        matrix = shard.matrix.take(rows)
        of_entry, values = self.part_of[matrix.indices], matrix.entry_values
        parts = [replace(matrix, values=values * (of_entry == p)) for p in range(self.n_parts)]
        margins = np.array([part.times(table) for table in self.tables for part in parts])
        margins[:: self.n_parts] += self.biases[:, np.newaxis]
        return margins

    def parameters(self, amounts: Floats) -> Parameters:
        each = amounts.reshape(-1, self.n_parts)
        tables = map(times_rows, self.tables, (own[self.part_of] for own in each))
        return reduce(added, tables), each[:, 0] @ self.biases


@dataclass(frozen=True, eq=False)
class _Bayes:
    """Naive Bayes: all its components of the first text, and their usual mix of each other one."""

    texts: list[TextPart]

    @property
    def priors(self) -> list[Prior]:
        return [*NaiveBayes.priors, *[Prior(0.0, 4.0)] * len(self.texts[1:])]

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        return [[self._components(each)] * len(penalties) for each in trainings]

    def _components(self, training: Training) -> Components:
        usual = np.array([[prior.mean for prior in NaiveBayes.priors]])
        parts = []
        for index, text in enumerate(self.texts):
            mixes = (usual if index else np.eye(usual.size)) * text.unit(training.weights)
            parts.append((text.ids, training.derived(text.counts).evidence, mixes))
        n_features, no_bias = len(training.kept), np.zeros(training.rows.task.width)

        def parameters(amounts: Floats) -> Parameters:
            each = np.split(amounts, np.cumsum([len(mixes) for *_, mixes in parts])[:-1])
            tables = (
                placed(evidence.table(own @ mixes), ids, n_features)
                for (ids, evidence, mixes), own in zip(parts, each, strict=True)
            )
            return reduce(added, tables), no_bias

        return Components(partial(_bayes_margins, parts), parameters)


def _bayes_margins(
    parts: list[tuple[Picked, Evidence, Floats]], shard: Shard, rows: Picked
) -> Floats:
    matrix = shard.matrix.take(rows)
    return np.concatenate(
        [own.margins(mixes, matrix.take_columns(ids)) for ids, own, mixes in parts]
    )


def plain_scale(
    weighting: Weighting, texts: Sequence[TextPart], statistics: ColumnStatistics, kept: Mask
) -> Floats:
    """Scale the words as a weighting other than the blend does, and leave the other columns."""
    scale, learnt = np.ones(len(kept)), weighting.column_scale(statistics, kept)
    for text in texts:
        scale[text.ids] = own = learnt[text.ids]
        if weighting.unit_rows and (squares := (statistics.feature_rows[text.ids] * own**2).sum()):
            scale[text.ids] *= np.sqrt(statistics.rows / squares)
    return scale
