"""What a user asks of training, declared and checked here alone. A model saves it."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.sizes import parse_size
from lrcore.core.types import Floats, Label, PathLike
from lrcore.core.values import checked_number, checked_whole
from lrcore.targets.names import find_class
from lrcore.targets.task import Task

__all__ = ["OF_CLASSES", "WEIGHTINGS", "ClassWeight", "Penalty", "Settings"]

WEIGHTINGS = ("count", "binary", "tfidf", "nb", "blend")
OF_CLASSES = ("class_weight", "threshold", "min_precision", "min_recall", "min_accuracy")
"""The settings that a model of numbers does not have."""

Penalty = float | Iterable[float] | Literal["auto"] | None
ClassWeight = Mapping[Any, float] | Literal["balanced"] | None

# The threshold that a sweep hands back when even a probability of 0 is to count as positive.
_BELOW_ZERO = math.nextafter(0, -1)


@dataclass(frozen=True)
class Settings:
    """The arguments of LogisticRegression that shape a fit. None leaves the choice to lrcore."""

    penalty: Penalty = None
    solver: Literal["auto", "gd"] = "auto"
    rate: float = 1e-4
    tol: float | None = None
    max_passes: int | None = None
    l1: float = 0.0
    class_weight: ClassWeight = None
    bias: bool = True
    min_count: int = 1
    weighting: str | None = None
    threshold: float | Literal["f1"] | None = None
    min_precision: float | None = None
    min_recall: float | None = None
    min_accuracy: float | None = None
    max_size: int | str | None = None
    prior: PathLike | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "penalty", _checked_penalty(self.penalty))
        if self.solver not in ("auto", "gd"):
            raise UsageError(f'solver must be "auto" or "gd", not {self.solver!r}')
        if checked_number("rate", self.rate) == 0:
            raise UsageError("rate must be above 0")
        checked_number("l1", self.l1)
        checked_whole("min_count", self.min_count)
        if self.tol is not None:
            checked_number("tol", self.tol)
        if self.max_passes is not None:
            checked_whole("max_passes", self.max_passes)
        if self.weighting not in (None, *WEIGHTINGS):
            raise UsageError(
                f"weighting must be one of {', '.join(WEIGHTINGS)}, not {self.weighting!r}"
            )
        if self.min_accuracy is not None:
            checked_number("min_accuracy", self.min_accuracy, most=1)
        if self.min_accuracy == 0:
            raise UsageError("min_accuracy must be above 0")
        if self.max_size is not None:
            object.__setattr__(self, "max_size", parse_size("max_size", self.max_size))
        if isinstance(self.prior, os.PathLike):
            object.__setattr__(self, "prior", os.fspath(self.prior))
        if not isinstance(self.prior, str | None) or self.prior == "":
            raise UsageError("prior must name a Hugging Face model, a folder or a file of vectors")
        self._check_class_weight()
        self._check_threshold()

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> "Settings":
        """Pick the settings out of a mapping that may hold other things too."""
        return cls(
            **{field.name: values[field.name] for field in fields(cls) if field.name in values}
        )

    def _check_class_weight(self) -> None:
        if isinstance(self.class_weight, Mapping):
            for weight in self.class_weight.values():
                checked_number("a class weight", weight)
        elif self.class_weight is not None and str(self.class_weight) != "balanced":
            raise UsageError('class_weight must be "balanced" or a mapping from label to weight')

    def _check_threshold(self) -> None:
        names = ("threshold", "min_precision", "min_recall")
        rules = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if len(rules) > 1:
            raise UsageError(f"{' and '.join(rules)} each set the threshold; give only one")
        for name, value in rules.items():
            if name != "threshold" or not np.isscalar(value) or value not in ("f1", _BELOW_ZERO):
                checked_number(name, value, most=1)

    @property
    def searches_penalty(self) -> bool:
        return isinstance(self.penalty, tuple) or self.penalty == "auto"

    @property
    def searches_threshold(self) -> bool:
        return self.threshold == "f1" or (self.min_precision, self.min_recall) != (None, None)

    @property
    def chooses_decision(self) -> bool:
        """Whether a threshold, or when to decline, is to be chosen on held-out rows."""
        return self.searches_threshold or self.min_accuracy is not None

    def require_task(self, task: Task) -> None:
        """Refuse, before any work is done, what this task rules out."""
        for name in OF_CLASSES:
            if getattr(self, name) is not None:
                task.require_classes(name)
        if task.is_multi_label:
            if self.min_accuracy is not None:
                raise UsageError(
                    "min_accuracy needs one label a row; with several, use min_precision"
                )
        elif len(task.sides) < 2:
            raise InputError("training needs rows of at least two classes")
        if not task.has_threshold and (self.searches_threshold or self.threshold is not None):
            raise UsageError(
                f"a threshold needs two classes, but there are {len(task.classes)}; "
                "to decline unsure answers, use min_accuracy"
            )

    def class_factors(self, classes: tuple[Label, ...], class_totals: Floats) -> Floats:
        """Return each class's weight, given the summed weights of its training rows."""
        present = class_totals > 0
        factors = np.ones(len(classes))
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                code = find_class(label, classes)
                if code is None:
                    raise UsageError(f"class_weight names {label!r}, not one of {list(classes)}")
                factors[code] = weight
        elif self.class_weight == "balanced":
            factors[present] = class_totals.sum() / (present.sum() * class_totals[present])
        return factors

    def to_json(self) -> dict[str, Any]:
        found = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in vars(self).items()
        }
        if isinstance(self.class_weight, Mapping):
            found["class_weight"] = {str(key): float(w) for key, w in self.class_weight.items()}
        if self.prior and os.path.exists(os.path.expanduser(self.prior)):
            # The folders above it say nothing of the model, and may name the user.
            found["prior"] = os.path.basename(os.path.normpath(self.prior))
        return found


def _checked_penalty(penalty: Penalty) -> Penalty:
    """Return None, "auto", one float, or a rising tuple of several."""
    if penalty is None or (isinstance(penalty, str) and penalty == "auto"):
        return penalty
    listed = (
        penalty if isinstance(penalty, Iterable) and not isinstance(penalty, str) else [penalty]
    )
    values = sorted({checked_number("penalty", value) for value in listed})
    if not values:
        raise UsageError("the list of penalties is empty")
    return values[0] if len(values) == 1 else tuple(values)
