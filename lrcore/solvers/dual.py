"""Dual coordinate descent for a few two-class models, one in each vector lane.

The quantities are defined in src/dual/descent.h, and the method in docs/solvers.md.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import row_blocks, short_runs
from lrcore.core.simd import load
from lrcore.core.threads import Workers, checkpoint
from lrcore.core.types import Codes, Floats, Ids, Offsets, Singles
from lrcore.solvers.blocks import in_blocks
from lrcore.solvers.choice import Conditioning
from lrcore.solvers.memory import aligned_zeros
from lrcore.solvers.problem import Fitted, Problem, SolverOptions
from lrcore.solvers.scaling import Scaled
from lrcore.solvers.soft_labels import entropies, sides
from lrcore.solvers.stopping import Measure, Step

if TYPE_CHECKING:
    from lrcore import _dual_scalar as kernels
else:
    kernels = load("dual")

__all__ = ["MOST_LANES", "CoordinateDescent", "Lane", "RowWeights", "bias_square", "lanes_for"]

Number = TypeVar("Number", np.float32, np.float64)

MOST_LANES = 8

# Coupling is a row's curvature times its squared length, over the penalty. Where it is low on
# average, one visit all but settles a row, and plain rounds over every row are the fastest.
_LOW_COUPLING = 0.5
# Otherwise rows undo part of each other's moves, and steps are lengthened to make up for it.
_DAMPING = 0.64
# Rows of little curvature then need few visits. One with this many times the mean is visited in
# every round, and others by the square root of their curvature, down to the least rate.
_FULL_IMPORTANCE = 4.0
_LEAST_RATE = 0.15
# The square of the bias feature is a part of a typical row's, which slows no step much, plus enough
# to outweigh the curvature of the loss several times, without which the bias would creep. That pull
# stiffens each step by its ratio to the number of rows, so few rows get the least.
_BIAS_PART = 0.03
_LEAST_PULL, _MOST_PULL = 3.0, 25.0
# Short rows are shuffled in runs, which memory delivers faster. Long runs would slow convergence.
_RUN_ENTRIES = 128
_LONGEST_RUN = 8
_FEWEST_RUNS = 1000
_LOGIT_LIMIT = 36.0
# An estimate of the cost cannot tell less than this share of the log loss from the labels' entropy.
_LEAST_COST = 1e-4


def lanes_for(n_models: int) -> int:
    """Return the width of the narrowest loops that hold so many models, or 0 if none do."""
    return next((count for count in (1, 4, MOST_LANES) if count >= n_models), 0)


def bias_square(mean_squares: Any, curvatures: Any, n_rows: int) -> Any:
    """Return the square of the constant feature that stands for the bias."""
    return _BIAS_PART * mean_squares + min(max(n_rows / 100, _LEAST_PULL), _MOST_PULL) / curvatures


class RowWeights(NamedTuple):
    """Each row's label and weight, in the compact matrix's order, and each class's sum."""

    codes: Ids
    doubts: Floats | None
    each: Floats
    negative: float
    positive: float
    largest: float

    @classmethod
    def of(cls, codes: Codes, each: Floats) -> "RowWeights":
        negative, positive = (float((each * side).sum()) for side in (1 - codes, codes))
        return cls(*sides(codes), each, negative, positive, float(each.max()))


class Lane(NamedTuple):
    """A two-class problem, ready for the dual."""

    problem: Problem
    matrix: Scaled
    weights: RowWeights

    @property
    def conditioning(self) -> Conditioning:
        compact, squares, penalty = self.matrix.compact, self.matrix.squares, self.problem.penalty
        *_, negative, positive, largest = self.weights
        return Conditioning(
            n_classes=2,
            n_rows=compact.n_rows,
            n_features=compact.n_columns + len(compact.lone),
            row_length=len(compact.indices) / compact.n_rows,
            stiffness=(negative + positive) / compact.n_rows * squares.mean_shared / penalty,
            largest_stiffness=largest / penalty * squares.largest,
            smallest_scale=min(negative, positive) / penalty,
            largest_scale=max(squares.largest_factor, squares.largest, largest / penalty),
        )


