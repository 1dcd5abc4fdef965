"""Writing some rows of an input as the input has them, perhaps with a score added."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, BinaryIO

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.spans import Spans, joined_rows
from lrcore.core.types import Floats, Offsets
from lrcore.core.wording import shown
from lrcore.formats.base import Batch, Copy, Reader
from lrcore.formats.source import Source
from lrcore.storage.compression import codec

__all__ = ["NOT_COPIED", "copy_lines", "field_taken", "open_copy", "past", "with_scores"]

NOT_COPIED: dict[str | None, str] = {
    "folders": "filter keeps rows of files, so it cannot read --format folders",
    "json": "filter needs a record on each line, not one JSON document; save it as JSON Lines",
    "xlsx": "filter cannot write a workbook; save the table as CSV",
}
"""The formats that can be read but not written, and what to say of each."""


def open_copy(
    file: BinaryIO, source: Source, reader: Reader, field: str | None
) -> AbstractContextManager[Copy]:
    """Write to `file` in the source's format, encoding and compression, with scores in `field`."""
    if field is not None and field in reader.names:
        raise InputError(field_taken(field), source.name)
    if reader.open_copy:
        return reader.open_copy(file, field)
    if field is not None and source.head.strip():
        reason = "plain lines have no fields to add a score to; leave out --score-field"
        raise InputError(reason, source.name)
    return copy_lines(file, source)


def field_taken(field: str) -> str:
    return f"there is already a field {shown(field)}; give --score-field another name"


@contextmanager
def copy_lines(
    file: BinaryIO,
    source: Source,
    rewritten: Callable[[Batch, Offsets, Floats], bytes] | None = None,
    header: bytes = b"",
) -> Iterator[Copy]:
    """Copy the records of a text format, as they are or as they are `rewritten`."""
    compression, spell = codec(source.path), rewritten or _unchanged
    with compression.writing(file) if compression else nullcontext(file) as stream:
        write = _encoding_to(stream, source)
        write(header)
        yield lambda batch, rows, scores: write(spell(batch, rows, scores))


def _encoding_to(file: BinaryIO, source: Source) -> Callable[[bytes], Any]:
    """Return a function that writes UTF-8 in the encoding that the source has."""
    name = codecs.lookup(source.encoding or "utf-8").name
    if name in ("utf-8", "utf-8-sig"):
        return file.write
    encoder = codecs.getincrementalencoder(name)()
    return lambda data: file.write(encoder.encode(data.decode()))


def _unchanged(batch: Batch, rows: Offsets, _scores: Floats) -> bytes:
    data, starts, ends = batch.records.take(rows)
    return Spans(data, starts, past(data, ends, b"\r", 1)).packed(b"\n")


def with_scores(records: Spans, places: Offsets, leads: Spans, scores: Floats) -> bytes:
    """Return the records with each one's lead and score put in at its place."""
    data, starts, ends = records
    numbers = Spans.of_numbers(scores)
    rest = Spans(data, places, past(data, ends, b"\r", 1))
    return joined_rows([Spans(data, starts, places), leads, numbers, rest], b"")


def past(data: Any, places: Offsets, skipped: bytes, step: int) -> Offsets:
    """Move each place by `step` until its byte is not among those `skipped`."""
    is_skipped = np.zeros(256, np.bool_)
    is_skipped[list(skipped)] = True
    content, places, moving = np.frombuffer(data, np.uint8), places.copy(), np.arange(len(places))
    while len(moving := moving[is_skipped[content[places[moving]]]]):
        places[moving] += step
    return places
