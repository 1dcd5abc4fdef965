"""A model as `word weight` lines, with the bias last under the empty name.

Whatever else scoring needs goes into a first line that is itself a word of weight 0. So any script
can read the file as words and weights, and lrcore loads it back as the very same model.
"""

import codecs
import json
import math
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO
from urllib.parse import unquote

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.joining import blocks, exact_numbers, joined, name_spans
from lrcore.core.spans import Spans
from lrcore.core.types import PathLike
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.header import (
    FORMAT_VERSION,
    assemble,
    compact_json,
    field,
    header_of,
    require_version,
    width_of,
)
from lrcore.model.model import Model

__all__ = ["read_text_model", "write_text_model"]

_MARKER = b"#lrcore"
# What a file without a first line of settings means.
_PLAIN: dict[str, Any] = {
    "classes": ["-1", "+1"],
    "threshold": 0.5,
    "presence": False,
    "norm": "none",
    "from_text": False,
    "text": None,
    "columns": {},
    "quoted": False,
}
_BLANKS = b" \t\n\r\v\f"
_QUOTED_BYTE = re.compile(b"[%" + _BLANKS + b"]")
_EMPTY_NAME = b"%"
_MAX_LINE = 256 << 20


def write_text_model(model: Model, file: BinaryIO) -> None:
    """Write the model so that `read_text_model` gives back one that scores exactly the same."""
    names = name_spans(model.vocabulary)
    header = {"version": FORMAT_VERSION, **header_of(model), "quoted": _needs_quoting(names)}
    if header["quoted"]:
        names = Spans.of_bytes([_quote(name) for name in names.to_bytes()])
    columns = list(model.weights.dense().T)
    if model.norm_scale is not None and header["norm"] == "scaled":
        columns.append(model.norm_scale)
    looks_like_header = names.n_rows and names.row(0).startswith((_MARKER, codecs.BOM_UTF8))
    if looks_like_header or any(header[name] != plain for name, plain in _PLAIN.items()):
        file.write(_MARKER + compact_json(header) + b" 0" * len(columns) + b"\n")
    for rows in blocks(names.n_rows, len(columns)):
        numbers = (exact_numbers(column[rows]) for column in columns)
        file.write(joined([names.take(rows), *numbers], b" "))
    bias = np.pad(model.bias, (0, len(columns) - model.task.width))
    file.write(joined([exact_numbers(bias)], b"", start=b" ", end=b"") + b"\n")


def read_text_model(file: BinaryIO, path: PathLike) -> Model:
    """Read a text model. A fault in its first line's settings is a ValueError or the like."""
    lines = _lines(file, path)
    first = next(lines, (1, b""))
    header = _header(first[1], path)
    if header is None:
        header, lines = {**_PLAIN, "settings": {}, "fit": None}, chain([first], lines)
    width = width_of(header)
    n_columns = width + (header["norm"] == "scaled")
    names, numbers = _entries(lines, n_columns, path)
    if names.count("") != 1:
        raise InputError(
            "this is not a whole model: it needs one line for the bias, which starts with a space",
            path,
        )
    table = np.frombuffer(numbers).reshape(len(names), n_columns)
    bias_row = names.index("")
    bias, table = table[bias_row, :width].copy(), np.delete(table, bias_row, axis=0)
    del names[bias_row]
    vocabulary = Vocabulary(map(_unquote, names) if field(header, "quoted", bool) else names)
    if len(vocabulary) < len(names):
        raise ValueError("a word has two lines")
    norm_scale = table[:, width].copy() if n_columns > width else None
    return assemble(header, vocabulary, np.ascontiguousarray(table[:, :width]), bias, norm_scale)


def _needs_quoting(names: Spans) -> bool:
    """Only the keys of a user's dicts can be empty or hold a blank."""
    letters = bytes(names.data)
    return bool((names.starts == names.ends).any()) or any(blank in letters for blank in _BLANKS)


def _quote(name: bytes) -> bytes:
    return _QUOTED_BYTE.sub(lambda found: b"%%%02X" % found[0][0], name) or _EMPTY_NAME


def _unquote(name: str) -> str:
    return "" if name == _EMPTY_NAME.decode() else unquote(name)


def _lines(file: BinaryIO, path: PathLike) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), 1):
        if len(line) == _MAX_LINE:
            raise InputError("this is not a model: the line is over 256 MiB", path, number)
        yield number, line.removeprefix(codecs.BOM_UTF8) if number == 1 else line


def _header(line: bytes, path: PathLike) -> dict[str, Any] | None:
    if not line.startswith(_MARKER + b"{"):
        return None
    header: dict[str, Any] = json.loads(line.split()[0].removeprefix(_MARKER))
    require_version(field(header, "version", int), path)
    return header


def _entries(
    lines: Iterable[tuple[int, bytes]], n_columns: int, path: PathLike
) -> tuple[list[str], "array[float]"]:
    """Return the names, and their numbers end to end."""
    names, numbers = [], array("d")
    for number, line in lines:
        fields = line.split(maxsplit=n_columns + 1)
        if not fields:
            continue
        if len(fields) == n_columns and line[0] in _BLANKS:
            fields.insert(0, b"")
        try:
            names.append(fields[0].decode())
            values = [float(text) for text in fields[1:]]
        except ValueError:
            values = []
        if len(values) != n_columns or not all(map(math.isfinite, values)):
            wanted = "its weight" if n_columns == 1 else f"{n_columns} numbers"
            raise InputError(
                f"expected a word and {wanted}; is this a model that lrcore wrote?", path, number
            )
        numbers.extend(values)
    return names, numbers
