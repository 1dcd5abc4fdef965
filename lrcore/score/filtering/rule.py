"""What a row's score is, and which scores are kept."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.types import Floats, Label, Mask
from lrcore.core.values import checked_number
from lrcore.core.wording import listed, shown
from lrcore.model.model import Model
from lrcore.targets.names import find_class

__all__ = ["Rule", "rule_of"]


@dataclass(frozen=True)
class Rule:
    """A row is kept if its score is from `least` to `most`, and among the best `top` share."""

    codes: tuple[int, ...]
    """The classes whose probability is the score."""
    least: float
    most: float
    top: float | None

    def allows(self, scores: Floats) -> Mask:
        return (scores >= self.least) & (scores <= self.most)


def rule_of(
    model: Model,
    classes: Label | Iterable[Label] | None,
    min_probability: float | None,
    max_probability: float | None,
    top: float | str | None,
) -> Rule:
    """Check a user's choices. With none of the last three, the model's threshold decides."""
    codes = _codes(model, classes)
    for name, value in (("min", min_probability), ("max", max_probability)):
        if value is not None:
            checked_number(f"--{name}-probability", value, most=1)
    if min_probability is max_probability is top is None:
        min_probability = _threshold(model, codes)
    least = float(min_probability or 0)
    most = 1.0 if max_probability is None else float(max_probability)
    if max_probability is not None and least > most:
        raise UsageError("--min-probability is above --max-probability, so no row would be kept")
    return Rule(codes, least, most, None if top is None else _share(top))


def _codes(model: Model, classes: Label | Iterable[Label] | None) -> tuple[int, ...]:
    known = model.classes
    if classes is None:
        if model.task.positive is not None:
            return (1,)
        classes = []
    elif isinstance(classes, str) and find_class(classes, known) is None:
        classes = [name for name in classes.split(",") if name.strip()]
    elif isinstance(classes, str) or not isinstance(classes, Iterable):
        classes = [classes]
    codes = set()
    for label in classes:
        code = known.index(label) if label in known else find_class(label, known)
        if code is None:
            raise UsageError(f"the model has no class {shown(label)}; it has {listed(known)}")
        codes.add(code)
    if not codes:
        raise UsageError(f"say with --class which to keep of the classes {listed(known)}")
    return tuple(sorted(codes))


def _threshold(model: Model, codes: tuple[int, ...]) -> float:
    """Return the least score that the model itself accepts. It must be above a threshold."""
    thresholds = np.broadcast_to(model.threshold, len(model.classes))[list(codes)]
    if not model.task.has_threshold:
        return model.min_probability or math.nextafter(0.5, 1)
    if len(set(thresholds)) > 1:
        raise UsageError("these labels have different thresholds; give --min-probability or --top")
    is_negative = model.task.is_binary and codes == (0,)
    least = 1 - thresholds[0] if is_negative else math.nextafter(thresholds[0], 2)
    return max(float(least), model.min_probability)


def _share(top: float | str) -> float:
    try:
        spelt = str(top).strip()
        share = float(spelt.removesuffix("%")) / (100 if spelt.endswith("%") else 1)
    except ValueError:
        share = math.nan
    # On a command line, 1 might be meant as one row or as 1%.
    if not 0 < share <= 1 or top == "1":
        raise UsageError(f"--top takes a share of the rows, such as 10% or 0.1, not {shown(top)}")
    return share
