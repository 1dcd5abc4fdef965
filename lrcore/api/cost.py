"""The cost and gradient of a fitted model on any Dataset, which it meets by name."""

from dataclasses import replace
from typing import Any

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.matrix import Matrix
from lrcore.core.sparse import entry_values
from lrcore.core.threads import Workers
from lrcore.core.types import Codes, Floats
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset
from lrcore.data.rows import runs
from lrcore.model.model import Model
from lrcore.model.rows import aligned
from lrcore.model.settings import Settings
from lrcore.model.views import ByName
from lrcore.model.weights import DenseWeights
from lrcore.solvers.loss import RowLoss
from lrcore.solvers.memory import require_memory
from lrcore.solvers.objective import penalty_cost
from lrcore.targets.names import find_class
from lrcore.targets.task import SeveralLabels

__all__ = ["cost", "gradient"]


def cost(model: Model, settings: Settings, penalty: float, data: Dataset) -> float:
    """Return the summed loss and the penalties. Sparse weights stay sparse."""
    matrix, truth, row_weights = _rows(model, settings, data)
    total = penalty_cost(entry_values(model.weights.matrix())[:, np.newaxis], penalty, settings.l1)
    for run in runs(len(truth), model.task):
        margins = model.weights.times(matrix.take(run)) + model.bias
        total += float((model.task.row_losses(truth[run], margins) * row_weights[run]).sum())
    return total


def gradient(
    model: Model, settings: Settings, penalty: float, data: Dataset, threads: int
) -> tuple[ByName, Any]:
    """Return the derivatives by each weight, of the model's features and the data's new ones."""
    task, n_features = model.task, max(len(model.vocabulary), len(data.vocabulary))
    require_memory(n_features, len(data), task.width, "gd")
    model = _covering(model, data.vocabulary)
    matrix, truth, row_weights = _rows(model, settings, data)
    weights = model.weights.dense()
    if isinstance(task, SeveralLabels):
        chances = task.probabilities(matrix.times(weights) + model.bias)
        residuals = (chances - truth) * row_weights[:, np.newaxis]
        slopes, bias_slopes = matrix.transposed_times(residuals), residuals.sum(axis=0)
    else:
        parameters = np.vstack([weights, model.bias])
        both = np.zeros(parameters.shape)
        with Workers(threads) as workers:
            RowLoss(matrix, truth, row_weights, task.width, workers).add_gradient(parameters, both)
        slopes, bias_slopes = both[:-1], both[-1]
    slopes += penalty * weights
    if settings.l1:
        slopes += settings.l1 * np.sign(weights)
    return ByName(model.vocabulary, DenseWeights(slopes), task), task.for_users(bias_slopes)


def _rows(model: Model, settings: Settings, data: Dataset) -> tuple[Matrix, Codes, Floats]:
    """Return the rows as the model sees them, their truth and their weights."""
    truth = _truth(model, data)
    row_weights = np.ones(len(data)) if data.row_weights is None else data.row_weights
    if settings.class_weight is not None:
        factors = settings.class_factors(model.classes, model.task.totals(truth, row_weights))
        row_weights = row_weights * model.task.row_factors(truth, factors)
    return aligned(model, data.matrix, data.vocabulary), truth, row_weights


def _covering(model: Model, names: Vocabulary) -> Model:
    """Give the model a weight of 0 for each of the names that it lacks."""
    if names is model.vocabulary:
        return model
    vocabulary = Vocabulary()
    vocabulary.extend(model.vocabulary)
    vocabulary.extend(names)
    added = (0, len(vocabulary) - len(model.vocabulary))
    return replace(
        model,
        vocabulary=vocabulary,
        weights=DenseWeights(np.pad(model.weights.dense(), (added, (0, 0)))),
        norm_scale=None if model.norm_scale is None else np.pad(model.norm_scale, added),
    )


def _truth(model: Model, data: Dataset) -> Codes:
    """Return the data's labels in terms of the model's classes."""
    if data.task == model.task:
        return data.codes
    codes = [find_class(label, model.classes) for label in data.classes]
    if None in codes:
        stranger = data.classes[codes.index(None)]
        raise InputError(f"the label {stranger!r} is not one of the model's {list(model.classes)}")
    places, several = np.array(codes, np.int32), isinstance(data.task, SeveralLabels)
    if not isinstance(model.task, SeveralLabels):
        if several:
            raise InputError("these rows have several labels, but the model gives one to a row")
        return places[data.codes]
    truth = np.zeros((len(data), model.task.width), np.bool_)
    truth[:, places] = data.codes if several else np.equal.outer(data.codes, range(len(places)))
    return truth
