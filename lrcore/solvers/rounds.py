"""The dual methods on rows that are spread over workers: CoCoA+ (Ma and others, 2015).

In a *round*, each worker takes one pass over its own rows, from the shared weights. Their changes
are then added up. So that the sum cannot overshoot, a worker counts its own change to a weight
once for each worker that has the feature. That is the usual method on columns that are longer by
the root of that number, so workers run the solvers of one machine.

No task changes what it is given, so a lost worker's rounds can be run again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add, getitem
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.matrix import Matrix
from lrcore.core.shards import Shards
from lrcore.core.types import Codes, Floats, Singles
from lrcore.solvers import dual, softmax
from lrcore.solvers.choice import Conditioning, suits_dual
from lrcore.solvers.compact import Compact
from lrcore.solvers.driver import drive
from lrcore.solvers.mixed import Mixed
from lrcore.solvers.problem import Fitted, Problem, SolverOptions
from lrcore.solvers.scaling import Scaled
from lrcore.solvers.softmax_weights import DualWeights, TrainingRows
from lrcore.solvers.stopping import GapRule, Measure, Step

__all__ = ["Spread", "solve_in_rounds"]


class Spread(NamedTuple):
    """A Problem whose rows are on workers. They are brought to unit length under `norm_scale`."""

    rows: Mixed
    codes: Shards[Codes]
    row_weights: Shards[Floats]
    column_scale: Floats
    norm_scale: Floats | None
    penalty: float
    certify: bool


def solve_in_rounds(problem: Spread, width: int, options: SolverOptions) -> Fitted | None:
    """Fit the parameters of the scaled columns, with the bias last, unless the dual is unsuited."""
    rounds = _TwoClasses(problem, options) if width == 1 else _Softmax(problem, width, options)
    if not suits_dual(rounds.size):
        return None
    with np.errstate(all="ignore"):
        rounds.begin()
        report = drive(rounds, GapRule(options, rounds.size, rounds.certifies, pruned=False))[0]
    return Fitted(rounds.parameters(), report)


class _Shared(NamedTuple):
    """What every worker is sent for a round."""

    number: int
    weights: Singles
    bias: Floats
    bias_square: Floats | float
    """As a worker counts it."""


class _Change(NamedTuple):
    """What a worker sends back. Every field is a sum over its rows."""

    weights: Singles
    imbalance: Floats
    figures: Floats
    """The estimated gap and cost, and whatever else the method needs."""

    def plus(self, other: "_Change") -> "_Change":
        return _Change._make(map(add, self, other))


class _Rounds:
    """The client's side: the shared weights and bias, in the form that the method keeps them."""

    name = "dual"
    size: Conditioning
    certifies = False

    def __init__(self, problem: Spread, width: int, options: SolverOptions, prepare: Any):
        self._problem, self._options, self.passes = problem, options, 0.0
        rows = problem.rows
        scales = problem.column_scale * np.sqrt(rows.holders), problem.norm_scale
        given = rows.mixed(problem.codes), rows.mixed(problem.row_weights), rows.parts.share(scales)
        self._parts = rows.parts.map(prepare, *given, problem.penalty)
        self._states: Shards[Any] | None = None
        self._weights = np.zeros((len(rows.holders), width), np.float32)
        self._bias, self._imbalance = np.zeros((2, width))

    def _round(self, improve: Any, bias_square: Floats | float) -> Floats:
        """Take a round, and return the workers' figures."""
        rows = self._problem.rows
        # The method of multipliers, as on one machine.
        self._bias = self._bias + bias_square * self._imbalance
        sent = self._sent(bias_square * rows.count)
        done = self._parts.map(improve, self._states, sent, replace(self._options, bias=False))
        self._states = done.map(getitem, 0)
        changes: Shards[_Change] = done.map(getitem, 1)
        change = changes.sum(_Change.plus)
        self._weights = self._weights + change.weights / rows.holders[:, np.newaxis]
        self._bias = self._bias + bias_square * change.imbalance
        self._imbalance += change.imbalance
        self.passes += 1
        self._cost = float(change.figures[1]) * self._problem.penalty
        return change.figures

    def _step(self, figures: Floats) -> Step:
        return Step(self._options.out_of_passes(self.passes), [float(figures[0] / figures[1])])

    def _sent(self, bias_square: Floats | float) -> Any:
        return self._parts.share(_Shared(int(self.passes), self._weights, self._bias, bias_square))

    def _scaled_weights(self) -> Floats:
        scale = self._problem.column_scale[:, np.newaxis]
        return np.divide(self._weights, scale, out=np.zeros(self._weights.shape), where=scale != 0)


