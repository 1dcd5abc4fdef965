"""A model as `word weight` lines, with the bias last under the empty name.

Whatever else scoring needs goes into a first line that is itself a word of weight 0. So any script
can read the file as words and weights, and lrcore loads it back as the very same model.
"""

import codecs
import json
import math
import re
from array import array
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO
from urllib.parse import unquote

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.matrix import offsets, runs
from lrcore.core.spans import CELLS_AT_ONCE, Spans, joined_rows
from lrcore.core.types import Floats, PathLike
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.header import (
    assemble,
    compact_json,
    field,
    header_of,
    require_version,
    task_of,
    upgraded,
    version_of,
)
from lrcore.model.model import Model
from lrcore.model.weights import DenseWeights, SparseWeights, Weights

__all__ = ["read_text_model", "write_text_model"]

_MARKER = b"#lrcore"
# What a file without a first line of settings means.
_PLAIN: dict[str, Any] = {
    "task": "two classes",
    "classes": ["-1", "+1"],
    "threshold": 0.5,
    "min_probability": 0.0,
    "presence": False,
    "norm": "none",
    "from_text": False,
    "text": None,
    "columns": {},
    "fields": [],
    "quoted": False,
    "sparse": False,
}
_BLANKS = b" \t\n\r\v\f"
_QUOTED_BYTE = re.compile(b"[%" + _BLANKS + b"]")
_EMPTY_NAME = b"%"
_MAX_LINE = 256 << 20


def write_text_model(model: Model, file: BinaryIO) -> None:
    """Write the model so that `read_text_model` gives back one with exactly the same weights."""
    model = model.to_store()
    names, weights = model.vocabulary.spans(), model.weights
    sparse = isinstance(weights, SparseWeights)
    header = {"version": version_of(model), **header_of(model)}
    header |= {"quoted": _needs_quoting(names), "sparse": sparse}
    if header["quoted"]:
        names = Spans.of_bytes([_quote(name) for name in names.to_bytes()])
    scales = [] if model.norm_scale is None or header["norm"] != "scaled" else [model.norm_scale]
    looks_like_header = names.n_rows and names.row(0).startswith((_MARKER, codecs.BOM_UTF8))
    if looks_like_header or any(header[name] != plain for name, plain in _PLAIN.items()):
        zeros = b" 0" * (model.task.width + len(scales))
        file.write(_MARKER + compact_json(header) + zeros + b"\n")
    for rows in runs(names.n_rows, 1 + weights.stored.size // max(names.n_rows, 1), CELLS_AT_ONCE):
        numbers = _spelt(weights.take(rows))
        extra = (Spans.of_numbers(scale[rows]) for scale in scales)
        file.write(joined_rows([names.take(rows), *numbers, *extra], b" "))
    bias = np.pad(model.bias, (0, len(scales)))
    file.write(joined_rows([Spans.of_numbers(bias)], b"", start=b" ", end=b"") + b"\n")


def _spelt(weights: Weights) -> list[Spans]:
    """Return the columns of text that hold the weights: one for each margin, or one of pairs."""
    if not isinstance(weights, SparseWeights):
        return [Spans.of_numbers(column) for column in weights.dense().T]
    numbers = weights.matrix().values
    margins = Spans.of(list(map(str, range(weights.width)))).take(weights.indices)
    text = joined_rows([margins, Spans.of_numbers(np.asarray(numbers))], b":", end=b" ")
    bounds = np.append(0, np.flatnonzero(np.frombuffer(text, np.uint8) == ord(" ")) + 1)
    starts, ends = bounds[weights.indptr[:-1]], bounds[weights.indptr[1:]]
    return [Spans(text, starts, np.maximum(ends - 1, starts))]


def read_text_model(file: BinaryIO, path: PathLike) -> tuple[Model, int]:
    """Return the model and its version. A fault in its settings is a ValueError or the like."""
    lines = _lines(file, path)
    first = next(lines, (1, b""))
    header = _header(first[1], path)
    if header is None:
        header, lines = {**_PLAIN, "version": 1, "settings": {}, "fit": None}, chain([first], lines)
    table = _Table(task_of(header).width, header["norm"] == "scaled", field(header, "sparse", bool))
    for number, line in lines:
        try:
            table.add(line)
        except (ValueError, OverflowError):
            advice = f"expected a word and {table.wanted}; is this a model that lrcore wrote?"
            advice += " If it is compressed, decompress it" * (number == 1)
            raise InputError(advice, path, number) from None
    if len(table.biases) != 1:
        raise InputError(
            "this is not a whole model: it needs one line for the bias, which starts with a space",
            path,
        )
    names = table.names
    vocabulary = Vocabulary(map(_unquote, names) if field(header, "quoted", bool) else names)
    if len(vocabulary) < len(names):
        raise ValueError("a word has two lines")
    scales = np.frombuffer(table.scales) if table.scaled else None
    return assemble(header, vocabulary, table.weights(), table.biases[0], scales), header["version"]


class _Table:
    """Collects the lines that follow the settings."""

    def __init__(self, width: int, scaled: bool, sparse: bool):
        self.width, self.scaled, self.sparse = width, scaled, sparse and width > 1
        self.n_numbers = width + scaled
        self.wanted = "its weight" if self.n_numbers == 1 else f"{self.n_numbers} numbers"
        if self.sparse:
            self.wanted = "pairs such as 3:0.5" + ", then its scale" * scaled
        self.names: list[str] = []
        self.biases: list[Floats] = []
        self.values, self.scales = array("d"), array("d")
        self.counts, self.margins = array("q"), array("q")

    def add(self, line: bytes) -> None:
        """Take one line, or raise ValueError."""
        cells = line.split(maxsplit=self.n_numbers + 1)
        if not cells:
            return
        if line[0] in _BLANKS and len(cells) == self.n_numbers:
            self.biases.append(np.array(_numbers(cells)[: self.width]))
            return
        self.names.append(cells.pop(0).decode())
        if self.scaled:
            self.scales.extend(_numbers([cells.pop() if cells else b""]))
        if self.sparse:
            pairs = [cell.partition(b":") for cell in cells]
            self.counts.append(len(pairs))
            self.margins.extend(int(margin) for margin, _, _ in pairs)
            cells = [weight for _, _, weight in pairs]
        elif len(cells) != self.width:
            raise ValueError
        self.values.extend(_numbers(cells))

    def weights(self) -> Weights:
        values = np.frombuffer(self.values)
        if not self.sparse:
            return DenseWeights(values.reshape(-1, self.width))
        indptr = offsets(np.array(self.counts, np.int64))
        return SparseWeights.checked(indptr, np.array(self.margins), values, self.width)


def _numbers(cells: list[bytes]) -> list[float]:
    numbers = list(map(float, cells))
    if not all(map(math.isfinite, numbers)):
        raise ValueError
    return numbers


def _needs_quoting(names: Spans) -> bool:
    """Only the keys of a user's dicts, and a table's features, can be empty or hold a blank."""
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
    header = json.loads(line.split()[0].removeprefix(_MARKER))
    version = field(header, "version", int)
    require_version(version, path)
    return upgraded({"sparse": False, **header}, version)
