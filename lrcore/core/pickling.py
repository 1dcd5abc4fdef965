"""What users pickle holds plain values, and names one function: `lrcore._unpickle`.

Each object is a kind and a dict of its attributes, which are builtins, NumPy arrays or further
such objects. The kinds and the attributes' names are stored data: a class may move, but one whose
attributes change must go on taking the old ones.
"""

from importlib import import_module
from typing import Any, SupportsIndex, TypeVar

from lrcore.core.cached import cached_property

__all__ = ["HOMES", "Pickled", "Upgraded", "pickled", "rebuilding", "reduced"]

Class = TypeVar("Class", bound=type)

# The module of each kind, which is also the name of its class, after any dot.
HOMES = {
    kind: module
    for module, kinds in {
        "api.testing": "ModelTest",
        "api.validation": "CrossValidation Fold",
        "core.errors": "Error DamageError InputError RowError UsageError "
        "ConvergenceWarning DataWarning",
        "core.fit_report": "FitReport",
        "core.matrix": "Matrix",
        "core.vocabulary": "Vocabulary",
        "data.batches": "Positions",
        "data.dataset": "Dataset",
        "data.folds": "Folds",
        "data.raw_rows": "RawRows",
        "evaluate.answering": "AnswerCurve AnswerPoint",
        "evaluate.intervals": "Difference",
        "evaluate.learning_curve": "LearningCurve",
        "evaluate.review": "Review",
        "evaluate.scores": "ClassMetrics Metrics Scores",
        "evaluate.sweep": "Sweep",
        "model.hashed": "HashedModel",
        "model.layers": "Layers WordWeights",
        "model.model": "Model",
        "model.penalty_curve": "PenaltyCurve",
        "model.views": "ByName Explanation NumberExplanation",
        "model.weights": "DenseWeights SparseWeights",
        "pure.model": "pure.LogisticRegression",
        "pure.reading": "pure.Dataset",
        "schema.schema": "Schema TableFeatures",
        "schema.text": "TextFeatures",
        "score.filtering.run": "FilterSummary",
        "score.predictions": "Predictions",
        "score.stream": "ScoreSummary",
        "targets.hit_curve": "OperatingPoint",
        "targets.number": "OneNumber",
        "targets.scales": "Polyline",
        "targets.tally": "Confusions Errors Tally",
        "targets.task": "OneOfMany OneOfManySigmoids SeveralLabels TwoClasses",
    }.items()
    for kind in kinds.split()
}
# These are not stored as their attributes, but as `api/pickling.py` says.
_CONVERTED = ("HashedModel", "Model", "RawRows", "Schema", "Vocabulary")


class Upgraded:
    """A class that the pickles of format versions 1 and 2 name, with other attributes."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(import_module("lrcore._old_pickles.upgrades").upgraded(self, state))


class Pickled(Upgraded):
    """A class that users pickle. What it holds is made plain too, if that is of a known kind.

    So a Model or a Matrix that goes to a worker by itself is pickled the usual, faster way.
    """

    def plain_values(self) -> dict[str, Any]:
        """Return the attributes to store."""
        return _attributes(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        # A user's subclass may hold anything, and have hooks of its own.
        return reduced(self) if _kind_of(type(self)) else super().__reduce_ex__(protocol)

    def __copy__(self) -> Any:
        return _rebuilt(type(self), vars(self))


def pickled(cls: Class) -> Class:
    """Do what Pickled does for a NamedTuple or an exception, which cannot be one."""
    cls.__reduce__ = reduced  # type: ignore[method-assign, assignment]
    return cls


def _attributes(value: Any) -> dict[str, Any]:
    """Return an object's attributes, but for those that it can work out again."""
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined, no-any-return]
    found = vars(value) | ({"args": value.args} if isinstance(value, BaseException) else {})
    return {
        name: own
        for name, own in found.items()
        if not isinstance(getattr(type(value), name, None), cached_property)
    }


def reduced(value: Any) -> tuple[Any, ...]:
    """Return what `__reduce__` does. A class of no known kind is named itself."""
    kind = _kind_of(type(value))
    if kind in _CONVERTED:
        values = import_module("lrcore.api.pickling").CONVERSIONS[kind][0](value)
    else:
        values = value.plain_values() if isinstance(value, Pickled) else _attributes(value)
    return rebuilding(kind or type(value), {name: _plain(own) for name, own in values.items()})


def rebuilding(*arguments: Any) -> tuple[Any, ...]:
    return _unpickle, arguments


def _unpickle(kind: Any, values: Any) -> Any:
    if isinstance(kind, dict):  # an estimator gives its values first, and then any subclass
        return import_module("lrcore.api.estimator").estimator_of_plain(kind, values)
    if kind in _CONVERTED:
        return import_module("lrcore.api.pickling").CONVERSIONS[kind][1](**values)
    if isinstance(kind, str):
        kind = getattr(import_module(f"lrcore.{HOMES[kind]}"), kind.rpartition(".")[2])
    return _rebuilt(kind, values)


_unpickle.__module__ = "lrcore"


def _rebuilt(cls: Any, values: dict[str, Any]) -> Any:
    if issubclass(cls, tuple):
        return cls(**values)
    found = cls.__new__(cls)
    for name, value in values.items():
        object.__setattr__(found, name, value)
    return found


def _kind_of(cls: type) -> str | None:
    for kind in (cls.__name__, f"pure.{cls.__name__}"):
        if kind in HOMES and cls.__module__ == f"lrcore.{HOMES[kind]}":
            return kind
    return None


class _Reduced:
    """Has pickle store a value of a known kind by `reduced`, whatever its class would do."""

    def __init__(self, value: Any):
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self.value)


def _plain(value: Any) -> Any:
    kind: Any = type(value)
    if not _kind_of(kind) or isinstance(value, Pickled):
        return value
    return _Reduced(value) if kind.__reduce__ is object.__reduce__ else value
