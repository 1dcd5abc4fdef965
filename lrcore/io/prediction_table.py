"""Predictions as the rows of a TSV, CSV, JSON Lines or Parquet file."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np

from lrcore import _lines
from lrcore._lines import Escape
from lrcore.core.errors import InputError, UsageError
from lrcore.core.labels import class_names, shown
from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Ids, Label, Mask, PathLike
from lrcore.io.destination import open_output
from lrcore.io.formats.base import Column
from lrcore.io.source import content_suffix

__all__ = ["OWN_NAMES", "Coded", "PredictionTable", "open_table", "style_of"]

OWN_NAMES = ("truth", "predicted", "probability", "margin")
_STYLES = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_ESCAPES = {"tsv": Escape.TSV, "csv": Escape.CSV, "jsonl": Escape.JSON}
_ROW_GROUP_SIZE = 8 << 20

Coded = tuple[Ids, Sequence[str]]
"""A column of labels: each row's index into the names, or -1 for NA."""


def style_of(path: PathLike | None) -> str:
    """Return "tsv", "csv", "jsonl" or "parquet", as the name of an output asks."""
    suffix = "" if path is None else content_suffix(path)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise UsageError(f"{path}: lrcore writes no workbooks; end the name in .csv")
    return _STYLES.get(suffix, "tsv")


@dataclass(frozen=True)
class PredictionTable:
    """The columns of one output: any kept ones, the truth, the prediction and the scores."""

    style: str
    classes: tuple[Label, ...]
    truth: bool
    keep: Sequence[str] = ()
    margins: bool = False
    all_classes: bool = False
    digits: int | None = None

    def __post_init__(self) -> None:
        for name in self.keep:
            if self.names.count(name) > 1:
                raise UsageError(f"--keep {shown(name)} would give two columns of that name")

    @cached_property
    def names(self) -> list[str]:
        labels = ["truth", "predicted"] if self.truth else ["predicted"]
        scores = ["margin" if self.margins else "probability"]
        if self.all_classes:
            scores = class_names(self.classes)
            if self.margins or set(scores) & {*OWN_NAMES, *self.keep}:
                scores = [("margin_" if self.margins else "p_") + name for name in scores]
        return [*self.keep, *labels, *scores]

    @property
    def header(self) -> bytes:
        """The first line. Plain TSV has none, so that its lines match the input's."""
        if self.style == "csv" or (self.style == "tsv" and (self.keep or self.all_classes)):
            cells = self._escaped(Spans.of(self.names))
            row = [cells.take(slice(index, index + 1)) for index in range(cells.n_rows)]
            return _lines.join_rows([*row], self._glue)
        return b""

    def rows(
        self, kept: Sequence[Column], truth: Coded | None, predicted: Ids, scores: Floats
    ) -> Any:
        """Return some rows as bytes, or for Parquet as an Arrow table. Any thread may call this.

        `scores` has a column for each class or a single one. A row predicted as -1 is NA.
        """
        labels: list[Coded] = [(predicted, class_names(self.classes))]
        if self.truth:
            labels.insert(0, truth or (np.full(len(predicted), -1, np.int32), []))
        if self.style == "parquet":
            return self._arrow_rows(kept, labels, scores)
        digits = -1 if self.digits is None else self.digits
        cells: list[Any] = [self._kept_cells(column, predicted < 0) for column in kept]
        cells += [self._label_cells(*column) for column in labels]
        cells += [_lines.format_numbers(column, digits, self._missing) for column in scores.T]
        return _lines.join_rows(cells, self._glue)

    @property
    def _missing(self) -> bytes:
        return b"null" if self.style == "jsonl" else b"NA"

    @cached_property
    def _glue(self) -> Spans:
        """What comes before each cell, and after the last."""
        if self.style == "jsonl":
            keys = [json.dumps(name, ensure_ascii=False) for name in self.names]
            return Spans.of([f"{{{keys[0]}: ", *(f", {key}: " for key in keys[1:]), "}\n"])
        return Spans.of(["", *["," if self.style == "csv" else "\t"] * (len(self.names) - 1), "\n"])

    def _escaped(self, spans: Spans, literal: Mask | None = None) -> Spans:
        flags = None if literal is None else literal.view(np.uint8)
        return Spans(*_lines.escape(spans, _ESCAPES[self.style], flags))

    def _label_cells(self, codes: Ids, names: Sequence[str]) -> Spans:
        cells = self._escaped(Spans.of(names)).to_bytes()
        return Spans.of_bytes([*cells, self._missing]).take(codes)

    def _kept_cells(self, column: Column, skipped: Mask) -> Spans:
        """A skipped row keeps what could be read of it, so that it can be traced."""
        cells = self._escaped(column.spelt, column.literal)
        if not skipped.any():
            return cells
        lost, end = skipped & (column.spelt.starts == column.spelt.ends), len(cells.data)
        return Spans(
            bytes(cells.data) + self._missing,
            np.where(lost, end, cells.starts),
            np.where(lost, end + len(self._missing), cells.ends),
        )

    def _arrow_rows(self, kept: Sequence[Column], labels: list[Coded], scores: Floats) -> Any:
        import pyarrow as pa

        arrays = [_arrow_values(column) for column in kept]
        for codes, names in labels:
            arrays.append(pa.array(names, pa.string()).take(pa.array(codes, mask=codes < 0)))
        for column in (scores if self.digits is None else scores.round(self.digits)).T:
            arrays.append(pa.array(column, mask=np.isnan(column)))
        return pa.table(arrays, self.names)

    def no_rows(self) -> Any:
        kept = [Column(Spans.of([]))] * len(self.keep)
        width = len(self.classes) if self.all_classes else 1
        return self.rows(kept, None, np.empty(0, np.int32), np.empty((0, width)))


