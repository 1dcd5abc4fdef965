"""Cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from lrcore import pure
from lrcore.api.estimator import LogisticRegression
from lrcore.api.pure_backend import TwinTrainer
from lrcore.core.errors import UsageError
from lrcore.core.fit_report import warn_of_stops
from lrcore.core.types import Label, PathLike
from lrcore.io.dataset import Dataset
from lrcore.metrics.calibration import calibration
from lrcore.metrics.folds import assign_folds
from lrcore.metrics.penalty_curve import PenaltyCurve
from lrcore.metrics.scores import measure, warn_of_unpredicted
from lrcore.metrics.sweep import Sweep, class_sweeps
from lrcore.report import plots
from lrcore.report.folder import write_results
from lrcore.report.records import Evaluation, FoldResult
from lrcore.train.search import FoldFits, Trainer
from lrcore.train.settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["CrossValidation", "Fold", "cross_validate", "tuning_notes"]


class Fold(FoldResult):
    """One fold: the `rows` it held out, their `metrics`, and the `model` fitted without them."""

    @cached_property
    def model(self) -> LogisticRegression:
        return LogisticRegression._of(self._model)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation(Evaluation):
    """The folds' figures and models, and every row's out-of-fold prediction."""

    folds: tuple[Fold, ...]
    _data: Dataset

    def write(self, directory: PathLike) -> None:
        """Write the models, predictions, sweep, metrics, plots and report into a folder."""
        write_results(self, directory, self._data)

    def plot_threshold(self, ax: "Axes | None" = None) -> "Axes":
        """Plot precision, recall and F1 against the threshold."""
        return plots.plot_threshold(self._sweeps(), ax)

    def plot_precision_recall(self, ax: "Axes | None" = None) -> "Axes":
        """Plot precision against recall, with the best-F1 point and each fold's curve."""
        return plots.plot_precision_recall(self._sweeps(), plots.fold_sweeps(self), ax)

    def plot_calibration(self, ax: "Axes | None" = None) -> "Axes":
        """Plot how often a prediction came true against its probability."""
        return plots.plot_calibration(calibration(self.task, self.truth, self.probabilities), ax)

    def plot_penalty(
        self, ax: "Axes | None" = None, metric: Literal["accuracy", "log_loss"] = "accuracy"
    ) -> "Axes":
        """Plot the training and held-out score against the penalty."""
        if self.penalty_curve is None:
            raise UsageError('only one penalty was tried; give a list of them, or "auto"')
        return plots.plot_penalty(self.penalty_curve, ax, metric)

    def _sweeps(self) -> list[Sweep]:
        return list(class_sweeps(self.task, self.truth, self.probabilities))


def cross_validate(
    model: LogisticRegression | pure.LogisticRegression,
    X: Any,
    y: Iterable[Label] | None = None,
    *,
    weight: ArrayLike | None = None,
    folds: int = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
) -> CrossValidation:
    """Fit a copy of `model` on all but each fold, and score it on that fold.

    `X`, `y` and `weight` are as for `fit`. The folds are contiguous, unless the labels come in
    runs or `shuffle` or `stratify` asks otherwise.
    """
    trainer: Trainer
    if isinstance(model, pure.LogisticRegression):
        trainer = TwinTrainer(model, X)
    else:
        trainer = model._trainer(X, y, weight)
    data = trainer.data
    split = assign_folds(data.task, data.codes, folds, shuffle, stratify, seed)
    found = trainer.fit_folds(split)
    warn_of_stops([fit.report for fit in found.fits])

    results = tuple(_fold(trainer, found, index) for index in range(split.count))
    warn_of_unpredicted(*(fold.metrics for fold in results))
    predicted = np.empty_like(data.codes)
    for fold in results:
        predicted[fold.rows] = data.task.decide(found.probabilities[fold.rows], fold.threshold)
    return CrossValidation(
        task=data.task,
        folds=results,
        description=split.description,
        penalty_curve=found.penalty_curve,
        notes=tuning_notes(trainer.settings, found.penalty_curve) + _init_notes(trainer),
        truth=data.codes,
        predicted=predicted,
        probabilities=found.probabilities,
        _data=data,
    )


def _fold(trainer: Trainer, found: FoldFits, index: int) -> Fold:
    data, fit, rows = trainer.data, found.fits[index], found.held_out[index]
    training = np.delete(np.arange(len(data)), rows)
    threshold = trainer.threshold(found, training)
    chances = data.task.probabilities(fit.margins)
    predicted = data.task.decide(chances, threshold)
    held_out_metrics, train_metrics = (
        measure(data.task, data.codes[part], predicted[part], chances[part])
        for part in (rows, training)
    )
    return Fold(
        rows=rows,
        metrics=held_out_metrics,
        train_metrics=train_metrics,
        report=fit.report,
        penalty=fit.penalty,
        threshold=threshold,
        model=partial(trainer.model, fit, threshold),
    )


def _init_notes(trainer: Trainer) -> tuple[str, ...]:
    caution = "If the model continued from was trained on these rows, the figures are too good."
    return (caution,) if trainer.continues else ()


def tuning_notes(settings: Settings, curve: PenaltyCurve | None) -> tuple[str, ...]:
    """Say where a figure rests on rows that also chose a setting."""
    notes = []
    if curve is not None:
        notes.append(
            f"Penalty {curve.best:g} was chosen on these same held-out rows, "
            "so the figures may be a little optimistic."
        )
    if settings.searches_threshold:
        notes.append("Each fold's threshold was chosen on the other folds' out-of-fold scores.")
    return tuple(notes)
