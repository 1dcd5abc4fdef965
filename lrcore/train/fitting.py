"""From a Dataset to Models: weight the features, solve, and fold the weighting into the weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import Matrix
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Mask
from lrcore.io.dataset import Dataset
from lrcore.model.model import Model
from lrcore.model.rows import aligned
from lrcore.model.weights import DenseWeights
from lrcore.solvers.problem import Problem, Solution, SolverOptions
from lrcore.solvers.solve import solve
from lrcore.train.blend import BLEND_ROWS, Blender
from lrcore.train.components import single_words
from lrcore.train.continuing import Continuation
from lrcore.train.weighting import PLAIN_WEIGHTINGS, ColumnStatistics, Weighting

__all__ = [
    "DEFAULT_PENALTY",
    "WEIGHTINGS",
    "Fit",
    "Recipe",
    "build_model",
    "default_weighting",
    "fit_grid",
    "weighting_named",
]

_WEIGHTINGS = {**PLAIN_WEIGHTINGS, "blend": BLEND_ROWS}
WEIGHTINGS = tuple(_WEIGHTINGS)
DEFAULT_PENALTY = 1.0


@dataclass(frozen=True)
class Recipe:
    """What to learn from the training rows, apart from the L2 penalty."""

    weighting: str = "count"
    min_count: int = 1
    l1: float = 0.0
    init: Model | None = None

    def __post_init__(self) -> None:
        weighting_named(self.weighting)
        if self.min_count < 1:
            raise UsageError(f"min_count must be 1 or more, not {self.min_count}")
        if self.weighting == "blend" and self.l1:
            raise UsageError(
                "l1 cannot make a blend small, as naive Bayes gives every feature a weight; "
                "use the weighting nb, or a min_count"
            )


@dataclass(frozen=True, eq=False)
class Fit:
    """One fitted model. `margins` is (n_rows, width) and covers the held-out rows too."""

    margins: Floats
    report: FitReport
    penalty: float
    model: Callable[[], Model]
    """Builds the Model. A search over penalties needs few of them."""


def weighting_named(name: str) -> Weighting:
    if name not in WEIGHTINGS:
        raise UsageError(f"weighting must be one of {', '.join(WEIGHTINGS)}, not {name!r}")
    return _WEIGHTINGS[name]


def default_weighting(data: Dataset, options: SolverOptions, l1: float, init: Model | None) -> str:
    """Choose the weighting for a user who named none."""
    if init is not None:
        return _weighting_of(init)
    if not data.from_text or options.solver == "gd":
        return "count"
    return "nb" if l1 else "blend"


def _weighting_of(model: Model) -> str:
    """Name the weighting that a model records, or else the first that gives its kind of rows."""
    fitting = [name for name, weighting in _WEIGHTINGS.items() if weighting.gives_rows_of(model)]
    recorded = model.settings.get("weighting")
    return str(recorded) if recorded in fitting else fitting[0]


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
    grid = _Grid(data, strengths, recipe)
    if recipe.weighting in ("count", "binary") and recipe.min_count == 1 and recipe.init is None:
        return grid.fit_together(row_weights, options)
    side_by_side = max(1, min(options.threads, len(row_weights)))
    fold_options = replace(options, threads=options.threads // side_by_side)
    with Workers(side_by_side) as workers:
        return workers.map(partial(grid.fit_fold, options=fold_options), row_weights)


def build_model(
    data: Dataset,
    weighting: Weighting,
    weights: Floats,
    bias: Floats,
    scale: Floats | None,
    report: FitReport,
) -> Model:
    """Fold the column scale into the weights, and leave out the features with no effect."""
    if scale is not None:
        weights = weights * scale[:, np.newaxis]
    norm_scale = scale if weighting.unit_rows else None
    stored = np.flatnonzero(weights.any(axis=1) if norm_scale is None else norm_scale)
    everything = len(stored) == len(weights)
    return Model(
        data.vocabulary if everything else data.vocabulary.take(stored.astype(np.int32)),
        DenseWeights(weights if everything else weights[stored]),
        bias,
        data.task,
        features=data.features,
        from_text=data.from_text,
        presence=weighting.presence,
        norm_scale=None if norm_scale is None else norm_scale[stored],
        report=report,
        columns=data.columns,
    )


class _Grid:
    """The fits of one Dataset under one Recipe."""

    def __init__(self, data: Dataset, penalties: Sequence[float], recipe: Recipe):
        self.data = data
        self.penalties = penalties
        self.recipe = recipe
        self.weighting = weighting_named(recipe.weighting)
        self.matrix = data.matrix.presence() if self.weighting.presence else data.matrix
        blends = self.weighting is BLEND_ROWS
        self.words = single_words(data.vocabulary) if blends else np.empty(0, bool)
        self.continuation = recipe.init and Continuation.of(recipe.init, data, self.weighting)

    def fit_together(
        self, row_weights: Sequence[Floats | None], options: SolverOptions
    ) -> list[list[Fit]]:
        """Where nothing is learnt but the weights, all the folds share one matrix and one solve."""
        problems = [problem for weights in row_weights for problem in self._problems(weights)]
        solutions = iter(self._solve(self.matrix, problems, options))
        return [
            [self._fit(next(solutions), penalty) for penalty in self.penalties] for _ in row_weights
        ]

    def fit_fold(self, row_weights: Floats | None, options: SolverOptions) -> list[Fit]:
        """Learn the weighting from one fold's training rows, and fit them at each penalty."""
        codes, n_classes = self.data.codes, len(self.data.classes)
        statistics = ColumnStatistics.of(self.matrix.presence(), codes, n_classes, row_weights)
        kept = self._kept(statistics)
        scale = self.weighting.column_scale(statistics, kept)
        if self.weighting is BLEND_ROWS:
            blender = Blender(
                self.matrix, self.words, codes, n_classes, self.penalties, self._kept, options
            )
            solutions = blender.fit(row_weights, statistics)
        else:
            start = self.continuation.start(scale) if self.continuation else None
            matrix = self.matrix.scaled(scale, self.weighting.unit_rows)
            solutions = self._solve(matrix, self._problems(row_weights, start), options)
        return [
            self._continued(self._fit(solution, penalty, scale), kept)
            for solution, penalty in zip(solutions, self.penalties, strict=True)
        ]

    def _kept(self, statistics: ColumnStatistics) -> Mask:
        kept = statistics.kept(self.recipe.min_count)
        if self.continuation:
            # The earlier model's features have already earned their place.
            kept |= self.continuation.known & statistics.kept(1)
        return kept

    def _problems(
        self, row_weights: Floats | None, start: tuple[Floats, Floats] | None = None
    ) -> list[Problem]:
        return [Problem(penalty, self.recipe.l1, row_weights, start) for penalty in self.penalties]

    def _solve(
        self, matrix: Matrix, problems: Sequence[Problem], options: SolverOptions
    ) -> list[Solution]:
        return solve(matrix, self.data.codes, self.data.task, problems, options)

    def _fit(self, solution: Solution, penalty: float, scale: Floats | None = None) -> Fit:
        def model() -> Model:
            weights, bias = solution.parameters()
            return build_model(self.data, self.weighting, weights, bias, scale, solution.report)

        return Fit(solution.margins(), solution.report, penalty, model)

    def _continued(self, fit: Fit, refitted: Mask) -> Fit:
        """Add the earlier model's other features, which the held-out rows may have."""
        if not self.continuation:
            return fit
        model = self.continuation.merged(fit.model(), refitted)
        rows = aligned(model, self.data.matrix, self.data.vocabulary)
        return replace(fit, margins=model.weights.times(rows) + model.bias, model=lambda: model)
