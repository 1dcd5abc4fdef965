"""Fitting rows of several columns.

Each fit first learns how to scale the numbers from its own training rows. One regression then sees
all the columns, so that none takes credit for what another explains. A blend takes its own amount
of each text's part in that regression, of the other columns' part, and of naive Bayes on each text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.shards import Shard, Shards
from lrcore.core.tables import Table, added, entry_rows, entry_values, times_rows
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Floats, Ids, Mask, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.features.curves import Curve, knot_names, number_entries, scaled_numbers
from lrcore.model.model import Model
from lrcore.model.settings import Settings
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.train.bayes import NaiveBayes, telling_scale
from lrcore.train.blend import Purpose
from lrcore.train.fitting import Fit, Fitter, Recipe, default_weighting
from lrcore.train.learner import Components, Linear, Picked, Training
from lrcore.train.mixing import Prior
from lrcore.train.regression import regress
from lrcore.train.rows import Rows
from lrcore.train.weighting import PLAIN_WEIGHTINGS, ColumnStatistics, Weighting

__all__ = ["TableFitter", "with_scaled_numbers"]

_SAMPLED_ROWS = 50_000
# Of the freedom that a single text would have, that of several together and that of each alone.
_JOINED_SHARE, _OWN_SHARE = 0.7, 0.3
# A column's true weights vary this much more than they seem to while the others are left out.
_HIDDEN_SPREAD = 3.0
_WIDEST_SPREAD = 3.0
_WORDS = Weighting(presence=True, unit_rows=True)


class TableFitter(Fitter):
    """A Fitter for Rows whose features have `fields`."""

    def __init__(self, rows: Rows, settings: Settings, init: Model | None, threads: int | None):
        for name, used in (("init", init), ("a prior", settings.prior)):
            if used is not None:
                raise UsageError(f"{name} needs a single column of text; leave it out")
        assert rows.header.features
        assert rows.header.features.fields
        self.settings = replace(settings, weighting=default_weighting(rows, settings, None))
        self.rows, self._fields = rows, rows.header.features.fields
        self._threads = thread_count(threads)
        self._texts = [_Text.of(rows, prefix) for prefix in self._fields.prefixes]
        prefixes = [f"{name}=" for name in self._fields.category]
        self._categories = [rows.header.vocabulary.under(prefix)[0] for prefix in prefixes]

    def grid(
        self,
        row_weights: Sequence[Shards[Floats]],
        penalties: Sequence[float],
        purpose: Purpose = "mix",
    ) -> list[list[Fit]]:
        side_by_side = min(self._threads, len(row_weights))

        def fit_fold(weights: Shards[Floats]) -> list[Fit]:
            curves = _curves(self.rows, weights, self._fields.number)
            rows, recipe = with_scaled_numbers(self.rows, curves), self._recipe_for(curves)
            fitter = Fitter(rows, self.settings, None, self._threads // side_by_side, recipe)
            [fits] = fitter.grid([weights], penalties, purpose)
            models = (replace(fit.model(), curves=curves) for fit in fits)
            return [
                replace(self.with_model(fit, model), unseen=fit.unseen)
                for fit, model in zip(fits, models, strict=True)
            ]

        with Workers(side_by_side) as workers:
            return workers.map(fit_fold, row_weights)

    def _recipe_for(self, curves: Sequence[Curve]) -> Recipe:
        if self.settings.weighting != "blend":
            words = PLAIN_WEIGHTINGS[str(self.settings.weighting)]
            return Recipe(Weighting(False, partial(_plain_scale, words, self._texts)))
        bounds = len(self.rows.header.vocabulary) + offsets([len(c.knots) for c in curves])
        knots = map(np.arange, bounds[:-1], bounds[1:])
        return Recipe(Weighting(False), (_Columns(self._texts, [*self._categories, *knots]),))


def with_scaled_numbers(rows: Rows, curves: Sequence[Curve]) -> Rows:
    """Return the rows as a model with these curves sees them. Its knots are the last features."""
    if not curves:
        return rows
    names = rows.header.vocabulary
    header = replace(rows.header, vocabulary=Vocabulary.joined([names, knot_names(curves)]))
    shards = rows.shards.map(_scaled, curves, _number_columns(names, [c.name for c in curves]))
    return replace(rows, header=header, shards=shards)


def _number_columns(vocabulary: Vocabulary, names: Sequence[str]) -> list[int]:
    return [vocabulary.find(name) for name in names]


def _scaled(shard: Shard, curves: Sequence[Curve], columns: list[int]) -> Shard:
    return replace(shard, matrix=scaled_numbers(shard.matrix, curves, columns))


def _curves(rows: Rows, weights: Shards[Floats], names: Sequence[str]) -> tuple[Curve, ...]:
    if not names:
        return ()
    columns = _number_columns(rows.header.vocabulary, names)
    sample = rows.sample(_SAMPLED_ROWS / len(rows))
    found = rows.shards.map(_sampled_numbers, weights, sample, columns).gather()
    return tuple(Curve.of(name, *np.hstack(own)) for name, *own in zip(names, *found, strict=True))


def _sampled_numbers(
    shard: Shard, weights: Floats, sample: Mask, columns: list[int]
) -> list[Floats]:
    """Return each column's numbers above their weights, for the marked training rows."""
    used = sample & (weights > 0)
    return [
        np.array([entry_values(shard.matrix)[entries], weights[rows]])[:, used[rows]]
        for entries, rows in number_entries(shard.matrix, columns)
    ]


