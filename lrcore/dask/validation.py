"""Training and cross-validation on a cluster."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcore.api.estimator import LogisticRegression
from lrcore.api.validation import Fold, tuning_notes
from lrcore.core.fit_report import warn_of_stops
from lrcore.core.task import Task, one_label_task
from lrcore.core.types import Floats, Ids, PathLike
from lrcore.dask.dataset import Dataset, Partition
from lrcore.dask.folds import assign_cluster_folds
from lrcore.dask.graph import Parts, each, run
from lrcore.dask.tuning import ClusterFoldFits, ClusterTrainer
from lrcore.metrics.scores import Tally, areas, tally, warn_of_unpredicted
from lrcore.report.records import FoldSummary

__all__ = ["CrossValidation", "cross_validate", "fit"]


def fit(
    model: LogisticRegression,
    data: Dataset,
    *,
    folds: int = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
) -> LogisticRegression:
    """Fit `model` on the cluster and return it, as `model.fit` does on one machine.

    The fold arguments matter only when a penalty or a threshold has to be chosen.
    """
    trainer = ClusterTrainer(model, data)
    search = None
    if trainer.settings.searches_penalty or trainer.settings.searches_threshold:
        search = trainer.fit_folds(assign_cluster_folds(data, folds, shuffle, stratify, seed))
    threshold = trainer.threshold(search)
    fitted = trainer.fit(search)
    warn_of_stops([fitted.report])
    model._adopt(trainer.model(fitted, threshold))
    model._penalty_curve = search.penalty_curve if search else None
    return model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation(FoldSummary):
    """The folds' figures and models. The rows' predictions stay on the workers."""

    folds: tuple[Fold, ...]
    _partitions: Parts[Partition]
    _of_row: Parts[Ids]
    _probabilities: Parts[Floats]

    def write(self, directory: PathLike) -> None:
        """Write the models, predictions and metrics into a folder. It needs the cluster."""
        from lrcore.dask.results import write_results

        write_results(self, directory, self._partitions, self._of_row, self._probabilities)


def cross_validate(
    model: LogisticRegression,
    data: Dataset,
    *,
    folds: int = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
) -> CrossValidation:
    """Fit a copy of `model` on all but each fold, and score it on that fold.

    The folds are those of `lrcore.cross_validate`, wherever the partitions begin and end.
    """
    trainer = ClusterTrainer(model, data)
    split = assign_cluster_folds(data, folds, shuffle, stratify, seed)
    found = trainer.fit_folds(split)
    warn_of_stops([fitted.report for fitted in found.fits])
    results = tuple(_fold(trainer, found, index) for index in range(split.count))
    warn_of_unpredicted(*(fold.metrics for fold in results))
    return CrossValidation(
        task=one_label_task(data.classes),
        folds=results,
        description=split.description,
        penalty_curve=found.penalty_curve,
        notes=tuning_notes(trainer.settings, found.penalty_curve),
        _partitions=data._partitions,
        _of_row=split.of_row,
        _probabilities=found.probabilities,
    )


def _fold(trainer: ClusterTrainer, found: ClusterFoldFits, index: int) -> Fold:
    data, fitted, of_row = trainer.data, found.fits[index], found.folds.of_row
    threshold = trainer.threshold(found, index)
    rows = data._partitions, of_row, fitted.margins
    task = one_label_task(data.classes)
    held_out, training = (
        each(_tally, *rows, index, side, threshold, task).total() for side in (True, False)
    )
    find_areas = None
    if data._can_gather:
        scored = each(_held_out, *rows, index).joined()
        find_areas = partial(tuple, run(_areas, scored, task).fetch())
    model = trainer.model(fitted, threshold)
    return Fold(
        rows=np.empty(0, np.int64),
        metrics=held_out.metrics(find_areas),
        train_metrics=training.metrics(),
        report=fitted.report,
        penalty=fitted.penalty,
        threshold=threshold,
        model=lambda: model,
    )


def _tally(
    partition: Partition,
    of_row: Ids,
    margins: Floats,
    fold: int,
    held_out: bool,
    threshold: float,
    task: Task,
) -> Tally:
    rows = (of_row == fold) == held_out
    chances = task.probabilities(margins[rows])
    return tally(task, partition.codes[rows], task.decide(chances, threshold), chances)


def _held_out(partition: Partition, of_row: Ids, margins: Floats, fold: int) -> Floats:
    """Return each held-out row's class code, followed by its probabilities."""
    rows = of_row == fold
    return np.column_stack(
        [
            partition.codes[rows],
            one_label_task(range(max(margins.shape[1], 2))).probabilities(margins[rows]),
        ]
    )


def _areas(scored: Floats, task: Task) -> tuple[float, float]:
    return areas(task, scored[:, 0].astype(np.int32), scored[:, 1:])
