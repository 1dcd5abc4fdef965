"""From a Problem on a compact matrix to the Objective that a Newton method minimises."""

from collections.abc import Callable

import numpy as np

from lrcore.core.fit_report import FitReport
from lrcore.core.threads import Workers
from lrcore.core.types import Floats
from lrcore.solvers.compact import Compact
from lrcore.solvers.loss import RowLoss
from lrcore.solvers.objective import Objective
from lrcore.solvers.problem import Problem, SolverOptions

__all__ = ["NEGLIGIBLE", "fit_primal"]

Method = Callable[[Objective, Floats, SolverOptions], tuple[Floats, FitReport]]

# Log odds below which a probability is lost when it is added to 1.
NEGLIGIBLE = -37.0


def fit_primal(
    method: Method, compact: Compact, problem: Problem, options: SolverOptions, start: Floats | None
) -> tuple[Floats, FitReport]:
    """Run `method` from `start`, or else from the problem's own start.

    Of three or more classes, one may have no training rows. Its best bias is minus infinity,
    so it is left out of the fit and then given a bias that makes its probability negligible.
    """
    if start is None:
        start = compact.parameters(problem.start)
    row_weights = compact.arrange(problem.row_weights)
    codes, present = compact.codes, np.ones(compact.width, bool)
    if compact.width > 1 and options.bias:
        seen = np.bincount(codes, row_weights, compact.width) > 0
        if seen.sum() > 1:
            present, codes = seen, np.maximum(np.cumsum(seen, dtype=np.int32) - 1, 0)[codes]

    with Workers(options.threads) as workers:
        loss = RowLoss(compact, codes, row_weights, int(present.sum()), workers)
        objective = Objective(loss, problem.penalty, problem.l1, options.bias)
        if present.all():
            return method(objective, start, options)
        fitted, report = method(objective, start[:, present], options)
    parameters = np.zeros(start.shape)
    parameters[:, present] = fitted
    parameters[-1, ~present] = compact.margins(fitted).max(axis=1).min() + NEGLIGIBLE
    return parameters, report
