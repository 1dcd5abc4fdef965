"""JSON records: an object on each line, or a document of objects, such as one array of them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from lrcore import _lines
from lrcore._lines import JsonKind
from lrcore.core.cells import Column
from lrcore.core.errors import DamageError, InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Mask, Offsets
from lrcore.core.values import is_number, name_key
from lrcore.core.wording import listed, shown
from lrcore.formats.base import Batch, NewFields, Reader, Request, checked_batch
from lrcore.formats.columns import Sample, asked_names, name_test
from lrcore.formats.copying import copy_lines
from lrcore.formats.json_fields import find_fields, with_fields
from lrcore.formats.lines import SAMPLE_ROWS, sample_lines
from lrcore.formats.source import BLOCK_SIZE, LINE_LIMIT, Block, Records, Source
from lrcore.formats.table import OpenTable, Part, PartJob, first_texts, table_reader

__all__ = ["fits", "open_reader", "open_table"]

# Python's parser sees only the first records, to learn their keys. Numbers stay as they are spelt.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_LONGEST_SAMPLE = 1 << 14
_CUT_SHORT = "the file is cut short in the middle of this record; get a whole copy"
_RESPELT = "the records spell one key in several ways, {}; spell it alike"
_TOO_LONG = (
    "this record is longer than the limit of 256 MiB; close its quotes and brackets, or save the "
    "rows that are inside it as an array or as JSON Lines"
)
_ARRAY_OF_OBJECTS = re.compile(rb"\s*\[\s*\{\s*\"")
_SPREAD_OBJECT = re.compile(rb"\s*\{\s*\n\s*\"")


def _are_objects(lines: Spans) -> Mask:
    found = find_fields(lines, [])
    whole = ~found.blank
    whole[list(found.faults)] = False
    return whole


def _is_json_lines(sample: Sequence[bytes]) -> bool:
    return 2 * _are_objects(Spans.of_bytes(list(sample))).sum() >= len(sample) > 0


def fits(sample: Sequence[bytes]) -> bool:
    """Whether at least half of the lines are objects, or they start a document of objects."""
    start = b"\n".join(line[:100] for line in sample[:3])
    is_document = _ARRAY_OF_OBJECTS.match(start) or _SPREAD_OBJECT.match(start)
    return bool(is_document) or _is_json_lines(sample)


def open_reader(source: Source, request: Request) -> Reader:
    reader = table_reader(source, request, open_table(source, request))
    reader.open_copy = lambda file, fields: copy_lines(
        file, source, _with_fields if fields else None
    )
    return reader


def _with_fields(batch: Batch, rows: Offsets, fields: NewFields) -> bytes:
    return with_fields(batch, rows, fields, batch.records.take(rows))


def open_table(source: Source, request: Request) -> OpenTable:
    lines = sample_lines(source)
    is_document = not _is_json_lines(lines) and (fits(lines) or source.head.lstrip()[:1] == b"[")
    blocks = _document_records(source) if is_document else map(Records.of_lines, source.blocks())
    head, objects = _first_objects(blocks)
    if not objects.n_rows and not request.skip_faults:
        for records in head:
            _parse(source, records, {}, []).batch.raise_first_fault()
    rows = _abridged(objects)
    if len(rows) == 1 and (is_document or len(lines) == 1):
        _require_record(source, request, rows[0])
    sample = _sample(source, request, objects, rows)
    is_empty = all(_lines.blank_rows(records.spans).all() for records in head)
    if not rows and not is_empty:
        # Whatever is asked of them, every row is a fault.
        names = list(dict.fromkeys([*asked_names(request), "text", "label"]))
        sample = replace(Sample.of_names(names), path=source.name)
    elif rows and source.is_shard and isinstance(request.trained_on.get("text"), str):
        sample = sample.expecting(request.trained_on)

    def read(wanted: Sequence[int], _needed: Sequence[int]) -> Iterator[PartJob]:
        paths = {index: sample.names[index] for index in wanted}
        unseen = [paths[index] for index in sample.unseen if paths.get(index) in request.keep]
        for records in chain(head, blocks):
            unseen = unseen and _still_unseen(records, unseen)
            yield partial(_parse, source, records, paths, sample.names)
        for name in unseen:
            source.account.remark(f"no record has {shown(name)}", 1, "to keep, so it is null", True)

    name = "json" if is_document else "jsonl"
    return OpenTable(name, sample, read, ".jsonl", format=name, is_empty=is_empty)


def _document_records(source: Source) -> Iterator[Records]:
    """Yield the values in a document's outermost arrays, or outside any, each as one line."""
    waiting, tried, line, in_array = bytearray(), 0, 1, False
    try:
        for chunk in chain(source.chunks(), [None]):
            waiting += chunk or b""
            # Looking at a huge value only each time that it has doubled keeps the work linear.
            if chunk is not None and BLOCK_SIZE < len(waiting) < min(2 * tried, LINE_LIMIT):
                continue
            bounds, used, in_array = _lines.split_json_values(waiting, in_array)
            data, waiting = waiting, waiting[used:]
            del data[used:]
            n_lines = _lines.flatten_lines(data)
            for start in range(0, bounds.shape[1], 1 << 14):
                starts, ends, lines = bounds[:, start : start + (1 << 14)]
                yield Records.of(Block(data, line, 1), Spans(data, starts, ends), lines + line)
            line, tried = line + n_lines, len(waiting)
            if tried > LINE_LIMIT:
                raise InputError(_TOO_LONG, source.name, line)
    except EOFError as error:
        raise source.damaged(error, line) from None
    if waiting or in_array:
        reason = "the file is cut short, or a quote or bracket from here on is never closed"
        raise DamageError(reason, source.name, line)


