"""The plain records that cross-validation and testing fill."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from html import escape
from itertools import islice
from statistics import fmean, median_low, stdev
from typing import Any

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.fit_report import FitReport
from lrcore.core.frames import frame_of
from lrcore.core.pickling import Pickled
from lrcore.core.table import Table, figure_text
from lrcore.core.types import Codes, Floats, Label, Offsets, Threshold
from lrcore.evaluate.answering import AnswerCurve
from lrcore.evaluate.calibration import calibration
from lrcore.evaluate.intervals import Difference, differences
from lrcore.evaluate.learning_curve import LearningCurve
from lrcore.evaluate.prediction_files import results_columns
from lrcore.evaluate.scores import (
    Metrics,
    Scores,
    areas,
    headline_titles,
    measure,
    over_defined,
    summarise,
)
from lrcore.evaluate.sweep import Curves, Sweep, sweep
from lrcore.model.model import Model
from lrcore.model.penalty_curve import PenaltyCurve
from lrcore.score.predictions import Predictions
from lrcore.targets.scales import Polyline
from lrcore.targets.task import Decision, Task

__all__ = ["Evaluation", "FoldResult", "FoldSummary", "Measurement", "RowResults", "fold_table"]

_CHANGES = 10
_OF_TRAINING = ("accuracy", "log_loss", "rmse")


@dataclass(eq=False, repr=False, kw_only=True)
class FoldResult(Pickled):
    """One fold: the `rows` it held out, and the model that was fitted without them.

    `metrics` are those of the held-out rows, `train_metrics` those of the others.
    """

    rows: Offsets
    metrics: Metrics
    train_metrics: Metrics
    report: FitReport
    penalty: float
    threshold: Threshold
    min_probability: float = 0.0
    calibration: Polyline | None = None
    build_model: Callable[[], Model]

    @property
    def decision(self) -> Decision:
        return Decision(self.threshold, self.min_probability, self.calibration)

    @cached_property
    def fitted(self) -> Model:
        """The fold's model, which is built on first use."""
        return self.build_model()

    def plain_values(self) -> dict[str, Any]:
        # The builder is a closure over the whole training matrix; what it builds travels instead.
        return super().plain_values() | {"build_model": None, "fitted": self.fitted}

    def __repr__(self) -> str:
        own, titles = self.metrics, headline_titles(self.metrics)
        names = (name for name in (own.lead, "f1", "spearman") if name in titles)
        figures = ", ".join(f"{titles[name]} {figure_text(getattr(own, name))}" for name in names)
        return f"<FoldResult: {own.rows:,} rows held out, {figures}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FoldSummary(Pickled):
    """What cross-validation found, fold by fold, without a prediction for each row.

    `description` says how the folds were made. `notes` say what the figures rest on.
    """

    task: Task
    folds: tuple[FoldResult, ...]
    description: str
    penalty_curve: PenaltyCurve | None = None
    learning_curve: LearningCurve | None = None
    notes: tuple[str, ...] = ()
    repeated: int = 0
    """The held-out rows that have a copy or a near copy among their fold's training rows."""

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
            "learning_curve": self.learning_curve and self.learning_curve.to_dict(),
            "notes": list(self.notes),
            "repeated": self.repeated,
        }

    def __repr__(self) -> str:
        curve = [str(self.learning_curve)] if self.learning_curve else []
        return "\n".join([self.description, str(fold_table(self)), *curve, *self.notes])

    def _repr_html_(self) -> str:
        first, *notes = (f"<p>{escape(text)}</p>" for text in (self.description, *self.notes))
        curves = (own._repr_html_() for own in (self.penalty_curve, self.learning_curve) if own)
        return "".join([first, fold_table(self).html(), *curves, *notes])


class RowResults:
    """What cross-validation and a test both tell from the predictions of their rows."""

    predictions: Predictions

    @cached_property
    def curves(self) -> Curves:
        return Curves.of(self.predictions)

    def sweep(self, label: Label | None = None) -> Sweep:
        """Sweep the probabilities of a class, by default the positive one of two."""
        return sweep(self.predictions, label)

    def answer_curve(self) -> AnswerCurve:
        """Trace the accuracy against the share answered, as the least sure rows are declined."""
        return AnswerCurve.of(self.predictions, median_low(own.threshold for own in self.decisions))

    @property
    def decisions(self) -> list[Decision]:
        """Those of the models that made the predictions."""
        raise NotImplementedError

    @property
    def may_decline(self) -> bool:
        is_one_label = not self.predictions.task.is_multi_label
        return is_one_label and any(own.min_probability for own in self.decisions)

    def _further_figures(self) -> dict[str, Any]:
        found: dict[str, Any] = {"calibration_error": calibration(self.predictions).error}
        if self.predictions.task.is_binary:
            found["best_f1"] = self.sweep().choose()._asdict()
        return found


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(FoldSummary, RowResults):
    """What cross-validation found, with every row's out-of-fold prediction in input order.

    `truth` and `predicted` index into `classes`. `probabilities` has one column, for
    `classes[1]`, or with more than two classes a column each. With several labels a row, all three
    have a column for each label. A row that got no answer is predicted as -1, and one that no fold
    held out also has NaN for its probabilities. For a model of numbers, `truth` and `predicted` are
    the numbers, and a row that no fold held out is predicted as NaN.
    """

    truth: Codes
    predicted: Codes
    probabilities: Floats

    @property
    def every_row(self) -> Predictions:
        return Predictions(self.task, self.truth, self.predicted, self.probabilities)

    @cached_property
    def predictions(self) -> Predictions:  # type: ignore[override]
        """Those of the rows that some fold held out."""
        rows = np.sort(np.concatenate([fold.rows for fold in self.folds]))
        return self.every_row.take(slice(None) if len(rows) == len(self.truth) else rows)

    @cached_property
    def pooled(self) -> Metrics:
        """The metrics of all the out-of-fold predictions taken together."""
        return measure(self.predictions)

    @property
    def decisions(self) -> list[Decision]:
        return [fold.decision for fold in self.folds]

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "pooled": self.pooled.to_dict(), **self._further_figures()}