@dataclass(frozen=True, eq=False)
class _Text:
    """One text's features, and the rows as if that text were all that they had."""

    ids: Offsets
    rows: Rows
    squares: Shards[Floats]
    """The squared length of each row's part."""

    @classmethod
    def of(cls, rows: Rows, prefix: str) -> "_Text":
        ids, words = rows.header.vocabulary.under(prefix)
        valued = rows.shards.map(_part, rows.shards.share(ids))
        alone = replace(rows, header=replace(rows.header, vocabulary=words), shards=valued)
        return cls(ids, alone.presence(), valued.map(lambda shard: shard.matrix.row_squares()))

    def unit(self, weights: Shards[Floats]) -> float:
        """Return the factor that brings this text's rows to a length of about 1."""
        squares, rows = self.squares.map(_weighted_squares, weights).sum()
        return float(np.sqrt(rows / squares)) if squares else 1.0


def _part(shard: Shard, ids: Offsets) -> Shard:
    return replace(shard, matrix=shard.matrix.renumber(_places(ids, shard.matrix), len(ids)))


def _places(ids: Offsets, matrix: Matrix) -> Ids:
    places = np.full(matrix.n_features, -1, np.int32)
    places[ids] = np.arange(len(ids))
    return places


def _weighted_squares(squares: Floats, weights: Floats) -> Floats:
    return np.array([(squares * weights).sum(), weights[squares > 0].sum()])


def _plain_scale(
    weighting: Weighting, texts: Sequence[_Text], statistics: ColumnStatistics, kept: Mask
) -> Floats:
    """Scale the words as a weighting other than the blend does, and leave the other columns."""
    scale, learnt = np.ones(len(kept)), weighting.column_scale(statistics, kept)
    for text in texts:
        scale[text.ids] = own = learnt[text.ids]
        if weighting.unit_rows and (squares := (statistics.feature_rows[text.ids] * own**2).sum()):
            scale[text.ids] *= np.sqrt(statistics.rows / squares)
    return scale


