"""Some fields of JSON lines, found without building the records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore import _lines
from lrcore._lines import JsonKind, JsonLine
from lrcore.core.spans import Spans
from lrcore.core.types import Mask

__all__ = ["Field", "Found", "JsonKind", "find_fields"]

_FAULTS: dict[int, str] = {
    JsonLine.NO_OBJECT: 'this is not an object such as {{"text": "good"}}; remove or rewrite it',
    JsonLine.MALFORMED: "this record is not valid JSON, from its byte {:,} on",
    JsonLine.UNFINISHED: "this record is not valid JSON: its line or the file is cut short",
    JsonLine.TOO_DEEP: "this line is nested deeper than the limit of 500 levels",
}


class Field(NamedTuple):
    """One field of every line."""

    values: Spans
    """Strings are decoded, a null or absent value is empty, and the rest are spelt as JSON."""
    kinds: NDArray[np.uint8]
    """The JsonKind of each value. It is ABSENT in blank and bad lines too."""


class Found(NamedTuple):
    fields: list[Field]
    blank: Mask
    faults: dict[int, str]
    """Why each bad line is bad."""


def find_fields(lines: Spans, paths: Sequence[str]) -> Found:
    """Check that each line of UTF-8 is one object, and return its value at each path.

    The path "doc.body" finds the "body" inside "doc", and also a key with that dot in it. If a
    line has a path twice, the last one counts.
    """
    distinct = list(dict.fromkeys(paths))
    encoded = [path.encode(errors="replace") for path in distinct]
    data, offsets, kinds, states, stops = _lines.find_json_fields(lines, encoded)
    fields = [
        Field(Spans(data, offsets[index, :-1], offsets[index, 1:]), kinds[index])
        for index in map(distinct.index, paths)
    ]
    bad = np.flatnonzero(states > JsonLine.EMPTY).tolist()
    faults = {row: _FAULTS[states[row]].format(stops[row] + 1) for row in bad}
    return Found(fields, states == JsonLine.EMPTY, faults)
