"""Each class's precision, recall and F1 by threshold, for tables and plots."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.frames import frame_of
from lrcore.core.pickling import Pickled
from lrcore.core.table import Table, Tabular, figure_text
from lrcore.core.types import Floats, Label, Offsets
from lrcore.core.wording import some_of
from lrcore.score.predictions import Predictions
from lrcore.targets.hit_curve import HitCurve

__all__ = [
    "SWEEP_COLUMNS",
    "Curves",
    "Sweep",
    "class_sweeps",
    "counts_above",
    "sweep",
    "sweep_table",
    "threshold_text",
]

SWEEP_COLUMNS = ("probability", "precision", "recall", "f1")
_PLOT_CLASSES, _TABLE_CLASSES = 10, 30


class Sweep(Pickled, HitCurve, Tabular):
    """A class's curve as users are given it."""

    def to_frame(self, library: str | None = None) -> Any:
        """Return the curve as a table of "pandas" if that is installed, "polars" or "pyarrow"."""
        columns = {name: getattr(self, name) for name in SWEEP_COLUMNS}
        return frame_of({"class": [self.label] * len(self.f1), **columns}, library)

    def tables(self) -> list[Table]:
        return [sweep_table([self])]


def sweep(found: Predictions, label: Label | None = None) -> Sweep:
    """Sweep the class `label`, by default the positive one of two."""
    found.task.require_classes("a sweep")
    classes = found.task.classes
    if label is None and found.task.is_binary:
        label = classes[1]
    if label is None or label not in classes:
        raise UsageError(f"name the class to sweep: one of {some_of(classes, spell=repr)}")
    return next(class_sweeps(found, [classes.index(label)]))


def class_sweeps(
    found: Predictions, codes: Iterable[int] | None = None, corners: bool = False
) -> Iterator[Sweep]:
    return Sweep.of_classes(found.task, found.truth, found.probabilities, codes, corners)


class Curves(NamedTuple):
    """The sweeps of all the classes, and those of the few that a plot has room for."""

    every: list[Sweep]
    shown: list[Sweep]

    @classmethod
    def of(cls, found: Predictions) -> "Curves":
        found.task.require_classes("a sweep")
        is_large = len(found.task.classes) > _TABLE_CLASSES
        every = list(class_sweeps(found, corners=is_large))
        codes = _hardest(every, _PLOT_CLASSES)
        if not is_large:
            return cls(every, [every[code] for code in codes])
        return cls(every, list(class_sweeps(found, codes)))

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
