"""From Rows to Models, by a Recipe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from lrcore.core.budget import Budget
from lrcore.core.fit_report import FitReport
from lrcore.core.shards import Shard, Shards
from lrcore.core.sparse import compacted, has_weight
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Floats, Mask, Offsets, Picked, Singles
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset
from lrcore.data.footprint import Footprint
from lrcore.data.holdout import Holdout
from lrcore.data.rows import Rows
from lrcore.model.counts import Counts
from lrcore.model.model import Model
from lrcore.model.rows import aligned
from lrcore.model.settings import Settings
from lrcore.model.weights import DenseWeights, weights_of
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.targets.task import Task
from lrcore.train.blend import Purpose, blend, expected_inner_folds
from lrcore.train.continuing import Continuation
from lrcore.train.learner import Linear, MarginsOf, Training, Unseen, common_features
from lrcore.train.numbers import check_scale, fitted_curves, fitted_task, with_scaled_numbers
from lrcore.train.recipe import Recipe
from lrcore.train.regression import regress
from lrcore.train.rehearsing import Earlier, counts_of, rehearsed
from lrcore.train.trials import tried
from lrcore.train.updating import Update, is_correctable, needs_fresh_fit
from lrcore.train.withholding import withheld

__all__ = ["DEFAULT_PENALTY", "Fit", "Fitter", "solver_options"]

DEFAULT_PENALTY = 1.0
_DEFAULT_TOL = {"auto": 1e-6, "gd": 1e-2}
_FEW_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Fit:
    """One fitted model. Its `margins` are those of the Fitter's rows, held out or not."""

    margins: MarginsOf
    report: FitReport
    penalty: float
    model: Callable[[], Model]
    """Builds the Model. A search over penalties needs few of them."""
    unseen: Unseen | None = None
    old_rows: Floats | float = 0.0
    """For shrinking an update: about how many earlier rows had each of the model's features."""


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
        budget: Budget | None = None,
    ):
        self._holdout, self._recipe = holdout, Recipe.of(holdout.rows, settings, init)
        self.rows, self.settings = self._recipe.rows, replace(settings, weighting=self._recipe.name)
        options = solver_options(self.settings, threads, _blend_tol(self.rows))
        self._options = replace(options, is_compact=not self.rows.header.is_whole)
        self._budget = budget or Budget()
        self._withheld = withheld(holdout, self._options.threads)
        self._continuation, self._updates = None, init is not None and settings.solver != "gd"
        if init is not None:
            header = with_scaled_numbers(self.rows, init.schema.curves).header
            self._continuation = Continuation.of(init, header, self._recipe.weighting)
        self.old = self._continuation.old if self._continuation else None
        """The earlier model, with any new classes."""
        self.rows = self.rows.with_task(self._task(self.rows.shards.map(attrgetter("row_weights"))))
        check_scale(self.rows, is_inherited=init is not None)
        self._needed_rows, self._init = cache(self._rows_to_keep), init

    def grid(
        self,
        row_weights: Sequence[Shards[Floats]],
        penalties: Sequence[float],
        purpose: Purpose = "mix",
    ) -> list[list[Fit]]:
        """Fit a model for each fold's row weights and each penalty, indexed [fold][penalty]."""
        # Plain regressions of one matrix are fitted together. Each fold scales numbers its own way.
        has_numbers = self.rows.header.schema.numbers or self.rows.task.is_number
        is_shared = not (self._recipe.mixes or has_numbers)
        batches = [row_weights] if is_shared else [[weights] for weights in row_weights]
        side_by_side = min(
            self._affordable(len(row_weights), len(penalties), purpose), len(batches)
        )
        options = replace(self._options, threads=self._options.threads // side_by_side)
        threads = options.threads if self.rows.is_local and not is_shared else 1

        def fit_batch(batch: Sequence[Shards[Floats]]) -> list[list[Fit]]:
            trainings = [self._training(weights, threads) for weights in batch]
            if self._updates:
                return [
                    [self._updated(own, options, each) for each in penalties] for own in trainings
                ]
            grid = self._learnt(trainings, penalties, options, purpose)
            return [
                list(map(partial(self._fit, training), linears, penalties))
                for training, linears in zip(trainings, grid, strict=True)
            ]

        with Workers(side_by_side) as workers:
            return [fits for found in workers.map(fit_batch, batches) for fits in found]

    def needed_texts(self, features: Offsets) -> Floats:
        """Return how many texts each of these features needs to be in a model."""
        known = self._continuation.known if self._continuation else None
        of_all = self._needed_rows(len(self.rows.header.vocabulary if known is None else known))
        needed = np.ones(len(features)) if of_all is None else of_all[features].astype(np.float64)
        return needed if known is None else needed * ~known[features]

    def _affordable(self, folds: int, penalties: int, purpose: Purpose) -> int:
        """Return how many folds may be fitted side by side."""
        rows, budget, most = self.rows, self._budget, min(self._options.threads, folds)
        if (shard := rows.shards.only) is None or (most == 1 and not budget.given):
            return most
        old, schema, matrix = self._init, rows.header.schema, shard.matrix
        made_up = (old.rows or 0) if old and old.counts and self._keeps_counts else 0
        blends = self._recipe.mixes and not made_up
        inner = expected_inner_folds(self._holdout, purpose) if blends else 1
        fit = Footprint(rows.task, schema.is_table, len(rows), matrix.n_features, inner)
        fit = fit.updating(matrix, len(old.vocabulary), made_up) if old else fit
        budget.require(fit.bytes(folds, penalties), fit)
        held = 0 if matrix.is_on_disk else matrix.nbytes
        while most > 1 and fit.bytes(folds, penalties, most) + (1 + most) * held > budget.total:
            most -= 1
        return most

    def _learnt(
        self,
        trainings: Sequence[Training],
        penalties: Sequence[float],
        options: SolverOptions,
        purpose: Purpose,
    ) -> list[list[Linear]]:
        if not self._recipe.mixes:
            scale = attrgetter("column_scale")
            return regress([(own, scale) for own in trainings], penalties, options)
        (training,) = trainings
        return [blend(self._recipe.learners(training.rows), training, penalties, options, purpose)]

    @property
    def _keeps_counts(self) -> bool:
        """Whether the model is just a regression and naive Bayes, with one label for a row."""
        task, settings = self.rows.task, self.settings
        is_other = task.is_number or task.is_multi_label or self.rows.header.schema.is_table
        is_plain = settings.prior is None and settings.max_size is None and settings.bias
        return settings.weighting == "blend" and is_plain and not is_other

    def _rehearsed(
        self, old: Model, training: Training, options: SolverOptions, penalty: float
    ) -> Fit:
        earlier = Earlier.of(old, training.rows.header)
        priors = [prior for own in self._recipe.learners(training.rows) for prior in own.priors]
        found = rehearsed(earlier, training, priors, penalty, options)
        kept, statistics, mix, parameters, report = found
        others = {"presence": True, "report": report, "rows": statistics.rows}
        own = earlier.vocabulary, training.rows.header, kept.astype(np.float64)
        marks = common_features(statistics), counts_of(statistics, mix)
        return self.of_model(_model(*own, *marks, others, lambda: parameters), penalty)

    def _updated(self, training: Training, options: SolverOptions, penalty: float) -> Fit:
        if self._init and self._init.counts and self._keeps_counts and is_correctable(training):
            return self._rehearsed(self._init, training, options, penalty)

        def update_of(own: Training) -> Update:
            assert own.continuation is not None
            fresh = None
            if needs_fresh_fit(own, self._recipe.mixes):
                ((fresh,),) = self._learnt([own], [penalty], options, "mix")
            return Update(own.continuation, own, fresh)

        update, parameters, report = tried(update_of, training, penalty, options)
        model = self._builder(training, lambda: parameters, update.norm_scale, report)()
        rows = update.continuation.rows(training.statistics) + training.statistics.rows
        whole = replace(update.continuation.merged(model, update.used), rows=rows)
        old_rows = update.old_rows(whole.vocabulary) if self.settings.max_size else 0.0
        return replace(self.of_model(whole, penalty), old_rows=old_rows)

    def _training(self, weights: Shards[Floats], threads: int) -> Training:
        continuation, weighting = self._continuation, self._recipe.weighting
        # An earlier model's weights are for its own knots.
        curves = (
            continuation.old.schema.curves if continuation else fitted_curves(self.rows, weights)
        )
        rows = with_scaled_numbers(self.rows, curves).with_task(self._task(weights))
        needed = self._needed_rows(len(rows.header.vocabulary))
        return Training(
            rows, self._holdout, weights, weighting, self.settings, continuation, needed, threads
        )

    def _task(self, weights: Shards[Floats]) -> Task:
        """An earlier model's weights are for its own scale of targets."""
        return self.old.task if self.old else fitted_task(self.rows, weights)

    def _rows_to_keep(self, n_features: int) -> Singles | None:
        """Return how many training rows each feature needs, or None if that is 1 for all."""
        (ids, least), pretrained = self._withheld, self._recipe.pretrained
        fewest = max(self.settings.min_count, self.rows.header.fewest_rows)
        if fewest == 1 and not len(ids) and pretrained is None and self.rows.sampled is None:
            return None
        needed = np.full(n_features, fewest, np.float32)
        needed[ids] = np.maximum(least, fewest)
        if self._continuation:  # the earlier model's features have already earned their place
            needed[self._continuation.known] = 1
        if pretrained is not None:
            needed[: len(pretrained)][pretrained] = 0
        return needed

    def _fit(self, training: Training, linear: Linear, penalty: float) -> Fit:
        counts = None
        if linear.mix and self._keeps_counts and not self._continuation:
            counts = counts_of(training.statistics, linear.mix)
        build = self._builder(
            training, linear.parameters, training.norm_scale, linear.report, counts
        )
        if self._continuation:
            # The earlier model's other features join in, and held-out rows may have them.
            whole = self._continuation.merged(build(), training.kept)
            return self.of_model(whole, penalty)
        if training.rows.shards is not self.rows.shards:  # its margins need its own knots
            return replace(self.of_model(build(), penalty), unseen=linear.unseen)
        return Fit(linear.margins, linear.report, penalty, build, linear.unseen)

    def of_model(self, model: Model, penalty: float) -> Fit:
        assert model.report is not None
        margins = partial(_model_margins, model, self.rows.header.vocabulary)
        return Fit(margins, model.report, penalty, lambda: model)

    def _builder(
        self,
        training: Training,
        parameters: Callable[[], Parameters],
        norm_scale: Floats | None,
        report: FitReport,
        counts: Counts | None = None,
    ) -> Callable[[], Model]:
        """Return what builds a Model. It holds no Training, whose statistics are large."""
        data, presence = training.rows.header, self._recipe.weighting.presence
        others = {"presence": presence, "report": report, "rows": training.total_weight}
        marks = norm_scale, training.common, counts
        return partial(_model, data.vocabulary, data, *marks, others, parameters)


def _model(
    names: Vocabulary,
    data: Dataset,
    norm_scale: Floats | None,
    common: Mask | None,
    counts: Counts | None,
    others: dict[str, Any],
    parameters: Callable[[], Parameters],
) -> Model:
    """Leave out the features that have no effect."""
    table, bias = parameters()
    used = has_weight(table) if norm_scale is None else norm_scale != 0
    if not used.all():
        ids = np.flatnonzero(used)
        names, table = names.take(ids), compacted(table, ids)
        norm_scale = None if norm_scale is None else norm_scale[ids]
        common = None if common is None else common[ids]
        counts = counts and counts.take(ids)
    weights = weights_of(table)
    # Beside sparse weights the counts would be large, and an update would have to fill the table.
    counts = counts if isinstance(weights, DenseWeights) else None
    own = names, weights, bias, data.task, data.schema
    return Model(*own, norm_scale=norm_scale, common=common, counts=counts, **others)


def _blend_tol(rows: Rows) -> float:
    """A blend's answers settle long before its regression does, and later under a softmax."""
    if len(rows) < _FEW_ROWS:  # stopping early would save no time that anyone could notice
        return _DEFAULT_TOL["auto"]
    return 1e-3 if rows.task.is_softmax else 1e-2


def _model_margins(model: Model, vocabulary: Vocabulary, shard: Shard, rows: Picked) -> Floats:
    return model.weights.times(aligned(model, shard.matrix.take(rows), vocabulary)) + model.bias