def _problem_of(
    matrix: Matrix, weights: Floats, scales: tuple[Floats, Floats | None], penalty: float
) -> Problem:
    columns, norm_scale = scales
    row_scale = None if norm_scale is None else matrix.unit_factors(norm_scale)
    return Problem(penalty, row_weights=weights, column_scale=columns, row_scale=row_scale)


def _size(parts: Sequence[Conditioning], totals: Floats, problem: Spread) -> Conditioning:
    """Return the size of the whole, given each class's weight. It is as stiff as the parts."""
    n_rows, present = sum(own.n_rows for own in parts), totals[totals > 0]
    return Conditioning(
        len(totals),
        n_rows,
        int(np.count_nonzero(problem.column_scale)),
        max(own.row_length for own in parts),
        sum(own.stiffness * own.n_rows for own in parts) / n_rows,
        max(own.largest_stiffness for own in parts),
        float(present.min()) / problem.penalty if len(present) > 1 else 0.0,
        max(own.largest_scale for own in parts),
    )


class _TwoClasses(_Rounds):
    def __init__(self, problem: Spread, options: SolverOptions):
        super().__init__(problem, 1, options, _lane)
        sizes, totals, squares = zip(*self._parts.map(_lane_outline).gather(), strict=True)
        self._totals, self._mean_square = np.sum(totals, axis=0), np.mean(squares)
        self.size, self.certifies = _size(sizes, self._totals, problem), problem.certify

    def begin(self) -> None:
        negative, positive = self._totals
        self._bias[:] = np.log(positive / negative) if self._options.bias else 0.0
        self._curvature = positive / (positive + negative) * negative / self._problem.penalty

    def step(self) -> Step:
        square = self._mean_square / self._problem.rows.count
        bias_square = dual.bias_square(square, self._curvature, self.size.n_rows)
        figures = self._round(_descend, bias_square * self._options.bias)
        self._curvature, *self._balance = figures[2:]
        return self._step(figures)

    def measure(self, certify: bool) -> dict[int, Measure]:
        if not certify:
            return {0: Measure(self._cost)}
        imbalance, slope = self._balance if self._options.bias else (0.0, 1.0)
        is_possible, penalty = abs(imbalance) < slope, self._problem.penalty
        given = self._states, self._sent(0.0), self._options, imbalance / slope * is_possible
        implied, (losses, entropies) = self._parts.map(_certified, *given).sum(_both)
        cost = losses + penalty * np.square(self._scaled_weights()).sum() / 2
        floor = entropies - penalty * np.square(implied * self._problem.column_scale).sum() / 2
        return {0: Measure.above(float(floor) if is_possible else 0.0, float(cost))}

    def parameters(self) -> Floats:
        return np.vstack([self._scaled_weights(), self._bias])


@dataclass(frozen=True, eq=False)
class _Part:
    """A worker's rows, ready for a method."""

    rows: Any
    size: int

    def __sizeof__(self) -> int:
        return self.size  # so that a scheduler sends the tasks here


def _lane(matrix: Matrix, codes: Codes, weights: Floats, scales: Any, penalty: float) -> _Part:
    problem = _problem_of(matrix, weights, scales, penalty)
    scaled = Scaled(Compact(matrix, codes, 2, as_given=True), scales[0], problem.row_scale)
    return _Part(dual.Lane(problem, scaled, dual.RowWeights.of(codes, weights)), matrix.nbytes)


def _lane_outline(part: _Part) -> tuple[Conditioning, tuple[float, float], float]:
    lane: dual.Lane = part.rows
    totals = lane.weights.negative, lane.weights.positive
    return lane.conditioning, totals, lane.matrix.squares.mean_shared


