"""Dual ascent for three or more classes: when it applies, what it keeps, and when it stops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lrcore.core.fit_report import FitReport, StopReason
from lrcore.core.matrix import Matrix
from lrcore.core.progress import progress
from lrcore.core.threads import Workers
from lrcore.core.types import Ids
from lrcore.solvers.problem import Problem, Solution, SolverOptions
from lrcore.solvers.room import require_room
from lrcore.solvers.softmax_ascent import Ascent
from lrcore.solvers.softmax_certificate import cost_of, floor_of
from lrcore.solvers.softmax_weights import LISTED_CLASSES, TrainingRows

__all__ = ["solve_softmax"]

Primal = Callable[[Sequence[Problem], SolverOptions], list[Solution]]

# The steps are in float32. These are the limits within which that is accurate enough.
_SMALLEST_GAP = 1e-9
_LARGEST_SCALE = 1e12
_LARGEST_STIFFNESS = 1e6

# With this many rows for each feature the classes overlap, and the dual's passes grow with the
# stiffness while Newton's hardly do. With more classes than this, the dual is still the faster.
_TALL = 6
_NEWTON_CLASSES = 8
_MILD_STIFFNESS = 16
# Newton's method takes over when the rate promises more rounds than this. The first few say little.
_PATIENCE = 200
_ROUNDS_TO_JUDGE = 8
_MOST_ROUNDS = 2000
_MOST_CERTIFICATES = 6
# With a larger gap the dual's weights saturate many rows, and start Newton worse than none.
_NEAR = 0.2

# Sizes are in cells, (features + rows) x classes. Past the first, Newton is no longer an option.
# Past the second, every model is pruned: it keeps only the weights that matter.
_MOST_NEWTON_CELLS = 2**26
_MOST_CELLS = 2**28
# Where that is allowed, so is a model of more weights than this, unless its classes are so few
# that most of their weights matter.
_MOST_UNPRUNED_WEIGHTS = 2**22
_FEW_CLASSES = 16
# Past this many stored cells, the rows of such a fit keep shares for a few classes only.
_MOST_STORED_CELLS = 2**25
# What pruning leaves out costs about this much, so further rounds would gain nothing.
_SMALLEST_PRUNED_GAP = 2e-2


def solve_softmax(
    primal: Primal,
    matrix: Matrix,
    codes: Ids,
    n_classes: int,
    problems: Sequence[Problem],
    options: SolverOptions,
) -> list[Solution]:
    """Fit the problems that suit the dual, a thread for each, and leave the rest to `primal`."""
    threads = max(1, min(options.threads, len(problems)))

    def attempt(problem: Problem) -> Solution | None:
        if options.solver != "auto" or problem.l1 or not problem.penalty > 0:
            return None
        own = options.of(problem)
        with np.errstate(all="ignore"):
            rows = TrainingRows(matrix, codes, n_classes, problem)
            if not _suits(rows):
                return None
            # Problems end at different times, so each one's certificate may use all the threads.
            solution = _fit(rows, problem, own, bar.update)
        if solution.report.reason == "stalled" and rows.cells <= _MOST_NEWTON_CELLS:
            own = replace(own, threads=options.threads // threads)
            return _take_over(primal, problem, own, solution)
        return solution

    with progress("fitting", unit="round") as bar, Workers(threads) as workers:
        solutions = workers.map(attempt, problems)
    rest = [problem for problem, done in zip(problems, solutions, strict=True) if done is None]
    if rest:
        require_room(matrix.n_features, matrix.n_rows, n_classes, options, len(rest))
    others = iter(primal(rest, options))
    return [solution or next(others) for solution in solutions]


def _suits(rows: TrainingRows) -> bool:
    """Say whether the dual is within reach of float32, and likely to be the faster."""
    if np.count_nonzero(rows.class_reach) < 2 or rows.n_classes > 2**16:
        return False
    reach = rows.reach[rows.training]
    tall = len(rows.training) >= _TALL * rows.n_used and rows.n_classes <= _NEWTON_CLASSES
    return bool(
        rows.class_reach[rows.class_reach > 0].min() > 1 / _LARGEST_SCALE
        and max(reach.max(), rows.squares.max()) < _LARGEST_SCALE
        and (rows.reach * rows.squares).max() < _LARGEST_STIFFNESS
        and not (tall and rows.stiffness > _MILD_STIFFNESS and rows.cells <= _MOST_NEWTON_CELLS)
    )


def _economies(rows: TrainingRows, may_prune: bool) -> tuple[bool, bool]:
    """Say whether rows list only a few of their classes, and whether the model is pruned."""
    must_prune = rows.cells > _MOST_CELLS
    if rows.n_classes <= _FEW_CLASSES or not (may_prune or must_prune):
        return False, False
    listed = rows.stored_cells > _MOST_STORED_CELLS and rows.n_classes > 2 * LISTED_CLASSES
    return listed, listed or must_prune or rows.n_used * rows.n_classes > _MOST_UNPRUNED_WEIGHTS


def _fit(
    rows: TrainingRows, problem: Problem, options: SolverOptions, on_round: Callable[[], object]
) -> Solution:
    listed, pruned = _economies(rows, options.may_prune)
    ascent = Ascent(rows, listed, options.bias)
    # The optimum does not depend on the start, which is only worth its tables if they are small.
    if problem.start is not None and rows.cells <= _MOST_NEWTON_CELLS and not pruned:
        ascent.resume(problem.start)
    goal = max(options.tol, _SMALLEST_PRUNED_GAP if pruned else _SMALLEST_GAP)
    patience = _PATIENCE if rows.cells <= _MOST_NEWTON_CELLS or pruned else _MOST_ROUNDS
    most_passes = options.max_passes or math.inf
    # A certificate that falls short costs more than a round does.
    course = _Course(0.7 * goal if problem.certify and not pruned else goal, patience)
    weights, columns = ascent.weights, None
    while True:
        while not course.pauses(ascent.round(most_passes), ascent.passes + 1 > most_passes):
            on_round()
        bias, cost, bound = ascent.model_bias(), float(ascent.costs.sum(dtype=np.float64)), None
        if not (problem.certify or course.trouble):
            break
        columns = columns or rows.columns(rows.counts > 0)
        with Workers(options.threads) as workers:
            floor = floor_of(weights, columns, options.bias, workers)
            if pruned:
                weights.prune()
            cost = cost_of(weights, bias, workers)
        bound = _bound(cost, floor)
        if bound <= goal or pruned or not course.goes_on(bound):
            break

    reason: StopReason = course.trouble or "stalled"
    if (goal if bound is None else bound) <= options.tol:
        reason = "tol"
    elif pruned and reason == "stalled" and not (course.trouble and bound and bound > _NEAR):
        reason = options.pruned_reason
    report = FitReport("dual", math.ceil(ascent.passes), cost * problem.penalty, bound, reason)
    own_bias = bias[: rows.n_classes]
    if not pruned:
        kept = weights.finished()
        return Solution(
            report, lambda: (kept.dense(), own_bias.copy()), partial(kept.margins, bias)
        )
    if bound is None:
        weights.prune()
    return Solution.of_sparse(report, rows.matrix, problem, weights.sparse(), own_bias)


def _bound(cost: float, floor: float) -> float:
    """Return the relative gap, allowing for the rounding of its sums. 1 is always a bound."""
    rounding = 1e-12
    gap = 1 - floor / cost + rounding if cost > 0 else math.nan
    return min(max(gap, rounding), 1.0) if math.isfinite(gap) else 1.0


def _take_over(
    primal: Primal, problem: Problem, options: SolverOptions, stalled: Solution
) -> Solution:
    """Finish with Newton's method what the dual began."""
    spent, bound = stalled.report.passes, stalled.report.bound
    if options.max_passes is not None:
        options = replace(options, max_passes=max(options.max_passes - spent, 1))
    if bound is not None and bound < _NEAR:
        problem = replace(problem, start=stalled.parameters())
    (solution,) = primal([problem], options)
    report = replace(solution.report, solver="dual+newton", passes=spent + solution.report.passes)
    return replace(solution, report=report)


