"""Fits under a user's settings, on all the rows or fold by fold, and the search for a penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.progress import progress
from lrcore.core.simd import kernels
from lrcore.core.task import Task
from lrcore.core.types import Floats, Mask, Offsets, Threshold
from lrcore.features.text import require_same_features
from lrcore.io.dataset import Dataset
from lrcore.metrics.folds import Folds
from lrcore.metrics.penalty_curve import PenaltyCurve
from lrcore.metrics.thresholds import choose_threshold
from lrcore.model.model import Model
from lrcore.train.fitting import Fit, Recipe, default_weighting, fit_grid
from lrcore.train.settings import Settings

__all__ = [
    "TOO_FEW_CLASSES",
    "FoldFits",
    "Trainer",
    "likeliest",
    "penalties_to_try",
    "search_penalties",
]

AnyFit = TypeVar("AnyFit")

TOO_FEW_CLASSES = "training needs rows of at least two classes with a weight above zero"

# "auto" starts in the middle of this ladder and climbs toward whichever end keeps winning.
_LADDER = [float(f"{digit}e{power}") for power in range(-5, 7) for digit in (1, 3)]
_FIRST_RUNGS = [penalty for penalty in _LADDER if 0.1 <= penalty <= 300]
_LEAST_GAIN = 0.003  # of the held-out loss, for another step to be worth taking


def penalties_to_try(settings: Settings, losses: dict[float | None, float]) -> list[float | None]:
    """Return the penalties to fit next, given the held-out loss of those fitted so far."""
    if settings.penalty != "auto":
        listed = settings.penalty if isinstance(settings.penalty, tuple) else [settings.penalty]
        return [] if losses else list(listed)  # type: ignore[arg-type]
    if not losses:
        return list(_FIRST_RUNGS)
    for ladder in (_LADDER, _LADDER[::-1]):
        *_, inner, edge = (penalty for penalty in ladder if penalty in losses)
        if (
            losses[edge] == min(losses.values())
            and losses[edge] < (1 - _LEAST_GAIN) * losses[inner]
        ):
            return list(ladder[ladder.index(edge) + 1 :][:2])
    return []


def search_penalties(
    settings: Settings,
    fit_grid: Callable[[list[float | None]], list[list[AnyFit]]],
    score: Callable[[int, AnyFit], Sequence[float]],
) -> tuple[list[AnyFit], PenaltyCurve | None]:
    """Return each fold's fit at the penalty of the least held-out loss, and the search's curve.

    `fit_grid` fits every fold at some penalties. `score` takes a fold's number and its fit, and
    gives the held-out and the training accuracy, then the two losses.
    """
    fits: dict[float | None, Sequence[AnyFit]] = {}
    figures: dict[float | None, Floats] = {}
    losses: dict[float | None, float] = {}
    while penalties := penalties_to_try(settings, losses):
        grid = fit_grid(penalties)
        if not settings.searches_penalty:
            return [fit for (fit,) in grid], None
        scores = np.array([[score(fold, fit) for fit in row] for fold, row in enumerate(grid)])
        for column, penalty in enumerate(penalties):
            fits[penalty] = [row[column] for row in grid]
            figures[penalty] = scores[:, column]
            losses[penalty] = float(figures[penalty][:, 2].mean())
    curve = _penalty_curve(figures)
    return list(fits[curve.best]), curve


def likeliest(margins: Floats) -> Any:
    """Return the code of each row's likeliest class."""
    return margins[:, 0] > 0 if margins.shape[1] == 1 else margins.argmax(axis=1)


def _penalty_curve(figures: dict[Any, Floats]) -> PenaltyCurve:
    penalties = sorted(figures)
    accuracy, train_accuracy, loss, train_loss = np.array([figures[p] for p in penalties]).T
    return PenaltyCurve(
        penalties=tuple(penalties),
        best=penalties[loss.mean(axis=0).argmin()],
        accuracy=accuracy,
        train_accuracy=train_accuracy,
        log_loss=loss,
        train_log_loss=train_loss,
    )


