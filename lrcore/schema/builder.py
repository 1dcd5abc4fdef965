"""Cells into one sparse matrix and its vocabulary."""

import numpy as np

from lrcore import _lines
from lrcore.core.cells import Cells
from lrcore.core.errors import RowError
from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Ids
from lrcore.core.vocabulary import Vocabulary
from lrcore.schema.columns import word_values
from lrcore.schema.schema import Schema
from lrcore.schema.tokens import TokenBuilder

__all__ = ["MatrixBuilder"]


class MatrixBuilder:
    """Collects raw rows under a Schema. Numbers stay as they are, since only a fit can scale them.

    A RowError counts rows from the start of that call.
    """

    def __init__(self, schema: Schema, threads: int | None = 1, presence: bool = False):
        """With `presence`, the words of a text need not be counted."""
        self._schema = schema
        presence |= schema.is_table
        self._texts = [
            TokenBuilder("text", schema.features, threads, presence) for _ in schema.prefixes
        ]
        self._word_values: list[list[Floats]] = [[np.empty(0)] for _ in schema.prefixes]
        self._names = Vocabulary()
        self._indices: list[Ids] = [np.empty(0, np.int32)]
        self._values: list[Floats] = [np.empty(0)]
        self._n_rows = 0

    def add(self, cells: Cells) -> None:
        parts = self._schema.text_parts(cells)
        for builder, part in zip(self._texts, parts, strict=True):
            builder.add(part)
        if not self._schema.is_table:
            return
        others, names, faults = self._schema.other_entries(cells)
        if faults:
            raise RowError(faults[min(faults)], min(faults))
        for values, part in zip(self._word_values, parts, strict=True):
            values.append(word_values(part))
        self._indices.append(self._names.extend(names)[others.indices])
        self._values.append(others.entry_values)
        self._n_rows += cells.n_rows

    def finish(self) -> tuple[Matrix, Vocabulary]:
        """Return what was added. The builder cannot be used afterwards."""
        schema, texts = self._schema, [builder.finish() for builder in self._texts]
        if not schema.is_table:
            return texts[0]
        width, names = len(schema.categories) + len(schema.numbers), [self._names]
        indptr = np.arange(self._n_rows + 1, dtype=np.int64) * width
        indptr += sum(words.indptr for words, _ in texts)
        n_features = len(self._names) + sum(len(vocabulary) for _, vocabulary in texts)
        indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        places = (indptr[:-1, np.newaxis] + np.arange(width)).ravel()
        indices[places] = np.concatenate(self._indices)
        values[places] = np.concatenate(self._values)
        matrix, free = Matrix(indptr, indices, values, n_features), indptr[:-1] + width
        for index, (words, vocabulary) in enumerate(texts):
            row_values = np.concatenate(self._word_values[index])
            _lines.append_words(words, sum(map(len, names)), row_values, free, matrix)
            names.append(vocabulary)
        return matrix, Vocabulary.joined(names, ["", *schema.prefixes])
