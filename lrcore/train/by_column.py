"""The learners that a blend of several columns mixes.

They are naive Bayes on each text, and two regressions, which see all the columns so that none takes
credit for what another explains. The bold one treats text as the blend of a single text does. It
learns the training rows nearly by heart, which leaves the other columns little to learn from. So
the cautious one sees only single words, and those faintly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from lrcore.core.matrix import Matrix, offsets
from lrcore.core.shards import Shard, Shards
from lrcore.core.sparse import DenseOrSparse, added, entry_rows, entry_values, times_rows
from lrcore.core.types import Floats, Mask, Offsets
from lrcore.data.rows import Rows
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.train.bayes import NaiveBayes, single_words, telling_scale
from lrcore.train.learner import Components, Learner, Linear, Picked, Training
from lrcore.train.mixing import Prior
from lrcore.train.regression import Scale, regress
from lrcore.train.weighting import ColumnStatistics, Weighting

__all__ = [
    "TextPart",
    "learners",
    "plain_scale",
]

# Of the freedom that a single text would have, that of several together and that of each alone.
_JOINED_SHARE, _OWN_SHARE = 1.0, 0.1
# A column's true weights vary this much more than they seem to while the others are left out.
_HIDDEN_SPREAD = 3.0
_WIDEST_SPREAD = 3.0
# The mean squared length of a text in the cautious regression.
_CAUTIOUS_ENERGY = 1.0
_ALONE = Prior(1.0, 4.0, least=0.1)
_WORDS = Weighting(presence=True, unit_rows=True)


@dataclass(frozen=True, eq=False)
class TextPart:
    """One text's features, and the rows as if that text were all that they had."""

    ids: Offsets
    rows: Rows
    squares: Shards[Floats]
    """The squared length of each row's part."""

    @classmethod
    def of(cls, rows: Rows, prefix: str) -> "TextPart":
        ids, words = rows.header.vocabulary.under(prefix)
        valued = rows.shards.map(_part, rows.shards.share(ids))
        alone = replace(rows, header=replace(rows.header, vocabulary=words), shards=valued)
        return cls(ids, alone.presence(), valued.map(lambda shard: shard.matrix.row_squares()))

    def alone(self, training: Training) -> Training:
        needed = None if training.needed_rows is None else training.needed_rows[self.ids]
        return replace(training, rows=self.rows, weighting=_WORDS, needed_rows=needed)

    def unit(self, weights: Shards[Floats]) -> float:
        """Return the factor that brings this text's rows to a length of about 1."""
        squares, rows = self.squares.map(_weighted_squares, weights).sum()
        return float(np.sqrt(rows / squares)) if squares else 1.0


def _part(shard: Shard, ids: Offsets) -> Shard:
    return replace(shard, matrix=shard.matrix.take_columns(ids))


def _weighted_squares(squares: Floats, weights: Floats) -> Floats:
    return np.array([(squares * weights).sum(), weights[squares > 0].sum()])


def learners(texts: list[TextPart], groups: list[Offsets]) -> list[Learner]:
    """`groups` has the features of each category column, and the knots of each number."""
    if not texts:
        return [_Regression([], groups, _word_scale, _ALONE, _ALONE)]
    bold = _Regression(texts, groups, telling_scale, Prior(0.5, 4.0, 0.0), Prior(0.3, 4.0, 0.0))
    cautious = replace(bold, text_scale=_word_scale, of_others=Prior(0.6, 4.0, least=0.0))
    return [bold, cautious, _Bayes(texts)]


def _spread(statistics: ColumnStatistics, ids: Offsets) -> float:
    """Estimate how far apart the true weights of one column's categories are.

    Their classes' shares differ by chance too, and that much is taken off. So a column of noise, or
    of identifiers, gets weights near zero, however many categories it has.
    """
    rows, inside = statistics.feature_rows[ids], statistics.inside
    inside = inside.take(ids) if isinstance(inside, Matrix) else _as_matrix(inside[ids])
    if (n_levels := np.count_nonzero(rows)) < 2:
        return 1.0
    counts, total = entry_values(inside), rows.sum()
    shares = np.bincount(inside.indices, counts) / total
    variances = shares * (1 - shares)
    found = (counts**2 / rows[entry_rows(inside)]).sum() - total * (shares**2).sum()
    excess = max(found - (n_levels - 1) * variances.sum(), 0) / ((variances**2).sum() * total or 1)
    return min(float(np.sqrt(_HIDDEN_SPREAD * excess + 1 / n_levels)), _WIDEST_SPREAD)


