"""The state of dual coordinate descent for a few two-class models, one in each vector lane."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore._simd import load
from lrcore._threads import checkpoint
from lrcore._types import Floats
from lrcore.train.compact import Compact
from lrcore.train.problem import Problem

if TYPE_CHECKING:
    from lrcore import _dual_scalar as kernels
else:
    kernels = load("dual")

__all__ = ["LANE_COUNTS", "Certificate", "Estimate", "Rows", "State"]

LANE_COUNTS = (1, 4, 8, 16)

# Steps are lengthened by the inverse of this. Rows that share features undo part of each other's
# moves, and overshooting makes up for it.
DAMPING = 0.68
# A row is visited at the square root of its curvature over this many times the mean curvature,
# but in at most every round and at least this share of them.
FULL_IMPORTANCE = 2.5
LEAST_RATE = 0.1
# The square of the bias feature is a part of a typical row's, which slows no step much, plus enough
# to outweigh the curvature of the loss, without which the bias would creep.
BIAS_PART = 0.03
BIAS_PULL = 8.0
# Native loops return to Python after about this many entries, so that Ctrl-C is prompt.
ENTRIES_A_CALL = 1 << 23
CACHE_LINE = 64
LOGIT_LIMIT = 36.0


class Rows:
    """A two-class matrix, and what the steps need to know of each row. Lanes share it."""

    def __init__(self, matrix: Compact):
        self.matrix = matrix
        self.signs = 2.0 * matrix.codes - 1
        self.squares = np.empty(matrix.n_rows)
        kernels.row_squares(matrix, self.squares)
        self.own_squares = np.zeros(matrix.n_rows)
        with np.errstate(over="ignore", under="ignore"):
            self.own_squares[: len(matrix.lone)] = np.square(matrix.lone)
            self.largest_square = float((self.squares + self.own_squares).max(initial=0))

    def class_weights(self, row_weights: Floats | None) -> tuple[float, float]:
        """Return the weight of the heaviest row of each class, the lesser first."""
        weights = self.matrix.arrange(row_weights)
        signed = self.signs if weights is None else weights * self.signs
        negative, positive = -float(signed.min(initial=0)), float(signed.max(initial=0))
        return min(negative, positive), max(negative, positive)


class Estimate(NamedTuple):
    """What a round measured on the way. It guides the search and proves nothing."""

    gaps: Floats
    """For each lane, the duality gap over the cost."""
    passes: float


class Certificate(NamedTuple):
    """Exact figures. For each lane, `floors <= optimum <= costs`."""

    costs: Floats
    floors: Floats
    margins: Floats
    """(lanes, n_rows)"""
    coefficients: Floats
    """(lanes, n_rows). A one-row feature's weight is its value times its row's coefficient."""
    dual_weights: Floats
    """(n_columns, lanes). The weights that the coefficients imply."""


class State:
    """Dual variables and float32 weights. Spare lanes repeat the last problem."""

    def __init__(self, rows: Rows, problems: Sequence[Problem], bias: bool):
        lanes = next(count for count in LANE_COUNTS if count >= len(problems))
        problems = [*problems, *[problems[-1]] * (lanes - len(problems))]
        matrix, signs, n_rows = rows.matrix, rows.signs, rows.matrix.n_rows
        self._rows = rows
        self._has_bias = bias
        self._penalties = np.array([problem.penalty for problem in problems], np.float64)
        by_lane = np.empty((lanes, n_rows))
        for lane, problem in zip(by_lane, problems, strict=True):
            lane[:] = 1.0 if problem.row_weights is None else matrix.arrange(problem.row_weights)
        self._row_weights = np.ascontiguousarray(by_lane.T)

        self.per_row = np.array([signs, rows.squares, rows.own_squares], np.float32)
        self.per_lane = np.zeros((3, lanes), np.float32)
        self.bias, self._imbalance, self._bias_square = self.per_lane
        self.reach, self.logits, self.shares = (_aligned(n_rows, lanes) for _ in range(3))
        self.weights = _aligned(matrix.n_columns, lanes)
        self._loops = kernels.Loops(matrix, self)
        self._loops.set_reach(self._row_weights, self._penalties)

        self._importance = np.empty(n_rows, np.float32)
        self._attention = np.ones(lanes, np.float32)
        # Spread by the golden ratio, so that rows of equal importance fall due in different rounds.
        self._credit = (np.arange(n_rows, dtype=np.uint32) * np.uint32(2654435769) >> 16).astype(
            np.float32
        ) / np.float32(1 << 16)
        self._order = np.empty(n_rows, np.int64)
        self._entries = max(int(matrix.indptr[-1]), 1)
        self._rows_a_call = max(1, ENTRIES_A_CALL * n_rows // (self._entries + 8 * n_rows))
        self._bias_part = BIAS_PART * float(rows.squares.mean())

        total = by_lane.sum(axis=1)
        positive = by_lane.sum(axis=1, where=signs > 0)
        self._curvatures = positive * (total - positive) / total / self._penalties
        if bias:
            self.bias[:] = np.log(positive / (total - positive))
        self.logits[:] = -LOGIT_LIMIT
        self._importance[:] = by_lane.any(axis=0)

    def round(self, every_row: bool) -> Estimate:
        """Visit the rows that are due, or all that have weight, once each and in random order."""
        if self._has_bias:
            # The method of multipliers: the bias keeps what it has gained, and is pulled again.
            self._bias_square[:] = self._bias_part + BIAS_PULL / self._curvatures
            self.bias += self._bias_square * self._imbalance
        scale, least = (0.0, 1.0) if every_row else (self._scale, LEAST_RATE)
        count, entries = self._loops.schedule(
            self._importance, scale, least, self._credit, self._order
        )
        gaps, curvatures, costs = np.zeros((3, len(self.bias)))
        for first in range(0, count, self._rows_a_call):
            checkpoint()
            rows = self._order[first : min(first + self._rows_a_call, count)]
            self._loops.sweep(rows, 1.0 if every_row else DAMPING, gaps)

        total = self._loops.survey(self._attention, self._importance, curvatures, costs)
        self._scale = len(self._order) / (FULL_IMPORTANCE * total)
        self._curvatures = curvatures
        gaps = np.maximum(gaps / costs, 1e-30)
        # The lanes furthest from their optimum have the most say in which rows are visited.
        self._attention[:] = (gaps / gaps.max() + 1e-3) / curvatures
        return Estimate(gaps, (entries + count) / (self._entries + len(self._order)))

    def resume(self, starts: Sequence[Floats | None]) -> None:
        """Begin from the shares that these parameters imply, in the lanes where that helps.

        Weights far from the optimum imply shares that are worse than none, whose bound is 0.
        """
        matrix, cold_bias = self._rows.matrix, self.bias.copy()
        for lane in range(len(self.bias)):
            start = starts[min(lane, len(starts) - 1)]
            if start is not None:
                logits = -self._rows.signs * matrix.margins(start)[:, 0]
                self.logits[:, lane] = np.clip(logits, -LOGIT_LIMIT, LOGIT_LIMIT)
                self.shares[:, lane] = 1 / (1 + np.exp(-self.logits[:, lane]))
                self.bias[lane] = start[-1, 0] * self._has_bias
        # The weights must be those of the shares as they are, so nothing is balanced here.
        implied = self._certify(np.zeros(len(self.bias)))
        helped = implied.floors > 0
        self.weights[:, helped] = implied.dual_weights[:, helped]
        self._imbalance[helped] = implied.coefficients[helped].sum(axis=1)
        self.logits[:, ~helped], self.shares[:, ~helped] = -LOGIT_LIMIT, 0
        self.bias[~helped] = cold_bias[~helped]

    def certify(self) -> Certificate:
        """Compute each lane's cost and a bound on its optimum, in one trip through the matrix."""
        corrections, feasible = self._balance()
        certificate = self._certify(corrections)
        certificate.floors[~feasible] = 0
        return certificate

    def _certify(self, corrections: Floats) -> Certificate:
        n_rows, lanes = self.shares.shape
        margins, coefficients = np.empty((lanes, n_rows)), np.empty((lanes, n_rows))
        dual_weights = _aligned(len(self.weights), lanes, np.float64)
        sums = np.zeros((3, lanes))
        for first in range(0, n_rows, self._rows_a_call):
            checkpoint()
            self._loops.certify(
                first,
                min(first + self._rows_a_call, n_rows),
                self._rows.own_squares,
                self._row_weights,
                self._penalties,
                corrections,
                margins,
                coefficients,
                dual_weights,
                sums,
            )
        losses, entropies, own_norms = sums
        norms, dual_norms = own_norms.copy(), own_norms.copy()
        self._loops.add_norms(dual_weights, norms, dual_norms)
        floors = entropies - self._penalties * dual_norms / 2
        costs = losses + self._penalties * norms / 2
        return Certificate(costs, floors, margins, coefficients, dual_weights)

    def parameters(self, lane: int, certificate: Certificate) -> Floats:
        """Return a lane's model as just certified, laid out as the compact matrix expects."""
        lone = self._rows.matrix.lone
        private = lone * certificate.coefficients[lane, : len(lone)]
        return np.concatenate([self.weights[:, lane], private, [self.bias[lane]]])[:, None]

    def _balance(self) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the shift that makes the classes' shares weigh the same, and where one exists.

        Only balanced shares bound the optimum of a model with a free bias. Shifting each share by
        a multiple of share * (1 - share) costs the least, and stays in [0, 1] for a multiple to 1.
        """
        sums, slopes = np.zeros((2, len(self.bias)))
        if not self._has_bias:
            return sums, np.ones(len(sums), np.bool_)
        self._loops.measure_imbalance(self._row_weights, sums, slopes)
        feasible = np.abs(sums) < slopes
        return np.divide(sums, slopes, out=np.zeros_like(sums), where=feasible), feasible


def _aligned(n: int, lanes: int, dtype: type = np.float32) -> NDArray:
    """Return zeros of shape (n, lanes) whose rows never straddle two cache lines."""
    spare = np.zeros(n * lanes + CACHE_LINE, dtype)
    skip = -spare.ctypes.data % CACHE_LINE // spare.itemsize
    return spare[skip : skip + n * lanes].reshape(n, lanes)
