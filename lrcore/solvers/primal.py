"""Run the methods that move the weights themselves: Newton's, L1 and gradient descent.

Of three or more classes, one may have no training rows. Its best bias is minus infinity, so the
Newton methods leave it out, and then give it a bias that makes its probability negligible.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Ids, Mask
from lrcore.solvers.choice import NEAR, choose
from lrcore.solvers.compact import Compact
from lrcore.solvers.driver import drive
from lrcore.solvers.gd import GradientDescent
from lrcore.solvers.l1 import working_set_steps
from lrcore.solvers.loss import RowLoss
from lrcore.solvers.newton import FindStep, Newton
from lrcore.solvers.objective import Objective
from lrcore.solvers.problem import NEGLIGIBLE, Fitted, Problem, SolverOptions
from lrcore.solvers.stopping import BoundRule, FallRule

__all__ = [
    "codes_among",
    "finished",
    "fit_gd",
    "fit_newton",
    "minimise",
    "present_classes",
    "with_absent",
]


def fit_gd(compact: Compact, problems: Sequence[Problem], options: SolverOptions) -> list[Fitted]:
    """Descend together. When a problem ends, the others carry on in fewer lanes."""
    fits: dict[int, Fitted] = {}
    with Workers(options.threads) as workers:
        descent, rule = GradientDescent(compact, problems, options, workers), FallRule(options.tol)
        while len(fits) < len(problems):
            fits |= descent.remove(drive(descent, rule))
    return [fits[i] for i in range(len(problems))]


def fit_newton(
    compact: Compact, problem: Problem, options: SolverOptions, start: Floats | None = None
) -> Fitted:
    """Fit one problem by Newton steps. `start`, if given, replaces the problem's."""
    if start is None:
        start = compact.parameters(problem.start)
    row_weights = compact.arrange(problem.row_weights)
    codes, present = compact.codes, np.ones(compact.width, bool)
    if compact.width > 1 and options.bias:
        present = present_classes(np.bincount(codes, row_weights, compact.width))
        codes = codes_among(present, codes)
    with Workers(options.threads) as workers:
        width = int(present.sum())
        loss = RowLoss(compact, codes, row_weights, width, workers, options.limits.block_work)
        objective, find_step = Objective(loss, problem.penalty, problem.l1, options.bias), None
        if choose(problem, options) == "l1":
            find_step = working_set_steps(objective, compact, loss.row_weights)
        if present.all():
            return minimise(objective, start, options, find_step)
        fitted, report, _ = minimise(objective, start[:, present], options, find_step)
    return Fitted(with_absent(present, fitted, loss.margins(fitted).max(axis=1).min()), report)


def finished(
    newton: Callable[[SolverOptions, Floats | None], Fitted],
    begun: Fitted | None,
    start: Floats | None,
    options: SolverOptions,
) -> Fitted:
    """Fit by Newton steps, with the passes that the dual left, and from its model if it is near."""
    if begun is None:
        return newton(options, start)
    spent, bound = begun.report.passes, begun.report.bound
    if options.max_passes is not None:
        options = replace(options, max_passes=max(options.max_passes - spent, 1))
    near = bound is not None and bound < NEAR
    parameters, report, _ = newton(options, begun.parameters if near else start)
    return Fitted(parameters, replace(report, solver="dual+newton", passes=spent + report.passes))


def minimise(
    objective: Objective, start: Floats, options: SolverOptions, find_step: FindStep | None = None
) -> Fitted:
    """Take Newton steps until the objective is within `tol` of its optimum, or cannot get there."""
    # Extreme data may overflow. That fails every test of progress, and is reported as a stall.
    with np.errstate(all="ignore"):
        newton = Newton(objective, start, options, find_step)
        report = drive(newton, BoundRule(options.tol))[0]
    return Fitted(newton.point.parameters, report)


def present_classes(totals: NDArray[Any]) -> Mask:
    """Mark the classes to fit, given the weight of each one's rows."""
    return totals > 0 if np.count_nonzero(totals) > 1 else np.ones(len(totals), bool)


def codes_among(present: Mask, codes: Ids) -> Ids:
    """Number the present classes from 0. Rows of the others have no weight, and get any code."""
    renumbered: Ids = np.maximum(np.cumsum(present, dtype=np.int32) - 1, 0)[codes]
    return renumbered


def with_absent(present: Mask, fitted: Floats, least_top: float) -> Floats:
    """Return parameters for all the classes. No row's largest margin is below `least_top`."""
    parameters = np.zeros((len(fitted), len(present)))
    parameters[:, present] = fitted
    parameters[-1, ~present] = least_top + NEGLIGIBLE
    return parameters
