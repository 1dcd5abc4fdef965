"""A Parquet file written from a stream of small Arrow tables."""

import json
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from lrcore import _lines
from lrcore.core.cells import Column
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.formats.output_columns import json_values

__all__ = ["kept_array", "parquet_writer"]

_ROW_GROUP_SIZE = 8 << 20
_GUESSED = {b"type": b"guessed"}
_TEXT = pa.large_string()


def kept_array(name: str, column: Column) -> tuple[Any, Any]:
    """Return a kept column's field and array. The field says if other rows may change its type."""
    if column.arrow is not None:
        array = column.arrow if hasattr(column.arrow, "type") else pa.array(column.arrow)
    elif column.literal is not None and column.literal.all():
        values = json_values(column)
        try:
            array = pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            array = _strings(column)
        return pa.field(name, array.type, metadata=_GUESSED if array.type != _TEXT else None), array
    else:
        array = _strings(column)
    return pa.field(name, array.type), array


def _strings(column: Column) -> Any:
    spelt = column.cells
    sizes = spelt.ends - spelt.starts
    offsets = pa.py_buffer(np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64))
    data = pa.py_buffer(_lines.join_rows([spelt], Spans.repeated("", 2)))
    present = None
    if column.literal is not None:
        present = pa.py_buffer(np.packbits(~column.literal | (sizes > 0), bitorder="little"))
    return pa.Array.from_buffers(_TEXT, spelt.n_rows, [present, offsets, data])


@contextmanager
def parquet_writer(
    file: BinaryIO, no_rows: Any, labels: list[str]
) -> Iterator[Callable[..., None]]:
    """Yield a function that takes the tables. `no_rows` is written if there are none.

    JSON declares no types, and the last row can turn a column of integers into one of floats. So
    tables with a guessed type wait in a temporary file until all have been seen.
    """
    with ExitStack() as stack:
        writer: _RowGroups | _Waiting | None = None

        def start(schema: Any) -> _RowGroups:
            parquet = pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=labels)
            return _RowGroups(stack.enter_context(parquet))

        def write(rows: Any) -> None:
            nonlocal writer
            if writer is None and any(field.metadata for field in rows.schema):
                writer = _Waiting(stack.enter_context(tempfile.TemporaryFile()), start)
            writer = writer or start(rows.schema)
            writer.write(rows)

        yield write
        (writer or start(no_rows.schema)).finish()


class _RowGroups:
    """Gathers small tables into row groups of a useful size."""

    def __init__(self, writer: Any):
        self._writer = writer
        self._tables: list[Any] = []
        self._size = 0

    def write(self, rows: Any) -> None:
        schema = self._writer.schema
        try:
            columns = list(map(_converted, rows.columns, schema.types))
        except pa.ArrowException as error:
            raise InputError(f"a kept column has different types in the inputs: {error}") from None
        self._tables.append(pa.table(columns, schema=schema))
        self._size += rows.get_total_buffer_size()
        if self._size >= _ROW_GROUP_SIZE:
            self.finish()

    def finish(self) -> None:
        if self._tables:
            self._writer.write_table(pa.concat_tables(self._tables))
        self._tables, self._size = [], 0


class _Waiting:
    """Holds tables back, and finds types that fit them all."""

    def __init__(self, scratch: IO[bytes], start: Callable[[Any], _RowGroups]):
        self._scratch = scratch
        self._start = start
        self._fields: list[Any] = []
        self._count = 0

    def write(self, rows: Any) -> None:
        self._fields = list(map(_widened, self._fields or rows.schema, rows.schema))
        pickle.dump(rows, self._scratch)
        self._count += 1

    def finish(self) -> None:
        # Parquet cannot hold an object that has no keys.
        types = [_TEXT if "struct<>" in str(own.type) else own.type for own in self._fields]
        groups = self._start(pa.schema(zip([own.name for own in self._fields], types, strict=True)))
        self._scratch.seek(0)
        for _ in range(self._count):
            groups.write(pickle.load(self._scratch))
        groups.finish()


def _widened(field: Any, other: Any) -> Any:
    """Return a field that holds the values of both: of text, if no other type does."""
    try:
        both = [pa.schema([field]), pa.schema([other])]
        return pa.unify_schemas(both, promote_options="permissive").field(0)
    except pa.ArrowException:
        return field.with_type(_TEXT)


def _converted(column: Any, wanted: Any) -> Any:
    if column.type == wanted:
        return column
    if not column.type.num_fields and not pa.types.is_struct(column.type):
        return column.cast(wanted, safe=not pa.types.is_floating(wanted))
    values = column.to_pylist()
    if wanted == _TEXT:
        spell = json.JSONEncoder(ensure_ascii=False, default=str).encode
        values = [None if value is None else spell(value) for value in values]
    return pa.array(values, wanted)
