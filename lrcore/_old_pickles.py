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
    "data.columns": {"TextColumn": "io.text_column"},
    "data.dataset": {"Dataset": "io.dataset"},
    "data.formats": {},
    "data.formats.base": {"Request": "io.formats.base"},
    "data.formats.choose": {"Inputs": "io.formats.choose"},
    "data.matrix": {"Matrix": "core.matrix"},
    "data.read": {"_FileTexts": "io.read"},
    "data.text": {"TextFeatures": "features.text"},
    "data.vocabulary": {"Vocabulary": "core.vocabulary"},
    "errors": dict.fromkeys(
        ["ConvergenceWarning", "DataWarning", "Error", "InputError", "RowError", "UsageError"],
        "core.errors",
    ),
    "estimator": {"LogisticRegression": "api.estimator"},
    "evaluate": {},
    "evaluate.metrics": {
        **dict.fromkeys(["ClassMetrics", "Metrics", "Scores", "_summary_areas"], "metrics.scores"),
        "_macro_areas": "_old_pickles",
    },
    "evaluate.result": {"PenaltyCurve": "metrics.penalty_curve", "_spread": "report.records"},
    "evaluate.sweep": dict.fromkeys(["OperatingPoint", "Sweep"], "metrics.sweep"),
    "io.places": {"Places": "io.positions:Positions"},
    "train.model": {"Model": "model.model"},
    "train.problem": {"FitReport": "core.fit_report"},
    "train.settings": {"Settings": "model.settings"},
    "validation": dict.fromkeys(["CrossValidation", "Fold"], "api.validation"),
    "views": dict.fromkeys(["ByName", "Explanation"], "model.views"),
}


def _with_task(state: State) -> State:
    from lrcore.core.task import one_label_task

    state["task"] = one_label_task(state.pop("classes"))
    return state


def _model(state: State) -> State:
    from lrcore.model.weights import DenseWeights

    return {**_with_task(state), "weights": DenseWeights(state["weights"])}


def _metrics(state: State) -> State:
    import numpy as np

    from lrcore.metrics.confusions import Confusions
    from lrcore.metrics.scores import Tally

    matrix, task = state["confusion"], _with_task(state).pop("task")
    rows, cells = int(matrix.sum()), matrix.nonzero()
    by_class = np.array([matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)])
    sums = (by_class, Confusions(cells[0], cells[1], matrix[cells]), state["log_loss"] * rows)
    return {**state, "_tally": Tally(task, rows, 0, int(matrix.trace()), *sums)}


def _macro_areas(truth: Any, probabilities: Any, classes: Any) -> tuple[float, float]:
    from lrcore.core.task import one_label_task
    from lrcore.metrics.scores import areas

    return areas(one_label_task(classes), truth, probabilities)


# For each class whose state has changed, what turns an old state into today's.
_UPGRADES: dict[str, Callable[[State], State]] = {
    "CrossValidation": _with_task,
    "Metrics": _metrics,
    "Dataset": _with_task,
    "Model": _model,
}


def _served(name: str, home: str) -> Any:
    module, _, new_name = home.partition(":")
    current = getattr(import_module(f"lrcore.{module}"), new_name or name)
    if name not in _UPGRADES:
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
            return _served(name, places[name])

        vars(module)["__getattr__"] = look_up


def install() -> None:
    sys.meta_path.append(_Finder())