def _spread(statistics: ColumnStatistics, ids: Offsets) -> float:
    """Estimate how far apart the true weights of one column's categories are.

    Their classes' shares differ by luck too, and that much is taken off. So a column of noise, or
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


@dataclass(frozen=True, eq=False)
class _Columns:
    """The learner of a blend of several columns."""

    texts: list[_Text]
    groups: list[Offsets]
    """The features of each category column, and the knots of each number."""

    @property
    def priors(self) -> list[Prior]:
        others = [Prior(0.8, 4.0, least=0.0)]
        words = [Prior(0.7, 4.0, least=0.0)] * len(self.texts)
        own = [Prior(0.0, 4.0)] * len(self.texts[1:])
        return [*others, *words, *(NaiveBayes.priors if self.texts else ()), *own]

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        units = [text.unit(trainings[0].weights) for text in self.texts]
        alone = {
            training: [replace(training, rows=text.rows, weighting=_WORDS) for text in self.texts]
            for training in trainings
        }
        shares = (
            [_JOINED_SHARE, *[_OWN_SHARE] * len(self.texts[1:])] if len(self.texts) > 1 else [1.0]
        )
        part_of = np.zeros(len(trainings[0].rows.header.vocabulary), np.int16)
        for index, text in enumerate(self.texts):
            part_of[text.ids] = index + 1

        def scale(training: Training) -> Floats:
            found = np.ones(len(part_of))
            for ids in self.groups:
                found[ids] = _spread(training.statistics, ids)
            for index, own in enumerate(alone[training]):
                factor = units[index] * shares[index] ** 0.5
                found[self.texts[index].ids] = telling_scale(own) * factor
            return found * training.kept

        grid = regress(trainings, penalties, options, scale)
        counted: list[list[tuple[Offsets, Table]]] = [[] for _ in trainings]
        for index, text in enumerate(self.texts):
            amounts = np.eye(len(NaiveBayes.priors)) * units[index]
            if index:
                amounts = np.array([[prior.mean for prior in NaiveBayes.priors]]) * units[index]
            found = NaiveBayes().fit([alone[each][index] for each in trainings], [0.0], options)
            for tables, [components] in zip(counted, found, strict=True):
                tables += [(text.ids, components.parameters(each)[0]) for each in amounts]

        def components(
            training: Training, fit: Linear, tables: list[tuple[Offsets, Table]]
        ) -> Components:
            weights, bias = fit.parameters()
            parts = _Parts(weights, bias - training.base, part_of, len(self.texts) + 1, tables)
            return Components(parts.margins, parts.parameters, fit.report)

        return [
            [components(training, fit, tables) for fit in fits]
            for training, fits, tables in zip(trainings, grid, counted, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class _Parts:
    """A regression cut into parts by column, and more tables that each cover some features."""

    weights: Table
    bias: Floats
    part_of: Offsets
    n_parts: int
    tables: list[tuple[Offsets, Table]]

    def margins(self, shard: Shard, rows: Picked) -> Floats:
        matrix = shard.matrix.take(rows)
        of_entry, values = self.part_of[matrix.indices], entry_values(matrix)
        parts = (replace(matrix, values=values * (of_entry == p)) for p in range(self.n_parts))
        found = [part.times(self.weights) for part in parts]
        found[0] += self.bias
        for ids, table in self.tables:
            found.append(matrix.renumber(_places(ids, matrix), len(ids)).times(table))
        return np.array(found)

    def parameters(self, amounts: Floats) -> Parameters:
        weights = times_rows(self.weights, amounts[self.part_of])
        for (ids, table), amount in zip(self.tables, amounts[self.n_parts :], strict=True):
            weights = added(weights, _placed(times_rows(table, amount), ids, len(self.part_of)))
        return weights, self.bias * amounts[0]


def _placed(table: Table, ids: Offsets, n_features: int) -> Table:
    """Put a table's rows at these rising places, among rows of zeros."""
    if isinstance(table, Matrix):
        lengths = np.zeros(n_features, np.int64)
        lengths[ids] = np.diff(table.indptr)
        return replace(table, indptr=offsets(lengths))
    whole = np.zeros((n_features, table.shape[1]))
    whole[ids] = table
    return whole
