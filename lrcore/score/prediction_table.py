"""Predictions as the rows of a TSV, CSV, JSON Lines or Parquet file."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcore import _lines
from lrcore._lines import Escape
from lrcore.core.cached import cached_property
from lrcore.core.cells import Column
from lrcore.core.errors import UsageError
from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats, Mask, PathLike
from lrcore.core.wording import shown
from lrcore.formats.output_columns import Coded, Lists, TextCells, Values, arrow_values
from lrcore.storage.output import open_output
from lrcore.storage.stdout import open_bytes
from lrcore.targets.names import class_names
from lrcore.targets.task import SeveralLabels, Task

__all__ = [
    "OWN_NAMES",
    "PredictionTable",
    "open_table",
]

OWN_NAMES = ("truth", "predicted", "probability", "margin")
_ESCAPES = {"tsv": Escape.TSV, "sheet": Escape.SHEET, "csv": Escape.CSV, "jsonl": Escape.JSON}


@dataclass(frozen=True)
class PredictionTable:
    """The columns of one output: any kept ones, the truth, the prediction and the scores."""

    style: str
    task: Task
    truth: bool
    keep: Sequence[str] = ()
    margins: bool = False
    all_classes: bool = False
    digits: int | None = None
    top: int | None = None
    """How many pairs of a label and its score each row has, if it is not just the prediction."""
    prefix: str | None = None
    """What starts the names of the new columns. None is nothing, unless a kept name is taken."""

    def __post_init__(self) -> None:
        for name in self.keep:
            if self.names.count(name) > 1:
                remedy = "; choose another --prefix" if name in self.own_names else ""
                raise UsageError(
                    f"--keep {shown(name)} would give two columns of that name{remedy}"
                )

    @cached_property
    def own_names(self) -> list[str]:
        """The names of the columns that are not kept from the input."""
        score = "margin" if self.margins else "probability"
        names = ["truth"] * self.truth + ["predicted"]
        if self.all_classes:
            scores = self._class_names
            if self.margins or set(scores) & {*OWN_NAMES, *self.keep}:
                scores = [("margin_" if self.margins else "p_") + name for name in scores]
            names += scores
        else:
            ranks = range(2, (self.top or 1) + 1)
            names += [score, *(f"{name}_{rank}" for rank in ranks for name in ("predicted", score))]
        prefix = self.prefix or ""
        while self.prefix is None and {prefix + name for name in names} & {*self.keep}:
            prefix += "new_"
        return [prefix + name for name in names]

    @cached_property
    def names(self) -> list[str]:
        return [*self.keep, *self.own_names]

    @property
    def header(self) -> bytes:
        """The first line. Plain TSV has none, so that its lines match the input's."""
        is_tsv = self.style in ("tsv", "sheet")
        if self.style == "csv" or (is_tsv and (self.keep or self.all_classes)):
            cells = self._cells.escaped(Spans.of(self.names))
            row = [cells.take(slice(index, index + 1)) for index in range(cells.n_rows)]
            return _lines.join_rows([*row], self._glue)
        return b""

    def rows(
        self, kept: Sequence[Column], truth: Values | Codes | None, predicted: Codes, scores: Floats
    ) -> Any:
        """Return some rows as bytes, or for Parquet as an Arrow table. Any thread may call this.

        `scores` has a column for each class or a single one, and is NaN in a skipped row. With
        `top`, it and `predicted` have a column for each rank.
        """
        skipped = np.isnan(scores[:, 0])
        columns: list[Values] = []
        if self.truth:
            if truth is None:
                truth = self._labels(np.full(len(scores), -1), np.ones(len(scores), np.bool_))
            elif isinstance(truth, np.ndarray):
                truth = self._labels(truth, np.zeros(len(scores), np.bool_))
            columns.append(truth)
        if self.top:
            for codes, own in zip(predicted.T, scores.T, strict=True):
                columns += [Coded(codes, self._class_names), own]
        else:
            labels = self._labels(predicted, skipped)
            if isinstance(labels, Lists) and not self.all_classes:
                columns += [labels, labels._replace(items=scores[predicted])]
            else:
                columns += [labels, *scores.T]
        if self.style == "parquet":
            return self._arrow_rows(kept, columns)
        cells = [self._cells.kept(column, skipped) for column in kept]
        return _lines.join_rows([*cells, *map(self._cells.of, columns)], self._glue)

    def no_rows(self) -> Any:
        several = isinstance(self.task, SeveralLabels)
        width = self.top or (len(self.task.classes) if self.all_classes or several else 1)
        predicted: Codes = np.empty((0, width), np.int32 if self.top else np.bool_)
        if not self.top and not several:
            predicted = np.empty(0, np.int32)
        kept = [Column(Spans.of([]))] * len(self.keep)
        return self.rows(kept, None, predicted, np.empty((0, width)))

    def _labels(self, codes: Codes, missing: Mask) -> Coded | Lists:
        if not isinstance(self.task, SeveralLabels):
            if "NA" in self._class_names and self.style in ("tsv", "sheet", "csv"):
                # An empty cell is the only way to tell no answer from a class that is called NA.
                codes = np.where((codes < 0) & ~missing, len(self._class_names), codes)
                return Coded(codes, [*self._class_names, ""])
            return Coded(codes, self._class_names)
        marked = codes if codes.dtype == np.bool_ else np.zeros((len(codes), 0), np.bool_)
        return Lists.of_mask(marked, self._class_names, missing)

    @cached_property
    def _class_names(self) -> list[str]:
        return class_names(self.task.classes)

    @property
    def _cells(self) -> TextCells:
        return TextCells(_ESCAPES[self.style], self.digits)

    @cached_property
    def _glue(self) -> Spans:
        """What comes before each cell, and after the last."""
        if self.style == "jsonl":
            keys = [json.dumps(name, ensure_ascii=False) for name in self.names]
            return Spans.of([f"{{{keys[0]}: ", *(f", {key}: " for key in keys[1:]), "}\n"])
        return Spans.of(["", *["," if self.style == "csv" else "\t"] * (len(self.names) - 1), "\n"])

    def _arrow_rows(self, kept: Sequence[Column], columns: list[Values]) -> Any:
        import pyarrow as pa

        from lrcore.formats.parquet_writer import kept_array

        pairs = list(map(kept_array, self.keep, kept))
        for name, values in zip(self.own_names, columns, strict=True):
            array = arrow_values(values, self.digits)
            pairs.append((pa.field(name, array.type), array))
        fields, arrays = zip(*pairs, strict=True)
        return pa.table(list(arrays), schema=pa.schema(fields))


@contextmanager
def open_table(path: PathLike | None, table: PredictionTable) -> Iterator[Callable[[Any], object]]:
    """Yield a function that writes what `table.rows` returns, to `path` or to standard output."""
    if table.style == "parquet" and path is not None:
        from lrcore.formats.parquet_writer import parquet_writer

        labels = [name for name in table.own_names if re.search("truth|predicted", name)]
        with open_output(path) as file, parquet_writer(file, table.no_rows(), labels) as write:
            yield write
    else:
        with open_bytes(path) as write:
            write(table.header)
            yield write
