"""Opens the pickles of earlier releases, which name private modules that have since moved.

`import lrcore` installs a finder that answers for those modules, so no file has to stand in for
one. `upgrades.py` knows the attributes that have changed, and `rows.py` how rows were held.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

__all__ = ["install"]

_GONE = "_old_pickles.rows:Attributes"
_SCORES = dict.fromkeys(["ClassMetrics", "Metrics", "Scores", "_summary_areas"], "evaluate.scores")
# For each old module, where each of the names that its pickles can hold is now. A new name
# follows a colon.
_MOVED = {
    "data.columns": {"TextColumn": "_old_pickles.rows"},
    "data.formats": {},
    "data.formats.base": {"Request": "formats.base"},
    "data.formats.choose": {"Inputs": "formats.choose"},
    "data.matrix": {"Matrix": "core.matrix"},
    "data.read": {"_FileTexts": "_old_pickles.rows:FileTexts"},
    "data.text": {"TextFeatures": "schema.text"},
    "data.vocabulary": {"Vocabulary": "core.vocabulary"},
    "errors": dict.fromkeys(
        ["ConvergenceWarning", "DataWarning", "Error", "InputError", "RowError", "UsageError"],
        "core.errors",
    ),
    "estimator": {"LogisticRegression": "api.estimator"},
    "evaluate.metrics": {**_SCORES, "_macro_areas": "_old_pickles.upgrades:macro_areas"},
    "evaluate.result": {"PenaltyCurve": "model.penalty_curve", "_spread": "evaluate.records"},
    "io.places": {"Places": "data.batches:Positions"},
    "train.model": {"Model": "model.model"},
    "train.problem": {"FitReport": "core.fit_report"},
    "train.settings": {"Settings": "model.settings"},
    "validation": dict.fromkeys(["CrossValidation", "Fold"], "api.validation"),
    "core.task": dict.fromkeys(["OneOfMany", "SeveralLabels", "TwoClasses"], "targets.task"),
    "features": {},
    "features.curves": {"Curve": "schema.curves"},
    "features.fields": {"Fields": _GONE},
    "features.text": {"TextFeatures": "schema.text"},
    "io": {},
    "io.dataset": {"Dataset": "data.dataset"},
    "io.formats": {},
    "io.formats.headers": {"Chosen": "formats.columns"},
    "io.formats.joining": {"Joiner": _GONE},
    "io.frames": {"FrameRows": "_old_pickles.rows:FrameColumns"},
    "io.numbers": {"NumberStyle": _GONE},
    "io.formats.base": {"Request": "formats.base"},
    "io.formats.choose": {"Inputs": "formats.choose"},
    "io.read": {"_FileTexts": "_old_pickles.rows:FileTexts"},
    "io.text_column": {"TextColumn": "_old_pickles.rows"},
    "metrics": {},
    "metrics.confusions": {"Confusions": "targets.tally"},
    "metrics.intervals": {"Difference": "evaluate.intervals"},
    "metrics.learning_curve": {"LearningCurve": "evaluate.learning_curve"},
    "metrics.penalty_curve": {"PenaltyCurve": "model.penalty_curve"},
    "metrics.scores": {
        **_SCORES,
        "Tally": "targets.tally",
        "areas": "_old_pickles.upgrades:old_areas",
    },
    "metrics.sweep": dict.fromkeys(["Curves", "Sweep"], "evaluate.sweep")
    | {"OperatingPoint": "targets.hit_curve"},
    "report": {},
    "report.records": {"Outcomes": _GONE, "_spread": "evaluate.records"},
    "views": dict.fromkeys(["ByName", "Explanation"], "model.views"),
}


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
    sys.meta_path.append(_Finder())
