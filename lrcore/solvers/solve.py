"""The one entry to the solvers, for rows that are in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrcore.core.matrix import Matrix
from lrcore.core.types import Codes
from lrcore.solvers.choice import choose, newton_can_follow, suits_dual
from lrcore.solvers.compact import Compact
from lrcore.solvers.driver import drive
from lrcore.solvers.gd import counts_as_repeats
from lrcore.solvers.labels import solve_labels
from lrcore.solvers.memory import require_memory
from lrcore.solvers.problem import Fitted, Outputs, Problem, Solution, SolverOptions
from lrcore.solvers.scaling import scale_for
from lrcore.solvers.schedule import Job, fit_jobs, in_threads
from lrcore.solvers.softmax import Ascent
from lrcore.solvers.softmax_weights import TrainingRows
from lrcore.solvers.stopping import GapRule

__all__ = ["solve"]


def solve(
    matrix: Matrix, truth: Codes, task: Outputs, problems: Sequence[Problem], options: SolverOptions
) -> list[Solution]:
    """Fit every problem on one shared matrix. The reports say how each ended; nothing warns.

    With one margin, the `truth` may be soft labels.
    """
    if not problems:
        return []
    if task.is_multi_label:
        unlabelled = np.zeros(matrix.n_rows, np.int32)
        return solve_labels(matrix, truth, _jobs(matrix, unlabelled, 2, problems, options), options)
    if task.width == 1:
        # Scales would give every entry a value again.
        unscaled = all(p.column_scale is None and p.row_scale is None for p in problems)
        if unscaled and choose(problems[0], options) == "gd":
            matrix = counts_as_repeats(matrix)
        return _solve_jobs(_jobs(matrix, truth, 2, problems, options), options)

    def attempt(problem: Problem, own: SolverOptions) -> Solution | None:
        # Problems end at different times, so each one's certificate may use all the threads.
        return _by_ascent(matrix, truth, task.width, problem, options.of(problem), own.threads)

    solutions = in_threads(attempt, problems, options)
    rest = [problem for problem, done in zip(problems, solutions, strict=True) if done is None]
    if rest:
        require_memory(matrix.n_features, matrix.n_rows, task.width, options.solver, len(rest))
        others = iter(_solve_jobs(_jobs(matrix, truth, task.width, rest, options), options))
    return [solution or next(others) for solution in solutions]


def _by_ascent(
    matrix: Matrix,
    codes: Codes,
    n_classes: int,
    problem: Problem,
    options: SolverOptions,
    own_threads: int,
) -> Solution | None:
    """Fit three or more classes by the dual, which copies no matrix, or return None."""
    if choose(problem, options) != "dual":
        return None
    rows = TrainingRows(matrix, codes, n_classes, problem, options.limits)
    if not suits_dual(size := rows.conditioning):
        return None
    ascent = Ascent(rows, options)
    rule = GapRule(options, size, problem.certify and rows.has_floor, ascent.pruned)
    solution = ascent.solution(drive(ascent, rule)[0])
    if solution.report.reason != "stalled" or not newton_can_follow(size):
        return solution
    del ascent  # Newton's method needs the memory.
    options = replace(options, threads=own_threads)
    (job,) = _jobs(matrix, codes, n_classes, [problem], options)
    reached = job.matrix.start(replace(problem, start=solution.parameters()))
    return _solve_jobs([job._replace(begun=Fitted(reached, solution.report))], options)[0]


def _jobs(
    matrix: Matrix,
    codes: Codes,
    n_classes: int,
    problems: Sequence[Problem],
    options: SolverOptions,
) -> list[Job]:
    """Pose all the problems on one compact copy of the matrix."""
    # Merging one-row features is exact at an L2 optimum, and for steps that begin at zero.
    inexact = any(p.l1 or (options.solver == "gd" and p.start is not None) for p in problems)
    compact = Compact(matrix, codes, n_classes, not inexact, options.threads, options.is_compact)
    scaled = scale_for(compact, problems)
    return [Job(*pair, compact.codes) for pair in zip(scaled, problems, strict=True)]


def _solve_jobs(jobs: Sequence[Job], options: SolverOptions) -> list[Solution]:
    fits = fit_jobs(jobs, options)
    return [job.matrix.solution(fit) for job, fit in zip(jobs, fits, strict=True)]
