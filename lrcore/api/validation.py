"""Cross-validation."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from lrcore import pure
from lrcore.api.estimator import LogisticRegression
from lrcore.api.pure_backend import PureTrainer
from lrcore.core.errors import DataWarning, UsageError
from lrcore.core.fit_report import warn_of_stops
from lrcore.core.shards import Shard
from lrcore.core.task import DECLINED, Task
from lrcore.core.types import Label, Offsets, PathLike
from lrcore.io.dataset import Dataset
from lrcore.metrics.calibration import calibration
from lrcore.metrics.folds import FoldChoice, Folds
from lrcore.metrics.penalty_curve import PenaltyCurve
from lrcore.metrics.scores import measure, warn_of_unpredicted
from lrcore.report import plots
from lrcore.report.folder import write_results
from lrcore.report.records import Evaluation, FoldResult
from lrcore.train.learner import Margins, Unseen
from lrcore.train.rows import Folding
from lrcore.train.trainer import Decision, FoldFits, Trainer, joined, tally_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["CrossValidation", "Fold", "cross_validate", "validate"]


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
        return plots.plot_threshold(self._outcomes.curves, ax)

    def plot_precision_recall(self, ax: "Axes | None" = None) -> "Axes":
        """Plot precision against recall, with the best-F1 point and each fold's curve."""
        return plots.plot_precision_recall(self._outcomes.curves, plots.fold_sweeps(self), ax)

    def plot_calibration(self, ax: "Axes | None" = None) -> "Axes":
        """Plot how often a prediction came true against its probability."""
        own = self._outcomes
        return plots.plot_calibration(calibration(own.task, own.truth, own.probabilities), ax)

    def plot_penalty(
        self, ax: "Axes | None" = None, metric: Literal["accuracy", "log_loss"] = "accuracy"
    ) -> "Axes":
        """Plot the training and held-out score against the penalty."""
        if self.penalty_curve is None:
            raise UsageError('only one penalty was tried; give a list of them, or "auto"')
        return plots.plot_penalty(self.penalty_curve, ax, metric)


def cross_validate(
    model: LogisticRegression | pure.LogisticRegression,
    X: Any,
    y: Iterable[Label] | None = None,
    *,
    weight: ArrayLike | None = None,
    folds: FoldChoice = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
) -> CrossValidation:
    """Fit a copy of `model` on all but each fold, and score it on that fold.

    `X`, `y` and `weight` are as for `fit`. The folds are contiguous, unless the rows are sorted by
    label, or `shuffle` or `stratify` asks otherwise.
    """
    trainer: Trainer
    if isinstance(model, pure.LogisticRegression):
        trainer = PureTrainer(model, X)
    else:
        trainer = model._trainer(X, y, weight)
    found, summary = validate(trainer, Folding(folds, shuffle, stratify, seed))
    truth, (probabilities,) = trainer.rows.header.codes, found.probabilities.gather()
    predicted = np.full(truth.shape, DECLINED if truth.ndim == 1 else False, truth.dtype)
    for fold in summary["folds"]:
        decision = fold.threshold, fold.min_probability
        predicted[fold.rows] = trainer.rows.task.answer(probabilities[fold.rows], *decision)
    result = CrossValidation(
        **summary,
        truth=truth,
        predicted=predicted,
        probabilities=probabilities,
        repeated=_repeated(trainer.rows.header, *found.split.folds.gather()),
        _data=trainer.rows.header,
    )
    if result.repeated:
        warnings.warn(result.repeats_warning, DataWarning, stacklevel=2)
    return result


