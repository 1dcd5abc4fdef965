"""Try an update on inner folds of the new rows, to settle what those rows cannot show in a fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lrcore.core.fit_report import FitReport
from lrcore.core.shards import Shard
from lrcore.core.sparse import added, times_rows
from lrcore.core.types import Codes, Floats, Picked
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.train.blend import score_held_out
from lrcore.train.inner_folds import InnerFolds
from lrcore.train.learner import MarginsOf, Training, linear_margins
from lrcore.train.updating import Update

__all__ = ["rough", "trial_folds", "tried"]

_MOST_FOLDS, _ROWS, _MOST_MARGINS = 2, 1500, 2**22
_ROUGH_TOL = 1e-2
# The loss that speaks for taking the whole correction, against none.
_TRUST = 2.0
# With no rows of old classes to go by, the new classes get this share of their own rows.
_OWN_SHARE = 0.85
_CLEAR_LEAD = 0.01  # so that rows which tie at the cut are not left to rounding


def trial_folds(training: Training) -> tuple[Iterator[Training], InnerFolds]:
    """Return the trainings of a few inner folds, and the held-out rows to score."""
    folds = InnerFolds.of(training, _ROWS, _ROWS)
    folds = replace(folds, used=folds.used[:_MOST_FOLDS])
    sample = folds.sample(2 * _ROWS, _MOST_MARGINS // training.rows.task.width)
    return map(training.within, folds.masks()), sample


def rough(options: SolverOptions) -> SolverOptions:
    return replace(options, tol=max(options.tol, _ROUGH_TOL))


def tried(
    update_of: Callable[[Training], Update],
    training: Training,
    penalty: float,
    options: SolverOptions,
) -> tuple[Update, Parameters, FitReport]:
    """Return the update of all the rows, and its parameters as the trials settle them."""
    task, update = training.rows.task, update_of(training)
    inner, sample = trial_folds(training)
    trials = [
        (own.parts(penalty, rough(options))[0], own.norm_scale) for own in map(update_of, inner)
    ]
    scorers: list[MarginsOf] = [partial(_margins, *own) for own in trials]
    parts, report = update.parts(penalty, options)
    if not (runs := score_held_out(training, scorers, sample, lambda rows: rows)):
        return update, _joined(parts, 1), report
    truth = np.concatenate([run.truth for run in runs])
    weights = np.concatenate([run.weights for run in runs])
    base, correction = np.concatenate([run.margins for run in runs], axis=1)
    weights /= weights.mean()

    def loss(part: float) -> float:
        losses = task.row_losses(truth, base + part * correction)
        return float((weights * losses).sum()) + _TRUST * (1 - part) ** 2

    # Where most features are noise, the correction fits them, and only a part of it is of use.
    part = min(np.linspace(1, 0, 11).tolist(), key=loss)
    table, bias = _joined(parts, part)
    n_old = update.earlier.n_old_classes
    if task.is_softmax and options.bias and (truth >= n_old).any():
        # The new classes have not met the old rows. Their level is found in the trials, and moved
        # by as much as having all the rows moves them.
        theirs = np.mean([update.of_mean_row(*_joined(own, part)) for own, _ in trials], axis=0)
        moved = update.of_mean_row(table, bias) - theirs
        bias[n_old:] += _level(truth, weights, base + part * correction, update)
        bias[n_old:] -= moved[n_old:] - moved[:n_old].mean()
    return update, (table, bias), report


def _joined(parts: list[Parameters], part: float) -> Parameters:
    (weights, bias), (change, shift) = parts
    return added(times_rows(change, part), weights, reuse=True), bias + part * shift


def _margins(
    parts: list[Parameters], norm_scale: Floats | None, shard: Shard, rows: Picked
) -> Floats:
    return np.array([linear_margins(own, norm_scale, shard, rows) for own in parts])


def _level(truth: Codes, weights: Floats, margins: Floats, update: Update) -> float:
    """Find where the new classes would be predicted as often as they occur, in all rows so far.

    The new rows of an old class stand for its old rows. For a class that has none, it is a guess.
    """
    n_old = update.earlier.n_old_classes
    is_new, (old, new) = truth >= n_old, np.split(margins, [n_old], axis=1)
    lags = old.max(axis=1) - new.max(axis=1)
    sizes = np.bincount(truth, weights, n_old)
    missing = np.count_nonzero(sizes[:n_old] == 0) / n_old
    old_class = update.times * weights.sum() / n_old
    counts = weights * (
        1 + np.where(is_new, missing * (1 / _OWN_SHARE - 1), old_class / sizes[truth])
    )
    order = np.argsort(lags)
    last = np.cumsum(counts[order]).searchsorted(weights[is_new].sum() * (1 - 1e-9))
    return float(lags[order[last : last + 2]].mean() + _CLEAR_LEAD)
