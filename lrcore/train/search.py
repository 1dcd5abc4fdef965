"""The search for a penalty, by the loss on held-out folds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lrcore.core.budget import Budget
from lrcore.core.shards import Shard
from lrcore.core.types import Floats
from lrcore.data.folds import Folds
from lrcore.data.holdout import Split
from lrcore.model.penalty_curve import PenaltyCurve
from lrcore.model.settings import Settings
from lrcore.targets.task import Task
from lrcore.train.fitting import Fit
from lrcore.train.learner import MarginsOf

__all__ = ["curve_sums", "planned", "search_penalties"]

# "auto" starts in the middle of this ladder and climbs toward whichever end keeps winning.
_LADDER = [float(f"{digit}e{power}") for power in range(-5, 7) for digit in (1, 3)]
_FIRST_RUNGS = [penalty for penalty in _LADDER if 0.1 <= penalty <= 300]
_LEAST_GAIN = 0.003  # of the held-out loss, for another step to be worth taking


def search_penalties(
    settings: Settings,
    split: Split,
    fit_grid: Callable[[Sequence[float]], list[list[Fit]]],
    sums: Callable[[int, Fit], Floats],
    at_once: int,
) -> tuple[list[Fit], PenaltyCurve]:
    """Return each fold's best fit, and the search's curve.

    A fold's own rows would flatter the penalty that they chose, so other folds choose for it.
    `fit_grid` fits every fold at up to `at_once` penalties. `sums` gives the `curve_sums` of a
    fold's fit. Only these sums and the best fits so far are kept.
    """
    figures: dict[float, Floats] = {}
    losses: dict[float, float] = {}
    best: dict[int, Fit] = {}
    folds = range(split.count)
    judges = [split.within(i) or [other for other in folds if other != i] or [i] for i in folds]

    def least_loss(among: Sequence[int]) -> float:
        return min(sorted(figures), key=lambda penalty: figures[penalty][among, 2].mean())

    while penalties := _untried(settings, losses)[:at_once]:
        grid = fit_grid(penalties)
        for penalty, fits in zip(penalties, zip(*grid, strict=True), strict=True):
            totals, sizes = np.stack([sums(*numbered) for numbered in enumerate(fits)], axis=1)
            figures[penalty] = totals / np.where(sizes > 0, sizes, 1)
            losses[penalty] = float(figures[penalty][:, 2].mean())
            best |= {fold: fits[fold] for fold in folds if least_loss(judges[fold]) == penalty}
        del grid, fits
    accuracy, train_accuracy, loss, train_loss = np.array([figures[p] for p in sorted(figures)]).T
    return [best[fold] for fold in folds], PenaltyCurve(
        penalties=tuple(sorted(figures)),
        best=least_loss(folds),
        accuracy=accuracy,
        train_accuracy=train_accuracy,
        log_loss=loss,
        train_log_loss=train_loss,
    )


def planned(memory: int | str | None, settings: Settings, folds: object, validates: bool) -> Budget:
    """Return the Budget of a fit, or of a cross-validation, with what it will fit together."""
    penalties = len(_untried(settings, {})) if settings.searches_penalty else 1
    n_folds = folds if isinstance(folds, int) else 5
    return replace(
        Budget.of(memory), plan=(n_folds if validates or penalties > 1 else 1, penalties)
    )


def curve_sums(
    shard: Shard, weights: Floats, folds: Folds, fold: int, margins: MarginsOf, task: Task
) -> Floats:
    """Return four sums, above what each is divided by.

    They are the right answers on the held-out and on the training rows, and then the two losses.
    The penalty is judged by the loss that training lowers, so row weights count in the losses.
    """
    sides = np.array([folds.held_out(fold), folds.training(fold)])
    weighted = sides * weights
    right, losses = np.full((2, len(weights)), np.nan)
    for rows in shard.runs(np.arange(len(weights)), task.width):
        scores, truth = margins(shard, rows), shard.codes[rows]
        if not task.is_number:
            right[rows] = task.is_right(truth, task.likeliest(scores))
        losses[rows] = task.row_losses(truth, scores)
    totals = [*(sides * right).sum(axis=1), *np.einsum("sr,r->s", weighted, losses)]
    return np.array([totals, [*sides.sum(axis=1), *weighted.sum(axis=1)]])


def _untried(settings: Settings, losses: dict[float, float]) -> list[float]:
    """Return the penalties to fit next, given the held-out loss of those fitted so far."""
    listed = settings.penalty if isinstance(settings.penalty, tuple) else _FIRST_RUNGS
    left = [penalty for penalty in listed if penalty not in losses]
    if left or listed is not _FIRST_RUNGS:
        return left
    for ladder in (_LADDER, _LADDER[::-1]):
        *_, inner, edge = (penalty for penalty in ladder if penalty in losses)
        if (
            losses[edge] == min(losses.values())
            and losses[edge] < (1 - _LEAST_GAIN) * losses[inner]
        ):
            return list(ladder[ladder.index(edge) + 1 :][:2])
    return []
