"""Fitting rows of several columns. Each fit scales the numbers by its own training rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.shards import Shard, Shards
from lrcore.core.sparse import entry_rows, entry_values
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Floats, Mask
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.holdout import Holdout
from lrcore.data.rows import Rows
from lrcore.model.model import Model
from lrcore.model.settings import Settings
from lrcore.schema.curves import Curve, knot_names, scaled_numbers
from lrcore.train.blend import Purpose
from lrcore.train.fitting import Fit, Fitter, Recipe, default_weighting
from lrcore.train.table_learners import Text, learners, some_columns
from lrcore.train.weighting import PLAIN_WEIGHTINGS, ColumnStatistics, Weighting

__all__ = ["TableFitter", "with_scaled_numbers"]

_SAMPLED_ROWS = 20_000


class TableFitter(Fitter):
    """A Fitter for Rows whose features have `fields`."""

    def __init__(
        self, holdout: Holdout, settings: Settings, init: Model | None, threads: int | None
    ):
        self._holdout, rows = holdout, holdout.rows
        for name, used in (("init", init), ("a prior", settings.prior)):
            if used is not None:
                raise UsageError(f"{name} needs a single column of text; leave it out")
        assert rows.header.features
        assert rows.header.features.fields
        self.settings = replace(settings, weighting=default_weighting(rows, settings, None))
        self.rows, self._fields = rows, rows.header.features.fields
        self._threads = thread_count(threads)
        self._texts = [Text.of(rows, prefix) for prefix in self._fields.prefixes]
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
            threads = self._threads // side_by_side
            fitter = Fitter(self._holdout, self.settings, None, threads, recipe, rows)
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
        bounds = np.cumsum([len(self.rows.header.vocabulary), *(len(c.knots) for c in curves)])
        knots = map(np.arange, bounds[:-1], bounds[1:])
        return Recipe(Weighting(False), learners(self._texts, [*self._categories, *knots]))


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
    matrix = some_columns(shard.matrix.take(used), np.array(columns))
    found = np.array([entry_values(matrix), weights[used][entry_rows(matrix)]])
    order = np.argsort(matrix.indices, kind="stable")
    return np.split(found[:, order], matrix.indices[order].searchsorted(range(1, len(columns))), 1)


def _plain_scale(
    weighting: Weighting, texts: Sequence[Text], statistics: ColumnStatistics, kept: Mask
) -> Floats:
    """Scale the words as a weighting other than the blend does, and leave the other columns."""
    scale, learnt = np.ones(len(kept)), weighting.column_scale(statistics, kept)
    for text in texts:
        scale[text.ids] = own = learnt[text.ids]
        if weighting.unit_rows and (squares := (statistics.feature_rows[text.ids] * own**2).sum()):
            scale[text.ids] *= np.sqrt(statistics.rows / squares)
    return scale
