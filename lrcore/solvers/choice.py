"""Choose a method for each problem on a compact matrix, and share the work between threads.

Which method runs, and which problems run together, depends on the data and the problems alone.
That is why any number of threads gives the same bytes.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from lrcore.core.progress import progress
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Ids
from lrcore.solvers.compact import Compact
from lrcore.solvers.dual import fit_dual, suits_dual
from lrcore.solvers.dual_lanes import MOST_LANES
from lrcore.solvers.dual_rows import Lane, RowWeights
from lrcore.solvers.gd import fit_gd
from lrcore.solvers.l1 import fit_l1
from lrcore.solvers.newton import fit_newton
from lrcore.solvers.problem import Fitted, Problem, SolverOptions
from lrcore.solvers.scaling import Scaled

__all__ = ["Job", "fit_jobs"]

# A matrix is tall when it has this many rows for each weight. Its classes then overlap, every row
# keeps its curvature, and the dual's passes grow with the stiffness while Newton's hardly do.
_TALL = 6
# Even so the dual is the faster when this many problems of at most this stiffness share its lanes.
_CROWD = 4
_MILD_STIFFNESS = 16
# With a larger gap the dual's weights saturate many rows, and start Newton worse than none.
_NEAR = 0.2


class Job(NamedTuple):
    """A problem with its scaled matrix, and its rows' classes in that matrix's order."""

    matrix: Scaled
    problem: Problem
    codes: Ids


def fit_jobs(jobs: Sequence[Job], options: SolverOptions, try_dual: bool) -> list[Fitted]:
    """Fit jobs that share one compact matrix. The dual is for two classes only."""
    begun = _fit_by_dual(jobs, options) if try_dual and options.solver == "auto" else {}
    fits = {i: fit for i, fit in begun.items() if fit.report.reason != "stalled"}
    batches = _grouped(
        (i for i in range(len(jobs)) if i not in fits),
        lambda i: (jobs[i].matrix, id(jobs[i].codes), jobs[i].problem.tol),
    )
    threads = max(1, min(options.threads, len(batches)))

    def fit_batch(batch: list[int]) -> dict[int, Fitted]:
        matrix, problem, codes = jobs[batch[0]]
        inner = replace(options.of(problem), threads=options.threads // threads)
        posed = {i: matrix.posed(jobs[i].problem) for i in batch}
        return _fit_by_primal(matrix.multiplied_out(codes), posed, begun, inner)

    with Workers(threads) as workers:
        for fitted in workers.map(fit_batch, batches):
            fits |= fitted
    return [fits[i] for i in range(len(jobs))]


def _fit_by_dual(jobs: Sequence[Job], options: SolverOptions) -> dict[int, Fitted]:
    """Run dual coordinate descent on the jobs for which it is likely to be the fastest."""
    compact = jobs[0].matrix.compact
    tall = compact.n_rows >= _TALL * (compact.n_columns + len(compact.lone))
    if tall and len(jobs) < _CROWD:
        return {}
    lanes = {
        i: lane
        for i, lane in enumerate(_lanes(jobs, options.threads))
        if suits_dual(lane) and not (tall and lane.stiffness > _MILD_STIFFNESS)
    }
    # The slowest lane sets a group's passes, so like problems go together, the slowest first.
    alike = _grouped(
        sorted(lanes, key=lambda i: (options.of(jobs[i].problem).tol, -lanes[i].stiffness)),
        lambda i: (jobs[i].problem.tol, jobs[i].problem.certify, jobs[i].matrix.has_scales),
    )
    groups = [
        kind[at : at + MOST_LANES] for kind in alike for at in range(0, len(kind), MOST_LANES)
    ]
    # A rough fit ends early, and leaves its thread to the certificates of the others.
    spare = max(options.threads - sum(jobs[group[0]].problem.certify for group in groups), 0)

    def fit_group(group: list[int]) -> dict[int, Fitted]:
        own = replace(options.of(jobs[group[0]].problem), threads=spare + 1)
        fits = fit_dual([lanes[i] for i in group], own, bar.update)
        return dict(zip(group, fits, strict=True))

    with (
        progress("fitting", unit="round") as bar,
        Workers(max(1, min(options.threads, len(groups)))) as workers,
    ):
        return {i: fit for fits in workers.map(fit_group, groups) for i, fit in fits.items()}


def _lanes(jobs: Sequence[Job], threads: int) -> list[Lane]:
    """Measure the jobs' rows, once for all that share the scales or the row weights."""
    matrices = dict.fromkeys(job.matrix for job in jobs)
    with Workers(min(threads, len(matrices))) as workers:
        workers.map(Scaled.squares, matrices)
    weights: dict[tuple[int, int], RowWeights] = {}
    lanes = []
    for matrix, problem, codes in jobs:
        key = id(codes), id(problem.row_weights)
        if key not in weights:
            weights[key] = RowWeights.of(codes, matrix.compact.arrange(problem.row_weights))
        lanes.append(Lane(problem, matrix, matrix.squares(), weights[key]))
    return lanes


def _fit_by_primal(
    compact: Compact, problems: dict[int, Problem], begun: dict[int, Fitted], options: SolverOptions
) -> dict[int, Fitted]:
    """Fit by the methods that move the weights themselves, each from the best start at hand."""
    if options.solver == "gd":
        fits = fit_gd(compact, list(problems.values()), options)
        return {i: Fitted(*fit) for i, fit in zip(problems, fits, strict=True)}
    paths = _paths(problems)
    threads = min(options.threads, len(paths))
    inner = replace(options, threads=options.threads // threads)

    def follow(path: list[int]) -> dict[int, Fitted]:
        fits, previous = {}, None
        for i in path:
            if i in begun:
                fits[i] = _take_over(compact, problems[i], inner, begun[i], previous)
            else:
                fit = fit_l1 if problems[i].l1 else fit_newton
                fits[i] = Fitted(*fit(compact, problems[i], inner, previous))
            previous = fits[i].parameters
            bar.update()
        return fits

    with progress("fitting", len(problems), "model") as bar, Workers(threads) as workers:
        return {i: fit for fits in workers.map(follow, paths) for i, fit in fits.items()}


def _paths(problems: dict[int, Problem]) -> list[list[int]]:
    """Chain the problems that share their rows by falling penalty: each is a start for the next.

    Without any penalty the answer can depend on the start, so such a problem stands alone.
    """
    return _grouped(
        sorted(problems, key=lambda i: (-problems[i].l1, -problems[i].penalty)),
        lambda i: (id(problems[i].row_weights),) if problems[i].penalty or problems[i].l1 else i,
    )


def _take_over(
    compact: Compact,
    problem: Problem,
    options: SolverOptions,
    stalled: Fitted,
    fallback: Floats | None,
) -> Fitted:
    """Finish with Newton's method what dual coordinate descent began."""
    spent = stalled.report.passes
    if options.max_passes is not None:
        options = replace(options, max_passes=max(options.max_passes - spent, 1))
    near = stalled.report.bound is not None and stalled.report.bound < _NEAR
    start = stalled.parameters if near else fallback
    parameters, report = fit_newton(compact, problem, options, start)
    return Fitted(parameters, replace(report, solver="dual+newton", passes=spent + report.passes))


def _grouped(numbers: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    """Collect the numbers that have equal keys, keeping their order."""
    groups: dict[Hashable, list[int]] = {}
    for number in numbers:
        groups.setdefault(key(number), []).append(number)
    return list(groups.values())
