"""Margins for rows of several columns: each text goes to a scorer of its own, and they add up."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lrcore.core.spans import Spans
from lrcore.core.types import Floats
from lrcore.model.model import Model
from lrcore.model.rows import aligned
from lrcore.schema.fields import word_values

if TYPE_CHECKING:
    from lrcore.score.scorer import Scorer

__all__ = ["TableScorer"]


class TableScorer:
    def __init__(self, model: Model, text_scorer: Callable[[Model], "Scorer"]):
        assert model.features
        assert model.fields
        self._fields, self._scorers = model.fields, []
        plain = replace(model, features=model.features.with_fields(None), curves=(), presence=True)
        plain = replace(plain, bias=np.zeros(model.task.width))
        is_other = np.ones(len(model.vocabulary), np.bool_)
        for prefix in model.fields.prefixes:
            ids, words = model.vocabulary.under(prefix)
            is_other[ids] = False
            own = replace(plain, vocabulary=words, weights=model.weights.take(ids))
            self._scorers.append(text_scorer(own))
        others = np.flatnonzero(is_other)
        names, weights = model.vocabulary.take(others), model.weights.take(others)
        self._others = replace(model, vocabulary=names, weights=weights)

    def margins(self, rows: Spans) -> Floats:
        texts, others, names = self._fields.cut(rows)
        model = self._others
        margins = model.weights.times(aligned(model, others, names)) + model.bias
        for own, scorer in zip(texts, self._scorers, strict=True):
            margins += scorer.margins(own, "text") * word_values(own)[:, np.newaxis]
        return margins
