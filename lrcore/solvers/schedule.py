"""Fit many problems on one compact matrix: which run together, and on which threads.

The groups depend on the data and the problems alone, and never on the number of threads.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from lrcore.core.threads import Workers
from lrcore.core.types import Codes
from lrcore.solvers.choice import choose, suits_dual, too_tall
from lrcore.solvers.driver import drive
from lrcore.solvers.dual import MOST_LANES, CoordinateDescent, Lane, RowWeights, lanes_for
from lrcore.solvers.primal import finished, fit_gd, fit_newton
from lrcore.solvers.problem import Fitted, Problem, SolverOptions
from lrcore.solvers.scaling import Scaled
from lrcore.solvers.stopping import GapRule

__all__ = ["Job", "fit_dual", "fit_jobs", "in_empty_lanes", "in_threads", "runs_of"]

Item = TypeVar("Item")
Result = TypeVar("Result")
Fits = dict[int, Fitted]

# Wider groups of gradient descent are no faster a lane, as they outgrow the cache, and leave fewer
# to share among threads.
_GD_LANES = 4


class Job(NamedTuple):
    """A problem with its scaled matrix, and its rows' classes in that matrix's order."""

    matrix: Scaled
    problem: Problem
    codes: Codes
    begun: Fitted | None = None
    """Where the dual stalled."""


def in_threads(
    fit: Callable[[Item, SolverOptions], Result], items: Sequence[Item], options: SolverOptions
) -> list[Result]:
    """Call `fit` on each item, with options that hold its share of the threads."""
    threads = max(1, min(options.threads, len(items)))
    shared = replace(options, threads=options.threads // threads)

    def quietly(item: Item) -> Result:
        # Extreme data may overflow. That fails every test of progress, and is reported as a stall.
        with np.errstate(all="ignore"):
            return fit(item, shared)

    with Workers(threads) as workers:
        return workers.map(quietly, items)


def runs_of(size: int, numbers: list[int]) -> list[list[int]]:
    """Cut a list into runs of this size, and what is left over."""
    return [numbers[first : first + size] for first in range(0, len(numbers), size)]


def fit_jobs(jobs: Sequence[Job], options: SolverOptions) -> list[Fitted]:
    """Fit jobs that share one compact matrix: by the dual if it suits them, and then the rest."""
    fits = _by_dual(jobs, options)
    rest = {
        i: job._replace(begun=fits.get(i, job.begun))
        for i, job in enumerate(jobs)
        if i not in fits or fits[i].report.reason == "stalled"
    }
    batches = _grouped(rest, lambda i: (jobs[i].matrix, id(jobs[i].codes), jobs[i].problem.tol))
    fits |= _fit_groups(lambda batch, own: _by_primal(rest, batch, own), batches, options)
    return [fits[i] for i in range(len(jobs))]


def fit_dual(lanes: Sequence[Lane], options: SolverOptions) -> list[Fitted]:
    """Fit up to MOST_LANES two-class problems. All run until the slowest is done."""
    descent = CoordinateDescent(lanes, options)
    stiffest = max((lane.conditioning for lane in lanes), key=lambda rows: rows.stiffness)
    rule = GapRule(options, stiffest, any(lane.problem.certify for lane in lanes), pruned=False)
    return [descent.fitted(lane, report) for lane, report in drive(descent, rule).items()]


def _by_dual(jobs: Sequence[Job], options: SolverOptions) -> Fits:
    lanes = _lanes(jobs, options)
    # The slowest lane sets a group's passes, so like problems go together, the slowest first.
    alike = _grouped(
        sorted(lanes, key=lambda i: -lanes[i].conditioning.stiffness),
        lambda i: (jobs[i].problem.tol, jobs[i].problem.certify, jobs[i].matrix.has_scales),
    )
    alike.sort(key=lambda kind: options.of(jobs[kind[0]].problem).tol)
    groups = in_empty_lanes(
        [group for kind in alike for group in runs_of(MOST_LANES, kind)],
        lambda i: jobs[i].matrix.has_scales,
    )
    # A rough fit ends early, and leaves its thread to the certificates of the others.
    spare = max(options.threads - sum(jobs[group[0]].problem.certify for group in groups), 0)

    def fit_group(group: list[int], _: SolverOptions) -> list[Fitted]:
        own = replace(options.of(jobs[group[0]].problem), threads=spare + 1)
        return fit_dual([lanes[i] for i in group], own)

    return _fit_groups(fit_group, groups, options)


def in_empty_lanes(groups: list[list[int]], kind: Callable[[int], Hashable]) -> list[list[int]]:
    """Join each group to the one before, if that is of its kind and leaves enough lanes empty.

    Where the stricter groups come first, the looser ones that join them cost nothing.
    """
    joined = groups[:1]
    for group in groups[1:]:
        last = joined[-1]
        if kind(last[0]) == kind(group[0]) and len(last + group) <= lanes_for(len(last)):
            joined[-1] = last + group
        else:
            joined.append(group)
    return joined


def _lanes(jobs: Sequence[Job], options: SolverOptions) -> dict[int, Lane]:
    """Return the jobs that suit the two-class dual. Rows are measured once for all that can be."""
    compact = jobs[0].matrix.compact
    n_features = compact.n_columns + len(compact.lone)
    if compact.width > 1 or too_tall(compact.n_rows, n_features, len(jobs)):
        return {}
    chosen = {i: job for i, job in enumerate(jobs) if choose(job.problem, options) == "dual"}
    matrices = list(dict.fromkeys(job.matrix for job in chosen.values()))
    in_threads(lambda matrix, _: matrix.squares, matrices, options)
    weights: dict[tuple[int, int], RowWeights] = {}
    lanes = {}
    for i, (matrix, problem, codes, _) in chosen.items():
        key = id(codes), id(problem.row_weights)
        if key not in weights:
            weights[key] = RowWeights.of(codes, compact.arrange(problem.row_weights))
        lanes[i] = Lane(problem, matrix, weights[key])
    return {i: lane for i, lane in lanes.items() if suits_dual(lane.conditioning)}


def _by_primal(jobs: dict[int, Job], batch: list[int], options: SolverOptions) -> list[Fitted]:
    """Fit a batch that shares its scales and classes, by the methods that move the weights."""
    matrix, first, codes, _ = jobs[batch[0]]
    compact, problems = (
        matrix.multiplied_out(codes),
        {i: matrix.posed(jobs[i].problem) for i in batch},
    )

    def descend(group: list[int], own: SolverOptions) -> list[Fitted]:
        return fit_gd(compact, [problems[i] for i in group], own)

    def follow(path: list[int], own: SolverOptions) -> list[Fitted]:
        fits: list[Fitted] = []
        for i in path:
            previous = fits[-1].parameters if fits else None
            newton = partial(fit_newton, compact, problems[i])
            fits.append(finished(newton, jobs[i].begun, previous, own))
        return fits

    if choose(first, options) == "gd":
        groups = runs_of(_GD_LANES if compact.width == 1 else 1, batch)
        fits = _fit_groups(descend, groups, options.of(first))
    else:
        fits = _fit_groups(follow, _paths(problems), options.of(first))
    return [fits[i] for i in batch]


def _paths(problems: dict[int, Problem]) -> list[list[int]]:
    """Chain the problems that share their rows by falling penalty: each is a start for the next.

    Without any penalty the answer can depend on the start, so such a problem stands alone.
    """
    return _grouped(
        sorted(problems, key=lambda i: (-problems[i].l1, -problems[i].penalty)),
        lambda i: (id(problems[i].row_weights),) if problems[i].penalty or problems[i].l1 else i,
    )


def _fit_groups(
    fit: Callable[[list[int], SolverOptions], list[Fitted]],
    groups: list[list[int]],
    options: SolverOptions,
) -> Fits:
    """Fit groups of numbered jobs in threads, and return the fits by number."""
    fitted = zip(groups, in_threads(fit, groups, options), strict=True)
    return {i: one for group, fits in fitted for i, one in zip(group, fits, strict=True)}


def _grouped(numbers: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    """Collect the numbers that have equal keys, keeping their order."""
    groups: dict[Hashable, list[int]] = {}
    for number in numbers:
        groups.setdefault(key(number), []).append(number)
    return list(groups.values())
