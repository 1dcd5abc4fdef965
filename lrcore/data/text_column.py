"""Texts in memory, from a list or a NumPy, pandas, Polars or Arrow column, as Spans."""

import importlib.util
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from lrcore import _lines
from lrcore.core.errors import InputError, RowError
from lrcore.core.frames import arrow_strings, import_arrow, is_table, library_of
from lrcore.core.matrix import offsets
from lrcore.core.spans import Spans
from lrcore.core.types import Offsets
from lrcore.core.values import is_missing
from lrcore.core.wording import shown
from lrcore.schema.fields import Fields

__all__ = [
    "PIECE_SIZE",
    "PackedTexts",
    "TextColumn",
]

PIECE_SIZE = 1 << 20
_HEAD_ROWS = 256
_NOT_UTF8 = "this text is not valid UTF-8; decode the column from its true encoding first"


class TextColumn:
    """A column of texts, in which a missing one counts as blank. Call it to fetch some rows."""

    # The rows of a frame also know which of its columns they were made of.
    fields: Fields | None = None
    columns: Mapping[str, Any] = {}

    def __init__(self, texts: Any):
        if isinstance(texts, str | bytes) or not isinstance(texts, Iterable) or is_table(texts):
            raise InputError(f"expected a list or one column of texts, not {type(texts).__name__}")
        self._arrow = _as_arrow(texts)
        self._list = [] if self._arrow is not None else _as_list(texts)

    def __len__(self) -> int:
        return len(self._list if self._arrow is None else self._arrow)

    def __call__(self, rows: Sequence[int]) -> list[str]:
        if self._arrow is not None:
            return [_arrow_text(self._arrow[int(row)], row) for row in rows]
        return [_text(self._list[row], row) for row in rows]

    def pieces(self) -> Iterator[Callable[[], Spans]]:
        """Yield, for each run of about a megabyte of rows, a function that gives its Spans."""
        if self._arrow is None:
            sample = self(range(0, len(self), len(self) // 16 + 1))
            step = _rows_per_piece(len(sample), sum(map(len, sample)))
            for start in range(0, len(self), step):
                yield partial(self._encoded, start, start + step)
            return
        first_row = 0
        for chunk in self._arrow.chunks:
            # Many versions of Arrow have no `nbytes` for string views.
            head = _arrow_spans(chunk.slice(0, _HEAD_ROWS), first_row)
            step = _rows_per_piece(head.n_rows, int((head.ends - head.starts).sum()))
            for start in range(0, len(chunk), step):
                yield partial(_arrow_spans, chunk.slice(start, step), first_row + start)
            first_row += len(chunk)

    def checksum(self) -> int:
        found = 0
        for piece in self.pieces():
            found = piece().checksum(found)
        return found

    def _encoded(self, start: int, stop: int) -> Spans:
        texts = self._list[start:stop]
        if not set(map(type, texts)) <= {str}:
            texts = [_text(text, row) for row, text in enumerate(texts, start)]
        return Spans.of(texts)


class PackedTexts(TextColumn):
    """The texts that were read from files, held as UTF-8 with nothing between them."""

    def __init__(self) -> None:
        self._parts: list[tuple[bytes, Offsets]] = []
        self._first_rows = [0]

    def add(self, texts: Spans) -> None:
        self._parts.append((texts.packed(), offsets(texts.ends - texts.starts)))
        self._first_rows.append(len(self) + texts.n_rows)

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __call__(self, rows: Sequence[int]) -> list[str]:
        texts = []
        for row in map(range(len(self)).__getitem__, rows):
            part = bisect(self._first_rows, row) - 1
            text = self._spans(part).row(row - self._first_rows[part])
            texts.append(text.decode(errors="replace"))
        return texts

    def pieces(self) -> Iterator[Callable[[], Spans]]:
        return (partial(self._spans, part) for part in range(len(self._parts)))

    def _spans(self, part: int) -> Spans:
        data, bounds = self._parts[part]
        return Spans(data, bounds[:-1], bounds[1:])


def _rows_per_piece(n_rows: int, size: int) -> int:
    return max(1, PIECE_SIZE * n_rows // (size + 16 * n_rows + 1))


def _arrow_spans(array: Any, first_row: int) -> Spans:
    spans = Spans.of_arrow(arrow_strings(array))
    if (invalid := _lines.invalid_rows(spans)).any():
        raise RowError(_NOT_UTF8, first_row + int(invalid.argmax()))
    return spans


def _arrow_text(scalar: Any, row: int) -> str:
    try:
        return scalar.as_py() or ""
    except UnicodeDecodeError:
        raise RowError(_NOT_UTF8, row) from None


def _text(value: object, row: int) -> str:
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    remedy = "decode it first" if isinstance(value, bytes) else "every row must be a string"
    raise InputError(f"row {row}: {shown(value)} is {type(value).__name__}, not text; {remedy}")


def _as_list(texts: Any) -> list[Any]:
    return texts.tolist() if hasattr(texts, "tolist") else list(texts)


def _as_arrow(texts: Any) -> Any:
    """Return a chunked Arrow array over the column's own memory, if it has one of strings."""
    library = library_of(texts)
    if library == "pandas" and hasattr(getattr(texts, "array", None), "_pa_array"):
        library, texts = "pyarrow", texts.array.__arrow_array__()
    elif library == "polars" and importlib.util.find_spec("pyarrow"):
        import polars

        import_arrow(with_pandas=False)
        library, texts = "pyarrow", texts.to_arrow(compat_level=polars.CompatLevel.newest())
    if library != "pyarrow":
        return None
    import pyarrow as pa

    import_arrow(with_pandas=texts.null_count > 0)
    value_type = texts.type.value_type if pa.types.is_dictionary(texts.type) else texts.type
    if str(value_type) not in ("string", "large_string", "string_view", "null"):
        raise InputError(f"expected a column of texts, not of {texts.type}")
    if pa.types.is_dictionary(texts.type):  # Arrow cannot decode one of string views
        texts = texts.cast(pa.dictionary(texts.type.index_type, pa.large_string()))
    return texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts])
