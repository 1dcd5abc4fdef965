"""Writing Parquet: predictions, or some rows of an input and nothing of its other rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import accumulate
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from lrcore.core.cells import Column, as_json
from lrcore.core.errors import InputError
from lrcore.core.matrix import offsets
from lrcore.core.types import Offsets
from lrcore.core.wording import shown
from lrcore.formats.base import Batch, Copy, NewFields
from lrcore.formats.copying import field_taken, nested, no_object
from lrcore.formats.output_columns import arrow_values, json_values

__all__ = ["kept_array", "parquet_copy", "parquet_writer"]

_GROUP_OF_PREDICTIONS = 8 << 20
_GROUP_OF_COPIES = 32 << 20
_GUESSED = {b"type": b"guessed"}
_TEXT = pa.large_string()
# These tools trust their own list of the columns, so they would not see a new one.
_SCHEMA_KEYS = (
    b"org.apache.spark.sql.parquet.row.metadata",
    b"avro.schema",
    b"iceberg.schema",
    b"parquet.avro.schema",
    b"parquet.proto.",
    b"pig.schema",
    b"thrift.",
)


class _RowGroups:
    """Gathers small tables, for the length of a `with` block, into row groups of a useful size."""

    def __init__(
        self, start: Callable[[list[Any]], Any], joined: Callable[[list[Any], Any], Any], size: int
    ):
        """`start` opens a writer for the first group's tables. `joined` fits some to its schema."""
        self._start, self._joined, self._most = start, joined, size
        self._writer: Any = None
        self._tables: list[Any] = []
        self._size = 0

    def add(self, rows: Any) -> None:
        self._tables.append(rows)
        self._size += rows.get_total_buffer_size()
        if self._size >= self._most:
            self.end_group()

    def end_group(self) -> None:
        self._writer = self._writer or self._start(self._tables)
        if self._tables:
            self._writer.write_table(self._joined(self._tables, self._writer.schema))
        self._tables, self._size = [], 0

    def __enter__(self) -> "_RowGroups":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if not failure:
                self.end_group()
                self._writer.close()
        finally:
            with suppress(OSError):  # the first failure is the one to report
                if self._writer:
                    self._writer.close()


@contextmanager
def parquet_writer(
    file: BinaryIO, no_rows: Any, labels: list[str]
) -> Iterator[Callable[..., None]]:
    """Yield a function that takes the tables. `no_rows` is written if there are none.

    JSON declares no types, so a kept field gets one that fits all of the first row group.
    """

    def start(tables: list[Any]) -> Any:
        columns = zip(*(rows.schema for rows in tables or [no_rows]), strict=True)
        fields = [_writable(reduce(_widened, own)) for own in columns]
        return pyarrow.parquet.ParquetWriter(file, pa.schema(fields), use_dictionary=labels)

    def joined(tables: list[Any], schema: Any) -> Any:
        columns = (list(map(_converted, rows.columns, rows.schema, schema)) for rows in tables)
        return pa.concat_tables(pa.table(own, schema=schema) for own in columns)

    with _RowGroups(start, joined, _GROUP_OF_PREDICTIONS) as groups:
        yield groups.add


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
    bounds, data = pa.py_buffer(offsets(sizes)), pa.py_buffer(spelt.packed())
    present = None
    if column.literal is not None:
        present = pa.py_buffer(np.packbits(~column.literal | (sizes > 0), bitorder="little"))
    return pa.Array.from_buffers(_TEXT, spelt.n_rows, [present, bounds, data])


def _widened(field: Any, other: Any) -> Any:
    """Return a field that holds the values of both: of text, if no other type does."""
    try:
        both = [pa.schema([field]), pa.schema([other])]
        return pa.unify_schemas(both, promote_options="permissive").field(0)
    except pa.ArrowException:
        return field.with_type(_TEXT)


def _writable(field: Any) -> Any:
    """Parquet cannot hold an object with no keys, and a field of nulls may yet get any value."""
    is_open = field.metadata and pa.types.is_null(field.type)
    return pa.field(field.name, _TEXT if is_open or "struct<>" in str(field.type) else field.type)


def _converted(column: Any, field: Any, wanted: Any) -> Any:
    if field.type == wanted.type:
        return column
    # A cast would drop an object's new keys, and read the text "007" as a number.
    may_lose = field.metadata or field.type.num_fields or field.type == _TEXT
    if not may_lose or _widened(wanted, field).type == wanted.type:
        with suppress(pa.ArrowException):
            if not field.type.num_fields and not pa.types.is_struct(field.type):
                return column.cast(wanted.type, safe=not pa.types.is_floating(wanted.type))
            values = column.to_pylist()
            if wanted.type == _TEXT:
                values = [None if value is None else as_json(value) for value in values]
            return pa.array(values, wanted.type)
    raise InputError(
        f"the kept column {shown(field.name)} has different types, first {wanted.type} and later "
        f"{field.type}, but Parquet allows one; write to a .jsonl file"
    )


