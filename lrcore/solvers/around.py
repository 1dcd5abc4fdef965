"""Fit a change to given parameters, with a penalty of its own for each of them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.fit_report import FitReport, summed_report
from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats
from lrcore.solvers.loss import Expansion, Loss
from lrcore.solvers.objective import Objective
from lrcore.solvers.primal import minimise
from lrcore.solvers.problem import Outputs, SolverOptions
from lrcore.solvers.summed import SummedLoss

__all__ = ["Anchor", "solve_around"]


class Anchor(NamedTuple):
    """More rows, of one label each, whose loss is least where they have the given `chances`."""

    matrix: Matrix
    weights: Floats
    margins: Floats
    """Those at the centre. They include any features that the matrix lacks."""
    chances: Floats

    def times(self, parameters: Floats) -> Floats:
        margins: Floats = self.matrix.times(parameters[:-1]) + parameters[-1]
        return margins

    def sums(self, per_row: Floats, power: int = 1) -> Floats:
        """Add up by column, and then for the bias."""
        matrix, weighted = self.matrix, per_row * self.weights[:, np.newaxis]
        if power > 1:
            matrix = replace(matrix, values=matrix.entry_values**power)
        return np.vstack([matrix.transposed_times(weighted), weighted.sum(axis=0)])


def solve_around(
    loss: SummedLoss,
    task: Outputs,
    centre: Floats,
    spreads: Floats,
    options: SolverOptions,
    anchor: Anchor | None = None,
) -> tuple[Floats, FitReport]:
    """Return the change that minimises `loss(centre + change) + |change / spreads|^2 / 2`.

    The `centre` has a row for each feature and then the bias, and so have the `spreads`.
    """
    parts: list[tuple[Loss[Any], Floats]]
    parts = [(loss if anchor is None else _Anchored(loss, anchor, centre), centre)]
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

    loss: Loss[Any]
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


@dataclass(frozen=True, eq=False)
class _Anchored:
    """A Loss plus that of an Anchor."""

    loss: SummedLoss
    anchor: Anchor
    centre: Floats

    def expand(self, parameters: Floats) -> tuple[Expansion, Any]:
        anchor, (found, state) = self.anchor, self.loss.expand(parameters)
        margins = anchor.margins + anchor.times(parameters - self.centre)
        rival = 0.0 if margins.shape[1] == 1 else -np.inf
        tops = np.maximum(margins.max(axis=1, keepdims=True), rival)
        chances = np.exp(margins - tops)
        totals = chances.sum(axis=1, keepdims=True) + np.exp(rival - tops)
        chances /= totals
        losses = (anchor.chances * margins).sum(axis=1, keepdims=True) - tops - np.log(totals)
        curvatures = chances * (1 - chances)
        return found._replace(
            loss=found.loss - float((anchor.weights * losses[:, 0]).sum()),
            gradient=found.gradient + anchor.sums(chances - anchor.chances),
            second_moments=found.second_moments + anchor.sums(curvatures, 2),
        ), (state, chances)

    def hessian_times(self, state: Any, direction: Floats) -> Floats:
        (own, chances), changes = state, self.anchor.times(direction)
        changes -= (chances * changes).sum(axis=1, keepdims=True)
        return self.loss.hessian_times(own, direction) + self.anchor.sums(chances * changes)

    def largest_change(self, direction: Floats) -> float:
        changes = self.anchor.times(direction)
        sizes = np.abs(changes) if changes.shape[1] == 1 else np.ptp(changes, axis=1)
        return max(self.loss.largest_change(direction), float(sizes.max(initial=0)))


def _padded(table: Floats) -> Floats:
    return np.vstack([table, np.zeros(table.shape[1])])
