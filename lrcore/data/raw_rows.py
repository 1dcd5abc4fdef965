"""Rows before they are tokenised, and those of a list or a column of texts in memory."""

import importlib.util
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lrcore.core.cells import Cells
from lrcore.core.errors import InputError, RowError
from lrcore.core.frames import arrow_strings, import_arrow, is_table, library_of
from lrcore.core.spans import Spans
from lrcore.core.threads import Workers
from lrcore.core.types import Keys, Mask, Offsets
from lrcore.core.values import is_missing
from lrcore.core.wording import shown
from lrcore.targets.labels import Blame, blame_row

__all__ = ["Measures", "RawRows", "few_texts", "rows_per_piece", "text_rows"]

Result = TypeVar("Result")

_PIECE_SIZE = 1 << 20
_HEAD_ROWS = 256
_FEW_TEXTS = 64
_CELL_SIZE = 4
_NONE = np.empty(0, np.int64)
_NOT_UTF8 = "this text is not valid UTF-8; decode the column from its true encoding first"


class Measures(NamedTuple):
    """Two numbers for each row."""

    sizes: Offsets
    """About the bytes that it takes: those of its texts, and a few for any other cell."""
    hashes: Keys

    @classmethod
    def of(cls, cells: Cells) -> "Measures":
        return cls(_sizes(cells), cells.lines().hashes())


class RawRows:
    """Rows in pieces of about a megabyte, whose Cells are made only when they are needed."""

    def __init__(self, held: Iterable[Cells] = ()):
        self._pieces: list[Callable[[], Cells]] = []
        self._first_rows = [0]
        self._sizes: Offsets | None = None
        self._hashes: Keys | None = None
        self.blame: Blame = blame_row
        """Restates a bad row's fault, with where it was read."""
        for cells in held:
            self.add(partial(Cells, *cells.copied()), cells.n_rows)

    def add(self, piece: Callable[[], Cells], n_rows: int) -> None:
        self._pieces.append(piece)
        self._first_rows.append(len(self) + n_rows)

    def measured(self, pieces: Sequence[Measures]) -> None:
        """Take the measures of every piece, which spares reading them again."""
        self._sizes, self._hashes = map(np.concatenate, zip(*pieces, strict=True))

    @property
    def sizes(self) -> Offsets:
        """As in Measures."""
        if self._sizes is None:
            self._sizes = np.concatenate([_NONE, *(job() for job in self.jobs(_sizes))])
        return self._sizes

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    def hashes(self, threads: int = 1) -> Keys:
        """Return a hash of each row."""
        if self._hashes is None:
            with Workers(threads) as workers:
                found = workers.stream(lambda piece: piece().lines().hashes(), self._pieces)
                self._hashes = np.concatenate([_NONE.view(np.uint64), *found])
        return self._hashes

    def lots(self, marked: Mask, size: float) -> Iterator["RawRows"]:
        """Yield the marked rows in runs of about so many bytes."""
        lot, numbers, filled = RawRows(), list[Offsets](), 0
        for piece, (first, last) in zip(self._pieces, pairwise(self._first_rows), strict=True):
            if len(rows := np.flatnonzero(marked[first:last])):
                lot.add(partial(_taken, piece, rows), len(rows))
                numbers.append(first + rows)
                filled += int(self.sizes[numbers[-1]].sum())
            if numbers and (filled >= size or last == len(self)):
                lot.blame = partial(_renumbered, self.blame, np.concatenate(numbers))
                yield lot
                lot, numbers, filled = RawRows(), [], 0

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __sizeof__(self) -> int:
        return self.size  # a scheduler sends a task to where most of its input's bytes are

    def __call__(self, rows: Sequence[int]) -> list[str]:
        """Return the text of some rows."""
        numbers = np.array([range(len(self))[row] for row in rows], np.int64)
        owners = np.searchsorted(self._first_rows, numbers, "right") - 1
        texts = np.empty(len(numbers), object)
        for owner in np.unique(owners).tolist():
            own = numbers[owners == owner] - self._first_rows[owner]
            texts[owners == owner] = self._pieces[owner]().take(own).lines().to_texts()
        return list(texts)

    def jobs(self, use: Callable[[Cells], Result]) -> list[Callable[[], Result]]:
        """Return a call of `use` for each piece. A RowError counts from the very first row."""
        return [
            partial(_used, use, self.blame, *own)
            for own in zip(self._pieces, self._first_rows, strict=False)
        ]

    def checksum(self) -> int:
        found = 0
        for piece in self._pieces:
            found = piece().checksum(found)
        return found