@dataclass(frozen=True, eq=False)
class FoldFits:
    """Each fold's fit, at the best penalty if there were several."""

    task: Task
    folds: Folds
    fits: list[Fit]
    penalty_curve: PenaltyCurve | None = None

    @cached_property
    def held_out(self) -> list[Offsets]:
        return [np.flatnonzero(self.folds.of_row == fold) for fold in range(self.folds.count)]

    @cached_property
    def probabilities(self) -> Floats:
        """Every row's probabilities, from the fit that did not see it."""
        margins = np.empty_like(self.fits[0].margins)
        for rows, fit in zip(self.held_out, self.fits, strict=True):
            margins[rows] = fit.margins[rows]
        return self.task.probabilities(margins)


class Trainer:
    """One Dataset and the settings to fit it under."""

    def __init__(self, data: Dataset, settings: Settings, init: Model | None, threads: int | None):
        settings.require_classes(len(data.classes))
        if init is not None:
            require_same_features(init.features, data.features)
            if data.from_text and init.features is None:
                raise UsageError("the model to continue from was trained on features, not raw text")
        self.data = data
        self.continues = init is not None
        self._options = settings.solver_options(threads)
        weighting = settings.weighting or default_weighting(data, self._options, settings.l1, init)
        self._recipe = Recipe(weighting, settings.min_count, settings.l1, init)
        self.settings = replace(settings, weighting=weighting)

    def fit(self, search: FoldFits | None) -> Fit:
        """Fit all the rows, at the penalty that the search found if there was one."""
        penalty = search.fits[0].penalty if search else penalties_to_try(self.settings, {})[0]
        weights = self._with_class_weights(self.data.row_weights)
        with progress("fitting"):
            return fit_grid(self.data, [weights], [penalty], self._recipe, self._options)[0][0]

    def fit_folds(self, folds: Folds) -> FoldFits:
        """Fit every fold at every penalty, and keep the penalty of the least held-out log loss."""
        own = 1.0 if self.data.row_weights is None else self.data.row_weights
        training = [
            self._with_class_weights(own * (folds.of_row != fold)) for fold in range(folds.count)
        ]
        fit = partial(fit_grid, self.data, training, recipe=self._recipe, options=self._options)
        with progress("cross-validating"):
            return FoldFits(
                self.data.task,
                folds,
                *search_penalties(self.settings, fit, self._fold_scorer(folds)),
            )

    def threshold(self, search: FoldFits | None, rows: Offsets | slice = slice(None)) -> Threshold:
        """Return the given threshold, or choose one on these rows' out-of-fold probabilities."""
        settings = self.settings
        if search is None or not settings.searches_threshold:
            return 0.5 if settings.threshold is None else float(settings.threshold)
        return choose_threshold(
            self.data.task,
            self.data.codes[rows],
            search.probabilities[rows],
            min_precision=settings.min_precision,
            min_recall=settings.min_recall,
        )

    def model(self, fit: Fit, threshold: Threshold) -> Model:
        """Build the fit's Model, with the settings that would give it again."""
        used = {**self.settings.to_json(), "penalty": fit.penalty}
        return replace(fit.model(), threshold=threshold, settings=used)

    def _with_class_weights(self, weights: Floats | None) -> Floats | None:
        weights = self.settings.row_weights(self.data.codes, self.data.classes, weights)
        if np.count_nonzero(np.bincount(self.data.codes, weights)) < 2:
            raise InputError(TOO_FEW_CLASSES)
        return weights

    def _fold_scorer(self, folds: Folds) -> Callable[[int, Fit], tuple[float, ...]]:
        """Make a function from a fold's fit to its row of the penalty curve."""
        codes = self.data.codes
        # The penalty is judged by the loss that training lowers, so weights count here too.
        weights = self._with_class_weights(self.data.row_weights)
        weights = np.ones(len(codes)) if weights is None else weights

        @lru_cache(maxsize=1)
        def sides(fold: int) -> list[tuple[Mask, int, Floats]]:
            """For the held-out rows and the others: which, how many, and their share of a mean."""
            masks = (folds.of_row == fold, folds.of_row != fold)
            return [(rows, int(rows.sum()), _shares(weights * rows)) for rows in masks]

        def score(fold: int, fit: Fit) -> tuple[float, ...]:
            right = likeliest(fit.margins) == codes
            losses = self.data.task.row_losses(codes, fit.margins)[:, np.newaxis]
            return (
                *(np.count_nonzero(right & rows) / count for rows, count, _ in sides(fold)),
                *(kernels.inner(losses, shares) for *_, shares in sides(fold)),
            )

        return score


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights / (weights.sum() or 1.0)
    return shares[:, np.newaxis]
