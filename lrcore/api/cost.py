"""The cost and gradient of a fitted model on any Dataset, which it meets by name."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.matrix import Matrix, runs
from lrcore.core.threads import Workers
from lrcore.core.types import Codes, Floats, Ids
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset
from lrcore.model.model import Model
from lrcore.model.rows import aligned
from lrcore.model.settings import Settings
from lrcore.model.views import ByName
from lrcore.model.weights import DenseWeights, Weights, stacked
from lrcore.solvers.loss import RowLoss
from lrcore.solvers.memory import require_memory
from lrcore.solvers.objective import penalty_cost

__all__ = ["cost", "gradient"]


class _Rows(NamedTuple):
    """A Dataset as a model sees it: margins = (matrix @ weights) * scale + bias."""

    matrix: Matrix
    weights: Weights
    features: Ids | slice
    """The model's feature in each column."""
    scale: Floats | None
    truth: Codes
    row_weights: Floats


def cost(model: Model, settings: Settings, penalty: float, data: Dataset) -> float:
    """Return the summed loss and the penalties. Sparse weights stay sparse."""
    model.require_named_features()
    matrix, weights, _, scale, truth, row_weights = _rows(model, settings, data)
    whole = model.weights
    values = whole.stored if whole.steps is None else whole.matrix().entry_values
    total = penalty_cost(values.reshape(-1, 1), penalty, settings.l1)
    for run in runs(len(truth), model.task.width):
        # A run's offsets still point into all the entries, so nothing is copied.
        margins = weights.times(replace(matrix, indptr=matrix.indptr[run.start : run.stop + 1]))
        if scale is not None:
            margins *= scale[run, np.newaxis]
        losses = model.task.row_losses(truth[run], margins + model.bias)
        total += float((losses * row_weights[run]).sum())
    return total


def gradient(
    model: Model, settings: Settings, penalty: float, data: Dataset, threads: int
) -> tuple[ByName, Any]:
    """Return the derivatives by each weight, of the model's features and the data's new ones."""
    model.require_named_features()
    task, n_features = model.task, max(len(model.vocabulary), len(data.vocabulary))
    require_memory(n_features, len(data), task.width, "gd")
    model = _covering(model, data.vocabulary)
    matrix, weights, features, scale, truth, row_weights = _rows(model, settings, data)
    if scale is not None:
        matrix = matrix.scaled(row_scale=scale)
    if task.is_multi_label:
        chances = task.probabilities(weights.times(matrix) + model.bias)
        residuals = (chances - truth) * row_weights[:, np.newaxis]
        of_loss = np.vstack([matrix.transposed_times(residuals), residuals.sum(axis=0)])
    else:
        parameters = np.vstack([weights.dense(), model.bias])
        of_loss = np.zeros(parameters.shape)
        with Workers(threads) as workers:
            loss = RowLoss(matrix, truth, row_weights, task.width, workers)
            loss.add_gradient(parameters, of_loss)
    table = model.weights.dense()
    slopes = penalty * table
    slopes[features] += of_loss[:-1]
    if settings.l1:
        slopes += settings.l1 * np.sign(table)
    return ByName(model.vocabulary, DenseWeights(slopes), task), task.for_users(of_loss[-1])


def _rows(model: Model, settings: Settings, data: Dataset) -> _Rows:
    truth = _truth(model, data)
    row_weights = np.ones(len(data)) if data.row_weights is None else data.row_weights
    if settings.class_weight is not None:
        factors = settings.class_factors(model.classes, model.task.totals(truth, row_weights))
        row_weights = row_weights * model.task.row_factors(truth, factors)

    names, weights, norm_scale = model.vocabulary, model.weights, model.norm_scale
    features: Ids | slice = slice(None)
    # Either the entries move to the model's columns, or the weights to the data's: the fewer move.
    # Curves add columns of their own, which only the model has.
    fewer_weights = len(data.vocabulary) * model.task.width <= len(data.matrix.indices)
    if data.vocabulary is not names and fewer_weights and not model.schema.curves:
        names, features = data.vocabulary, names.locate(data.vocabulary)
        # A name that the model lacks is at -1, where it finds a zero.
        weights = stacked(weights, DenseWeights(np.zeros((1, model.task.width)))).take(features)
        norm_scale = None if norm_scale is None else np.append(norm_scale, 0.0)[features]
    unscaled = replace(model, vocabulary=names, weights=weights, norm_scale=None)
    matrix = aligned(unscaled, data.matrix, data.vocabulary)
    scale = None if norm_scale is None else matrix.unit_factors(norm_scale)
    return _Rows(matrix, weights, features, scale, truth, row_weights)


def _covering(model: Model, names: Vocabulary) -> Model:
    """Give the model a weight of 0 for each of the names that it lacks."""
    if names is model.vocabulary:
        return model
    vocabulary, _ = model.vocabulary.united(names)
    added = (0, len(vocabulary) - len(model.vocabulary))
    return replace(
        model,
        vocabulary=vocabulary,
        weights=DenseWeights(np.pad(model.weights.dense(), (added, (0, 0)))),
        norm_scale=None if model.norm_scale is None else np.pad(model.norm_scale, added),
        counts=None,
    )


def _truth(model: Model, data: Dataset) -> Codes:
    """Return the data's labels in terms of the model's classes."""
    return (
        data.codes if data.task == model.task else model.task.encode(data.task.decode(data.codes))
    )