def _arrow_values(column: Column) -> Any:
    import pyarrow as pa

    if column.arrow is not None:
        return column.arrow
    spelt = column.spelt
    sizes = spelt.ends - spelt.starts
    offsets = pa.py_buffer(np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64))
    data = pa.py_buffer(_lines.join_rows([spelt], Spans.repeated("", 2)))
    present = None
    if column.literal is not None:
        present = pa.py_buffer(np.packbits(~column.literal | (sizes > 0), bitorder="little"))
    return pa.Array.from_buffers(pa.large_string(), spelt.n_rows, [present, offsets, data])


@contextmanager
def open_table(path: PathLike | None, table: PredictionTable) -> Iterator[Callable[[Any], object]]:
    """Yield a function that writes what `table.rows` returns, to `path` or to standard output."""
    if path is None:
        _to_stdout(table.header)
        yield _to_stdout
        return
    with ExitStack() as stack:
        file = stack.enter_context(open_output(path))
        if table.style == "parquet":
            yield stack.enter_context(_ParquetRows(file, table)).write
        else:
            file.write(table.header)
            yield file.write


def _to_stdout(rows: bytes) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        unwritten = memoryview(rows)
        while unwritten:  # an unbuffered stream may take only a part
            unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
        sys.stdout.buffer.flush()
    else:  # as in a notebook
        sys.stdout.write(rows.decode())


class _ParquetRows:
    """Gathers small tables into row groups of a useful size."""

    def __init__(self, file: BinaryIO, table: PredictionTable):
        self._file = file
        self._table = table
        self._writer: Any = None
        self._waiting: list[Any] = []
        self._size = 0

    def __enter__(self) -> "_ParquetRows":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                if self._writer is None:
                    self.write(self._table.no_rows())
                self._flush()
        finally:
            if self._writer is not None:
                self._writer.close()

    def write(self, rows: Any) -> None:
        import pyarrow as pa
        import pyarrow.parquet

        if self._writer is None:
            labels = [name for name in ("truth", "predicted") if name in rows.column_names]
            self._writer = pyarrow.parquet.ParquetWriter(
                self._file, rows.schema, use_dictionary=labels
            )
        try:
            self._waiting.append(rows.cast(self._writer.schema))
        except pa.ArrowException as error:
            raise InputError(f"a kept column has different types in the inputs: {error}") from None
        self._size += rows.get_total_buffer_size()
        if self._size >= _ROW_GROUP_SIZE:
            self._flush()

    def _flush(self) -> None:
        import pyarrow as pa

        if self._waiting:
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._size = [], 0
