"""Several labels a row: a two-class problem for each label, fitted a group of lanes at a time."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from lrcore.core.fit_report import FitReport, summed_report
from lrcore.core.matrix import Matrix
from lrcore.core.progress import progress
from lrcore.core.types import Floats, Mask
from lrcore.solvers.dual import MOST_LANES
from lrcore.solvers.problem import NEGLIGIBLE, Fitted, Problem, Solution, SolverOptions
from lrcore.solvers.pruning import store_for
from lrcore.solvers.schedule import Job, fit_jobs, in_threads, runs_of

__all__ = ["solve_labels"]


def solve_labels(
    matrix: Matrix, truth: Mask, jobs: Sequence[Job], options: SolverOptions
) -> list[Solution]:
    """Fit each job for every label. Only the groups in hand have arrays over the rows."""
    n_labels = truth.shape[1]
    stores = [store_for(matrix, job.matrix, job.problem, n_labels, options) for job in jobs]
    # Common labels take the most passes, so they go together, and first.
    labels = np.argsort(-np.count_nonzero(truth, axis=0), kind="stable").tolist()

    def fit_group(task: tuple[int, list[int]], own: SolverOptions) -> list[FitReport]:
        number, group = task
        scaled, whole, *_ = jobs[number]
        marks = truth.take(group, axis=1).take(scaled.compact.order, axis=0)
        codes = [column.astype(np.int32) for column in marks.T]
        problems = _for_labels(whole, group)
        fits = _fit([Job(scaled, *pair) for pair in zip(problems, codes, strict=True)], own)
        bar.update(len(group))
        return list(map(stores[number].add, group, codes, fits))

    tasks = list(product(range(len(jobs)), runs_of(MOST_LANES, labels)))
    with progress("fitting", n_labels * len(jobs), "label") as bar:
        reports = (report for group in in_threads(fit_group, tasks, options) for report in group)
    return [store.solution(summed_report(list(islice(reports, n_labels)))) for store in stores]


def _for_labels(problem: Problem, labels: list[int]) -> list[Problem]:
    """Give each label its own part of the problem's start."""
    if problem.start is None:
        return [problem] * len(labels)
    weights, bias = problem.start
    if isinstance(weights, Matrix):
        chosen = weights.times(np.arange(len(bias))[:, np.newaxis] == labels)
    else:
        chosen = weights[:, labels]
    return [
        replace(problem, start=(column[:, np.newaxis], bias[[label]]))
        for column, label in zip(chosen.T, labels, strict=True)
    ]


def _fit(jobs: Sequence[Job], options: SolverOptions) -> list[Fitted]:
    """A label that all the training rows have, or none, needs no fit: its best bias is infinite."""
    matrix, problem, *_ = jobs[0]
    training = matrix.compact.arrange(problem.row_weights) > 0
    counts = [np.count_nonzero(job.codes & training) for job in jobs]
    settled = [options.bias and count in (0, np.count_nonzero(training)) for count in counts]
    open_jobs = [job for job, done in zip(jobs, settled, strict=True) if not done]
    fits = iter(fit_jobs(open_jobs, options) if open_jobs else [])

    def constant(present: bool) -> Fitted:
        parameters: Floats = matrix.compact.parameters()
        parameters[-1] = -NEGLIGIBLE if present else NEGLIGIBLE
        return Fitted(parameters, FitReport("dual", 0, 0.0, 0.0, "tol"))

    return [
        constant(bool(count)) if done else next(fits)
        for count, done in zip(counts, settled, strict=True)
    ]
