"""Rows of several columns, into one sparse matrix and its vocabulary."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lrcore.core.matrix import Matrix, offsets
from lrcore.core.spans import Spans
from lrcore.core.tables import entry_values, side_by_side
from lrcore.core.types import Floats, Ids
from lrcore.core.vocabulary import Vocabulary
from lrcore.features.fields import Fields, word_values

if TYPE_CHECKING:
    from lrcore.features.builder import MatrixBuilder

__all__ = ["TableBuilder"]


class TableBuilder:
    """Tokenises each text by itself. Numbers stay as they are, as only a fit can scale them."""

    def __init__(self, fields: Fields, text_builder: Callable[[], "MatrixBuilder"]):
        self._fields = fields
        self._builders = [text_builder() for _ in fields.prefixes]
        self._word_values: list[list[Floats]] = [[np.empty(0)] for _ in fields.prefixes]
        self._names = Vocabulary()
        self._indices: list[Ids] = [np.empty(0, np.int32)]
        self._values: list[Floats] = [np.empty(0)]
        self._n_rows = 0

    def add(self, rows: Spans) -> None:
        texts, others, names = self._fields.cut(rows)
        for own, builder, values in zip(texts, self._builders, self._word_values, strict=True):
            builder.add(own)
            values.append(word_values(own))
        self._indices.append(self._names.extend(names)[others.indices])
        self._values.append(entry_values(others))
        self._n_rows += rows.n_rows

    def finish(self) -> tuple[Matrix, Vocabulary]:
        fields, names = self._fields, [self._names]
        indptr = offsets(np.full(self._n_rows, len(fields.category) + len(fields.number)))
        parts = [Matrix(indptr, np.concatenate(self._indices), np.concatenate(self._values), 0)]
        for index, prefix in enumerate(fields.prefixes):
            words, vocabulary = self._builders[index].finish()
            values = np.concatenate(self._word_values[index]).repeat(np.diff(words.indptr))
            indices = words.indices + np.int32(sum(map(len, names)))
            parts.append(replace(words, indices=indices, values=values))
            names.append(vocabulary.prefixed(prefix))
        whole = Vocabulary.joined(names)
        return side_by_side(parts, len(whole)), whole
