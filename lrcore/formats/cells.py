"""Any table as plain cells, for files that hold no text to score, such as predictions."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from lrcore.core.spans import Spans
from lrcore.core.types import Offsets
from lrcore.formats import csv, jsonl, parquet
from lrcore.formats.base import Request
from lrcore.formats.choose import declared_format
from lrcore.formats.delimited import Dialect
from lrcore.formats.headers import find_layout
from lrcore.formats.lines import sample_lines
from lrcore.formats.source import Source
from lrcore.formats.table import OpenTable

__all__ = ["CellTable", "open_cells"]

# Our own TSV quotes only a cell that starts with a quote, and has no tab or line break in a cell.
_QUOTED_NAME = re.compile(rb'"[^"\t]*"\t')


class CellBatch(NamedTuple):
    """Some columns of consecutive rows, without the blank rows."""

    lines: Offsets
    columns: list[Spans]


class CellTable(NamedTuple):
    names: list[str]
    has_header: bool
    read: Callable[[Sequence[int]], Iterator[CellBatch]]
    """Yields the columns with the given indices. A bad row is an error."""


def open_cells(source: Source, is_known: Callable[[str], bool]) -> CellTable:
    """Open a table, whose header, if it has one, holds a name that `is_known`."""
    if declared_format(source.path) == "parquet":
        table = parquet.open_table(source, Request(labelled=False))
    elif not (lines := sample_lines(source)) or jsonl.fits(lines):
        table = jsonl.open_table(source, Request(labelled=False))
    else:
        layout = find_layout(source, is_known, one_column=False, delimiters="\t;, ")
        if layout.dialect.delimiter == "\t" and not _QUOTED_NAME.match(lines[0]):
            layout = layout._replace(dialect=Dialect("\t", quoted=False))
        table = csv.open_table(source, layout)
    names, sample = list(table.sample.names), table.sample
    while not sample.has_header and names and not sample.values[len(names) - 1]:
        names.pop()  # the rows end in a delimiter
    return CellTable(names, sample.has_header, partial(_cells, source, table))


def _cells(source: Source, table: OpenTable, wanted: Sequence[int]) -> Iterator[CellBatch]:
    for job in table.read(sorted(set(wanted)), wanted):
        batch, columns, _ = job()
        batch.raise_first_fault()
        rows = batch.data_rows()
        yield CellBatch(batch.lines[rows], [columns[index].cells.take(rows) for index in wanted])
    source.account.report()
