"""The fields of JSON records, one to a line: finding their values, and adding new ones."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore import _lines
from lrcore._lines import Escape, JsonKind, JsonLine
from lrcore.core.spans import Spans
from lrcore.core.types import Mask, Offsets
from lrcore.formats.base import Batch, NewFields
from lrcore.formats.copying import Edit, edited, field_taken, nested, no_object, past
from lrcore.formats.output_columns import TextCells

__all__ = ["find_fields", "with_fields"]

_BLANKS = b" \t\r"
_AS_JSON = TextCells(Escape.JSON)
_FAULTS: dict[int, str] = {
    JsonLine.NO_OBJECT: 'this is not an object such as {{"text": "good"}}; remove or rewrite it',
    JsonLine.MALFORMED: "this record is not valid JSON, from its byte {:,} on",
    JsonLine.UNFINISHED: "this record is not valid JSON: its line or the file is cut short",
    JsonLine.TOO_DEEP: "this line is nested deeper than the limit of 500 levels",
}


class _Field(NamedTuple):
    """One field of every line."""

    values: Spans
    """Strings are decoded, a null or absent value is empty, and the rest are spelt as JSON."""
    kinds: NDArray[np.uint8]
    """The JsonKind of each value. It is ABSENT in blank and bad lines too."""
    afters: Offsets
    """Where each value that a line spells out ends, in the lines' own data."""


class _Found(NamedTuple):
    fields: list[_Field]
    blank: Mask
    faults: dict[int, str]
    """Why each bad line is bad."""


def find_fields(lines: Spans, paths: Sequence[str]) -> _Found:
    """Check that each line of UTF-8 is one object, and return its value at each path.

    The path "doc.body" finds the "body" inside "doc", and also a key with that dot in it. "doc.0"
    and "doc.-1" find the ends of a list. If an object has a key twice, the last one counts.
    """
    distinct = list(dict.fromkeys(paths))
    encoded = [path.encode(errors="replace") for path in distinct]
    data, offsets, kinds, afters, states, stops = _lines.find_json_fields(lines, encoded)
    fields = [
        _Field(Spans(data, offsets[index, :-1], offsets[index, 1:]), kinds[index], afters[index])
        for index in map(distinct.index, paths)
    ]
    bad = np.flatnonzero(states > JsonLine.EMPTY).tolist()
    faults = {row: _FAULTS[states[row]].format(stops[row] + 1) for row in bad}
    return _Found(fields, states == JsonLine.EMPTY, faults)


def with_fields(batch: Batch, rows: Offsets, fields: NewFields, records: Spans) -> bytes:
    """Return the `records` of some rows, with each field as the last key of its object.

    An object that a path leads through is made where it is absent or null.
    """
    paths = [*dict.fromkeys(path[:end] for path in fields for end in range(1, len(path) + 1))]
    values = find_fields(records, [".".join(path) for path in paths]).fields
    found = dict(zip(paths, values, strict=True))
    for path, (_, kinds, _) in found.items():
        is_wrong, name = kinds > JsonKind.NOTHING, ".".join(path)
        if path in fields:  # a path also counts as null where the object that would hold it is
            is_inside = found[path[:-1]].kinds == JsonKind.OBJECT if path[1:] else True
            is_wrong |= is_inside & (kinds == JsonKind.NOTHING)
        else:
            is_wrong &= kinds != JsonKind.OBJECT
        if is_wrong.any():
            raise batch.error(
                rows[is_wrong.argmax()], (field_taken if path in fields else no_object)(name)
            )
    braces = past(records.data, records.ends - 1, _BLANKS, -1)
    edits = _edits(records, found, (), nested(fields), np.ones(len(rows), np.bool_), braces)
    return edited(records, list(edits))


def _edits(
    records: Spans,
    found: dict[tuple[str, ...], _Field],
    outer: tuple[str, ...],
    inner: dict[str, Any],
    is_there: Mask,
    braces: Offsets,
) -> Iterator[Edit]:
    """Yield what adds the `inner` fields to the object at `outer`, which ends at `braces`.

    A record in which it is not there gets edits that change nothing, at some other closing brace.
    """
    letters, members = np.frombuffer(records.data, np.uint8), []
    for key, value in inner.items():
        (_, kinds, afters), spelt = found[(*outer, key)], _spelt(value)
        if isinstance(value, dict):
            is_object, is_null = kinds == JsonKind.OBJECT, is_there & (kinds == JsonKind.NOTHING)
            own_braces = np.where(is_object, afters - 1, braces)
            yield from _edits(records, found, (*outer, key), value, is_object, own_braces)
            ends = np.where(is_null, afters, braces)
            sizes = np.where(letters[ends - 1] == ord("N"), len("NaN"), len("null"))
            yield Edit(ends - sizes * is_null, ends, spelt.emptied(~is_null))
        member = Spans.joined([spelt], start=f", {json.dumps(key)}: ".encode())
        members.append(member.emptied(~is_there | (kinds != JsonKind.ABSENT)))
    data, starts, ends = Spans.joined(members, b"") if members[1:] else members[0]
    is_first = is_there & (letters[past(records.data, braces - 1, _BLANKS, -1)] == ord("{"))
    yield Edit(braces, braces, Spans(data, starts + len(", ") * is_first, ends))


def _spelt(value: Any) -> Spans:
    if not isinstance(value, dict):
        return _AS_JSON.of(value)
    keys = (f"{json.dumps(key)}: ".encode() for key in value)
    members = [
        Spans.joined([_spelt(own)], start=key)
        for key, own in zip(keys, value.values(), strict=True)
    ]
    return Spans.joined(members, b", ", b"{", b"}")
