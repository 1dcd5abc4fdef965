"""Rows of several columns, into one sparse matrix and its vocabulary."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from lrcore import _lines
from lrcore.core.matrix import Matrix
from lrcore.core.spans import Spans
from lrcore.core.sparse import entry_values
from lrcore.core.types import Floats, Ids
from lrcore.core.vocabulary import Vocabulary
from lrcore.schema.fields import Fields, word_values

if TYPE_CHECKING:
    from lrcore.schema.builder import MatrixBuilder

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
        width = len(self._fields.category) + len(self._fields.number)
        texts, names = [builder.finish() for builder in self._builders], [self._names]
        indptr = np.arange(self._n_rows + 1) * width + sum(words.indptr for words, _ in texts)
        n_features = len(self._names) + sum(len(vocabulary) for _, vocabulary in texts)
        indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        places = (indptr[:-1, np.newaxis] + np.arange(width)).ravel()
        indices[places] = np.concatenate(self._indices)
        values[places] = np.concatenate(self._values)
        matrix, free = Matrix(indptr, indices, values, n_features), indptr[:-1] + width
        for index, (words, vocabulary) in enumerate(texts):
            row_values = np.concatenate(self._word_values[index])
            _lines.append_words(words, sum(map(len, names)), row_values, free, matrix)
            names.append(vocabulary.prefixed(self._fields.prefixes[index]))
        return matrix, Vocabulary.joined(names)
