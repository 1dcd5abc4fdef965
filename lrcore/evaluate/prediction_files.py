"""The predictions that cross-validation and testing write beside their results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lrcore.core.cells import Column
from lrcore.core.joining import blocks
from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats, Offsets, PathLike
from lrcore.formats.output_columns import style_of
from lrcore.score.prediction_table import PredictionTable, open_table
from lrcore.targets.task import OneOfMany, Task, TwoClasses

__all__ = ["results_rows", "results_table", "write_predictions"]

_MOST_COLUMNS = 200
_MOST_EXACT_COLUMNS = 12


def results_table(task: Task) -> PredictionTable:
    """Return the columns of cross-validation's predictions: enough for `sweep`, within reason."""
    wants_all = not isinstance(task, TwoClasses) and len(task.classes) <= _MOST_COLUMNS
    return PredictionTable("tsv", task, truth=True, all_classes=wants_all)


def results_rows(
    table: PredictionTable,
    truth: Codes,
    predicted: Codes,
    chances: Floats,
    kept: Sequence[Column] = (),
) -> Any:
    """Return some rows of such a table, from all of their probabilities."""
    if isinstance(table.task, OneOfMany) and not table.all_classes:
        chances = chances.max(axis=1, keepdims=True)
    if table.all_classes and chances.shape[1] > _MOST_EXACT_COLUMNS:
        chances = _to_six_digits(chances)
    return table.rows(kept, truth, predicted, chances)


def _to_six_digits(chances: Floats) -> Floats:
    """Halve the text of a wide table. A small probability keeps its size, for the log loss."""
    scale = 10.0 ** (5 - np.floor(np.log10(np.maximum(chances, 1e-300))))
    rounded: Floats = np.rint(chances * scale) / scale
    return rounded


def write_predictions(
    path: PathLike,
    task: Task,
    truth: Codes,
    predicted: Codes,
    probabilities: Floats,
    *,
    rows: Offsets | None = None,
    kept: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write the truth, the prediction and the probabilities of some rows, by default all."""
    rows = np.arange(len(truth)) if rows is None else rows
    kept = kept or {}
    table = replace(results_table(task), style=style_of(path), keep=list(kept))
    with open_table(path, table) as write:
        for part in (rows[block] for block in blocks(len(rows), task.width)):
            columns = [Column(Spans.of(own[row] for row in part.tolist())) for own in kept.values()]
            write(results_rows(table, truth[part], predicted[part], probabilities[part], columns))
