"""Rows in memory in, the columns of `predict` out."""

from functools import partial
from typing import Any

import numpy as np

from lrcore.core.frames import frame_like, import_arrow
from lrcore.score.answers import checked_top
from lrcore.score.batch import map_margins
from lrcore.score.prediction_columns import PredictionColumns
from lrcore.score.prediction_table import PredictionTable
from lrcore.score.scorer import Scorer
from lrcore.targets.names import class_names

__all__ = ["predict_frame"]


def predict_frame(
    scorer: Scorer, X: Any, threads: int | None, top: int | None, all_classes: bool
) -> Any:
    task = scorer.model.task
    if all_classes:
        task.require_classes("--all-classes")
    top = None if top is None else checked_top(task, top, all_classes)
    names = class_names(task.classes) if all_classes else []
    columns = PredictionColumns(truth=False, classes=names, top=top, is_number=task.is_number)
    table = PredictionTable("frame", task, columns)
    parts = map_margins(partial(table.answers, scorer.model), scorer, X, threads)
    import_arrow(with_pandas=True)
    return frame_like(X, table.rows([], None, *map(np.concatenate, zip(*parts, strict=True))))
