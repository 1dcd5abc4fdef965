"""How good a set of predictions is: the sums that add up over shards, and the figures from them."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from operator import add
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore.core.cached import cached_property
from lrcore.core.errors import DataWarning, InputError
from lrcore.core.pickling import Pickled
from lrcore.core.table import Table, figure_text
from lrcore.core.types import Codes, Floats, Label, Mask, Offsets
from lrcore.core.wording import some_of
from lrcore.evaluate.confusions import Confusions
from lrcore.evaluate.sweep import Sweep, class_sweeps
from lrcore.targets.task import DECLINED, SeveralLabels, Task, best_columns

__all__ = [
    "ClassMetrics",
    "Metrics",
    "Scores",
    "Tally",
    "areas",
    "headline_titles",
    "log_losses",
    "measure",
    "metrics_tables",
    "rank_table",
    "summarise",
    "tally",
    "warn_of_unpredicted",
]

_RANKS = (1, 3, 5)
_TITLES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "log_loss": "log loss",
    "average_precision": "avg precision",
    "roc_auc": "ROC AUC",
    "answered": "answered",
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "micro_precision": "micro precision",
    "micro_recall": "micro recall",
    **{f"{name}_at_{k}": f"{name} at {k}" for name in ("precision", "recall") for k in _RANKS},
}
_AREAS = ("average_precision", "roc_auc")
# A probability that was rounded to 0 costs this much and not infinity, as in scikit-learn.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
# Past these many classes, a table shows the worst ones, and pairs stand in for the matrix.
_TABLE_CLASSES, _MATRIX_CLASSES, _TABLE_PAIRS = 30, 12, 10
_JSON_MATRIX_CLASSES = 200

_Areas = Callable[[], tuple[float, float]]


class Scores(Pickled):
    """Figures of merit. One that the data leaves undefined is NaN.

    Without a positive class, `precision`, `recall` and `f1` are macro averages: means over the
    classes. With several labels a row, `accuracy` is the share of rows whose labels are all right,
    and there are also `micro_f1`, `macro_f1`, `precision_at_3` and the like. If a model declines
    to answer, the figures are those of the rows it answered, and `answered` is their share.
    """

    accuracy: float
    precision: float
    recall: float
    f1: float
    log_loss: float
    answered = 1.0

    def __init__(self, figures: Mapping[str, float], areas: _Areas | None):
        vars(self).update(figures)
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
        return {name: x if math.isfinite(x) else None for name, x in self._figures().items()}

    def _figures(self) -> dict[str, float]:
        return {n: getattr(self, n) for n in _TITLES if n in vars(self) or n in _AREAS}

    def _tables(self) -> list[Table]:
        figures, titles = self._figures(), _TITLES
        if figures.pop("macro_f1", None) is not None:
            macro = {name: f"macro {_TITLES[name]}" for name in ("precision", "recall", "f1")}
            titles = {**_TITLES, **macro, "accuracy": "accuracy (all labels right)"}
        rows = [[titles[name], figure_text(value)] for name, value in figures.items()]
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


@dataclass(frozen=True, eq=False)
class Tally:
    """The sums behind Metrics. Those of two sets of rows add up, with `+`."""

    task: Task
    rows: int
    """The rows that were answered. No other sum but `declined` counts the others."""
    declined: int
    right: int
    by_class: Offsets
    """For each class the rows that rightly got it, that truly have it, and that got it."""
    confusions: Confusions
    """With several labels a row, there are none."""
    loss: float = math.nan
    ranked_hits: Floats = field(default_factory=lambda: np.full(len(_RANKS), math.nan))
    """With several labels a row, the true labels among each row's likeliest 1, 3 and 5."""
    missed: int = 0
    """The declined rows that count among `rows` all the same, as wrong answers."""

    def __add__(self, other: "Tally") -> "Tally":
        names = [own.name for own in fields(self)[1:]]
        return Tally(self.task, *(add(getattr(self, n), getattr(other, n)) for n in names))

    def metrics(self, areas: _Areas | None = None) -> "Metrics":
        """Return the figures. `areas` finds average precision and ROC AUC, which are no sums."""
        return Metrics(self, areas)


