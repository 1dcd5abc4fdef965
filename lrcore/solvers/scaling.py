"""A problem's column and row scales, for the solvers that need them written into the matrix."""

from dataclasses import replace

import numpy as np

from lrcore.core.matrix import Matrix, dense
from lrcore.core.types import Floats
from lrcore.solvers.problem import Parameters, Problem, Solution

__all__ = ["scaled_matrix", "scaled_solution", "unscaled_problem"]


def scaled_matrix(matrix: Matrix, problem: Problem) -> Matrix:
    """Return the matrix that the problem's solver should see."""
    if problem.column_scale is not None:
        matrix = matrix.scaled(problem.column_scale)
    if problem.row_scale is not None:
        values = np.repeat(np.asarray(problem.row_scale, np.float64), np.diff(matrix.indptr))
        if matrix.values is not None:
            values *= matrix.values
        matrix = replace(matrix, values=values)
    return matrix


def unscaled_problem(problem: Problem) -> Problem:
    """Return the same problem, as posed on its scaled matrix."""
    start, scale = problem.start, problem.column_scale
    if start is not None and scale is not None:
        inverse = np.divide(1.0, scale, out=np.zeros(len(scale)), where=scale != 0)
        start = dense(start[0]) * inverse[:, np.newaxis], start[1]
    return replace(problem, start=start, column_scale=None, row_scale=None)


def scaled_solution(solution: Solution, problem: Problem) -> Solution:
    """Restate a solution on the scaled matrix in the terms of the caller's matrix."""
    scale = problem.column_scale
    if scale is None:
        return solution

    def parameters() -> Parameters:
        weights, bias = solution.parameters()
        return _times_rows(weights, scale), bias

    return replace(solution, parameters=parameters)


def _times_rows(table: Floats | Matrix, scale: Floats) -> Floats | Matrix:
    if isinstance(table, Matrix):
        return scaled_matrix(table, Problem(0.0, row_scale=scale))
    return table * scale[:, np.newaxis]
