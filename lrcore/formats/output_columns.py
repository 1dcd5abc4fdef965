"""The kinds of column that predictions have, as cells of a text file or as Arrow arrays."""

import base64
import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lrcore import _lines
from lrcore._lines import Escape
from lrcore.core.cells import Column
from lrcore.core.errors import UsageError
from lrcore.core.matrix import marked_cells
from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats, Mask, Offsets, PathLike
from lrcore.formats.base import BY_SUFFIX
from lrcore.storage.compression import content_suffix

__all__ = [
    "Coded",
    "Lists",
    "OutputColumn",
    "TextCells",
    "arrow_values",
    "json_values",
    "part_of",
    "printable",
    "style_of",
    "unescaped",
]

_NOT_JSON = re.compile(rb"NaN|Infinity|[\x00-\x1f]")


def style_of(path: PathLike | None) -> str:
    """Return "tsv", "sheet" (TSV with guards), "csv", "jsonl" or "parquet", as a name asks."""
    suffix = "" if path is None else content_suffix(path)
    if BY_SUFFIX.get(suffix) == "xlsx":
        raise UsageError(f"{path}: lrcore writes no workbooks; end the name in .csv")
    if BY_SUFFIX.get(suffix) == "wet":
        raise UsageError(f"{path}: lrcore writes no WET files; end the name in .jsonl")
    return "sheet" if suffix in (".tsv", ".tab") else BY_SUFFIX.get(suffix, "tsv")


class Coded(NamedTuple):
    """A column of labels: each row's index into the names, or -1 for NA."""

    codes: Codes
    names: Sequence[Any]
    """Strings, except in a frame."""

    def part(self, rows: slice, missing: Mask) -> "Coded":
        return Coded(np.where(missing, -1, self.codes[rows]), self.names)


class Lists(NamedTuple):
    """A column whose row `i` is the list `items[offsets[i]:offsets[i + 1]]`."""

    offsets: Offsets
    items: Coded | Floats
    missing: Mask

    @classmethod
    def of_mask(cls, marked: Mask, names: Sequence[str], missing: Mask) -> "Lists":
        rows, codes = marked_cells(marked)
        return cls(np.searchsorted(rows, np.arange(len(marked) + 1)), Coded(codes, names), missing)

    @classmethod
    def of_kinds(cls, of_row: Codes, sizes: Sequence[int], items: Coded) -> "Lists":
        """Give each row one of some lists, which have these sizes and lie in `items` in turn."""
        own = np.array(sizes, np.int64)[of_row]
        offsets, starts = np.append(0, np.cumsum(own)), np.cumsum([0, *sizes])[of_row]
        places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], own)
        return cls(offsets, Coded(items.codes[places], items.names), np.zeros(len(own), np.bool_))

    def part(self, rows: slice, missing: Mask) -> "Lists":
        """Return some rows of a column of labels."""
        assert isinstance(self.items, Coded)
        offsets = self.offsets[rows.start : rows.stop + 1]
        items = Coded(self.items.codes[offsets[0] : offsets[-1]], self.items.names)
        return Lists(offsets - offsets[0], items, missing)


OutputColumn: TypeAlias = Coded | Lists | Floats


def part_of(column: OutputColumn, rows: slice, missing: Mask) -> OutputColumn:
    """Return some rows of a column, of which those that are `missing` have no value."""
    if isinstance(column, np.ndarray):
        return np.where(missing, np.nan, column[rows])
    return column.part(rows, missing)


class TextCells(NamedTuple):
    """Spells columns for one kind of text file."""

    escape: Escape
    digits: int | None = None
    is_copy: bool = False
    """Whether rules may read the cells again, so that none but a label may look like one."""

    @property
    def missing(self) -> bytes:
        return b"null" if self.escape == Escape.JSON else b"" if self.is_copy else b"NA"

    def of(self, values: OutputColumn) -> Spans:
        if isinstance(values, Lists):
            return self._filled(self._lists(values), values.missing)
        if isinstance(values, Coded):
            return _spelt_names(self, tuple(values.names)).take(values.codes)
        return Spans.of_numbers(values, -1 if self.digits is None else self.digits, self.missing)

    def kept(self, column: Column, skipped: Mask) -> Spans:
        """A skipped row keeps what could be read of it, so that it can be traced."""
        spelt = printable(column)
        cells = self.escaped(spelt, column.literal)
        if self.escape == Escape.JSON and column.literal is not None:
            cells = _strict_json(cells, column.literal)
        return self._filled(cells, skipped & (spelt.starts == spelt.ends))

    def escaped(self, spans: Spans, literal: Mask | None = None) -> Spans:
        flags = None if literal is None else np.ascontiguousarray(literal).view(np.uint8)
        return Spans(*_lines.escape(spans, self.escape, flags))

    def _lists(self, lists: Lists) -> Spans:
        """Join each list with commas. Where a name has one, write JSON, which keeps them apart."""
        items = lists.items
        as_json = self._replace(escape=Escape.JSON)
        has_commas = isinstance(items, Coded) and any("," in name for name in items.names)
        if self.escape == Escape.JSON or has_commas or self.is_copy:
            cells = Spans.joined([_runs(as_json.of(items), lists.offsets, b", ")], b"", b"[", b"]")
        elif isinstance(items, Coded):
            cells = _runs(Spans.of(items.names).take(items.codes), lists.offsets, b",")
        else:
            cells = _runs(self.of(items), lists.offsets, b",")
        return cells if self.escape == Escape.JSON else self.escaped(cells)

    def _filled(self, cells: Spans, missing: Mask) -> Spans:
        if not missing.any():
            return cells
        cells = cells.followed_by(Spans.of_bytes([self.missing]))
        return cells.take(np.where(missing, -1, np.arange(len(missing))))


