"""Fit a change to given parameters, with a penalty of its own for each of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcore.core.fit_report import FitReport, summed_report
from lrcore.core.types import Floats
from lrcore.solvers.loss import Expansion
from lrcore.solvers.objective import Objective
from lrcore.solvers.primal import minimise
from lrcore.solvers.problem import Outputs, SolverOptions
from lrcore.solvers.summed import SummedLoss

__all__ = ["solve_around"]


def solve_around(
    loss: SummedLoss, task: Outputs, centre: Floats, spreads: Floats, options: SolverOptions
) -> tuple[Floats, FitReport]:
    """Return the change that minimises `loss(centre + change) + |change / spreads|^2 / 2`.

    The `centre` has a row for each feature and then the bias, and so have the `spreads`.
    """
    parts = [(loss, centre)]
    if task.is_multi_label:
        parts = [(loss.of_label(label), centre[:, [label]]) for label in range(task.width)]
    scale, changes, reports = spreads[:, np.newaxis], [], []
    for own, start in parts:
        objective = Objective(_Around(own, start, scale), 1.0, bias=False)
        steps, report, _ = minimise(objective, _padded(np.zeros(start.shape)), options)
        changes.append(scale * steps[:-1])
        reports.append(report)
    return np.hstack(changes), summed_report(reports)


@dataclass(frozen=True, eq=False)
class _Around:
    """The Loss of a step from the centre. The true bias is one of its weights, and so penalised."""

    loss: SummedLoss
    centre: Floats
    scale: Floats

    def expand(self, steps: Floats) -> tuple[Expansion, Any]:
        found, state = self.loss.expand(self.centre + self.scale * steps[:-1])
        return found._replace(
            gradient=_padded(found.gradient * self.scale),
            first_moments=_padded(found.first_moments * self.scale),
            second_moments=_padded(found.second_moments * np.square(self.scale)),
        ), state

    def hessian_times(self, state: Any, direction: Floats) -> Floats:
        return _padded(self.scale * self.loss.hessian_times(state, self.scale * direction[:-1]))

    def largest_change(self, direction: Floats) -> float:
        return self.loss.largest_change(self.scale * direction[:-1])


def _padded(table: Floats) -> Floats:
    return np.vstack([table, np.zeros(table.shape[1])])
