"""Stretch and shift a shrunk model's margins, so that they match the full model's.

Leaving weights out loses their part of each margin, and leaving features out shortens the row that
the margin is divided by. The training rows show by how much, but a model has partly learnt those by
heart. So both models are compared as they would be without each row: a feature of n rows keeps
(n - 1) / n of its weight, and a feature of one row is unknown.
"""

from dataclasses import replace

import numpy as np

from lrcore.core.matrix import Matrix
from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Floats, Ids, Mask
from lrcore.data.rows import Rows
from lrcore.model.model import Model
from lrcore.targets.task import Task

__all__ = ["recalibrated"]

_MOST_ROWS = 10_000
_MOST_MARGINS = 2**20
# How many rows' worth of evidence speaks for leaving the margins as they are.
_PRIOR_ROWS = 10
# Outside these, the rows would be too few or too odd to go by.
_SLOPES = (0.25, 4.0)


def recalibrated(
    small: Model, full: Model, feature_rows: Floats, rows: Rows, row_weights: Shards[Floats]
) -> Model:
    """Return `small`, recalibrated. `feature_rows` counts the rows with each feature of `full`."""
    share = min(_MOST_ROWS, _MOST_MARGINS / full.task.width) / len(rows)
    matrices, weights = zip(
        *rows.shards.map(_sample, row_weights, rows.sample(share)).gather(), strict=True
    )
    if not (row_weight := np.concatenate(weights)).any():
        return small

    def margins(model: Model, counts: Floats) -> Floats:
        columns = model.vocabulary.locate(rows.header.vocabulary)
        return np.concatenate([_as_if_unseen(model, counts, columns, part) for part in matrices])

    wanted = margins(full, feature_rows)
    found = margins(small, feature_rows[full.vocabulary.locate(small.vocabulary)])
    slopes, bias = _matched(full.task, found, wanted, full.bias, row_weight)
    return replace(small, weights=small.weights.stretched(slopes), bias=bias)


def _sample(shard: Shard, weights: Floats, marked: Mask) -> tuple[Matrix, Floats]:
    chosen = np.flatnonzero(marked & (weights > 0))
    return shard.matrix.take(chosen), weights[chosen]


def _as_if_unseen(model: Model, feature_rows: Floats, columns: Ids, matrix: Matrix) -> Floats:
    """Return the margins of training rows, less the bias and each row's own part in them."""
    matrix = matrix.renumber(columns, len(model.vocabulary))
    if model.presence:
        matrix = matrix.presence()
    others = 1 - 1 / np.maximum(feature_rows, 1)
    margins = model.weights.times(matrix.scaled(others))
    if model.norm_scale is not None:
        margins *= matrix.unit_factors(model.norm_scale * (others > 0))[:, np.newaxis]
    return margins


def _matched(
    task: Task, found: Floats, wanted: Floats, bias: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return the slopes and the bias that bring `found` closest to `wanted + bias`.

    This is least squares on the margins. Matching probabilities would reward overconfidence, as
    the training rows lie far from the boundary. A model without a bias gets none.
    """
    both = np.array([found, wanted])
    if task.is_softmax:
        both -= both.mean(axis=2, keepdims=True)
    means = np.average(both, axis=1, weights=weights) * bias.any()
    both -= means[:, np.newaxis]
    squares, products = np.einsum("r,rk,srk->sk", weights, both[0], both)
    if task.is_softmax:
        squares, products = (np.full(task.width, sums.sum()) for sums in (squares, products))
    slopes = np.divide(products, squares, out=np.ones(task.width), where=squares > 0)
    trust = len(weights) / (len(weights) + _PRIOR_ROWS)
    slopes = 1 + trust * (slopes.clip(*_SLOPES) - 1)
    return slopes, bias + means[1] - slopes * means[0]
