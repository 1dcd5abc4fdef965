"""How good a set of predictions is: the figures that follow from its Tally."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore.core.cached import cached_property
from lrcore.core.errors import DataWarning, InputError
from lrcore.core.pickling import Pickled, pickled
from lrcore.core.table import Table, Tabular, figure_text
from lrcore.core.types import Floats, Label, Offsets
from lrcore.core.wording import some_of
from lrcore.evaluate.sweep import Sweep, class_sweeps
from lrcore.score.predictions import Predictions
from lrcore.targets.number import ranks
from lrcore.targets.tally import RANKS, Errors, Tally

__all__ = [
    "ClassMetrics",
    "Metrics",
    "Scores",
    "areas",
    "headline_titles",
    "measure",
    "metrics_tables",
    "over_defined",
    "rank_table",
    "summarise",
    "warn_of_unpredicted",
]

_OF_NUMBERS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R squared",
    "spearman": "Spearman",
    "pearson": "Pearson",
}
_TITLES = {
    **_OF_NUMBERS,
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
    **{f"{name}_at_{k}": f"{name} at {k}" for name in ("precision", "recall") for k in RANKS},
}
_AREAS = ("average_precision", "roc_auc")
# Past these many classes, a table shows the worst ones, and pairs stand in for the matrix.
_TABLE_CLASSES, _MATRIX_CLASSES, _TABLE_PAIRS = 30, 12, 10
_JSON_MATRIX_CLASSES = 200

_Areas = Callable[[], tuple[float, ...]]


class Scores(Pickled, Tabular):
    """Figures of merit. One that the data leaves undefined is NaN.

    Without a positive class, `precision`, `recall` and `f1` are macro averages: means over the
    classes. With several labels a row, `accuracy` is the share of rows whose labels are all right,
    and there are also `micro_f1`, `macro_f1`, `precision_at_3` and the like. If a model declines
    to answer, the figures are those of the rows it answered, and `answered` is their share.

    A model of numbers has only `rmse`, `mae`, `r2`, `spearman` and `pearson`.
    """

    accuracy: float
    precision: float
    recall: float
    f1: float
    log_loss: float
    rmse: float
    mae: float
    r2: float
    pearson: float
    answered = 1.0

    def __init__(self, figures: Mapping[str, float], areas: _Areas | None):
        vars(self).update(figures)
        self._find_areas = areas

    @property
    def lead(self) -> str:
        """The name of the figure that is given first."""
        return "rmse" if "rmse" in vars(self) else "accuracy"

    @property
    def ranked(self) -> tuple[str, ...]:
        """The names of the figures that need a sort, and so wait until they are asked for."""
        return ("spearman",) if self.lead == "rmse" else _AREAS

    @cached_property
    def _areas(self) -> tuple[float, ...]:
        return self._find_areas() if self._find_areas else (math.nan,) * len(self.ranked)

    def _area(self, name: str) -> float:
        if name not in self.ranked:
            raise AttributeError(f"this kind of model has no {name}")
        return self._areas[self.ranked.index(name)]

    @property
    def spearman(self) -> float:
        return self._area("spearman")

    @property
    def average_precision(self) -> float:
        return self._area("average_precision")

    @property
    def roc_auc(self) -> float:
        return self._area("roc_auc")

    def plain_values(self) -> dict[str, Any]:
        return super().plain_values() | {"_find_areas": None, "_areas": self._areas}

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON values, with None for NaN."""
        return {name: x if math.isfinite(x) else None for name, x in self._figures().items()}

    def _figures(self) -> dict[str, float]:
        return {n: getattr(self, n) for n in _TITLES if n in vars(self) or n in self.ranked}

    def tables(self) -> list[Table]:
        figures, titles = self._figures(), _TITLES
        if figures.pop("macro_f1", None) is not None:
            macro = {name: f"macro {_TITLES[name]}" for name in ("precision", "recall", "f1")}
            titles = {**_TITLES, **macro, "accuracy": "accuracy (all labels right)"}
        rows = [[titles[name], figure_text(value)] for name, value in figures.items()]
        return [Table(["metric", "value"], rows)]


@pickled
class ClassMetrics(NamedTuple):
    """One class against the rest. `rows` counts those that truly have it, answered or not."""

    precision: float
    recall: float
    f1: float
    rows: int


