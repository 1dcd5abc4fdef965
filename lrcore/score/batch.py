"""Margins for rows that are already in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.matrix import Matrix
from lrcore.core.spans import Spans
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Floats
from lrcore.core.vocabulary import Vocabulary
from lrcore.features.text import require_same_features
from lrcore.io.dataset import Dataset
from lrcore.io.memory import Numbers, as_rows
from lrcore.io.text_column import TextColumn
from lrcore.model.model import Model
from lrcore.model.rows import aligned
from lrcore.score.scorer import Scorer

__all__ = ["margins"]

_FEW_TEXTS = 64


def margins(model: Model, scorer: Scorer, X: Any, threads: int | None) -> Floats:
    """Return the margins, (n_rows, width), of a Dataset, texts, dicts or a matrix."""
    if type(X) is list and 0 < len(X) <= _FEW_TEXTS and all(type(row) is str for row in X):
        # A service scores a sentence at a time, and recognising the input would cost more.
        if len(X) == 1:
            return np.array(scorer.text_margins(X[0]), ndmin=2)
        return scorer.margins(Spans.of(X), "text")
    if isinstance(X, Dataset):
        require_same_features(model.features, X.features)
        if X.from_text and model.features is None:
            scorer.text_margins("")  # refuses raw text, and says why
        return _matrix_margins(model, X.matrix, X.vocabulary)
    rows = as_rows(X)
    if isinstance(rows, TextColumn):
        return _text_margins(scorer, rows, model.task.width, thread_count(threads))
    if isinstance(rows, Numbers):
        _require_known_columns(model, rows, is_sparse=hasattr(X, "tocsr"))
        return _matrix_margins(model, rows.matrix, rows.vocabulary())
    return _dict_margins(scorer, rows, model.task.width)


def _matrix_margins(model: Model, matrix: Matrix, vocabulary: Vocabulary) -> Floats:
    return model.weights.times(aligned(model, matrix, vocabulary)) + model.bias


def _require_known_columns(model: Model, rows: Numbers, is_sparse: bool) -> None:
    """Columns meet a model by name, so a matrix without the model's names would score nothing.

    A sparse matrix is often only as wide as its last entry, but a dense one has every column.
    """
    if not len(model.vocabulary):
        return
    known = model.vocabulary.locate(rows.vocabulary())
    n_known = np.count_nonzero(known >= 0)
    if (rows.names is None and model.from_text) or not n_known:
        raise InputError(
            "the columns of this matrix do not have the names of the model's features; give "
            "texts or dicts, or name the columns with Dataset.from_csr(..., names=...)"
        )
    if n_known < len(model.vocabulary) and rows.names is None and not is_sparse:
        raise InputError(
            f"this matrix has {rows.matrix.n_features:,} columns, too few for the model's "
            f"{len(model.vocabulary):,} features; give the columns that it was trained on"
        )


def _text_margins(scorer: Scorer, column: TextColumn, width: int, threads: int) -> Floats:
    pieces = list(column.pieces())
    with Workers(threads if len(pieces) > 1 else 1) as workers:
        parts = workers.map(lambda piece: scorer.margins(piece(), "text"), pieces)
    return np.concatenate(parts) if parts else np.empty((0, width))


def _dict_margins(scorer: Scorer, rows: list[Mapping[str, float]], width: int) -> Floats:
    result = np.empty((len(rows), width))
    for number, row in enumerate(rows):
        try:
            result[number] = scorer.dict_margins(row)
        except InputError as error:
            raise InputError(f"row {number}: {error}") from None
    return result
