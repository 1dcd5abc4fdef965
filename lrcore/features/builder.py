"""Rows of text, `pairs`, `svmlight` or dicts, into a sparse matrix and its vocabulary."""

from collections.abc import Iterable, Mapping

import numpy as np

from lrcore import _text
from lrcore.core.errors import InputError, RowError
from lrcore.core.matrix import Matrix
from lrcore.core.spans import Spans
from lrcore.core.vocabulary import Vocabulary, feature_limit
from lrcore.features.syntax import TOO_LARGE, native_reader, own_token_rows, plain_dict, read_spans
from lrcore.features.text import TextFeatures

__all__ = ["MatrixBuilder"]


class MatrixBuilder:
    """Collects rows, numbering features in order of first appearance.

    `syntax` is "text", "pairs" or "svmlight", and `features` matters only for text. A RowError
    counts rows from the start of that call, and the rows before the bad one stay added.
    """

    def __init__(self, syntax: str, features: TextFeatures | None = None):
        self._features = (features or TextFeatures()) if syntax == "text" else None
        self._vocabulary = Vocabulary()
        names = self._vocabulary._names
        self._sink = _text.MatrixSink(names)
        self._reader = native_reader(
            syntax, self._features, _text.Lexicon(names), self._sink, grow=True
        )

    def add(self, spans: Spans) -> None:
        """Add rows in the builder's syntax, without their labels."""
        if self._features and self._features.tokenizer:
            self.add_dicts(own_token_rows(spans, self._features))
            return
        with feature_limit():
            read_spans(self._reader, spans)

    def add_dicts(self, rows: Iterable[Mapping[str, float]]) -> None:
        """Add rows that map names to values. Do not mix these with built-in tokenising."""
        with feature_limit():
            for number, row in enumerate(rows):
                if not self._reader.read_dict(row):
                    self._add_unusual(row, number)

    def _add_unusual(self, row: object, number: int) -> None:
        try:
            plain = plain_dict(row)
        except InputError as error:
            raise RowError(str(error), number) from None
        if not self._reader.read_dict(plain):
            raise RowError(TOO_LARGE, number)

    def finish(self) -> tuple[Matrix, Vocabulary]:
        """Return what was added, without a copy. The builder cannot be used afterwards."""
        del self._reader
        indptr, indices, values = self._sink.release()
        matrix = Matrix(
            np.frombuffer(indptr, np.int64),
            np.frombuffer(indices, np.int32),
            None if values is None else np.frombuffer(values, np.float64),
            len(self._vocabulary),
        )
        return matrix, self._vocabulary
