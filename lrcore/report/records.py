"""The plain records that cross-validation fills."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from html import escape
from statistics import fmean, stdev
from typing import Any

from lrcore.core.fit_report import FitReport
from lrcore.core.table import Table, figure_text
from lrcore.core.task import Task, TwoClasses
from lrcore.core.types import Codes, Floats, Label, Offsets, Threshold
from lrcore.metrics.calibration import calibration
from lrcore.metrics.penalty_curve import PenaltyCurve
from lrcore.metrics.scores import Metrics, Scores, measure, summarise
from lrcore.metrics.sweep import Sweep, sweep
from lrcore.model.model import Model

__all__ = ["Evaluation", "FoldResult", "FoldSummary", "fold_table"]


class FoldResult:
    """One fold: the `rows` it held out, and the model that was fitted without them.

    `metrics` are those of the held-out rows, `train_metrics` those of the others.
    """

    min_probability = 0.0

    def __init__(
        self,
        *,
        rows: Offsets,
        metrics: Metrics,
        train_metrics: Metrics,
        report: FitReport,
        penalty: float,
        threshold: Threshold,
        min_probability: float = 0.0,
        model: Callable[[], Model],
    ):
        self.rows = rows
        self.metrics = metrics
        self.train_metrics = train_metrics
        self.report = report
        self.penalty = penalty
        self.threshold = threshold
        self.min_probability = min_probability
        self._build_model = model

    @cached_property
    def _model(self) -> Model:
        """The fold's model, which is built on first use."""
        return self._build_model()

    def __getstate__(self) -> dict[str, Any]:
        # The builder is a closure over the whole training matrix; what it builds travels instead.
        return {**vars(self), "_build_model": None, "_model": self._model}

    def __repr__(self) -> str:
        return (
            f"<FoldResult: {self.metrics.rows:,} rows held out, "
            f"accuracy {self.metrics.accuracy:.4f}, F1 {self.metrics.f1:.4f}>"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FoldSummary:
    """What cross-validation found, fold by fold, without a prediction for each row.

    `description` says how the folds were made. `notes` are cautions to read beside the figures.
    """

    task: Task
    folds: tuple[FoldResult, ...]
    description: str
    penalty_curve: PenaltyCurve | None = None
    notes: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.task.classes

    @cached_property
    def mean(self) -> Scores:
        """The mean of each held-out figure over the folds."""
        return summarise([fold.metrics for fold in self.folds], fmean)

    @cached_property
    def spread(self) -> Scores:
        """The sample standard deviation of each held-out figure over the folds."""
        return summarise([fold.metrics for fold in self.folds], _spread)

    def to_dict(self) -> dict[str, Any]:
        """Return the results as JSON values."""
        return {
            "classes": list(self.classes),
            "description": self.description,
            "folds": [_fold_dict(fold) for fold in self.folds],
            "mean": self.mean.to_dict(),
            "spread": self.spread.to_dict(),
            "penalty_curve": self.penalty_curve and self.penalty_curve.to_dict(),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return "\n".join([self.description, str(fold_table(self)), *self.notes])

    def _repr_html_(self) -> str:
        first, *notes = (f"<p>{escape(text)}</p>" for text in (self.description, *self.notes))
        curve = self.penalty_curve._repr_html_() if self.penalty_curve else ""
        return "".join([first, fold_table(self).html(), curve, *notes])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(FoldSummary):
    """What cross-validation found, with every row's out-of-fold prediction in input order.

    `truth` and `predicted` index into `classes`. `probabilities` has one column, for
    `classes[1]`, or with more than two classes a column each.
    """

    truth: Codes
    predicted: Codes
    probabilities: Floats

    @cached_property
    def pooled(self) -> Metrics:
        """The metrics of all the out-of-fold predictions taken together."""
        return measure(self.task, self.truth, self.predicted, self.probabilities)

    def sweep(self, label: Label | None = None) -> Sweep:
        """Sweep the out-of-fold probabilities of a class, by default the positive one of two."""
        return sweep(self.task, self.truth, self.probabilities, label)

    def to_dict(self) -> dict[str, Any]:
        error = calibration(self.task, self.truth, self.probabilities).error
        found = {**super().to_dict(), "pooled": self.pooled.to_dict(), "calibration_error": error}
        if isinstance(self.task, TwoClasses):
            found["best_f1"] = self.sweep().choose()._asdict()
        return found


def fold_table(result: FoldSummary) -> Table:
    """Show each fold, the mean and the spread. A setting is shown if it differs between folds."""
    folds = result.folds
    columns = {
        "train acc": [fold.train_metrics.accuracy for fold in folds],
        "accuracy": [fold.metrics.accuracy for fold in folds],
        "precision": [fold.metrics.precision for fold in folds],
        "recall": [fold.metrics.recall for fold in folds],
        "F1": [fold.metrics.f1 for fold in folds],
        "log loss": [fold.metrics.log_loss for fold in folds],
    }
    cells = {
        "fold": [*map(str, range(len(folds))), "mean", "spread"],
        "rows": [*(f"{fold.metrics.rows:,}" for fold in folds), "", ""],
        **{title: _with_summary(values) for title, values in columns.items()},
    }
    for setting in ("penalty", "threshold"):
        values = [getattr(fold, setting) for fold in folds]
        if len(set(values)) > 1 and not isinstance(values[0], tuple):
            cells[setting] = [*(f"{value:.4g}" for value in values), "", ""]
    return Table(list(cells), list(zip(*cells.values(), strict=True)))


def _with_summary(values: list[float]) -> list[str]:
    return [figure_text(value) for value in (*values, fmean(values), _spread(values))]


def _spread(values: Sequence[float]) -> float:
    return stdev(values) if len(values) > 1 and all(map(math.isfinite, values)) else math.nan


def _fold_dict(fold: FoldResult) -> dict[str, Any]:
    return {
        **fold.metrics.to_dict(),
        "train_accuracy": fold.train_metrics.accuracy,
        "train_log_loss": fold.train_metrics.to_dict()["log_loss"],
        "penalty": fold.penalty,
        "threshold": fold.threshold,
        "fit": asdict(fold.report),
    }
