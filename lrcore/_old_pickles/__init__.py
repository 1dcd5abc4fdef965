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
_OLD_MODULES = """
    core.task data.columns data.formats data.formats.base data.formats.choose data.matrix data.read
    data.text data.vocabulary errors estimator evaluate.metrics evaluate.result features
    features.curves features.fields features.text io io.dataset io.formats io.formats.base
    io.formats.choose io.formats.headers io.formats.joining io.frames io.numbers io.places io.read
    io.text_column metrics metrics.confusions metrics.intervals metrics.learning_curve
    metrics.penalty_curve metrics.scores metrics.sweep report report.records train.model
    train.problem train.settings validation views
"""
# Where their names are now, unless they are kinds of today's pickles. A new name follows a colon.
_MOVED = {
    "Chosen": "formats.columns",
    "Curve": "schema.curves",
    "Curves": "evaluate.sweep",
    "Fields": _GONE,
    "FrameRows": "_old_pickles.rows:FrameColumns",
    "Inputs": "formats.choose",
    "Joiner": _GONE,
    "LogisticRegression": "api.estimator",
    "NumberStyle": _GONE,
    "Outcomes": _GONE,
    "Places": "data.batches:Positions",
    "Request": "formats.base",
    "Settings": "model.settings",
    "TextColumn": "_old_pickles.rows",
    "_FileTexts": "_old_pickles.rows:FileTexts",
    "_macro_areas": "_old_pickles.upgrades:macro_areas",
    "_spread": "evaluate.records",
    "_summary_areas": "evaluate.scores",
    "areas": "_old_pickles.upgrades:old_areas",
}


def _look_up(name: str) -> Any:
    from lrcore.core.pickling import HOMES

    if not (place := _MOVED.get(name) or HOMES.get(name)):
        raise AttributeError(name)
    home, _, new_name = place.partition(":")
    return getattr(import_module(f"lrcore.{home}"), new_name or name)


class _Finder:
    """Finds and loads the old modules. Each is empty, and looks its names up when asked."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name.startswith("lrcore.") and name.removeprefix("lrcore.") in _OLD_MODULES.split():
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _look_up


def install() -> None:
    sys.meta_path.append(_Finder())
