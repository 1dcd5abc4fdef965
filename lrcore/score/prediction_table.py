"""Predictions as the rows of a TSV, CSV, JSON Lines or Parquet file, or of a frame."""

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
from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats, Label, Mask, PathLike
from lrcore.data.truth import Truth
from lrcore.formats.output_columns import Coded, Lists, OutputColumn, TextCells, arrow_values
from lrcore.model.model import Model
from lrcore.score.answers import best_classes
from lrcore.score.prediction_columns import PredictionColumns
from lrcore.score.predictions import Predictions
from lrcore.storage.output import open_output
from lrcore.storage.stdout import open_bytes
from lrcore.targets.labels import Labels
from lrcore.targets.names import class_names, match_labels
from lrcore.targets.task import DECLINED, Task

__all__ = ["PredictionTable", "open_table"]

_ESCAPES = {"tsv": Escape.TSV, "sheet": Escape.SHEET, "csv": Escape.CSV, "jsonl": Escape.JSON}


@dataclass(frozen=True)
class PredictionTable:
    """One output: its style, its columns, and how values become their cells."""

    style: str
    """That of a file, or "frame", which is Arrow in which labels keep their type."""
    task: Task
    columns: PredictionColumns
    digits: int | None = None

    def __post_init__(self) -> None:
        self.columns.require_distinct()

    @property
    def header(self) -> bytes:
        """The first line. Plain TSV has none, so that its lines match the input's.

        Without one, a true and a predicted number could pass for a class and its probability.
        """
        own, is_tsv = self.columns, self.style in ("tsv", "sheet")
        needs_names = own.keep or own.classes or (own.is_number and own.truth)
        if self.style == "csv" or (is_tsv and needs_names):
            cells = self._cells.escaped(Spans.of(self.columns.names))
            row = [cells.take(slice(index, index + 1)) for index in range(cells.n_rows)]
            return _lines.join_rows([*row], self._glue)
        return b""

    def scores(self, every: Floats) -> Floats:
        """Of a score for each margin, return what `rows` takes."""
        is_best_only = self.task.is_softmax and not self.columns.classes
        return every.max(axis=1, keepdims=True) if is_best_only else every

    def answers(
        self, model: Model, margins: Floats, least: float | None = None
    ) -> tuple[Codes, Floats]:
        """Return the predictions and the scores that `rows` takes. `least` is a probability."""
        task, own = self.task, self.columns
        if own.top:
            codes, scores = best_classes(task, margins, own.top)
            ranked = np.where(scores < least, DECLINED, codes) if least else codes
            if own.margins:
                scores = np.take_along_axis(task.class_margins(margins), codes, axis=1)
            return ranked, scores
        _, _, predicted, chances = Predictions.of(model, margins, least)
        if own.classes and task.is_binary:
            margins, chances = task.class_margins(margins), task.class_probabilities(margins)
        return predicted, self.scores(margins if own.margins else chances)

    def label_array(self, codes: Codes) -> Any:
        """Return labels or numbers as an Arrow array."""
        return arrow_values(self._labels(codes, np.zeros(len(codes), np.bool_)), None)

    def truth(self, lists: Truth) -> OutputColumn:
        """Make a column of targets, or of tuples of labels as the model spells those it knows."""
        if not isinstance(lists, Labels):
            return lists
        if not self.task.is_multi_label:
            joined = [(",".join(map(str, own)),) if own[1:] else own for own in lists.spellings]
            lists = lists._replace(spellings=joined)
        owners, (of_item, items, _) = lists.flattened()
        known = zip(match_labels(items, self.task.classes), items, strict=True)
        names = [self._class_names[code] if code >= 0 else str(own).strip() for code, own in known]
        if self.task.is_multi_label:
            return Lists.of_kinds(lists.of_row, [*map(len, lists.spellings)], Coded(of_item, names))
        codes = np.full(len(lists.spellings), -1, np.int32)
        codes[owners] = of_item
        return Coded(codes[lists.of_row], names)

    def rows(
        self,
        kept: Sequence[Column],
        truth: OutputColumn | Codes | None,
        predicted: Codes,
        scores: Floats,
    ) -> Any:
        """Return some rows as bytes, or as an Arrow table. Any thread may call this.

        `scores` has a column for each class or a single one, and is NaN in a skipped row. With
        `top`, it and `predicted` have a column for each rank.
        """
        skipped = np.isnan(scores[:, 0])
        columns: list[OutputColumn] = []
        if self.columns.truth:
            if truth is None:
                truth = self._labels(
                    self.task.unanswered(len(scores)), np.ones(len(scores), np.bool_)
                )
            elif isinstance(truth, np.ndarray):
                truth = self._labels(truth, np.zeros(len(scores), np.bool_))
            columns.append(truth)
        if self.columns.top:
            for codes, own in zip(predicted.T, scores.T, strict=True):
                columns += [self._label(codes, skipped), own]
        elif self.columns.is_number:
            columns.append(predicted)
        else:
            labels = self._labels(predicted, skipped)
            if isinstance(labels, Lists) and not self.columns.classes:
                columns += [labels, labels._replace(items=scores[predicted])]
            else:
                columns += [labels, *scores.T]
        if self.style in ("parquet", "frame"):
            return self._arrow_rows(kept, columns)
        cells = [self._cells.kept(column, skipped) for column in kept]
        cells += map(self._cells._replace(digits=None).of, columns[: self.columns.truth])
        cells += map(self._cells.of, columns[self.columns.truth :])
        return _lines.join_rows([*cells], self._glue)

    def no_rows(self) -> Any:
        top, width = self.columns.top, len(self.columns.classes) or self.task.width
        predicted = np.empty((0, top), np.int32) if top else self.task.unanswered(0)
        scores = np.empty((0, top)) if top else self.scores(np.empty((0, width)))
        return self.rows([Column(Spans.of([]))] * len(self.columns.keep), None, predicted, scores)

    def _labels(self, codes: Codes, missing: Mask) -> OutputColumn:
        if self.task.is_number:
            return codes
        if self.task.is_multi_label:
            return Lists.of_mask(codes, self._class_names, missing)
        return self._label(codes, missing)

    def _label(self, codes: Codes, missing: Mask) -> Coded:
        if "NA" in self._class_names and self.style in ("tsv", "sheet", "csv"):
            # An empty cell is the only way to tell no answer from a class that is called NA.
            codes = np.where((codes < 0) & ~missing, len(self._class_names), codes)
            return Coded(codes, [*self._class_names, ""])
        return Coded(codes, self._class_names)

    @cached_property
    def _class_names(self) -> list[Any]:
        classes = self.task.classes
        return (
            list(classes)
            if self.style == "frame" and _are_of_one_type(classes)
            else class_names(classes)
        )

    @property
    def _cells(self) -> TextCells:
        return TextCells(_ESCAPES[self.style], self.digits)

    @cached_property
    def _glue(self) -> Spans:
        """What comes before each cell, and after the last."""
        if self.style == "jsonl":
            keys = [json.dumps(name, ensure_ascii=False) for name in self.columns.names]
            return Spans.of([f"{{{keys[0]}: ", *(f", {key}: " for key in keys[1:]), "}\n"])
        return Spans.of(
            ["", *["," if self.style == "csv" else "\t"] * (len(self.columns.names) - 1), "\n"]
        )

    def _arrow_rows(self, kept: Sequence[Column], columns: list[OutputColumn]) -> Any:
        import pyarrow as pa

        arrays = [
            arrow_values(values, None if place < self.columns.truth else self.digits)
            for place, values in enumerate(columns)
        ]
        table = pa.Table.from_arrays(arrays, self.columns.own_names)
        if kept:
            from lrcore.formats.parquet_writer import kept_array

            for place, pair in enumerate(map(kept_array, self.columns.keep, kept)):
                table = table.add_column(place, *pair)
        return table


def _are_of_one_type(labels: Sequence[Label]) -> bool:
    kinds = set(map(type, labels))
    are_small = all(abs(own) < 2**53 for own in labels if isinstance(own, int))
    return are_small and (len(kinds) == 1 or kinds == {int, float})


@contextmanager
def open_table(path: PathLike | None, table: PredictionTable) -> Iterator[Callable[[Any], object]]:
    """Yield a function that writes what `table.rows` returns, to `path` or to standard output."""
    if table.style == "parquet" and path is not None:
        from lrcore.formats.parquet_writer import parquet_writer

        names = () if table.columns.is_number else table.columns.own_names
        labels = [name for name in names if re.search("truth|predicted", name)]
        with open_output(path) as file, parquet_writer(file, table.no_rows(), labels) as write:
            yield write
    else:
        with open_bytes(path) as write:
            write(table.header)
            yield write
