"""Parquet. Where an error gives a line, it is the number of the row."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from lrcore import _lines
from lrcore.core.cells import Cells, Column, as_json
from lrcore.core.errors import DamageError, InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Mask, Offsets
from lrcore.core.wording import listed, shown
from lrcore.formats.base import Batch, Copy, Job, NewFields, Reader, Request
from lrcore.formats.columns import Sample, asked_names
from lrcore.formats.source import BLOCK_SIZE, Source
from lrcore.formats.table import OpenTable, Part, PartJob, first_texts, table_reader

__all__ = ["open_reader", "open_table"]

_SAMPLE_ROWS = 100
_MOST_ROWS = 1 << 15


@contextmanager
def _blamed_on(source: Source) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except MemoryError:  # Arrow's own is an ArrowException too, but is no fault of the file
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        # An OSError that has a number is the system's. Arrow raises one without for a bad page.
        kind = InputError if getattr(error, "errno", None) else DamageError
        raise kind(f"cannot read this file as Parquet: {error}", source.name) from None


def open_reader(source: Source, request: Request) -> Reader:
    reader = table_reader(source, request, open_table(source, request))
    reader.jobs = (partial(_finished, source, request, job) for job in reader.jobs)
    reader.open_copy = partial(_open_copy, source)
    return reader


def _open_copy(source: Source, file: BinaryIO, fields: NewFields) -> AbstractContextManager[Copy]:
    from lrcore.formats.parquet_writer import parquet_copy

    return parquet_copy(_open_file(source), source.name, file, fields)


def _open_file(source: Source, int96_unit: str = "us") -> Any:
    """Return the source as a pyarrow ParquetFile."""
    import pyarrow.parquet

    if source.path == "-" or not (stored := source.open_at_any_byte()).seekable():
        raise InputError("Parquet cannot be read from a pipe; give it as a file", source.name)
    with _blamed_on(source):
        # Without a buffer size, a column's whole row group would be read at once.
        return pyarrow.parquet.ParquetFile(
            stored if source.place.is_remote else source.path,
            buffer_size=BLOCK_SIZE,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
        )


def _with_exact_times(source: Source, file: Any, names: list[str] | None) -> Any:
    """Return the file, opened so that the INT96 times in some columns keep their values.

    Arrow holds them in 64 bits: as microseconds, which drops any finer digits, or as nanoseconds,
    which wraps around outside the years 1678 to 2261.
    """
    paths = [leaf.path for leaf in file.schema if leaf.physical_type == "INT96"]
    paths = [p for p in paths if names is None or any(f"{p}.".startswith(f"{n}.") for n in names)]
    if not paths:
        return file
    finer, is_fine, is_far = _open_file(source, "ns"), False, False
    for path in paths:
        both = (_record_batches(source, each, [path], _MOST_ROWS) for each in (file, finer))
        for micros, nanos in zip(*(map(_times, batches) for batches in both), strict=True):
            is_fine |= bool((nanos != micros * 1000).any())  # the product wraps as they do
            is_far |= bool((nanos // 1000 != micros).any())
    if is_fine and is_far:
        raise InputError(
            f"the times in {listed(paths)} have both nanoseconds and years outside 1678 to 2261, "
            "so they cannot be read unchanged; round them to microseconds",
            source.name,
        )
    return finer if is_fine else file


def _times(rows: Any) -> Offsets:
    """Return the times in a batch that has no other values, however deep they lie."""
    array = rows.column(0)
    while array.type.num_fields:
        array = array.values if hasattr(array, "values") else array.field(array.type.num_fields - 1)
    times: Offsets = array.drop_null().to_numpy().view(np.int64)
    return times


def open_table(source: Source, request: Request) -> OpenTable:
    import pyarrow as pa

    file = _open_file(source)
    with _blamed_on(source):
        head = next(_record_batches(source, file, None, _SAMPLE_ROWS))
        asked = (name for name in asked_names(request) if name not in head.schema.names)
        inner = {name: found[0] for name in asked if (found := _at(head, name))}
        names, arrays = [*head.schema.names, *inner], [*head.columns, *inner.values()]
        values = [
            [] if array.type.num_fields else first_texts(Column.of_arrow(array).cells)
            for array in arrays
        ]
    lists = [
        i for i, a in enumerate(arrays) if a.type.num_fields and not pa.types.is_struct(a.type)
    ]
    bytes_a_row = source.open_at_any_byte().seek(0, 2) / max(file.metadata.num_rows, 1)

    def read(wanted: Sequence[int], needed: Sequence[int]) -> Iterator[PartJob]:
        paths = {index: names[index] for index in wanted}
        is_whole = request.whole or request.records
        held = range(len(names)) if is_whole else wanted
        row_size = sum(sum(map(len, values[i])) / max(len(values[i]), 1) + 8 for i in held)
        n_rows, first = min(_MOST_ROWS, int(BLOCK_SIZE / max(row_size, 8)) + 1), 1
        columns = None if is_whole else [_stored_path(head, path) for path in paths.values()]
        exact = _with_exact_times(source, file, columns)
        for rows in _record_batches(source, exact, columns, n_rows):
            source.on_read(int(bytes_a_row * rows.num_rows))
            yield partial(_parse, source, rows, first, paths, needed)
            first += rows.num_rows

    needs_prose = source.is_shard and not request.labelled
    objects = (field for field in head.schema if pa.types.is_struct(field.type))
    inside = [own.name for field in objects for own in field.flatten()]
    sample = Sample(source.name, names, values, True, lists, needs_prose=needs_prose, inner=inside)
    return OpenTable("parquet", sample, read, ".jsonl", is_empty=not head.num_rows)


def _record_batches(
    source: Source, file: Any, names: list[str] | None, n_rows: int
) -> Iterator[Any]:
    """Yield some columns, `n_rows` at a time. An empty file gives one batch, for its types."""
    import pyarrow as pa

    if not file.metadata.num_rows:
        yield pa.RecordBatch.from_pylist([], file.schema_arrow)
    # One reader for the whole file would hold on to memory for each row group that it passes.
    for group in range(file.num_row_groups):
        with _blamed_on(source):
            yield from file.iter_batches(n_rows, [group], names, use_threads=False)


def _stored_path(rows: Any, path: str) -> str:
    """Arrow can read one field of an object, but not one item of a list."""
    return path if path in rows.schema.names else re.split(r"\.-?\d+(?:\.|$)", path)[0]


def _at(rows: Any, path: str) -> tuple[Any, Mask] | None:
    """Return the values at a dotted path, and the rows whose list is too short to have one."""
    import pyarrow as pa

    names = rows.schema.names
    outer, *inner = [path] if path in names else path.split(".")
    if outer not in names:
        return None
    array, absent = rows.column(names.index(outer)), np.zeros(rows.num_rows, np.bool_)
    for step in inner:
        if pa.types.is_struct(array.type) and (at := array.type.get_field_index(step)) >= 0:
            array = array.flatten()[at]
        elif _is_list(array) and re.fullmatch(r"-?\d{1,18}", step):
            sizes = array.value_lengths().fill_null(0).to_numpy().astype(np.int64)
            places = int(step) + sizes * (int(step) < 0)
            is_outside = (places < 0) | (places >= sizes)
            absent |= is_outside & np.asarray(array.is_valid())
            array = array.flatten().take(pa.array(sizes.cumsum() - sizes + places, mask=is_outside))
        else:
            return None
    return array, absent


def _is_list(array: Any) -> bool:
    return hasattr(array, "value_lengths") and not hasattr(array, "keys")


def _parse(
    source: Source, rows: Any, first: int, paths: dict[int, str], needed: Sequence[int]
) -> Part:
    with _blamed_on(source):
        found = {index: at for index, path in paths.items() if (at := _at(rows, path))}
        columns = {index: Column.of_arrow(array) for index, (array, _) in found.items()}
    faults: dict[int, str] = {}
    for index, column in columns.items():
        may_be_bytes = index not in needed and "binary" in str(column.arrow.type)
        if not may_be_bytes and (invalid := _lines.invalid_rows(column.cells)).any():
            reason = f"{shown(paths[index])} is not valid UTF-8 in this row"
            faults.update(dict.fromkeys(np.flatnonzero(invalid).tolist(), reason))
            columns[index] = column._replace(cells=column.cells.emptied(invalid))
    blank, numbers = Spans.repeated("", rows.num_rows), np.arange(rows.num_rows, dtype=np.int64)
    batch = Batch(source.name, first + numbers, Cells([blank]), blank, faults=faults, table=rows)
    return Part(batch, columns, {index: absent for index, (_, absent) in found.items()})


def _finished(source: Source, request: Request, job: Job) -> Batch:
    """Name the classes, and spell the rows as JSON if they are wanted so."""
    batch, named = job(), None
    if len(batch.labels) == 1:
        [(name, column)] = batch.labels.items()
        if classes := _class_names(batch.table.schema, name):
            batch.labels[name] = named = _with_names(column, classes)
    if request.records and not request.whole and not batch.faults:
        rows = batch.table.to_pylist()
        for row, label in zip(rows, named.arrow.to_pylist() if named else [], strict=False):
            row[name] = label
        batch.records = Spans.of(as_json(row | source.partition) for row in rows)
    return batch


def _class_names(schema: Any, column: str) -> dict[int, str]:
    """Hugging Face stores a class as its number, and -1 for none. The names are in the metadata."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if feature["_type"] == "ClassLabel":
            return dict(enumerate(map(str, feature["names"])))
    return {}


def _with_names(labels: Column, classes: dict[int, str]) -> Column:
    import pyarrow as pa

    def named(value: Any) -> Any:
        if isinstance(value, list):
            return [named(each) for each in value if each != -1]
        return None if value in (None, -1) else classes.get(value, str(value))

    codes, _ = labels.cells.distinct()
    distinct = labels.arrow.take(np.unique(codes, return_index=True)[1]).to_pylist()
    kind = pa.list_(pa.string()) if _is_list(labels.arrow) else pa.string()
    return Column.of_arrow(pa.array(map(named, distinct), kind).take(codes))
