"""From margins to what users are given: labels, no answer, or the likeliest few."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import UsageError
from lrcore.core.types import Floats, Label, Offsets
from lrcore.core.values import checked_whole
from lrcore.score.batch import map_margins
from lrcore.score.scorer import Scorer
from lrcore.targets.labels import marked_lists
from lrcore.targets.task import Task, best_columns

__all__ = ["best_classes", "checked_top", "labels", "top_labels"]


def labels(scorer: Scorer, X: Any, threads: int | None) -> NDArray[Any] | list[list[Label]]:
    """Return each row's number, or its label or None; with several labels a row, a list of them."""
    model, task = scorer.model, scorer.model.task
    answer = model.answer
    if task.is_number:
        return np.concatenate(map_margins(answer, scorer, X, threads))
    if task.is_multi_label:
        parts = map_margins(lambda own: marked_lists(answer(own), task.classes), scorer, X, threads)
        return [row for part in parts for row in part]
    # DECLINED, as an index, is the last.
    names = np.array([*task.classes, None]) if model.min_probability else np.array(task.classes)
    found: NDArray[Any] = names[np.concatenate(map_margins(answer, scorer, X, threads))]
    return found


def top_labels(
    scorer: Scorer, X: Any, count: int, threads: int | None
) -> tuple[NDArray[Any], Floats]:
    """Return each row's likeliest labels and their probabilities, best first."""
    model = scorer.model
    best = partial(best_classes, model.task, count=checked_top(model.task, count))
    codes, chances = zip(*map_margins(best, scorer, X, threads), strict=True)
    return np.array(model.classes)[np.concatenate(codes)], np.concatenate(chances)


def best_classes(task: Task, margins: Floats, count: int) -> tuple[Offsets, Floats]:
    """Return the codes and the probabilities of each row's likeliest classes, best first."""
    # Margins still tell apart the classes whose probabilities round to 0 or 1.
    codes = best_columns(task.class_margins(margins), count)
    return codes, task.class_probabilities(margins)[np.arange(len(codes))[:, np.newaxis], codes]


def checked_top(task: Task, count: int, all_classes: bool = False) -> int:
    """Return how many labels to give each row: `count`, or all if the model has fewer."""
    task.require_classes("--top")
    if all_classes:
        raise UsageError("give --top or --all-classes, not both")
    return min(checked_whole("the number of top labels", count), len(task.classes))