@lru_cache(8)
def _spelt_names(cells: TextCells, names: tuple[str, ...]) -> Spans:
    """Every batch has the same classes. The last cell is for no answer."""
    return cells.escaped(Spans.of(names)).followed_by(Spans.of_bytes([cells.missing]))


def arrow_values(values: OutputColumn, digits: int | None) -> Any:
    import pyarrow as pa

    if isinstance(values, Lists):
        offsets, items = pa.array(values.offsets, pa.int32()), arrow_values(values.items, digits)
        return pa.ListArray.from_arrays(offsets, items, mask=pa.array(values.missing))
    if isinstance(values, Coded):
        names = _arrow_names(tuple(values.names), tuple(map(type, values.names)))
        return names.take(_arrow_numbers(values.codes, values.codes < 0))
    numbers = values if digits is None else values.round(digits)
    return _arrow_numbers(numbers, np.isnan(numbers))


@lru_cache(8)
def _arrow_names(names: tuple[Any, ...], _types: tuple[type, ...]) -> Any:
    """The types tell apart such labels as 1 and True, which are equal."""
    import pyarrow as pa

    return pa.array(names, None if names else pa.string())


def _arrow_numbers(numbers: Codes | Floats, missing: Mask) -> Any:
    import pyarrow as pa

    if missing.any():
        return pa.array(numbers, mask=missing)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def json_values(column: Column) -> list[Any]:
    """Return the Python values of a column that came from JSON."""
    cells = TextCells(Escape.JSON).escaped(column.cells, column.literal)
    values: list[Any] = _decoded(b"[%s]" % cells.packed(b",")[:-1])
    return values


def _decoded(text: bytes) -> Any:
    # NaN and Infinity are not JSON, but Python writes them for missing numbers.
    return json.loads(text, parse_constant=lambda _: None, strict=False)


def _strict_json(cells: Spans, literal: Mask) -> Spans:
    """Respell the copied values in which a lenient writer left what JSON does not allow."""
    if not literal.any() or not _NOT_JSON.search(cells.data):
        return cells
    rows = cells.to_bytes()
    for row in np.flatnonzero(literal).tolist():
        if _NOT_JSON.search(rows[row]):
            rows[row] = json.dumps(_decoded(rows[row])).encode()
    return Spans.of_bytes(rows)


def printable(column: Column) -> Spans:
    """Return a column's cells, with base64 for binary values that are not text."""
    if "binary" not in str(getattr(column.arrow, "type", "")):
        return column.cells
    rows = column.cells.to_bytes()
    for row in np.flatnonzero(_lines.invalid_rows(column.cells)).tolist():
        rows[row] = base64.b64encode(rows[row])
    return Spans.of_bytes(rows)


def unescaped(style: str, label: str) -> str:
    """Undo what keeps a label from being a formula in CSV, and from breaking a line in TSV."""
    if style == "sheet" and re.fullmatch(r'" *""([^"]|"")*"', label):
        label = label[1:-1].replace('""', '"')
    if style in ("tsv", "sheet"):
        label = re.sub(r"\\([\\tnr])", lambda m: "\\\t\n\r"["\\tnr".index(m[1])], label)
    return re.sub(r"^'(?=[=@+-])", "", label)


def _runs(items: Spans, offsets: Offsets, separator: bytes) -> Spans:
    joined = Spans.joined([items], end=separator)
    bounds = np.append(0, joined.ends)[offsets]
    return Spans(joined.data, bounds[:-1], np.maximum(bounds[1:] - len(separator), bounds[:-1]))
