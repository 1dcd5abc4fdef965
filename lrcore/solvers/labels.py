"""Several labels a row: a two-class problem for each label, fitted a group of lanes at a time."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from lrcore.core.fit_report import FitReport, summed_report
from lrcore.core.matrix import Matrix
from lrcore.core.progress import progress
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Mask, Offsets
from lrcore.solvers.choice import Job, fit_jobs
from lrcore.solvers.compact import Compact
from lrcore.solvers.dual_lanes import MOST_LANES
from lrcore.solvers.label_weights import AllWeights, LargestWeights, store_for
from lrcore.solvers.primal import NEGLIGIBLE
from lrcore.solvers.problem import Fitted, Problem, Solution, SolverOptions
from lrcore.solvers.scaling import scale_for

__all__ = ["solve_labels"]


def solve_labels(
    matrix: Matrix, truth: Mask, problems: Sequence[Problem], options: SolverOptions, merge: bool
) -> list[Solution]:
    """Fit each problem for every label. Only the groups in hand have arrays over the rows."""
    n_rows, n_labels = truth.shape
    compact = Compact(matrix, np.zeros(n_rows, np.int32), 2, merge, options.threads)
    stores = [
        store_for(matrix, scaled, problem, n_labels, options.of(problem))
        for scaled, problem in zip(scale_for(compact, problems), problems, strict=True)
    ]
    # Common labels take the most passes, so they go together, and first.
    labels = np.argsort(-np.count_nonzero(truth, axis=0), kind="stable")
    groups = [labels[first : first + MOST_LANES] for first in range(0, n_labels, MOST_LANES)]
    tasks = list(product(stores, groups))
    threads = min(options.threads, len(tasks))
    inner = replace(options, threads=options.threads // threads)

    def fit_group(task: tuple[AllWeights | LargestWeights, Offsets]) -> list[FitReport]:
        store, group = task
        marks = truth.take(group, axis=1).take(compact.order, axis=0)
        jobs = [
            Job(store.matrix, problem, codes.astype(np.int32))
            for problem, codes in zip(_for_labels(store.problem, group), marks.T, strict=True)
        ]
        fits = _fit(jobs, inner)
        bar.update(len(group))
        return list(map(store.add, group.tolist(), jobs, fits))

    with (
        progress("fitting", n_labels * len(problems), "label") as bar,
        Workers(threads) as workers,
    ):
        reports = (report for group in workers.map(fit_group, tasks) for report in group)
    return [store.solution(summed_report(list(islice(reports, n_labels)))) for store in stores]


def _for_labels(problem: Problem, labels: Offsets) -> list[Problem]:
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
    matrix, problem, _ = jobs[0]
    weights = matrix.compact.arrange(problem.row_weights)
    training = np.ones(matrix.compact.n_rows, bool) if weights is None else weights > 0
    counts = [np.count_nonzero(job.codes & training) for job in jobs]
    settled = [options.bias and count in (0, np.count_nonzero(training)) for count in counts]
    open_jobs = [job for job, done in zip(jobs, settled, strict=True) if not done]
    fits = iter(fit_jobs(open_jobs, options, try_dual=True) if open_jobs else [])

    def constant(present: bool) -> Fitted:
        parameters: Floats = matrix.compact.parameters()
        parameters[-1] = -NEGLIGIBLE if present else NEGLIGIBLE
        return Fitted(parameters, FitReport("dual", 0, 0.0, 0.0, "tol"))

    return [
        constant(bool(count)) if done else next(fits)
        for count, done in zip(counts, settled, strict=True)
    ]