def _descent(part: _Part, state: Any, shared: _Shared, options: SolverOptions) -> Any:
    descent = dual.CoordinateDescent([part.rows], options, seed=shared.number)
    descent.weights[:], descent.bias[:] = shared.weights, shared.bias
    descent.bias_square[:] = shared.bias_square
    if state is not None:
        descent.logits[:], descent.shares[:] = state
    return descent


def _descend(
    part: _Part, state: Any, shared: _Shared, options: SolverOptions
) -> tuple[Any, _Change]:
    with np.errstate(all="ignore"):
        descent = _descent(part, state, shared, options)
        descent.step()
    figures = np.concatenate([*descent.estimates, descent.curvatures, *descent.balance()])
    change = _Change(descent.weights - shared.weights, descent.imbalance.astype(float), figures)
    return (descent.logits.copy(), descent.shares.copy()), change


def _certified(
    part: _Part, state: Any, shared: _Shared, options: SolverOptions, correction: float
) -> tuple[Floats, Floats]:
    descent = _descent(part, state, shared, replace(options, bias=False, threads=1))
    implied, sums, *_ = descent.sums(np.array([correction]))
    return implied[:, 0], sums[:2, 0]


def _both(one: tuple[Floats, Floats], other: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return one[0] + other[0], one[1] + other[1]


class _Softmax(_Rounds):
    """It goes by estimates of the gap, as a large matrix does on one machine."""

    def __init__(self, problem: Spread, width: int, options: SolverOptions):
        super().__init__(problem, width, options, partial(_training_rows, width, options))
        sizes, reach = zip(*self._parts.map(_rows_outline).gather(), strict=True)
        self._reach = np.sum(reach, axis=0)
        self.size = _size(sizes, self._reach * problem.penalty, problem)

    def begin(self) -> None:
        stiffness = self.size.stiffness / self._problem.rows.count
        self._bias, self._bias_square = softmax.first_bias(
            self._reach, stiffness, self.size.n_rows, self._options.bias
        )

    def step(self) -> Step:
        return self._step(self._round(_ascend, self._bias_square))

    def measure(self, certify: bool) -> dict[int, Measure]:
        return {0: Measure(self._cost, 1.0 if certify else None)}

    def parameters(self) -> Floats:
        present = (self._reach > 0) | (not self._options.bias)
        return np.vstack([self._scaled_weights(), softmax.centred(self._bias, present)])


def _training_rows(
    width: int,
    options: SolverOptions,
    matrix: Matrix,
    codes: Codes,
    weights: Floats,
    scales: Any,
    penalty: float,
) -> _Part:
    problem = _problem_of(matrix, weights, scales, penalty)
    return _Part(TrainingRows(matrix, codes, width, problem, options.limits), matrix.nbytes)


def _rows_outline(part: _Part) -> tuple[Conditioning, Floats]:
    return part.rows.conditioning, part.rows.class_reach[: part.rows.n_classes]


def _ascend(
    part: _Part, state: Any, shared: _Shared, options: SolverOptions
) -> tuple[Any, _Change]:
    weights = DualWeights.tabled(part.rows)
    ascent = softmax.Ascent(rows := weights.rows, options, weights, shared.number)
    # This method keeps the weights of the scaled columns, and the shared ones have the scale in.
    classes, scale = slice(rows.n_classes), rows.column_scale[:, np.newaxis].astype(np.float32)
    table = ascent.weights.table[:, classes]
    np.divide(shared.weights, scale, out=table, where=scale != 0)
    ascent.bias[classes], ascent.bias_square = shared.bias, float(shared.bias_square)
    if state is not None:
        ascent.weights.residuals[:] = state
    with np.errstate(all="ignore"):
        ascent.step()
    figures = np.array([ascent.gaps.sum(dtype=float), ascent.costs.sum(dtype=float)])
    change = _Change(
        table * scale - shared.weights, ascent.imbalance[classes].astype(float), figures
    )
    return ascent.weights.residuals, change