def text_rows(texts: Any) -> RawRows:
    """Take a list, or a NumPy, pandas, Polars or Arrow column. A missing text is a blank one."""
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable) or is_table(texts):
        raise InputError(f"expected a list or one column of texts, not {type(texts).__name__}")
    rows = RawRows()
    if (array := _as_arrow(texts)) is None:
        texts = texts.tolist() if hasattr(texts, "tolist") else list(texts)
        sample = [text for text in texts[:: len(texts) // 16 + 1] if isinstance(text, str)]
        step = rows_per_piece(len(sample), sum(map(len, sample)))
        for piece in (texts[start : start + step] for start in range(0, len(texts), step)):
            rows.add(partial(_of_list, piece), len(piece))
        return rows
    for chunk in array.chunks:
        # Many versions of Arrow have no `nbytes` for string views.
        head = Spans.of_arrow(arrow_strings(chunk.slice(0, _HEAD_ROWS)))
        step = rows_per_piece(head.n_rows, int((head.ends - head.starts).sum()))
        for piece in (chunk.slice(start, step) for start in range(0, len(chunk), step)):
            rows.add(partial(_of_arrow, piece), len(piece))
    return rows


def few_texts(texts: Any) -> Spans | None:
    """Return a short list or Arrow column as Spans, if it holds nothing but valid texts."""
    if type(texts) is list:
        is_plain = 0 < len(texts) <= _FEW_TEXTS and all(type(text) is str for text in texts)
        return Spans.of(texts) if is_plain else None
    if getattr(texts, "num_chunks", 0) != 1 or str((array := texts.chunk(0)).type) != "string":
        return None
    if array.null_count or not 0 < array.get_total_buffer_size() <= _PIECE_SIZE:
        return None
    return spans if (spans := Spans.of_arrow(array)).first_invalid() is None else None


def rows_per_piece(n_rows: int, size: int) -> int:
    """Return how many rows make a piece, given the size of a sample of them."""
    return max(1, _PIECE_SIZE * (n_rows or 1) // (size + 16 * n_rows + 1))


def _used(
    use: Callable[[Cells], Result], blame: Blame, piece: Callable[[], Cells], first_row: int
) -> Result:
    try:
        return use(piece())
    except RowError as error:
        raise blame(first_row + error.row, error.reason) from None


def _renumbered(blame: Blame, numbers: Offsets, row: int, reason: str) -> InputError:
    return blame(int(numbers[row]), reason)


def _taken(piece: Callable[[], Cells], rows: Offsets) -> Cells:
    return piece().take(rows)


def _sizes(cells: Cells) -> Offsets:
    return cells.text_sizes + _CELL_SIZE * (len(cells.categories) + len(cells.numbers))


def _of_list(texts: list[Any]) -> Cells:
    if not set(map(type, texts)) <= {str}:
        texts = [_text(text, row) for row, text in enumerate(texts)]
    return Cells([Spans.of(texts)])


def _of_arrow(array: Any) -> Cells:
    spans = Spans.of_arrow(arrow_strings(array))
    if (row := spans.first_invalid()) is not None:
        raise RowError(_NOT_UTF8, row)
    return Cells([spans])


def _text(value: object, row: int) -> str:
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    remedy = "decode it first" if isinstance(value, bytes) else "every row must be a string"
    raise RowError(f"{shown(value)} is {type(value).__name__}, not text; {remedy}", row)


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
