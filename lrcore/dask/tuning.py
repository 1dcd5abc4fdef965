"""Fits under a user's settings, on all the rows or fold by fold."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from lrcore.api.estimator import LogisticRegression
from lrcore.core.errors import InputError, UsageError
from lrcore.core.task import one_label_task
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Ids
from lrcore.dask.dataset import Dataset, Partition
from lrcore.dask.fitting import ClusterFit, fit_penalties
from lrcore.dask.folds import ClusterFolds
from lrcore.dask.graph import Parts, each, run
from lrcore.dask.rows import TrainingRows
from lrcore.features.text import require_same_features
from lrcore.metrics.penalty_curve import PenaltyCurve
from lrcore.metrics.thresholds import choose_threshold
from lrcore.model.model import Model
from lrcore.train.fitting import Recipe, default_weighting
from lrcore.train.search import TOO_FEW_CLASSES, likeliest, penalties_to_try, search_penalties
from lrcore.train.settings import Settings

__all__ = ["ClusterFoldFits", "ClusterTrainer", "require_supported"]

# On small data a pass is mostly waiting for the scheduler, so several fits run at once. On large
# data one keeps the workers busy, and each further one might need its own copy of the values.
_MOST_FITS_AT_ONCE = 6
_MOST_ENTRIES_AT_ONCE = 2**28


def require_supported(model: LogisticRegression) -> None:
    """Refuse the settings that a cluster cannot honour."""
    if not isinstance(model, LogisticRegression):
        raise UsageError("a cluster trains an lrcore.LogisticRegression, and no other model")
    settings = model._settings
    refused = {"l1": settings.l1, "the solver gd": settings.solver == "gd", "init": model._init}
    for name, used in refused.items():
        if used:
            raise UsageError(f"{name} is not available on a cluster; leave it out, or fit locally")


@dataclass(frozen=True, eq=False)
class ClusterFoldFits:
    """Each fold's fit, at the best penalty if there were several."""

    folds: ClusterFolds
    fits: list[ClusterFit]
    penalty_curve: PenaltyCurve | None

    @cached_property
    def probabilities(self) -> Parts[Floats]:
        """Every row's probabilities, from the fit that did not see it."""
        return each(_out_of_fold, self.folds.of_row, *(fit.margins for fit in self.fits))


