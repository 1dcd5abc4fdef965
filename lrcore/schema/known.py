"""Cells into a matrix whose columns are settled already."""

from contextlib import suppress

from lrcore import _text
from lrcore.core.cached import cached_property
from lrcore.core.cells import Cells
from lrcore.core.matrix import Matrix
from lrcore.core.vocabulary import Vocabulary
from lrcore.schema.builder import MatrixBuilder
from lrcore.schema.schema import Schema
from lrcore.schema.syntax import native_reader, read_spans
from lrcore.schema.text import TextFeatures
from lrcore.schema.tokens import released

__all__ = ["KnownFeatures"]


class KnownFeatures:
    """Finds a vocabulary's features in rows, and ignores all others, on any number of threads."""

    def __init__(self, vocabulary: Vocabulary, schema: Schema, presence: bool):
        self.vocabulary, self._schema, self.presence = vocabulary, schema, presence
        self._features = schema.features or TextFeatures()
        self._idle: list[tuple[_text.Reader, _text.MatrixSink]] = []

    def __reduce__(self) -> tuple[type["KnownFeatures"], tuple[Vocabulary, Schema, bool]]:
        return KnownFeatures, (self.vocabulary, self._schema, self.presence)

    def of(self, cells: Cells) -> Matrix:
        if self._schema.is_table or self._features.tokenizer:
            builder = MatrixBuilder(self._schema, presence=self.presence)
            builder.add(cells)
            return self.vocabulary.adopted(*builder.finish())
        # One text is looked up as it is in scoring, which is several times faster.
        reader, sink = own = self._borrow()
        read_spans(reader, self._schema.text_parts(cells)[0])
        matrix = released(sink, len(self.vocabulary))
        self._idle.append(own)
        return matrix

    def _borrow(self) -> tuple[_text.Reader, _text.MatrixSink]:
        with suppress(IndexError):
            return self._idle.pop()
        sink = _text.MatrixSink(self.vocabulary.native, self.presence)
        return native_reader("text", self._features, self._lexicon, sink, grow=False), sink

    @cached_property
    def _lexicon(self) -> _text.Lexicon:
        return _text.FixedLexicon.of(self.vocabulary.native, self._features.ngrams)
