"""The predictions that cross-validation and testing write beside their results."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lrcore.core.cells import Column
from lrcore.core.matrix import runs
from lrcore.core.spans import CELLS_AT_ONCE, Spans
from lrcore.core.types import Floats, Kept, Offsets, PathLike
from lrcore.formats.output_columns import style_of
from lrcore.score.prediction_columns import PredictionColumns
from lrcore.score.prediction_table import PredictionTable, open_table
from lrcore.score.predictions import Predictions
from lrcore.targets.names import class_names
from lrcore.targets.task import Task

__all__ = [
    "results_columns",
    "results_pieces",
    "results_table",
    "write_predictions",
]

_MOST_COLUMNS = 200
_MOST_EXACT_COLUMNS = 12


def results_table(task: Task, style: str = "tsv", keep: Sequence[str] = ()) -> PredictionTable:
    """Return the columns of cross-validation's predictions: enough for `sweep`, within reason."""
    wants_all = not task.is_binary and len(task.classes) <= _MOST_COLUMNS
    names = class_names(task.classes) if wants_all else []
    return PredictionTable(
        style, task, PredictionColumns(keep, classes=names, is_number=task.is_number)
    )


def results_pieces(
    table: PredictionTable, found: Predictions, rows: Offsets | None, kept: Kept
) -> Iterator[Any]:
    """Yield some rows of such a table, by default all, a few at a time."""
    rows = np.arange(len(found.truth)) if rows is None else rows
    for run in runs(len(rows), found.task.width, CELLS_AT_ONCE):
        _, truth, predicted, chances = found.take(rows[run])
        scores = table.scores(chances)
        if table.columns.classes and scores.shape[1] > _MOST_EXACT_COLUMNS:
            scores = _to_six_digits(scores)
        columns = [Column(Spans.of(own[row] for row in rows[run])) for own in kept.values()]
        yield table.rows(columns, truth, predicted, scores)


def results_columns(found: Predictions) -> dict[str, Any]:
    """Return the truth, the prediction and the probabilities, as Arrow arrays by name."""
    table = results_table(found.task, "frame")
    rows = table.rows([], found.truth, found.predicted, table.scores(found.probabilities))
    return dict(zip(rows.column_names, rows.columns, strict=True))


def write_predictions(
    path: PathLike, found: Predictions, rows: Offsets | None = None, kept: Kept | None = None
) -> None:
    """Write the truth, the prediction and the probabilities of some rows, by default all."""
    table = results_table(found.task, style_of(path), list(kept or ()))
    with open_table(path, table) as write:
        for piece in results_pieces(table, found, rows, kept or {}):
            write(piece)


def _to_six_digits(chances: Floats) -> Floats:
    """Halve the text of a wide table. A small probability keeps its size, for the log loss."""
    scale = 10.0 ** (5 - np.floor(np.log10(np.maximum(chances, 1e-300))))
    rounded: Floats = np.rint(chances * scale) / scale
    return rounded