class ClusterTrainer:
    """One Dataset on a cluster, and the settings to fit it under."""

    def __init__(self, model: LogisticRegression, data: Dataset):
        require_supported(model)
        if not isinstance(data, Dataset):
            raise UsageError(f"expected data from lrcore.dask.read, not {type(data).__name__}")
        settings = model._settings
        settings.require_classes(len(data.classes))
        require_same_features(model._features, data.features)
        features = data.features or model._features
        self.data = data = replace(data, _header=replace(data._header, features=features))

        at_once = min(_MOST_FITS_AT_ONCE, 1 + _MOST_ENTRIES_AT_ONCE // (1 + data._n_entries))
        self._options = settings.solver_options(at_once)
        weighting = settings.weighting or default_weighting(data._header, self._options, 0, None)
        self._recipe = Recipe(weighting, settings.min_count)
        self.settings = replace(settings, weighting=weighting)
        if weighting == "blend":
            data._require_gathering("the weighting blend", "use the weighting nb or tfidf")
        if settings.searches_threshold:
            data._require_gathering("choosing a threshold", "choose it on a sample, and give it")

    def fit(self, search: ClusterFoldFits | None) -> ClusterFit:
        """Fit all the rows, at the penalty that the search found if there was one."""
        penalty = search.fits[0].penalty if search else penalties_to_try(self.settings, {})[0]
        return fit_penalties(self.data, self._all_rows, [penalty], self._recipe, self._options)[0]

    def fit_folds(self, folds: ClusterFolds) -> ClusterFoldFits:
        """Fit every fold at every penalty, and keep the penalty of the least held-out log loss."""
        own = self._own_rows
        training = [self._balanced(own.without(folds.of_row, fold)) for fold in range(folds.count)]
        at_once = min(self._options.threads, folds.count)
        options = replace(self._options, threads=self._options.threads // at_once)

        def fit_grid(penalties: list[float | None]) -> list[list[ClusterFit]]:
            def fit_fold(rows: TrainingRows) -> list[ClusterFit]:
                return fit_penalties(self.data, rows, penalties, self._recipe, options)

            with Workers(at_once) as workers:
                return workers.map(fit_fold, training)

        found = search_penalties(self.settings, fit_grid, partial(self._curve_row, folds))
        return ClusterFoldFits(folds, *found)

    def threshold(self, search: ClusterFoldFits | None, fold: int | None = None) -> float:
        """Return the given threshold, or choose one on the out-of-fold scores outside `fold`."""
        settings = self.settings
        if search is None or not settings.searches_threshold:
            return 0.5 if settings.threshold is None else float(settings.threshold)
        scored = search.probabilities.joined(), search.folds.of_row.joined()
        return run(_threshold, self.data._gathered_codes(), *scored, fold, settings).fetch()

    def model(self, fit: ClusterFit, threshold: float) -> Model:
        """Return the fit's Model, with the settings that would give it again."""
        used = {**self.settings.to_json(), "penalty": fit.penalty}
        return replace(fit.model(), threshold=threshold, settings=used)

    @cached_property
    def _own_rows(self) -> TrainingRows:
        data = self.data
        weights = each(_own_weights, data._partitions)
        n_features = len(data._header.vocabulary)
        return TrainingRows(data._partitions, weights, n_features, len(data.classes))

    @cached_property
    def _all_rows(self) -> TrainingRows:
        return self._balanced(self._own_rows)

    def _balanced(self, rows: TrainingRows) -> TrainingRows:
        """Multiply the rows' own weights by those of their classes."""
        weighted = rows.partitions, rows.row_weights
        totals = each(_class_totals, *weighted, rows.n_classes).total()
        factors = self.settings.class_factors(self.data.classes, totals)
        if np.count_nonzero(totals * factors) < 2:
            raise InputError(TOO_FEW_CLASSES)
        return replace(rows, row_weights=each(_with_class_weights, *weighted, factors))

    def _curve_row(self, folds: ClusterFolds, fold: int, fit: ClusterFit) -> list[float]:
        """Return the held-out and the training accuracy, and then the two weighted losses."""
        rows = self.data._partitions, self._all_rows.row_weights, folds.of_row
        sums, sizes = each(_curve_sums, *rows, fit.margins, fold).total()
        figures: list[float] = (sums / np.where(sizes > 0, sizes, 1)).tolist()
        return figures


def _own_weights(partition: Partition) -> Floats:
    return partition.row_weights


def _class_totals(partition: Partition, weights: Floats, n_classes: int) -> Floats:
    return np.bincount(partition.codes, weights, n_classes).astype(np.float64)


def _with_class_weights(partition: Partition, weights: Floats, factors: Floats) -> Floats:
    return factors[partition.codes] * weights


def _curve_sums(
    partition: Partition, weights: Floats, of_row: Ids, margins: Floats, fold: int
) -> Floats:
    """Return the four sums of a row of the penalty curve, above what each is divided by."""
    sides = of_row == fold, of_row != fold
    right = likeliest(margins) == partition.codes
    losses = (
        one_label_task(range(max(margins.shape[1], 2))).row_losses(partition.codes, margins)
        * weights
    )
    figures = [(right, np.ones(len(right))), (losses, weights)]
    return np.array([[top[s].sum(), bottom[s].sum()] for top, bottom in figures for s in sides]).T


def _out_of_fold(of_row: Ids, *fold_margins: Floats) -> Floats:
    margins = np.empty_like(fold_margins[0])
    for fold, own in enumerate(fold_margins):
        margins[of_row == fold] = own[of_row == fold]
    return one_label_task(range(max(margins.shape[1], 2))).probabilities(margins)


def _threshold(
    codes: Ids, chances: Floats, of_row: Ids, fold: int | None, settings: Settings
) -> float:
    rows = slice(None) if fold is None else of_row != fold
    limits = {"min_precision": settings.min_precision, "min_recall": settings.min_recall}
    return choose_threshold(one_label_task((0, 1)), codes[rows], chances[rows], **limits)
