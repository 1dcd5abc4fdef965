"""Parquet. Where an error gives a line, it is the number of the row."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from lrcore import _lines
from lrcore.core.errors import InputError
from lrcore.core.labels import shown
from lrcore.core.spans import Spans
from lrcore.io.formats.base import Batch, Chosen, Column, Job, Reader, Request
from lrcore.io.formats.headers import Sample
from lrcore.io.formats.jsonl import json_column
from lrcore.io.source import BLOCK_SIZE, Source
from lrcore.io.text_column import arrow_strings

__all__ = ["arrow_column", "open_file", "open_reader", "record_batches"]

_SAMPLE_ROWS = 100
_MOST_ROWS = 1 << 15


@contextmanager
def _blamed_on(source: Source) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"cannot read this file as Parquet: {error}", source.name) from None


def open_file(source: Source) -> Any:
    import pyarrow.parquet

    if source.path == "-" or not source.open().seekable():
        raise InputError("Parquet cannot be read from a pipe; give it as a file", source.name)
    with _blamed_on(source):
        # Without a buffer size, a column's whole row group would be read at once.
        return pyarrow.parquet.ParquetFile(source.path, buffer_size=BLOCK_SIZE, pre_buffer=False)


def record_batches(
    source: Source, file: Any, names: list[str] | None, n_rows: int
) -> Iterator[Any]:
    """Yield some columns, `n_rows` at a time."""
    # One reader for the whole file would hold on to memory for each row group that it passes.
    for group in range(file.num_row_groups):
        with _blamed_on(source):
            yield from file.iter_batches(n_rows, [group], names, use_threads=False)


def open_reader(source: Source, request: Request) -> Reader:
    file = open_file(source)
    names = file.schema_arrow.names
    head = next(record_batches(source, file, None, _SAMPLE_ROWS), None)
    values = [[] if head is None else _plain_values(head.column(i)) for i in range(len(names))]
    sample = Sample(source.name, names, values)
    chosen = sample.choose(request)
    for index in chosen.needed():
        kind = file.schema_arrow.types[index]
        if (getattr(kind, "value_type", kind) if index in chosen.labels else kind).num_fields:
            reason = f"the column {shown(names[index])} must hold one string or number a row"
            raise InputError(reason, source.name)
    row_size = sum(sum(map(len, values[i])) / max(len(values[i]), 1) + 8 for i in chosen.wanted())
    n_rows = min(_MOST_ROWS, int(BLOCK_SIZE / row_size) + 1)
    jobs = _jobs(source, file, chosen, n_rows, request.records)
    return sample.reader("parquet", request, chosen, jobs, suffix=".jsonl")


def _plain_values(array: Any) -> list[str]:
    return [] if array.type.num_fields else [*filter(None, arrow_column(array).spelt.to_texts())]


def _jobs(source: Source, file: Any, chosen: Chosen, n_rows: int, records: bool) -> Iterator[Job]:
    names = {index: file.schema_arrow.names[index] for index in chosen.wanted()}
    bytes_a_row = source.open().seek(0, 2) / max(file.metadata.num_rows, 1)
    first = 1
    for table in record_batches(source, file, None if records else [*names.values()], n_rows):
        source.on_read(int(bytes_a_row * table.num_rows))
        yield partial(_parse, source, table, first, names, chosen, records)
        first += table.num_rows


def _parse(
    source: Source, table: Any, first: int, names: dict[int, str], chosen: Chosen, records: bool
) -> Batch:
    with _blamed_on(source):
        columns = {index: arrow_column(table.column(name)) for index, name in names.items()}
    faults: dict[int, str] = {}
    for index, column in columns.items():
        invalid = _lines.invalid_rows(column.spelt)
        if invalid.any():
            reason = f"{shown(names[index])} is not valid UTF-8 in this row"
            faults.update(dict.fromkeys(np.flatnonzero(invalid).tolist(), reason))
            columns[index] = column._replace(spelt=column.spelt.emptied(invalid))
    numbers = np.arange(first, first + table.num_rows, dtype=np.int64)
    own = _json_lines(table) if records and not faults else columns[chosen.text].spelt
    return Batch.of_table(source.name, numbers, own, columns, chosen, None, faults)


def _json_lines(table: Any) -> Spans:
    return Spans.of(json.dumps(row, ensure_ascii=False, default=str) for row in table.to_pylist())


def arrow_column(array: Any) -> Column:
    """Spell an array's values. Strings are not copied, and NaN is missing, as it is in pandas."""
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    try:
        spelt = Spans.of_arrow(arrow_strings(array))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return json_column(array.to_pylist())._replace(arrow=array)
    literal = np.asarray(array.is_null()) if array.null_count else None
    if pa.types.is_floating(array.type):
        numbers = array.to_numpy(zero_copy_only=False)
        spelt, literal = spelt.emptied(np.isnan(numbers)), ~np.isinf(numbers)
    elif pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
        literal = np.ones(len(array), np.bool_)
    return Column(spelt, literal, array)
