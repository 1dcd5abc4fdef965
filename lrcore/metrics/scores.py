"""How good a set of predictions is."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import DataWarning, InputError
from lrcore.core.table import Table, figure_text
from lrcore.core.types import Floats, Ids, Label, Offsets
from lrcore.metrics.sweep import Sweep, class_sweeps

__all__ = [
    "ClassMetrics",
    "Metrics",
    "Scores",
    "class_figures",
    "confusion_matrix",
    "measure",
    "metrics_tables",
    "summarise",
    "warn_of_unpredicted",
]

_TITLES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "log_loss": "log loss",
    "average_precision": "avg precision",
    "roc_auc": "ROC AUC",
}
# A probability that was rounded to 0 costs this much and not infinity, as in scikit-learn.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)

_Areas = Callable[[], tuple[float, float]]


class Scores:
    """Seven figures of merit. One that the data leaves undefined is NaN.

    With more than two classes, all but `accuracy` and `log_loss` are macro averages.
    """

    def __init__(
        self,
        accuracy: float,
        precision: float,
        recall: float,
        f1: float,
        log_loss: float,
        areas: _Areas | None,
    ):
        self.accuracy = accuracy
        self.precision = precision
        self.recall = recall
        self.f1 = f1
        self.log_loss = log_loss
        self._find_areas = areas

    @cached_property
    def _areas(self) -> tuple[float, float]:
        # These need a sort, so they wait until they are asked for.
        return self._find_areas() if self._find_areas else (math.nan, math.nan)

    @property
    def average_precision(self) -> float:
        return self._areas[0]

    @property
    def roc_auc(self) -> float:
        return self._areas[1]

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON values, with None for NaN."""
        figures = {name: getattr(self, name) for name in _TITLES}
        return {name: value if math.isfinite(value) else None for name, value in figures.items()}

    def _tables(self) -> list[Table]:
        rows = [[title, figure_text(getattr(self, name))] for name, title in _TITLES.items()]
        return [Table(["metric", "value"], rows)]

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._tables()))

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


class ClassMetrics(NamedTuple):
    """One class against the rest. `rows` counts those that truly have it."""

    precision: float
    recall: float
    f1: float
    rows: int


class Metrics(Scores):
    """The scores of one set of predictions, and the counts behind them.

    `confusion[i, j]` counts the rows of class `classes[i]` predicted as `classes[j]`.
    """

    def __init__(
        self,
        classes: Sequence[Label],
        confusion: Offsets,
        log_loss: float = math.nan,
        areas: _Areas | None = None,
    ):
        self.classes = tuple(classes)
        self.confusion = confusion
        truly, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
        self._by_class = class_figures(confusion.diagonal(), truly, predicted)
        # A class that neither occurs nor is predicted has no say in a macro average.
        counted = [1] if len(classes) == 2 else np.flatnonzero(truly + predicted)
        precision, recall, f1 = self._by_class[:, counted].mean(axis=1).tolist()
        accuracy = float(confusion.trace() / confusion.sum())
        super().__init__(accuracy, precision, recall, f1, log_loss, areas)

    @property
    def per_class(self) -> dict[Label, ClassMetrics]:
        """Each class's precision, recall and F1, by label."""
        columns = (*self._by_class.tolist(), self.confusion.sum(axis=1).tolist())
        return dict(zip(self.classes, map(ClassMetrics, *columns), strict=True))

    def to_dict(self) -> dict[str, Any]:
        return {
            **super().to_dict(),
            "rows": int(self.confusion.sum()),
            "classes": list(self.classes),
            "confusion": self.confusion.tolist(),
            "per_class": {str(label): own._asdict() for label, own in self.per_class.items()},
        }

    def _tables(self) -> list[Table]:
        return [*super()._tables(), *metrics_tables(self)]


def metrics_tables(metrics: Metrics) -> tuple[Table, Table]:
    """Show the figures of each class, and the confusion matrix."""
    names = [str(label) for label in metrics.classes]
    by_class = [
        [str(label), *map(figure_text, own[:3]), f"{own.rows:,}"]
        for label, own in metrics.per_class.items()
    ]
    confusion = [
        [name, *(f"{count:,}" for count in counts)]
        for name, counts in zip(names, metrics.confusion.tolist(), strict=True)
    ]
    return (
        Table(["class", "precision", "recall", "F1", "rows"], by_class),
        Table(["truth \\ predicted", *names], confusion),
    )


def confusion_matrix(truth: Ids, predicted: Ids, n_classes: int) -> Offsets:
    """Count the rows by true class, then by predicted class."""
    cells = truth.astype(np.int64) * n_classes + predicted
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def class_figures(hits: NDArray[Any], truly: NDArray[Any], predicted: NDArray[Any]) -> Floats:
    """Stack precision, recall and F1, from each class's counts. 0 / 0 counts as 0."""
    shares = ((hits, predicted), (hits, truly), (2 * hits, truly + predicted))
    return np.array([part / np.maximum(whole, 1) for part, whole in shares])


def measure(
    truth: Ids, predicted: Ids, probabilities: Floats | None, classes: Sequence[Label]
) -> Metrics:
    """Compare predictions with the truth. Without probabilities, what needs them is NaN."""
    if not len(truth):
        raise InputError("there are no predictions to measure")
    confusion = confusion_matrix(truth, predicted, len(classes))
    if probabilities is None:
        return Metrics(classes, confusion)
    if probabilities.shape[1] == 1:
        of_truth = np.abs((1 - truth) - probabilities[:, 0])
    else:
        of_truth = probabilities[np.arange(len(truth)), truth]
    loss = 0.0 - float(np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).mean())
    return Metrics(classes, confusion, loss, partial(_macro_areas, truth, probabilities, classes))


def summarise(folds: Sequence[Scores], statistic: Callable[[list[float]], float]) -> Scores:
    """Apply a statistic to each figure, over the folds in which it is defined."""
    accuracy, precision, recall, f1, loss = (
        _over_defined([getattr(fold, name) for fold in folds], statistic)
        for name in ("accuracy", "precision", "recall", "f1", "log_loss")
    )
    return Scores(accuracy, precision, recall, f1, loss, partial(_summary_areas, folds, statistic))


def warn_of_unpredicted(*results: Metrics) -> None:
    """Warn once if a precision in any of the results is 0 only because nothing was predicted."""
    classes = results[0].classes
    lacking = np.array([result.confusion.sum(axis=0) == 0 for result in results])
    if len(classes) == 2:
        lacking[:, 0] = False
    else:
        lacking &= np.array([result.confusion.any(axis=1) for result in results])
    if not lacking.any():
        return
    names = ", ".join(str(classes[code]) for code in np.flatnonzero(lacking.any(axis=0)))
    what = f"positive ({names})" if len(classes) == 2 else f"as {names}"
    where = f" in {lacking.any(axis=1).sum()} of {len(results)} folds" if len(results) > 1 else ""
    message = f"nothing was predicted {what}{where}, so precision and F1 count as 0 there"
    warnings.warn(message, DataWarning, stacklevel=3)


def _macro_areas(
    truth: Ids, probabilities: Floats, classes: Sequence[Label]
) -> tuple[float, float]:
    return _summary_areas(class_sweeps(truth, probabilities, classes), fmean)


def _summary_areas(
    parts: Sequence[Scores | Sweep], statistic: Callable[[list[float]], float]
) -> tuple[float, float]:
    return (
        _over_defined([part.average_precision for part in parts], statistic),
        _over_defined([part.roc_auc for part in parts], statistic),
    )


def _over_defined(values: list[float], statistic: Callable[[list[float]], float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return statistic(defined) if defined else math.nan
