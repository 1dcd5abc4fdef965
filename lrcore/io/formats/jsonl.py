"""JSON Lines: an object on each line."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lrcore import _lines
from lrcore.core.errors import InputError
from lrcore.core.labels import shown
from lrcore.core.spans import Spans
from lrcore.core.types import Mask
from lrcore.io.formats.base import Batch, Chosen, Column, Reader, Request, checked_lines
from lrcore.io.formats.headers import Sample, name_key
from lrcore.io.formats.lines import sample_lines
from lrcore.io.source import Block, Source
from lrcore.io.text_column import arrow_strings

__all__ = ["field_names", "fits", "json_column", "open_reader", "read_fields"]

# NaN and Infinity are not JSON, but Python writes them for missing numbers.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


def _object(line: bytes) -> dict[str, Any] | str:
    """Return a line's object, or the reason why it is none."""
    try:
        value = _DECODER.decode(line.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        return f"this line is not JSON ({getattr(error, 'msg', error)}); write one object a line"
    return value if isinstance(value, dict) else "this line is not an object; write one a line"


def _objects(sample: Sequence[bytes]) -> list[dict[str, Any]]:
    return [row for row in map(_object, sample) if isinstance(row, dict)]


def fits(sample: Sequence[bytes]) -> bool:
    """Whether at least half of the lines are objects."""
    braced = [line for line in sample if line.lstrip().startswith(b"{")]
    return bool(sample) and 2 * len(_objects(braced)) >= len(sample)


def field_names(sample: Sequence[bytes]) -> list[str]:
    """Return the fields' names. `Text` is `text` spelt otherwise, unless an object has both."""
    names: dict[str, str] = {}
    for row in _objects(sample):
        if new := [name for name in row if name not in names]:
            absent = {key for name, key in names.items() if name not in row}
            names |= {name: name_key(name) for name in new if name_key(name) not in absent}
    return list(names)


def open_reader(source: Source, request: Request) -> Reader:
    lines = sample_lines(source)
    if not lines:
        return Reader("an empty table", "text", request.labelled, iter(()))
    rows = _objects(lines)
    if not fits(lines) and (not rows or lines[0].lstrip().startswith(b"[")):
        raise InputError(
            "this is not JSON Lines, which has one whole object on each line; "
            "convert an array with `jq -c '.[]'`",
            source.name,
            1,
        )
    names = field_names(lines)
    values = [[_spelt(row[name]) for row in rows if _is_plain(row.get(name))] for name in names]
    sample = Sample(source.name, names, values)
    chosen = sample.choose(request)
    jobs = (partial(_parse, source, block, names, chosen) for block in source.blocks())
    return sample.reader("jsonl", request, chosen, jobs, suffix=".jsonl")


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int | float) and value != ""


def _spelt(value: object) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else _ENCODER.encode(value)


def json_column(values: Sequence[object]) -> Column:
    """Return values so that JSON output gives them back with their types."""
    literal = np.array([not isinstance(value, str) for value in values], np.bool_)
    return Column(Spans.of(map(_spelt, values)), literal)


def _parse(source: Source, block: Block, names: list[str], chosen: Chosen) -> Batch:
    lines, columns, blank, faults = read_fields(
        source,
        block,
        names,
        chosen.wanted(),
        [i for i in chosen.needed() if i not in chosen.labels],
    )
    return Batch.of_table(source.name, block.line_numbers(), lines, columns, chosen, blank, faults)


def read_fields(
    source: Source, block: Block, names: list[str], wanted: Sequence[int], plain: Sequence[int]
) -> tuple[Spans, dict[int, Column], Mask, dict[int, str]]:
    """Return a block's lines, the wanted fields by index, the blank rows and the faults.

    The `plain` fields may not hold lists or objects.
    """
    lines, faults = checked_lines(source, block, block.lines())
    blank = _lines.blank_rows(lines, b"")
    if not faults and (regular := _regular_fields(lines, [names[index] for index in wanted])):
        return lines, dict(zip(wanted, regular, strict=True)), blank, faults
    values: dict[int, list[object]] = {index: [None] * block.n_lines for index in wanted}
    for row, line in zip(
        np.flatnonzero(~blank).tolist(), lines.take(~blank).to_bytes(), strict=True
    ):
        record = _object(line)
        if isinstance(record, str):
            faults[row] = record
            continue
        for index, column in values.items():
            value = _field(record, names[index])
            if isinstance(value, list | dict) and index in plain:
                faults[row] = f"{shown(names[index])} must be one string or number on each line"
            else:
                column[row] = value
    return lines, {index: json_column(column) for index, column in values.items()}, blank, faults


def _regular_fields(lines: Spans, names: list[str]) -> list[Column] | None:
    """Parse objects that all have the first one's strings and integers, with Arrow's parser.

    Any other block goes line by line through Python's, which can also say what is wrong where.
    """
    import pyarrow as pa
    import pyarrow.json

    first = _object(lines.row(0))
    all_braced = (np.frombuffer(lines.data, np.uint8)[lines.starts] == ord("{")).all()
    if isinstance(first, str) or not all_braced:
        return None
    kinds = {str: pa.string(), int: pa.int64()}
    fields = [(name, kinds.get(type(first.get(name)))) for name in names]
    if any(kind is None for _, kind in fields):
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(pa.py_buffer(lines.data)),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines.data) + 1),
            pyarrow.json.ParseOptions(pa.schema(fields), unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)  # half of an escaped surrogate pair is not UTF-8
    except (pa.ArrowInvalid, UnicodeError):
        return None
    if table.num_rows != lines.n_rows or any(column.null_count for column in table.columns):
        return None
    arrays = [table[name].combine_chunks() for name in names]
    return [
        Column(Spans.of_arrow(arrow_strings(array)), np.full(len(array), array.type == pa.int64()))
        for array in arrays
    ]


def _field(record: dict[str, Any], name: str) -> object:
    if name in record:
        return record[name]
    return next((value for key, value in record.items() if name_key(key) == name_key(name)), None)
