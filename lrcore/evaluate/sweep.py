"""Precision, recall and F1 at every threshold that makes a difference."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.errors import InputError, UsageError
from lrcore.core.table import Table, figure_text
from lrcore.core.types import Codes, Floats, Label, Mask, Offsets
from lrcore.core.wording import some_of
from lrcore.targets.task import SeveralLabels, Task, TwoClasses

__all__ = [
    "Curves",
    "OperatingPoint",
    "Sweep",
    "class_sweeps",
    "counts_above",
    "sweep",
    "sweep_table",
    "threshold_text",
]

_PLOT_CLASSES, _TABLE_CLASSES = 10, 30


class OperatingPoint(NamedTuple):
    """What predicting positive when `p > threshold` gives."""

    threshold: float
    precision: float
    recall: float
    f1: float


class Sweep:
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
        self._taken = len(ranked) - below[::-1]
        self._hits = len(positives) - np.searchsorted(positives, distinct)[::-1]
        self._positives = len(positives)

    @property
    def positives(self) -> int:
        """The number of rows that have the class."""
        return self._positives

    @property
    def taken(self) -> Offsets:
        """The number of rows at or above each probability."""
        return self._taken

    @property
    def hits(self) -> Offsets:
        """The number of those that have the class."""
        return self._hits

    @cached_property
    def precision(self) -> Floats:
        return self._hits / self._taken

    @cached_property
    def recall(self) -> Floats:
        return self._hits / max(self._positives, 1)

    @cached_property
    def f1(self) -> Floats:
        return 2.0 * self._hits / (self._taken + self._positives)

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
        if not self._positives:
            return math.nan
        return float((np.diff(self._hits, prepend=0) * self.precision).sum() / self._positives)

    @property
    def roc_auc(self) -> float:
        """The chance that a positive row outranks a negative one. NaN without both."""
        false_alarms = self._taken - self._hits
        pairs = self._positives * int(false_alarms[-1])
        if not pairs:
            return math.nan
        # A tie counts for half.
        hits_above = self._hits - np.diff(self._hits, prepend=0) / 2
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

    def __repr__(self) -> str:
        return str(sweep_table([self]))

    def _repr_html_(self) -> str:
        return sweep_table([self]).html()


def sweep(task: Task, truth: Codes, probabilities: Floats, label: Label | None = None) -> Sweep:
    """Sweep the class `label`, by default the positive one of two."""
    if label is None and isinstance(task, TwoClasses):
        label = task.classes[1]
    if label is None or label not in task.classes:
        names = some_of([repr(name) for name in task.classes])
        raise UsageError(f"name the class to sweep: one of {names}")
    return next(class_sweeps(task, truth, probabilities, [task.classes.index(label)]))


def class_sweeps(
    task: Task,
    truth: Codes,
    probabilities: Floats,
    codes: Iterable[int] | None = None,
    corners: bool = False,
) -> Iterator[Sweep]:
    """Sweep some classes, by default the positive one of two and otherwise all.

    They come one at a time, because each takes several times its column's memory.
    """
    if codes is None:
        codes = range(len(task.classes)) if task.positive is None else [1]
    for code in codes:
        if isinstance(task, TwoClasses):
            column = probabilities[:, 0] if code else 1 - probabilities[:, 0]
        else:
            column = np.ascontiguousarray(probabilities[:, code])
        has_it = truth[:, code] if isinstance(task, SeveralLabels) else truth == code
        yield Sweep(task.classes[code], has_it, column, corners)


class Curves(NamedTuple):
    """The sweeps of all the classes, and those of the few that a plot has room for."""

    every: list[Sweep]
    shown: list[Sweep]

    @classmethod
    def of(cls, task: Task, truth: Codes, probabilities: Floats) -> "Curves":
        is_large = len(task.classes) > _TABLE_CLASSES
        every = list(class_sweeps(task, truth, probabilities, corners=is_large))
        codes = _hardest(every, _PLOT_CLASSES)
        if not is_large:
            return cls(every, [every[code] for code in codes])
        return cls(every, list(class_sweeps(task, truth, probabilities, codes)))

    @property
    def caption(self) -> str | None:
        if len(self.shown) == len(self.every):
            return None
        return f"The {len(self.shown)} hardest of {len(self.every):,} classes"


def _hardest(sweeps: Sequence[Sweep], count: int) -> list[int]:
    """Return all the places in order if there are at most `count`, or those of least best F1."""
    if len(sweeps) <= count:
        return list(range(len(sweeps)))
    # A class that no row has would only show an empty curve.
    keys = [(not curve.positives, curve.best_f1) for curve in sweeps]
    return sorted(range(len(sweeps)), key=keys.__getitem__)[:count]


def counts_above(curve: Sweep, thresholds: Floats) -> Offsets:
    """Count the true and the false positives at each threshold, as two columns."""
    steps = np.searchsorted(-curve.probability, -thresholds)
    hits, taken = (np.append(0, counts)[steps] for counts in (curve.hits, curve.taken))
    return np.column_stack([hits, taken - hits])


def sweep_table(sweeps: Sequence[Sweep]) -> Table:
    """Show each sweep's best-F1 point and its areas; of many, the hardest."""
    header = ["class", "best F1", "threshold", "precision", "recall", "avg precision", "ROC AUC"]
    if len(sweeps) > _TABLE_CLASSES:
        header[0] = f"class (hardest {_TABLE_CLASSES} of {len(sweeps):,})"
    rows = []
    for curve in (sweeps[place] for place in _hardest(sweeps, _TABLE_CLASSES)):
        best = curve.choose()
        figures = (best.precision, best.recall, curve.average_precision, curve.roc_auc)
        threshold = threshold_text(curve, best.threshold)
        rows.append([str(curve.label), figure_text(best.f1), threshold, *map(figure_text, figures)])
    return Table(header, rows)


def threshold_text(curve: Sweep, threshold: float, digits: int = 4) -> str:
    """Round a threshold for show, but never so far that it would take different rows."""
    taken = np.count_nonzero(curve.probability > threshold)
    texts = (f"{threshold:.{count}g}" for count in range(digits, 18))
    return next(t for t in texts if np.count_nonzero(curve.probability > float(t)) == taken)


def _reaching(name: str, curve: Floats, required: float) -> Mask:
    if not 0 <= required <= 1:
        raise UsageError(f"--min-{name} must be from 0 to 1, not {required}")
    if curve.max() < required:
        raise InputError(
            f"no threshold reaches a {name} of {required}; the highest is {curve.max():.6g}, "
            f"so lower --min-{name}"
        )
    return curve >= required


def _best(allowed: Mask, goal: Floats, tie_break: Floats) -> int:
    winners = np.flatnonzero(allowed & (goal == goal[allowed].max()))
    return int(winners[tie_break[winners].argmax()])
