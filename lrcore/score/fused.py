"""The fused scorer: rows in, margins out, with no matrix in between."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore import _text
from lrcore.core.cached import cached_property
from lrcore.core.errors import InputError, UsageError
from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Ids, Offsets
from lrcore.core.values import is_missing
from lrcore.data.dataset import Dataset
from lrcore.data.raw_rows import RawRows
from lrcore.model.model import Model
from lrcore.model.rows import aligned, shares
from lrcore.model.weights import SparseWeights
from lrcore.schema.syntax import TOO_LARGE, native_reader, own_token_rows, plain_dict, read_spans
from lrcore.schema.text import TextFeatures

__all__ = ["FusedScorer"]

_SMALL_TABLE = 4 << 20  # bytes


class FusedScorer:
    """Scores one column of text or of features, for any number of threads at once.

    The lookup tables are built on first use, and shared. Each call borrows an idle reader with its
    scratch space, and gives it back only if all went well.
    """

    def __init__(self, model: Model):
        self._model = model
        self._width = model.task.width
        self._own_tokenizer = bool(model.schema.features and model.schema.features.tokenizer)
        self._idle: dict[str, list[_text.Reader]] = defaultdict(list)
        self._lookups = _Lookups(model)
        self._of_dicts: _text.Reader | None = None

    def margins(self, spans: Spans, syntax: str, skip: bool = False) -> Floats:
        """Return a row of margins for each span. A bad row raises RowError, or is NaN if `skip`."""
        if syntax != "text" or not self._own_tokenizer:
            return self._read(spans, syntax, skip, self._width)
        margins = np.empty((spans.n_rows, self._width))
        for row, counts in enumerate(own_token_rows(spans, _features(self._model))):
            margins[row] = self.dict_margins(counts)
        return margins

    def text_margins(self, text: str) -> float | Floats:
        """Score one text: a float for two classes, else an array."""
        if self._own_tokenizer:
            margins = self.margins(Spans.of([text]), "text")[0]
            return float(margins[0]) if self._width == 1 else margins
        result = self._score(text if text.isascii() else text.encode(errors="replace"), "text")
        if result is None:
            raise InputError(TOO_LARGE)
        return result

    def dict_margins(self, row: Mapping[str, float]) -> float | Floats:
        """Score one mapping from name to value: a float for two classes, else an array."""
        result = self._score(row, "dict") if isinstance(row, dict) else None
        if result is None:
            result = self._score(plain_dict(row), "dict")
        if result is None:
            raise InputError(TOO_LARGE)
        return result

    def hypothesis(self, row: Any) -> float | Floats:
        """Return the probability for one text or mapping: a float for two classes, else an array.

        A missing text counts as a blank one.
        """
        if type(row) is dict and self._width == 1:
            if self._of_dicts is None:
                self._of_dicts = self._borrow("dict")
            if (found := self._of_dicts.probability(row)) is not None:
                return found
        if isinstance(row, str):
            margins = self.text_margins(row)
        elif isinstance(row, Mapping):
            margins = self.dict_margins(row)
        elif is_missing(row):
            margins = self.dict_margins({})
        else:
            raise InputError(f"expected one text or one dict of features, not {type(row).__name__}")
        if isinstance(margins, float):
            odds = math.exp(-abs(margins))
            return (1 if margins >= 0 else odds) / (1 + odds)
        by_class: Floats = self._model.task.probabilities(margins[None])[0]
        return by_class

    def readable(self, data: Dataset, threads: int | None) -> Dataset | RawRows:
        """Return a Dataset's rows as this model takes them: as its features, or as raw texts."""
        if data.texts and not data.is_whole:
            data.schema_for(self._model.schema)  # refuses other columns or text settings
            _features(self._model)
            return data.texts
        data = data.under(self._model.schema, threads)
        if data.schema.from_text:
            _features(self._model)  # refuses raw text if the model cannot tokenise it
        return data

    def shares(self, data: Dataset, rows: Offsets) -> Iterator[tuple[list[str], Floats]]:
        """Yield each row's features, and what each of them and then the bias add to each margin."""
        matrix = aligned(self._model, data.matrix.take(rows), data.vocabulary)
        return (shares(self._model, matrix, row) for row in range(len(rows)))

    def _read(self, spans: Spans, syntax: str, skip: bool, width: int) -> Floats:
        out, reader = np.empty((spans.n_rows, width)), self._borrow(syntax)
        read_spans(reader, spans, out, skip)
        self._idle[syntax].append(reader)
        return out

    def _score(self, row: object, syntax: str) -> float | Floats | None:
        # For one short row, each call here costs a tenth of the whole.
        idle = self._idle[syntax]
        try:
            reader = idle.pop()
        except IndexError:
            reader = self._borrow(syntax)
        result = reader.score(row, None if self._width == 1 else np.empty(self._width))
        idle.append(reader)
        return result

    def _borrow(self, syntax: str) -> _text.Reader:
        with suppress(IndexError):
            return self._idle[syntax].pop()
        return self._new_reader(syntax)

    def _new_reader(self, syntax: str) -> _text.Reader:
        features = self._model.schema.features
        if syntax == "dict":  # for a few rows, a fixed lexicon would not repay its building
            syntax, lexicon = "pairs", self._model.vocabulary.index
        else:
            lexicon = self._lookups.of_text if syntax == "text" else self._lookups.of_features
        return native_reader(syntax, features, lexicon, self._sink(syntax), grow=False)

    def _sink(self, syntax: str) -> _text.MarginSink:
        """Return the cheapest sink that is right for the model and the syntax."""
        presence = self._model.presence
        kind = _text.MarginSink
        if presence and syntax == "text":
            kind = _text.PresenceSink
        elif presence or self._model.norm_scale is not None:
            kind = _text.TallySink
        return kind(self._lookups.linear)


