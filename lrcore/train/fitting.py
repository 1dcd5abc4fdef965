"""From Rows to Models: the recipe that each weighting names, and the fits that it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import Matrix
from lrcore.core.shards import Shard, Shards
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Floats, Mask
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.holdout import Holdout
from lrcore.data.rows import Rows
from lrcore.model.model import Model
from lrcore.model.rows import aligned
from lrcore.model.settings import Settings
from lrcore.model.weights import weights_of
from lrcore.solvers.problem import SolverOptions
from lrcore.targets.task import OneOfMany
from lrcore.train.bayes import NaiveBayes, telling_scale
from lrcore.train.blend import Purpose, blend
from lrcore.train.continuing import Continuation
from lrcore.train.learner import Learner, Linear, Margins, Picked, Training, Unseen
from lrcore.train.prior import with_vectors
from lrcore.train.regression import Regression, regress
from lrcore.train.weighting import PLAIN_WEIGHTINGS, Weighting
from lrcore.train.withholding import least_support

__all__ = ["DEFAULT_PENALTY", "Fit", "Fitter", "Recipe", "default_weighting", "solver_options"]

DEFAULT_PENALTY = 1.0
_DEFAULT_TOL = {"auto": 1e-6, "gd": 1e-2}
_FEW_ROWS = 1000


@dataclass(frozen=True)
class Recipe:
    """The rows that the weights multiply, and the learners to mix. With none, plain regression."""

    weighting: Weighting
    learners: tuple[Learner, ...] = ()


_RECIPES = {name: Recipe(weighting) for name, weighting in PLAIN_WEIGHTINGS.items()} | {
    "blend": Recipe(
        Weighting(presence=True, unit_rows=True), (Regression(telling_scale), NaiveBayes())
    )
}


@dataclass(frozen=True, eq=False)
class Fit:
    """One fitted model. Its `margins` are those of the Fitter's rows, held out or not."""

    margins: Margins
    report: FitReport
    penalty: float
    model: Callable[[], Model]
    """Builds the Model. A search over penalties needs few of them."""
    unseen: Unseen | None = None


def solver_options(
    settings: Settings, threads: int | None, blend_tol: float = 1e-6
) -> SolverOptions:
    blends = (settings.weighting, settings.solver) == ("blend", "auto")
    default_tol = blend_tol if blends else _DEFAULT_TOL[settings.solver]
    return SolverOptions(
        settings.solver,
        default_tol if settings.tol is None else settings.tol,
        settings.rate,
        settings.max_passes,
        settings.bias,
        thread_count(threads),
        may_prune=blends and settings.tol is None,
    )