class Metrics(Scores):
    """The scores of one set of predictions, and the counts behind them."""

    def __init__(self, sums: Tally, areas: _Areas | None = None):
        self._tally = sums
        self._by_class = _class_figures(*sums.by_class)
        means = [0.0] * 3
        if len(counted := self._counted()):
            means = self._by_class[:, counted].mean(axis=1).tolist()
        figures = dict(zip(("precision", "recall", "f1"), means, strict=True))
        figures["accuracy"] = _share(sums.right, sums.rows)
        figures["log_loss"] = _share(sums.loss, sums.rows)
        if sums.declined or sums.missed:
            figures["answered"] = _share(sums.rows - sums.missed, self.rows)
        if isinstance(sums.task, SeveralLabels):
            figures |= _label_figures(sums) | {"macro_f1": figures["f1"]}
        super().__init__(figures, areas)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self._tally.task.classes

    @property
    def rows(self) -> int:
        """The number of rows, answered or not."""
        return self._tally.rows + self._tally.declined

    @cached_property
    def confusion(self) -> Offsets:
        """`confusion[i, j]` counts the rows of class `classes[i]` predicted as `classes[j]`.

        With several labels a row, `confusion[k]` is the 2 x 2 matrix of the label `classes[k]`.
        """
        sums = self._tally
        if not isinstance(sums.task, SeveralLabels):
            return sums.confusions.among(np.arange(len(self.classes)))
        hits, truly, said = sums.by_class
        cells = [sums.rows - truly - said + hits, said - hits, truly - hits, hits]
        return np.column_stack(cells).reshape(-1, 2, 2)

    @property
    def per_class(self) -> dict[Label, ClassMetrics]:
        """Each class's precision, recall and F1, by label."""
        columns = (*self._by_class.tolist(), self._tally.by_class[1].tolist())
        return dict(zip(self.classes, map(ClassMetrics, *columns), strict=True))

    def to_dict(self) -> dict[str, Any]:
        names = self.classes
        found = {**super().to_dict(), "rows": self.rows, "classes": list(names)}
        if len(names) <= _JSON_MATRIX_CLASSES or isinstance(self._tally.task, SeveralLabels):
            found["confusion"] = self.confusion.tolist()
        else:
            mistakes = self._tally.confusions.commonest()
            found["confused"] = [[names[truth], names[said], n] for truth, said, n in mistakes]
        per_class = {str(label): own._asdict() for label, own in self.per_class.items()}
        return {**found, "per_class": per_class}

    def _counted(self) -> Offsets:
        """Return the classes of the averages. One that no row has or gets has no say."""
        if self._tally.task.positive is not None:
            return np.array([1])
        return np.flatnonzero(self._tally.by_class.any(axis=0))

    def _worst(self, count: int) -> list[int]:
        """Return every class in order if there are at most `count`, or else those of least F1."""
        if len(self.classes) <= count:
            return list(range(len(self.classes)))
        codes = self._counted()
        order = np.lexsort((-self._tally.by_class[1, codes], self._by_class[2, codes]))
        worst: list[int] = codes[order[:count]].tolist()
        return worst

    def _tables(self) -> list[Table]:
        return [*super()._tables(), *metrics_tables(self)]


def tally(
    task: Task, truth: Codes, predicted: Codes, probabilities: Floats | None, strict: bool = False
) -> Tally:
    """Count what predictions got right. Without probabilities, the sums that need them are NaN.

    A declined row is left out, or if `strict` is a miss.
    """
    n_rows = len(truth)
    if not strict:
        truth, predicted, probabilities = _answered(truth, predicted, probabilities)
    sums: dict[str, Any] = {}
    if isinstance(task, SeveralLabels):
        right = (truth == predicted).all(axis=1)
        by_class = [
            np.count_nonzero(rows, axis=0) for rows in (truth & predicted, truth, predicted)
        ]
        confusions = Confusions(*np.empty((3, 0), np.int64))
        if probabilities is not None:
            sums["ranked_hits"] = _ranked_hits(truth, probabilities)
    else:
        right = truth == predicted
        asked, said, _ = _answered(truth, predicted, None)
        sides, sums["missed"] = (truth[right], truth, said), len(truth) - len(said)
        by_class = [np.bincount(codes, minlength=len(task.classes)) for codes in sides]
        confusions = Confusions.of(asked, said)
    if probabilities is not None:
        sums["loss"] = float(log_losses(task, truth, probabilities).sum())
    counts = (len(truth), n_rows - len(truth), int(np.count_nonzero(right)))
    return Tally(task, *counts, np.array(by_class), confusions, **sums)


def measure(
    task: Task, truth: Codes, predicted: Codes, probabilities: Floats | None, strict: bool = False
) -> Metrics:
    """Compare predictions with the truth. Without probabilities, what needs them is NaN."""
    if not len(truth):
        raise InputError("there are no predictions to measure")
    sums = tally(task, truth, predicted, probabilities, strict)
    if not strict:
        truth, _, probabilities = _answered(truth, predicted, probabilities)
    if probabilities is None or not len(truth):
        return sums.metrics()
    return sums.metrics(partial(areas, task, truth, probabilities))


def log_losses(task: Task, truth: Codes, probabilities: Floats) -> Floats:
    """Return each row's log loss; with several labels, the sum of theirs."""
    logs = np.log(np.maximum(task.probability_of(truth, probabilities), _LEAST_PROBABILITY))
    losses: Floats = 0.0 - (logs.sum(axis=1) if isinstance(task, SeveralLabels) else logs)
    return losses


def headline_titles(metrics: Scores) -> dict[str, str]:
    """Name the few figures that a summary shows."""
    names = ["accuracy", "precision", "recall", "f1", "micro_f1", "log_loss", "answered"]
    titles = {name: _TITLES[name] for name in names if name in vars(metrics)}
    return titles | {"f1": "macro F1"} if "micro_f1" in titles else titles


def areas(task: Task, truth: Codes, probabilities: Floats) -> tuple[float, float]:
    """Return average precision and ROC AUC, as means over the classes."""
    return _summary_areas(class_sweeps(task, truth, probabilities, corners=True), fmean)


