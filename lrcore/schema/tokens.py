"""One column of text, `pairs`, `svmlight` or dicts, into a sparse matrix and its vocabulary."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

from lrcore import _text
from lrcore.core.errors import InputError, RowError
from lrcore.core.matrix import Matrix, offsets, row_blocks
from lrcore.core.spans import Spans
from lrcore.core.threads import Workers, thread_count
from lrcore.core.vocabulary import Vocabulary, feature_limit
from lrcore.schema.syntax import TOO_LARGE, native_reader, own_token_rows, plain_dict, read_spans
from lrcore.schema.text import TextFeatures

__all__ = ["TokenBuilder", "released", "tokenised"]


_PART_BYTES = 1 << 20  # so that a part's tables stay in the cache


class TokenBuilder:
    """Collects rows, numbering features in order of first appearance.

    `syntax` is "text", "pairs" or "svmlight", and `features` matters only for text. A RowError
    counts rows from the start of that call, and the rows before the bad one stay added.

    With several threads, text is tokenised in parts, which are merged in order. They tokenise while
    the caller goes on, and end with the builder. The result is the same however the rows are cut.
    """

    def __init__(
        self,
        syntax: str,
        features: TextFeatures | None = None,
        threads: int | None = 1,
        presence: bool = False,
    ):
        """With `presence`, the words of a text need not be counted."""
        self._presence = presence
        self._features = (features or TextFeatures()) if syntax == "text" else None
        self._workers = Workers(thread_count(threads))
        self._vocabulary = Vocabulary()
        names = self._vocabulary.native
        self._sink = _text.MatrixSink(names)
        self._reader = native_reader(
            "pairs" if self._features else syntax, None, _text.Lexicon(names), self._sink, grow=True
        )
        self._merger = _text.Merger(self._sink)
        self._parts: deque[Callable[[], _text.Reader]] = deque()
        self._idle: list[_text.Reader] = []
        self._only: _text.Reader | None = None

    def add(self, spans: Spans) -> None:
        """Add rows in the builder's syntax, without their labels."""
        if self._features is None:
            with feature_limit():
                read_spans(self._reader, spans)
        elif self._features.tokenizer:
            self.add_dicts(own_token_rows(spans, self._features))
        elif self._workers.threads == 1:
            with feature_limit():
                self._only = _read(self._only or self._new_tokenizer(), spans)
        else:
            for part in _cut(spans, _PART_BYTES // (1 + self._features.char_ngrams)):
                tokenizer = self._idle.pop() if self._idle else self._new_tokenizer()
                self._parts.append(self._workers.start(partial(_read, tokenizer, part)))
                self._merge(leave=2 * (self._workers.threads - 1))

    def _new_tokenizer(self) -> _text.Reader:
        names = _text.Names()
        lexicon, sink = _text.Lexicon(names), _text.MatrixSink(names, self._presence)
        return native_reader("text", self._features, lexicon, sink, grow=True)

    def _merge(self, leave: int) -> None:
        with feature_limit():
            while len(self._parts) > leave:
                tokenizer = self._parts.popleft()()
                self._merger.absorb(tokenizer)
                self._idle.append(tokenizer)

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
        self._merge(leave=0)
        if self._only:
            self._merger.adopt(self._only)
        self._workers.close()
        del self._reader, self._merger, self._idle, self._only
        return self.taken(), self._vocabulary

    def taken(self) -> Matrix:
        """Hand over the ready-made features that were added since the last call."""
        return released(self._sink, len(self._vocabulary))


def released(sink: _text.MatrixSink, n_features: int) -> Matrix:
    """Take a sink's rows, without a copy, and leave it empty."""
    indptr, indices, values = sink.release()
    return Matrix(
        np.frombuffer(indptr, np.int64),
        np.frombuffer(indices, np.int32),
        None if values is None else np.frombuffer(values, np.float64),
        n_features,
    )


def tokenised(
    texts: Spans, features: TextFeatures | None, syntax: str = "text"
) -> tuple[Matrix, Vocabulary]:
    builder = TokenBuilder(syntax, features)
    builder.add(texts)
    return builder.finish()


def _cut(spans: Spans, size: int) -> list[Spans]:
    """Cut rows into runs of about `size` bytes."""
    indptr = offsets(np.maximum(spans.ends - spans.starts, 0) + 1)
    runs = row_blocks(indptr, max(1, round(indptr[-1] / size)))
    return [spans.take(slice(first, last)) for first, last in runs]


def _read(tokenizer: _text.Reader, spans: Spans) -> _text.Reader:
    read_spans(tokenizer, spans)
    return tokenizer
