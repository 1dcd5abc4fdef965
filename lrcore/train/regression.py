"""Logistic regression on Rows, alone or as a learner of the blend.

A shard in this process is given every problem at once. Workers are given them side by side.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcore.core.matrix import Matrix
from lrcore.core.shards import Shard
from lrcore.core.sparse import times_rows
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Picked
from lrcore.solvers.problem import Fitted, Parameters, Problem, Solution, SolverOptions
from lrcore.solvers.solve import solve
from lrcore.train.learner import Components, Linear, MarginsOf, Training, linear_margins
from lrcore.train.mixing import Prior

__all__ = ["Regression", "regress"]

Scale = Callable[[Training], Floats | None]

# The inner fits only score a few rows, so their tolerance is this much looser, up to a limit.
_INNER_SLACK = 30
_LOOSEST_INNER_TOL = 3e-2


def regress(
    fits: Sequence[tuple[Training, Scale]], penalties: Sequence[float], options: SolverOptions
) -> list[list[Linear]]:
    """Fit each training at each penalty, on columns multiplied by its `scale(training)`.

    The trainings have the same rows, and differ only in their weights.
    """
    rows = fits[0][0].rows
    with Workers(min(options.threads, len(fits))) as workers:
        if (shard := rows.shards.only) is None:
            return workers.map(lambda own: _on_shards(penalties, options, *own), fits)
        problems = workers.map(lambda own: _problems(shard, penalties, options, *own), fits)
    flat = [problem for own in problems for problem in own]
    codes = rows.task.for_solvers(shard.codes)
    solutions = iter(solve(shard.matrix, codes, rows.task, flat, options))
    return [[_linear(next(solutions)) for _ in penalties] for _ in fits]


@dataclass(frozen=True)
class Regression:
    """The learner whose one component is a logistic regression."""

    scale: Scale
    prior: Prior

    @property
    def priors(self) -> tuple[Prior]:
        return (self.prior,)

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        grid = regress([(training, self.scale) for training in trainings], penalties, options)
        return [
            [_component(fit, training.base) for fit in fits]
            for training, fits in zip(trainings, grid, strict=True)
        ]


def _component(fit: Linear, base: Floats) -> Components:
    def parameters(amounts: Floats) -> Parameters:
        weights, bias = fit.parameters()
        return times_rows(weights, amounts[0], reuse=True), (bias - base) * amounts[0]

    return Components(partial(_less_base, fit.margins, base), parameters, fit.report)


def _less_base(margins: MarginsOf, base: Floats, shard: Shard, rows: Picked) -> Floats:
    return (margins(shard, rows) - base)[np.newaxis]


def _tol(training: Training, options: SolverOptions) -> float:
    loose = min(options.tol * _INNER_SLACK, _LOOSEST_INNER_TOL)
    return max(options.tol, loose) if training.inner else options.tol


def _problems(
    shard: Shard,
    penalties: Sequence[float],
    options: SolverOptions,
    training: Training,
    scale: Scale,
) -> list[Problem]:
    continuation, is_descent = training.continuation, options.solver == "gd"
    problem = partial(
        Problem,
        l1=training.settings.l1,
        row_weights=training.weights.only,
        start=continuation.start(training.kept) if continuation and is_descent else None,
        column_scale=scale(training),
        row_scale=_row_scale(shard.matrix, training),
        tol=_tol(training, options),
        certify=not training.inner,
    )
    return [problem(penalty) for penalty in penalties]


def _row_scale(matrix: Matrix, training: Training) -> Floats | None:
    if (norm_scale := training.norm_scale) is None:
        return None
    if training.weighting.learn_scale or matrix.values is not None:
        return matrix.unit_factors(norm_scale)
    # Every value and every kept feature's scale is 1, so it is enough to count.
    scale: Floats = 1 / np.sqrt(matrix.count(training.kept, training.threads).clip(1))
    return scale


def _linear(solution: Solution) -> Linear:
    def margins(shard: Shard, rows: Picked) -> Floats:
        if not isinstance(rows, slice):
            return solution.margins(rows)
        numbers = range(shard.matrix.n_rows)[rows]
        everything = len(numbers) == shard.matrix.n_rows
        return solution.margins(None if everything else np.arange(numbers.start, numbers.stop))

    return Linear(margins, solution.parameters, solution.report)


def _on_shards(
    penalties: Sequence[float], options: SolverOptions, training: Training, scale: Scale
) -> list[Linear]:
    from lrcore.solvers.spread import SpreadRows  # one machine starts sooner without it

    rows, columns, norm_scale = training.rows, scale(training), training.norm_scale
    columns = np.ones(len(rows.header.vocabulary)) if columns is None else columns
    codes, given = rows.codes.map(rows.task.for_solvers), (training.weights, columns, norm_scale)
    spread = SpreadRows(rows.shards, rows.bounds, codes, *given, certify=not training.inner)

    def linear(fit: Fitted) -> Linear:
        def parameters() -> Parameters:
            return times_rows(fit.parameters[:-1], columns), fit.parameters[-1]

        return Linear(partial(linear_margins, parameters(), norm_scale), parameters, fit.report)

    options = replace(options, tol=_tol(training, options))
    return list(map(linear, spread.solve(rows.task, penalties, options)))
