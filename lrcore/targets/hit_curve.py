"""Precision, recall and F1 at every threshold that makes a difference."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.errors import InputError, UsageError
from lrcore.core.pickling import pickled
from lrcore.core.types import Codes, Floats, Label, Mask, Offsets
from lrcore.core.values import checked_number
from lrcore.targets.task import Task

__all__ = ["HitCurve", "OperatingPoint"]

Own = TypeVar("Own", bound="HitCurve")


@pickled
class OperatingPoint(NamedTuple):
    """What predicting positive when `p > threshold` gives."""

    threshold: float
    precision: float
    recall: float
    f1: float


class HitCurve:
    """The exact precision-recall curve of the class `label` against the rest.

    `probability`, `precision`, `recall` and `f1` have an entry for each distinct probability,
    falling, which counts the rows at or above it as positive. With `corners`, the entries inside
    a run of negative rows are left out, which changes no area and no choice of threshold.
    """

    def __init__(
        self, label: Label, is_positive: Mask, probabilities: Floats, corners: bool = False
    ):
        # Two sorts of values are several times faster than one argsort.
        ranked, positives = np.sort(probabilities), np.sort(probabilities[is_positive])
        if corners:
            near = [ranked.searchsorted(positives) - 1, ranked.searchsorted(positives, "right")]
            places = np.concatenate([*near, [0, len(ranked) - 1]]).clip(0, len(ranked) - 1)
            distinct = np.union1d(positives, ranked[places])
            below = ranked.searchsorted(distinct)
        else:
            below = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
            distinct = ranked[below]
        self.label = label
        self.probability: Floats = distinct[::-1]
        self.taken: Offsets = len(ranked) - below[::-1]
        """The number of rows at or above each probability."""
        self.hits: Offsets = len(positives) - np.searchsorted(positives, distinct)[::-1]
        """The number of those that have the class."""
        self.positives = len(positives)

    @classmethod
    def of_classes(
        cls: type[Own],
        task: Task,
        truth: Codes,
        probabilities: Floats,
        codes: Iterable[int] | None = None,
        corners: bool = False,
    ) -> Iterator[Own]:
        """Yield the curves of some classes, by default the positive one of two and otherwise all.

        They come one at a time, because each takes several times its column's memory.
        """
        if codes is None:
            codes = range(len(task.classes)) if task.positive is None else [1]
        table = task.by_class(probabilities)
        for code in codes:
            column = np.ascontiguousarray(table[:, code])
            yield cls(task.classes[code], task.has_class(truth, code), column, corners)

    @cached_property
    def precision(self) -> Floats:
        return self.hits / self.taken

    @cached_property
    def recall(self) -> Floats:
        return self.hits / max(self.positives, 1)

    @cached_property
    def f1(self) -> Floats:
        return 2.0 * self.hits / (self.taken + self.positives)

    @property
    def best_f1(self) -> float:
        """The highest F1 of any threshold."""
        return self.choose().f1

    @property
    def best_threshold(self) -> float:
        """A threshold that gives `best_f1` under `p > threshold`."""
        return self.choose().threshold

    @property
    def average_precision(self) -> float:
        """The area under the curve's steps. NaN if no row is positive."""
        if not self.positives:
            return math.nan
        return float((np.diff(self.hits, prepend=0) * self.precision).sum() / self.positives)

    @property
    def roc_auc(self) -> float:
        """The chance that a positive row outranks a negative one. NaN without both."""
        false_alarms = self.taken - self.hits
        pairs = self.positives * int(false_alarms[-1])
        if not pairs:
            return math.nan
        # A tie counts for half.
        hits_above = self.hits - np.diff(self.hits, prepend=0) / 2
        return float((np.diff(false_alarms, prepend=0) * hits_above).sum() / pairs)

    def choose(
        self, *, min_precision: float | None = None, min_recall: float | None = None
    ) -> OperatingPoint:
        """Find the best recall at `min_precision`, the reverse, or by default the best F1."""
        if min_precision is not None and min_recall is not None:
            raise UsageError("give --min-precision or --min-recall, not both")
        if min_precision is not None:
            allowed = _reaching("precision", self.precision, min_precision)
            return self.point(_best(allowed, self.recall, self.precision))
        if min_recall is not None:
            allowed = _reaching("recall", self.recall, min_recall)
            return self.point(_best(allowed, self.precision, self.recall))
        return self.point(int(self.f1.argmax()))

    def point(self, index: int) -> OperatingPoint:
        """Put the threshold halfway to the next lower probability, so that `>` takes this one."""
        taken = float(self.probability[index])
        left = float(self.probability[index + 1]) if index + 1 < len(self.probability) else 0.0
        threshold = min((taken + left) / 2, math.nextafter(taken, -math.inf))
        figures = (float(curve[index]) for curve in (self.precision, self.recall, self.f1))
        return OperatingPoint(threshold, *figures)


def _reaching(name: str, curve: Floats, required: float) -> Mask:
    if curve.max() < checked_number(f"--min-{name}", required, most=1):
        raise InputError(
            f"no threshold reaches a {name} of {required}; the highest is {curve.max():.6g}, "
            f"so lower --min-{name}"
        )
    return curve >= required


def _best(allowed: Mask, goal: Floats, tie_break: Floats) -> int:
    winners = np.flatnonzero(allowed & (goal == goal[allowed].max()))
    return int(winners[tie_break[winners].argmax()])
