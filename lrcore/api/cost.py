"""The cost and gradient of a fitted model on any Dataset, which it meets by name."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.labels import find_class
from lrcore.core.types import Floats, Ids
from lrcore.core.vocabulary import Vocabulary
from lrcore.features.text import require_same_features
from lrcore.io.dataset import Dataset
from lrcore.model.model import Model
from lrcore.model.rows import aligned
from lrcore.model.settings import Settings
from lrcore.model.weights import DenseWeights
from lrcore.solvers.objective import loss_and_gradient, penalty_cost

__all__ = ["CostAndGradient", "cost_and_gradient"]


class CostAndGradient(NamedTuple):
    """`gradient` has a row for each name of `vocabulary`: the model's, then the data's new ones."""

    cost: float
    vocabulary: Vocabulary
    gradient: Floats
    bias_gradient: Floats


def cost_and_gradient(
    model: Model, settings: Settings, penalty: float, data: Dataset, threads: int
) -> CostAndGradient:
    """Evaluate the objective at the model's weights, in one trip through the matrix."""
    require_same_features(model.features, data.features)
    model = _covering(model, data.vocabulary)
    codes = _codes_of(model, data)
    row_weights = np.ones(len(data)) if data.row_weights is None else data.row_weights
    if settings.class_weight is not None:
        factors = settings.class_factors(model.classes, model.task.totals(codes, row_weights))
        row_weights = row_weights * factors[codes]
    matrix = aligned(model, data.matrix, data.vocabulary)
    weights = model.weights.dense()
    cost, gradient, bias_gradient = loss_and_gradient(
        matrix, codes, row_weights, weights, model.bias, threads
    )
    cost += penalty_cost(weights, penalty, settings.l1)
    gradient += penalty * weights
    if settings.l1:
        gradient += settings.l1 * np.sign(weights)
    return CostAndGradient(cost, model.vocabulary, gradient, bias_gradient)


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


def _codes_of(model: Model, data: Dataset) -> Ids:
    """Return the data's labels as indexes into the model's classes."""
    if data.classes == model.classes:
        return data.codes
    codes = [find_class(label, model.classes) for label in data.classes]
    if None in codes:
        stranger = data.classes[codes.index(None)]
        raise InputError(f"the label {stranger!r} is not one of the model's {list(model.classes)}")
    return np.array(codes, dtype=np.int32)[data.codes]
