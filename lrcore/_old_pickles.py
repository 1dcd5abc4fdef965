"""Opens the pickles of earlier releases, which name private modules that have since moved.

`import lrcore` installs a finder that answers for those modules, so no file has to stand in for
one. A class whose state has changed is served as a stand-in that upgrades the state it is given.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

__all__ = ["install"]

State = dict[str, Any]

# For each old module, where each of the names that its pickles can hold is now. A new name
# follows a colon.
_MOVED = {
    "data.columns": {"TextColumn": "data.text_column"},
    "data.formats": {},
    "data.formats.base": {"Request": "formats.base"},
    "data.formats.choose": {"Inputs": "formats.choose"},
    "data.matrix": {"Matrix": "core.matrix"},
    "data.read": {"_FileTexts": "data.reading"},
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
    "io.places": {"Places": "data.positions:Positions"},
    "train.model": {"Model": "model.model"},
    "train.problem": {"FitReport": "core.fit_report"},
    "train.settings": {"Settings": "model.settings"},
    "validation": dict.fromkeys(["CrossValidation", "Fold"], "api.validation"),
    "core.task": dict.fromkeys(["OneOfMany", "SeveralLabels", "TwoClasses"], "targets.task"),
    "features": {},
    "features.curves": {"Curve": "schema.curves"},
    "features.fields": {"Fields": "schema.fields"},
    "features.text": {"TextFeatures": "schema.text"},
    "io": {},
    "io.dataset": {"Dataset": "data.dataset"},
    "io.formats": {},
    "io.formats.base": {"Request": "formats.base"},
    "io.formats.choose": {"Inputs": "formats.choose"},
    "io.read": {"_FileTexts": "data.reading"},
    "io.text_column": {"TextColumn": "data.text_column"},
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


def _with_task(state: State) -> State:
    from lrcore.targets.task import one_label_task

    state["task"] = one_label_task(state.pop("classes"))
    return state


def _model(state: State) -> State:
    from lrcore.model.weights import DenseWeights

    return {**_with_task(state), "weights": DenseWeights(state["weights"])}


def _metrics(state: State) -> State:
    import numpy as np

    from lrcore.evaluate.confusions import Confusions
    from lrcore.evaluate.scores import Tally

    matrix, task = state["confusion"], _with_task(state).pop("task")
    rows, cells = int(matrix.sum()), matrix.nonzero()
    by_class = np.array([matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)])
    sums = (by_class, Confusions(cells[0], cells[1], matrix[cells]), state["log_loss"] * rows)
    return {**state, "_tally": Tally(task, rows, 0, int(matrix.trace()), *sums)}


def _macro_areas(truth: Any, probabilities: Any, classes: Any) -> tuple[float, float]:
    from lrcore.evaluate.scores import areas
    from lrcore.targets.task import one_label_task

    return areas(one_label_task(classes), truth, probabilities)


# For each class whose state has changed, what turns an old state into today's.
_UPGRADES: dict[str, Callable[[State], State]] = {
    "CrossValidation": _with_task,
    "Metrics": _metrics,
    "Model": _model,
}


def _served(old: str, name: str, home: str) -> Any:
    module, _, new_name = home.partition(":")
    current = getattr(import_module(f"lrcore.{module}"), new_name or name)
    if name not in _UPGRADES or old == "lrcore.metrics.scores":
        return current

    class StandIn:
        def __setstate__(self, state: State) -> None:
            self.__class__ = current
            getattr(self, "__setstate__", vars(self).update)(_UPGRADES[name](state))

    return StandIn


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
            return _served(module.__name__, name, places[name])

        vars(module)["__getattr__"] = look_up


def install() -> None:
    sys.meta_path.append(_Finder())
