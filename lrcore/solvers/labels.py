"""Several labels a row: a two-class problem for each label, reported as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lrcore.core.fit_report import FitReport, summed_report
from lrcore.core.matrix import Matrix, dense
from lrcore.core.types import Floats, Ids, Mask, Offsets
from lrcore.solvers.primal import NEGLIGIBLE
from lrcore.solvers.problem import Parameters, Problem, Solution, SolverOptions

__all__ = ["solve_labels"]

Solver = Callable[[Matrix, Ids, int, Sequence[Problem], SolverOptions], list[Solution]]


def solve_labels(
    solve: Solver, matrix: Matrix, truth: Mask, problems: Sequence[Problem], options: SolverOptions
) -> list[Solution]:
    """Fit each problem for every label."""
    by_label = []
    for label, marks in enumerate(truth.T):
        known = [_constant(matrix, marks, problem, options) for problem in problems]
        posed = [_of_label(p, label) for p, done in zip(problems, known, strict=True) if not done]
        solved = iter(solve(matrix, marks.astype(np.int32), 2, posed, options))
        by_label.append([done or next(solved) for done in known])
    return [_joined(parts) for parts in zip(*by_label, strict=True)]


def _of_label(problem: Problem, label: int) -> Problem:
    if problem.start is None:
        return problem
    weights, bias = problem.start
    return replace(problem, start=(dense(weights)[:, [label]], bias[[label]]))


def _constant(
    matrix: Matrix, marks: Mask, problem: Problem, options: SolverOptions
) -> Solution | None:
    """Answer for a label that all the training rows have, or none: its best bias is infinite."""
    seen = marks if problem.row_weights is None else marks[problem.row_weights > 0]
    if not options.bias or (seen.any() and not seen.all()):
        return None
    bias = -NEGLIGIBLE if seen.any() else NEGLIGIBLE
    return Solution(
        FitReport("dual", 0, 0.0, 0.0, "tol"),
        lambda: (np.zeros((matrix.n_features, 1)), np.array([bias])),
        lambda rows=None: np.full((matrix.n_rows if rows is None else len(rows), 1), bias),
    )


def _joined(parts: Sequence[Solution]) -> Solution:
    def parameters() -> Parameters:
        weights, biases = zip(*(part.parameters() for part in parts), strict=True)
        return np.hstack(weights), np.concatenate(biases)

    def margins(rows: Offsets | None = None) -> Floats:
        return np.hstack([part.margins(rows) for part in parts])

    return Solution(summed_report([part.report for part in parts]), parameters, margins)