def _first_objects(blocks: Iterator[Records]) -> tuple[list[Records], Spans]:
    """Take blocks until one has objects, or a few have none. Return them, and those objects."""
    head = []
    for records in blocks:
        head.append(records)
        rows = records.spans.take(~_lines.blank_rows(records.spans)).take(slice(10 * SAMPLE_ROWS))
        if (objects := rows.take(_are_objects(rows)).take(slice(SAMPLE_ROWS))).n_rows:
            return head, objects
        if sum(len(each.block.data) for each in head) > 4 * BLOCK_SIZE:
            break
    return head, Spans.of([])


def _abridged(objects: Spans) -> list[dict[str, Any]]:
    """Whole, Python's strings and lists would take several times the room of a long record."""
    data = memoryview(objects.data)
    bounds = zip(objects.starts.tolist(), objects.ends.tolist(), strict=True)
    short = (_lines.abridge_json(data[start:end], _LONGEST_SAMPLE) for start, end in bounds)
    return [_DECODER.decode(row.decode("utf-8-sig", "replace")) for row in short]


def _require_record(source: Source, request: Request, only: dict[str, Any]) -> None:
    """Refuse a file that is one object, if the rows seem to be inside it."""
    is_known = name_test(request)
    nested = [key for key, value in only.items() if value and isinstance(value, list | dict)]
    texts = [key for key, value in only.items() if isinstance(value, str) and not is_number(value)]
    arrays = [
        key for key in nested if isinstance(only[key], list) and isinstance(only[key][0], dict)
    ]
    is_named = any(map(is_known, texts)) or any("." in name for name in asked_names(request))
    if nested and not is_named and (arrays or not texts or any(map(is_known, nested))):
        remedy = "pandas.read_json(FILE).to_json(NEW, orient='records') turns columns into records"
        if arrays:
            remedy = f"save just the array under {shown(arrays[0])} as a file"
        raise InputError(
            f"this file is one object, with the keys {listed(list(only))}, but lrcore reads an "
            f"array of records, or a record on each line; {remedy}",
            source.name,
        )


