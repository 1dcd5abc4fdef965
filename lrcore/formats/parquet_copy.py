"""Writing some rows of a Parquet file as the file has them, and nothing of the other rows."""

from contextlib import suppress
from itertools import accumulate
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from lrcore.core.types import Floats, Offsets
from lrcore.formats.base import Batch
from lrcore.formats.parquet import open_file
from lrcore.formats.source import Source

__all__ = ["ParquetCopy"]

_ROW_GROUP_SIZE = 32 << 20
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


class ParquetCopy:
    """A Copy for the length of a `with` block. The scores go in the new column `field`."""

    def __init__(self, file: BinaryIO, source: Source, field: str | None):
        self._file, self._field = file, field
        self._original = open_file(source)
        self._schema = self._original.schema_arrow
        self._writer: Any = None
        self._waiting: list[Any] = []
        self._size = 0
        # Each row group has a dictionary of its own, and two together may overflow their indices.
        groups = map(self._original.metadata.row_group, range(self._original.num_row_groups))
        starts = accumulate((group.num_rows for group in groups), initial=1)
        self._breaks = set(starts) if any(map(_has_dictionary, self._schema.types)) else set()

    def __enter__(self) -> "ParquetCopy":
        return self

    def __call__(self, batch: Batch, rows: Offsets, scores: Floats) -> None:
        self._schema = batch.table.schema  # the reader chooses the unit of INT96 times
        if self._size >= _ROW_GROUP_SIZE or not self._breaks.isdisjoint(batch.lines[:1].tolist()):
            self._flush()
        if len(rows):
            taken = _taken_rows(batch.table, rows)
            if self._field is not None:
                taken = taken.append_column(self._field, pa.array(scores))
            self._waiting.append(taken)
            self._size += taken.get_total_buffer_size()

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if not failure:
                self._flush()
                self._writer.close()
        finally:
            with suppress(OSError):  # the first failure is the one to report
                if self._writer:
                    self._writer.close()

    def _flush(self) -> None:
        self._writer = self._writer or self._start()
        if self._waiting:
            columns = [
                _without_unused(column.combine_chunks()) if _has_dictionary(column.type) else column
                for column in pa.Table.from_batches(self._waiting).columns
            ]
            self._writer.write_table(pa.table(columns, schema=self._writer.schema))
        self._waiting, self._size = [], 0

    def _start(self) -> Any:
        schema, leaves = self._schema, list(self._original.schema)
        if self._field is not None:
            metadata = (schema.metadata or {}).items()
            kept = {key: value for key, value in metadata if not key.startswith(_SCHEMA_KEYS)}
            schema = schema.append(pa.field(self._field, pa.float64())).with_metadata(kept)
        # Arrow writes all times in this way or none.
        as_int96 = all(leaf.logical_type.type != "TIMESTAMP" for leaf in leaves)
        return pyarrow.parquet.ParquetWriter(
            self._file,
            schema,
            compression=_compression(self._original.metadata),
            use_deprecated_int96_timestamps=as_int96,
            write_page_checksum=True,
        )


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
