"""From the attributes that pickles of format versions 1 and 2 hold, to today's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lrcore.api.state import State
from lrcore.evaluate.scores import areas
from lrcore.model.weights import DenseWeights, Weights
from lrcore.schema.schema import Schema, TableFeatures
from lrcore.schema.stored import text_from_json
from lrcore.schema.text import features_to_json
from lrcore.score.predictions import Predictions
from lrcore.targets.tally import RANKS, Confusions, Tally
from lrcore.targets.task import Task, one_label_task

__all__ = ["macro_areas", "old_areas", "upgraded"]

Held = dict[str, Any]

_RENAMED = {
    "CrossValidation": {"_data": "data"},
    "Dataset": {"places": "positions"},
    "Fold": {"_model": "fitted", "_build_model": "build_model"},
    "Metrics": {"_tally": "tally"},
    "ModelTest": {"_tally": "tally", "_model": "fitted"},
    "Sweep": {"_hits": "hits", "_taken": "taken", "_positives": "positives"},
}


def upgraded(instance: Any, old: Held) -> Held:
    name = type(instance).__name__
    held = {_RENAMED.get(name, {}).get(key, key): value for key, value in old.items()}
    return _CHANGED[name](instance, held) if name in _CHANGED else held


def _with_task(held: Held) -> Held:
    if "classes" in held:
        held["task"] = one_label_task(held.pop("classes"))
    return held


def _with_schema(held: Held) -> Held:
    """The schema was four attributes."""
    if "schema" not in held:
        names, schema = held.pop("columns", {}), Schema.given(held.pop("features"))
        if held.pop("from_text") and not schema.is_table:
            schema = Schema.named(names, schema.features)
        schema = replace(schema, label=names.get("label"), width=names.get("count"))
        held["schema"] = schema.with_curves(held.pop("curves", ()))
    return held


def _text_features(features: Any, held: Held) -> Held:
    if not (fields := held.pop("fields", None)):
        return held
    vars(features).update(held)
    text = features_to_json(features) | {"fields": vars(fields)}
    object.__setattr__(features, "__class__", TableFeatures)
    return vars(TableFeatures(text_from_json(text, features.tokenizer)))


def _model(_: Any, held: Held) -> Held:
    if not isinstance(held["weights"], Weights):
        held["weights"] = DenseWeights(held["weights"])
    return _with_schema(_with_task(held))


def _dataset(_: Any, held: Held) -> Held:
    if point_at := getattr(_with_schema(_with_task(held))["texts"], "point_at", None):
        point_at(held["matrix"], held["vocabulary"], held["schema"])
    return held


def _estimator(_: Any, held: Held) -> Held:
    if "_settings" in held:
        held.pop("_scorer", None)
        names = ("settings", "features", "init", "threads", "fitted", "penalty_curve")
        held["_state"] = State(**{name: held.pop(f"_{name}") for name in names})
    return held


def _metrics(_: Any, held: Held) -> Held:
    if "tally" not in held:
        matrix, task = held["confusion"], _with_task(held).pop("task")
        rows, cells = int(matrix.sum()), matrix.nonzero()
        by_class = np.array([matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)])
        sums = by_class, Confusions(cells[0], cells[1], matrix[cells]), held["log_loss"] * rows
        held["tally"] = Tally(
            task, rows, 0, int(matrix.trace()), *sums, np.full(len(RANKS), np.nan)
        )
    return held


def _cross_validation(_: Any, held: Held) -> Held:
    held.pop("_outcomes", None)
    return _with_task(held)


def _model_test(_: Any, held: Held) -> Held:
    outcomes, read = vars(held.pop("_outcomes")), held.pop("_data")
    held["predictions"] = Predictions._make(outcomes[name] for name in Predictions._fields)
    return held | {"_read": partial(read.func, *read.args[:2]), "_training_texts": None}


def old_areas(task: Task, truth: Any, probabilities: Any) -> tuple[float, ...]:
    return areas(Predictions(task, truth, truth, probabilities))


def macro_areas(truth: Any, probabilities: Any, classes: Any) -> tuple[float, ...]:
    return old_areas(one_label_task(classes), truth, probabilities)


_CHANGED: dict[str, Callable[[Any, Held], Held]] = {
    "CrossValidation": _cross_validation,
    "Dataset": _dataset,
    "LogisticRegression": _estimator,
    "Metrics": _metrics,
    "Model": _model,
    "ModelTest": _model_test,
    "TextFeatures": _text_features,
}
