"""Some columns of a pandas, Polars or Arrow table, or of a list of dicts, as rows of text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lrcore import _lines
from lrcore.core.errors import InputError, RowError
from lrcore.core.frames import column_names, import_arrow, is_table, library_of
from lrcore.core.spans import Spans
from lrcore.core.values import is_missing
from lrcore.core.wording import shown
from lrcore.data.text_column import PIECE_SIZE, TextColumn
from lrcore.formats.base import Request
from lrcore.formats.headers import Sample
from lrcore.formats.joining import Joiner
from lrcore.formats.parquet import arrow_column

__all__ = ["FrameRows", "frame_request"]

_SAMPLE_ROWS = 300


class FrameRows(TextColumn):
    """Each row is the text that the same row of a file would be."""

    def __init__(self, frame: Any, request: Request):
        names, self._n_rows, column = _opened(frame)
        sample = Sample.of_names(names)
        chosen = sample.choose(request)
        import_arrow(with_pandas=True)
        self._arrays = {index: _arrow(column(names[index])) for index in chosen.cells}
        for index, array in self._arrays.items():
            if getattr(array.type, "num_fields", 0):
                raise InputError(f"{shown(names[index])} must be one string or number in each row")
        head = self._cells(slice(0, _SAMPLE_ROWS), chosen.numbers)
        values = [head[i].to_texts() if i in head else [] for i in range(len(names))]
        self._joiner = Joiner.of(replace(sample, values=values), chosen)
        self.fields, self.columns = self._joiner.fields, self._joiner.columns
        self.unused = sample.unused(chosen)

    def __len__(self) -> int:
        return self._n_rows

    def __call__(self, rows: Sequence[int]) -> list[str]:
        return self._rows(list(rows)).to_texts() if len(rows) else []

    def pieces(self) -> Iterator[Callable[[], Spans]]:
        size = sum(array.nbytes for array in self._arrays.values())
        step = max(1, PIECE_SIZE * len(self) // (size + 1))
        return (partial(self._rows, slice(at, at + step)) for at in range(0, len(self), step))

    def _rows(self, rows: slice | list[int]) -> Spans:
        numbers = range(len(self))[rows] if isinstance(rows, slice) else rows
        cells = self._cells(rows, list(self._arrays))
        for own in cells.values():
            if (invalid := _lines.invalid_rows(own)).any():
                raise RowError("a cell is not valid UTF-8", numbers[invalid.argmax()])
        texts, faults = self._joiner(cells)
        if faults:
            raise RowError(faults[min(faults)], numbers[min(faults)])
        return texts

    def _cells(self, rows: slice | list[int], wanted: Sequence[int]) -> dict[int, Spans]:
        arrays = (self._arrays[index] for index in wanted)
        parts = (array[rows] if isinstance(rows, slice) else array.take(rows) for array in arrays)
        spans = (arrow_column(part.combine_chunks()).cells for part in parts)
        return dict(zip(wanted, spans, strict=True))


def frame_request(columns: Mapping[str, Any]) -> Request | None:
    """Ask for what a user gave as `text`, `category` and `number`, if anything, and no more."""
    named: dict[str, Any] = {
        kind: names if isinstance(names, str) else list(map(str, np.ravel(names)))
        for kind, names in columns.items()
        if names is not None
    }
    return Request(False, **{"text": (), **named}) if named else None


def _opened(frame: Any) -> tuple[list[Any], int, Callable[[Any], Any]]:
    """Return the names of the columns, the number of rows, and a way to get a column."""
    if is_table(frame):
        return column_names(frame), len(frame), frame.__getitem__
    if not isinstance(frame, list | tuple) or not all(isinstance(row, Mapping) for row in frame):
        raise InputError(
            "columns are found by name, so the rows must be a pandas, Polars or Arrow table, or "
            "dicts from each column's name to its value"
        )
    names = list(dict.fromkeys(name for row in frame for name in row))
    return names, len(frame), lambda name: [row.get(name) for row in frame]


def _arrow(values: Any) -> Any:
    """Return a column as a chunked Arrow array. One of mixed types becomes strings."""
    import pyarrow as pa

    if library_of(values) == "polars":
        values = values.to_arrow()
    elif library_of(values) != "pyarrow":
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, UnicodeError, OverflowError):
            cells = (None if is_missing(cell) else str(cell) for cell in values)
            values = pa.array([cell and cell.encode(errors="replace") for cell in cells], "binary")
    if "view" in str(values.type) and not pa.types.is_dictionary(values.type):
        values = values.cast(pa.large_binary())  # Arrow cannot pick rows out of views
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