def _repeated(data: Dataset, folds: Folds) -> int:
    """Count the held-out texts that have the same features as one that their fold trained on."""
    if not data.from_text:
        return 0
    # Sums of whole numbers are exact in any order, and two of them rarely agree by chance.
    terms = np.random.RandomState(0).randint(1, 2**31, (len(data.vocabulary), 2))
    sums = data.matrix.times(terms.astype(np.float64)).astype(np.int64)
    kinds, of_row = np.unique(sums[:, 0] << 28 ^ sums[:, 1], return_inverse=True)
    count = 0
    for fold in range(folds.count):
        seen = np.bincount(of_row[folds.training(fold)], minlength=len(kinds)).astype(np.bool_)
        count += int(np.count_nonzero((seen & (kinds != 0))[of_row[folds.held_out(fold)]]))
    return count


def validate(trainer: Trainer, folding: Folding) -> tuple[FoldFits, dict[str, Any]]:
    """Fit and measure the folds, wherever the rows are. Return also the fields of a FoldSummary."""
    found = trainer.fit_folds(trainer.rows.split(folding))
    warn_of_stops([fit.report for fit in found.fits])
    folds = tuple(_fold(trainer, found, index) for index in range(found.split.count))
    warn_of_unpredicted(*(fold.metrics for fold in folds))
    return found, {
        "task": trainer.rows.task,
        "folds": folds,
        "description": found.split.description,
        "penalty_curve": found.penalty_curve,
        "notes": tuple(_cautions(trainer, found.penalty_curve)),
    }


def _fold(trainer: Trainer, found: FoldFits, index: int) -> Fold:
    rows, task, fit = trainer.rows, trainer.rows.task, found.fits[index]
    others = (fold for fold in range(found.split.count) if fold != index)
    decision = trainer.decision(found.unseen(others) if trainer.settings.chooses_decision else None)
    training, margins = found.split.folds.map(Folds.training, index), rows.shards.share(fit.margins)
    held_out = found.unseen([index]).map(tally_of, task, decision).sum()
    trained_on = found.tally(index, decision, training=True)

    def held_out_areas() -> tuple[float, float]:
        return found.unseen([index]).together(_areas, task, decision).sum()

    def training_areas() -> tuple[float, float]:
        scored = rows.shards.map(
            lambda shard, own: _scored(shard, np.flatnonzero(own), margins, task), training
        )
        return scored.together(_areas, task, decision).sum()

    # Areas need a sort, so they wait until asked for, unless a cluster may be gone by then.
    if (folds := found.split.folds.only) is not None:
        numbers = np.flatnonzero(folds.held_out(index))
        metrics = (
            held_out.metrics(_Later(held_out_areas)),
            trained_on.metrics(_Later(training_areas)),
        )
    else:
        numbers = np.empty(0, np.int64)
        known = partial(tuple, held_out_areas()) if rows.can_gather else None
        metrics = held_out.metrics(known), trained_on.metrics()
    return Fold(
        rows=numbers,
        metrics=metrics[0],
        train_metrics=metrics[1],
        report=fit.report,
        penalty=fit.penalty,
        **decision._asdict(),
        model=partial(trainer.model, fit, decision),
    )


def _scored(shard: Shard, rows: Offsets, margins: Margins, task: Task) -> Unseen:
    return Unseen(shard.codes[rows], task.probabilities(margins(shard, rows)))


def _areas(parts: Sequence[Unseen], task: Task, decision: Decision) -> tuple[float, float]:
    truth, chances = joined(parts)
    metrics = measure(task, truth, task.answer(chances, *decision), chances)
    return metrics.average_precision, metrics.roc_auc


class _Later(partial[tuple[float, float]]):
    """A call that waits until it is needed. A pickle holds its result, not the data it needs."""

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (tuple, self())


def _cautions(trainer: Trainer, curve: PenaltyCurve | None) -> Iterator[str]:
    """Say where a figure rests on rows that also chose a setting."""
    if curve is not None:
        yield (
            f"Penalty {curve.best:g} was chosen on these same held-out rows, "
            "so the figures may be a little optimistic."
        )
    if trainer.settings.chooses_decision:
        yield "Each fold's threshold was chosen on the other folds' out-of-fold scores."
    if trainer.continues:
        yield "If the model continued from was trained on these rows, the figures are too good."