def _class_figures(hits: NDArray[Any], truly: NDArray[Any], predicted: NDArray[Any]) -> Floats:
    """Stack precision, recall and F1, from each class's counts. 0 / 0 counts as 0."""
    shares = ((hits, predicted), (hits, truly), (2 * hits, truly + predicted))
    return np.array([part / np.maximum(whole, 1) for part, whole in shares])


def metrics_tables(metrics: Metrics) -> list[Table]:
    """Show the figures of each class and which classes are confused; of many, the worst."""
    sums, names = metrics._tally, [str(label) for label in metrics.classes]
    own = list(metrics.per_class.values())
    codes = metrics._worst(_TABLE_CLASSES)
    noun = "label" if isinstance(sums.task, SeveralLabels) else "class"
    title = noun if len(codes) == len(names) else f"{noun} (worst {len(codes)} of {len(names):,})"
    rows = [[names[c], *map(figure_text, own[c][:3]), f"{own[c].rows:,}"] for c in codes]
    tables = [Table([title, "precision", "recall", "F1", "rows"], rows)]
    if len(names) <= _MATRIX_CLASSES and len(sums.confusions.rows):
        matrix = zip(names, metrics.confusion.tolist(), strict=True)
        rows = [[name, *(f"{count:,}" for count in counts)] for name, counts in matrix]
        tables.append(Table(["truth \\ predicted", *names], rows))
    elif mistakes := sums.confusions.commonest(_TABLE_PAIRS):
        rows = [[f"{names[truth]} -> {names[said]}", f"{n:,}"] for truth, said, n in mistakes]
        tables.append(Table(["most confused (truth -> predicted)", "rows"], rows))
    return tables


def rank_table(metrics: Scores) -> Table:
    """Show how right each row's likeliest few labels are, of several."""
    rows = [
        [str(k), *(figure_text(getattr(metrics, f"{n}_at_{k}")) for n in ("precision", "recall"))]
        for k in _RANKS
    ]
    return Table(["likeliest labels", "precision", "recall"], rows)


def summarise(folds: Sequence[Scores], statistic: Callable[[list[float]], float]) -> Scores:
    """Apply a statistic to each figure, over the folds in which it is defined."""
    figures = {
        name: _over_defined([getattr(fold, name) for fold in folds], statistic)
        for name in _TITLES
        if any(name in vars(fold) for fold in folds)
    }
    return Scores(figures, partial(_summary_areas, folds, statistic))


def warn_of_unpredicted(*results: Metrics) -> None:
    """Warn once if a precision in any of the results is 0 only because nothing was predicted."""
    task = results[0]._tally.task
    lacking = np.zeros((len(results), len(task.classes)), np.bool_)
    for own, result in zip(lacking, results, strict=True):
        counted = result._counted()
        own[counted] = result._tally.by_class[2, counted] == 0
    if not lacking.any():
        return
    names = some_of([task.classes[code] for code in np.flatnonzero(lacking.any(axis=0))])
    what = f"as {names}" if task.positive is None else f"positive ({names})"
    where = f" in {lacking.any(axis=1).sum()} of {len(results)} folds" if len(results) > 1 else ""
    message = f"nothing was predicted {what}{where}, so precision and F1 count as 0 there"
    warnings.warn(message, DataWarning, stacklevel=3)


def _answered(
    truth: Codes, predicted: Codes, probabilities: Floats | None
) -> tuple[Codes, Codes, Floats | None]:
    if predicted.dtype == np.bool_ or (answered := predicted != DECLINED).all():
        return truth, predicted, probabilities
    chances = None if probabilities is None else probabilities[answered]
    return truth[answered], predicted[answered], chances


def _ranked_hits(truth: Mask, probabilities: Floats) -> Floats:
    hits = np.take_along_axis(truth, best_columns(probabilities, max(_RANKS)), axis=1).sum(axis=0)
    return np.array([hits[:k].sum() for k in _RANKS], np.float64)


def _label_figures(sums: Tally) -> dict[str, float]:
    """Return the figures that pool all the labels. Those at a rank are defined as in fastText."""
    totals = sums.by_class.sum(axis=1)
    names = ("micro_precision", "micro_recall", "micro_f1")
    figures = dict(zip(names, _class_figures(*totals).tolist(), strict=True))
    for k, hits in zip(_RANKS, sums.ranked_hits.tolist(), strict=True):
        figures[f"precision_at_{k}"] = _share(hits, sums.rows * min(k, sums.task.width))
        figures[f"recall_at_{k}"] = _share(hits, int(totals[1]))
    return figures


def _share(part: float, whole: int) -> float:
    return part / whole if whole else math.nan


def _summary_areas(
    parts: Iterable[Scores | Sweep], statistic: Callable[[list[float]], float]
) -> tuple[float, float]:
    both = [(part.average_precision, part.roc_auc) for part in parts]
    precisions, aucs = zip(*both, strict=True)
    return _over_defined(precisions, statistic), _over_defined(aucs, statistic)


def _over_defined(values: Iterable[float], statistic: Callable[[list[float]], float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return statistic(defined) if defined else math.nan