class _Course:
    """The progress of a fit, in rounds and never in time, so that fits repeat."""

    def __init__(self, goal: float, patience: float):
        self.trouble: StopReason | None = None
        self._goal = self._target = goal
        self._patience = patience
        self._gaps: list[float] = []
        self._certificates = 0

    @property
    def rounds(self) -> int:
        return len(self._gaps)

    def pauses(self, gap: float, is_last: bool) -> bool:
        """Record a round's estimate, and say whether it is time to measure the model."""
        self._gaps.append(gap)
        if is_last:
            self.trouble = "max_passes"
        elif not math.isfinite(gap) or self._rounds_to_go() > self._patience:
            self.trouble = "stalled"
        return self.trouble is not None or self._expected_gap() <= self._target

    def goes_on(self, bound: float) -> bool:
        """Record a bound that fell short, and say whether to try again."""
        self._certificates += 1
        # The estimates ran low, so aim them lower by as much.
        self._target = self._expected_gap() * max(self._goal / bound, 0.01)
        return self.trouble is None and self._certificates < _MOST_CERTIFICATES

    def _expected_gap(self) -> float:
        """A round's estimate is of the gap as it met each row. By its end that has fallen."""
        if self.rounds < 2 or not self._gaps[-2] > 0:
            return self._gaps[-1]
        return self._gaps[-1] * min(max(self._gaps[-1] / self._gaps[-2], 0.2), 1.0)

    def _rounds_to_go(self) -> float:
        """Extend the rate of the later half of the rounds."""
        gap, half = self._gaps[-1], self.rounds // 2
        if self.rounds < _ROUNDS_TO_JUDGE or gap <= self._target:
            return 0.0
        earlier = self._gaps[-1 - half]
        if gap >= earlier or not self._target > 0:
            return math.inf
        return half * math.log(gap / self._target) / math.log(earlier / gap)
