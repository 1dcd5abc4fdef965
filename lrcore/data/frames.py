"""Some columns of a pandas, Polars or Arrow table, or of a list of dicts, as Cells."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.cells import Cells, Column, NumberSample, WrittenNumbers
from lrcore.core.errors import InputError, RowError
from lrcore.core.frames import column_names, import_arrow, is_table, library_of
from lrcore.core.spans import Spans
from lrcore.core.types import Floats
from lrcore.core.values import is_missing
from lrcore.core.wording import shown
from lrcore.data.raw_rows import RawRows, rows_per_piece
from lrcore.formats.base import ColumnNames, Request
from lrcore.formats.columns import Sample
from lrcore.schema.numbers import day_number

__all__ = ["frame_request", "frame_rows"]

_SAMPLE_ROWS = 300
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class FrameRows(NamedTuple):
    rows: RawRows
    names: ColumnNames
    """The columns that were chosen, by their roles."""
    unused: list[str]


class _Written(NamedTuple):
    """A column of numbers that Arrow holds as something else, such as strings."""

    array: Any
    sample: NumberSample


def frame_rows(frame: Any, request: Request) -> FrameRows:
    """Choose the columns. Their own memory goes to the kernels, where its type allows."""
    names, n_rows, column = _opened(frame)
    sample = Sample.of_names(names)
    chosen = sample.choose(request)
    import_arrow(with_pandas=True)
    texts, categories, numbers = (
        [_arrow(names[index], column(names[index])) for index in kind] for kind in chosen[:3]
    )
    rows, numbers = RawRows(), list(map(_numbers, numbers))
    size = max(sum(array.nbytes for array in texts), 8 * n_rows * len(chosen.cells))
    step = rows_per_piece(n_rows, size)
    for start in range(0, n_rows, step):
        piece = partial(_cells, texts, categories, numbers, slice(start, start + step))
        rows.add(piece, min(step, n_rows - start))
    return FrameRows(rows, chosen.names(sample.names), sample.unused(chosen))


def frame_request(columns: Mapping[str, Any]) -> Request | None:
    """Ask for what a user gave as `text`, `category` and `number`, if anything, and no more."""
    named: dict[str, Any] = {
        kind: names if isinstance(names, str) else list(map(str, np.ravel(names)))
        for kind, names in columns.items()
        if names is not None
    }
    return Request(False, **{"text": (), **named}) if named else None


def _cells(
    texts: Sequence[Any],
    categories: Sequence[Any],
    numbers: Sequence[Floats | _Written],
    rows: slice,
) -> Cells:
    def written(own: _Written) -> WrittenNumbers:
        return _column(own.array[rows]).as_numbers(own.sample)

    return Cells(
        [_column(array[rows]).cells for array in texts],
        [_column(array[rows]).cells for array in categories],
        [written(own) if isinstance(own, _Written) else own[rows] for own in numbers],
    )


def _column(array: Any) -> Column:
    column = Column.of_arrow(array.chunk(0) if array.num_chunks == 1 else array.combine_chunks())
    if (row := column.cells.first_invalid()) is not None:
        raise RowError("a cell is not valid UTF-8", row)
    return column


def _numbers(array: Any) -> Floats | _Written:
    """Return numbers and dates as floats, with NaN where they are missing."""
    import pyarrow as pa

    kind = array.type
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        moments = array.cast(pa.timestamp("ms")) if pa.types.is_date(kind) else array
        ticks = moments.cast(pa.int64()).to_numpy()
        return np.asarray(day_number(ticks / _TICKS_A_SECOND[moments.type.unit]))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        numbers: Floats = np.asarray(array.to_numpy(), np.float64)
        if not np.isinf(numbers).any():
            return numbers
    head: Spans = Column.of_arrow(array[:_SAMPLE_ROWS].combine_chunks()).cells
    return _Written(array, NumberSample(tuple(filter(str.strip, head.to_texts()))))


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


def _arrow(name: Any, values: Any) -> Any:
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
    if getattr(values.type, "num_fields", 0):
        raise InputError(f"{shown(name)} must be one string or number in each row")
    if "view" in str(values.type) and not pa.types.is_dictionary(values.type):
        values = values.cast(pa.large_binary())  # Arrow cannot pick rows out of views
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