class Certificate(NamedTuple):
    """Exact figures. For each lane, `floors <= optimum <= costs`."""

    costs: Floats
    floors: Floats
    margins: Floats
    """(lanes, n_rows)"""
    coefficients: Floats
    """(lanes, n_rows). A one-row feature's weight is its value times its row's coefficient."""


class CoordinateDescent:
    """Dual variables and float32 weights. Spare lanes repeat the last problem.

    The lanes share one compact matrix and any soft labels. Either all have scales or none has.
    """

    name = "dual"

    def __init__(self, given: Sequence[Lane], options: SolverOptions, seed: int = 0):
        self.passes = 0.0
        self.certificate: Certificate | None = None
        self._options = options
        self._n_models = len(given)
        width = lanes_for(len(given))
        self._lanes = lanes = [*given, *[given[-1]] * (width - len(given))]
        compact = lanes[0].matrix.compact
        n_rows = compact.n_rows
        self._n_entries = len(compact.indices)
        # One large problem leaves a thread idle, so its certificate is added up in halves.
        halves = width == 1 and self._n_entries > options.limits.descent_work
        self._halves = row_blocks(compact.indptr, 2) if halves else [(0, n_rows)]
        self._matrix = compact.rows
        self._penalties = np.array([lane.problem.penalty for lane in lanes], np.float64)
        self._mean_squares = np.array([lane.matrix.squares.mean_shared for lane in lanes])

        self.scaled = lanes[0].matrix.has_scales
        differing = lanes if self.scaled else lanes[:1]
        self.squares = _side_by_side([lane.matrix.squares.shared for lane in differing], np.float32)
        self.own_squares = _side_by_side(
            [lane.matrix.squares.own for lane in differing], np.float32
        )
        self.row_scales = self._row_scales(np.float32)
        self.columns = aligned_zeros(compact.n_columns, width * (1 + self.scaled), np.float32)
        self.weights = self.columns[:, :width]
        if self.scaled:
            np.square(self._column_scales(), out=self.columns[:, width:])

        self.per_lane = np.zeros((3, width), np.float32)
        self.bias, self.imbalance, self.bias_square = self.per_lane
        self.reach, self.logits, self.shares = np.split(
            aligned_zeros(3 * n_rows, width, np.float32), 3
        )
        self.doubts = lanes[0].weights.doubts
        # These are the shares under which every weight is 0.
        if self.doubts is None:
            self.logits[:] = -_LOGIT_LIMIT
        else:
            self.shares[:] = doubts = np.maximum(self.doubts, np.exp(-_LOGIT_LIMIT))[:, np.newaxis]
            self.logits[:] = np.log(doubts / (1 - doubts))
        # The loops keep the arrays alive. Given `self`, they would form a cycle, freed late.
        self._loops = kernels.Loops(compact.indptr, copy(self), seed)

        self._row_weights = np.empty((n_rows, width))
        self.curvatures = np.empty(width)
        for i, (problem, _, (codes, _, each, negative, positive, _)) in enumerate(lanes):
            checkpoint()
            self._loops.weigh(i, each, codes, problem.penalty, self._row_weights)
            # Begin at the model that has only a bias.
            self.bias[i] = np.log(positive / negative) if options.bias else 0.0
            self.curvatures[i] = positive / (positive + negative or 1) * negative / problem.penalty
        self._entropies = np.zeros(width)
        if self.doubts is not None:
            np.einsum(
                "r,rl->l", entropies(self.doubts), abs(self._row_weights), out=self._entropies
            )

        self._attention = np.ones(width, np.float32)
        self._importance = np.ones(n_rows, np.float32)
        self._total_importance: float | None = None
        self._credit = _evenly_spread(n_rows)
        self._order = np.empty(n_rows, np.int64)
        self._run = 1 + min(
            _RUN_ENTRIES * n_rows // (self._n_entries + 1), n_rows // _FEWEST_RUNS, _LONGEST_RUN - 1
        )

    def step(self) -> Step:
        """Visit the rows that are due, once each and in random order."""
        n_rows = len(self._order)
        if self._options.bias:
            # The method of multipliers: the bias keeps what it has gained, and is pulled again.
            self.bias_square[:] = bias_square(self._mean_squares, self.curvatures, n_rows)
            self.bias += self.bias_square * self.imbalance

        coupling = (self.curvatures * self._mean_squares).max() / n_rows
        scale, least, damping = 0.0, 1.0, 1.0
        if self._total_importance and coupling >= _LOW_COUPLING:
            scale = n_rows / (_FULL_IMPORTANCE * self._total_importance)
            least, damping = _LEAST_RATE, _DAMPING
        count, entries = self._loops.schedule(
            self._importance, scale, least, self._credit, self._run, self._order
        )

        gaps, self.curvatures, costs = np.zeros((3, len(self.bias)))
        for window, places in in_blocks(self._matrix, due := self._order[:count]):
            for run in self._short_calls(due[places]):
                self._loops.sweep(window, run, damping, gaps)
        self._total_importance = self._loops.survey(
            self._attention, self._importance, self.curvatures, costs
        )
        costs = np.maximum(costs - self._entropies / self._penalties, _LEAST_COST * costs)
        self.estimates = gaps, costs
        """Both are over the penalty."""
        gaps = np.maximum(gaps / costs, 1e-30)
        # The lanes furthest from their optimum have the most say in which rows are visited.
        self._attention[:] = (gaps / gaps.max() + 1e-3) / self.curvatures
        passes = (entries + count) / (self._n_entries + n_rows)
        self.passes += passes
        stop = self._options.out_of_passes(self.passes)
        return Step(stop, gaps.tolist()[: self._n_models], passes)

    def measure(self, certify: bool) -> dict[int, Measure]:
        if not certify:
            costs = self.estimates[1] * self._penalties
            return {i: Measure(float(costs[i])) for i in range(self._n_models)}
        self.certificate = costs, floors, _, _ = self.certify()
        return {i: Measure.above(float(floors[i]), float(costs[i])) for i in range(self._n_models)}

    def certify(self) -> Certificate:
        """Compute each lane's cost and a floor under its optimum, in one trip through the matrix.

        With a free bias, only shares that weigh the same in both classes give a floor. Moving each
        by a multiple of share * (1 - share) costs least, and keeps it in [0, 1] for multiples to 1.
        """
        if not self._options.bias:
            return self._certify(np.zeros(len(self.bias)))
        imbalances, slopes = self.balance()
        possible = np.abs(imbalances) < slopes
        certificate = self._certify(np.where(possible, imbalances / slopes, 0.0))
        certificate.floors[~possible] = 0
        return certificate

    def balance(self) -> Floats:
        """Return each lane's exact imbalance, above how fast correcting the shares moves it."""
        imbalances, slopes = found = np.zeros((2, len(self.bias)))
        self._loops.measure_imbalance(self._row_weights, imbalances, slopes)
        return found

    def fitted(self, lane: int, report: FitReport) -> Fitted:
        """Return a lane's model, as just certified if it was, laid out as its matrix expects."""
        matrix, certificate = self._lanes[lane].matrix, self.certificate
        n_private = len(matrix.lone)
        parameters = np.empty(len(self.weights) + n_private + 1)
        weights, private = parameters[: len(self.weights)], parameters[len(self.weights) : -1]
        weights[:], parameters[-1] = self.weights[:, lane], self.bias[lane]
        if self.scaled:
            np.divide(weights, matrix.column_scale, out=weights, where=weights != 0)
        if certificate is None:
            doubts = 0 if self.doubts is None else self.doubts[:n_private]
            private[:] = self.reach[:n_private, lane] * (self.shares[:n_private, lane] - doubts)
        else:
            private[:] = certificate.coefficients[lane, :n_private]
        private *= matrix.lone
        margins = None if certificate is None else certificate.margins[lane, :, np.newaxis]
        return Fitted(parameters[:, np.newaxis], report, margins)

    def _certify(self, corrections: Floats) -> Certificate:
        """Return the certificate of the corrected shares."""
        dual_weights, (losses, share_entropies, norms), *of_rows = self.sums(corrections)
        dual_norms = norms.copy()
        self._loops.add_norms(dual_weights, self._column_scales(), norms, dual_norms)
        costs = losses + self._penalties * norms / 2
        return Certificate(costs, share_entropies - self._penalties * dual_norms / 2, *of_rows)

    def sums(self, corrections: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Take the certificate's trip. Return the weights that the corrected shares imply, the
        losses above the entropies and the one-row norms, the margins and the coefficients.
        """
        n_rows, lanes = self.shares.shape
        margins, coefficients = np.empty((lanes, n_rows)), np.empty((lanes, n_rows))
        own = [lane.matrix.squares.own for lane in self._lanes[: self.own_squares.shape[1]]]
        rows = _side_by_side(own, np.float64), self._row_scales(np.float64), self._row_weights
        given = *rows, self._penalties, corrections

        def add_up(half: tuple[int, int]) -> tuple[Floats, Floats]:
            totals = aligned_zeros(len(self.weights), lanes, np.float64), np.zeros((3, lanes))
            first, last = half
            for start, end in short_runs(self._matrix.indptr[first : last + 1]):
                checkpoint()
                window = self._matrix.window(run := (first + start, first + end))
                self._loops.certify(window, *run, *given, margins, coefficients, *totals)
            return totals

        with Workers(min(self._options.threads, len(self._halves))) as workers:
            (dual_weights, sums), *others = workers.map(add_up, self._halves)
        for more_weights, more_sums in others:
            dual_weights += more_weights
            sums += more_sums
        sums[:2] -= self._entropies
        return dual_weights, sums, margins, coefficients

    def _row_scales(self, dtype: type[Number]) -> NDArray[Number]:
        return _side_by_side([lane.matrix.row_scale for lane in self._lanes if self.scaled], dtype)

    def _column_scales(self) -> Floats:
        scales = [lane.matrix.column_scale for lane in self._lanes if self.scaled]
        return _side_by_side(scales, np.float64)

    def _short_calls(self, rows: Offsets) -> Iterator[Offsets]:
        """Cut rows into runs between which a fit can be interrupted."""
        n_rows = len(self._order)
        step = max(1, self._options.limits.descent_work * n_rows // (self._n_entries + 8 * n_rows))
        for first in range(0, len(rows), step):
            checkpoint()
            yield rows[first : first + step]


def _side_by_side(lanes: Sequence[NDArray[Any]], dtype: type[Number]) -> NDArray[Number]:
    """Return a table with these columns, to be read only."""
    if len(lanes) == 1:
        return np.require(lanes[0], dtype, ["C", "W"]).reshape(-1, 1)
    table = aligned_zeros(len(lanes[0]) if lanes else 0, len(lanes), dtype)
    if len(set(map(id, lanes))) == 1:
        table[:] = lanes[0][:, np.newaxis]
        return table
    for i, lane in enumerate(lanes):
        table[:, i] = lane
    return table


def _evenly_spread(n: int) -> Singles:
    """Return multiples of the golden ratio modulo 1, so that like rows fall due in turns."""
    fractions = np.arange(n, dtype=np.uint32) * np.uint32(0x9E3779B9) >> np.uint32(16)
    return fractions.astype(np.float32) / np.float32(1 << 16)
