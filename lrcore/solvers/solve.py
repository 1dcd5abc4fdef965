"""The one entry to the solvers. It chooses among them and shares the work between threads.

Which solver runs, and which problems run together, depends on the data and the problems alone.
That is why any number of threads gives the same bytes.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from lrcore.core.fit_report import FitReport
from lrcore.core.matrix import Matrix
from lrcore.core.progress import progress
from lrcore.core.task import OneOfMany, SeveralLabels, Task
from lrcore.core.threads import Workers
from lrcore.core.types import Codes, Floats, Ids
from lrcore.solvers.compact import Compact
from lrcore.solvers.dual import DualFit, fit_dual, stiffness, suits_dual
from lrcore.solvers.dual_lanes import MOST_LANES
from lrcore.solvers.dual_rows import Rows
from lrcore.solvers.gd import fit_gd, spell_out
from lrcore.solvers.l1 import fit_l1
from lrcore.solvers.labels import solve_labels
from lrcore.solvers.newton import fit_newton
from lrcore.solvers.problem import Problem, Solution, SolverOptions
from lrcore.solvers.scaling import scaled_matrix, scaled_solution, unscaled_problem
from lrcore.solvers.softmax import solve_softmax

__all__ = ["solve"]

# A matrix is tall when it has this many rows for each weight. Its classes then overlap, every row
# keeps its curvature, and the dual's passes grow with the stiffness while Newton's hardly do.
_TALL = 6
# Even so the dual is the faster when this many problems of at most this stiffness share its lanes.
_CROWD = 4
_MILD_STIFFNESS = 16
# With a larger gap the dual's weights saturate many rows, and start Newton worse than none.
_NEAR = 0.2


def solve(
    matrix: Matrix, truth: Codes, task: Task, problems: Sequence[Problem], options: SolverOptions
) -> list[Solution]:
    """Fit every problem on one shared matrix. The reports say how each ended; nothing warns."""
    if isinstance(task, OneOfMany):
        primal = partial(_solve_scaled, matrix, truth, task)
        return solve_softmax(primal, matrix, truth, task.width, problems, options)
    return _solve_scaled(matrix, truth, task, problems, options)


def _solve_scaled(
    matrix: Matrix, truth: Codes, task: Task, problems: Sequence[Problem], options: SolverOptions
) -> list[Solution]:
    """Fit with the solvers that need the problems' scales written into the matrix."""
    groups: dict[object, list[int]] = {}
    for i, problem in enumerate(problems):
        key = id(problem.column_scale), id(problem.row_scale), problem.tol
        groups.setdefault(key, []).append(i)
    threads = max(1, min(options.threads, len(groups)))

    def solve_group(group: list[int]) -> dict[int, Solution]:
        first = problems[group[0]]
        tol = options.tol if first.tol is None else first.tol
        inner = replace(options, tol=tol, threads=options.threads // threads)
        scaled = scaled_matrix(matrix, first)
        plain = [unscaled_problem(problems[i]) for i in group]
        if isinstance(task, SeveralLabels):
            solutions = solve_labels(_solve_classes, scaled, truth, plain, inner)
        else:
            solutions = _solve_classes(scaled, truth, len(task.classes), plain, inner)
        return {i: scaled_solution(done, first) for i, done in zip(group, solutions, strict=True)}

    with Workers(threads) as workers:
        solved = workers.map(solve_group, groups.values())
    solutions = {i: done for group in solved for i, done in group.items()}
    return [solutions[i] for i in range(len(problems))]


def _solve_classes(
    matrix: Matrix, codes: Ids, n_classes: int, problems: Sequence[Problem], options: SolverOptions
) -> list[Solution]:
    """Fit problems that have no scales, on rows that have one class each."""
    if not problems:
        return []
    fold = _may_fold(problems, options)
    if options.solver == "gd":
        compact = Compact(spell_out(matrix), codes, n_classes, fold)
        return [compact.solution(*fit) for fit in fit_gd(compact, problems, options)]

    compact = Compact(matrix, codes, n_classes, fold)
    begun = _try_dual(compact, problems, options) if n_classes == 2 else {}
    solutions = {
        i: compact.solution(*fit) for i, fit in begun.items() if fit.report.reason != "stalled"
    }
    remaining = [i for i in range(len(problems)) if i not in solutions]
    solutions |= _solve_primal(compact, problems, remaining, begun, options)
    return [solutions[i] for i in range(len(problems))]


def _may_fold(problems: Sequence[Problem], options: SolverOptions) -> bool:
    """Folding one-row features is exact at an L2 optimum, and for steps that begin at zero."""
    if any(problem.l1 for problem in problems):
        return False
    return options.solver == "auto" or all(problem.start is None for problem in problems)


def _try_dual(
    compact: Compact, problems: Sequence[Problem], options: SolverOptions
) -> dict[int, DualFit]:
    """Run dual coordinate descent on the problems for which it is likely to be the fastest."""
    tall = compact.n_rows >= _TALL * (compact.n_columns + len(compact.lone))
    if tall and len(problems) < _CROWD:
        return {}
    rows = Rows(compact)
    chosen = [
        i
        for i, problem in enumerate(problems)
        if suits_dual(rows, problem) and not (tall and stiffness(rows, problem) > _MILD_STIFFNESS)
    ]
    if not chosen:
        return {}
    # The slowest lane sets a group's passes, so like problems go together, the slowest first.
    chosen.sort(key=lambda i: -stiffness(rows, problems[i]))
    ordered = [problems[i] for i in chosen]
    groups = [ordered[first : first + MOST_LANES] for first in range(0, len(chosen), MOST_LANES)]
    with (
        progress("fitting", unit="round") as bar,
        Workers(min(options.threads, len(groups))) as workers,
    ):
        fitted = workers.map(lambda group: fit_dual(rows, group, options, bar.update), groups)
    return dict(zip(chosen, chain.from_iterable(fitted), strict=True))


def _solve_primal(
    compact: Compact,
    problems: Sequence[Problem],
    chosen: Sequence[int],
    begun: dict[int, DualFit],
    options: SolverOptions,
) -> dict[int, Solution]:
    """Fit the chosen problems one by one, each from the best start at hand."""
    paths = _paths(problems, chosen)
    if not paths:
        return {}
    threads = min(options.threads, len(paths))
    inner = replace(options, threads=options.threads // threads)

    def follow(path: list[int]) -> dict[int, Solution]:
        solutions, previous = {}, None
        for i in path:
            if i in begun:
                parameters, report = _take_over(compact, problems[i], inner, begun[i], previous)
            else:
                fit = fit_l1 if problems[i].l1 else fit_newton
                parameters, report = fit(compact, problems[i], inner, previous)
            solutions[i], previous = compact.solution(parameters, report), parameters
            bar.update()
        return solutions

    with progress("fitting", len(chosen), "model") as bar, Workers(threads) as workers:
        return {i: done for path in workers.map(follow, paths) for i, done in path.items()}


def _paths(problems: Sequence[Problem], chosen: Sequence[int]) -> list[list[int]]:
    """Chain the problems that share their rows by falling penalty: each is a start for the next.

    Without any penalty the answer can depend on the start, so such a problem stands alone.
    """
    paths: dict[object, list[int]] = {}
    for i in sorted(chosen, key=lambda i: (-problems[i].l1, -problems[i].penalty)):
        problem = problems[i]
        key = (id(problem.row_weights),) if problem.penalty or problem.l1 else i
        paths.setdefault(key, []).append(i)
    return list(paths.values())


def _take_over(
    compact: Compact,
    problem: Problem,
    options: SolverOptions,
    stalled: DualFit,
    fallback: Floats | None,
) -> tuple[Floats, FitReport]:
    """Finish with Newton's method what dual coordinate descent began."""
    spent = stalled.report.passes
    if options.max_passes is not None:
        options = replace(options, max_passes=max(options.max_passes - spent, 1))
    near = stalled.report.bound is not None and stalled.report.bound < _NEAR
    start = stalled.parameters if near else fallback
    parameters, report = fit_newton(compact, problem, options, start)
    return parameters, replace(report, solver="dual+newton", passes=spent + report.passes)
