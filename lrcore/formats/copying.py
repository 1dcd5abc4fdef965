"""Writing some rows of an input as the input has them, perhaps with new fields."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import reduce
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.spans import Spans, joined_rows
from lrcore.core.types import Offsets
from lrcore.core.wording import shown
from lrcore.formats.base import Batch, Copy, NewFields, Reader
from lrcore.formats.source import Source
from lrcore.storage.compression import codec

__all__ = [
    "NOT_COPIED",
    "Edit",
    "copy_lines",
    "edited",
    "field_taken",
    "nested",
    "no_object",
    "open_copy",
    "past",
]

NOT_COPIED: dict[str | None, str] = {
    "folders": "only rows of files can be kept, so --format folders cannot be read",
    "json": "a shard needs a record on each line, not one JSON document; save it as JSON Lines",
    "xlsx": "lrcore cannot write a workbook; save the table as CSV",
}
"""The formats that can be read but not written, and what to say of each."""


class Edit(NamedTuple):
    """For each record, a range of its data and what takes the place of that."""

    starts: Offsets
    ends: Offsets
    texts: Spans


def open_copy(
    file: BinaryIO, source: Source, reader: Reader, fields: NewFields
) -> AbstractContextManager[Copy]:
    """Write to `file` in the source's format, encoding and compression, with some new fields.

    Plain lines are written without them.
    """
    if taken := [name for name in map(".".join, fields) if name in reader.names]:
        raise InputError(field_taken(taken[0]), source.name)
    return reader.open_copy(file, fields) if reader.open_copy else copy_lines(file, source)


def field_taken(field: str) -> str:
    return f"there is already a field {shown(field)}; give the new one another name"


def no_object(field: str) -> str:
    return f"{shown(field)} is no object, so no field can go in it; give the new one another name"


def nested(fields: NewFields) -> dict[str, Any]:
    """Return the fields by their first keys, with a dict for those that lie inside one."""
    top: dict[str, Any] = {}
    for (*outer, key), values in fields.items():
        reduce(lambda inside, step: inside.setdefault(step, {}), outer, top)[key] = values
    return top


@contextmanager
def copy_lines(
    file: BinaryIO,
    source: Source,
    rewritten: Callable[[Batch, Offsets, NewFields], bytes] | None = None,
    header: bytes = b"",
) -> Iterator[Copy]:
    """Copy the records of a text format, as they are or as they are `rewritten`."""
    compression, spell = codec(source.path), rewritten or _unchanged
    with compression.writing(file) if compression else nullcontext(file) as stream:
        write = _encoding_to(stream, source)
        write(header)
        yield lambda batch, rows, fields: write(spell(batch, rows, fields))


def _encoding_to(file: BinaryIO, source: Source) -> Callable[[bytes], Any]:
    """Return a function that writes UTF-8 in the encoding that the source has."""
    name = codecs.lookup(source.encoding or "utf-8").name
    if name in ("utf-8", "utf-8-sig"):
        return file.write
    encoder = codecs.getincrementalencoder(name)()

    def write(data: bytes) -> None:
        try:
            file.write(encoder.encode(data.decode()))
        except UnicodeEncodeError as error:
            letters = shown(error.object[error.start : error.end])
            reason = f"a new field has {letters}, which {name} cannot hold; save the file as UTF-8"
            raise InputError(reason, source.name) from None

    return write


def _unchanged(batch: Batch, rows: Offsets, _fields: NewFields) -> bytes:
    data, starts, ends = batch.records.take(rows)
    return Spans(data, starts, past(data, ends, b"\r", 1)).packed(b"\n")


def edited(records: Spans, edits: Sequence[Edit]) -> bytes:
    """Return the records as lines. Their edits may come in any order, but do not overlap."""
    data, done, rows = records.data, records.starts, np.arange(records.n_rows)
    starts, ends, texts = zip(*edits, strict=True)
    every, pieces = reduce(Spans.followed_by, texts), []
    for which in np.argsort(starts, axis=0, kind="stable"):
        start, end = np.array(starts)[which, rows], np.array(ends)[which, rows]
        pieces += [Spans(data, done, start), every.take(which * len(rows) + rows)]
        done = end
    return joined_rows([*pieces, Spans(data, done, past(data, records.ends, b"\r", 1))], b"")


def past(data: Any, places: Offsets, skipped: bytes, step: int) -> Offsets:
    """Move each place by `step` until its byte is not among those `skipped`."""
    is_skipped = np.zeros(256, np.bool_)
    is_skipped[list(skipped)] = True
    content, places, moving = np.frombuffer(data, np.uint8), places.copy(), np.arange(len(places))
    while len(moving := moving[is_skipped[content[places[moving]]]]):
        places[moving] += step
    return places
