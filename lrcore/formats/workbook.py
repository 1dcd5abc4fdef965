"""The first sheet of an Excel or OpenDocument workbook. Its rows' numbers stand for lines."""

import datetime
import io
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.spans import Spans
from lrcore.core.types import Offsets
from lrcore.core.values import name_key
from lrcore.core.wording import shown
from lrcore.formats import csv
from lrcore.formats.base import Reader, Request
from lrcore.formats.columns import name_test
from lrcore.formats.delimited import Dialect
from lrcore.formats.headers import Heading, Layout, find_heading, first_rows
from lrcore.formats.source import Block, Records, Source
from lrcore.formats.table import Part, PartJob, table_reader

__all__ = ["open_reader"]

_ROWS_AT_ONCE = 1 << 12
_SAMPLE_ROWS = 100
_VALUELESS = (
    "a cell in this row has an error such as #N/A, or a formula with no stored value; repair it, "
    "or save the workbook again in a spreadsheet"
)


class _Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    errors: list[tuple[int, int]]
    """The row, from 1, and the column, from 0, of each error. In `rows` it is an empty cell."""


def open_reader(source: Source, request: Request) -> Reader:
    """Spell the sheet as CSV, so that it is read just as the saved CSV would be."""
    content = source.open().read()
    source.on_read(len(content))
    (name, rows, errors), *others = _sheets(source, content) or [_Sheet("", [], [])]
    valueless = [*errors, *_uncomputed_formulas(content, name)] if rows else []
    rows += [[]] * (max((row for row, _ in valueless), default=0) - len(rows))
    blocks = _records(rows)
    head = [*filter(None, [next(blocks, None)])]
    heading = find_heading(first_rows(head, ","), name_test(request))
    for other in others:
        _pass_over(source, request, heading, other)
    table = csv.open_table(source, Layout(Dialect(","), heading), chain(head, blocks))
    header = f"header in row {heading.header.line}" if heading.header else "no header"
    table.description = f"xlsx (sheet {shown(name)}, {header})"
    table.decimal_marks, read = ".", table.read

    def read_checked(wanted: Sequence[int], needed: Sequence[int]) -> Iterator[PartJob]:
        bad = np.array([row for row, column in valueless if column in needed], np.int64)
        return (partial(_with_faults, job, bad) for job in read(wanted, needed))

    table.read = read_checked
    try:
        return table_reader(source, request, table)
    except InputError as error:
        which = f"; only the first visible sheet, {shown(name)}, is read" if others else ""
        raise InputError(error.args[0] + which, source.name) from None


def _with_faults(job: PartJob, bad_lines: Offsets) -> Part:
    part = job()
    rows = np.flatnonzero(np.isin(part.batch.lines, bad_lines)).tolist()
    part.batch.faults |= dict.fromkeys(rows, _VALUELESS)
    return part


def _uncomputed_formulas(content: bytes, sheet: str) -> Iterator[tuple[int, int]]:
    """Yield the row, from 1, and the column, from 0, of each formula with no stored value.

    The library gives it as an empty cell, so it is looked up in the XML of an .xlsx file. Other
    workbooks store it just as they do a formula whose value is empty.
    """
    import zipfile
    from xml.etree import ElementTree

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as book:
            names = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
            sheets, parts = (ElementTree.fromstring(book.read(name)) for name in names)
            [entry] = (own for own in sheets.iterfind(".//{*}sheet") if own.get("name") == sheet)
            [key] = (value for name, value in entry.items() if name.endswith("}id"))
            [target] = (own.attrib["Target"] for own in parts if own.get("Id") == key)
            xml = book.read(posixpath.join("/xl", target)[1:])
    except (zipfile.BadZipFile, KeyError):
        return
    if not re.search(rb"[<:]f[ >/]", xml):
        return
    for _, cell in ElementTree.iterparse(io.BytesIO(xml)):
        if cell.tag.endswith("}c"):
            value, kind = cell.findtext("{*}v"), cell.get("t")
            is_stored = value or kind == "inlineStr" or (kind == "str" and value is not None)
            place = re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
            if place and cell.find("{*}f") is not None and not is_stored:
                column = reduce(lambda total, letter: 26 * total + ord(letter) - 64, place[1], 0)
                yield int(place[2]), column - 1
            cell.clear()


def _pass_over(source: Source, request: Request, first: Heading, sheet: _Sheet) -> None:
    """A further sheet with the same columns may be more of the rows, or a copy, or a test set."""
    names = find_heading(first_rows(_records(sheet.rows), ","), name_test(request)).names
    if first.header and {*map(name_key, first.names)} - {""} <= {*map(name_key, names)}:
        raise InputError(
            f"the sheet {shown(sheet.name)} has the columns of the first, but only one sheet can "
            "be read; hide or remove the others, or save each sheet as CSV",
            source.name,
        )
    source.account.pass_over_named("{n} further sheet{s}", [sheet.name])


def _sheets(source: Source, content: bytes) -> list[_Sheet]:
    """Return the visible sheets that have cells: the first whole, and the start of each other."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum
    except ImportError:
        remedy = 'run pip install "lrcore[xlsx]", or save the sheet as CSV'
        raise UsageError(f"{source.name}: workbooks need an extra; {remedy}") from None
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
    except CalamineError as error:
        raise InputError(f"cannot read this file as a workbook: {error}", source.name) from None
    sheets: list[_Sheet] = []
    for sheet in (sheet for sheet in visible if sheet.height):
        most = _SAMPLE_ROWS if sheets else None
        rows: list[list[Any]] = sheet.to_python(
            skip_empty_area=False, nrows=most, preserve_errors=True
        )
        errors = [
            (number, column)
            for number, row in enumerate(rows, 1)
            for column, cell in enumerate(row)
            if isinstance(cell, CellError)
        ]
        for number, column in errors:
            rows[number - 1][column] = ""
        sheets.append(_Sheet(sheet.name, rows, errors))
    return sheets


def _records(rows: list[list[Any]]) -> Iterator[Records]:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        spans = Spans.of(",".join(map(_cell, row)) for row in rows[start : start + _ROWS_AT_ONCE])
        block = Block(bytes(spans.data), start + 1, spans.n_rows)
        yield Records.of(block, spans, block.line_numbers())


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # a sheet holds every number as a float
        return str(int(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return csv.spelt_cell(str(value), ",")
