"""Cross-validation."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from lrcore import pure
from lrcore.api.base import Estimator, state_of
from lrcore.api.estimator import estimator_of
from lrcore.api.fitting import trainer_for
from lrcore.api.pure_backend import PureTrainer
from lrcore.core.cached import cached_property
from lrcore.core.errors import DataWarning, InputError, UsageError
from lrcore.core.fit_report import warn_of_stops
from lrcore.core.frames import frame_of, with_kept
from lrcore.core.shards import Shard
from lrcore.core.types import Label, Mask, PathLike
from lrcore.data.dataset import Dataset
from lrcore.data.folds import FoldChoice, Folds
from lrcore.data.holdout import Folding, Split
from lrcore.evaluate import plots
from lrcore.evaluate.folder import write_results
from lrcore.evaluate.learning_curve import LearningCurve
from lrcore.evaluate.prediction_files import results_columns
from lrcore.evaluate.records import Evaluation, FoldResult
from lrcore.evaluate.scores import Metrics, areas, warn_of_unpredicted
from lrcore.targets.task import Decision, Task
from lrcore.train.deciding import answered, tally_of
from lrcore.train.learner import MarginsOf, Unseen
from lrcore.train.trainer import TOO_GOOD, FoldFits, Trainer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["CrossValidation", "Fold", "cross_validate", "validate"]

_CURVE_SHARES = (1 / 2, 1 / 4, 1 / 8, 1 / 16)
_FEWEST_CURVE_ROWS = 10


class Fold(FoldResult):
    """One fold: the `rows` it held out, their `metrics`, and the `model` fitted without them."""

    @cached_property
    def model(self) -> Any:
        return estimator_of(self.fitted)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation(Evaluation):
    """The folds' figures and models, and every row's out-of-fold prediction."""

    folds: tuple[Fold, ...]
    data: Dataset
    assignment: Folds | None = None

    def write(self, directory: PathLike, *, models: bool = False) -> None:
        """Write the models, predictions, sweep, metrics, plots and report into a folder.

        Large models of more than two classes are written only if `models` asks for them.
        """
        write_results(self, directory, self.data, models=models)

    def to_frame(self, library: str | None = None) -> Any:
        """Return each row's fold, truth, prediction and probabilities, and any kept columns.

        The table is of "pandas" if that is installed, "polars" or "pyarrow".
        """
        fold = np.full(len(self.truth), -1)
        for index, own in enumerate(self.folds):
            fold[own.rows] = index
        return frame_of(
            with_kept(
                {"fold": np.ma.masked_less(fold, 0), **results_columns(self.every_row)},
                self.data.kept,
            ),
            library,
        )

    def plot_answered(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the accuracy against the share answered, as the least sure rows are declined."""
        return plots.plot_answered(self.answer_curve(), self.pooled, ax)

    def plot_threshold(self, ax: "Axes | None" = None) -> "Axes":
        """Plot precision, recall and F1 against the threshold."""
        return plots.plot_threshold(self.curves, ax)

    def plot_precision_recall(self, ax: "Axes | None" = None) -> "Axes":
        """Plot precision against recall, with the best-F1 point and each fold's curve."""
        return plots.plot_precision_recall(self.curves, plots.fold_sweeps(self), ax)

    def plot_calibration(self, ax: "Axes | None" = None) -> "Axes":
        """Plot how often a prediction came true against its probability, or targets against it."""
        return plots.plot_claims(self.predictions, ax)

    def plot_penalty(
        self, ax: "Axes | None" = None, metric: Literal["accuracy", "log_loss"] = "accuracy"
    ) -> "Axes":
        """Plot the training and held-out score against the penalty; for numbers, the loss."""
        if self.penalty_curve is None:
            raise UsageError('only one penalty was tried; give a list of them, or "auto"')
        return plots.plot_penalty(self.penalty_curve, ax, metric)

    def plot_learning_curve(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the held-out scores against the number of training rows."""
        if self.learning_curve is None:
            raise UsageError("there is no learning curve; cross-validate with learning_curve=True")
        return plots.plot_learning_curve(self.learning_curve, ax)


def cross_validate(
    model: Estimator | pure.LogisticRegression,
    X: Any,
    y: Iterable[Label] | None = None,
    *,
    weight: ArrayLike | None = None,
    folds: FoldChoice = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
    group: ArrayLike | None = None,
    time: ArrayLike | None = None,
    date_format: str | None = None,
    learning_curve: bool = False,
    positive: Label | None = None,
) -> CrossValidation:
    """Fit a copy of `model` on all but each fold, and score it on that fold.

    `X`, `y`, `weight`, `group`, `time`, `date_format` and `positive` are as for `fit`. The folds
    are contiguous, unless the rows are sorted by label or have copies, or you ask otherwise.
    `learning_curve` also fits each fold on parts of its training rows, which doubles the time.
    """
    trainer: Trainer
    folding = Folding(folds, shuffle, stratify, seed)
    if isinstance(model, pure.LogisticRegression):
        if positive is not None:
            raise UsageError("give positive= to lrcore.pure.read")
        trainer = PureTrainer(model, X, folding, group, time)
    else:
        trainer = trainer_for(
            state_of(model),
            folding,
            X,
            y,
            weight=weight,
            group=group,
            time=time,
            date_format=date_format,
            positive=positive,
            validates=True,
        )
    found, summary = validate(trainer)
    (rows,) = found.predictions([fold.decision for fold in summary["folds"]]).gather()
    if learning_curve:
        whole = [fold.metrics for fold in summary["folds"]]
        summary["learning_curve"] = _learning_curve(trainer, found.split, whole)
    data, assignment = trainer.rows.header, found.split.folds.only
    return CrossValidation(**summary | rows._asdict(), data=data, assignment=assignment)


def _learning_curve(trainer: Trainer, split: Split, whole: list[Metrics]) -> LearningCurve:
    """Cross-validate again with fewer training rows, and the same held-out ones."""

    def size(own: Split) -> float:
        (folds,) = own.folds.gather()
        return sum(np.count_nonzero(folds.training(i)) for i in range(own.count)) / own.count

    rows, metrics = [size(split)], [whole]
    for share in _CURVE_SHARES:
        fewer = trainer.holdout.thinned(split, share)
        # Every class keeps a row, so with many small classes a share may hardly be smaller.
        if not _FEWEST_CURVE_ROWS <= size(fewer) <= 0.75 * rows[0]:
            continue
        # So few rows may not reach a precision or an accuracy that was asked for.
        with suppress(InputError), warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)
            fits = trainer.fit_folds(fewer)
            metrics.insert(0, [_held_out(trainer, fits, i)[1] for i in range(fewer.count)])
            rows.insert(0, size(fewer))
    return LearningCurve.of(rows, metrics)


def validate(trainer: Trainer) -> tuple[FoldFits, dict[str, Any]]:
    """Fit and measure the folds, wherever the rows are. Return also the fields of a FoldSummary."""
    found = trainer.fit_folds(split := trainer.holdout.split)
    warn_of_stops([fit.report for fit in found.fits])
    folds = tuple(_fold(trainer, found, index) for index in range(split.count))
    warn_of_unpredicted(*(fold.metrics for fold in folds))
    repeated = trainer.holdout.repeated(split)
    return found, {
        "task": trainer.rows.task,
        "folds": folds,
        "description": split.description,
        "penalty_curve": found.penalty_curve,
        "repeated": repeated,
        "notes": tuple(_notes(trainer, found, repeated)),
    }


def _held_out(trainer: Trainer, found: FoldFits, index: int) -> tuple[Decision, Metrics]:
    """Return how a fold's probabilities become answers, and how right those are."""
    rows, decision = trainer.rows, trainer.decision_of_fold(found, index)
    sums = found.unseen([index]).map(tally_of, rows.task, decision).sum()

    def find_areas() -> tuple[float, ...]:
        return found.unseen([index]).together(_areas, rows.task, decision).sum()

    # Areas need a sort, so they wait until asked for, unless a cluster may be gone by then.
    if rows.is_local:
        return decision, Metrics(sums, find_areas)
    return decision, Metrics(sums, partial(tuple, find_areas()) if rows.can_gather else None)


def _fold(trainer: Trainer, found: FoldFits, index: int) -> Fold:
    rows, task, fit = trainer.rows, trainer.rows.task, found.fits[index]
    decision, held_out = _held_out(trainer, found, index)
    training, margins = found.split.folds.map(Folds.training, index), rows.shards.share(fit.margins)
    trained_on = found.tally(index, decision, training=True)

    def training_areas() -> tuple[float, ...]:
        scored = rows.shards.map(_scored, training, margins, task)
        return scored.together(_areas, task, decision).sum()

    folds = found.split.folds.only
    return Fold(
        rows=np.empty(0, np.int64) if folds is None else np.flatnonzero(folds.held_out(index)),
        metrics=held_out,
        train_metrics=Metrics(trained_on, training_areas if rows.is_local else None),
        report=fit.report,
        penalty=fit.penalty,
        **decision._asdict(),
        build_model=partial(trainer.model, fit, decision),
    )


def _scored(shard: Shard, marked: Mask, margins: MarginsOf, task: Task) -> Unseen:
    return Unseen.of(shard, np.flatnonzero(marked), margins, task)


def _areas(parts: Sequence[Unseen], task: Task, decision: Decision) -> tuple[float, ...]:
    return areas(answered(Unseen.joined(parts), task, decision))


def _notes(trainer: Trainer, found: FoldFits, repeated: int) -> Iterator[str]:
    """Say what the figures rest on."""
    if curve := found.penalty_curve:
        own = "its own held-out rows" if found.split.count == 1 else "the other folds"
        yield f"Penalty {curve.best:g} is the best over all. Each fold's was chosen on {own}."
    if trainer.chooses_decision:
        what = "threshold" if trainer.settings.searches_threshold else "cut for declining"
        what = "calibration" if trainer.rows.task.is_number else what
        yield f"Each fold's {what} was chosen on out-of-fold scores of its training rows."
    if repeated:
        yield f"Held-out rows that are copies of a text that their fold trained on: {repeated:,}."
    if trainer.continues:
        yield TOO_GOOD
