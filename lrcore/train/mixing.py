"""How much of each component a blend takes: a tiny logistic regression on held-out margins.

It needs offsets, a prior away from zero and lower bounds, which the sparse solvers do not offer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrcore.core.task import one_label_task
from lrcore.core.threads import checkpoint
from lrcore.core.types import Floats, Ids, Mask

__all__ = ["HeldOut", "Mix", "Prior", "fit_mix"]

_MAX_STEPS = 50
_MAX_HALVINGS = 30
_LEAST_GAIN = 1e-9


@dataclass(frozen=True)
class Prior:
    """An amount when the rows say nothing, the penalty on leaving it, and a lower bound."""

    mean: float
    stiffness: float
    least: float = -np.inf


_SHIFT_PRIOR = Prior(0.0, 1.0)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows as scored by components that were not trained on them."""

    components: Floats
    """(n_rows, width, n_components)"""
    offsets: Floats
    """(n_rows, width): the part of the margins that is taken as it is."""
    codes: Ids
    weights: Floats


@dataclass(frozen=True, eq=False)
class Mix:
    """An amount for each component, and a shift for each column of margins."""

    amounts: Floats
    shifts: Floats

    def of(self, components: Floats) -> Floats:
        """Add up the components, which lie along the last axis."""
        mixed: Floats = np.einsum("...c,c->...", components, self.amounts)
        return mixed


def fit_mix(rows: HeldOut, priors: Sequence[Prior], shift: bool) -> Mix:
    """Find the likeliest Mix. An amount that falls under its bound is held there."""
    objective = _Objective(rows, [*priors, *[_SHIFT_PRIOR] * rows.offsets.shape[1]])
    free = (np.arange(len(objective.means)) < len(priors)) | shift
    point = _minimum(objective, objective.means, free)
    while (too_low := point < objective.least).any():
        free &= ~too_low
        point = _minimum(objective, np.maximum(point, objective.least), free)
    return objective.mix(point)


class _Objective:
    """The penalised log loss, at a point that holds the amounts and then the shifts."""

    def __init__(self, rows: HeldOut, priors: Sequence[Prior]):
        self.rows = rows
        self.means = np.array([prior.mean for prior in priors])
        self.stiffness = np.array([prior.stiffness for prior in priors])
        self.least = np.array([prior.least for prior in priors])
        width = rows.offsets.shape[1]
        self._task = one_label_task(range(max(width, 2)))
        self._targets = rows.codes[:, np.newaxis] == (np.arange(width) if width > 1 else 1)

    def mix(self, point: Floats) -> Mix:
        return Mix(*np.split(point, [self.rows.components.shape[2]]))

    def value(self, point: Floats) -> float:
        margins = self._margins(point)
        # With two classes the other one has the margin 0.
        other = 0.0 if margins.shape[1] == 1 else -np.inf
        normalisers = np.logaddexp.reduce(margins, axis=1, initial=other)
        losses = normalisers - (margins * self._targets).sum(axis=1)
        penalties = self.stiffness * (point - self.means) ** 2 / 2
        return float((self.rows.weights * losses).sum() + penalties.sum())

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the gradient and the Hessian."""
        components, weights = self.rows.components, self.rows.weights[:, np.newaxis]
        chances = self._task.probabilities(self._margins(point))
        residuals = weights * (chances - self._targets)
        gradient = np.hstack([np.einsum("rk,rkc->c", residuals, components), residuals.sum(axis=0)])

        # A row's Hessian is the covariance of the classes' inputs, under its probabilities.
        mass = weights * chances
        weighted = mass[:, :, np.newaxis] * components
        crossed = weighted.sum(axis=0)
        squares = np.block(
            [
                [np.einsum("rkc,rkd->cd", weighted, components), crossed.T],
                [crossed, np.diag(mass.sum(axis=0))],
            ]
        )
        means = np.hstack([np.einsum("rk,rkc->rc", chances, components), chances])
        hessian = squares - np.einsum("rc,rd->cd", weights * means, means)
        return gradient + self.stiffness * (point - self.means), hessian + np.diag(self.stiffness)

    def _margins(self, point: Floats) -> Floats:
        mix = self.mix(point)
        return mix.of(self.rows.components) + mix.shifts + self.rows.offsets


def _minimum(objective: _Objective, point: Floats, free: Mask) -> Floats:
    """Newton's method with step halving, over the free coordinates."""
    value = objective.value(point)
    for _ in range(_MAX_STEPS):
        checkpoint()
        gradient, hessian = objective.derivatives(point)
        step = np.zeros(len(point))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], -gradient[free])
        if -(gradient * step).sum() <= _LEAST_GAIN * value:
            break
        for _ in range(_MAX_HALVINGS):
            if (lower := objective.value(point + step)) < value:
                break
            step /= 2
        else:
            break
        point, value = point + step, lower
    return point
