"""The predictions that cross-validation and testing write beside their results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lrcore.core.cells import Column
from lrcore.core.joining import blocks
from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Offsets, PathLike
from lrcore.formats.output_columns import style_of
from lrcore.score.prediction_columns import PredictionColumns
from lrcore.score.prediction_table import PredictionTable, open_table
from lrcore.score.predictions import Predictions
from lrcore.targets.names import class_names
from lrcore.targets.task import Task

__all__ = ["results_rows", "results_table", "write_predictions"]

_MOST_COLUMNS = 200
_MOST_EXACT_COLUMNS = 12


def results_table(task: Task, style: str = "tsv", keep: Sequence[str] = ()) -> PredictionTable:
    """Return the columns of cross-validation's predictions: enough for `sweep`, within reason."""
    wants_all = not task.is_binary and len(task.classes) <= _MOST_COLUMNS
    names = class_names(task.classes) if wants_all else []
    return PredictionTable(style, task, PredictionColumns(keep, classes=names))


def results_rows(table: PredictionTable, found: Predictions, kept: Sequence[Column] = ()) -> Any:
    """Return some rows of such a table."""
    chances = table.scores(found.probabilities)
    if table.columns.classes and chances.shape[1] > _MOST_EXACT_COLUMNS:
        chances = _to_six_digits(chances)
    return table.rows(kept, found.truth, found.predicted, chances)


def _to_six_digits(chances: Floats) -> Floats:
    """Halve the text of a wide table. A small probability keeps its size, for the log loss."""
    scale = 10.0 ** (5 - np.floor(np.log10(np.maximum(chances, 1e-300))))
    rounded: Floats = np.rint(chances * scale) / scale
    return rounded


def write_predictions(
    path: PathLike,
    found: Predictions,
    rows: Offsets | None = None,
    kept: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write the truth, the prediction and the probabilities of some rows, by default all."""
    rows = np.arange(len(found.truth)) if rows is None else rows
    kept = kept or {}
    table = results_table(found.task, style_of(path), list(kept))
    with open_table(path, table) as write:
        for part in (rows[block] for block in blocks(len(rows), found.task.width)):
            columns = [Column(Spans.of(own[row] for row in part.tolist())) for own in kept.values()]
            write(results_rows(table, found.take(part), columns))