def _sample(source: Source, request: Request, objects: Spans, rows: list[dict[str, Any]]) -> Sample:
    """Name the keys, and any dotted paths and kept keys that the request adds."""
    keys = dict.fromkeys(key for row in rows for key in row)
    _require_one_spelling(source, request, keys, rows)
    columns = {key: [row.get(key) for row in rows] for key in keys}
    others = [name for name in dict.fromkeys(asked_names(request)) if name not in keys]
    for name, field in zip(others, find_fields(objects, others).fields, strict=True):
        if field.kinds.any():
            columns[name] = [*first_texts(field.values.take(field.kinds < JsonKind.ARRAY))]
    known = {*map(name_key, [*columns, *source.partition])}
    may_be_late = {*request.keep, *request.fields}
    late = [name for name in others if rows and name in may_be_late and name_key(name) not in known]
    columns |= {name: [] for name in late}
    values = [
        [str(value) for value in column if isinstance(value, str | bool) and value != ""]
        for column in columns.values()
    ]
    lists = [index for index, column in enumerate(columns.values()) if list in map(type, column)]
    unseen = range(len(columns) - len(late), len(columns))
    is_nested = any(dict in map(type, column) for column in columns.values())
    needs_prose = not request.labelled and (is_nested or source.is_shard)
    inner = [path for row in rows[:1] for path in _inner_paths(row)]
    return Sample(source.name, list(columns), values, True, lists, unseen, needs_prose, inner)


def _inner_paths(row: dict[str, Any]) -> Iterator[str]:
    return (
        f"{key}.{own}" for key, value in row.items() if isinstance(value, dict) for own in value
    )


def _require_one_spelling(
    source: Source, request: Request, keys: Iterable[str], rows: list[dict[str, Any]]
) -> None:
    """Records that have `Colour` in place of `colour` would seem to have no colour."""
    for wanted in map(name_key, asked_names(request)):
        alike = [key for key in keys if name_key(key) == wanted]
        if alike[1:] and not any(row.keys() >= {*alike} for row in rows):
            raise InputError(_RESPELT.format(listed(alike)), source.name)


def _respelt(batch: Batch, name: str, absent: Mask, known: Sequence[str]) -> dict[int, str]:
    """Find later records that spell a key in a new way, as where two exports were joined."""

    def among(rows: Offsets) -> dict[int, str]:
        return {
            row: _RESPELT.format(listed([name, key]))
            for row, record in zip(rows.tolist(), _abridged(batch.records.take(rows)), strict=True)
            for key in record
            if key not in known and name_key(key) == name_key(name)
        }

    lacking = absent & ~batch.is_blank()
    lacking[list(batch.faults)] = False
    rows = np.flatnonzero(lacking)
    # A key may rightly be absent from most records, so the first and the last are tried first.
    return among(rows) if len(rows) and among(rows[[0, -1]]) else {}


def _still_unseen(records: Records, paths: list[str]) -> list[str]:
    fields = find_fields(records.spans, paths).fields
    return [path for path, field in zip(paths, fields, strict=True) if not field.kinds.any()]


def _parse(source: Source, records: Records, paths: dict[int, str], known: Sequence[str]) -> Part:
    batch = checked_batch(source, records)
    fields, batch.blank, faults = find_fields(batch.cells.texts[0], list(paths.values()))
    cut = (row for row in batch.faults if _ends_in_character(records.spans.row(row)))
    batch.faults = faults | batch.faults | dict.fromkeys(cut, _CUT_SHORT)
    batch.comments = batch.blank
    columns = (Column(values, kinds != JsonKind.STRING) for values, kinds, _ in fields)
    absent = [kinds == JsonKind.ABSENT for _, kinds, _ in fields]
    for name, own in zip(paths.values(), absent, strict=True):
        if own.any():
            batch.add_faults(_respelt(batch, name, own, known))
    return Part(
        batch, dict(zip(paths, columns, strict=True)), dict(zip(paths, absent, strict=True))
    )


def _ends_in_character(line: bytes) -> bool:
    try:
        line.decode()
    except UnicodeDecodeError as error:
        return error.reason == "unexpected end of data"
    return False
