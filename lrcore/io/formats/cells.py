"""Any table as plain cells, for files that hold no text to score, such as predictions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lrcore import _lines
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Mask, Offsets
from lrcore.io.formats import csv, jsonl, parquet
from lrcore.io.formats.choose import declared_format
from lrcore.io.formats.delimited import Dialect, read_cells
from lrcore.io.formats.layout import Layout, find_layout
from lrcore.io.formats.lines import sample_lines
from lrcore.io.source import Source

__all__ = ["CellTable", "Cells", "open_cells"]


class Cells(NamedTuple):
    """Some columns of consecutive rows, without the blank rows."""

    lines: Offsets
    columns: list[Spans]


class CellTable(NamedTuple):
    names: list[str]
    has_header: bool
    read: Callable[[Sequence[int]], Iterator[Cells]]
    """Yields the columns with the given indices. A bad row is an error."""


def open_cells(source: Source, is_known: Callable[[str], bool]) -> CellTable:
    """Open a table, whose header, if it has one, holds a name that `is_known`."""
    if declared_format(source.path) == "parquet":
        file = parquet.open_file(source)
        return CellTable(file.schema_arrow.names, True, partial(_parquet_cells, source, file))
    sample = sample_lines(source)
    if not sample or jsonl.fits(sample):
        names = jsonl.field_names(sample)
        return CellTable(names, True, partial(_json_cells, source, names))
    layout = find_layout(source, is_known, one_column=False, delimiters="\t;, ")
    if layout.dialect.delimiter == "\t" and not sample[0].startswith(b'"'):
        layout = layout._replace(dialect=Dialect("\t", quoted=False))
    names, values = layout.names.copy(), layout.values()
    while not layout.header and names and not values[len(names) - 1]:  # trailing delimiters
        names.pop()
    return CellTable(names, bool(layout.header), partial(_delimited_cells, source, layout))


def _checked(source: Source, cells: Cells, blank: Mask, faults: dict[int, str]) -> Cells:
    if faults:
        raise InputError(faults[min(faults)], source.name, int(cells.lines[min(faults)]))
    return Cells(cells.lines[~blank], [column.take(~blank) for column in cells.columns])


def _delimited_cells(source: Source, layout: Layout, wanted: Sequence[int]) -> Iterator[Cells]:
    for records in csv.data_records(source, layout):
        columns, faults = read_cells(
            source, records, layout.dialect, len(layout.names), wanted, max(wanted) + 1
        )
        skipped = _lines.blank_rows(records.spans, layout.dialect.delimiter.encode())
        skipped |= csv.repeated_headers(records.spans, layout.header)
        yield _checked(source, Cells(records.lines, [columns[i] for i in wanted]), skipped, faults)


def _json_cells(source: Source, names: list[str], wanted: Sequence[int]) -> Iterator[Cells]:
    for block in source.blocks():
        _, columns, blank, faults = jsonl.read_fields(source, block, names, wanted, wanted)
        cells = Cells(block.line_numbers(), [columns[index].spelt for index in wanted])
        yield _checked(source, cells, blank, faults)


def _parquet_cells(source: Source, file: object, wanted: Sequence[int]) -> Iterator[Cells]:
    first = 1
    for table in parquet.record_batches(source, file, None, 1 << 14):
        columns = [parquet.arrow_column(table.column(index)).spelt for index in wanted]
        yield Cells(np.arange(first, first + table.num_rows, dtype=np.int64), columns)
        first += table.num_rows
