"""Writing some rows of an input as the input has them, perhaps with a score added."""

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from lrcore import _lines
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Offsets
from lrcore.core.wording import shown
from lrcore.formats.base import Batch, Reader
from lrcore.formats.json_fields import JsonKind, find_fields
from lrcore.formats.source import Source
from lrcore.storage.compression import codec

__all__ = ["NOT_COPIED", "Copy", "open_copy"]

Copy: TypeAlias = Callable[[Batch, Offsets, Floats], None]
"""Writes the given rows of a batch. It is told the scores of those rows."""

NOT_COPIED: dict[str | None, str] = {
    "folders": "filter keeps rows of files, so it cannot read --format folders",
    "json": "filter needs a record on each line, not one JSON document; save it as JSON Lines",
    "xlsx": "filter cannot write a workbook; save the table as CSV",
}
"""The formats that can be read but not written, and what to say of each."""

_BLANKS = b" \t\r"


@contextmanager
def open_copy(file: BinaryIO, source: Source, reader: Reader, field: str | None) -> Iterator[Copy]:
    """Write to `file` in the source's format, encoding and compression, with scores in `field`."""
    if field is not None and field in reader.names:
        raise InputError(_taken(field), source.name)
    if reader.format == "parquet":
        from lrcore.formats.parquet_copy import ParquetCopy

        with ParquetCopy(file, source, field) as copy:
            yield copy
        return
    if field is not None and not reader.names and source.head.strip():
        reason = "plain lines have no fields to add a score to; leave out --score-field"
        raise InputError(reason, source.name)
    compression = codec(source.path)
    with compression.writing(file) if compression else nullcontext(file) as stream:
        write = _encoding_to(stream, source)
        write(_header(source, reader, field))
        if field is None:
            yield lambda batch, chosen, _: write(_plain_rows(batch, chosen))
        else:
            rows = partial(_table_rows, reader) if reader.delimiter else partial(_json_rows, field)
            yield lambda batch, chosen, scores: write(rows(batch, chosen, scores))


def _taken(field: str) -> str:
    return f"there is already a field {shown(field)}; give --score-field another name"


def _encoding_to(file: BinaryIO, source: Source) -> Callable[[bytes], Any]:
    """Return a function that writes UTF-8 in the encoding that the source has."""
    name = codecs.lookup(source.encoding or "utf-8").name
    if name in ("utf-8", "utf-8-sig"):
        return file.write
    encoder = codecs.getincrementalencoder(name)()
    return lambda data: file.write(encoder.encode(data.decode()))


def _header(source: Source, reader: Reader, field: str | None) -> bytes:
    if not (names := reader.header.rstrip(b"\r\n")):
        return b""
    if field is not None:
        is_plain = not any(mark in field for mark in f'{reader.delimiter}"\r\n')
        cell = field if is_plain else '"{}"'.format(field.replace('"', '""'))
        added = f"{reader.delimiter}{cell}".encode()
    # Without its byte order mark, a spreadsheet would misread the table.
    mark = codecs.BOM_UTF8 if source.has_bom else b""
    ending = b"\r\n" if names + b"\r\n" in source.head else b"\n"
    return mark + names + (b"" if field is None else added) + ending


def _plain_rows(batch: Batch, rows: Offsets) -> bytes:
    data, starts, ends = batch.records.take(rows)
    return _joined(Spans(data, starts, _past(data, ends, b"\r", 1)))


def _table_rows(reader: Reader, batch: Batch, rows: Offsets, scores: Floats) -> bytes:
    """A row that stops early gets its empty cells, so that the score is under its name."""
    records, width = batch.records.take(rows), len(reader.names)
    delimiter = str(reader.delimiter).encode()
    n_cells = np.full(len(rows), width) if batch.n_cells is None else batch.n_cells[rows]
    gaps = np.maximum(width - n_cells, 0).astype(np.int64) + 1
    delimiters = Spans(delimiter * (width + 1), np.zeros_like(gaps), gaps)
    # Cells past the last column are empty, so the score can go in front of them.
    ends = records.ends.copy()
    for row in np.flatnonzero(n_cells > width).tolist():
        kept = records.row(row).rsplit(delimiter, n_cells[row] - width)[0]
        ends[row] = records.starts[row] + len(kept)
    return _inserted(records, ends, delimiters, scores)


def _json_rows(field: str, batch: Batch, rows: Offsets, scores: Floats) -> bytes:
    records = batch.records.take(rows)
    [(_, kinds)] = find_fields(records, [field]).fields
    if len(taken := np.flatnonzero(kinds != JsonKind.ABSENT)):
        raise batch.error(rows[taken[0]], _taken(field))
    braces = _past(records.data, records.ends - 1, _BLANKS, -1)
    before = _past(records.data, braces - 1, _BLANKS, -1)
    is_empty = np.frombuffer(records.data, np.uint8)[before] == ord("{")
    key = f", {json.dumps(field)}: ".encode()
    keys = Spans(key, 2 * is_empty.astype(np.int64), np.full(len(rows), len(key), np.int64))
    return _inserted(records, braces, keys, scores)


def _inserted(records: Spans, places: Offsets, leads: Spans, scores: Floats) -> bytes:
    """Return the records with each one's lead and score put in at its place."""
    data, starts, ends = records
    numbers = Spans(*_lines.format_numbers(scores, -1, b""))
    rest = Spans(data, places, _past(data, ends, b"\r", 1))
    return _joined(Spans(data, starts, places), leads, numbers, rest)


def _joined(*parts: Spans) -> bytes:
    return _lines.join_rows([*parts], Spans.of_bytes([b""] * len(parts) + [b"\n"]))


def _past(data: Any, places: Offsets, skipped: bytes, step: int) -> Offsets:
    """Move each place by `step` until its byte is not among those `skipped`."""
    is_skipped = np.zeros(256, np.bool_)
    is_skipped[list(skipped)] = True
    content, places, moving = np.frombuffer(data, np.uint8), places.copy(), np.arange(len(places))
    while len(moving := moving[is_skipped[content[places[moving]]]]):
        places[moving] += step
    return places