def _as_matrix(column: Floats) -> Matrix:
    used = column[:, 0] > 0
    return Matrix(offsets(used), np.zeros(used.sum(), np.int32), column[used, 0], 1)


def _word_scale(training: Training) -> Floats:
    """Give all single words one small scale, and leave out the n-grams."""
    words = single_words(training.rows.header.vocabulary) & training.kept
    entries, word_entries = (training.statistics.entries(of)[0] for of in (training.kept, words))
    scale: Floats = words * np.sqrt(_CAUTIOUS_ENERGY * entries / (word_entries or 1))
    return scale


@dataclass(frozen=True, eq=False)
class _Regression:
    """The learner that fits all the columns together. Each text's part is a component."""

    texts: list[TextPart]
    groups: list[Offsets]
    text_scale: Scale
    of_texts: Prior
    of_others: Prior

    @property
    def priors(self) -> list[Prior]:
        return [self.of_others, *[self.of_texts] * len(self.texts)]

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        part_of = np.zeros(len(trainings[0].rows.header.vocabulary), np.int16)
        for index, text in enumerate(self.texts, 1):
            part_of[text.ids] = index

        def components(training: Training, fit: Linear) -> Components:
            weights, bias = fit.parameters()
            parts = _Parts(weights, bias - training.base, part_of, len(self.priors))
            return Components(parts.margins, parts.parameters, fit.report)

        grid = zip(trainings, regress(trainings, penalties, options, self._scale), strict=True)
        return [[components(training, fit) for fit in fits] for training, fits in grid]

    def _scale(self, training: Training) -> Floats:
        scale = np.ones(len(training.kept))
        for ids in self.groups:
            scale[ids] = _spread(training.statistics, ids)
        for index, text in enumerate(self.texts):
            share = _OWN_SHARE if index else _JOINED_SHARE if self.texts[1:] else 1
            factor = text.unit(training.weights) * share**0.5
            scale[text.ids] = self.text_scale(training.derived(text.alone)) * factor
        return scale * training.kept


@dataclass(frozen=True, eq=False)
class _Parts:
    """A regression, cut into parts by column. The bias goes with the first."""

    weights: DenseOrSparse
    bias: Floats
    part_of: NDArray[np.int16]
    n_parts: int

    def margins(self, shard: Shard, rows: Picked) -> Floats:
        matrix = shard.matrix.take(rows)
        of_entry, values = self.part_of[matrix.indices], entry_values(matrix)
        parts = (replace(matrix, values=values * (of_entry == p)) for p in range(self.n_parts))
        margins = np.array([part.times(self.weights) for part in parts])
        margins[0] += self.bias
        return margins

    def parameters(self, amounts: Floats) -> Parameters:
        return times_rows(self.weights, amounts[self.part_of]), self.bias * amounts[0]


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
        return [[self._components(each, options)] * len(penalties) for each in trainings]

    def _components(self, training: Training, options: SolverOptions) -> Components:
        usual = np.array([[prior.mean for prior in NaiveBayes.priors]])
        tables = []
        for index, text in enumerate(self.texts):
            [[alone]] = NaiveBayes().fit([training.derived(text.alone)], [0.0], options)
            mixes = (usual if index else np.eye(usual.size)) * text.unit(training.weights)
            tables += [(text.ids, alone.parameters(amounts)[0]) for amounts in mixes]
        n_features, no_bias = len(training.kept), np.zeros(training.rows.task.width)

        def parameters(amounts: Floats) -> Parameters:
            pairs = zip(tables, amounts, strict=True)
            parts = (_placed(times_rows(own, x), ids, n_features) for (ids, own), x in pairs)
            return reduce(added, parts), no_bias

        return Components(partial(_margins_of_tables, tables), parameters)


def _margins_of_tables(
    tables: list[tuple[Offsets, DenseOrSparse]], shard: Shard, rows: Picked
) -> Floats:
    matrix = shard.matrix.take(rows)
    return np.array([matrix.take_columns(ids).times(table) for ids, table in tables])


def _placed(table: DenseOrSparse, ids: Offsets, n_features: int) -> DenseOrSparse:
    """Put a table's rows at these rising places, among rows of zeros."""
    if isinstance(table, Matrix):
        lengths = np.zeros(n_features, np.int64)
        lengths[ids] = np.diff(table.indptr)
        return replace(table, indptr=offsets(lengths))
    whole = np.zeros((n_features, table.shape[1]))
    whole[ids] = table
    return whole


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
