"""The first sheet of an Excel or OpenDocument workbook. Its rows' numbers stand for lines."""

import datetime
import io
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.labels import shown
from lrcore.core.spans import Spans
from lrcore.io.formats import csv
from lrcore.io.formats.base import Reader, Request
from lrcore.io.formats.delimited import Dialect, Records
from lrcore.io.formats.headers import find_heading, name_test
from lrcore.io.formats.layout import Layout, first_rows
from lrcore.io.formats.table import table_reader
from lrcore.io.source import Block, Source

__all__ = ["open_reader"]

_ROWS_AT_ONCE = 1 << 12


def open_reader(source: Source, request: Request) -> Reader:
    """Spell the sheet as CSV, so that it is read just as the saved CSV would be."""
    name, rows = _first_sheet(source)
    blocks = _records(rows)
    head = [*filter(None, [next(blocks, None)])]
    heading = find_heading(first_rows(head, ","), name_test(request))
    table = csv.open_table(source, Layout(Dialect(","), heading), chain(head, blocks))
    header = f"header in row {heading.header.line}" if heading.header else "no header"
    table.description = f"xlsx (sheet {shown(name)}, {header})"
    return table_reader(source, request, table)


def _first_sheet(source: Source) -> tuple[str, list[list[Any]]]:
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
    for other in sheets[1:]:
        place = f"named {shown(other.name)}; only the first is read"
        source.account.pass_over("{n} sheet{s}", 1, place, is_doubtful=True)
    return (sheets[0].name, sheets[0].to_python(skip_empty_area=False)) if sheets else ("", [])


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
    text = str(value)
    return '"{}"'.format(text.replace('"', '""')) if any(c in text for c in '",\r\n') else text
