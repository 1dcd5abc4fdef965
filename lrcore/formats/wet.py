"""WET, in which Common Crawl keeps the text of pages. An error's line is the number of the row."""

import io
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from lrcore import _lines
from lrcore._lines import Escape
from lrcore.core.cells import Cells, Column
from lrcore.core.errors import DamageError, InputError, UsageError
from lrcore.core.spans import Spans
from lrcore.core.types import Offsets
from lrcore.formats.base import Batch, NewFields, Reader, Request
from lrcore.formats.columns import Sample
from lrcore.formats.copying import copy_lines
from lrcore.formats.json_fields import with_fields
from lrcore.formats.output_columns import TextCells
from lrcore.formats.source import BLOCK_SIZE, LINE_LIMIT, Source
from lrcore.formats.table import OpenTable, Part, PartJob, first_texts, table_reader

__all__ = ["open_reader"]

_Row: TypeAlias = tuple[bytes, bytes, bytes, bytes]

_NAMES = ("id", "url", "date", "text")
_SAMPLE_ROWS = 100


def open_reader(source: Source, request: Request) -> Reader:
    """Each `conversion` record is a row. Some of them are written as JSON Lines."""
    if source.encoding is not None:
        raise UsageError(f"{source.name}: a WET file is always UTF-8; leave out --encoding")
    blocks = _blocks(source)
    head = next(blocks, [])
    values = [first_texts(column) for column in _columns(head[:_SAMPLE_ROWS])]

    def read(wanted: Sequence[int], _needed: Sequence[int]) -> Iterator[PartJob]:
        first = 1
        for rows in filter(None, chain([head], blocks)):
            yield partial(_parse, source, rows, first, request.records)
            first += len(rows)

    table = OpenTable("wet", Sample(source.name, _NAMES, values), read, ".jsonl", is_empty=not head)
    reader = table_reader(source, request, table)
    reader.open_copy = lambda file, _fields: copy_lines(file, source, _as_lines)
    return reader


class _Content:
    """A source's bytes as a file, which is what the library reads."""

    def __init__(self, source: Source):
        self._chunks, self._chunk = source.content(), io.BytesIO()

    def read(self, size: int) -> bytes:
        if not (data := self._chunk.read(size)):
            self._chunk = io.BytesIO(next(self._chunks, b""))
        return data or self._chunk.read(size)

    def tell(self) -> int:
        return 0  # only the records' offsets depend on this


def _blocks(source: Source) -> Iterator[list[_Row]]:
    """Yield about a megabyte of rows at a time, and those before any damage."""
    rows: list[_Row] = []
    size = n_rows = 0
    try:
        for row in _rows(source):
            rows.append(row)
            if (size := size + len(row[1]) + len(row[3]) + 100) >= BLOCK_SIZE:
                yield rows
                rows, size, n_rows = [], 0, n_rows + len(rows)
    except (EOFError, OSError) as error:
        if rows:
            yield rows
        reason = f"cannot read this file as WET from this record on: {error}; get a whole copy"
        raise DamageError(reason, source.name, n_rows + len(rows) + 1) from None
    yield rows


def _rows(source: Source) -> Iterator[_Row]:
    try:
        from fastwarc.warc import ArchiveIterator, WarcHeader, WarcRecordType
    except ImportError:
        remedy = 'run pip install "lrcore[wet]"'
        raise UsageError(f"{source.name}: WET files need an extra; {remedy}") from None
    content: Any = _Content(source)
    n_rows = n_others = 0
    for record in ArchiveIterator(content, parse_http=False, stream_detect=False, inplace=True):
        header, kind, size = record.headers.get_bytes, record.record_type, record.content_length
        if size > LINE_LIMIT:
            raise EOFError("it is longer than the limit of 256 MiB")
        # The library takes the end of the file for that of a header or of a text.
        if len(text := record.reader.read()) < size or not (
            size or header(WarcHeader.CONTENT_LENGTH)
        ):
            raise EOFError("it is cut short")
        if kind == WarcRecordType.conversion:
            url, date = header(WarcHeader.WARC_TARGET_URI), header(WarcHeader.WARC_DATE)
            yield header(WarcHeader.WARC_RECORD_ID) or b"", url or b"", date or b"", text
            n_rows += 1
        else:
            n_others += kind != WarcRecordType.warcinfo
    if n_others and not n_rows:
        reason = "this is a WARC file of whole pages, with no text taken out; give its WET file"
        raise InputError(reason, source.name)
    source.account.pass_over("{n} record{s}", n_others, "with no text of a page")


def _columns(rows: list[_Row]) -> list[Spans]:
    return [Spans.of_bytes([row[index] for row in rows]) for index in range(len(_NAMES))]


def _parse(source: Source, rows: list[_Row], first: int, with_records: bool) -> Part:
    columns = _columns(rows)
    invalid = np.logical_or.reduce([*map(_lines.invalid_rows, columns)])
    faults = dict.fromkeys(np.flatnonzero(invalid).tolist(), "this record is not valid UTF-8")
    columns = [column.emptied(invalid) for column in columns]
    records = _records(columns) if with_records else Spans.repeated("", len(rows))
    numbers = first + np.arange(len(rows), dtype=np.int64)
    batch = Batch(source.name, numbers, Cells(columns[-1:]), records, faults=faults, table=columns)
    return Part(batch, dict(enumerate(map(Column, columns))))


def _records(columns: list[Spans]) -> Spans:
    """Spell the rows as JSON. A line feed follows each."""
    members = [
        Spans.joined([TextCells(Escape.JSON).escaped(column)], start=f'"{name}": '.encode())
        for name, column in zip(_NAMES, columns, strict=True)
    ]
    data, starts, ends = Spans.joined(members, b", ", b"{", b"}\n")
    return Spans(data, starts, ends - 1)


def _as_lines(batch: Batch, rows: Offsets, fields: NewFields) -> bytes:
    records = _records([column.take(rows) for column in batch.table])
    return with_fields(batch, rows, fields, records) if fields else bytes(records.data)
