"""From a Dataset to Models: weight the features, solve, and fold the weighting into the weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcore._threads import Workers
from lrcore._types import Floats, Mask
from lrcore.data.dataset import Dataset
from lrcore.errors import UsageError
from lrcore.train.continuing import Continuation
from lrcore.train.explain import aligned
from lrcore.train.model import Model
from lrcore.train.problem import FitReport, Problem, Solution, SolverOptions
from lrcore.train.solve import solve
from lrcore.train.weighting import PLAIN_WEIGHTINGS, ColumnStatistics, Weighting

__all__ = ["WEIGHTINGS", "Fit", "Recipe", "default_weighting", "fit_grid"]

WEIGHTINGS = tuple(PLAIN_WEIGHTINGS)
DEFAULT_PENALTY = 1.0


@dataclass(frozen=True)
class Recipe:
    """What to learn from the training rows, apart from the L2 penalty."""

    weighting: str = "count"
    min_count: int = 1
    l1: float = 0.0
    init: Model | None = None

    def __post_init__(self) -> None:
        if self.weighting not in WEIGHTINGS:
            choices = ", ".join(WEIGHTINGS)
            raise UsageError(f"weighting must be one of {choices}, not {self.weighting!r}")
        if self.min_count < 1:
            raise UsageError(f"min_count must be 1 or more, not {self.min_count}")


@dataclass(frozen=True, eq=False)
class Fit:
    """One fitted model. `margins` is (n_rows, width) and covers the held-out rows too."""

    margins: Floats
    report: FitReport
    penalty: float
    model: Callable[[], Model]
    """Builds the Model. A search over penalties needs few of them."""


def default_weighting(data: Dataset, options: SolverOptions, l1: float, init: Model | None) -> str:
    """Choose the weighting for a user who named none."""
    if init is not None:
        if init.norm_scale is not None:
            return "tfidf"
        return "binary" if init.presence else "count"
    return "nb" if data.from_text and options.solver == "auto" else "count"


def fit_grid(
    data: Dataset,
    row_weights: Sequence[Floats | None],
    penalties: Sequence[float | None],
    recipe: Recipe,
    options: SolverOptions,
) -> list[list[Fit]]:
    """Fit a model for each fold's row weights and each penalty, indexed [fold][penalty].

    Nothing is learnt from a row of weight 0. A penalty of None is the weighting's default.
    """
    strengths = [DEFAULT_PENALTY if penalty is None else penalty for penalty in penalties]
    weighting = PLAIN_WEIGHTINGS[recipe.weighting]
    if weighting.learn_scale is None and recipe.min_count == 1 and recipe.init is None:
        return _fit_together(data, row_weights, strengths, weighting, recipe.l1, options)

    presence = data.matrix.presence()
    continuation = recipe.init and Continuation.of(recipe.init, data, weighting)
    side_by_side = min(options.threads, len(row_weights))
    fold_options = replace(options, threads=options.threads // side_by_side)

    def fit_fold(weights: Floats | None) -> list[Fit]:
        statistics = ColumnStatistics.of(presence, data.codes, len(data.classes), weights)
        kept = statistics.kept(recipe.min_count)
        if continuation:
            kept |= continuation.known & statistics.kept(1)
        scale = weighting.column_scale(statistics, kept)
        matrix = (presence if weighting.presence else data.matrix).scaled(
            scale, weighting.unit_rows
        )
        start = continuation.start(scale) if continuation else None
        problems = [Problem(penalty, recipe.l1, weights, start) for penalty in strengths]
        solutions = solve(matrix, data.codes, len(data.classes), problems, fold_options)
        fits = [
            _fit(data, weighting, scale, solution, penalty)
            for solution, penalty in zip(solutions, strengths, strict=True)
        ]
        return [_continued(data, fit, continuation, kept) for fit in fits] if continuation else fits

    with Workers(side_by_side) as workers:
        return workers.map(fit_fold, row_weights)


def _fit_together(
    data: Dataset,
    row_weights: Sequence[Floats | None],
    penalties: Sequence[float],
    weighting: Weighting,
    l1: float,
    options: SolverOptions,
) -> list[list[Fit]]:
    """Where the weighting learns nothing, all the folds share one matrix and one solve."""
    matrix = data.matrix.presence() if weighting.presence else data.matrix
    problems = [Problem(penalty, l1, weights) for weights in row_weights for penalty in penalties]
    solutions = iter(solve(matrix, data.codes, len(data.classes), problems, options))
    return [
        [_fit(data, weighting, None, next(solutions), penalty) for penalty in penalties]
        for _ in row_weights
    ]


def _fit(
    data: Dataset, weighting: Weighting, scale: Floats | None, solution: Solution, penalty: float
) -> Fit:
    build = partial(_folded_model, data, weighting, scale, solution)
    return Fit(solution.margins, solution.report, penalty, build)


def _folded_model(
    data: Dataset, weighting: Weighting, scale: Floats | None, solution: Solution
) -> Model:
    """Fold the column scale into the weights, and leave out the features that have no effect."""
    weights, bias = solution.parameters()
    if scale is not None:
        weights = weights * scale[:, np.newaxis]
    norm_scale = scale if weighting.unit_rows else None
    stored = np.flatnonzero(weights.any(axis=1) if norm_scale is None else norm_scale)
    everything = len(stored) == len(weights)
    return Model(
        data.vocabulary if everything else data.vocabulary.take(stored.astype(np.int32)),
        weights if everything else weights[stored],
        bias,
        data.classes,
        features=data.features,
        from_text=data.from_text,
        presence=weighting.presence,
        norm_scale=None if norm_scale is None else norm_scale[stored],
        report=solution.report,
    )


def _continued(data: Dataset, fit: Fit, continuation: Continuation, refitted: Mask) -> Fit:
    model = continuation.merged(fit.model(), refitted)
    margins = aligned(model, data.matrix, data.vocabulary).times(model.weights) + model.bias
    return replace(fit, margins=margins, model=lambda: model)
