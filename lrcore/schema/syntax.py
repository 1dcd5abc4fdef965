"""Sets up the native reader for each kind of row, and puts its faults into words.

The matrix builder and the scorer both read through here, so they cannot disagree on a feature.
"""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from lrcore import _text
from lrcore.core import simd
from lrcore.core.errors import InputError, RowError
from lrcore.core.spans import Spans
from lrcore.core.threads import checkpoint
from lrcore.core.types import Floats
from lrcore.core.wording import shown
from lrcore.schema import unicode
from lrcore.schema.text import TextFeatures, count_own_tokens, word_rewriter

__all__ = ["TOO_LARGE", "native_reader", "own_token_rows", "plain_dict", "read_spans"]


TOO_LARGE = "the values add up to more than a float can hold; scale them down"

_ROWS_PER_CALL = 8192  # few enough for Ctrl-C to be prompt
_STEM_CACHE_BYTES = 16 << 20

_text.use_loops(simd.text_loops())


def native_reader(
    syntax: str,
    features: TextFeatures | None,
    lexicon: _text.Lexicon,
    sink: _text.Sink,
    *,
    grow: bool,
) -> _text.Reader:
    """Return a reader for one thread. Whatever the syntax, it also reads dicts."""
    if syntax != "text":
        kind = {"pairs": _text.PairsReader, "svmlight": _text.SvmlightReader}[syntax]
        return kind(lexicon, sink, grow)
    assert features is not None
    rewriter = None
    if features.stem or features.stop_words:
        rewrite = word_rewriter(features)
        rewriter = _text.Rewriter(lambda word: rewrite(word.decode()).encode(), _STEM_CACHE_BYTES)
    normalize = partial(unicode.normalize, widths=features.fold_widths)
    folder = _text.Folder(unicode.describe, normalize, features.turkish_case, features.fold_widths)
    return _text.Tokenizer(
        lexicon,
        sink,
        grow,
        folder,
        rewriter,
        features.ngrams,
        features.char_ngrams,
        max(features.char_ngrams, features.unspaced_ngrams),
        features.word_edges,
    )


def read_spans(
    reader: _text.Reader, spans: Spans, margins: Floats | None = None, skip: bool = False
) -> None:
    """Send the rows through the reader. Unless `skip`, the first bad one raises RowError."""
    starts, ends = np.ascontiguousarray(spans.starts), np.ascontiguousarray(spans.ends)
    for first in range(0, len(starts), _ROWS_PER_CALL):
        checkpoint()
        rows = slice(first, first + _ROWS_PER_CALL)
        out = None if margins is None else margins[rows]
        if failure := reader.read(spans.data, starts[rows], ends[rows], out, skip):
            fault, row, field = failure
            raise RowError(
                _explain(fault, field, isinstance(reader, _text.PairsReader)), first + row
            )


def _explain(fault: int, field: bytes, is_pairs: bool) -> str:
    if fault == _text.Fault.OVERFLOW:
        return TOO_LARGE
    if fault == _text.Fault.MISSING_VALUE:
        return f"{_quoted(field)} has no count; is this raw text? Try --format text"
    if fault == _text.Fault.BAD_ENTRY:
        return f"{_quoted(field)} is not id:value with a whole number as the id; check --format"
    name, value = field.split() if is_pairs else field.split(b":", 1)
    if is_pairs and not _looks_numeric(value):
        return (
            f"{_quoted(name)} has no count: {_quoted(value)} follows it; "
            "is this raw text? Try --format text"
        )
    return (
        f"{_quoted(name)} has the value {_quoted(value)}; "
        "write a finite number such as 2, 0.5 or 1e-3"
    )


def _looks_numeric(value: bytes) -> bool:
    unsigned = value.lstrip(b"+-.").lower()
    return unsigned[:1].isdigit() or unsigned in (b"nan", b"inf", b"infinity")


def _quoted(field: bytes) -> str:
    return shown(field[:200].decode(errors="replace"))


def plain_dict(row: Any) -> dict[str, float]:
    """Return a mapping as the dict from str to float that readers take, or raise InputError.

    A whole number as a key names the same feature as its digits, as in svmlight.
    """
    if not isinstance(row, Mapping):
        raise InputError(f"expected a dict from feature name to value, not {type(row).__name__}")
    plain: dict[str, float] = {}
    for key, value in row.items():
        if not isinstance(key, str | Integral):
            raise InputError(f"the feature name {key!r} is neither a string nor a whole number")
        name = key.encode(errors="replace").decode() if isinstance(key, str) else str(int(key))
        if not _is_finite_number(value):
            raise InputError(f"{name!r} has the value {value!r:.60}, which is not a finite number")
        plain[name] = plain.get(name, 0.0) + float(value)
    return plain


def _is_finite_number(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except (TypeError, ValueError, OverflowError):
        return False


def own_token_rows(spans: Spans, features: TextFeatures) -> Iterator[Mapping[str, float]]:
    """Yield each text's feature counts under a user's tokeniser."""
    assert features.tokenizer is not None
    rewrite = word_rewriter(features)
    for text in spans.to_texts():
        checkpoint()
        yield count_own_tokens(features.tokenizer(text), features, rewrite)