class Metrics(Scores):
    """The scores of one set of predictions, and the counts behind them."""

    def __init__(self, sums: Tally, areas: _Areas | None = None):
        """`areas` finds the figures that are no sums, as the function of that name does."""
        self.tally = sums
        if sums.task.is_number:
            super().__init__(sums.errors.figures(), areas)
            return
        means = [0.0] * 3
        if len(counted := self.tally.averaged):
            means = _class_figures(*sums.by_class)[:, counted].mean(axis=1).tolist()
        figures = dict(zip(("precision", "recall", "f1"), means, strict=True))
        figures["accuracy"] = _share(sums.right, sums.rows)
        figures["log_loss"] = _share(sums.loss, sums.rows)
        if sums.declined or sums.missed:
            figures["answered"] = _share(sums.rows - sums.missed, self.rows)
        if sums.task.is_multi_label:
            figures |= _label_figures(sums) | {"macro_f1": figures["f1"]}
        super().__init__(figures, areas)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.tally.task.classes

    @property
    def rows(self) -> int:
        """The number of rows, answered or not."""
        return self.tally.rows + self.tally.declined

    @cached_property
    def confusion(self) -> Offsets:
        """`confusion[i, j]` counts the rows of class `classes[i]` predicted as `classes[j]`.

        With several labels a row, `confusion[k]` is the 2 x 2 matrix of the label `classes[k]`.
        """
        sums = self.tally
        sums.task.require_classes("a confusion matrix")
        if not sums.task.is_multi_label:
            return sums.confusions.among(np.arange(len(self.classes)))
        hits, truly, said = sums.by_class
        cells = [sums.rows - truly - said + hits, said - hits, truly - hits, hits]
        return np.column_stack(cells).reshape(-1, 2, 2)

    @property
    def per_class(self) -> dict[Label, ClassMetrics]:
        """Each class's precision, recall and F1, by label."""
        columns = (*_class_figures(*self.tally.by_class).tolist(), self.tally.class_rows.tolist())
        return dict(zip(self.classes, map(ClassMetrics, *columns), strict=True))

    def to_dict(self) -> dict[str, Any]:
        names, found = self.classes, {**super().to_dict(), "rows": self.rows}
        if not names:
            return found
        found["classes"] = list(names)
        if len(names) <= _JSON_MATRIX_CLASSES or self.tally.task.is_multi_label:
            found["confusion"] = self.confusion.tolist()
        else:
            mistakes = self.tally.confusions.commonest()
            found["confused"] = [[names[truth], names[said], n] for truth, said, n in mistakes]
        per_class = {str(label): own._asdict() for label, own in self.per_class.items()}
        for own, count in zip(per_class.values(), self.declined, strict=False):
            own["declined"] = count
        return {**found, "per_class": per_class}

    @property
    def declined(self) -> list[int]:
        """How many rows of each class were declined. It is empty if none were."""
        return self.tally.unanswered.tolist() if np.any(self.tally.unanswered) else []

    def class_table(self, codes: Sequence[int], title: str) -> Table:
        own, declined = list(self.per_class.values()), self.declined
        rows = [
            [
                str(self.classes[code]),
                *map(figure_text, own[code][:3]),
                *(f"{count:,}" for count in (own[code].rows, *declined[code : code + 1])),
            ]
            for code in codes
        ]
        return Table(
            [title, "precision", "recall", "F1", "rows", *["declined"] * bool(declined)], rows
        )

    def worst(self, count: int) -> list[int]:
        """Return every class in order if there are at most `count`, or else those of least F1."""
        if len(self.classes) <= count:
            return list(range(len(self.classes)))
        codes = self.tally.averaged
        counts = self.tally.by_class[:, codes]
        order = np.lexsort((-counts[1], _class_figures(*counts)[2]))
        worst: list[int] = codes[order[:count]].tolist()
        return worst

    def tables(self) -> list[Table]:
        (figures,) = super().tables()
        if self.tally.missed:
            figures = Table(["metric (a declined row is a miss)", "value"], figures.rows)
        return [figures, *metrics_tables(self)]


def measure(found: Predictions, strict: bool = False) -> Metrics:
    """Compare predictions with the truth. Without probabilities, what needs them is NaN."""
    if not len(found.truth):
        raise InputError("there are no predictions to measure")
    return Metrics(found.tally(strict), partial(areas, found, strict))


