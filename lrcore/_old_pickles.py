"""Opens the pickles of earlier releases, which name private modules that have since moved.

`import lrcore` installs a finder that answers for those modules, so no file has to stand in for
one. A class whose attributes have changed has them upgraded here.
"""

import sys
from dataclasses import replace
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from lrcore.core.pickling import UPGRADES

__all__ = ["install"]

State = dict[str, Any]

# For each old module, where each of the names that its pickles can hold is now. A new name
# follows a colon.
_MOVED = {
    "data.columns": {"TextColumn": "_old_rows"},
    "data.formats": {},
    "data.formats.base": {"Request": "formats.base"},
    "data.formats.choose": {"Inputs": "formats.choose"},
    "data.matrix": {"Matrix": "core.matrix"},
    "data.read": {"_FileTexts": "_old_rows"},
    "data.text": {"TextFeatures": "schema.text"},
    "data.vocabulary": {"Vocabulary": "core.vocabulary"},
    "errors": dict.fromkeys(
        ["ConvergenceWarning", "DataWarning", "Error", "InputError", "RowError", "UsageError"],
        "core.errors",
    ),
    "estimator": {"LogisticRegression": "api.estimator"},
    "evaluate.metrics": {
        **dict.fromkeys(["ClassMetrics", "Metrics", "Scores", "_summary_areas"], "evaluate.scores"),
        "_macro_areas": "_old_pickles",
    },
    "evaluate.result": {"PenaltyCurve": "model.penalty_curve", "_spread": "evaluate.records"},
    "io.places": {"Places": "data.batches:Positions"},
    "train.model": {"Model": "model.model"},
    "train.problem": {"FitReport": "core.fit_report"},
    "train.settings": {"Settings": "model.settings"},
    "validation": dict.fromkeys(["CrossValidation", "Fold"], "api.validation"),
    "core.task": dict.fromkeys(["OneOfMany", "SeveralLabels", "TwoClasses"], "targets.task"),
    "features": {},
    "features.curves": {"Curve": "schema.curves"},
    "features.fields": {"Fields": "_old_rows:Attributes"},
    "features.text": {"TextFeatures": "schema.text"},
    "io": {},
    "io.dataset": {"Dataset": "data.dataset"},
    "io.formats": {},
    "io.formats.headers": {"Chosen": "formats.columns"},
    "io.formats.joining": {"Joiner": "_old_rows:Attributes"},
    "io.frames": {"FrameRows": "_old_rows"},
    "io.numbers": {"NumberStyle": "_old_rows:Attributes"},
    "io.formats.base": {"Request": "formats.base"},
    "io.formats.choose": {"Inputs": "formats.choose"},
    "io.read": {"_FileTexts": "_old_rows"},
    "io.text_column": {"TextColumn": "_old_rows"},
    "metrics": {},
    "metrics.confusions": {"Confusions": "evaluate.confusions"},
    "metrics.penalty_curve": {"PenaltyCurve": "model.penalty_curve"},
    "metrics.scores": dict.fromkeys(
        ["ClassMetrics", "Metrics", "Scores", "Tally", "_summary_areas", "areas"], "evaluate.scores"
    ),
    "metrics.sweep": dict.fromkeys(["Curves", "OperatingPoint", "Sweep"], "evaluate.sweep"),
    "report": {},
    "report.records": dict.fromkeys(["Outcomes", "_spread"], "evaluate.records"),
    "views": dict.fromkeys(["ByName", "Explanation"], "model.views"),
}


def _with_task(_: Any, state: State) -> State:
    from lrcore.targets.task import one_label_task

    if "classes" in state:
        state["task"] = one_label_task(state.pop("classes"))
    return state


def _with_schema(state: State) -> State:
    """The schema was four attributes."""
    from lrcore.schema.schema import Schema

    if "schema" not in state:
        names, schema = state.pop("columns", {}), Schema.given(state.pop("features"))
        if state.pop("from_text") and not schema.is_table:
            schema = Schema.named(names, schema.features)
        schema = replace(schema, label=names.get("label"), width=names.get("count"))
        state["schema"] = schema.with_curves(state.pop("curves", ()))
    return state


def _text_features(features: Any, state: State) -> State:
    from lrcore.schema.schema import TableFeatures
    from lrcore.schema.stored import text_from_json
    from lrcore.schema.text import features_to_json

    if not (fields := state.pop("fields", None)):
        return state
    vars(features).update(state)
    text = features_to_json(features) | {"fields": vars(fields)}
    object.__setattr__(features, "__class__", TableFeatures)
    return vars(TableFeatures(text_from_json(text, features.tokenizer)))


def _model(model: Any, state: State) -> State:
    from lrcore.model.weights import DenseWeights, Weights

    if not isinstance(state["weights"], Weights):
        state["weights"] = DenseWeights(state["weights"])
    return _with_schema(_with_task(model, state))


def _dataset(data: Any, state: State) -> State:
    state = {"positions": state.pop("places", None), **_with_schema(_with_task(data, state))}
    if point_at := getattr(state["texts"], "point_at", None):
        point_at(state["matrix"], state["vocabulary"], state["schema"])
    return state


def _estimator(_: Any, state: State) -> State:
    from lrcore.api.state import State

    if "_settings" not in state:
        return state
    state.pop("_scorer", None)
    names = ("settings", "features", "init", "threads", "fitted", "penalty_curve")
    held = State(**{name: state.pop(f"_{name}") for name in names})
    return {**state, "_state": held}


def _metrics(metrics: Any, state: State) -> State:
    import numpy as np

    from lrcore.evaluate.confusions import Confusions
    from lrcore.evaluate.scores import Tally

    if "_tally" in state:
        return state
    matrix, task = state["confusion"], _with_task(metrics, state).pop("task")
    rows, cells = int(matrix.sum()), matrix.nonzero()
    by_class = np.array([matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)])
    sums = (by_class, Confusions(cells[0], cells[1], matrix[cells]), state["log_loss"] * rows)
    return {**state, "_tally": Tally(task, rows, 0, int(matrix.trace()), *sums)}


def _macro_areas(truth: Any, probabilities: Any, classes: Any) -> tuple[float, float]:
    from lrcore.evaluate.scores import areas
    from lrcore.targets.task import one_label_task

    return areas(one_label_task(classes), truth, probabilities)


class _Finder:
    """Finds and loads the old modules. Each is empty, and looks its names up when asked."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name.startswith("lrcore.") and name.removeprefix("lrcore.") in _MOVED:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        places = _MOVED[module.__name__.removeprefix("lrcore.")]

        def look_up(name: str) -> Any:
            if name not in places:
                raise AttributeError(f"{module.__name__} has no {name}")
            home, _, new_name = places[name].partition(":")
            return getattr(import_module(f"lrcore.{home}"), new_name or name)

        vars(module)["__getattr__"] = look_up


def install() -> None:
    UPGRADES.update(
        CrossValidation=_with_task,
        Dataset=_dataset,
        LogisticRegression=_estimator,
        Metrics=_metrics,
        Model=_model,
        TextFeatures=_text_features,
    )
    sys.meta_path.append(_Finder())