@contextmanager
def parquet_copy(original: Any, name: str, file: BinaryIO, no_rows: NewFields) -> Iterator[Copy]:
    """Copy rows of the ParquetFile `original`, which is called `name`, with some new fields."""
    schema, metadata = original.schema_arrow, original.metadata
    # Each row group has a dictionary of its own, and two together may overflow their indices.
    sizes = (metadata.row_group(group).num_rows for group in range(original.num_row_groups))
    breaks = set(accumulate(sizes, initial=1)) if any(map(_has_dictionary, schema.types)) else set()

    def start(_: list[Any]) -> Any:
        return pyarrow.parquet.ParquetWriter(
            file,
            _with_fields(pa.RecordBatch.from_pylist([], schema), no_rows, name).schema
            if no_rows
            else schema,
            compression=_compression(metadata),
            # Arrow writes all times in this way or none.
            use_deprecated_int96_timestamps=all(
                leaf.logical_type.type != "TIMESTAMP" for leaf in original.schema
            ),
            write_page_checksum=True,
        )

    def copy(batch: Batch, rows: Offsets, fields: NewFields) -> None:
        nonlocal schema
        schema = batch.table.schema  # the reader chooses the unit of INT96 times
        if not breaks.isdisjoint(batch.lines[:1].tolist()):
            groups.end_group()
        if len(rows):
            taken = _taken_rows(batch.table, rows)
            groups.add(_with_fields(taken, fields, name) if fields else taken)

    with _RowGroups(start, _joined_copies, _GROUP_OF_COPIES) as groups:
        yield copy


def _with_fields(rows: Any, fields: NewFields, name: str) -> Any:
    every = _added([*zip(rows.schema, rows.columns, strict=True)], nested(fields), "", name)
    metadata = (rows.schema.metadata or {}).items()
    kept = {key: value for key, value in metadata if not key.startswith(_SCHEMA_KEYS)}
    schema = pa.schema([field for field, _ in every], kept)
    return pa.RecordBatch.from_arrays([array for _, array in every], schema=schema)


def _added(
    old: list[tuple[Any, Any]], new: dict[str, Any], path: str, name: str
) -> list[tuple[Any, Any]]:
    """Return the fields and the arrays of an object, with the new ones among them."""
    for key, value in new.items():
        at = next((i for i, (field, _) in enumerate(old) if field.name == key), len(old))
        if not isinstance(value, dict):
            if old[at:]:
                raise InputError(field_taken(path + key), name)
            array = arrow_values(value, None)
        else:
            members = _members(old[at][1], path + key, name) if old[at:] else []
            inner, arrays = zip(*_added(members, value, f"{path}{key}.", name), strict=True)
            array = pa.StructArray.from_arrays(arrays, fields=inner)
        old[at : at + 1] = [(pa.field(key, array.type), array)]
    return old


def _members(array: Any, path: str, name: str) -> list[tuple[Any, Any]]:
    """Return the fields and the arrays inside a column. Where it is null, each of them is."""
    if pa.types.is_null(array.type):
        return []
    if not pa.types.is_struct(array.type):
        raise InputError(no_object(path), name)
    return [*zip((field.with_nullable(True) for field in array.type), array.flatten(), strict=True)]


def _joined_copies(batches: list[Any], schema: Any) -> Any:
    columns = [
        _without_unused(column.combine_chunks()) if _has_dictionary(column.type) else column
        for column in pa.Table.from_batches(batches).columns
    ]
    return pa.table(columns, schema=schema)


def _has_dictionary(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    inner = (kind.field(index).type for index in range(kind.num_fields))
    return pa.types.is_dictionary(kind) or any(map(_has_dictionary, inner))


def _without_unused(array: Any) -> Any:
    """Drop what no row uses from the dictionaries in an array that was just taken or joined."""
    kind = array.type
    if not _has_dictionary(kind):
        return array
    if isinstance(array, pa.ExtensionArray):
        return kind.wrap_array(_without_unused(array.storage))
    if pa.types.is_dictionary(kind):
        used = array.indices.drop_null().unique().sort()
        indices = pc.index_in(array.indices, used).cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(
            indices, array.dictionary.take(used), ordered=kind.ordered
        )
    inner = map(array.field, range(kind.num_fields)) if pa.types.is_struct(kind) else [array.values]
    children = list(map(_without_unused, inner))
    return pa.Array.from_buffers(
        kind, len(array), array.buffers()[: kind.num_buffers], children=children
    )


def _taken_rows(table: Any, rows: Offsets) -> Any:
    try:
        return table.take(rows)
    except pa.ArrowNotImplementedError:  # as for the string views that Polars writes
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        slices = [table.slice(run[0], len(run)) for run in runs]
        return pa.Table.from_batches(slices).combine_chunks().to_batches()[0]


def _compression(metadata: Any) -> str:
    """Return the compression of a Parquet file's largest column, as its writer names it."""
    if not metadata.num_row_groups:
        return "snappy"
    columns = map(metadata.row_group(0).column, range(metadata.num_columns))
    name = max(columns, key=lambda column: column.total_uncompressed_size).compression
    return str({"UNCOMPRESSED": "none", "LZ4_RAW": "lz4", "UNKNOWN": "snappy"}.get(name, name))