class Measurement(Metrics, RowResults):
    """How a fitted model did on labelled rows: its Metrics, and each row's prediction.

    `truth`, `predicted` and `probabilities` are as in a cross-validation. If another model was
    tested too, `against` has its Metrics, and `difference` has this model's figures minus that
    one's, by name, each with the `low` and `high` ends of a 95% interval. A row that either
    model declines then counts as its miss.
    """

    def __init__(self, fitted: Model, found: Predictions, other: Predictions | None = None):
        strict = other is not None
        super().__init__(found.tally(strict), partial(areas, found, strict))
        self.fitted, self.predictions = fitted, found
        _, self.truth, self.predicted, self.probabilities = found
        self.against: Metrics | None = None
        self.difference: dict[str, Difference] = {}
        if other is not None:
            self.against = measure(other, strict)
            self.difference = differences(self, found, self.against, other)

    @property
    def decisions(self) -> list[Decision]:
        return [self.fitted.decision]

    def to_frame(self, library: str | None = None) -> Any:
        """Return each row's truth, prediction and probabilities, with labels in place of codes.

        The table is of "pandas" if that is installed, "polars" or "pyarrow".
        """
        return frame_of(results_columns(self.predictions), library)

    @property
    def changes(self) -> dict[Label, tuple[float, float]]:
        """The F1 of each class here and under the other model, if they differ: the most first."""
        theirs = self.against.per_class if self.against else self.per_class
        both = ((label, (own.f1, theirs[label].f1)) for label, own in self.per_class.items())
        ranked = sorted(both, key=lambda item: -abs(item[1][0] - item[1][1]))
        return {label: pair for label, pair in ranked if pair[0] != pair[1]}

    def to_dict(self) -> dict[str, Any]:
        found = super().to_dict() | self._further_figures()
        if self.against is not None:
            found["against"] = self.against.to_dict()
            found["difference"] = {
                name: own._asdict() if math.isfinite(own.value) else None
                for name, own in self.difference.items()
            }
            found["changes"] = {str(label): list(own) for label, own in self.changes.items()}
        return found

    def comparison_table(self) -> Table:
        titles = headline_titles(self)
        rows = [
            [
                titles[name],
                *(figure_text(getattr(side, name)) for side in (self, self.against)),
                figure_text(value, "+"),
                f"{figure_text(low, '+')} to {figure_text(high, '+')}",
            ]
            for name, (value, low, high) in self.difference.items()
        ]
        return Table(["metric", "this model", "the other", "difference", "95% interval"], rows)

    def change_tables(self) -> list[Table]:
        """Return a table of the classes that changed most, if any did."""
        classes = self.per_class
        rows = [
            [
                str(label),
                *map(figure_text, own),
                figure_text(own[0] - own[1], "+"),
                f"{classes[label].rows:,}",
            ]
            for label, own in islice(self.changes.items(), _CHANGES)
        ]
        header = ["changed most", "this F1", "the other", "difference", "rows"]
        return [Table(header, rows)] if rows else []

    def tables(self) -> list[Table]:
        compared = [self.comparison_table(), *self.change_tables()] if self.against else []
        return [*super().tables(), *compared]


def fold_table(result: FoldSummary) -> Table:
    """Show each fold, the mean and the spread. A setting is shown if it differs between folds."""
    folds, lead, titles = result.folds, result.mean.lead, headline_titles(result.mean)
    columns = {f"train {titles[lead]}": [getattr(fold.train_metrics, lead) for fold in folds]}
    for name, title in titles.items():
        columns[title] = [getattr(fold.metrics, name) for fold in folds]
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
    summary = (over_defined(values, statistic) for statistic in (fmean, _spread))
    return [figure_text(value) for value in (*values, *summary)]


def _spread(values: Sequence[float]) -> float:
    return stdev(values) if len(values) > 1 and all(map(math.isfinite, values)) else math.nan


def _fold_dict(fold: FoldResult) -> dict[str, Any]:
    trained = {name: getattr(fold.train_metrics, name, None) for name in _OF_TRAINING}
    return {
        **fold.metrics.to_dict(),
        **{f"train_{name}": own for name, own in trained.items() if own is not None},
        "penalty": fold.penalty,
        "threshold": None if fold.calibration else fold.threshold,
        "fit": asdict(fold.report),
    }