class Fitter:
    """Fits some Rows under one set of Settings, with any row weights and at any penalties."""

    def __init__(
        self,
        holdout: Holdout,
        settings: Settings,
        init: Model | None = None,
        threads: int | None = 1,
        recipe: Recipe | None = None,
        rows: Rows | None = None,
    ):
        """`rows` are the holdout's with other columns, if the `recipe` needs such."""
        self._holdout, rows = holdout, holdout.rows if rows is None else rows
        name = default_weighting(rows, settings, init)
        self.settings = replace(settings, weighting=name)
        self._recipe = recipe or _RECIPES[name]
        if self._recipe.learners and settings.l1:
            raise UsageError(
                "l1 cannot make a blend small, as naive Bayes gives every feature a weight; "
                "use the weighting nb, or max_size"
            )
        self._pretrained: Mask | None = None
        if settings.prior is not None:
            if init or not self._recipe.learners:
                raise UsageError(
                    "a prior is one more learner in the default blend of raw text, so it cannot "
                    "be used on ready-made features, or with l1, init, gd or another weighting"
                )
            rows, vectors = with_vectors(rows, str(settings.prior))
            self._recipe = replace(self._recipe, learners=(*self._recipe.learners, vectors))
            self._pretrained = vectors.own
        weighting = self._recipe.weighting
        self.rows = rows.presence() if weighting.presence else rows
        self._continuation = Continuation.of(init, rows.header, weighting) if init else None
        self._options = solver_options(self.settings, threads, _blend_tol(rows))
        n_features = len(rows.header.vocabulary)
        self._least_support = least_support(holdout, n_features, self._options.threads)

    def grid(
        self,
        row_weights: Sequence[Shards[Floats]],
        penalties: Sequence[float],
        purpose: Purpose = "mix",
    ) -> list[list[Fit]]:
        """Fit a model for each fold's row weights and each penalty, indexed [fold][penalty]."""
        if not self._recipe.learners:
            trainings = list(map(self._training, row_weights))
            grid = regress(trainings, penalties, self._options, attrgetter("column_scale"))
            return [self._fits(*fold, penalties) for fold in zip(trainings, grid, strict=True)]

        side_by_side = min(self._options.threads, len(row_weights))
        options = replace(self._options, threads=self._options.threads // side_by_side)

        def fit_fold(weights: Shards[Floats]) -> list[Fit]:
            training = self._training(weights, options.threads if self.rows.is_local else 1)
            blends = blend(self._recipe.learners, training, penalties, options, purpose)
            return self._fits(training, blends, penalties)

        with Workers(side_by_side) as workers:
            return workers.map(fit_fold, row_weights)

    def _training(self, weights: Shards[Floats], threads: int = 1) -> Training:
        known = self._continuation, self._pretrained, self._least_support, threads
        weighting = self._recipe.weighting
        return Training(self.rows, self._holdout, weights, weighting, self.settings, *known)

    def _fits(
        self, training: Training, linears: Sequence[Linear], penalties: Sequence[float]
    ) -> list[Fit]:
        fits = []
        for linear, penalty in zip(linears, penalties, strict=True):
            build = partial(self._model, linear, training.norm_scale)
            fit = Fit(linear.margins, linear.report, penalty, build, linear.unseen)
            if self._continuation:
                # The earlier model's other features join in, and held-out rows may have them.
                fit = self.with_model(fit, self._continuation.merged(build(), training.kept))
            fits.append(fit)
        return fits

    def with_model(self, fit: Fit, model: Model) -> Fit:
        """Put another model in the fit's place."""
        margins = partial(_model_margins, model, self.rows.header.vocabulary)
        return replace(fit, margins=margins, model=lambda: model, unseen=None)

    def _model(self, linear: Linear, norm_scale: Floats | None) -> Model:
        """Leave out the features that have no effect."""
        data, (table, bias) = self.rows.header, linear.parameters()
        used = _has_weight(table) if norm_scale is None else norm_scale != 0
        model = Model(
            data.vocabulary,
            weights_of(table),
            bias,
            data.task,
            features=data.features,
            from_text=data.from_text,
            presence=self._recipe.weighting.presence,
            norm_scale=norm_scale,
            report=linear.report,
            columns=data.columns,
        )
        return model if used.all() else model.take(np.flatnonzero(used), self._options.threads)


def _blend_tol(rows: Rows) -> float:
    """A blend's answers settle long before its regression does, and later under a softmax."""
    if len(rows) < _FEW_ROWS:  # stopping early would save no time that anyone could notice
        return _DEFAULT_TOL["auto"]
    return 1e-3 if isinstance(rows.task, OneOfMany) else 1e-2


def _has_weight(table: Floats | Matrix) -> Mask:
    return np.asarray(
        np.diff(table.indptr) if isinstance(table, Matrix) else table.any(axis=1), bool
    )


def _model_margins(model: Model, vocabulary: Vocabulary, shard: Shard, rows: Picked) -> Floats:
    return model.weights.times(aligned(model, shard.matrix.take(rows), vocabulary)) + model.bias


def default_weighting(rows: Rows, settings: Settings, init: Model | None) -> str:
    """Return the weighting that the user named, or else choose one."""
    if settings.weighting:
        return settings.weighting
    if init is not None:
        # That which the model records, or else the first that gives its kind of rows.
        alike = [name for name, recipe in _RECIPES.items() if recipe.weighting.gives_rows_of(init)]
        recorded = init.settings.get("weighting")
        return str(recorded) if recorded in alike else alike[0]
    if not rows.header.from_text or settings.solver == "gd":
        return "count"
    return "nb" if settings.l1 else "blend"
