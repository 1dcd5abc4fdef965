"""A Dataset as a Model sees it, and each feature's part in a row's margins."""

import numpy as np

from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.model import Model
from lrcore.schema.curves import knot_names, scaled_numbers

__all__ = ["aligned", "shares", "table_margins"]


def aligned(model: Model, matrix: Matrix, vocabulary: Vocabulary) -> Matrix:
    """Return the rows that the model's weights multiply: its columns, presence and row norm."""
    model.require_named_features()
    matrix, vocabulary = _with_knots(model, matrix, vocabulary)
    if vocabulary is not model.vocabulary:
        matrix = model.vocabulary.adopted(matrix, vocabulary)
    if model.presence:
        matrix = matrix.presence()
    if model.norm_scale is None:
        return matrix
    return matrix.scaled(row_scale=matrix.unit_factors(model.norm_scale))


def table_margins(model: Model, matrix: Matrix, vocabulary: Vocabulary) -> Floats:
    """Score a table's categories and numbers. Their names are few, so the weights go to them."""
    matrix, vocabulary = _with_knots(model, matrix, vocabulary)
    ids = model.vocabulary.locate(vocabulary)
    weights = np.zeros((len(vocabulary), model.task.width))
    weights[ids >= 0] = model.weights.of_features(ids[ids >= 0])
    return matrix.times(weights) + model.bias


def _with_knots(model: Model, matrix: Matrix, vocabulary: Vocabulary) -> tuple[Matrix, Vocabulary]:
    if not (curves := model.schema.curves):
        return matrix, vocabulary
    scaled = scaled_numbers(matrix, curves, [vocabulary.find(curve.name) for curve in curves])
    return scaled, Vocabulary.joined([vocabulary, knot_names(curves)])


def shares(model: Model, rows: Matrix, row: int) -> tuple[list[str], Floats]:
    """Return the features of an `aligned` row, and what each and then the bias add to margins."""
    entries = slice(rows.indptr[row], rows.indptr[row + 1])
    columns = rows.indices[entries]
    values = 1.0 if rows.values is None else rows.values[entries, np.newaxis]
    names = [model.vocabulary[column] for column in columns.tolist()]
    return names, np.vstack([model.weights.of_features(columns) * values, model.bias])
