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

__all__ = ["FrameScorer"]


class FrameScorer:
    """Keeps the layouts that were asked for, as a database calls for a few rows at a time."""

    def __init__(self, scorer: Scorer):
        self._scorer, self._tables = scorer, dict[tuple[int | None, bool], PredictionTable]()
        import_arrow(with_pandas=True)

    def predict(self, X: Any, threads: int | None, top: int | None, all_classes: bool) -> Any:
        scorer = self._scorer
        table = self._tables.get((top, all_classes)) or self._table(top, all_classes)
        parts = map_margins(partial(table.answers, scorer.model), scorer, X, threads)
        answers = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        return frame_like(X, table.rows([], None, *answers))

    def _table(self, top: int | None, all_classes: bool) -> PredictionTable:
        task = self._scorer.model.task
        if all_classes:
            task.require_classes("--all-classes")
        count = None if top is None else checked_top(task, top, all_classes)
        names = class_names(task.classes) if all_classes else []
        columns = PredictionColumns(truth=False, classes=names, top=count, is_number=task.is_number)
        table = self._tables[top, all_classes] = PredictionTable("frame", task, columns)
        return table
