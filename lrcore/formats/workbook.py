"""The first sheet of an Excel or OpenDocument workbook. Its rows' numbers stand for lines."""

import datetime
import io
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.spans import Spans
from lrcore.core.values import name_key
from lrcore.core.wording import shown
from lrcore.formats import csv
from lrcore.formats.base import Reader, Request
from lrcore.formats.columns import name_test
from lrcore.formats.delimited import Dialect, Records
from lrcore.formats.headers import Heading, find_heading
from lrcore.formats.layout import Layout, first_rows
from lrcore.formats.source import Block, Source
from lrcore.formats.table import table_reader

__all__ = ["open_reader"]

_ROWS_AT_ONCE = 1 << 12
_SAMPLE_ROWS = 100


def open_reader(source: Source, request: Request) -> Reader:
    """Spell the sheet as CSV, so that it is read just as the saved CSV would be."""
    (name, rows), *others = _sheets(source) or [("", [])]
    blocks = _records(rows)
    head = [*filter(None, [next(blocks, None)])]
    heading = find_heading(first_rows(head, ","), name_test(request))
    for other, first in others:
        _pass_over(source, request, heading, other, first)
    table = csv.open_table(source, Layout(Dialect(","), heading), chain(head, blocks))
    header = f"header in row {heading.header.line}" if heading.header else "no header"
    table.description = f"xlsx (sheet {shown(name)}, {header})"
    table.decimal_marks = "."
    return table_reader(source, request, table)


def _pass_over(
    source: Source, request: Request, first: Heading, name: str, rows: list[list[Any]]
) -> None:
    """A further sheet with the same columns may be more of the rows, or a copy, or a test set."""
    names = find_heading(first_rows(_records(rows), ","), name_test(request)).names
    if first.header and {*map(name_key, first.names)} - {""} <= {*map(name_key, names)}:
        raise InputError(
            f"the sheet {shown(name)} has the columns of the first, but only one sheet can be "
            "read; hide or remove the others, or save each sheet as CSV",
            source.name,
        )
    source.account.pass_over("{n} further sheet{s}", 1, f"named {shown(name)}")


def _sheets(source: Source) -> list[tuple[str, list[list[Any]]]]:
    """Return the visible sheets that have cells: the first whole, and the start of each other."""
    try:
        import python_calamine as calamine
    except ImportError:
        remedy = 'run pip install "lrcore[xlsx]", or save the sheet as CSV'
        raise UsageError(f"{source.name}: workbooks need an extra; {remedy}") from None
    content = source.open().read()
    source.on_read(len(content))
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    except calamine.CalamineError as error:
        raise InputError(f"cannot read this file as a workbook: {error}", source.name) from None
    return [
        (sheet.name, sheet.to_python(skip_empty_area=False, nrows=_SAMPLE_ROWS if later else None))
        for later, sheet in enumerate(sheets)
    ]


def _records(rows: list[list[Any]]) -> Iterator[Records]:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        spans = Spans.of(",".join(map(_cell, row)) for row in rows[start : start + _ROWS_AT_ONCE])
        block = Block(bytes(spans.data), start + 1, spans.n_rows)
        yield Records(block, spans, block.line_numbers(), np.zeros(spans.n_rows, np.uint8))


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # a sheet holds every number as a float
        return str(int(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return csv.spelt_cell(str(value), ",")
