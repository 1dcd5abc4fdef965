"""The one entry to the solvers."""

from collections.abc import Sequence
from functools import partial

from lrcore.core.matrix import Matrix
from lrcore.core.types import Codes
from lrcore.solvers.choice import Job, fit_jobs
from lrcore.solvers.compact import Compact
from lrcore.solvers.labels import solve_labels
from lrcore.solvers.problem import Problem, Solution, SolverOptions
from lrcore.solvers.scaling import scale_for
from lrcore.solvers.softmax import solve_softmax
from lrcore.targets.task import OneOfMany, SeveralLabels, Task, TwoClasses

__all__ = ["solve"]


def solve(
    matrix: Matrix, truth: Codes, task: Task, problems: Sequence[Problem], options: SolverOptions
) -> list[Solution]:
    """Fit every problem on one shared matrix. The reports say how each ended; nothing warns."""
    if isinstance(task, OneOfMany):
        primal = partial(_solve_compact, matrix, truth, task)
        return solve_softmax(primal, matrix, truth, task.width, problems, options)
    return _solve_compact(matrix, truth, task, problems, options)


def _solve_compact(
    matrix: Matrix, truth: Codes, task: Task, problems: Sequence[Problem], options: SolverOptions
) -> list[Solution]:
    """Make one compact copy of the matrix, and fit all the problems on that."""
    if not problems:
        return []
    merge = _can_merge_one_row_features(problems, options)
    if isinstance(task, SeveralLabels):
        return solve_labels(matrix, truth, problems, options, merge)
    compact = Compact(matrix, truth, len(task.classes), merge, options.threads)
    scaled = scale_for(compact, problems)
    jobs = [Job(*pair, compact.codes) for pair in zip(scaled, problems, strict=True)]
    fits = fit_jobs(jobs, options, try_dual=isinstance(task, TwoClasses))
    return [job.matrix.solution(fit) for job, fit in zip(jobs, fits, strict=True)]


def _can_merge_one_row_features(problems: Sequence[Problem], options: SolverOptions) -> bool:
    """Merging is exact at an L2 optimum, and for steps that begin at zero."""
    if any(problem.l1 for problem in problems):
        return False
    return options.solver == "auto" or all(problem.start is None for problem in problems)