class _Lookups:
    """What is built on first use. Cached properties would slow each attribute of the scorer."""

    def __init__(self, model: Model):
        self._model = model

    @cached_property
    def of_features(self) -> _text.Lexicon:
        return _text.FixedLexicon.of(self._model.vocabulary.native, 0)

    @cached_property
    def of_text(self) -> _text.Lexicon:
        return _text.FixedLexicon.of(self._model.vocabulary.native, _features(self._model).ngrams)

    @cached_property
    def linear(self) -> _text.Linear:
        return _linear(self._model)


def _features(model: Model) -> TextFeatures:
    if model.schema.features is None:
        raise UsageError(
            "this model was trained on features, so it cannot tokenise raw text; give it "
            "features, or train it with --stem, --stop-words and --ngrams to declare how "
            "they were made"
        )
    return model.schema.features


def _linear(model: Model) -> _text.Linear:
    weights = model.weights
    n_features, width = weights.shape
    table, sparse = weights.stored, None
    if isinstance(weights, SparseWeights):
        table, table_rows = _fullest_rows(weights)
        sparse = table_rows, weights.indptr, weights.indices, weights.values
    return _text.Linear(
        n_features,
        table.ravel(),
        sparse,
        np.ones(width) if weights.steps is None else np.ascontiguousarray(weights.steps),
        np.ascontiguousarray(model.bias, np.float64),
        _native_scale(model.norm_scale),
        model.presence,
    )


def _fullest_rows(weights: SparseWeights) -> tuple[NDArray[Any], Ids]:
    """Return a dense table of the features with most weights, and each feature's row in it or -1.

    A dense row adds up far faster, and the commonest words have a weight for most classes.
    """
    counts, row_bytes = np.diff(weights.indptr), weights.width * weights.values.itemsize
    is_full = counts * 2 * (weights.values.itemsize + weights.indices.itemsize) >= row_bytes
    features = np.flatnonzero(is_full | (len(counts) * row_bytes <= _SMALL_TABLE))
    table_rows = np.full(len(counts), -1, np.int32)
    table_rows[features] = np.arange(len(features))
    full = weights.take(features)
    table = np.zeros(full.shape, full.values.dtype)
    table[np.repeat(table_rows[features], counts[features]), full.indices] = full.values
    return table, table_rows


def _native_scale(scale: Floats | None) -> Floats | None:
    """Leave out a scale of all ones, which spares the sink a cache miss for each feature."""
    if scale is None:
        return None
    return np.empty(0) if (scale == 1).all() else np.ascontiguousarray(scale, np.float64)