def headline_titles(metrics: Scores) -> dict[str, str]:
    """Name the few figures that a summary shows."""
    if metrics.lead in _OF_NUMBERS:
        return dict(_OF_NUMBERS)
    names = ["accuracy", "precision", "recall", "f1", "micro_f1", "log_loss", "answered"]
    titles = {name: _TITLES[name] for name in names if name in vars(metrics)}
    return titles | {"f1": "macro F1"} if "micro_f1" in titles else titles


def areas(found: Predictions, strict: bool = False) -> tuple[float, ...]:
    """Return average precision and ROC AUC, as means over the classes, or else Spearman's rho."""
    rows = found.counted(strict)
    if rows.task.is_number:
        return (Errors.of(ranks(rows.truth), ranks(rows.predicted)).correlation,)
    if rows.probabilities is None or not len(rows.truth):
        return math.nan, math.nan
    return _summary_areas(class_sweeps(rows, corners=True), fmean)


def _class_figures(hits: NDArray[Any], truly: NDArray[Any], predicted: NDArray[Any]) -> Floats:
    """Stack precision, recall and F1, from each class's counts. 0 / 0 counts as 0."""
    shares = ((hits, predicted), (hits, truly), (2 * hits, truly + predicted))
    return np.array([part / np.maximum(whole, 1) for part, whole in shares])


def metrics_tables(metrics: Metrics) -> list[Table]:
    """Show the figures of each class and which classes are confused; of many, the worst."""
    sums, names = metrics.tally, [str(label) for label in metrics.classes]
    if not names:
        return []
    codes = metrics.worst(_TABLE_CLASSES)
    noun = sums.task.nouns[0]
    title = noun if len(codes) == len(names) else f"{noun} (worst {len(codes)} of {len(names):,})"
    tables = [metrics.class_table(codes, title)]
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
        for k in RANKS
    ]
    return Table(["likeliest labels", "precision", "recall"], rows)


def summarise(folds: Sequence[Scores], statistic: Callable[[list[float]], float]) -> Scores:
    """Apply a statistic to each figure, over the folds in which it is defined."""
    figures = {
        name: over_defined([getattr(fold, name) for fold in folds], statistic)
        for name in _TITLES
        if any(name in vars(fold) for fold in folds)
    }
    return Scores(figures, partial(_summary_areas, folds, statistic, folds[0].ranked))


def warn_of_unpredicted(*results: Metrics) -> None:
    """Warn once if a precision in any of the results is 0 only because nothing was predicted."""
    task = results[0].tally.task
    lacking = np.zeros((len(results), len(task.classes)), np.bool_)
    for own, result in zip(lacking, results, strict=True):
        counted = result.tally.averaged
        own[counted] = result.tally.by_class[2, counted] == 0
    if not lacking.any():
        return
    names = some_of([task.classes[code] for code in np.flatnonzero(lacking.any(axis=0))])
    what = f"as {names}" if task.positive is None else f"positive ({names})"
    where = f" in {lacking.any(axis=1).sum()} of {len(results)} folds" if len(results) > 1 else ""
    message = f"nothing was predicted {what}{where}, so precision and F1 count as 0 there"
    warnings.warn(message, DataWarning, stacklevel=3)


def _label_figures(sums: Tally) -> dict[str, float]:
    """Return the figures that pool all the labels. Those at a rank are defined as in fastText."""
    totals = sums.by_class.sum(axis=1)
    names = ("micro_precision", "micro_recall", "micro_f1")
    figures = dict(zip(names, _class_figures(*totals).tolist(), strict=True))
    for k, hits in zip(RANKS, sums.ranked_hits.tolist(), strict=True):
        figures[f"precision_at_{k}"] = _share(hits, sums.rows * min(k, sums.task.width))
        figures[f"recall_at_{k}"] = _share(hits, int(totals[1]))
    return figures


def _share(part: float, whole: int) -> float:
    return part / whole if whole else math.nan


def _summary_areas(
    parts: Iterable[Scores | Sweep],
    statistic: Callable[[list[float]], float],
    names: Sequence[str] = _AREAS,
) -> tuple[float, ...]:
    each = [[getattr(part, name) for name in names] for part in parts]
    return tuple(over_defined(values, statistic) for values in zip(*each, strict=True))


def over_defined(values: Iterable[float], statistic: Callable[[list[float]], float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return statistic(defined) if defined else math.nan
